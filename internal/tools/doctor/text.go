package doctor

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/safetext"
)

// mostRemarks bounds a plugin's problems and notes; the JSON has them all.
const mostRemarks = 10

// page is text in which every line is escaped.
type page struct{ strings.Builder }

func (p *page) line(format string, args ...any) {
	p.WriteString(strings.TrimRight(safetext.Line(fmt.Sprintf(format, args...)), " ") + "\n")
}

// Text is the report for a terminal.
func (r *Report) Text() string {
	var out page
	out.line("frisk %s", r.Version)
	out.line("")
	r.Sandbox.print(&out)
	out.line("")
	out.line("Plugins")
	for _, problem := range r.Problems {
		for line := range strings.SplitSeq(problem, "\n") {
			out.line("  FAIL  %s", line)
		}
	}
	width := idWidth(r.Plugins)
	for _, p := range r.Plugins {
		out.line("  %-*s  %-6s  %s", width, p.ID, p.State, p.summary())
		p.printRemarks(&out, width+12, true)
	}
	out.line("")
	if r.OK {
		out.line("No problems found.")
	} else {
		out.line("There are problems; see above.")
	}
	return out.String()
}

func (s Sandbox) print(out *page) {
	if !s.Available {
		out.line("Sandbox")
		out.line("  FAIL  %s", s.Reason)
		out.line("        Scans refuse to run here, unless --no-sandbox lets plugins run with all of your rights.")
		return
	}
	out.line("Sandbox: %s", strings.Join(s.Protections, ", "))
	width := 0
	for _, c := range s.Checks {
		width = max(width, len(c.Name))
	}
	for _, c := range s.Checks {
		status := "FAIL"
		if c.OK {
			status = "ok"
		} else if c.moot() {
			status = "warn"
		}
		out.line("  %-4s  %-*s  %s", status, width, c.Name, c.Detail)
	}
}

// List shows each plugin, its state, and what it may touch.
func List(plugins []Plugin) string {
	var out page
	width := idWidth(plugins)
	for _, p := range plugins {
		origin := p.Manifest
		if p.Builtin {
			origin = "built in"
		}
		out.line("%-*s  %-6s  %s, %s", width, p.ID, p.State, p.Type, origin)
		if p.Reason != "" {
			out.line("%*s%s", width+10, "", p.Reason)
		}
		p.printRemarks(&out, width+10, false)
		network := "no"
		if p.Capabilities.AllowNetwork {
			network = "yes"
		} else if hosts := p.Capabilities.AllowHosts; len(hosts) > 0 {
			network = strings.Join(hosts, ", ")
		}
		if sockets := p.Capabilities.AllowUnixSockets; len(sockets) > 0 {
			network += "; sockets: " + strings.Join(sockets, ", ")
		}
		out.line("%*snetwork: %s; reads: %s; environment: %s", width+10, "",
			network, orNone(p.Capabilities.AllowFilesystemRead), orNone(p.Capabilities.AllowEnvironment))
	}
	out.line("")
	out.line("Each may also read system programs and libraries, its own folder and the files sent to it, and write to its scratch folder.")
	return out.String()
}

func (p *Plugin) summary() string {
	if p.State != result.Ready {
		return p.Reason
	}
	text := "version " + safetext.Clip(p.Version, 80)
	if p.RulesLoaded > 0 {
		text += ", " + humanize.Comma(int64(p.RulesLoaded)) + " " + english.PluralWord(p.RulesLoaded, "rule", "")
	}
	if p.DataAge != "" {
		text += ", " + p.DataAge + " old"
	}
	return text
}

func (p *Plugin) printRemarks(out *page, indent int, notes bool) {
	var remarks []string
	if p.Stale {
		remarks = append(remarks, "warning: its data is stale, at "+p.DataAge+" old; "+p.Remedy)
	}
	for _, warning := range p.Warnings {
		remarks = append(remarks, "warning: "+warning)
	}
	for _, problem := range p.Problems {
		remarks = append(remarks, problem.Message)
	}
	if notes {
		remarks = append(remarks, p.Notes...)
	}
	if more := len(remarks) - mostRemarks; more > 0 {
		remarks = append(remarks[:mostRemarks], fmt.Sprintf("and %d more; --format json lists them", more))
	}
	for _, remark := range remarks {
		head, trace := safetext.CutTrace(safetext.Clip(remark, 2000))
		for _, line := range append([]string{head}, trace...) {
			out.line("%*s%s", indent, "", line)
		}
	}
}

func idWidth(plugins []Plugin) (width int) {
	for _, p := range plugins {
		width = max(width, len(p.ID))
	}
	return width
}

func orNone(list []string) string {
	if len(list) == 0 {
		return "none"
	}
	return strings.Join(list, ", ")
}

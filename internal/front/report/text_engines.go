package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/frisk/frisk/internal/core/result"
)

// usualNotes are the built-ins' notes that tell of no trouble, in a word or two.
var usualNotes = map[string]string{"using the starter rules": "starter rules", "checks install hooks only": "hooks only", "has advisories for ": ""}

// mention returns a plugin in a few words, unless it needs more.
func mention(p result.Plugin) (text string, enough bool) {
	data, usual := holdings(p), 0
	for _, note := range p.Notes {
		for start, short := range usualNotes {
			if strings.HasPrefix(note, start) {
				if usual++; short != "" {
					data = cmp.Or(tally(p.RulesLoaded, short), short)
				}
			}
		}
	}
	if text = p.ID; data != "" {
		text += " (" + data + ")"
	}
	return text, len(p.Problems)+len(p.Reach) == 0 && !p.Stale && usual == len(p.Notes) && (p.Sandboxed || p.State != result.Ready)
}

// engines says what stood behind the verdict, and what did not.
func (p *printer) engines(plugins []result.Plugin) {
	p.gap()
	defer p.gap()
	var ready, off []string
	for _, plugin := range plugins {
		switch text, enough := mention(plugin); {
		case p.verbose || !enough:
			p.engineTable(plugins)
			return
		case plugin.State == result.Off:
			off = append(off, plugin.ID)
		case plugin.State == result.Ready:
			ready = append(ready, text)
		}
	}
	if len(ready) > 0 {
		p.line(0, span{bold, "Engines"}, span{plain, "  " + strings.Join(ready, ", ")})
	}
	if len(off) > 0 {
		p.line(0, span{yellow, "Off"}, span{plain, "      " + strings.Join(off, ", ") + "; to see why, run: frisk doctor"})
	}
}

func holdings(plugin result.Plugin) string {
	var rules, data string
	if plugin.RulesLoaded > 0 {
		rules = count(plugin.RulesLoaded, "rule")
	}
	if age := Age(plugin.DataTime, time.Now()); age != "" {
		data = "data " + age + " old"
	}
	return join(", ", rules, data)
}

func (p *printer) engineTable(plugins []result.Plugin) {
	var unused, exposed []string
	var shown []result.Plugin
	width := 0
	for _, plugin := range plugins {
		if plugin.State == result.Unused && len(plugin.Problems)+len(plugin.Notes)+len(plugin.Reach) == 0 {
			unused = append(unused, plugin.ID)
			continue
		}
		if plugin.State == result.Ready && !plugin.Sandboxed {
			exposed = append(exposed, plugin.ID)
		}
		shown = append(shown, plugin)
		width = max(width, len(plugin.ID))
	}
	if len(plugins) > 0 {
		p.line(0, span{bold, "Engines"})
	}
	for _, plugin := range shown {
		p.engine(plugin, width+2)
	}
	if len(unused) > 0 {
		p.line(2, span{faint, "not needed: " + strings.Join(unused, ", ")})
	}
	if len(exposed) > 0 {
		p.line(2, span{red, "ran without the sandbox: " + strings.Join(exposed, ", ")})
	}
}

func (p *printer) engine(plugin result.Plugin, width int) {
	state := span{faint, "not needed"}
	switch plugin.State {
	case result.Ready:
		state = span{plain, cmp.Or(join(", ", p.brief(plugin.Version), holdings(plugin)), "ready")}
	case result.Off:
		state = span{yellow, "off"}
	case result.Failed:
		state = span{red, "failed"}
	}
	var reason span
	if plugin.Reason != "" {
		reason.text = ": " + p.brief(plugin.Reason)
	}
	p.line(2, span{plain, fmt.Sprintf("%-*s", width, plugin.ID)}, state, reason)
	indent := 2 + width
	if len(plugin.Reach) > 0 {
		p.line(indent, label(yellow, "reaches"), span{plain, strings.Join(plugin.Reach, ", ")})
	}
	if plugin.Stale {
		p.line(indent, label(yellow, "warning"), span{plain, "stale data misses new threats; " + cmp.Or(plugin.Remedy, "update it")})
	}
	// A rule set with hundreds of broken files must not push the verdict off screen.
	const most = 5
	for i, problem := range plugin.Problems {
		if i == most && !p.verbose {
			p.line(indent+labelWidth, span{faint, "and " + number(len(plugin.Problems)-most) + " more; --verbose lists them"})
			break
		}
		p.problem(indent, problem)
	}
	for _, note := range plugin.Notes {
		p.line(indent, label(faint, "note"), span{plain, p.brief(note)})
	}
}

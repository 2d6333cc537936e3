package report

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/safetext"
)

// UseColor reports whether f is a terminal whose user wants colour.
func UseColor(f *os.File) bool { return os.Getenv("NO_COLOR") == "" && isTerminal(f) }

func isTerminal(f *os.File) bool {
	return f != nil && os.Getenv("TERM") != "dumb" && term.IsTerminal(int(f.Fd()))
}

// Age says how old data made at an RFC 3339 time is, such as "3 days". It
// returns "" if dataTime is not such a time.
func Age(dataTime string, now time.Time) string {
	made, err := time.Parse(time.RFC3339, dataTime)
	if err != nil {
		return ""
	}
	const day = 24 * time.Hour
	switch age := now.Sub(made); {
	case age < time.Minute:
		return "under a minute"
	case age < time.Hour:
		return count(int(age/time.Minute), "minute")
	case age < day:
		return count(int(age/time.Hour), "hour")
	case age < 2*365*day:
		return count(int(age/day), "day")
	default:
		return count(int(age/(365*day)), "year")
	}
}

// style is a terminal's SGR parameter.
type style string

const (
	plain   style = ""
	bold    style = "1"
	faint   style = "2"
	red     style = "1;31"
	green   style = "1;32"
	yellow  style = "1;33"
	magenta style = "1;35"
)

func verdictStyle(v result.Verdict) style {
	switch v {
	case result.Block:
		return red
	case result.Warn:
		return yellow
	case result.Pass:
		return green
	case result.Skipped:
		return faint
	}
	return magenta
}

// span is a run of text in one style. The text may be hostile.
type span struct {
	style style
	text  string
}

func verdictSpan(v result.Verdict) span { return span{verdictStyle(v), strings.ToUpper(string(v))} }

// printer is the only way that text reports write, and it escapes all that it
// is given, so no caller can forget to.
type printer struct {
	out            *bufio.Writer
	color, verbose bool
	started, apart bool
	err            error
}

func newPrinter(out *bufio.Writer, o Options) *printer {
	return &printer{out: out, color: o.Color, verbose: o.Verbose}
}

func (p *printer) line(indent int, spans ...span) {
	if p.apart {
		p.write("\n")
	}
	p.started, p.apart = true, false
	p.write(strings.Repeat(" ", indent))
	for _, s := range spans {
		if text := safetext.Line(s.text); p.color && s.style != plain && text != "" {
			p.write("\x1b[" + string(s.style) + "m" + text + "\x1b[0m")
		} else {
			p.write(text)
		}
	}
	p.write("\n")
}

// gap sets the next line apart from those before it, if there are any.
func (p *printer) gap() { p.apart = p.started }

func (p *printer) write(s string) { _, p.err = p.out.WriteString(s) }

// brief keeps one plugin's long message from burying the rest of the report.
func (p *printer) brief(s string) string {
	const most = 1000
	if p.verbose {
		return s
	}
	return safetext.Clip(s, most)
}

// labelWidth is the column that holds a severity, or the word "problem".
const labelWidth = 10

func label(st style, word string) span { return span{st, fmt.Sprintf("%-*s ", labelWidth-1, word)} }

func (p *printer) problem(indent int, problem result.Problem) {
	var trace []string
	problem.Message, trace = safetext.CutTrace(problem.Message)
	if accepted := problem.Accepted; accepted != nil {
		problem.Accepted = nil
		p.line(indent, label(faint, "accepted"), span{faint, p.brief(describe(problem))})
		p.reason(indent, accepted)
		return
	}
	p.line(indent, label(magenta, "problem"), span{plain, p.brief(describe(problem))})
	for _, line := range trace {
		p.line(indent+labelWidth, span{faint, line})
	}
}

func describe(problem result.Problem) string {
	source := strings.TrimSpace(problem.Plugin + " " + string(problem.Kind))
	if problem.Cause != "" && string(problem.Cause) != string(problem.Kind) {
		source += ": " + string(problem.Cause)
	}
	text := fmt.Sprintf("%s (%s)", cmp.Or(problem.Message, "no reason given"), source)
	if problem.Accepted != nil {
		text += "; accepted: " + because(problem.Accepted)
	}
	return text
}

func (p *printer) reason(indent int, a *result.Acceptance) {
	if a != nil {
		p.line(indent+labelWidth, span{faint, p.brief("reason: " + because(a))})
	}
}

func because(a *result.Acceptance) string {
	if a.Until != "" {
		return a.Reason + " (until " + a.Until + ")"
	}
	return a.Reason
}

// dismissal is the word for a finding that does not count.
func dismissal(f *result.Finding) string {
	if f.Accepted != nil {
		return "accepted"
	}
	return "ignored"
}

const mostUrgent = 5

func number(n int) string { return humanize.Comma(int64(n)) }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return number(n) + " " + noun + "s"
}

package clamd

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/front/daemon"
	"github.com/frisk/frisk/internal/oserr"
	"github.com/frisk/frisk/internal/safetext"
)

const clamav = "clamav"

// answer is the reply about one file. Clients split it at colons and spaces and
// search it for OK, so no text from a file or plugin reaches it as it is.
type answer struct {
	name    string
	found   []string // most severe first
	failure string
	// tooLarge is set for a file past the size limit.
	tooLarge bool
}

func (a answer) ok() bool { return len(a.found) == 0 && a.failure == "" }

func (a answer) line() string {
	name := strings.ReplaceAll(safetext.Line(a.name), ": ", `\x3a `)
	switch {
	case len(a.found) > 0:
		return name + ": " + a.found[0] + " FOUND"
	case a.failure != "":
		return name + ": " + a.failure + " ERROR"
	}
	return name + ": OK"
}

// refusal answers for a file that got no verdict.
func (c *conn) refusal(caller daemon.Caller, name string, err error) answer {
	reason, failure := failureOf(err)
	c.Refused(caller, reason, errors.New(name+": "+failure))
	return answer{name: name, failure: failure, tooLarge: errors.Is(err, daemon.ErrTooLarge)}
}

// scan answers for one file, which has an id of its own.
func (c *conn) scan(request *daemon.Request, name, place string, body io.Reader) answer {
	caller := c.caller()
	one := request.Open(caller)
	defer one.Close()
	scanned, err := one.Scan(c.connected, name, place, body)
	if err != nil {
		return c.refusal(caller, name, err)
	}
	a := c.verdictAnswer(name, scanned)
	scanned.Refused = !a.ok()
	return a
}

func (o *Options) verdictAnswer(name string, scanned *daemon.Scanned) answer {
	a := answer{name: name}
	switch scanned.Verdict {
	case result.Pass, result.Warn:
	case result.Block:
		// So that a block can never come out as OK.
		a.found, a.failure = signatures(scanned.Findings, o.Macros), "Blocked"
		return a
	default:
		p := slices.MinFunc(scanned.Problems, func(a, b daemon.Problem) int { return int(o.Incomplete[a.Cause] - o.Incomplete[b.Cause]) })
		switch o.Incomplete[p.Cause] {
		case replyError:
			a.failure = "Scan incomplete (" + prose(strings.TrimSpace(p.Plugin+" "+string(p.Kind))) + ") " + prose(p.Message)
			return a
		case replyFound:
			a.found = []string{heuristic(p)}
		}
	}
	if o.Macros {
		a.found = append(a.found, macros(scanned.Tree)...)
	}
	return a
}

// failureOf words an error as clamd does where it has words for it.
func failureOf(err error) (reason, failure string) {
	switch {
	case errors.Is(err, daemon.ErrBusy):
		return "busy", prose(err.Error())
	case errors.Is(err, daemon.ErrHungUp):
		return "hung_up", prose(err.Error())
	case errors.Is(err, daemon.ErrStopped):
		return "stopping", prose(err.Error())
	case errors.Is(err, daemon.ErrTooLarge):
		return "too_large", prose(err.Error())
	case errors.Is(err, os.ErrDeadlineExceeded):
		return "timeout", "the stream came too slowly; send it again, or raise --clamd-read-timeout"
	case errors.Is(err, errOutside):
		return "forbidden", "Access denied. " + errOutside.Error()
	case errors.Is(err, errNotRegular):
		return "unreadable", "Not a regular file"
	case errors.Is(err, fs.ErrNotExist):
		return "unreadable", "File path check failure: No such file or directory."
	case errors.Is(err, fs.ErrPermission):
		return "unreadable", "Access denied."
	}
	err = oserr.Cause(err) // the reply has the path
	return "unreadable", prose(err.Error())
}

// signatures names findings: ClamAV's as clamd does, and others as plugin.name.
func signatures(findings []result.Finding, macros bool) (names []string) {
	findings = slices.Clone(findings)
	slices.SortStableFunc(findings, func(a, b result.Finding) int { return b.Severity.Rank() - a.Severity.Rank() })
	seen := map[string]bool{}
	for _, f := range findings {
		name := cmp.Or(strings.TrimPrefix(f.ID, f.Plugin+":"), "unnamed")
		if macros && f.ID == macroFinding {
			name = macroName(&f)
		} else if f.Plugin != clamav {
			name = f.Plugin + "." + name
		}
		if name = word(name); !seen[name] {
			seen[name] = true
			names = append(names, name)
		}
	}
	return names
}

// word keeps visible ASCII, but for the colon.
func word(s string) string {
	return strings.Map(func(r rune) rune {
		if r <= ' ' || r > '~' || r == ':' {
			return '_'
		}
		return r
	}, s[:min(len(s), 200)])
}

// prose is lower case, so that it cannot hold OK or FOUND.
func prose(s string) string {
	words := strings.Fields(strings.ReplaceAll(s[:min(len(s), 300)], ": ", ", "))
	for i := range words {
		words[i] = strings.ToLower(word(words[i]))
	}
	return strings.Join(words, " ")
}

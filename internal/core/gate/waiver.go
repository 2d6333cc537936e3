package gate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/frisk/frisk/internal/core/policy"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/core/tomldoc"
	"github.com/frisk/frisk/protocol"
)

// waiver is an [[accept]] table. All of its keys must match.
type waiver struct {
	result.Acceptance
	finding, pkg, rule string
	cause              protocol.Cause
	plugin, digest     string
	path               *glob
	ends               time.Time
}

func readWaiver(table tomldoc.Value) *waiver {
	w := &waiver{Acceptance: result.Acceptance{By: result.ByPolicy, Line: table.Line()}}
	if !table.IsTable() {
		table.Fail("must be a table, written [[accept]]")
		return w
	}
	if misplaced := table.Field("exclude"); misplaced.Present() {
		misplaced.Fail("belongs above the first [[accept]]")
	}
	table.Only("finding", "cause", "rule", "package", "path", "digest", "plugin", "reason", "until")
	text := func(key string) string {
		field := table.Field(key)
		value := strings.TrimSpace(field.Text())
		if field.Present() && value == "" {
			field.Fail("is empty; fill it in")
		} else if key != "path" && key != "reason" && strings.Contains(value, "*") {
			field.Fail("is no glob; write one name, and a waiver for each")
		}
		return value
	}
	w.finding, w.pkg, w.rule, w.plugin, w.Reason = text("finding"), text("package"), text("rule"), text("plugin"), text("reason")
	if w.cause = protocol.Cause(strings.ToLower(text("cause"))); w.cause != "" && !slices.Contains(result.Causes, w.cause) {
		table.Field("cause").Fail("is not a cause; choose from %s", strings.ReplaceAll(strings.Trim(fmt.Sprint(result.Causes), "[]"), " ", ", "))
	}
	if digest := text("digest"); digest != "" {
		var ok bool
		if w.digest, ok = policy.ParseDigest(digest); !ok {
			table.Field("digest").Fail("is not a whole digest; write sha256: and 64 hex digits")
		}
	}
	if pattern := text("path"); pattern != "" {
		var err error
		if w.path, err = parseGlob(pattern); err != nil {
			table.Field("path").Fail("%v", err)
		}
	}
	if until := table.Field("until"); until.Present() {
		day := until.Day()
		w.Until, w.ends = day.Format(time.DateOnly), day.AddDate(0, 0, 1)
	}
	if mistake := w.mistake(); mistake != "" {
		table.Fail("%s", mistake)
	}
	return w
}

func (w *waiver) mistake() string {
	switch {
	case w.finding+w.pkg != "" && string(w.cause)+w.rule != "":
		return "names both a finding and a problem; write a waiver for each"
	case w.rule != "" && (w.path != nil || w.digest != "" || w.cause != "" && w.cause != protocol.CauseRules):
		return "names a rule that does not load, which concerns every file; keep only rule, plugin, reason and until"
	case w.finding+w.pkg+w.rule+w.digest+string(w.cause) == "" && (w.path == nil || w.path.coversAll()):
		return "would accept everything; add a finding, a cause, a package or a narrower path"
	case w.Reason == "":
		return `has no reason; add: reason = "why this is safe"`
	}
	return ""
}

func (w *waiver) expired(now time.Time) bool { return !w.ends.IsZero() && !now.Before(w.ends) }

func (w *waiver) reaches(plugin string, at *spot) bool {
	return (w.plugin == "" || strings.EqualFold(w.plugin, plugin)) && (w.digest == "" || at.within(w.digest)) && (w.path == nil || w.path.covers(at.place()))
}

func (w *waiver) acceptsFinding(f *result.Finding, at *spot) bool {
	switch {
	case w.cause != "" || w.rule != "":
		return false
	case w.finding != "" && !isCalled(f, w.finding):
		return false
	case w.pkg != "" && (f.Package == nil || !isPackage(f.Package, w.pkg)):
		return false
	case w.pkg != "" && w.finding == "" && f.Advisory != nil && f.Advisory.Malware:
		return false // whoever accepted its flaws did not foresee this
	}
	return w.reaches(f.Plugin, at)
}

func isCalled(f *result.Finding, id string) bool {
	if prefix := f.Plugin + ":"; len(id) > len(prefix) && strings.EqualFold(id[:len(prefix)], prefix) {
		id = id[len(prefix):]
	}
	is := func(name string) bool { return strings.EqualFold(name, id) }
	a := f.Advisory
	// A distribution's record that stands for several flaws is not accepted with one.
	return is(strings.TrimPrefix(f.ID, f.Plugin+":")) || a != nil && (slices.ContainsFunc(a.Aliases, is) || len(a.Upstream) == 1 && is(a.Upstream[0]))
}

func isPackage(p *protocol.Package, name string) bool {
	is := strings.EqualFold
	if p.Ecosystem == "PyPI" {
		plain := strings.NewReplacer("_", "-", ".", "-").Replace
		is = func(a, b string) bool { return strings.EqualFold(plain(a), plain(b)) }
	}
	return is(p.Name, name) || is(p.Name+"@"+p.Version, name)
}

func (w *waiver) acceptsProblem(p *result.Problem, at *spot) bool {
	return w.finding+w.pkg+w.rule == "" && (w.cause == "" || w.cause == p.Cause) && w.reaches(p.Plugin, at)
}

// acceptsRule takes a plugin's own problem. One that did not start is never accepted.
func (w *waiver) acceptsRule(p *result.Problem) bool {
	if p.Cause != protocol.CauseRules || !w.reaches(p.Plugin, nil) {
		return false
	}
	if w.rule == "" {
		return w.cause == protocol.CauseRules
	}
	if file, rule := ruleIn(p.Message); file != "" {
		return w.rule == rule || strings.HasSuffix("/"+file, "/"+strings.TrimPrefix(w.rule, "/"))
	}
	return slices.Contains(strings.FieldsFunc(p.Message, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`/:;,"'()`, r) }), w.rule)
}

var ruleMessage = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(/.*?)(?::\d+)?: (?:(?:rule|signature) (\S+): )?`)
})

// ruleIn reads the built-ins' form of a message: "FILE:LINE: rule NAME: why".
func ruleIn(message string) (file, rule string) {
	if parts := ruleMessage().FindStringSubmatch(message); parts != nil {
		return parts[1], parts[2]
	}
	return "", ""
}

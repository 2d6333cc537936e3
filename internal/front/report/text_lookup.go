package report

import (
	"cmp"
	"strings"

	"github.com/frisk/frisk/internal/core/result"
)

// lookupText shows matches first, then what could not be looked up, then the
// rest, each in the order given.
type lookupText struct {
	*printer
	matched, troubled []result.Indicator
	unmatched         []string
	shared            sharedProblems
}

func (t *lookupText) add(in result.Indicator) error {
	t.shared.add(asTyped(&in), in.Problems)
	switch {
	case len(in.Matches) > 0:
		t.matched = append(t.matched, in)
	case len(in.Problems) > 0 || in.Verdict != result.Pass:
		t.troubled = append(t.troubled, in)
	default:
		t.unmatched = append(t.unmatched, t.name(&in))
	}
	return nil
}

// asTyped keeps a defanged value defanged, so that no terminal makes it a link.
func asTyped(in *result.Indicator) string { return cmp.Or(strings.TrimSpace(in.Input), in.Value) }

func (t *lookupText) name(in *result.Indicator) string {
	if t.verbose && in.Value != "" {
		return asTyped(in) + "  (" + join(" ", in.Type, in.Value) + ")"
	}
	return t.brief(asTyped(in))
}

func (t *lookupText) finish(o outcome) error {
	for i := range t.matched {
		t.indicator(&t.matched[i])
	}
	for i, in := range t.troubled {
		if t.verbose || len(in.Problems) == 0 || !t.shared.cover(in.Problems) {
			t.indicator(&t.troubled[i])
		}
	}
	if !t.verbose {
		t.shared.print(t.printer, "value")
	}
	for _, name := range t.unmatched {
		t.line(0, span{green, "no match"}, span{plain, "  "}, span{plain, name})
	}
	t.engines(o.Plugins)
	t.verdict(o, join(": ", count(o.summary.Artifacts, "value"), join(", ",
		tally(len(t.matched), "listed"), tally(len(t.troubled), "incomplete"), tally(len(t.unmatched), "not listed"))))
	return t.err
}

func (t *lookupText) indicator(in *result.Indicator) {
	t.line(0, verdictSpan(in.Verdict), span{plain, "  "}, span{bold, t.name(in)})
	for _, m := range in.Matches {
		t.line(2, label(red, "match"), span{plain, t.brief(cmp.Or(m.Source, m.Plugin) + " lists " + join(" ", m.IndicatorType, m.IndicatorValue))})
		t.line(2+labelWidth, span{faint, t.brief(join("; ",
			fact("confidence", string(m.Confidence)), fact("last seen", m.LastSeen),
			fact("tags", strings.Join(m.Tags, ", ")), fact("from", m.Plugin)))})
	}
	for _, problem := range in.Problems {
		t.problem(2, problem)
	}
	t.gap()
}

func fact(name, value string) string {
	if value == "" {
		return ""
	}
	return name + " " + value
}

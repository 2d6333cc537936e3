package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/safetext"
	"github.com/frisk/frisk/protocol"
)

// A kernel's package has thousands of flaws, and a bulletin may cover hundreds.
const (
	mostFlaws = 20
	mostNames = 4
)

// byPackage sorts findings worst first, with the advisories on one package in a
// group. Any other finding is a group by itself.
func byPackage(findings []result.Finding) (groups [][]*result.Finding) {
	sorted := make([]*result.Finding, len(findings))
	for i := range findings {
		sorted[i] = &findings[i]
	}
	slices.SortStableFunc(sorted, func(a, b *result.Finding) int { return cmp.Or(result.Urgency(b)-result.Urgency(a), rated(b)-rated(a)) })
	type identity struct {
		plugin string
		protocol.Package
	}
	place := map[identity]int{}
	for _, f := range sorted {
		if f.Package != nil && f.Advisory != nil {
			id := identity{f.Plugin, *f.Package}
			if at, known := place[id]; known {
				groups[at] = append(groups[at], f)
				continue
			}
			place[id] = len(groups)
		}
		groups = append(groups, []*result.Finding{f})
	}
	return groups
}

func isUnrated(f *result.Finding) bool { return f.Advisory != nil && f.Advisory.Unrated }

func rated(f *result.Finding) int {
	if isUnrated(f) {
		return 0
	}
	return 1
}

// rating is the severity, unless that is only a default.
func rating(f *result.Finding) protocol.Severity {
	if isUnrated(f) {
		return "unrated"
	}
	return f.Severity
}

// distinct keeps the first record of each flaw.
func distinct(findings []*result.Finding) (flaws []*result.Finding) {
	shown := map[string]bool{}
	for _, f := range findings {
		if !shown[f.Advisory.ID] {
			flaws = append(flaws, f)
			shown[f.Advisory.ID] = true
			for _, alias := range f.Advisory.Aliases {
				shown[alias] = true
			}
		}
	}
	return flaws
}

// flaws prints a package, what to do about it, and a line for each of its flaws.
func (t *scanText) flaws(indent int, findings []*result.Finding) {
	flaws, p := distinct(findings), findings[0].Package
	open := slices.DeleteFunc(slices.Clone(flaws), func(f *result.Finding) bool { return f.Ignored })
	where := join(" at ", " ("+p.Ecosystem+")", places(findings[0].Locations))
	t.line(indent, span{bold, t.brief(join(" ", p.Name, p.Version))}, span{faint, t.brief(where)}, span{plain, ": " + t.brief(advice(open, flaws))})
	for i, f := range flaws {
		if i == mostFlaws && len(flaws) > mostFlaws+1 && !t.verbose {
			t.line(indent+2+labelWidth, span{faint, "and " + tallyRatings(flaws[i:]) + "; --verbose lists them"})
			break
		}
		t.flaw(indent+2, f)
	}
}

func advice(open, all []*result.Finding) string {
	if len(open) == 0 {
		return count(len(all), "flaw") + " " + dismissal(all[0])
	}
	upgrade, cleared, unfixed := "", 0, 0
	for _, f := range open {
		switch a := f.Advisory; {
		case a.Malware:
			return "malware; remove it"
		case a.Upgrade != "":
			upgrade, cleared = a.Upgrade, cleared+1
		case a.FixedVersion == "":
			unfixed++
		}
	}
	var step string
	switch {
	case cleared == len(open):
		step = "upgrade to " + upgrade
	case cleared > 0:
		step = join(", ", fmt.Sprintf("upgrade to %s to clear %s", upgrade, number(cleared)), tally(unfixed, "with no fix"))
	case unfixed == len(open):
		step = "no fix is known"
	}
	return join("; ", count(len(open), "flaw"), step)
}

func (t *scanText) flaw(indent int, f *result.Finding) {
	a, names := f.Advisory, otherNames(f.Advisory)
	if len(names) > mostNames && !t.verbose {
		names = append(names[:mostNames-1], number(len(names)-mostNames+1)+" more")
	}
	id, summary, fix := f.ID, cmp.Or(a.Summary, "(no summary)"), "no fix"
	if len(names) > 0 {
		id += " (" + strings.Join(names, ", ") + ")"
	}
	if !t.verbose {
		summary = safetext.Clip(summary, 100)
	}
	if a.FixedVersion != "" {
		fix = "fixed in " + a.FixedVersion
	} else if a.Malware {
		fix = ""
	}
	severity, text := t.severity(rating(f)), span{plain, t.brief(join("; ", summary, fix))}
	if f.Ignored {
		severity, text = label(faint, dismissal(f)), span{faint, fmt.Sprintf("%s (%s)", text.text, t.brief(string(rating(f))))}
	}
	t.line(indent, severity, text, span{faint, "  " + t.brief(id)})
	t.reason(indent, f.Accepted)
	if t.verbose {
		t.line(indent+labelWidth, span{faint, join(" ", f.Description, a.URL)})
	}
}

// otherNames puts CVEs first, which are what people search for.
func otherNames(a *protocol.Advisory) []string {
	names := slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.Aliases, a.Upstream))))
	notCVE := func(name string) bool { return !strings.HasPrefix(name, "CVE-") }
	isCVE := func(name string) bool { return !notCVE(name) }
	return slices.Concat(slices.DeleteFunc(slices.Clone(names), notCVE), slices.DeleteFunc(names, isCVE))
}

// tallyRatings counts sorted findings, as "3 high, 18 medium".
func tallyRatings(findings []*result.Finding) string {
	var words []string
	counts := map[string]int{}
	for _, f := range findings {
		word := string(rating(f))
		if f.Ignored {
			word = dismissal(f)
		}
		if counts[word]++; counts[word] == 1 {
			words = append(words, word)
		}
	}
	for i, word := range words {
		words[i] = tally(counts[word], word)
	}
	return strings.Join(words, ", ")
}

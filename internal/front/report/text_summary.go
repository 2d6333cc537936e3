package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/frisk/frisk/internal/core/result"
)

func (t *scanText) summary(o outcome) {
	t.skips()
	t.coverage(&o.summary.Summary)
	if o.RuleSet != "" {
		t.line(0, span{plain, "Scanned by workers with the rule set " + o.RuleSet + "."})
	}
	for _, note := range o.Notes {
		t.line(0, span{yellow, "Note"}, span{plain, "  " + t.brief(note)})
	}
	t.waivers(o)
	t.verdict(o, t.counts(o))
}

// waivers come last but for the verdict, where they are easy to copy.
func (t *scanText) waivers(o outcome) {
	const most = 6
	if len(o.Waivers) == 0 {
		return
	}
	t.gap()
	t.line(0, span{plain, waiverIntroduction(o)})
	for i, waiver := range o.Waivers {
		if t.gap(); i == most && !t.verbose {
			t.line(0, span{faint, "# and more; --verbose lists them, and --baseline accepts all that an earlier report has"})
			break
		}
		for _, line := range waiver {
			t.line(0, span{plain, line})
		}
	}
	if o.MoreWaivers && t.verbose {
		t.line(0, span{faint, "# and more; --baseline accepts all that an earlier report has"})
	}
	t.gap()
}

func waiverIntroduction(o outcome) string {
	if o.Policy != nil {
		return "If you have checked it and it is safe, add this to " + o.Policy.Path + ":"
	}
	return "If you have checked it and it is safe, put this in a file and name that with --policy:"
}

func (t *scanText) counts(o outcome) string {
	s := o.summary
	files := count(s.Artifacts, "file")
	if t.members > 0 {
		files += " (" + number(t.members) + " unpacked)"
	}
	line := join(": ", files, join(", ",
		tally(s.Block, "block"), tally(s.Incomplete, "incomplete"), tally(s.Warn, "warn"),
		tally(s.Pass, "pass"), tally(s.Skipped, "skipped")))
	if t.ignored > 0 {
		line += "; " + count(t.ignored, "finding") + " ignored"
	}
	if o.Baseline != nil {
		return join("; ", line, tally(s.Excluded, "excluded"), tally(s.Accepted, "accepted or in the baseline"))
	}
	return join("; ", line, tally(s.Excluded, "excluded"), tally(s.Accepted, "accepted"))
}

// verdict is the last line, which also gives any cause that no file shows.
func (p *printer) verdict(o outcome, counts string) {
	var troubled []string
	for _, plugin := range o.Plugins {
		if slices.ContainsFunc(plugin.Problems, result.IsOpen) {
			troubled = append(troubled, plugin.ID)
		}
	}
	if len(troubled) > 0 {
		counts += "; problems in " + strings.Join(troubled, ", ")
	}
	if o.summary.NothingExamined() {
		p.line(0, span{plain, nothingExamined})
	}
	p.line(0, verdictSpan(o.verdict), span{plain, "  " + counts})
}

const nothingExamined = "No detector examined any file, so nothing is known to be clean. To see which engines are on, run: frisk doctor"

func tally(n int, word string) string {
	if n == 0 {
		return ""
	}
	return number(n) + " " + word
}

func (t *scanText) skips() {
	if n := t.skipped[result.TypeSymlink]; n > 0 {
		t.line(0, span{plain, "Skipped " + count(n, "link") + " leading out of the folder or nowhere; see --follow-links."})
	}
	if n := t.skipped[result.TypeSpecial]; n > 0 {
		t.line(0, span{plain, "Skipped " + count(n, "special file") + " (FIFO, socket or device)."})
	}
	types := slices.SortedFunc(maps.Keys(t.skipped), func(a, b string) int {
		return cmp.Or(t.skipped[b]-t.skipped[a], cmp.Compare(a, b))
	})
	types = slices.DeleteFunc(types, func(t string) bool { return t == result.TypeSymlink || t == result.TypeSpecial })
	var named []string
	total := 0
	for i, contentType := range types {
		total += t.skipped[contentType]
		if i < examples || t.verbose {
			named = append(named, tally(t.skipped[contentType], cmp.Or(contentType, "of unknown type")))
		}
	}
	if others := len(types) - len(named); others > 0 {
		named = append(named, count(others, "other type"))
	}
	if total > 0 {
		t.line(0, span{plain, "Skipped " + count(total, "file") + " that no detector takes: " + strings.Join(named, ", ") + "."})
	}
}

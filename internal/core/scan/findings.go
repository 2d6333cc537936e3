package scan

import (
	"cmp"
	"io"
	"slices"
	"sync"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/evidence"
	"github.com/frisk/frisk/internal/safetext"
	"github.com/frisk/frisk/protocol"
)

// What the report lists for one top-level file and its members. Verdicts are
// settled first, so neither limit changes one.
const (
	maxFindings = 10_000
	// Past maxProblems, an artifact keeps one short problem of each cause.
	maxProblems = 10_000
	// maxQuotes is how many of one finding's lines are quoted.
	maxQuotes = 16
)

// ledger bounds what one top-level file adds to the report, while it is scanned.
type ledger struct {
	mu       sync.Mutex
	holders  []*node // of findings
	findings int
	problems int
}

// enter takes charge of the findings and problems of an artifact that is examined.
func (l *ledger) enter(n *node) {
	if len(n.Findings)+len(n.Problems) == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.problems += len(n.Problems); l.problems > maxProblems {
		n.Problems = oneOfEachCause(n.Problems)
	}
	if len(n.Findings) > 0 {
		l.holders = append(l.holders, n)
		if l.findings += len(n.Findings); l.findings > 2*maxFindings {
			l.trim()
		}
	}
}

func oneOfEachCause(problems []result.Problem) (kept []result.Problem) {
	for _, p := range problems {
		if !slices.ContainsFunc(kept, func(k result.Problem) bool { return k.Cause == p.Cause }) {
			p.Message = safetext.Clip(p.Message, 200)
			kept = append(kept, p)
		}
	}
	return kept
}

// trim keeps the worst findings. Among equals, each artifact's first of an id comes
// before any artifact's second, so that a flood hides no other kind. The order is
// total, so the outcome does not depend on when trim ran.
func (l *ledger) trim() {
	if l.findings <= maxFindings {
		return
	}
	type rank struct{ urgency, repeat, holder, index int }
	slices.SortFunc(l.holders, (*node).compare)
	ranks := make([]rank, 0, l.findings)
	for holder, n := range l.holders {
		seen := map[string]int{}
		for index := range n.Findings {
			f := &n.Findings[index]
			ranks = append(ranks, rank{result.Urgency(f), seen[f.ID], holder, index})
			seen[f.ID]++
		}
	}
	slices.SortStableFunc(ranks, func(a, b rank) int { return cmp.Or(b.urgency-a.urgency, a.repeat-b.repeat) })
	ranks = ranks[:maxFindings]
	slices.SortFunc(ranks, func(a, b rank) int { return cmp.Or(a.holder-b.holder, a.index-b.index) })
	for holder, n := range l.holders {
		var kept []result.Finding
		for ; len(ranks) > 0 && ranks[0].holder == holder; ranks = ranks[1:] {
			kept = append(kept, n.Findings[ranks[0].index])
		}
		n.OmittedFindings += len(n.Findings) - len(kept)
		n.Findings = kept
	}
	l.holders = slices.DeleteFunc(l.holders, func(n *node) bool { return n.Findings == nil })
	l.findings = maxFindings
}

// compare orders artifacts as the report does.
func (n *node) compare(other *node) int {
	switch {
	case n == other:
		return 0
	case n.Depth > other.Depth:
		return cmp.Or(n.parent.compare(other), 1)
	case n.Depth < other.Depth:
		return cmp.Or(n.compare(other.parent), -1)
	}
	return cmp.Or(n.parent.compare(other.parent), n.index-other.index)
}

// quote gives n's findings their evidence. A package stands for itself.
func (n *node) quote() {
	var bare []*protocol.Location
	for _, f := range n.Findings {
		for i := range f.Locations {
			switch l := &f.Locations[i]; {
			case l.Evidence != "":
				l.Evidence = safetext.Clip(l.Evidence, evidence.Most)
			case l.Line > 0 && f.Package == nil && i < maxQuotes:
				bare = append(bare, l)
			}
		}
	}
	if len(bare) > 0 {
		_ = n.file.Reading(func(text *io.SectionReader) error { // the finding stands without it
			evidence.Quote(text, bare...)
			return nil
		})
	}
}

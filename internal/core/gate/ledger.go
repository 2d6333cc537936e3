package gate

import (
	"slices"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/filetype"
)

var inBaseline = &result.Acceptance{By: result.ByBaseline, Reason: "in the baseline"}

// ledger is what is left of a baseline in one review: each of its findings accounts
// for one of today's.
type ledger struct {
	*baseline
	left map[shelf][]*entry
}

type entry struct {
	rank  int
	taken bool
	held  bool // for a finding that needs others too
}

// shelf holds the entries of one likeness: all of them, or those of one file.
type shelf struct {
	likeness
	path, name, digest string
}

func (b *baseline) newLedger(excludes []*glob) *ledger {
	l := &ledger{baseline: b, left: map[shelf][]*entry{}}
	for like, list := range b.findings {
		for _, f := range list {
			// A file that is left out now has not moved, and must make no room for a copy.
			if slices.ContainsFunc(excludes, func(g *glob) bool { return !slices.Contains(b.excluded, g.text) && g.mayCover(f.path) }) {
				e := &entry{rank: f.severity.Rank()}
				l.left[shelf{likeness: like, path: f.path}] = append(l.left[shelf{likeness: like, path: f.path}], e)
				continue
			}
			e := &entry{rank: f.severity.Rank()}
			for _, s := range []shelf{{likeness: like}, {likeness: like, path: f.path}, {likeness: like, name: f.name}, {likeness: like, name: f.name, digest: f.digest}} {
				l.left[s] = append(l.left[s], e)
			}
		}
	}
	for _, entries := range l.left {
		slices.SortStableFunc(entries, func(a, b *entry) int { return a.rank - b.rank })
	}
	return l
}

// find returns the mildest entry that is left on a shelf and is no milder than f.
func (l *ledger) find(s shelf, f *result.Finding) *entry {
	entries := l.left[s]
	from, _ := slices.BinarySearchFunc(entries, f.Severity.Rank(), func(e *entry, rank int) int { return e.rank - rank })
	to := from
	for to < len(entries) && entries[to].taken {
		to++
	}
	if to > from {
		entries = slices.Delete(entries, from, to)
		l.left[s] = entries
	}
	for _, e := range entries[from:] {
		if !e.held {
			return e
		}
	}
	return nil
}

// take accepts f if the file's shelves have an entry for each of its likenesses. One that
// is accepted already uses up only the entries of its own path.
func (l *ledger) take(f *result.Finding, file shelf) {
	if f.Ignored && file.path == "" {
		return
	}
	var found []*entry
	for _, like := range l.likenesses(f) {
		file.likeness = like
		e := l.find(file, f)
		if e == nil {
			for _, e := range found {
				e.held = false
			}
			return
		}
		e.held, found = true, append(found, e)
	}
	for _, e := range found {
		e.taken = true
	}
	if !f.Ignored {
		f.Ignored, f.Accepted = true, inBaseline
	}
}

// acceptInPlace accepts the known problems, and the findings that are where they
// were. It reports whether that is all that the baseline could accept.
func (l *ledger) acceptInPlace(all []spot) (settled bool) {
	settled = true
	eachFinding(all, func(s *spot, f *result.Finding) {
		l.take(f, shelf{path: s.Path})
		l.take(f, shelf{name: filetype.Base(s.Path), digest: s.Digest})
		settled = settled && (f.Ignored || l.find(shelf{likeness: l.likenesses(f)[0]}, f) == nil)
	})
	for _, s := range all {
		for i, p := range s.Problems {
			// The first release gave problems no cause.
			if result.IsOpen(p) && (l.problems[knownProblem{s.Digest, p.Plugin, s.NeighboursDigest, p.Kind, p.Cause}] || l.problems[knownProblem{s.Digest, p.Plugin, "", p.Kind, ""}]) {
				s.Problems[i].Accepted = inBaseline
			}
		}
	}
	return settled
}

// acceptMoved accepts the findings that the baseline has in another file: one of the
// same name, or else any.
func (l *ledger) acceptMoved(trees [][]spot) {
	for _, all := range trees {
		eachFinding(all, func(s *spot, f *result.Finding) { l.take(f, shelf{name: filetype.Base(s.Path)}) })
	}
	for _, all := range trees {
		eachFinding(all, func(_ *spot, f *result.Finding) { l.take(f, shelf{}) })
	}
}

func eachFinding(all []spot, visit func(*spot, *result.Finding)) {
	for i := range all {
		for j := 0; j < len(all[i].Findings) && !all[i].excluded; j++ {
			visit(&all[i], &all[i].Findings[j])
		}
	}
}

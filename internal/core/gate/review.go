package gate

import (
	"slices"
	"sync"
	"time"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/protocol"
)

// Review is one scan's way through a gate. Excludes and CountExcluded may run beside its other
// methods, which take one goroutine. A nil Review changes nothing.
type Review struct {
	*Gate
	began   time.Time
	plugins func() []result.Plugin
	known   *ledger
	held    [][]spot
	advice  advice

	mu       sync.Mutex
	used     map[any]bool // of waivers, globs and ignores
	excluded int
}

// Begin starts a review. plugins says how they have fared so far.
func (g *Gate) Begin(plugins func() []result.Plugin) *Review {
	r := &Review{Gate: g, began: time.Now(), plugins: plugins, used: map[any]bool{}}
	if g.baseline != nil {
		r.known = g.baseline.newLedger(g.excludes)
	}
	return r
}

func (r *Review) use(what any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.used[what] = true
}

// Excludes reports whether the file or folder at a path below the scanned root is left out.
func (r *Review) Excludes(name string) bool {
	return r != nil && name != "" && r.excludesPlace(place{name})
}

func (r *Review) excludesPlace(p place) (excluded bool) {
	for _, g := range r.excludes {
		if len(g.steps) == len(p) && g.covers(p) {
			r.use(g)
			excluded = true
		}
	}
	return excluded
}

// CountExcluded adds to the files that were left out.
func (r *Review) CountExcluded(files int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.excluded += files
}

// Judge marks what is accepted in a tree, and settles its verdicts anew. name is the
// file's path below the scanned root, or "" for an upload.
//
// It returns nil if the baseline has a finding like one of these but in another file.
// Whether that moved or was copied shows only at the end, so Held has the tree.
func (r *Review) Judge(name string, tree result.Tree) result.Tree {
	if r == nil || !r.concerns(tree) {
		return tree
	}
	all := spots(tree, name)
	for i := range all {
		s := &all[i]
		if s.excluded = s.parent != nil && (s.parent.excluded || len(r.excludes) > 0 && r.excludesPlace(s.place())); s.excluded {
			r.CountExcluded(1)
		} else {
			r.waive(s)
		}
	}
	findEchoes(all)
	settleEchoes(all)
	if r.known != nil && !r.known.acceptInPlace(all) {
		r.held = append(r.held, all)
		return nil
	}
	return r.settle(all)
}

// Held returns the trees that Judge kept back. Call it after the last.
func (r *Review) Held() (trees []result.Tree) {
	if r == nil || r.known == nil {
		return nil
	}
	r.known.acceptMoved(r.held)
	for _, all := range r.held {
		trees = append(trees, r.settle(all))
	}
	r.held = nil
	return trees
}

func (r *Review) concerns(tree result.Tree) bool {
	return len(tree) > 1 && len(r.excludes) > 0 || slices.ContainsFunc(tree, func(a result.Artifact) bool { return len(a.Findings)+len(a.Problems) > 0 })
}

func (r *Review) waive(s *spot) {
	for i := range s.Findings {
		f := &s.Findings[i]
		r.advice.saw(f.ID)
		for _, ignore := range r.Policy.Ignore {
			if f.Ignored && ignore.Matches(f, s.within) {
				r.use(ignore)
			}
		}
		if by := r.first(func(w *waiver) bool { return w.acceptsFinding(f, s) }); by != nil {
			f.Ignored, f.Accepted = true, by
		}
	}
	// Rules that did not load are the plugin's problem, and are marked there.
	s.Problems = slices.DeleteFunc(s.Problems, func(p result.Problem) bool { return len(r.waivers) > 0 && r.standsForRules(p) == accepted })
	for i := range s.Problems {
		s.Problems[i].Accepted = r.first(func(w *waiver) bool { return w.acceptsProblem(&s.Problems[i], s) })
	}
}

// first returns the mark of the first waiver in force that matches.
func (r *Review) first(matches func(*waiver) bool) (by *result.Acceptance) {
	for _, w := range r.waivers {
		if !w.expired(r.began) && matches(w) {
			if r.use(w); by == nil {
				by = &w.Acceptance
			}
		}
	}
	return by
}

type standing int

const (
	unrelated standing = iota
	open
	accepted
)

// standsForRules says whether p is an artifact's copy of its plugin's missing rules,
// and whether all of those are accepted.
func (r *Review) standsForRules(p result.Problem) standing {
	if p.Cause != protocol.CauseRules {
		return unrelated
	}
	if known, ok := r.advice.rules[p]; ok {
		return known
	}
	state := unrelated
	for _, plugin := range r.Plugins() {
		missing := slices.DeleteFunc(plugin.Problems, func(own result.Problem) bool { return own.Cause != protocol.CauseRules })
		if plugin.ID == p.Plugin && len(missing) > 0 && result.MissingRules(missing[0], len(missing)).Message == p.Message {
			if state = accepted; slices.ContainsFunc(missing, result.IsOpen) {
				state = open
			}
			r.advice.rules = map[result.Problem]standing{p: state}
		}
	}
	return state
}

// Plugins reports how the plugins have fared, with the accepted rules marked.
func (r *Review) Plugins() []result.Plugin {
	plugins := slices.Clone(r.plugins())
	for i := range plugins {
		problems := slices.Clone(plugins[i].Problems)
		for j := range problems {
			problems[j].Accepted = r.first(func(w *waiver) bool { return w.acceptsRule(&problems[j]) })
		}
		plugins[i].Problems = problems
	}
	return plugins
}

var leftOut = &result.Acceptance{By: result.ByPolicy, Reason: "it repeats a finding in an excluded member"}

// settleEchoes accepts a container's finding once all that it repeats are accepted.
func settleEchoes(all []spot) {
	for i := len(all) - 1; i >= 0; i-- {
		for f, echoes := range all[i].echoes {
			if !f.Ignored && !slices.ContainsFunc(echoes, func(e echo) bool { return e.Accepted == nil && !e.at.excluded }) {
				if f.Ignored, f.Accepted = true, echoes[0].Accepted; f.Accepted == nil {
					f.Accepted = leftOut
				}
			}
		}
	}
}

// settle returns the tree without its excluded members, judged from the inside out.
func (r *Review) settle(all []spot) result.Tree {
	settleEchoes(all)
	unlisted := r.unlisted(all)
	for _, s := range all {
		was := s.Verdict
		if s.Verdict = r.Policy.Judge(s.Artifact); s.OmittedFindings > 0 {
			s.Verdict = result.Worse(s.Verdict, slices.MinFunc([]result.Verdict{was, unlisted}, func(a, b result.Verdict) int { return a.Rank() - b.Rank() }))
		}
	}
	tree := make(result.Tree, 0, len(all))
	for _, s := range slices.Backward(all) {
		if !s.excluded {
			if tree = append(tree, *s.Artifact); s.parent != nil {
				s.parent.Verdict = result.Worse(s.parent.Verdict, s.Verdict)
			}
		}
	}
	slices.Reverse(tree)
	r.suggestFor(all)
	return tree
}

// unlisted returns the worst that the findings past a report's limit can mean. Nothing
// accepts them unseen, but none is worse than the mildest that is listed.
func (r *Review) unlisted(all []spot) result.Verdict {
	for _, s := range all {
		for _, f := range s.Findings {
			if f.Ignored = f.Ignored && f.Accepted == nil; !r.Policy.Blocks(&f) {
				return result.Warn
			}
		}
	}
	return result.Block
}

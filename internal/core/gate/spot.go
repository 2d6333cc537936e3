package gate

import (
	"slices"
	"strings"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/protocol"
)

// spot is an artifact of a tree that is under review.
type spot struct {
	*result.Artifact
	parent *spot
	// name is its step of a place, or "" if no glob may match it.
	name     string
	excluded bool
	// echoes has, for each finding, those of its members that it repeats.
	echoes map[*result.Finding][]echo
}

type echo struct {
	*result.Finding
	at *spot
}

// spots takes a tree and the path of its first artifact below the scanned root.
func spots(tree result.Tree, name string) []spot {
	all := make([]spot, len(tree))
	for i := range tree {
		s := &all[i]
		if s.Artifact, s.name = &tree[i], name; i == 0 {
			continue
		}
		for s.parent = &all[i-1]; s.parent.parent != nil && s.parent.Depth >= s.Depth; {
			s.parent = s.parent.parent
		}
		// A path that was shortened for its length may no longer start with its container's.
		if member, ok := strings.CutPrefix(s.Path, s.parent.Path+"!"); ok {
			s.name = inside(member)
		} else {
			s.name = ""
		}
	}
	return all
}

// place goes as far in as the names are known.
func (s *spot) place() (p place) {
	for ; s != nil; s = s.parent {
		if p = append(p, s.name); s.name == "" {
			p = p[:0]
		}
	}
	slices.Reverse(p)
	return p
}

func (s *spot) within(digest string) bool {
	return s != nil && (s.Digest == digest || s.parent.within(digest))
}

func (s *spot) isIn(container *spot) bool {
	return s.parent != nil && (s.parent == container || s.parent.isIn(container))
}

// findEchoes links each finding to those of its containers that only repeat it.
// Engines that look inside containers report a match at every level.
func findEchoes(all []spot) {
	type identity struct {
		at        *spot
		id, title string
		severity  protocol.Severity
		evidence  string
	}
	outer := map[identity][]*result.Finding{}
	for i := range all {
		s := &all[i]
		for j := range s.Findings {
			f := &s.Findings[j]
			quoted := strings.Join(slices.DeleteFunc(evidenceOf(f), func(quote string) bool { return quote == "" }), "\n")
			for around := s.parent; around != nil; around = around.parent {
				for _, evidence := range slices.Compact([]string{quoted, ""}) {
					if same := outer[identity{around, f.ID, f.Title, f.Severity, evidence}]; same != nil {
						if around.echoes == nil {
							around.echoes = map[*result.Finding][]echo{}
						}
						around.echoes[same[0]] = append(around.echoes[same[0]], echo{f, s})
					}
				}
			}
			if i+1 < len(all) && all[i+1].parent == s {
				key := identity{s, f.ID, f.Title, f.Severity, quoted}
				outer[key] = append(outer[key], f)
			}
		}
	}
	for key, same := range outer {
		echoes, unexplained := key.at.echoes[same[0]], 0
		for _, f := range same {
			unexplained += max(1, len(f.Locations))
		}
		for i, e := range echoes {
			if i+1 == len(echoes) || !echoes[i+1].at.isIn(e.at) { // the innermost of a nest
				unexplained -= max(1, len(e.Locations))
			}
		}
		if unexplained <= 0 {
			for _, f := range same {
				key.at.echoes[f] = echoes
			}
		} else {
			delete(key.at.echoes, same[0]) // the container has one of its own too
		}
	}
}

// evidenceOf returns what tells a finding from others with its id: its package, or
// else each location's quote.
func evidenceOf(f *result.Finding) (evidence []string) {
	if f.Package != nil {
		return []string{f.Package.Name}
	}
	for _, l := range f.Locations {
		evidence = append(evidence, l.Evidence)
	}
	slices.Sort(evidence)
	return evidence
}

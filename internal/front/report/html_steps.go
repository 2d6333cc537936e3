package report

import (
	"cmp"
	"maps"
	"slices"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/protocol"
)

const mostSteps = 5

var remedies = map[protocol.Cause]string{
	protocol.CauseEncrypted:   "encrypted content: give its password with --password, or decrypt it and scan the result",
	protocol.CauseUnsupported: "content that no plugin reads: unpack or review it yourself",
	protocol.CauseDamaged:     "damaged content: fetch it again",
	protocol.CauseLimit:       "a limit: raise the flag that the problem names",
	protocol.CauseRules:       "missing rules or advisories: mend or add those that the problem names",
	protocol.CauseFailure:     "a failure: run frisk doctor, and scan again",
}

// steps is what the page tells its reader to do.
type steps struct {
	worst    []step
	findings int
	problems map[protocol.Cause]int
}

type step struct {
	Text, Path string
	urgency    int
}

// addFinding takes a finding, or the worst of a package's with the advice on that.
func (s *steps) addFinding(a *result.Artifact, f *result.Finding, advice string) {
	if f.Ignored {
		return
	}
	s.findings++
	s.worst = append(s.worst, step{cmp.Or(advice, "Review or remove: "+cmp.Or(f.Title, f.ID)), a.Path, result.Urgency(f)})
	slices.SortStableFunc(s.worst, func(a, b step) int { return b.urgency - a.urgency })
	s.worst = s.worst[:min(len(s.worst), mostSteps)]
}

func (s *steps) addProblem(p result.Problem) {
	if s.problems == nil {
		s.problems = map[protocol.Cause]int{}
	}
	s.problems[p.Cause]++
}

func (s *steps) list(o outcome) []step {
	list := slices.Clone(s.worst)
	if more := s.findings - len(list); more > 0 {
		list = append(list, step{Text: "See Findings for " + number(more) + " more."})
	}
	for _, cause := range slices.Sorted(maps.Keys(s.problems)) {
		list = append(list, step{Text: count(s.problems[cause], "problem") + " with " + cmp.Or(remedies[cause], "no known cause") + "."})
	}
	for _, p := range o.Plugins {
		if slices.ContainsFunc(p.Problems, result.IsOpen) {
			list = append(list, step{Text: "Mend the plugin " + p.ID + "; its problems are under Engines."})
		} else if p.Stale {
			list = append(list, step{Text: "The data of the plugin " + p.ID + " is stale; " + cmp.Or(p.Remedy, "update it")})
		}
	}
	if o.summary.NothingExamined() {
		list = append(list, step{Text: nothingExamined})
	}
	for _, note := range o.Notes {
		list = append(list, step{Text: note})
	}
	return list
}

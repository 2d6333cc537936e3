package result

import "slices"

// Verdict is the judgement on an artifact, an indicator or a whole job.
type Verdict string

// The verdicts.
const (
	Skipped    Verdict = "skipped" // artifacts only: no detector takes this type
	Pass       Verdict = "pass"
	Warn       Verdict = "warn"
	Incomplete Verdict = "incomplete"
	Block      Verdict = "block"
)

var verdicts = []Verdict{Skipped, Pass, Warn, Incomplete, Block}

// Rank orders verdicts, from 0 for Skipped up to Block.
func (v Verdict) Rank() int { return slices.Index(verdicts, v) }

// Worse returns the worse of two verdicts.
func Worse(a, b Verdict) Verdict {
	if b.Rank() > a.Rank() {
		return b
	}
	return a
}

// ExitCode is the exit status for a job's verdict.
func (v Verdict) ExitCode() int {
	switch v {
	case Pass, Warn:
		return 0
	case Block:
		return 1
	default:
		return 3
	}
}

// Summary counts artifacts, or indicators, by verdict.
type Summary struct {
	Artifacts  int `json:"artifacts"`
	Pass       int `json:"pass"`
	Warn       int `json:"warn"`
	Block      int `json:"block"`
	Incomplete int `json:"incomplete"`
	Skipped    int `json:"skipped"`
	// Covered adds up the artifacts' counts, and LeftOut counts the artifacts for
	// each built-in that was not chosen.
	Covered         map[string]int `json:"covered,omitempty"`
	LeftOut         map[string]int `json:"left_out,omitempty"`
	OmittedFindings int            `json:"omitted_findings,omitzero"`
	// Excluded counts the files and members that a glob left out. They are no artifacts.
	Excluded int `json:"excluded,omitzero"`
	// Accepted counts the findings and problems that a waiver or the baseline accepted.
	Accepted int `json:"accepted,omitzero"`
}

// Tally keeps a Summary, and judges the whole from it. The methods are here since
// Summary is public, through package frisk.
type Tally struct{ Summary }

// Add counts a top-level file and its members.
func (s *Tally) Add(tree Tree) {
	for i := range tree {
		s.Count(tree[i].Verdict)
		s.OmittedFindings += tree[i].OmittedFindings
		for _, id := range tree[i].LeftOut {
			add(&s.LeftOut, id, 1)
		}
		for j := range tree[i].Findings {
			if tree[i].Findings[j].Accepted != nil {
				s.Accepted++
			}
		}
		for _, problem := range tree[i].Problems {
			if !IsOpen(problem) {
				s.Accepted++
			}
		}
	}
	for len(tree) > 0 {
		var counts map[string]int
		counts, tree = covered(tree)
		for what, count := range counts {
			add(&s.Covered, what, count)
		}
	}
}

// covered counts for the first artifact and its members, and returns the rest of the
// list. A package and the manifest inside it count the same things, so the larger
// count stands for both.
func covered(list Tree) (counts map[string]int, rest Tree) {
	a, rest := &list[0], list[1:]
	for len(rest) > 0 && rest[0].Depth > a.Depth {
		var inside map[string]int
		inside, rest = covered(rest)
		for what, count := range inside {
			add(&counts, what, count)
		}
	}
	for what, count := range a.Covered {
		add(&counts, what, max(0, count-counts[what]))
	}
	return counts, rest
}

func add(counts *map[string]int, key string, n int) {
	if *counts == nil {
		*counts = map[string]int{}
	}
	(*counts)[key] += n
}

// Count adds one verdict.
func (s *Tally) Count(v Verdict) {
	s.Artifacts++
	switch v {
	case Pass:
		s.Pass++
	case Warn:
		s.Warn++
	case Block:
		s.Block++
	case Skipped:
		s.Skipped++
	default:
		s.Incomplete++
	}
}

// Verdict judges the whole job. A problem in any plugin counts, and so does a
// job that had files and examined none.
func (s *Tally) Verdict(plugins []Plugin) Verdict {
	troubled := slices.ContainsFunc(plugins, func(p Plugin) bool { return slices.ContainsFunc(p.Problems, IsOpen) })
	switch {
	case s.Block > 0:
		return Block
	case s.Incomplete > 0 || troubled || s.NothingExamined():
		return Incomplete
	case s.Warn > 0:
		return Warn
	}
	return Pass
}

// NothingExamined reports whether there were files and all were skipped.
func (s *Tally) NothingExamined() bool {
	return s.Artifacts > 0 && s.Skipped == s.Artifacts
}

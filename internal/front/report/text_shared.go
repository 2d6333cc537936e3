package report

import (
	"slices"

	"github.com/frisk/frisk/internal/core/result"
)

// examples is how many names stand for a problem that more than that many have.
const examples = 3

// sharedProblems finds the problems that many files or values have in common,
// so that one dead plugin is one paragraph and not ten thousand.
type sharedProblems struct {
	groups    []*problemGroup // in the order first seen
	byProblem map[result.Problem]*problemGroup
	added     int
}

type problemGroup struct {
	problem result.Problem
	names   []string
	count   int
	last    int // the add that counted last, since one file may repeat a problem
}

func (s *sharedProblems) add(name string, problems []result.Problem) {
	s.added++
	for _, problem := range problems {
		group := s.byProblem[problem]
		if group == nil {
			if s.byProblem == nil {
				s.byProblem = map[result.Problem]*problemGroup{}
			}
			group = &problemGroup{problem: problem}
			s.byProblem[problem] = group
			s.groups = append(s.groups, group)
		}
		if group.last == s.added {
			continue
		}
		group.last = s.added
		if group.count++; group.count <= examples {
			group.names = append(group.names, name)
		}
	}
}

// cover reports whether print shows every one of these problems.
func (s *sharedProblems) cover(problems []result.Problem) bool {
	return !slices.ContainsFunc(problems, func(p result.Problem) bool { return s.byProblem[p].count <= examples })
}

func (s *sharedProblems) print(p *printer, noun string) {
	for _, group := range s.groups {
		if group.count <= examples {
			continue
		}
		p.gap()
		verdict := verdictSpan(result.Incomplete)
		if !result.IsOpen(group.problem) {
			verdict = span{faint, "ACCEPTED"}
		}
		p.line(0, verdict, span{plain, "  "}, span{bold, count(group.count, noun) + " with the same problem"})
		p.problem(2, group.problem)
		for _, name := range group.names {
			p.line(2+labelWidth, span{plain, name})
		}
		p.line(2+labelWidth, span{faint, "and " + number(group.count-examples) + " more; --verbose lists them"})
		p.gap()
	}
}

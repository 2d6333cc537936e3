package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/core/stage"
	"github.com/frisk/frisk/protocol"
)

// adopt stages the children that a plugin unpacked from n, within the limits.
func (s *fileScan) adopt(ctx context.Context, n *node, a *answer, scratch string, children []protocol.File) {
	limits := s.policy.Limits
	refuse := func(format string, args ...any) {
		a.problems = append(a.problems, a.plugin.newProblem(result.KindLimit, fmt.Sprintf(format, args...)))
	}
	if n.Depth >= limits.Depth {
		refuse("its members are past the depth limit of %d and were not scanned; raise --max-depth", limits.Depth)
		return
	}
	overBudget, parentDigest := 0, new(n.Digest)
	for i, child := range children {
		if ctx.Err() != nil {
			a.problems = append(a.problems, cutShort(ctx))
			break
		}
		left := s.budget.left(s.policy)
		if left.Members < 1 && s.budget.byRatio() {
			refuse("%d members are too many for so small a file and were not scanned; raise --max-ratio", len(children)-i)
			break
		} else if left.Members < 1 {
			refuse("%d members are past the limit of %d and were not scanned; raise --max-members", len(children)-i, limits.Members)
			break
		}
		member := &node{parent: n, place: cmp.Or(child.Name, path.Base(child.Path))}
		member.Path, member.Depth, member.ParentDigest = s.memberPath(n, member.place), n.Depth+1, parentDigest
		letters := len(member.Path) + len(member.place)
		file, err := s.run.TakeBeneath(ctx, scratch, child.Path, min(left.Bytes, limits.FileBytes))
		switch tooBig := errors.Is(err, stage.ErrTooLarge); {
		case tooBig && left.Bytes < limits.FileBytes:
			overBudget++
			continue
		case err != nil:
			s.budget.spend(0, letters)
			problem := a.plugin.newProblem(result.KindRead, err.Error())
			if tooBig {
				problem = a.plugin.newProblem(result.KindLimit, tooLarge(s.policy))
			}
			member.Problems = append(member.Problems, problem)
			a.problems = appendOnce(a.problems, a.plugin.newProblem(problem.Kind, "a member could not be scanned: "+problem.Message))
		case child.Fallback && (a.known[file.Digest] || n.within(file.Digest)):
			file.Remove()
			continue
		case n.within(file.Digest):
			file.Remove()
			refuse("member %.200q is a copy of an archive that holds it, so the nesting has no end", member.place)
			continue
		case !s.budget.spend(file.Size, letters):
			file.Remove()
			overBudget++
			continue
		default:
			member.file, member.partial = file, child.Partial
			a.memberBytes += file.Size
		}
		a.members = append(a.members, member)
	}
	if overBudget > 0 {
		refuse("%d members are past the expansion limit and were not scanned; raise --max-ratio or --max-expansion", overBudget)
	}
}

// explainPartial gives the members that were cut the cause of their container's
// first problem, so that one waiver covers both.
func (a *answer) explainPartial() {
	cause := protocol.CauseDamaged
	if len(a.problems) > 0 {
		cause = a.problems[0].Cause
	}
	for _, member := range a.members {
		if member.partial {
			member.Problems = append(member.Problems, a.plugin.reason(cause, "it could not be unpacked whole; its container's problems say why"))
		}
	}
}

// appendOnce keeps a container's problems short when many members fail alike.
func appendOnce(problems []result.Problem, problem result.Problem) []result.Problem {
	if len(problems) > 0 && problems[len(problems)-1].Kind == problem.Kind {
		return problems
	}
	return append(problems, problem)
}

// memberPath shortens a huge path in the middle, since every member beneath it
// repeats it and its ending decides its routing.
func (s *fileScan) memberPath(parent *node, name string) string {
	const end = 512
	inner := parent.Path[len(s.root.Path):] + "!" + name
	if len(inner) > 2*end+1 {
		inner = strings.ToValidUTF8(inner[:end+1]+"..."+inner[len(inner)-end:], "")
	}
	return s.root.Path + inner
}

// wanted leaves out the fallback children of a file that an unpacker could open. If
// that met a feature which it lacks, they stay, less those that it found too.
func (x *examination) wanted(a *answer, children []protocol.File) []protocol.File {
	isFallback := func(child protocol.File) bool { return child.Fallback }
	if a.opens || !slices.ContainsFunc(children, isFallback) {
		return children
	}
	x.opening.Wait()
	a.known = map[string]bool{} // so the answer depends on the unpackers
	if x.opened() {
		return slices.DeleteFunc(slices.Clone(children), isFallback)
	}
	for i := range x.answers {
		for j := 0; x.answers[i].opens && j < len(x.answers[i].members); j++ {
			if file := x.answers[i].members[j].file; file != nil {
				a.known[file.Digest] = true
			}
		}
	}
	return children
}

// opened reports whether an unpacker, which must have answered, got at the content and
// met no feature that it lacks.
func (x *examination) opened() bool {
	opened, lacking := false, false
	for i := range x.answers {
		if opener := &x.answers[i]; opener.opens {
			opened = opened || opener.unpacked || len(opener.members) > 0
			lacking = lacking || opener.has(protocol.CauseUnsupported) || opener.leaves(protocol.DutyOpen) && len(opener.members) > 0
		}
	}
	return opened && !lacking
}

package packages

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/frisk/frisk/protocol"
)

// maxFindings keeps a result within one frame.
const maxFindings = 50000

// judgement gathers the result for one artifact.
type judgement struct {
	protocol.AnalyzeResult
	in       *input
	payloads [][]byte
	loaded   []string
	hooks    []listedHook

	listed      map[protocol.Package]bool
	listedBytes int
}

// judge runs again for as long as the hooks name more files of a packed package.
func (s *scanner) judge(ctx context.Context, in *input, found *contents) *judgement {
	for {
		j, again := s.judgeOnce(ctx, in, found), false
		for c := found; c != nil; c = c.also {
			if wanted := c.files.wanted; c.files.fetch != nil && len(wanted) > 0 {
				c.files.wanted, again = nil, true
				c.files.fetch(wanted)
			}
		}
		if !again || ctx.Err() != nil {
			return j
		}
	}
}

func (s *scanner) judgeOnce(ctx context.Context, in *input, found *contents) *judgement {
	j := &judgement{in: in}
	j.Covered, j.Metadata = []protocol.Duty{protocol.DutyCode}, s.describe(found)
	if found.also != nil {
		j.Metadata["also"] = s.describe(found.also)
	}
	for c := found; c != nil; c = c.also {
		for _, r := range c.problems {
			if !in.superseded || !c.list {
				j.AddIncomplete(r.cause, r.text)
			}
		}
		for _, r := range c.unread {
			j.AddIncompleteUnlessUnpacked(r.cause, r.text)
		}
		c.files = cmp.Or(c.files, in.around)
		j.judgeHooks(ctx, c)
		spent := in.isSpent(c)
		if spent {
			j.Unmet, j.Metadata["already_installed"] = nil, true
		}
		s.judgePackages(ctx, j, c, !spent && !in.superseded && (len(c.pins) == 0 || !s.isPatched(in)))
	}
	if found.metadata != nil {
		j.Metadata = found.metadata
	}
	if j.hooks != nil {
		j.Metadata["hook_list"] = j.hooks
	}
	if j.loaded != nil {
		j.Metadata["hooks_load"] = j.loaded
	}

	if len(j.Findings) > maxFindings {
		slices.SortStableFunc(j.Findings, func(a, b protocol.Finding) int { return b.Severity.Rank() - a.Severity.Rank() })
		j.AddIncomplete(protocol.CauseLimit, fmt.Sprintf("only the worst %d of %d findings are listed", maxFindings, len(j.Findings)))
		j.Findings = j.Findings[:maxFindings]
	}
	return j
}

// judgePackages checks what c is or lists. Where the packages do not count, as in a
// file that a later layer of its image deletes, malware still does.
func (s *scanner) judgePackages(ctx context.Context, j *judgement, c *contents, counts bool) {
	own := j
	if !counts {
		j = &judgement{in: own.in}
		j.Metadata = own.Metadata
	}
	if c.system != nil {
		s.judgeSystem(ctx, j, c)
	} else {
		s.judgeDependencies(ctx, j, c)
		for i := 0; j.in.inventory && !c.fixture && i < len(c.pins); i++ {
			j.list(registryPackage(c.ecosystem, c.pins[i].name, c.pins[i].version))
		}
	}
	if j != own {
		own.Covered = append(own.Covered, j.Covered...)
		own.Findings = append(own.Findings, slices.DeleteFunc(j.Findings, func(f protocol.Finding) bool { return f.Advisory != nil && !f.Advisory.Malware })...)
	}
}

func (s *scanner) describe(c *contents) map[string]any {
	metadata := map[string]any{}
	if c.format == "" {
		return metadata
	}
	metadata["format"], metadata["ecosystem"] = c.format, c.ecosystem
	metadata["packages"], metadata["advisories_checked"] = len(c.pins), s.covers(c.ecosystem)
	if c.name != "" {
		metadata["name"], metadata["version"] = c.name, c.version
	}
	if c.system != nil && c.container && len(c.system.packages) == 1 {
		source := c.system.packages[0].source
		metadata["source"], metadata["source_version"] = source.name, source.version
	}
	if c.unpinned > 0 {
		metadata["unpinned"] = c.unpinned
	}
	var hooks, others []string
	for _, h := range c.hooks {
		if hooks = append(hooks, h.name); h.shell == "" && !h.guessed {
			others = append(others, h.name)
		}
	}
	for key, names := range map[string][]string{"hooks": hooks, "hooks_not_shell": others} {
		if slices.Sort(names); len(names) > 0 {
			metadata[key] = slices.Compact(names)
		}
	}
	return metadata
}

func (j *judgement) add(f protocol.Finding, line int, evidence string) {
	f.ID = pluginID + ":" + f.ID
	f.Locations = []protocol.Location{{Path: j.in.file.Name(), Line: line, Evidence: evidence}}
	j.Findings = append(j.Findings, f)
}

func (j *judgement) count(what string, n int) {
	if n > 0 {
		if j.Counts == nil {
			j.Counts = map[string]int{}
		}
		j.Counts[what] += n
	}
}

func (j *judgement) unmet(duty protocol.Duty, cause protocol.Cause, why string) {
	if u := (protocol.Unmet{Duty: duty, Cause: cause, Reason: why}); len(j.Unmet) < maxProblems && !slices.Contains(j.Unmet, u) {
		j.Unmet = append(j.Unmet, u)
	}
}

// loads lists something that a hook runs, and that is not this package's code to analyse.
func (j *judgement) loads(what string) {
	if what = fmt.Sprintf("%.300s", what); len(j.loaded) < maxProblems && !slices.Contains(j.loaded, what) {
		j.loaded = append(j.loaded, what)
	}
}

package gate

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/core/tomldoc"
	"github.com/frisk/frisk/internal/safetext"
	"github.com/frisk/frisk/protocol"
)

const (
	maxSuggestions = 200
	maxSeen        = 1000
	placeholder    = "TODO: say why this is safe"
)

// advice is what a review gathers for its closing words.
type advice struct {
	findings, problems [][]string
	more               bool
	seen               map[string]bool // findings' ids
	rules              map[result.Problem]standing
}

func (a *advice) saw(id string) {
	if a.seen == nil {
		a.seen = map[string]bool{}
	}
	if len(a.seen) < maxSeen {
		a.seen[id] = true
	}
}

func (a *advice) suggest(list *[][]string, lines ...string) {
	lines = slices.Concat([]string{"[[accept]]"}, lines, []string{pair("reason", placeholder)})
	if !slices.ContainsFunc(*list, func(other []string) bool { return slices.Equal(other, lines) }) {
		if len(*list) < maxSuggestions {
			*list = append(*list, lines)
		} else {
			a.more = true
		}
	}
}

// pair writes a line of TOML that is safe on a terminal too.
func pair(key, value string) string {
	var b strings.Builder
	for _, r := range value {
		switch {
		case r == '"' || r == '\\':
			b.WriteString(`\` + string(r))
		case safetext.Hidden(r):
			fmt.Fprintf(&b, `\U%08X`, r)
		default:
			b.WriteRune(r)
		}
	}
	return key + ` = "` + b.String() + `"`
}

// suggestFor drafts the waivers that a tree would need. One for a finding names the very
// bytes, so that the next finding there is not accepted unseen.
func (r *Review) suggestFor(all []spot) {
	for i := range all {
		s := &all[i]
		if s.excluded || len(s.Findings)+len(s.Problems) == 0 {
			continue
		}
		for j := range s.Findings {
			switch f := &s.Findings[j]; {
			case !r.Policy.Blocks(f) || s.echoes[f] != nil || len(r.advice.findings) == maxSuggestions && r.advice.more:
			case f.Package != nil:
				r.advice.suggest(&r.advice.findings, pair("finding", f.ID), pair("package", f.Package.Name))
			default:
				r.advice.suggest(&r.advice.findings, slices.Concat([]string{pair("finding", f.ID)}, s.pathKey(), []string{pair("digest", s.Digest)})...)
			}
		}
		// A problem in a container is often its members' too.
		where := all[0].pathKey()
		if where == nil && all[0].Digest != "" {
			where = []string{pair("digest", all[0].Digest)}
		}
		for _, p := range s.Problems {
			// A plugin that fails needs mending, and no waiver.
			if where != nil && result.IsOpen(p) && (p.Cause != protocol.CauseFailure || p.Kind == result.KindRead) && r.standsForRules(p) == unrelated {
				r.advice.suggest(&r.advice.problems, pair("cause", string(p.Cause)), where[0])
			}
		}
	}
}

func (s *spot) pathKey() []string {
	at := s.place()
	if len(at) == 0 || at[0] == "." {
		return nil
	}
	for i := range at {
		at[i] = literal(at[i])
	}
	return []string{pair("path", strings.Join(at, "!"))}
}

// RuleWaiver returns the keys of a waiver for a plugin's rule that did not load.
func RuleWaiver(p result.Problem) []string {
	what := pair("cause", string(protocol.CauseRules))
	if file, rule := ruleIn(p.Message); file != "" {
		what = pair("rule", cmp.Or(rule, path.Base(file)))
	}
	return []string{pair("plugin", p.Plugin), what}
}

// Close returns what the report ends with. whole says that the scan was of a tree, and
// not of one upload among many, so that whatever matched nothing deserves a note.
func (r *Review) Close(whole bool) result.Closing {
	c := result.Closing{Plugins: r.Plugins(), Excluded: r.excluded}
	c.Time, c.Version, c.FailOn = r.began.UTC().Format(time.RFC3339), r.version, r.Policy.FailOn
	if c.Policy = r.file; r.baseline != nil {
		c.Baseline = &r.baseline.Source
	}
	for _, g := range r.excludes {
		c.Exclude = append(c.Exclude, g.text)
	}
	if c.Notes = r.Expired(r.began); whole {
		c.Notes = append(c.Notes, r.unused()...)
	}
	for _, plugin := range c.Plugins {
		for _, p := range plugin.Problems {
			if p.Cause == protocol.CauseRules && result.IsOpen(p) {
				r.advice.suggest(&r.advice.problems, RuleWaiver(p)...)
			}
		}
	}
	// A short report shows only the first few, and those should be of both kinds.
	few := min(len(r.advice.findings), 3)
	c.Waivers, c.MoreWaivers = slices.Concat(r.advice.findings[:few], r.advice.problems, r.advice.findings[few:]), r.advice.more
	return c
}

func (r *Review) unused() (notes []string) {
	for _, w := range r.waivers {
		switch {
		case w.expired(r.began):
		case !r.used[w]:
			notes = append(notes, r.about(w, "matched nothing%s", r.advice.likely(w.finding)))
		case w.Reason == placeholder:
			notes = append(notes, r.about(w, "still needs its reason"))
		}
	}
	for _, ignore := range r.Policy.Ignore {
		if !r.used[ignore] {
			notes = append(notes, fmt.Sprintf("--ignore %s matched nothing%s", strings.TrimSuffix(ignore.ID+"@"+ignore.Digest, "@"), r.advice.likely(ignore.ID)))
		}
	}
	for _, g := range r.excludes {
		if !r.used[g] && strings.HasPrefix(g.text, "**") {
			notes = append(notes, fmt.Sprintf("the exclusion %s matched nothing", g.text))
		} else if !r.used[g] {
			notes = append(notes, fmt.Sprintf("the exclusion %s matched nothing; a glob starts at the scanned folder, and with **/ in front at any depth", g.text))
		}
	}
	return notes
}

// likely names the finding that id is probably a slip for.
func (a *advice) likely(id string) string {
	if closest := tomldoc.Closest(id, slices.Sorted(maps.Keys(a.seen))); id != "" && closest != "" && closest != id {
		return "; did you mean " + closest + "?"
	}
	for _, seen := range slices.Sorted(maps.Keys(a.seen)) {
		if strings.HasSuffix(seen, ":"+id) {
			return "; the whole id is " + seen
		}
	}
	return ""
}

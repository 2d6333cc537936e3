package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/protocol"
)

// scanText holds back the files that need attention, to show the worst first.
// Clean files are only counted.
type scanText struct {
	*printer
	roots            []*node
	shared           sharedProblems
	skipped          map[string]int // by content type
	members, ignored int
	hooks            []hook
}

// node is an artifact to show, with those of its members that are shown too.
type node struct {
	result.Artifact
	members []*node
	urgency int // of the worst finding in it or beneath it
}

func newScanText(p *printer) *scanText { return &scanText{printer: p, skipped: map[string]int{}} }

func (t *scanText) add(tree result.Tree) error {
	t.members += max(0, len(tree)-1)
	t.hooks = append(t.hooks, hooksIn(tree)...)
	tree = innermost(tree)
	for len(tree) > 0 {
		var root *node
		if root, tree = t.take(tree); root != nil {
			t.roots = append(t.roots, root)
		}
	}
	return nil
}

// take counts the first artifact and its members, and returns the rest of the
// list. The node is nil if there is nothing to say about them.
func (t *scanText) take(list result.Tree) (n *node, rest result.Tree) {
	a, rest := &list[0], list[1:]
	if a.Verdict == result.Skipped {
		t.skipped[a.ContentType]++
	}
	a = t.withoutKnown(a)
	t.shared.add(a.Path, a.Problems)
	worst := 0
	for i := range a.Findings {
		worst = max(worst, result.Urgency(&a.Findings[i]))
		if a.Findings[i].Ignored && a.Findings[i].Accepted == nil {
			t.ignored++
		}
	}
	var members []*node
	for len(rest) > 0 && rest[0].Depth > a.Depth {
		var member *node
		if member, rest = t.take(rest); member != nil {
			members = append(members, member)
			worst = max(worst, member.urgency)
		}
	}
	if !t.verbose && a.Verdict.Rank() <= result.Pass.Rank() && len(a.Findings)+len(a.Problems)+len(members) == 0 {
		return nil, rest
	}
	n = &node{Artifact: *a, members: members, urgency: worst}
	n.Metadata, n.Packages = nil, nil
	return n, rest
}

// withoutKnown drops what the baseline accepted, so that the report shows what has changed.
func (t *scanText) withoutKnown(a *result.Artifact) *result.Artifact {
	if len(a.Findings)+len(a.Problems) == 0 || t.verbose {
		return a
	}
	drop := func(by *result.Acceptance) bool { return by != nil && by.By == result.ByBaseline }
	a = new(*a)
	a.Findings = slices.DeleteFunc(slices.Clone(a.Findings), func(f result.Finding) bool { return drop(f.Accepted) })
	a.Problems = slices.DeleteFunc(slices.Clone(a.Problems), func(p result.Problem) bool { return drop(p.Accepted) })
	return a
}

// arrange sorts nodes worst first, and drops those that the shared problems
// say all about.
func (t *scanText) arrange(nodes []*node) []*node {
	nodes = slices.DeleteFunc(nodes, func(n *node) bool {
		explained := len(n.Problems)+len(n.members) > 0
		n.members = t.arrange(n.members)
		return !t.verbose && explained && len(n.Findings)+len(n.members) == 0 && t.shared.cover(n.Problems)
	})
	slices.SortStableFunc(nodes, func(a, b *node) int {
		return cmp.Or(b.Verdict.Rank()-a.Verdict.Rank(), b.urgency-a.urgency)
	})
	return nodes
}

func (t *scanText) finish(o outcome) error {
	roots := t.arrange(t.roots)
	// Shared problems are of incomplete files, and take their place in the order.
	milder := slices.IndexFunc(roots, func(n *node) bool { return n.Verdict.Rank() < result.Incomplete.Rank() })
	if milder < 0 {
		milder = len(roots)
	}
	t.trees(roots[:milder])
	if !t.verbose {
		t.shared.print(t.printer, "file")
	}
	t.trees(roots[milder:])
	t.listHooks()
	t.engines(o.Plugins)
	t.summary(o)
	return t.err
}

func (t *scanText) trees(roots []*node) {
	for _, root := range roots {
		t.artifact(root, "", 0, false)
		t.gap()
	}
}

// artifact prints a member under its container, but with its whole path, so
// that each line makes sense when it is copied or searched for.
func (t *scanText) artifact(n *node, container string, level int, inLayer bool) {
	indent, branch := 0, ""
	if level > 0 {
		indent, branch = 2*level, "└ "
	}
	name, inside := strings.CutPrefix(n.Path, container)
	if !inside {
		container = ""
	}
	t.line(indent, span{faint, branch}, verdictSpan(n.Verdict), span{plain, "  "}, span{faint, container}, span{bold, name})
	indent += 2
	if level > 0 {
		indent += 2
	}
	if t.verbose {
		t.line(indent, span{faint, details(&n.Artifact)})
	}
	if n.Layer != nil && !inLayer {
		t.line(indent, span{faint, t.brief(describeLayer(n.Layer))})
	}
	if n.Superseded && len(n.Findings) > 0 {
		t.line(indent, span{faint, superseded})
	}
	for _, group := range byPackage(n.Findings) {
		if group[0].Advisory == nil || group[0].Package == nil {
			t.finding(indent, group[0])
		} else {
			t.flaws(indent, group)
		}
	}
	if n.OmittedFindings > 0 {
		t.line(indent+labelWidth, span{faint, count(n.OmittedFindings, "finding") + " not listed"})
	}
	for _, problem := range n.Problems {
		t.problem(indent, problem)
	}
	for _, member := range n.members {
		t.artifact(member, n.Path+"!", level+1, inLayer || n.Layer != nil)
	}
}

const superseded = "deleted or replaced by a later layer, but still in the image"

func describeLayer(l *result.Layer) string {
	return join(": ", fmt.Sprintf("layer %d of %s", l.Number, l.Image), l.CreatedBy)
}

func details(a *result.Artifact) string {
	examined := "not examined"
	if len(a.ExaminedBy) > 0 {
		examined = "examined by " + strings.Join(a.ExaminedBy, ", ")
	}
	return join("; ", join(", ", a.ContentType, humanize.IBytes(uint64(max(0, a.Size)))), examined, fact("on", a.Worker), a.Digest)
}

func (t *scanText) finding(indent int, f *result.Finding) {
	title := t.brief(cmp.Or(f.Title, f.ID))
	source := t.brief(f.ID)
	if !strings.HasPrefix(f.ID, f.Plugin+":") {
		source += " from " + f.Plugin
	}
	source = join(" at ", source, places(f.Locations))
	if f.Ignored {
		t.line(indent, label(faint, dismissal(f)), span{faint, fmt.Sprintf("%s (%s)", title, t.brief(string(f.Severity)))})
	} else {
		t.line(indent, t.severity(f.Severity), span{plain, title})
	}
	t.line(indent+labelWidth, span{faint, source})
	for i, quote := range quotes(f) {
		if i < examples && !f.Ignored || t.verbose {
			t.line(indent+labelWidth, span{faint, "> "}, span{bold, quote})
		}
	}
	t.reason(indent, f.Accepted)
	if f.Description != "" && f.Description != f.Title && (t.verbose || !f.Ignored) {
		t.line(indent+labelWidth, span{plain, t.brief(f.Description)})
	}
}

func quotes(f *result.Finding) (all []string) {
	for _, l := range f.Locations {
		if l.Evidence != "" && !slices.Contains(all, l.Evidence) && !strings.Contains(f.Title, l.Evidence) {
			all = append(all, l.Evidence)
		}
	}
	return all
}

func (t *scanText) severity(s protocol.Severity) span {
	switch s, _ = protocol.ParseSeverity(string(s)); s {
	case protocol.SeverityCritical, protocol.SeverityHigh:
		return label(red, string(s))
	case protocol.SeverityLow:
		return label(bold, string(s))
	case protocol.SeverityInformational:
		return label(bold, "info")
	}
	return label(yellow, t.brief(string(s)))
}

// places names the first few locations. Offset 0 without a line is what an
// engine says of the file as a whole.
func places(locations []protocol.Location) string {
	const most = 3
	var names []string
	for i, l := range locations {
		var name string
		if l.Line > 0 {
			name = fmt.Sprintf("line %d", l.Line)
		} else if l.Offset > 0 {
			name = fmt.Sprintf("offset %d", l.Offset)
		}
		if name == "" || slices.Contains(names, name) {
			continue
		}
		if len(names) == most {
			return fmt.Sprintf("%s and %s more", strings.Join(names, ", "), number(len(locations)-i))
		}
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}

// join is strings.Join without the empty parts.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), separator)
}

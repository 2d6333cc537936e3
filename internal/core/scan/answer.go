package scan

import (
	"encoding/json"
	"slices"

	"github.com/frisk/frisk/internal/confine/supervisor"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/safetext"
	"github.com/frisk/frisk/protocol"
)

// maxCounts is how many kinds of thing one answer may count.
const maxCounts = 16

// answer is what one detector made of one artifact.
type answer struct {
	plugin      *running
	contentType string
	info        *supervisor.Info
	request     *supervisor.Request
	opens       bool // its plugin is an unpacker
	// What the unpackers found, for an engine that waited for them: bytes that the
	// budget was already charged for, and whether they met a limit.
	paidFor int64
	bomb    bool
	// known are the digests of the unpackers' members, if it had fallback children.
	known map[string]bool

	reusable
	shortName   bool
	problems    []result.Problem
	unmet       []protocol.Unmet
	members     []*node
	memberBytes int64
	links       []protocol.Link
	images      []protocol.Image
	container   bool // it handed over the content, whole or not
	unpacked    bool // whole
	carrier     bool
}

func (a *answer) read(analysis *supervisor.Analysis) {
	p := a.plugin
	a.info, a.shortName = analysis.From, analysis.ShortName
	if len(analysis.Needs) > 0 {
		a.reusable = reusable{Needs: analysis.Needs}
		return
	}
	a.container = analysis.Children != nil && !analysis.Examined
	a.reusable = reusable{
		Examined: !a.container || len(analysis.Findings) > 0,
		Findings: analysis.Findings, Metadata: analysis.RawMetadata, Indicators: analysis.Indicators,
		Covered: analysis.Covered, Counts: analysis.Counts, Packages: analysis.Packages,
		ClearsMembers: analysis.ClearsMembers && a.info.Wants(protocol.ExtensionRouting),
	}
	a.problems = append(a.problems, p.partial(analysis.Incomplete, analysis.Causes)...)
	a.UnlessUnpacked = p.partial(analysis.IncompleteUnlessUnpacked, analysis.Causes)
	a.unmet, a.links, a.images, a.carrier = analysis.Unmet, analysis.Links, analysis.Images, analysis.Carrier
	a.unpacked = a.container && len(a.problems)+len(a.UnlessUnpacked) == 0 && !a.leaves(protocol.DutyOpen)
	for _, member := range a.members {
		member.derived = analysis.Examined
	}
	a.explainPartial()
	for _, mistake := range analysis.Mistakes {
		a.problems = append(a.problems, p.newProblem(result.KindProtocol, mistake))
	}
}

// repeatable reports whether the cache can hold all of the answer.
func (a *answer) repeatable() bool {
	unpacked := a.request.Routing != nil && a.request.Routing.Unpacked
	passing := func(p result.Problem) bool {
		return p.Cause != protocol.CauseEncrypted && p.Cause != protocol.CauseUnsupported && (!unpacked || p.Kind == result.KindTimeout)
	}
	return len(a.problems)+len(a.unmet)+len(a.members) == 0 && !a.container && a.known == nil && !slices.ContainsFunc(a.UnlessUnpacked, passing)
}

func (a *answer) leaves(duty protocol.Duty) bool {
	return slices.ContainsFunc(a.unmet, func(u protocol.Unmet) bool { return u.Duty == duty })
}

func (a *answer) has(cause protocol.Cause) bool {
	return slices.ContainsFunc(a.problems, func(p result.Problem) bool { return p.Cause == cause })
}

func (n *node) merge(a *answer) {
	id := a.plugin.Manifest.ID
	if a.Examined {
		n.ExaminedBy = append(n.ExaminedBy, id)
	}
	if a.ClearsMembers {
		n.cleared = append(n.cleared, id)
	}
	if len(a.Findings) > 0 && n.isCleared(id) {
		a.Findings = nil
	}
	for _, f := range a.Findings {
		// The plugin's path is that of a staged copy, and only its claim.
		for i := range f.Locations {
			f.Locations[i].Path = n.Path
		}
		n.Findings = append(n.Findings, result.Finding{
			Plugin: id, ID: f.ID, Severity: f.Severity, Title: f.Title, Description: f.Description, Locations: f.Locations,
			Package: f.Package, Advisory: f.Advisory,
		})
	}
	if a.request != nil && a.request.Inventory {
		n.Packages = append(n.Packages, a.Packages...)
	}
	n.Problems = append(n.Problems, a.problems...)
	if !n.unpacked {
		n.Problems = append(n.Problems, a.UnlessUnpacked...)
	}
	if a.info != nil && a.Examined {
		n.Problems = append(n.Problems, a.plugin.missingRules(a.info)...)
	}
	if len(a.Metadata) > 0 && a.Metadata.Kind() != 'n' {
		if n.Metadata == nil {
			n.Metadata = map[string]json.RawMessage{}
		}
		n.Metadata[id] = json.RawMessage(a.Metadata)
	}
	for what, count := range a.Counts {
		if count > 0 && len(a.Counts) <= maxCounts {
			if n.Covered == nil {
				n.Covered = map[string]int{}
			}
			what = safetext.Clip(what, 80)
			n.Covered[what] = max(n.Covered[what], count)
		}
	}
	n.carrier = n.carrier || a.carrier
	if len(a.members) > 0 || a.container {
		siblings := &memberTree{members: a.members, links: a.links}
		if a.container && n.contents == nil {
			n.contents = siblings
		}
		n.addImages(a, siblings)
		for _, member := range a.members {
			member.tree = siblings
		}
		n.members = append(n.members, a.members...)
	}
}

package report

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/google/uuid"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/safetext"
	"github.com/frisk/frisk/protocol"
)

// maxOccurrences bounds the paths of a package that a tree has all over.
const maxOccurrences = 100

// bom writes CycloneDX 1.6. It holds the inventory until the end, since a package
// is one component wherever it was found.
type bom struct {
	*jsonWriter
	version string

	components      []*cdx.Component
	byRef           map[string]*cdx.Component
	vulnerabilities []*cdx.Vulnerability
	byFinding       map[bomFinding]*cdx.Vulnerability
	problems        []cdx.Property
	problemCount    int
}

type bomFinding struct {
	id, ref  string
	severity protocol.Severity
	ignored  bool
}

func newBOM(out *bufio.Writer, version string) *bom {
	return &bom{jsonWriter: newJSONWriter(out), version: version, byRef: map[string]*cdx.Component{}, byFinding: map[bomFinding]*cdx.Vulnerability{}}
}

func (b *bom) add(tree result.Tree) error {
	tree = innermost(tree)
	for i := range tree {
		a := &tree[i]
		builtFrom := map[string][]string{}
		for j := range a.Packages {
			p := &a.Packages[j]
			if ref := b.addPackage(a, p); p.Source != "" {
				builtFrom[p.Source] = append(builtFrom[p.Source], ref)
			}
		}
		for j := range a.Findings {
			switch f := &a.Findings[j]; {
			case f.Package == nil:
				b.addFinding(f, b.addFile(a), nil)
			case builtFrom[f.Package.PURL] != nil:
				b.addFinding(f, f.Package.PURL, builtFrom[f.Package.PURL])
			default:
				b.addFinding(f, b.addPackage(a, f.Package), nil)
			}
		}
		for _, problem := range a.Problems {
			b.addProblem(a.Path, problem)
		}
		if a.OmittedFindings > 0 {
			b.addProblem(a.Path, result.NewProblem("", result.KindLimit, count(a.OmittedFindings, "finding")+" not listed"))
		}
	}
	return nil
}

func (b *bom) addPackage(a *result.Artifact, p *protocol.Package) (ref string) {
	ref = cmp.Or(p.PURL, fmt.Sprintf("%s/%s@%s", p.Ecosystem, p.Name, p.Version))
	c := b.component(a, &cdx.Component{
		BOMRef: ref, Type: cdx.ComponentTypeLibrary, Name: p.Name, Version: safetext.Clip(p.Version, 1000), PackageURL: p.PURL,
	})
	if c.Evidence == nil {
		c.Evidence = &cdx.Evidence{Occurrences: &[]cdx.EvidenceOccurrence{}}
	}
	if found := *c.Evidence.Occurrences; len(found) == 0 || len(found) < maxOccurrences && found[len(found)-1].Location != a.Path {
		*c.Evidence.Occurrences = append(found, cdx.EvidenceOccurrence{Location: a.Path})
	}
	return ref
}

// addFile gives a finding that is about no package something to affect.
func (b *bom) addFile(a *result.Artifact) (ref string) {
	c := &cdx.Component{BOMRef: "file:" + a.Path, Type: cdx.ComponentTypeFile, Name: a.Path}
	if prefix := len("sha256:"); len(a.Digest) == prefix+64 {
		c.Hashes = &[]cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: a.Digest[prefix:]}}
	}
	return b.component(a, c).BOMRef
}

// component returns the one with c's reference. It is out of scope for as long as
// it was seen only where a later layer hides it.
func (b *bom) component(a *result.Artifact, c *cdx.Component) *cdx.Component {
	if known := b.byRef[c.BOMRef]; known != nil {
		c = known
	} else {
		c.Scope, b.byRef[c.BOMRef], b.components = cdx.ScopeExcluded, c, append(b.components, c)
	}
	if !a.Superseded {
		c.Scope = ""
	}
	return c
}

// addFinding takes the component that f is on or, for a source package, those
// that were built from it.
func (b *bom) addFinding(f *result.Finding, ref string, built []string) {
	key := bomFinding{f.ID, ref, f.Severity, f.Ignored}
	v := b.byFinding[key]
	if v == nil {
		v = vulnerability(f)
		v.BOMRef = "finding-" + strconv.Itoa(len(b.vulnerabilities)+1)
		b.byFinding[key], b.vulnerabilities = v, append(b.vulnerabilities, v)
	}
	if built == nil {
		built = []string{ref}
	}
	for _, ref := range built {
		*v.Affects = append(*v.Affects, cdx.Affects{Ref: ref})
	}
}

func vulnerability(f *result.Finding) *cdx.Vulnerability {
	severity := cdx.SeverityUnknown
	if s, known := protocol.ParseSeverity(string(f.Severity)); s == protocol.SeverityInformational {
		severity = cdx.SeverityInfo
	} else if known && !isUnrated(f) {
		severity = cdx.Severity(s)
	}
	v := &cdx.Vulnerability{
		ID: f.ID, Source: &cdx.Source{Name: "frisk " + f.Plugin}, Description: f.Title, Detail: f.Description,
		Ratings: &[]cdx.VulnerabilityRating{{Severity: severity}}, Affects: &[]cdx.Affects{},
	}
	if f.Ignored {
		v.Analysis = &cdx.VulnerabilityAnalysis{Response: &[]cdx.ImpactAnalysisResponse{cdx.IARWillNotFix}, Detail: justification(f)}
	}
	a := f.Advisory
	if a == nil {
		return v
	}
	v.ID, v.Source, v.Description = a.ID, &cdx.Source{Name: "OSV", URL: link(f)}, cmp.Or(a.Summary, f.Title)
	var references []cdx.VulnerabilityReference
	for _, name := range otherNames(a) {
		references = append(references, cdx.VulnerabilityReference{ID: name, Source: &cdx.Source{Name: "OSV"}})
	}
	if references != nil {
		v.References = &references
	}
	if a.Malware {
		v.Recommendation = "Remove the package."
	} else if version := cmp.Or(a.Upgrade, a.FixedVersion); version != "" {
		v.Recommendation = "Upgrade to " + version + "."
	}
	return v
}

func (b *bom) addProblem(where string, problem result.Problem) {
	if b.problemCount++; b.problemCount <= maxNotifications {
		b.problems = append(b.problems, cdx.Property{Name: "frisk:problem", Value: where + ": " + describe(problem)})
	}
}

func (b *bom) finish(o outcome) error {
	for _, p := range o.Plugins {
		for _, problem := range p.Problems {
			b.addProblem("plugin "+p.ID, problem)
		}
	}
	properties := []cdx.Property{{Name: "frisk:verdict", Value: string(o.verdict)}, {Name: "frisk:problems", Value: strconv.Itoa(b.problemCount)}}
	for _, p := range o.Plugins {
		if len(p.Reach) > 0 {
			properties = append(properties, cdx.Property{Name: "frisk:reach", Value: p.ID + ": " + strings.Join(p.Reach, ", ")})
		}
	}
	b.value(`{"$schema":"http://cyclonedx.org/schema/bom-1.6.schema.json","bomFormat":"CycloneDX","specVersion":"1.6","version":1,"serialNumber":`, uuid.New().URN())
	b.value(",\n"+`"metadata":`, cdx.Metadata{
		Timestamp:  time.Now().UTC().Format(time.RFC3339),
		Tools:      &cdx.ToolsChoice{Components: &[]cdx.Component{{Type: cdx.ComponentTypeApplication, Name: "frisk", Version: b.version}}},
		Properties: new(append(properties, b.problems...)),
	})
	b.raw(",\n" + `"components":[`)
	for i, c := range b.components {
		b.item(i, c)
	}
	b.raw("\n" + `],"vulnerabilities":[`)
	for i, v := range b.vulnerabilities {
		slices.SortFunc(*v.Affects, func(a, b cdx.Affects) int { return cmp.Compare(a.Ref, b.Ref) })
		*v.Affects = slices.Compact(*v.Affects)
		b.item(i, v)
	}
	b.raw("\n]")
	if b.problemCount > 0 || o.verdict == result.Incomplete || len(o.summary.LeftOut) > 0 {
		b.value(`,"compositions":`, []cdx.Composition{{Aggregate: cdx.CompositionAggregateIncomplete}})
	}
	b.raw("}\n")
	return b.err
}

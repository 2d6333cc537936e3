package packages

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/frisk/frisk/internal/boxed/packages/osv"
	"github.com/frisk/frisk/internal/boxed/packages/version"
	"github.com/frisk/frisk/protocol"
)

const (
	maxAliases = 50
	// maxUpgrades is how many fixed versions are tried. The newest nearly always wins.
	maxUpgrades = 8
)

// addMatches reports the advisories that affect a package of a language's registry.
func (s *scanner) addMatches(j *judgement, ecosystem string, p pin, matches []osv.Match) {
	if len(matches) > 0 {
		j.addFlaws(registryPackage(ecosystem, p.name, p.version), p, matches, func(version string) []osv.Match {
			still, _ := s.index.Find(ecosystem, p.name, version)
			return still
		})
	}
}

// addFlaws makes a finding of each advisory that affects one package. at returns
// those that would affect another version.
func (j *judgement) addFlaws(pkg *protocol.Package, p pin, matches []osv.Match, at func(version string) []osv.Match) {
	upgrade, cleared := bestUpgrade(pkg.Ecosystem, matches, at)
	for i, flaw := range sameFlaws(matches) {
		m := &matches[i]
		a := &protocol.Advisory{
			ID: m.ID, Summary: m.Summary, URL: m.Link, FixedVersion: m.Fixed, Unrated: m.Severity == "", Malware: flaw.malware,
			Aliases: slices.DeleteFunc(slices.Clone(flaw.names), func(name string) bool { return name == m.ID }),
		}
		_, a.Upstream = otherIDs(m)
		// One database often knows of a fix that another does not.
		fix := m
		if m.Fixed == "" && flaw.fix != nil {
			fix, a.FixedVersion = flaw.fix, flaw.fix.Fixed
		}
		if cleared[m.ID] || cleared[fix.ID] {
			a.Upgrade = upgrade
		}
		f := protocol.Finding{ID: m.ID, Severity: cmp.Or(m.Severity, protocol.SeverityMedium), Package: pkg, Advisory: a}
		f.Title, f.Description = describeFlaw(pkg, p, a)
		if m.RatedBy != "" {
			f.Description += " Its rating is that of " + m.RatedBy + "."
		}
		j.add(f, p.line, "")
	}
}

func describeFlaw(pkg *protocol.Package, p pin, a *protocol.Advisory) (title, description string) {
	title = strings.TrimSpace(fmt.Sprintf("%.300s %.100s", pkg.Name, pkg.Version))
	description = fmt.Sprintf("%s affects %s (%s).", a.ID, title, pkg.Ecosystem)
	if a.Summary != "" {
		title += ": " + a.Summary
	}
	if p.file != "" {
		description += fmt.Sprintf(" It is pinned in %.200s.", p.file)
	}
	switch {
	case a.FixedVersion != "":
		title += " (fixed in " + a.FixedVersion + ")"
		description += " It is fixed in " + a.FixedVersion + "."
	case a.Malware:
		description += " The package is malware: do not install it."
	default:
		description += " No fixed version is known."
	}
	if len(a.Aliases) > 0 {
		description += " Also known as " + strings.Join(a.Aliases, ", ") + "."
	}
	if a.Unrated {
		description += " The advisory has no rating."
	}
	return title, description
}

// flaw is what the records of one flaw say between them.
type flaw struct {
	names   []string
	fix     *osv.Match
	malware bool
}

func isCVE(id string) bool { return strings.HasPrefix(id, "CVE-") }

// otherIDs returns the ids of a record's own flaw, and of those that it passes on.
// A bulletin on several CVEs is not any one of them.
func otherIDs(m *osv.Match) (same, upstream []string) {
	cves := func(ids []string) []string {
		return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !isCVE(id) })
	}
	same, upstream = slices.Clone(m.Aliases), m.Upstream
	if several := cves(same); len(several) > 1 {
		same, upstream = slices.DeleteFunc(same, isCVE), slices.Concat(upstream, several)
	}
	if len(cves(upstream)) == 1 || len(upstream) == 1 {
		same = append(same, upstream...)
	}
	return same, upstream
}

// sameFlaws gives each match its flaw. Records that share an id share one.
func sameFlaws(matches []osv.Match) []*flaw {
	joined := map[string]string{}
	root := func(id string) string {
		for joined[id] != "" {
			joined[id] = cmp.Or(joined[joined[id]], joined[id])
			id = joined[id]
		}
		return id
	}
	names := make([][]string, len(matches))
	for i := range matches {
		names[i], _ = otherIDs(&matches[i])
		for _, name := range names[i] {
			if a, b := root(name), root(matches[i].ID); a != b && name != "" {
				joined[a] = b
			}
		}
	}
	flaws, byRoot := make([]*flaw, len(matches)), map[string]*flaw{}
	for i := range matches {
		m := &matches[i]
		f := cmp.Or(byRoot[root(m.ID)], &flaw{})
		flaws[i], byRoot[root(m.ID)] = f, f
		for _, name := range append(names[i], m.ID) {
			if at, known := slices.BinarySearch(f.names, name); !known && len(f.names) < maxAliases {
				f.names = slices.Insert(f.names, at, name)
			}
		}
		if f.malware = f.malware || reportsMalware(m); f.fix == nil && m.Fixed != "" {
			f.fix = m
		}
	}
	return flaws
}

// malwareTitles are how GitHub's and RustSec's databases word a report of malware.
var malwareTitles = []string{"malware in ", "malicious package", "malicious code in ", "embedded malware", "embedded malicious code"}

func reportsMalware(m *osv.Match) bool {
	title := strings.ToLower(m.Summary)
	return m.IsMalware() || slices.ContainsFunc(m.Aliases, func(id string) bool { return strings.HasPrefix(id, "MAL-") }) ||
		slices.ContainsFunc(malwareTitles, func(start string) bool { return strings.HasPrefix(title, start) }) ||
		strings.HasSuffix(title, " is malware") || strings.HasSuffix(title, " for malicious code")
}

// bestUpgrade returns the fixed version that the fewest of these advisories affect,
// and the ids of those that it clears.
func bestUpgrade(ecosystem string, matches []osv.Match, at func(version string) []osv.Match) (best string, cleared map[string]bool) {
	var versions []string
	for i := range matches {
		if matches[i].Fixed != "" {
			versions = append(versions, matches[i].Fixed)
		}
	}
	order := version.For(ecosystem)
	slices.Sort(versions)
	versions = slices.Compact(versions)
	slices.SortStableFunc(versions, func(a, b string) int {
		newer, _ := order(b, a)
		return newer
	})
	for _, candidate := range versions[:min(len(versions), maxUpgrades)] {
		gone := map[string]bool{}
		for i := range matches {
			gone[matches[i].ID] = true
		}
		for _, still := range at(candidate) {
			delete(gone, still.ID)
		}
		if len(gone) >= len(cleared) { // of equals, the smaller step
			best, cleared = candidate, gone
		}
		if !slices.ContainsFunc(matches, func(m osv.Match) bool { return m.Fixed != "" && !gone[m.ID] }) {
			break
		}
	}
	return best, cleared
}

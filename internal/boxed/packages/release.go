package packages

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/frisk/frisk/internal/boxed/packages/osv"
	"github.com/frisk/frisk/protocol"
)

// The settings for packages whose system is not at hand.
const (
	releaseKey      = "debian_release"
	distributionKey = "distribution"
)

// The package formats, by their purl types.
const (
	deb = "deb"
	apk = "apk"
	rpm = "rpm"
)

// distro says how OSV files one distribution's advisories.
type distro struct {
	format string
	// ecosystems are patterns of OSV's names for a release. Reports use the first.
	ecosystems []string
	// Records name the source package, the built one, or either.
	bySource, byBinary bool
	epochs             bool // rpm's versions have theirs
}

// distributions are by os-release's ID.
var distributions = map[string]distro{
	"debian": {format: deb, bySource: true, ecosystems: []string{"Debian:{major}"}},
	"ubuntu": {format: deb, bySource: true, ecosystems: []string{"Ubuntu:{version}", "Ubuntu:{version}:LTS", "Ubuntu:Pro:{version}", "Ubuntu:Pro:{version}:LTS"}},

	"alpine":     {format: apk, bySource: true, ecosystems: []string{"Alpine:v{major}.{minor}"}},
	"wolfi":      {format: apk, bySource: true, byBinary: true, ecosystems: []string{"Wolfi"}},
	"chainguard": {format: apk, bySource: true, byBinary: true, ecosystems: []string{"Chainguard"}},
	"minimos":    {format: apk, bySource: true, byBinary: true, ecosystems: []string{"MinimOS"}},
	"alpaquita":  {format: apk, bySource: true, ecosystems: []string{"Alpaquita:{version}"}},

	"bellsoft-hardened-containers": {format: apk, bySource: true, ecosystems: []string{"BellSoft Hardened Containers:{version}"}},

	"rhel":          {format: rpm, byBinary: true, epochs: true, ecosystems: []string{"Red Hat:enterprise_linux:{major}", "Red Hat:enterprise_linux:{major}[.:]*"}},
	"almalinux":     {format: rpm, byBinary: true, epochs: true, ecosystems: []string{"AlmaLinux:{major}"}},
	"rocky":         {format: rpm, bySource: true, byBinary: true, epochs: true, ecosystems: []string{"Rocky Linux:{major}"}},
	"mageia":        {format: rpm, bySource: true, byBinary: true, ecosystems: []string{"Mageia:{major}"}},
	"azurelinux":    {format: rpm, bySource: true, byBinary: true, ecosystems: []string{"Azure Linux:{major}", "Azure Linux:{version}"}},
	"mariner":       {format: rpm, bySource: true, byBinary: true, ecosystems: []string{"Azure Linux:{major}", "Azure Linux:{version}"}},
	"openeuler":     {format: rpm, bySource: true, byBinary: true, ecosystems: []string{"openEuler:{version}"}},
	"opensuse-leap": {format: rpm, bySource: true, byBinary: true, ecosystems: []string{"openSUSE:Leap {version}", "openSUSE:Leap {version} NonFree"}},
	"sles": {format: rpm, bySource: true, byBinary: true, ecosystems: []string{
		"SUSE:Linux Enterprise Server {pack}", "SUSE:Linux Enterprise Server {pack}-LTSS", "SUSE:Linux Enterprise Module for * {pack}",
	}},

	"opensuse-tumbleweed": {format: rpm, bySource: true, byBinary: true, ecosystems: []string{"openSUSE:Tumbleweed"}},
}

// release is a system as its os-release names it. Either part may be unknown.
type release struct{ id, version string }

// plain keeps a value that is safe in a pattern and a purl.
func plain(value string) string {
	if len(value) > 64 || strings.Trim(strings.ToLower(value), "abcdefghijklmnopqrstuvwxyz0123456789._-") != "" {
		return ""
	}
	return value
}

func parseRelease(osRelease string) release {
	fields := map[string]string{}
	for line := range strings.Lines(osRelease) {
		key, value, _ := strings.Cut(line, "=")
		fields[strings.TrimSpace(key)] = strings.Trim(strings.TrimSpace(value), `"'`)
	}
	r := release{plain(strings.ToLower(fields["ID"])), plain(fields["VERSION_ID"])}
	switch r.id {
	case "debian": // testing has no number yet
		r.version = cmp.Or(releaseNumber(r.version), releaseNumber(fields["VERSION_CODENAME"]))
	case "openeuler": // "22.03 (LTS-SP3)" is OSV's 22.03-LTS-SP3
		r.version = cmp.Or(plain(strings.Join(strings.FieldsFunc(fields["VERSION"], func(c rune) bool { return strings.ContainsRune(" ()", c) }), "-")), r.version)
	}
	return r
}

// patterns are those of r's ecosystems, or nil if r is not known well enough.
func (r release) patterns() (patterns []string) {
	major, rest, _ := strings.Cut(r.version, ".")
	minor, _, _ := strings.Cut(rest, ".")
	pack := major
	if minor != "" && minor != "0" {
		pack += " SP" + minor
	}
	fill := strings.NewReplacer("{version}", r.version, "{major}", major, "{minor}", minor, "{pack}", pack)
	for _, pattern := range distributions[r.id].ecosystems {
		if r.version == "" && strings.Contains(pattern, "{") {
			return nil
		}
		patterns = append(patterns, fill.Replace(pattern))
	}
	return patterns
}

// family is OSV's name for the distribution, or "" if it has none.
func (r release) family() string { return osv.Family(cmp.Or(distributions[r.id].ecosystems...)) }

// ecosystem is what reports call r.
func (r release) ecosystem() string { return cmp.Or(append(r.patterns(), r.family(), r.id)...) }

// loaded returns the ecosystems with advisories for r. Records that name no release
// apply to all.
func (s *scanner) loaded(r release) (ecosystems []string) {
	if s.index == nil {
		return nil
	}
	patterns := append(r.patterns(), r.family())
	for _, ecosystem := range slices.Sorted(maps.Keys(s.index.Ecosystems)) {
		if slices.ContainsFunc(patterns, func(pattern string) bool {
			matched, _ := path.Match(pattern, ecosystem)
			return matched
		}) {
			ecosystems = append(ecosystems, ecosystem)
		}
	}
	return ecosystems
}

// hasReleases reports whether there are advisories for single releases of a family.
func (s *scanner) hasReleases(family string) bool {
	if s.index != nil {
		for ecosystem := range s.index.Ecosystems {
			if strings.HasPrefix(ecosystem, family+":") {
				return true
			}
		}
	}
	return false
}

// defaults are the releases for packages whose system is not at hand.
type defaults struct{ set, host release }

const osReleasePath = "/usr/lib/os-release"

func readDefaults(config protocol.Config) (d defaults, err error) {
	osRelease, _ := os.ReadFile(osReleasePath) // absent on other systems
	d.host = parseRelease(string(osRelease))
	if setting := config[releaseKey]; setting != nil {
		if d.set = (release{"debian", releaseNumber(fmt.Sprint(setting))}); d.set.version == "" {
			return d, fmt.Errorf(`%s = %q is not a Debian release; use a number such as "12"`, releaseKey, fmt.Sprint(setting))
		}
	}
	if setting := config[distributionKey]; setting != nil {
		id, version, _ := strings.Cut(strings.Replace(strings.TrimSpace(fmt.Sprint(setting)), " ", ":", 1), ":")
		version = strings.TrimPrefix(strings.TrimSuffix(strings.Trim(version, ": "), ":LTS"), "v")
		if d.set = parseRelease(fmt.Sprintf("ID=%s\nVERSION_ID=%s", id, version)); d.set.patterns() == nil {
			return d, fmt.Errorf(`%s = %q is not a known release; write os-release's ID and VERSION_ID, such as "ubuntu:24.04". The IDs are: %s`,
				distributionKey, fmt.Sprint(setting), strings.Join(slices.Sorted(maps.Keys(distributions)), ", "))
		}
	}
	return d, nil
}

// covers reports whether any advisory could apply in a registry's ecosystem.
func (s *scanner) covers(ecosystem string) bool {
	return s.index != nil && s.index.Ecosystems[ecosystem]+s.index.Ecosystems[osv.Family(ecosystem)] > 0
}

func (s *scanner) releaseNotes() []string {
	r := cmp.Or(s.defaults.set, s.defaults.host)
	if r.patterns() == nil || !s.hasReleases(r.family()) {
		return nil
	}
	note, key := fmt.Sprintf("checks %s packages that come without an os-release against %s", r.family(), r.ecosystem()), distributionKey
	if s.loaded(r) == nil {
		note += ", which has no advisories in this set"
	}
	if r.id == "debian" {
		key = releaseKey
	}
	return []string{note + " (setting: " + key + ")"}
}

// codenames are Debian's releases from firstNamed on.
var codenames = []string{"wheezy", "jessie", "stretch", "buster", "bullseye", "bookworm", "trixie", "forky", "duke"}

const firstNamed = 7

// releaseNumber reads a Debian release as 12, "12.5", "Debian:12" or "bookworm".
func releaseNumber(s string) string {
	s = strings.TrimLeft(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(s)), "debian"), ": ")
	if i := slices.Index(codenames, s); i >= 0 {
		return strconv.Itoa(firstNamed + i)
	}
	major, _, _ := strings.Cut(s, ".")
	if n, err := strconv.Atoi(major); err == nil && n > 0 {
		return strconv.Itoa(n)
	}
	return ""
}

package update

import (
	"net/url"
	"strings"
)

// Preset is a well-known source, as its publisher documents it.
type Preset struct {
	Name, Plugin, About string
	// Ecosystem is OSV's name, for a source of advisories.
	Ecosystem string

	url           string // keyMark stands where the key goes
	redirectHosts []string
	retired       bool
}

// Presets returns the sources that a config file can name without a URL.
func Presets() []Preset {
	presets := []Preset{
		{
			Name: "urlhaus", Plugin: "feeds", About: "malware URLs of the last 30 days; needs an abuse.ch key",
			url: "https://urlhaus-api.abuse.ch/v2/files/exports/{key}/recent.csv",
		},
		{
			Name: "threatfox", Plugin: "feeds", About: "addresses, names, URLs and hashes; needs an abuse.ch key",
			url: "https://threatfox-api.abuse.ch/v2/files/exports/{key}/full.csv.zip",
		},
		{
			Name: "malwarebazaar", Plugin: "feeds", About: "hashes of the last 48 hours; needs an abuse.ch key",
			url: "https://mb-api.abuse.ch/v2/files/exports/{key}/recent.csv",
		},
		{
			Name: "feodo", Plugin: "feeds", About: "botnet control servers; empty since March 2026", retired: true,
			url: "https://feodotracker.abuse.ch/downloads/ipblocklist.csv",
		},
		{
			Name: "openphish", Plugin: "feeds", About: "phishing URLs, the community feed",
			url: "https://raw.githubusercontent.com/openphish/public_feed/refs/heads/main/feed.txt",
		},
		{
			Name: "spamhaus-drop", Plugin: "feeds", About: "hijacked and criminal IPv4 networks",
			url: "https://www.spamhaus.org/drop/drop_v4.json",
		},
		{
			Name: "spamhaus-drop-v6", Plugin: "feeds", About: "hijacked and criminal IPv6 networks",
			url: "https://www.spamhaus.org/drop/drop_v6.json",
		},
		{
			Name: "yara-forge", Plugin: "yara", About: "YARA Forge's core rules",
			url:           "https://github.com/YARAHQ/yara-forge/releases/latest/download/yara-forge-rules-core.zip",
			redirectHosts: []string{"release-assets.githubusercontent.com", "objects.githubusercontent.com"},
		},
	}
	for _, ecosystem := range osvEcosystems {
		presets = append(presets, Preset{
			Name: "osv-" + strings.NewReplacer(" ", "-", ".", "-").Replace(strings.ToLower(ecosystem)), Plugin: "package", About: "advisories for " + ecosystem,
			Ecosystem: ecosystem,
			url:       "https://osv-vulnerabilities.storage.googleapis.com/" + url.PathEscape(ecosystem) + "/all.zip",
		})
	}
	return presets
}

// osvEcosystems are those of the packages that frisk reads, as OSV spells them.
var osvEcosystems = []string{
	"npm", "PyPI", "Go", "crates.io", "RubyGems", "Packagist", "Maven", "NuGet", "Pub", "Hex",
	"CRAN", "Hackage", "SwiftURL", "Julia", "Bitnami", "GitHub Actions",
	"Debian", "Ubuntu", "Alpine", "Wolfi", "Chainguard", "MinimOS", "Alpaquita", "BellSoft Hardened Containers",
	"Red Hat", "AlmaLinux", "Rocky Linux", "SUSE", "openSUSE", "Mageia", "openEuler", "Azure Linux",
}

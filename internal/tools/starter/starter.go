// Package starter writes a first config file, with the sources that suit a folder.
package starter

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frisk/frisk/internal/filetype"
	"github.com/frisk/frisk/internal/safetext"
	"github.com/frisk/frisk/internal/tools/update"
)

// maxEntries keeps a run in a home folder or at the root quick.
const maxEntries = 200_000

// manifests name an ecosystem before it has a lock file.
var manifests = map[string]string{
	"pyproject.toml": "PyPI", "setup.py": "PyPI", "Pipfile": "PyPI", "Cargo.toml": "crates.io", "Gemfile": "RubyGems",
	"composer.json": "Packagist", "build.gradle": "Maven", "build.gradle.kts": "Maven", "pubspec.yaml": "Pub", "mix.exs": "Hex",
}

// Survey returns the ecosystems in a folder, each with a file that shows it. It goes by
// names, and reports whether it saw all of them.
func Survey(ctx context.Context, folder string) (found map[string]string, whole bool) {
	found, entries := map[string]string{}, 0
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if entries++; entries > maxEntries || ctx.Err() != nil {
			return fs.SkipAll
		}
		switch name := filepath.Base(path); {
		case err != nil: // a scan will name it
		case entry.IsDir() && slices.Contains([]string{".git", "node_modules", "site-packages"}, name):
			if ecosystem := map[string]string{"node_modules": "npm", "site-packages": "PyPI"}[name]; ecosystem != "" && found[ecosystem] == "" {
				found[ecosystem] = path
			}
			return fs.SkipDir
		case !entry.IsDir():
			named, _ := filetype.ByName(path)
			for _, ecosystem := range []string{named.Ecosystem, manifests[name]} {
				if ecosystem != "" && found[ecosystem] == "" {
					found[ecosystem] = path
				}
			}
		}
		return nil
	})
	return found, entries <= maxEntries
}

const header = `# frisk's settings. A key above the first table is the name of a flag: see frisk scan --help.
# Relative paths start at this file's folder.

# The least severity that blocks: informational, low, medium, high or critical.
# fail-on = "high"

# Exclusions and waivers. A repository usually has its own, named with --policy.
# policy = "policy.toml"

# frisk update downloads the sources below, and contacts nobody else. Each publisher
# has its own terms, and some restrict commercial use: delete those that you cannot take.
# ClamAV's signatures come from freshclam.
`

// general are the sources that suit any folder and need no key.
var general = []string{"yara-forge", "openphish", "spamhaus-drop", "spamhaus-drop-v6"}

// Config returns the file for these ecosystems, and the names of its sources.
func Config(ecosystems map[string]string) (text string, sources []string) {
	var b strings.Builder
	b.WriteString(header)
	presets := update.Presets()
	add := func(is func(update.Preset) bool, why string) {
		if i := slices.IndexFunc(presets, is); i >= 0 {
			fmt.Fprintf(&b, "\n# %s%s\n[sources.%s]\npreset = %[3]q\n", presets[i].About, why, presets[i].Name)
			sources = append(sources, presets[i].Name)
		}
	}
	for _, ecosystem := range slices.Sorted(maps.Keys(ecosystems)) {
		add(func(p update.Preset) bool { return p.Ecosystem == ecosystem }, ", because of "+safetext.Line(ecosystems[ecosystem]))
	}
	for _, name := range general {
		add(func(p update.Preset) bool { return p.Name == name }, "")
	}
	b.WriteString(`
# For container images, add their distribution: osv-debian, osv-ubuntu, osv-alpine and so on.
# [sources.osv-debian]
# preset = "osv-debian"

# With a free key from abuse.ch: urlhaus, threatfox and malwarebazaar.
# [sources.urlhaus]
# preset = "urlhaus"
# key_env = "ABUSE_CH_KEY"
`)
	return b.String(), sources
}

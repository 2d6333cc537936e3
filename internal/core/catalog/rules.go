package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frisk/frisk/internal/core/scan"
	"github.com/frisk/frisk/internal/xdg"
)

// DataRules returns the folder from which a plugin's rules come by default, and
// into which update downloads them. It is "" without a home.
func DataRules(id string) string { return xdg.Data("rules", id) }

func parseRules(flags []string) (map[string][]string, error) {
	rules := map[string][]string{}
	for _, flag := range flags {
		id, path, _ := strings.Cut(flag, "=")
		if id == "" || path == "" {
			return nil, fmt.Errorf("--rules %s: write ID=PATH, such as --rules yara=./rules", flag)
		}
		// Shells leave the ~ in ID=~/rules alone.
		if rest, ok := strings.CutPrefix(path, "~/"); ok && os.Getenv("HOME") != "" {
			path = filepath.Join(os.Getenv("HOME"), rest)
		}
		rules[id] = append(rules[id], path)
	}
	return rules, nil
}

// setRules gives p the named rule paths, or else the default ones.
func setRules(p *scan.Plugin, named []string) error {
	var b builtin
	if p.Builtin {
		b = findBuiltin(p.Manifest.ID)
		if !b.TakesRules && len(named) > 0 {
			return errors.New("it takes no rules")
		}
	}
	for _, dir := range []string{DataRules(p.Manifest.ID), b.UsualRules} {
		if len(named) == 0 && (b.TakesRules || !p.Builtin) && hasEntries(dir) {
			named = []string{dir}
		}
	}
	for _, path := range named {
		path, err := filepath.Abs(path)
		if err != nil {
			return err
		}
		info, err := os.Stat(path)
		if err != nil {
			return fmt.Errorf("rules: %s", strings.TrimPrefix(err.Error(), "stat "))
		}
		p.RulePaths = append(p.RulePaths, path)
		if b.ID == "yara" && !info.IsDir() { // for its includes
			p.Manifest.Capabilities.AllowFilesystemRead = append(p.Manifest.Capabilities.AllowFilesystemRead, filepath.Dir(path))
		}
	}
	if len(named) == 0 {
		p.Off = b.NoRules
	}
	switch {
	case b.Updater != "":
		p.Updater = b.Updater
	case slices.Equal(p.RulePaths, []string{DataRules(p.Manifest.ID)}):
		p.Updater = "run: frisk update, and replace any files that you put in " + p.RulePaths[0]
	default:
		p.Updater = "replace the files in " + cmp.Or(strings.Join(p.RulePaths, ", "), "its rule paths")
	}
	return nil
}

// hasEntries counts a folder that cannot be listed as having some, so that the
// plugin reports the trouble.
func hasEntries(dir string) bool {
	entries, err := os.ReadDir(dir)
	return errors.Is(err, os.ErrPermission) && exists(dir) ||
		slices.ContainsFunc(entries, func(e os.DirEntry) bool { return !strings.HasPrefix(e.Name(), ".") })
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Package catalog works out which plugins a command runs and with which rules,
// from the built-ins, the plugin folders, the config file and the flags.
package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/frisk/frisk/internal/convention"
	"github.com/frisk/frisk/internal/core/config"
	"github.com/frisk/frisk/internal/core/manifest"
	"github.com/frisk/frisk/internal/core/scan"
	"github.com/frisk/frisk/internal/xdg"
)

const systemPlugins = "/etc/frisk/plugins"

// Choice is what the user asked for.
type Choice struct {
	PluginDirs []string
	Only       []string
	Rules      []string // ID=PATH
	Config     *config.File
	// Expansion is the most that an unpacker may have to hold in scratch.
	Expansion int64
	Passwords []string
}

// Resolve returns the chosen plugins: built-ins first, then the others by folder.
func Resolve(c Choice) ([]scan.Plugin, error) {
	plugins := describeBuiltins(c.Expansion)
	installed, err := discover(c.PluginDirs)
	if err != nil {
		return nil, err
	}
	for _, m := range installed {
		if IsReserved(m.ID) {
			return nil, fmt.Errorf("%s: the id %q belongs to a built-in plugin; choose another", m.File, m.ID)
		}
		plugins = slices.DeleteFunc(plugins, func(p scan.Plugin) bool { return p.Manifest.ID == m.ID })
		plugins = append(plugins, scan.Plugin{Manifest: m})
	}
	flagRules, err := parseRules(c.Rules)
	if err != nil {
		return nil, err
	}
	if err := checkIDs(plugins, c, flagRules); err != nil {
		return nil, err
	}
	if len(c.Only) > 0 {
		plugins = slices.DeleteFunc(plugins, func(p scan.Plugin) bool { return !slices.Contains(c.Only, p.Manifest.ID) })
	}
	for i := range plugins {
		p := &plugins[i]
		settings, configured := c.Config.Plugins[p.Manifest.ID]
		named := flagRules[p.Manifest.ID]
		if settings.Disabled && len(c.Only) == 0 { // flags win
			p.Off, p.Asked = fmt.Sprintf("disabled in %s:%d", c.Config.Path, settings.Line), named != nil
			continue
		}
		if named == nil {
			named = settings.Rules
		}
		p.Asked = configured || named != nil || len(c.Only) > 0
		apply(p, settings)
		if p.Manifest.ID == "archive" && len(c.Passwords) > 0 {
			all, _ := p.Manifest.Config[convention.Passwords].([]any)
			for _, password := range c.Passwords {
				all = append(slices.Clip(all), password)
			}
			p.Manifest.Config[convention.Passwords] = all
		}
		if err := setRules(p, named); err != nil {
			return nil, fmt.Errorf("plugin %s: %w", p.Manifest.ID, err)
		}
	}
	return plugins, nil
}

// IsReserved reports whether no installed plugin may have the id. A built-in that
// came after these gives way to a plugin that already has its id.
func IsReserved(id string) bool {
	return slices.Contains([]string{"clamav", "yara", "script", "archive", "package", "feeds"}, id)
}

// Builtin returns the manifest of a built-in that frisk needs for its own work,
// with the config file's settings. A broken installed plugin does not stop it.
func Builtin(id string, file *config.File) *manifest.Manifest {
	p := find(describeBuiltins(0), id)
	apply(p, file.Plugins[id])
	return p.Manifest
}

func describeBuiltins(expansion int64) (plugins []scan.Plugin) {
	for _, b := range builtins {
		m := &manifest.Manifest{
			ID: b.ID, Name: b.Name, Version: Version(), Type: manifest.Detector, Accepts: b.Accepts,
			DeclinesText: b.DeclinesText, AcceptsNames: b.AcceptsNames,
			Args: []string{convention.Argument, b.ID}, ExpectedDigest: buildDigest(),
			MaxMemory: b.Memory, MaxScratch: b.Scratch,
		}
		m.Capabilities.AllowFilesystemRead = slices.Clone(b.Reads)
		if b.Intelligence {
			m.Type = manifest.Intelligence
		}
		if b.ID == "archive" || b.ID == "document" {
			m.MaxScratch = max(m.MaxScratch, expansion+expansion/16) // small files round up to blocks
		}
		plugins = append(plugins, scan.Plugin{Manifest: m, Builtin: true, StaleAfter: b.StaleAfter})
	}
	return plugins
}

// discover reads the named folders and then the standard ones. Of two plugins
// with one id, the first wins.
func discover(named []string) (all []*manifest.Manifest, err error) {
	for i, dir := range append(slices.Clip(named), xdg.Config("plugins"), systemPlugins) {
		if _, err := os.Stat(dir); i >= len(named) && errors.Is(err, fs.ErrNotExist) {
			continue
		}
		found, err := manifest.Discover(dir)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 && i < len(named) {
			return nil, fmt.Errorf("--plugins %s: no plugin there; it needs manifest.toml or ID/manifest.toml", dir)
		}
		for _, m := range found {
			if !slices.ContainsFunc(all, func(other *manifest.Manifest) bool { return other.ID == m.ID }) {
				all = append(all, m)
			}
		}
	}
	return all, nil
}

func find(plugins []scan.Plugin, id string) *scan.Plugin {
	for i := range plugins {
		if plugins[i].Manifest.ID == id {
			return &plugins[i]
		}
	}
	return nil
}

func checkIDs(plugins []scan.Plugin, c Choice, flagRules map[string][]string) error {
	var ids []string
	for _, p := range plugins {
		ids = append(ids, p.Manifest.ID)
	}
	var errs []error
	check := func(where, id string) {
		if !slices.Contains(ids, id) {
			errs = append(errs, fmt.Errorf("%s: no plugin has the id %q; there are: %s", where, id, strings.Join(ids, ", ")))
		}
	}
	for _, id := range c.Only {
		check("--only", id)
	}
	for _, id := range slices.Sorted(maps.Keys(flagRules)) {
		check("--rules", id)
	}
	for _, id := range slices.Sorted(maps.Keys(c.Config.Plugins)) {
		// One config may serve machines that never had the plugin.
		if settings := c.Config.Plugins[id]; !settings.Disabled {
			check(fmt.Sprintf("%s:%d", c.Config.Path, settings.Line), id)
		}
	}
	return errors.Join(errs...)
}

// apply lays a [plugins.<id>] table over the plugin's manifest.
func apply(p *scan.Plugin, settings config.Plugin) {
	m := p.Manifest
	if m.Config == nil {
		m.Config = map[string]any{}
	}
	maps.Copy(m.Config, settings.Config)
	m.MaxMemory = cmp.Or(settings.Memory, m.MaxMemory)
	m.MaxProcesses = cmp.Or(settings.Processes, m.MaxProcesses)
	m.MaxScratch = cmp.Or(settings.Scratch, m.MaxScratch)
	m.LookupRate = cmp.Or(settings.LookupRate, m.LookupRate)
	p.StaleAfter = cmp.Or(settings.StaleAfter, p.StaleAfter)
	if library, _ := m.Config["library"].(string); p.Builtin && strings.HasPrefix(library, "/") {
		// The folder, since the library's own dependencies usually lie beside it.
		m.Capabilities.AllowFilesystemRead = append(m.Capabilities.AllowFilesystemRead, library[:strings.LastIndexByte(library, '/')+1])
	}
	if certs, _ := m.Config[convention.Certificates].(string); p.Builtin && strings.HasPrefix(certs, "/") {
		m.Capabilities.AllowFilesystemRead = append(m.Capabilities.AllowFilesystemRead, certs)
	}
}

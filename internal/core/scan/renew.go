package scan

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/frisk/frisk/internal/convention"
	"github.com/frisk/frisk/internal/core/result"
)

// This file is for engines that stay up while rules and folders change.

// stamp changes with a plugin's program, settings and rule files.
func (e *Engine) stamp(p Plugin) string {
	if p.Off != "" {
		return p.Off
	}
	c := e.supervision(p)
	return fmt.Sprintf("%x %s %s", identity(&c), p.StaleAfter, c.RulesStamp())
}

func (e *Engine) find(id string) int {
	return slices.IndexFunc(e.plugins, func(p *running) bool { return p.Manifest.ID == id })
}

// Successor opens an engine that shares with e each working plugin whose files have not
// changed, unless all are to start afresh. changed says whether it differs from e.
func (e *Engine) Successor(c Config, afresh bool) (next *Engine, changed bool, err error) {
	next, err = open(c, func(p Plugin, stamp string) *running {
		if i := e.find(p.Manifest.ID); i >= 0 && !afresh && e.plugins[i].stamp == stamp && e.plugins[i].state(true).State != result.Failed {
			return e.plugins[i]
		}
		return nil
	})
	return next, err == nil && !slices.Equal(next.plugins, e.plugins), err
}

// Restore gives e, which must not be in use yet, an earlier engine's plugin in place of
// its own. If that one had none with the id, e goes without.
func (e *Engine) Restore(earlier *Engine, id string) {
	i := e.find(id)
	e.release(e.plugins[i])
	if j := earlier.find(id); j >= 0 {
		e.plugins[i] = earlier.plugins[j]
		e.plugins[i].users.Add(1)
	} else {
		e.plugins = slices.Delete(e.plugins, i, i+1)
	}
	e.sortPlugins()
}

// ErrFolderLost is the health of an engine that only a new one can replace.
var ErrFolderLost = errors.New("the run folder was deleted")

// HasFolder is the part of Health that is quick enough for every request.
func (e *Engine) HasFolder() bool {
	_, err := os.Stat(e.run.Path)
	return err == nil
}

// Health fails if no file could be scanned for a fault of this machine.
func (e *Engine) Health() error {
	folders := []string{e.run.Path}
	for _, p := range e.plugins {
		if p.pool != nil {
			folders = append(folders, p.pool.Folders()...)
		}
	}
	for _, folder := range folders {
		if _, err := os.Stat(folder); err != nil && e.stillNeeds(folder) {
			return fmt.Errorf("%w: %w", ErrFolderLost, err)
		}
	}
	probe, err := e.run.Copy(context.Background(), strings.NewReader("probe"), 1<<10)
	if err != nil {
		return err
	}
	probe.Remove()
	for _, p := range e.plugins {
		if state := p.state(true); state.State == result.Failed {
			return fmt.Errorf("plugin %s does not start: %s", state.ID, state.Problems[len(state.Problems)-1].Message)
		}
	}
	return nil
}

// stillNeeds tells a lost folder from that of a process which has just ended.
func (e *Engine) stillNeeds(folder string) bool {
	return folder == e.run.Path || slices.ContainsFunc(e.plugins, func(p *running) bool { return p.pool != nil && slices.Contains(p.pool.Folders(), folder) })
}

// RuleSet names the plugins, settings and rules of a warm engine. It is the same on any
// machine that would give the same verdicts, wherever its files lie.
func (e *Engine) RuleSet() string {
	set := map[string]any{"": []any{e.config.LeftOut, e.config.OnlineLookups}}
	for _, p := range e.plugins {
		state, settings := p.state(true), maps.Clone(p.Manifest.Config)
		if state.State == result.Off {
			continue
		}
		passwords, _ := settings[convention.Passwords].([]any) // a digest of them could be guessed at
		for _, local := range []string{convention.Passwords, "rule_paths", "library", convention.Certificates} {
			delete(settings, local)
		}
		program := state.Digest + state.TreeDigest
		if p.Builtin {
			program = p.Manifest.Version
		}
		set[state.ID] = []any{program, state.Version, state.RulesDigest, state.RulesLoaded, len(state.Problems), settings, len(passwords)}
	}
	encoded, _ := json.Marshal(set, json.Deterministic(true)) // each plugin was sent its settings as JSON
	return fmt.Sprintf("%.8x", sha256.Sum256(encoded))
}

// Plan returns the config of the plugins that e has. One that has run counts as asked for,
// so that an engine made from it cannot quietly go without.
func (e *Engine) Plan() Config {
	c := e.config
	c.Plugins = nil
	for _, p := range e.plugins {
		plugin := p.Plugin
		plugin.Asked = plugin.Asked || p.state(true).State != result.Off
		c.Plugins = append(c.Plugins, plugin)
	}
	return c
}

// Package settings turns what a user chose, in flags, the config file or a
// program's options, into an engine and a policy. Every way into frisk goes
// through it, so that a setting means the same in each.
package settings

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/frisk/frisk/internal/confine/supervisor"
	"github.com/frisk/frisk/internal/core/catalog"
	"github.com/frisk/frisk/internal/core/config"
	"github.com/frisk/frisk/internal/core/gate"
	"github.com/frisk/frisk/internal/core/policy"
	"github.com/frisk/frisk/internal/core/scan"
	"github.com/frisk/frisk/internal/xdg"
)

// Settings are the user's choices. The flags in flags.go write to them.
type Settings struct {
	ConfigPath string
	// Config is the file, once LoadConfig has read it.
	Config *config.File

	PluginDirs, Only, Rules []string
	Timeout, StartTimeout   time.Duration
	Jobs                    int
	NoSandbox, NoCache      bool
	OnlineLookups           bool
	FollowLinks             bool
	// Log gets the plugins' stderr.
	Log io.Writer

	policy      policy.Policy
	ignore      []string
	fileTimeout time.Duration

	policyFile, baseline string
	exclude              []string

	passwords, passwordFiles []string
}

// New returns the defaults.
func New() *Settings {
	return &Settings{StartTimeout: supervisor.DefaultStartTimeout, policy: policy.Default()}
}

// LoadConfig reads the config file. Only one that was named must exist.
func (s *Settings) LoadConfig() error {
	file, err := config.Load(cmp.Or(s.ConfigPath, xdg.Config("config.toml")), s.ConfigPath != "")
	if err == nil {
		s.Config = file
	}
	return err
}

// Gate returns how to judge files. It reads the policy file afresh.
func (s *Settings) Gate() (*gate.Gate, error) {
	p := s.policy
	p.Limits.TimeMS = (s.fileTimeout + time.Millisecond - 1).Milliseconds()
	for _, text := range s.ignore {
		ignore, err := policy.ParseIgnore(text)
		if err != nil {
			return nil, fmt.Errorf("--ignore: %w", err)
		}
		p.Ignore = append(p.Ignore, ignore)
	}
	return gate.Open(gate.Config{Policy: p, PolicyFile: s.policyFile, Baseline: s.baseline, Exclude: s.exclude, Version: catalog.Version()})
}

// Engine returns an engine's config with the chosen plugins, those that are off
// included.
func (s *Settings) Engine() (c scan.Config, err error) {
	c = scan.Config{
		Jobs: s.Jobs, Timeout: s.Timeout, StartTimeout: s.StartTimeout,
		NoSandbox: s.NoSandbox, OnlineLookups: s.OnlineLookups, Log: s.Log,
	}
	if !s.NoCache {
		c.CacheDir = xdg.Cache()
	}
	choice := catalog.Choice{PluginDirs: s.PluginDirs, Rules: s.Rules, Config: s.Config, Expansion: s.policy.Limits.Expansion}
	for _, id := range s.Only {
		choice.Only = append(choice.Only, strings.TrimSpace(id))
	}
	if choice.Passwords, err = s.allPasswords(); err != nil {
		return c, err
	}
	c.Plugins, err = catalog.Resolve(choice)
	c.LeftOut = catalog.LeftOut(c.Plugins)
	return c, err
}

// Open opens an engine with the chosen plugins, or those of them that keep
// accepts. It fails if one that the user asked for is off.
func (s *Settings) Open(keep func(scan.Plugin) bool) (*scan.Engine, error) {
	c, err := s.Engine()
	if err != nil {
		return nil, err
	}
	c.Plugins = slices.DeleteFunc(c.Plugins, func(p scan.Plugin) bool { return keep != nil && !keep(p) })
	if err := c.CheckAsked(); err != nil {
		return nil, err
	}
	return scan.Open(c)
}

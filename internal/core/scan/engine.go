// Package scan is the one engine behind every way into frisk. It walks and
// stages inputs, routes each artifact to the plugins, recurses into what they
// unpack, and judges the outcome.
package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/frisk/frisk/internal/confine/sandbox"
	"github.com/frisk/frisk/internal/confine/supervisor"
	"github.com/frisk/frisk/internal/core/cache"
	"github.com/frisk/frisk/internal/core/manifest"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/core/stage"
	"github.com/frisk/frisk/protocol"
)

const resultCacheBytes = 256 << 20

// Config says which plugins an Engine runs, and how.
type Config struct {
	Plugins []Plugin
	// LeftOut has the ids of the built-ins that the user chose to go without. Their
	// duties are counted, and are no problem.
	LeftOut []string
	// Jobs is the most calls in flight on each plugin; 0 fits the cores.
	Jobs                  int
	Timeout, StartTimeout time.Duration
	NoSandbox             bool
	// OnlineLookups lets a scan send digests and indicators to intelligence
	// plugins that have the network.
	OnlineLookups bool
	// CacheDir holds results and kept files; "" turns both off.
	CacheDir string
	// Renewable notes the state of each plugin's rule files, for Successor.
	Renewable bool
	// Log gets the plugins' stderr, escaped.
	Log io.Writer
}

// CheckAsked fails if a plugin that the user asked for is off.
func (c *Config) CheckAsked() error {
	for _, p := range c.Plugins {
		if p.Asked && p.Off != "" {
			return fmt.Errorf("plugin %s: %s", p.Manifest.ID, p.Off)
		}
	}
	return nil
}

// Engine holds a set of plugins, each started on first need. It is safe for
// concurrent use.
type Engine struct {
	config       Config
	run          *stage.Dir
	cache        *cache.Cache
	plugins      []*running
	detectors    []*running
	intelligence []*running
	// spare holds a token for each goroutine that helps with a container's members.
	spare     chan struct{}
	preload   sync.Once
	starting  sync.WaitGroup
	preloaded chan struct{} // closed when those starts have ended
}

// Open prepares an Engine. It starts no plugin.
func Open(c Config) (*Engine, error) { return open(c, func(Plugin, string) *running { return nil }) }

// open takes from inherit the plugins that run already.
func open(c Config, inherit func(p Plugin, stamp string) *running) (*Engine, error) {
	if !c.NoSandbox {
		if err := sandbox.Available(); err != nil {
			return nil, err
		}
	}
	// More than one a core, or a core idles while a reply and the next call travel.
	c.Jobs = cmp.Or(c.Jobs, runtime.GOMAXPROCS(0)*3/2+1)
	run, err := stage.NewDir()
	if err != nil {
		return nil, err
	}
	e := &Engine{config: c, run: run, spare: make(chan struct{}, 2*c.Jobs), preloaded: make(chan struct{})}
	if c.CacheDir != "" {
		e.cache = cache.Open(filepath.Join(c.CacheDir, "results"), resultCacheBytes)
	}
	for _, plugin := range c.Plugins {
		var stamp string
		if c.Renewable {
			stamp = e.stamp(plugin)
		}
		p := inherit(plugin, stamp)
		if p == nil {
			if p, err = e.newRunning(plugin); err != nil {
				e.Close()
				return nil, err
			}
			p.stamp = stamp
		}
		p.users.Add(1)
		e.plugins = append(e.plugins, p)
	}
	e.sortPlugins()
	return e, nil
}

func (e *Engine) sortPlugins() {
	e.intelligence, e.detectors = nil, nil
	for _, p := range e.plugins {
		if p.Off == "" && p.Manifest.Is(manifest.Intelligence) {
			e.intelligence = append(e.intelligence, p)
		}
		if p.Off == "" && p.Manifest.Is(manifest.Detector) {
			e.detectors = append(e.detectors, p)
		}
	}
}

// Workers is how many inputs to scan at once: twice the jobs, so that the next
// file is staged while a plugin works on this one.
func (e *Engine) Workers() int { return 2 * e.config.Jobs }

// HoldRun returns the folder for staged files, which the caller must close.
func (e *Engine) HoldRun() *stage.Dir { return e.run.Hold() }

// RunRoot is the folder of staged files, which a walk must leave out.
func (e *Engine) RunRoot() string { return e.run.Root }

// Check starts the built-ins that the user asked for, and fails if one of them
// refuses its library or its rules: the job cannot begin.
func (e *Engine) Check(ctx context.Context) error {
	return e.startAll(ctx, (*running).ready, func(p *running) bool { return p.Asked && p.Builtin }, func(err error) bool {
		_, refused := errors.AsType[*protocol.Error](err)
		return refused
	})
}

// Warm starts every plugin, and fails if any that is not off does not start.
func (e *Engine) Warm(ctx context.Context) error {
	return e.startAll(ctx, (*running).start, func(*running) bool { return true }, func(error) bool { return true })
}

func (e *Engine) startAll(ctx context.Context, start func(*running, context.Context) (*supervisor.Info, error), wanted func(*running) bool, fatal func(error) bool) error {
	errs := make([]error, len(e.plugins))
	var starts sync.WaitGroup
	for i, p := range e.plugins {
		if p.Off != "" || !wanted(p) {
			continue
		}
		starts.Go(func() {
			if _, err := start(p, ctx); err != nil && fatal(err) {
				errs[i] = fmt.Errorf("plugin %s: %s", p.Manifest.ID, p.problem(err).Message)
			}
		})
	}
	starts.Wait()
	return cmp.Or(ctx.Err(), errors.Join(errs...))
}

// Preload starts, in the background and side by side, the plugins that every
// artifact goes to.
func (e *Engine) Preload() {
	e.preload.Do(func() {
		for _, p := range e.plugins {
			if p.Off == "" && p.Manifest.TakesAll() && (e.mayAsk(p) || p.Manifest.Is(manifest.Detector)) {
				e.starting.Go(func() { _, _ = p.ready(context.Background()) }) // its first call meets the error
			}
		}
		go func() {
			e.starting.Wait()
			close(e.preloaded)
		}()
	})
}

// Plugins reports how each plugin has fared so far. It waits for the starts that
// Preload began, so that a report does not depend on their speed, or until ctx ends.
func (e *Engine) Plugins(ctx context.Context) []result.Plugin {
	e.preload.Do(func() { close(e.preloaded) }) // none may begin during the wait
	select {
	case <-e.preloaded:
	case <-ctx.Done():
	}
	states := make([]result.Plugin, len(e.plugins))
	for i, p := range e.plugins {
		states[i] = p.state(!e.config.NoSandbox)
		if (states[i].State == result.Unused || p.Manifest.Type == manifest.Both) && !e.mayAsk(p) {
			states[i].Notes = append(states[i].Notes, "it can reach the network or a socket, so scans ask it only with --online-lookups")
		}
	}
	return states
}

// Close stops the plugins and removes the run folder. Scans must have returned.
func (e *Engine) Close() {
	var stops sync.WaitGroup
	for _, p := range e.plugins {
		stops.Go(func() { e.release(p) })
	}
	stops.Wait()
	e.starting.Wait()
	e.cache.Close()
	_ = e.run.Close() // the next run sweeps what is left
}

// release stops a plugin that no other engine has.
func (e *Engine) release(p *running) {
	if p.users.Add(-1) > 0 || p.pool == nil {
		return
	}
	if err := p.pool.Close(); err != nil && e.config.Log != nil {
		fmt.Fprintln(supervisor.Labelled(e.config.Log, p.Manifest.ID), err)
	}
	_ = p.run.Close() // the next run sweeps what is left
}

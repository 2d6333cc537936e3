// Package daemon is what the HTTP and clamd front ends share: a warm engine that is
// renewed under load, the queue in front of it, and the record of what it refused.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/frisk/frisk/internal/core/gate"
	"github.com/frisk/frisk/internal/core/policy"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/core/scan"
	"github.com/frisk/frisk/internal/front/quarantine"
)

// Config sets up a Daemon. Calls of its functions never overlap.
type Config struct {
	// Engine says which plugins to run now. With reread, it reads the config file first.
	Engine func(reread bool) (scan.Config, error)
	// Gate reads the policy file afresh.
	Gate func() (*gate.Gate, error)
	// Secrets are read again at every reload and self-check.
	Secrets []func() error
	// Queue is the most requests in flight: uploading, waiting or being scanned.
	Queue int
	// ClientTimeout is how long a client may keep the service waiting; see Pace.
	ClientTimeout time.Duration
	// SelfCheck is how often to look for changed rules; 0 means never.
	SelfCheck time.Duration
	// StopTimeout is how long the work in flight may go on once a stop was asked for.
	StopTimeout time.Duration
	Quarantine  *quarantine.Store // nil for none
	Log         *slog.Logger
}

// Daemon is safe for concurrent use.
type Daemon struct {
	Config
	Policy policy.Policy
	// Working ends StopTimeout after the context of Start.
	Working context.Context

	line line
	// A request has a slot only once its bytes are in.
	slots    chan struct{}
	reloads  chan struct{}
	wake     chan struct{} // the run folder is gone, or an old engine is
	retiring atomic.Int32  // engines beside the current one
	metrics  metrics
	stop     context.CancelFunc
	tasks    sync.WaitGroup

	mu      sync.Mutex
	current *generation
}

// generation is one engine and policy, and the requests that still use them.
type generation struct {
	engine   *scan.Engine
	gate     *gate.Gate
	requests sync.WaitGroup
	replaced chan struct{}
}

func newGeneration(engine *scan.Engine, g *gate.Gate) *generation {
	return &generation{engine: engine, gate: g, replaced: make(chan struct{})}
}

func (g *generation) review() *gate.Review {
	return g.gate.Begin(func() []result.Plugin { return g.engine.Plugins(context.Background()) })
}

func (g *generation) retire() {
	g.requests.Wait()
	g.engine.Close()
}

// ErrStopped is the cause of the scans that a stop cut short.
var ErrStopped = errors.New("the server is stopping; send it again")

// Start returns once every plugin is warm.
func Start(ctx context.Context, c Config) (*Daemon, error) {
	d := &Daemon{
		Config: c, line: newLine(c.Queue), metrics: newMetrics(),
		reloads: make(chan struct{}, 1), wake: make(chan struct{}, 1),
	}
	g, err := d.openGate()
	if err != nil {
		return nil, err
	}
	plan, err := c.Engine(false)
	if err == nil {
		err = plan.CheckAsked()
	}
	if err != nil {
		return nil, err
	}
	engine, err := scan.Open(plan)
	if err != nil {
		return nil, err
	}
	if err := engine.Warm(ctx); err != nil {
		engine.Close()
		return nil, err
	}
	d.Policy, d.current, d.slots = g.Policy, newGeneration(engine, g), make(chan struct{}, engine.Workers())
	d.logState()
	working, halt := context.WithCancelCause(context.WithoutCancel(ctx))
	ctx, d.stop = context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { time.AfterFunc(c.StopTimeout, func() { halt(ErrStopped) }) })
	d.Working = working
	d.tasks.Go(func() { d.tend(ctx) })
	return d, nil
}

func (d *Daemon) openGate() (*gate.Gate, error) {
	g, err := d.Gate()
	if err == nil {
		g.Policy.Strict = true // callers see only the verdict
	}
	return g, err
}

func (d *Daemon) now() *generation {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.current
}

// Plugins reports on the plugins that a new request would get.
func (d *Daemon) Plugins() []result.Plugin { return d.now().review().Plugins() }

// Ready fails while no file could pass. Its error is for callers with no token, so it
// names no path.
func (d *Daemon) Ready() error {
	for _, p := range d.Plugins() {
		if p.State == result.Failed {
			return fmt.Errorf("plugin %s does not start; see the log", p.ID)
		} else if slices.ContainsFunc(p.Problems, result.IsOpen) {
			return fmt.Errorf("plugin %s has rules that did not load, so nothing can pass; see the log", p.ID)
		}
	}
	if d.now().engine.Health() != nil {
		return errors.New("the run folder cannot be used; see the log")
	}
	return nil
}

// Close stops the plugins. The front ends must have returned.
func (d *Daemon) Close() {
	d.stop()
	d.tasks.Wait()
	d.current.retire()
}

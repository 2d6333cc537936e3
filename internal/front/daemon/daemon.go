// Package daemon is what the HTTP and clamd front ends share: a warm engine
// that can be replaced under load, the queue in front of it, and the metrics.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/frisk/frisk/internal/core/gate"
	"github.com/frisk/frisk/internal/core/policy"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/core/scan"
	"github.com/frisk/frisk/internal/safetext"
)

// healEvery is how often a service with a failed plugin reloads by itself. An
// unready service gets no requests, so none would restart the plugin.
const healEvery = time.Minute

// maxRetiring is how many replaced engines may still be serving requests. Each
// holds its rules in memory; with two, one long upload delays no reload.
const maxRetiring = 2

// Config sets up a Daemon.
type Config struct {
	// Open reads the rules and settings afresh. Calls never overlap.
	Open func() (*scan.Engine, error)
	Gate *gate.Gate
	// Queue is the most requests in flight: uploading, waiting or being scanned.
	Queue int
	// ClientTimeout is how long a client may keep the service waiting; see Pace.
	ClientTimeout time.Duration
	Log           *slog.Logger
}

// Daemon is safe for concurrent use.
type Daemon struct {
	Config
	Policy policy.Policy
	// A request has a place from its start, and a slot only once its bytes are in.
	places, slots chan struct{}
	reloads       chan struct{}
	retiring      chan struct{} // a token for each engine beside the current one
	metrics       metrics
	stop          context.CancelFunc
	tasks         sync.WaitGroup

	mu      sync.Mutex
	current *generation
}

// generation is one engine and the requests that still use it.
type generation struct {
	engine   *scan.Engine
	requests sync.WaitGroup
}

// Start returns once every plugin is warm.
func Start(ctx context.Context, c Config) (*Daemon, error) {
	c.Gate.Policy.Strict = true // callers see only the verdict
	d := &Daemon{Config: c, Policy: c.Gate.Policy, places: make(chan struct{}, c.Queue), reloads: make(chan struct{}, 1), retiring: make(chan struct{}, maxRetiring), metrics: newMetrics()}
	engine, err := d.warm(ctx)
	if err != nil {
		return nil, err
	}
	d.current, d.slots = &generation{engine: engine}, make(chan struct{}, engine.Workers())
	d.logPlugins()
	ctx, d.stop = context.WithCancel(ctx)
	d.tasks.Go(func() { d.reloadUntil(ctx) })
	return d, nil
}

func (d *Daemon) warm(ctx context.Context) (*scan.Engine, error) {
	engine, err := d.Open()
	if err != nil {
		return nil, err
	}
	if err := engine.Warm(ctx); err != nil {
		engine.Close()
		return nil, err
	}
	return engine, nil
}

// Plugins reports on the plugins that a new request would get.
func (d *Daemon) Plugins() []result.Plugin {
	d.mu.Lock()
	engine := d.current.engine
	d.mu.Unlock()
	return d.review(engine).Plugins()
}

func (d *Daemon) review(engine *scan.Engine) *gate.Review {
	return d.Gate.Begin(func() []result.Plugin { return engine.Plugins(context.Background()) })
}

// Ready fails while a plugin is down and cannot be restarted.
func (d *Daemon) Ready() error {
	for _, p := range d.Plugins() {
		if p.State == result.Failed {
			return fmt.Errorf("plugin %s does not start; see the log", p.ID)
		}
	}
	return nil
}

// Reload asks for new rules, and does not wait. Calls made during a reload lead
// to one more.
func (d *Daemon) Reload() {
	select {
	case d.reloads <- struct{}{}:
	default:
	}
}

func (d *Daemon) reloadUntil(ctx context.Context) {
	heal := time.NewTicker(healEvery)
	defer heal.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-d.reloads:
		case <-heal.C:
			if d.Ready() == nil {
				continue
			}
		}
		if len(d.retiring) == maxRetiring {
			d.Log.Warn("the reload waits for requests that still use older rules")
		}
		select {
		case <-ctx.Done():
			return
		case d.retiring <- struct{}{}:
		}
		err := d.reload(ctx)
		if ctx.Err() != nil {
			return
		}
		d.metrics.reloaded(err == nil)
		if err != nil {
			<-d.retiring
			d.Log.Error("reload failed; the old rules stay", "error", safetext.Line(err.Error()))
			continue
		}
		d.logPlugins()
		d.Log.Info("reloaded")
	}
}

func (d *Daemon) reload(ctx context.Context) error {
	engine, err := d.warm(ctx)
	if err != nil {
		return err
	}
	if err := regressions(d.Plugins(), d.review(engine).Plugins()); err != nil {
		engine.Close()
		return err
	}
	d.mu.Lock()
	old := d.current
	d.current = &generation{engine: engine}
	d.mu.Unlock()
	d.tasks.Go(func() {
		old.retire()
		<-d.retiring
	})
	return nil
}

// regressions lists the ways in which the new plugins are worse than the old.
func regressions(old, fresh []result.Plugin) error {
	var errs []error
	for _, p := range fresh {
		was := result.Plugin{State: result.Off}
		if i := slices.IndexFunc(old, func(o result.Plugin) bool { return o.ID == p.ID }); i >= 0 {
			was = old[i]
		}
		if p.State == result.Off && was.State != result.Off {
			errs = append(errs, fmt.Errorf("plugin %s would be off: %s", p.ID, p.Reason))
		}
		for _, problem := range p.Problems {
			if result.IsOpen(problem) && !slices.Contains(was.Problems, problem) {
				errs = append(errs, fmt.Errorf("plugin %s: %s", p.ID, problem.Message))
			}
		}
	}
	return errors.Join(errs...)
}

func (g *generation) retire() {
	g.requests.Wait()
	g.engine.Close()
}

func (d *Daemon) logPlugins() {
	for _, p := range d.Plugins() {
		if p.State == result.Off {
			d.Log.Warn("plugin is off", "plugin", p.ID, "reason", safetext.Line(p.Reason))
			continue
		}
		d.Log.Info("plugin is ready", "plugin", p.ID, "version", safetext.Line(p.Version), "rules", p.RulesLoaded, "sandboxed", p.Sandboxed, "reach", p.Reach)
		if p.Stale {
			d.Log.Warn("plugin's data is stale", "plugin", p.ID, "data_time", p.DataTime)
		}
		for _, problem := range p.Problems {
			d.Log.Warn("rules did not load, so nothing can pass", "plugin", p.ID, "problem", safetext.Line(problem.Message))
		}
	}
}

// Close stops the plugins. The front ends must have returned.
func (d *Daemon) Close() {
	d.stop()
	d.tasks.Wait()
	d.current.retire()
}

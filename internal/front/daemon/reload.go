package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/frisk/frisk/internal/core/gate"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/core/scan"
	"github.com/frisk/frisk/internal/safetext"
)

const (
	// healthEvery is how often the run folder is looked at.
	healthEvery = 2 * time.Second
	// healEvery is how often a service that is not ready looks for mended rules. It gets
	// no requests, so none would restart a plugin.
	healEvery = time.Minute
	// maxRetiring is how many replaced engines may still be serving requests. Each holds
	// its rules in memory; with two, one long scan delays no reload.
	maxRetiring = 2
)

// occasion is why the plugins are renewed.
type occasion int

const (
	never  occasion = iota
	check           // only those whose files have changed
	asked           // all, by the config file as it is now
	rescue          // all, as they are set up now, and there is no going back
)

// Reload asks for new rules, and does not wait. Calls made during a reload lead
// to one more.
func (d *Daemon) Reload() { nudge(d.reloads) }

func nudge(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// tend keeps the rules fresh and the engine usable, until ctx ends.
func (d *Daemon) tend(ctx context.Context) {
	health, selfCheck, heal := time.Tick(healthEvery), time.Tick(d.SelfCheck), time.Tick(healEvery)
	var trouble string
	for due := never; ; {
		select {
		case <-ctx.Done():
			return
		case <-d.reloads:
			if due = asked; d.retiring.Load() >= maxRetiring {
				d.Log.Warn("the reload waits for requests that still use older rules")
			}
			d.rereadSecrets()
		case <-selfCheck:
			due = max(due, check)
			d.rereadSecrets()
		case <-heal:
			if d.Quarantine.Sweep(); d.Ready() != nil {
				due = max(due, check)
			}
		case <-d.wake:
		case <-health:
		}
		err := d.now().engine.Health()
		if now := fmt.Sprint(err); now != trouble && err != nil {
			d.Log.Error("nothing can pass", "error", safetext.Line(now))
		}
		if trouble = fmt.Sprint(err); errors.Is(err, scan.ErrFolderLost) {
			d.renew(ctx, rescue)
		} else if due != never && d.retiring.Load() < maxRetiring {
			d.renew(ctx, due)
			due = never
		}
	}
}

func (d *Daemon) rereadSecrets() {
	for _, reread := range d.Secrets {
		if err := reread(); err != nil {
			d.Log.Error("the old token or certificate stays", "error", safetext.Line(err.Error()))
		}
	}
}

func (d *Daemon) renew(ctx context.Context, why occasion) {
	old := d.now()
	fresh, err := d.successor(ctx, old, why)
	if fresh != nil {
		d.retiring.Add(1)
		d.mu.Lock()
		d.current = fresh
		d.mu.Unlock()
		close(old.replaced)
		d.tasks.Go(func() {
			old.retire()
			d.retiring.Add(-1)
			nudge(d.wake)
		})
		d.logState()
	}
	switch {
	case ctx.Err() != nil:
	case err != nil:
		d.metrics.reloaded(false)
		d.Log.Error("reload failed in part; the old rules stay for what is named", "error", safetext.Line(err.Error()))
	case fresh != nil:
		d.metrics.reloaded(true)
		d.Log.Info("reloaded")
	default:
		d.metrics.lastReloadFailed.Set(0) // whatever was broken has been put back
	}
}

// successor returns nil if nothing is to change. Whatever fails, be it the policy, the
// config file or one plugin, stays as it was, and does not hold back the rest.
func (d *Daemon) successor(ctx context.Context, old *generation, why occasion) (*generation, error) {
	g, gateErr := d.openGate()
	if gateErr != nil {
		g = old.gate
	}
	plan, planErr := d.Engine(why == asked)
	if planErr != nil || why == rescue {
		plan = old.engine.Plan()
	}
	engine, changed, err := old.engine.Successor(plan, why != check)
	errs := []error{gateErr, planErr, err}
	if err != nil {
		return nil, errors.Join(errs...)
	}
	if was, now := old.gate.PolicyFile(), g.PolicyFile(); !changed && (was == nil || *was == *now) {
		engine.Close()
		return nil, errors.Join(errs...)
	}
	fresh := newGeneration(engine, g)
	_ = engine.Warm(ctx) // each plugin's state has its error
	// Both are judged by the new policy, or a waiver could never end.
	before := newGeneration(old.engine, g).review().Plugins()
	for _, p := range fresh.review().Plugins() {
		if err := regression(before, p); err != nil {
			if errs = append(errs, err); why != rescue {
				engine.Restore(old.engine, p.ID)
			}
		}
	}
	return fresh, errors.Join(errs...)
}

// regression says how a plugin is worse than it was.
func regression(before []result.Plugin, p result.Plugin) error {
	was := result.Plugin{State: result.Off}
	if i := slices.IndexFunc(before, func(o result.Plugin) bool { return o.ID == p.ID }); i >= 0 {
		was = before[i]
	}
	if p.State == result.Off && was.State != result.Off {
		return fmt.Errorf("plugin %s would be off: %s", p.ID, p.Reason)
	}
	// Where nothing could pass before, newer rules are still better than older ones.
	if p.State != result.Failed && slices.ContainsFunc(was.Problems, result.IsOpen) {
		return nil
	}
	var errs []error
	for _, problem := range p.Problems {
		if result.IsOpen(problem) {
			errs = append(errs, fmt.Errorf("plugin %s: %s%s", p.ID, problem.Message, waiverFor(problem, "; to go on without it, add to the policy: ")))
		}
	}
	return errors.Join(errs...)
}

func waiverFor(p result.Problem, lead string) string {
	if p.Kind != result.KindPartial {
		return ""
	}
	return lead + "[[accept]] " + strings.Join(gate.RuleWaiver(p), ", ") + `, reason = "..."`
}

func (d *Daemon) logState() {
	for _, note := range d.now().gate.Expired(time.Now()) {
		d.Log.Warn("a waiver has expired", "note", safetext.Line(note))
	}
	for _, p := range d.Plugins() {
		if p.State == result.Off {
			d.Log.Warn("plugin is off", "plugin", p.ID, "reason", safetext.Line(p.Reason))
			continue
		}
		d.Log.Info("plugin is ready", "plugin", p.ID, "version", safetext.Line(p.Version), "rules", p.RulesLoaded,
			"rules_digest", safetext.Line(p.RulesDigest), "sandboxed", p.Sandboxed, "reach", p.Reach)
		if p.Stale {
			d.Log.Warn("plugin's data is stale", "plugin", p.ID, "data_time", p.DataTime, "remedy", safetext.Line(p.Remedy))
		}
		for _, problem := range p.Problems {
			if result.IsOpen(problem) {
				d.Log.Warn("rules did not load, so nothing can pass", "plugin", p.ID, "problem", safetext.Line(problem.Message), "waiver", waiverFor(problem, ""))
			} else {
				d.Log.Info("a rule did not load, and the policy accepts that", "plugin", p.ID, "problem", safetext.Line(problem.Message))
			}
		}
	}
}

package scan

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/frisk/frisk/internal/confine/supervisor"
	"github.com/frisk/frisk/internal/convention"
	"github.com/frisk/frisk/internal/core/manifest"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/core/stage"
	"github.com/frisk/frisk/internal/safetext"
	"github.com/frisk/frisk/protocol"
)

const (
	// maxMessage bounds a problem's text, which many artifacts may repeat.
	maxMessage = 2000
	// Past maxReasons in one result, only a reason with a new cause is kept.
	maxReasons = 100
)

// Plugin is a plugin as the user set it up.
type Plugin struct {
	Manifest  *manifest.Manifest
	Builtin   bool
	RulePaths []string
	// Asked is set if the user named it, so that it may not be quietly off.
	Asked bool
	// Off is the reason why it cannot run, if that is known beforehand.
	Off string
	// StaleAfter is the age at which its data gets a warning; 0 means never.
	StaleAfter time.Duration
	// Updater says how to renew its data.
	Updater string
}

// running is a Plugin and its processes.
type running struct {
	Plugin
	pool     *supervisor.Pool
	identity []byte // all that its results depend on, but for its cache_key
	// It may outlive the engine that made it, in that one's successors.
	run   *stage.Dir
	users atomic.Int32
	stamp string
	// dormant is nil if the plugin always starts.
	dormant *dormancy
	wanted  atomic.Bool // it would have started
}

func (e *Engine) supervision(p Plugin) supervisor.Config {
	c := supervisor.Config{
		Manifest: p.Manifest, Builtin: p.Builtin, RulePaths: p.RulePaths, Run: e.run, Jobs: e.config.Jobs,
		Timeout: e.config.Timeout, StartTimeout: e.config.StartTimeout, NoSandbox: e.config.NoSandbox, Cache: e.cache,
	}
	if p.Manifest.Type == manifest.Intelligence {
		c.Jobs = 0 // look-ups wait more than they compute: one process, as full as it likes
	}
	if e.config.CacheDir != "" {
		c.KeepRoot = filepath.Join(e.config.CacheDir, "keep-v1")
	}
	if e.config.Log != nil {
		c.Stderr = supervisor.Labelled(e.config.Log, p.Manifest.ID)
	}
	return c
}

func (e *Engine) newRunning(plugin Plugin) (p *running, err error) {
	p = &running{Plugin: plugin}
	if p.Off != "" {
		return p, nil
	}
	c := e.supervision(plugin)
	if p.identity = identity(&c); p.Builtin && p.Manifest.Type == manifest.Detector && e.cache != nil && p.identity != nil && !e.config.Renewable {
		p.dormant = newDormancy(&c, p.identity)
	}
	if p.pool, err = supervisor.New(c); err == nil {
		p.run = e.run.Hold()
	}
	return p, err
}

// known returns what the plugin said at its latest start, in this run or an earlier one.
func (p *running) known() *supervisor.Info {
	if info, _ := p.pool.State(); info != nil {
		return info
	}
	p.wanted.Store(true)
	return p.dormant.recall()
}

// ready starts the plugin unless it is known. It returns nil, nil if it is off.
func (p *running) ready(ctx context.Context) (*supervisor.Info, error) {
	if info := p.known(); info != nil {
		return info, nil
	}
	return p.start(ctx)
}

func (p *running) start(ctx context.Context) (*supervisor.Info, error) {
	p.dormant.recall() // its key must be older than the start
	info, err := p.pool.Ready(ctx)
	if p.dormant.note(info); p.absence(err) != "" {
		return nil, nil
	}
	return info, err
}

// absence returns the reason, if err means that the plugin is merely off.
func (p *running) absence(err error) string {
	if reply, ok := errors.AsType[*protocol.Error](err); ok && p.Builtin && !p.Asked && convention.IsUnavailable(reply) {
		return reply.Message
	}
	return ""
}

func (p *running) state(sandboxed bool) result.Plugin {
	s := result.Plugin{ID: p.Manifest.ID, State: result.Off, Reason: p.Off, Version: p.Manifest.Version, Digest: p.Manifest.ExpectedDigest, Sandboxed: sandboxed}
	s.TreeDigest = p.Manifest.ExpectedTreeDigest
	if p.Off != "" {
		return s
	}
	s.State, s.Reach = result.Unused, p.Manifest.Reach()
	info, err := p.pool.State()
	if info == nil && err == nil && p.wanted.Load() {
		info = p.dormant.recall()
	}
	if info != nil {
		s.State, s.Version, s.RulesLoaded = result.Ready, info.Version, info.RulesLoaded
		s.Notes, s.DataTime, s.RulesDigest = slices.Clone(info.Notes), info.DataTime, info.RulesDigest
		made, err := time.Parse(time.RFC3339, info.DataTime)
		if s.DataVersion = info.DataVersion; err == nil && p.StaleAfter > 0 && time.Since(made) > p.StaleAfter {
			s.Stale, s.Remedy = true, p.Updater
		}
		for _, reason := range info.Incomplete {
			s.Problems = append(s.Problems, p.reason(protocol.CauseRules, reason))
		}
	}
	if s.Reason = p.absence(err); s.Reason != "" && info == nil {
		s.State = result.Off
	} else if err != nil {
		s.State, s.Problems = result.Failed, append(s.Problems, p.problem(err))
	}
	return s
}

// partial turns a result's reasons into problems.
func (p *running) partial(reasons []string, causes map[string]protocol.Cause) (problems []result.Problem) {
	for i, reason := range reasons {
		problem := p.reason(causes[reason], reason)
		if i < maxReasons || !slices.ContainsFunc(problems, func(earlier result.Problem) bool { return earlier.Cause == problem.Cause }) {
			problems = append(problems, problem)
		}
	}
	return problems
}

func (p *running) reason(cause protocol.Cause, message string) result.Problem {
	problem := p.newProblem(result.KindPartial, message)
	switch cause {
	case protocol.CauseTimeout:
		return p.timedOut(message)
	case protocol.CauseEncrypted, protocol.CauseUnsupported, protocol.CauseDamaged, protocol.CauseLimit, protocol.CauseRules:
		problem.Cause = cause
	}
	return problem
}

// timedOut is a time-out that the plugin noticed itself.
func (p *running) timedOut(message string) result.Problem {
	if !strings.Contains(message, "--timeout") {
		message = safetext.Clip(message, maxMessage-20) + "; raise --timeout"
	}
	return p.newProblem(result.KindTimeout, message)
}

// missingRules is the one problem that stands, on every artifact and indicator,
// for the rules that did not load.
func (p *running) missingRules(info *supervisor.Info) []result.Problem {
	if len(info.Incomplete) == 0 {
		return nil
	}
	return []result.Problem{result.MissingRules(p.reason(protocol.CauseRules, info.Incomplete[0]), len(info.Incomplete))}
}

// failure is problem for a call that the end of ctx may have cut short.
func (p *running) failure(ctx context.Context, err error) result.Problem {
	if ctx.Err() != nil {
		return cutShort(ctx)
	}
	return p.problem(err)
}

// problem classes a failed start or call.
func (p *running) problem(err error) result.Problem {
	_, start := errors.AsType[*supervisor.StartError](err)
	_, crash := errors.AsType[*supervisor.ExitError](err)
	_, staging := errors.AsType[*supervisor.StageError](err)
	reply, replied := errors.AsType[*protocol.Error](err)
	kind, message := result.KindError, err.Error()
	switch {
	case errors.Is(err, supervisor.ErrDigestMismatch):
		kind = result.KindDigest
	case start:
		kind = result.KindStart
		if replied && p.Builtin {
			message = reply.Message // written for users, unlike the code
		}
	case staging:
		kind = result.KindRead
	case errors.Is(err, supervisor.ErrLimit):
		kind = result.KindLimit
	case errors.Is(err, supervisor.ErrTimeout), errors.Is(err, context.DeadlineExceeded):
		kind = result.KindTimeout
	case errors.Is(err, supervisor.ErrProtocol):
		kind = result.KindProtocol
	case crash:
		kind = result.KindCrash
	case replied && reply.Code == protocol.CodeInternalError && strings.Contains(strings.ToLower(reply.Message), "timed out"):
		return p.timedOut(message) // the protocol gives a time-out no code of its own
	}
	return p.newProblem(kind, message)
}

func (p *running) newProblem(kind result.Kind, message string) result.Problem {
	return result.NewProblem(p.Manifest.ID, kind, safetext.UTF8(safetext.Clip(message, maxMessage)))
}

func unsupported(err error) bool {
	_, start := errors.AsType[*supervisor.StartError](err)
	reply, ok := errors.AsType[*protocol.Error](err)
	return ok && !start && reply.Code == protocol.CodeUnsupportedContentType
}

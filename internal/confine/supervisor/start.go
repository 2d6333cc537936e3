package supervisor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/frisk/frisk/internal/core/manifest"
	"github.com/frisk/frisk/internal/core/stage"
	"github.com/frisk/frisk/protocol"
)

// Info is what a process said at init, and how it is confined.
type Info struct {
	protocol.InitResult
	Protections []string
}

// Wants reports whether the plugin asked for an extension.
func (i *Info) Wants(extension string) bool { return slices.Contains(i.Extensions, extension) }

// startPauses come between the tries at starting a plugin that crashes.
var startPauses = []time.Duration{50 * time.Millisecond, 250 * time.Millisecond}

// start tries again only after a crash; other failures would just repeat.
func (p *Pool) start() (*process, error) {
	for try := 0; ; try++ {
		if err := p.launcher.Compile(p.ctx); err != nil {
			return nil, &StartError{err}
		}
		proc, err := p.startOnce()
		if err == nil {
			return proc, nil
		}
		exit, crashed := errors.AsType[*ExitError](err)
		if crashed {
			p.launcher.dropStaleCode(exit)
		}
		if !crashed || try == len(startPauses) || closedWithin(p.ctx.Done(), startPauses[try]) {
			return nil, &StartError{err}
		}
	}
}

func (p *Pool) startOnce() (*process, error) {
	child, scratch, err := p.launcher.Launch()
	if err != nil {
		return nil, err
	}
	proc := newProcess(child, scratch, p.config.Stderr, SecretsOf(p.config.Manifest))
	if err := p.handshake(p.ctx, proc); err != nil {
		proc.kill(err)
		<-proc.exited
		_ = stage.RemoveAll(scratch)
		return nil, err
	}
	return proc, nil
}

func (p *Pool) handshake(ctx context.Context, proc *process) error {
	o := proc.do(ctx, &call{
		method: protocol.MethodInit, params: p.config.InitParams(),
		timeout: cmp.Or(p.config.StartTimeout, DefaultStartTimeout),
	})
	info := &Info{Protections: proc.child.Protections()}
	if err := p.decode(protocol.MethodInit, o, &info.InitResult); err != nil {
		return err
	}
	if !info.Ready {
		return errors.New(strings.Join(append([]string{`its init result does not say "ready": true`}, info.Incomplete...), "; "))
	}
	if err := p.launcher.keep.store(proc.scratch, info.Keep, cmp.Or(p.config.Manifest.MaxScratch, defaultScratch)); err != nil {
		return violation("%w", err)
	}
	for _, reason := range p.launcher.closedRules {
		if m := p.config.Manifest; m.PinsFolder() || m.Runtime != manifest.Subprocess {
			info.Incomplete = append(info.Incomplete, reason)
		} else {
			info.Notes = append(info.Notes, reason) // a released manifest keeps its verdicts
		}
	}
	if info.RulesDigest == "" && !p.config.Builtin {
		info.RulesDigest = p.config.rulesDigest()
	}
	info.MaxConcurrentCalls = max(1, info.MaxConcurrentCalls)
	proc.info = info
	proc.initBytes, _ = proc.stdin.progress()
	proc.cancels.Store(info.Wants(protocol.ExtensionCancel))
	return nil
}

// decode reads a call's result into v, or returns its failure or error reply.
func (p *Pool) decode(method string, o outcome, v any, options ...json.Options) error {
	if o.err != nil {
		return o.err
	}
	if e := o.reply.Error; e != nil {
		if p.config.Builtin {
			return e
		}
		return Replied(e, RefusalHint(e.Message))
	}
	if o.reply.Result.Kind() == 'n' {
		return nil // as for {}: v keeps its fields, and the caller names what is missing
	}
	if err := json.Unmarshal(o.reply.Result, v, options...); err != nil {
		return violation("%s result has the wrong shape: %w", method, err)
	}
	return nil
}

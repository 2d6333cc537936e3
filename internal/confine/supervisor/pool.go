package supervisor

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/frisk/frisk/internal/core/stage"
)

// After a failed start, calls fail at once for a time that doubles up to
// maxCoolOff, so that a thousand files do not mean a thousand starts.
const (
	firstCoolOff = 10 * time.Second
	maxCoolOff   = 5 * time.Minute
)

// maxUnused processes in a row that say they are ready, and then die before
// they read a call, count as a failed start.
const maxUnused = 3

// Pool is the processes of one plugin. It starts them on first need.
type Pool struct {
	config   *Config
	launcher *Launcher
	pace     *Pace
	ctx      context.Context // ends at Close
	cancel   context.CancelFunc
	tasks    sync.WaitGroup
	unused   atomic.Int32 // processes that died unused since the last reply

	mu        sync.Mutex
	processes []*process
	waiters   []*waiter // retries first, then in order of arrival
	busy      int
	info      *Info // of the latest start that succeeded
	starting  bool
	startErr  error
	coolOff   time.Duration
	retryAt   time.Time
	closed    bool
}

// company is what a call may share its process with.
type company int

const (
	noCall company = iota // only waits for a process, and leaves it unused
	anyCalls
	alone
	aloneAndFirst // no call before it either
)

// slot is the right to one call in flight on a process.
type slot struct {
	process *process
	first   bool // no call came before it
	err     error
}

type waiter struct {
	company company
	got     chan slot
}

// New returns a pool with no process yet.
func New(c Config) (*Pool, error) {
	if c.Stderr != nil {
		c.Stderr = &lockedWriter{out: c.Stderr}
	}
	launcher, err := NewLauncher(&c)
	if err != nil {
		return nil, err
	}
	p := &Pool{config: &c, launcher: launcher}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.pace = NewPace(c.Manifest.LookupRate, p.ctx.Done())
	return p, nil
}

// Ready starts the plugin unless it has started before.
func (p *Pool) Ready(ctx context.Context) (*Info, error) {
	if info, _ := p.State(); info != nil {
		return info, nil
	}
	s := p.acquire(ctx, noCall)
	if s.err != nil {
		return nil, s.err
	}
	p.release(s.process)
	return s.process.info, nil
}

// State returns the latest start's Info, if one succeeded, and the error that
// keeps the plugin from having a process, if there is one.
func (p *Pool) State() (*Info, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.processes) > 0 {
		return p.info, nil
	}
	return p.info, p.startErr
}

func (p *Pool) acquire(ctx context.Context, with company) slot {
	if err := ctx.Err(); err != nil {
		return slot{err: err}
	}
	p.mu.Lock()
	if len(p.waiters) == 0 && !p.closed {
		if s, ok := p.take(with); ok {
			p.mu.Unlock()
			return s
		}
	}
	w := &waiter{company: with, got: make(chan slot, 1)}
	at := len(p.waiters)
	for with >= alone && at > 0 && p.waiters[at-1].company < alone {
		at--
	}
	p.waiters = slices.Insert(p.waiters, at, w)
	p.dispatch()
	p.mu.Unlock()

	select {
	case s := <-w.got:
		return s
	case <-ctx.Done():
	}
	p.mu.Lock()
	if i := slices.Index(p.waiters, w); i >= 0 {
		p.waiters = slices.Delete(p.waiters, i, i+1)
		w.got <- slot{}
		p.dispatch()
	}
	p.mu.Unlock()
	if s := <-w.got; s.process != nil {
		p.release(s.process)
	}
	return slot{err: ctx.Err()}
}

func (p *Pool) release(proc *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busy--
	proc.busy--
	proc.reserved, proc.stalled = false, false
	p.discardIfDone(proc)
	p.dispatch()
}

// expectStall notes that a process is given over to a call that has timed out
// before. It will probably be killed, so other calls may start its successor now.
func (p *Pool) expectStall(proc *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	proc.stalled = true
	p.dispatch()
}

// proveHealthy notes a reply, which shows that the plugin's starts work.
func (p *Pool) proveHealthy() {
	if p.unused.Load() > 0 && p.unused.Swap(0) >= maxUnused {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.startErr, p.coolOff = nil, 0
	}
}

// The methods from here to add need the lock held.

func (p *Pool) take(with company) (slot, bool) {
	if p.config.Jobs > 0 && p.busy >= p.config.Jobs {
		return slot{}, false
	}
	for _, proc := range p.processes {
		full := proc.reserved || proc.busy >= proc.info.MaxConcurrentCalls
		if full || proc.doomed.Load() || with >= alone && proc.busy > 0 || with == aloneAndFirst && proc.granted > 0 {
			continue
		}
		p.busy++
		proc.busy++
		if with != noCall {
			proc.granted++
		}
		proc.reserved = with >= alone
		return slot{process: proc, first: proc.granted == 1}, true
	}
	return slot{}, false
}

// dispatch runs after every change of state, and gives each waiter a slot, an
// error or a process to wait for.
func (p *Pool) dispatch() {
	for len(p.waiters) > 0 {
		s, ok := slot{err: ErrClosed}, true
		if !p.closed {
			s, ok = p.take(p.waiters[0].company)
		}
		if !ok {
			if s.err = p.grow(p.waiters[0].company); s.err == nil {
				return
			}
		}
		p.waiters[0].got <- s
		p.waiters = p.waiters[1:]
	}
}

// grow starts a process if one would help. It fails if none is to be had.
func (p *Pool) grow(with company) error {
	var live, capacity int
	var idle *process
	for _, proc := range p.processes {
		if proc.doomed.Load() {
			continue
		}
		live++
		if proc.stalled {
			capacity++
		} else {
			capacity += min(proc.info.MaxConcurrentCalls, max(1, p.config.Jobs))
		}
		if proc.busy == 0 {
			idle = proc
		}
	}
	coolingOff := p.startErr != nil && time.Now().Before(p.retryAt)
	switch {
	case p.starting:
	case coolingOff && (live == 0 || with == aloneAndFirst):
		return p.startErr
	case coolingOff:
	case capacity < max(1, p.config.Jobs):
		p.starting = true
		p.tasks.Go(p.add)
	case with == aloneAndFirst && idle != nil && idle.granted > 0:
		idle.kill(ErrClosed) // its exit leads back here, with room for a new one
	}
	return nil
}

// discardIfDone removes a scratch folder once its process has left the pool
// and no caller is still collecting children from it.
func (p *Pool) discardIfDone(proc *process) {
	if proc.busy == 0 && !p.closed && !slices.Contains(p.processes, proc) {
		p.tasks.Go(func() { _ = stage.RemoveAll(proc.scratch) })
	}
}

func (p *Pool) failStart(err error) {
	p.coolOff = min(max(firstCoolOff, 2*p.coolOff), maxCoolOff)
	p.startErr, p.retryAt = err, time.Now().Add(p.coolOff)
}

// add starts a process, and keeps it in the pool for as long as it lives.
func (p *Pool) add() {
	proc, err := p.start()
	p.mu.Lock()
	p.starting = false
	closed := p.closed
	if err == nil {
		p.processes = append(p.processes, proc)
		p.info = proc.info
		if p.unused.Load() < maxUnused {
			p.startErr, p.coolOff = nil, 0
		}
	} else if !closed {
		p.failStart(err)
	}
	p.dispatch()
	p.mu.Unlock()
	if err != nil {
		return
	}
	if closed {
		proc.kill(ErrClosed)
	}
	<-proc.exited
	p.mu.Lock()
	defer p.mu.Unlock()
	p.processes = slices.DeleteFunc(p.processes, func(other *process) bool { return other == proc })
	if proc.diedUnused() && p.unused.Add(1) >= maxUnused {
		p.failStart(&StartError{proc.cause})
	}
	p.discardIfDone(proc)
	p.dispatch()
}

// Close fails the calls in flight and stops every process, within five seconds.
// What they leave on disk goes with the run folder.
func (p *Pool) Close() error {
	p.mu.Lock()
	var processes []*process
	if !p.closed {
		processes = slices.Clone(p.processes)
	}
	p.closed = true
	p.dispatch()
	p.mu.Unlock()
	p.cancel()

	errs := make([]error, len(processes))
	var stops sync.WaitGroup
	for i, proc := range processes {
		stops.Go(func() { errs[i] = proc.stop() })
	}
	stops.Wait()
	p.tasks.Wait()
	return errors.Join(errs...)
}

// Folders returns those of the run folder that the plugin needs.
func (p *Pool) Folders() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	folders := []string{p.launcher.inbox}
	for _, proc := range p.processes {
		folders = append(folders, proc.scratch)
	}
	return folders
}

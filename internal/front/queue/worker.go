package queue

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/frisk/frisk/internal/core/policy"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/core/scan"
	"github.com/frisk/frisk/internal/safetext"
)

const (
	workerPatience = time.Minute
	healthEvery    = time.Second
)

// ErrUnfit is why Run returns when the engine can scan no more.
var ErrUnfit = errors.New("the worker cannot scan")

// Engine is what a Worker scans with.
type Engine struct {
	Slots int // jobs in flight at once
	// Set names its plugins and rules, and Digests has each plugin's share of that.
	Set     string
	Digests map[string]string
	Scan    func(context.Context, scan.Input, *policy.Policy) result.Tree
	// Plugins gives the states that a local scan with this result would report.
	Plugins func(result.Tree) []result.Plugin
	// Health fails while no file could be scanned.
	Health func() error
}

// Worker takes jobs from the queue.
type Worker struct {
	*link
	name        string
	stopTimeout time.Duration
	common      jetstream.Consumer // of the jobs for any worker
	state       atomic.Pointer[reply]
}

// shift is a worker's time with one engine.
type shift struct {
	*Worker
	Engine
	// taking ends when no more jobs are wanted, with ErrUnfit if the engine broke.
	taking  context.Context
	end     context.CancelCauseFunc
	pulling sync.WaitGroup
	// floor is shared by all jobs but one on its last try. Jobs that are tried again take turns.
	floor   sync.RWMutex
	retries sync.Mutex

	room  *sync.Cond
	taken int
}

// Join connects, and makes the streams if this is the server's first worker.
func Join(ctx context.Context, s Server, stopTimeout time.Duration, log *slog.Logger) (*Worker, error) {
	c, err := connect(ctx, s, "frisk worker", workerPatience, log)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname()
	w := &Worker{link: c, name: fmt.Sprintf("%s:%d", safetext.UTF8(host), os.Getpid()), stopTimeout: stopTimeout}
	err = w.prepare(ctx, func(ctx context.Context) (err error) {
		if w.common, err = c.setUp(ctx); err == nil {
			err = c.openObjects(ctx)
		}
		return err
	})
	if err == nil {
		_, err = c.nc.Subscribe(rollCall, w.answerRoll)
	}
	if err != nil {
		return nil, c.abandon(err)
	}
	return w, nil
}

// prepare tries twice, since workers that start together race to make the same streams.
func (w *Worker) prepare(ctx context.Context, setUp func(context.Context) error) error {
	if w.outlastElection(ctx, setUp) == nil {
		return nil
	}
	return setUp(ctx)
}

// Close sends the last acknowledgements and disconnects.
func (w *Worker) Close() {
	_ = w.nc.FlushTimeout(time.Second) // at worst a job is done twice
	w.nc.Close()
}

// StepOut tells the log and the clients why the worker takes no jobs.
func (w *Worker) StepOut(why error) {
	trouble := safetext.UTF8(why.Error())
	if was := w.state.Swap(&reply{envelope: envelope{Version: formatVersion}, presence: presence{Worker: w.name, Trouble: trouble}}); was == nil || was.Trouble != trouble {
		w.log.Error("stepping out; other workers get the jobs", "reason", trouble)
	}
}

// Run works until stop ends or the engine breaks, and then finishes the jobs in flight.
func (w *Worker) Run(stop context.Context, engine Engine) error {
	s := &shift{Worker: w, Engine: engine, room: sync.NewCond(new(sync.Mutex))}
	s.taking, s.end = context.WithCancelCause(stop)
	defer s.end(nil)
	feeds := s.openFeeds()
	plugins := engine.Plugins(nil)
	w.state.Store(&reply{envelope: envelope{Version: formatVersion}, Plugins: plugins, presence: presence{Worker: w.name, Set: s.Set}})
	for _, p := range plugins {
		for _, problem := range p.Problems {
			w.log.Warn("rules did not load, so nothing passes without a waiver", "plugin", p.ID, "problem", problem.Message)
		}
	}
	if err := w.nc.Flush(); err != nil && w.nc.IsClosed() {
		return w.abandon(err)
	}
	w.warnOfLoneReplicas(stop)
	w.log.Info("ready", "server", w.address, "slots", engine.Slots, "worker", w.name, "rule_set", s.Set)

	work, cancel := context.WithCancel(context.WithoutCancel(stop))
	defer cancel()
	defer context.AfterFunc(stop, func() { s.windDown(work, cancel) })()
	var tasks sync.WaitGroup
	for _, f := range feeds {
		s.pulling.Go(func() { s.take(work, f, &tasks) })
	}
	for sleep(s.taking, healthEvery) {
		if w.nc.IsClosed() {
			s.end(w.abandon(errors.Join(nats.ErrConnectionClosed, w.nc.LastError())))
		}
		s.isFit()
	}
	s.pulling.Wait()
	tasks.Wait()
	if stop.Err() != nil {
		return nil
	}
	return context.Cause(s.taking)
}

func (s *shift) openFeeds() []*feed {
	common := &feed{link: s.link, consumer: s.common, renew: s.setUp, checked: time.Now()}
	own := &feed{link: s.link, checked: time.Now()}
	own.renew = func(ctx context.Context) (jetstream.Consumer, error) { return s.setUpSet(ctx, s.Set, s.common) }
	if err := s.prepare(s.taking, func(ctx context.Context) (err error) {
		own.consumer, err = own.renew(ctx)
		return err
	}); err != nil {
		// An account from before rule sets may have no room or leave for one more stream.
		s.log.Warn("serving without a rule set, so a scan may mix workers and gets no neighbouring files", "error", err)
		s.Set = ""
		return []*feed{common}
	}
	return []*feed{common, own}
}

// isFit ends the shift if the engine is broken.
func (s *shift) isFit() bool {
	if err := s.Health(); err != nil {
		s.StepOut(err)
		s.end(ErrUnfit)
	}
	return !errors.Is(context.Cause(s.taking), ErrUnfit)
}

func (s *shift) windDown(work context.Context, cancel context.CancelFunc) {
	s.log.Info("stopping after the jobs in flight")
	leaving := *s.state.Load()
	leaving.Leaving = true
	s.state.Store(&leaving)
	// Without a server the results have nowhere to go. Either way the jobs stay queued.
	for began, seen := time.Now(), time.Now(); sleep(work, reconnectWait) && time.Since(seen) < ackWait && time.Since(began) < s.stopTimeout; {
		if s.nc.IsConnected() {
			seen = time.Now()
		}
	}
	cancel()
}

// take waits for room, and asks for no more than fits: the rest is for other workers.
func (s *shift) take(work context.Context, f *feed, tasks *sync.WaitGroup) {
	for {
		s.floor.RLock()
		s.floor.RUnlock() //nolint:staticcheck // it only waits for a job that runs alone
		s.room.L.Lock()
		for s.taken >= s.Slots {
			s.room.Wait()
		}
		free := s.Slots - s.taken
		s.room.L.Unlock()
		if s.taking.Err() != nil {
			return
		}
		beat := f.consumer.CachedInfo().Config.AckWait / 4
		f.pull(s.taking, free, func(msg jetstream.Msg) {
			s.occupy(1)
			tasks.Go(func() {
				vacate := sync.OnceFunc(func() { s.occupy(-1) })
				defer vacate()
				s.handle(work, msg, beat, vacate)
			})
		})
	}
}

func (s *shift) occupy(slots int) {
	s.room.L.Lock()
	defer s.room.L.Unlock()
	s.taken += slots
	s.room.Broadcast()
}

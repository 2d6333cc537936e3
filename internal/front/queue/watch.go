package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/frisk/frisk/internal/core/result"
)

var errNoWorker = errors.New("no worker has answered")

// watch ends waits that nothing else would. A job has no deadline of its own,
// since a long queue or a large file is no fault.
func (c *Client) watch() {
	patience := c.config.Patience
	tick := min(time.Second, patience/4)
	// Counting the checks, not the clock, forgives a client that was suspended.
	var absent time.Duration
	for sleep(c.alive, tick) {
		c.mu.Lock()
		quiet := time.Since(c.heard) > tick
		c.mu.Unlock()
		began, wait := time.Now(), min(rollCallWait, patience)
		var remedy string
		if quiet {
			remedy = c.obstacle(wait)
		}
		if remedy == "" || c.alive.Err() != nil {
			absent = 0
			continue
		}
		if absent == 0 {
			c.log.Warn("waiting for the queue", "at_most", patience, "cause", remedy)
		}
		if absent += tick + min(2*wait, time.Since(began)); absent >= patience {
			c.giveUp(fmt.Errorf("%w for %s; %s and scan again, or raise --nats-wait", errNoWorker, patience, remedy))
		}
	}
}

// obstacle says what keeps replies from coming, and what to do, or returns "".
func (c *Client) obstacle(wait time.Duration) string {
	if !c.nc.IsConnected() {
		return "the NATS server at " + c.address + " is out of reach; bring it back"
	}
	serves := func(r *reply) bool { return r.Trouble == "" && (c.set == "" || r.Set == c.set) }
	if answers := c.callRoll(c.alive, wait, serves); len(answers) == 0 {
		return "start a worker"
	} else if !serves(answers[len(answers)-1]) {
		return cmp.Or(troubleIn(answers), "those with the rule set "+c.set+" have left") + "; see to that"
	}
	ctx, cancel := context.WithTimeout(c.alive, wait)
	defer cancel()
	began, held := time.Now(), 0
	// In this order, as a reply is stored before its job is removed.
	for _, s := range []struct {
		jetstream.Stream
		subject string
	}{{c.jobs, c.subject}, {c.results, resultSubject + c.id}} {
		counts, err := c.subjects(ctx, s.Stream, s.subject)
		if err != nil {
			return fmt.Sprintf("the stream %s is out of reach (%v); bring its node back, give it three replicas", s.CachedInfo().Config.Name, err)
		}
		held += len(counts)
	}
	if held == 0 {
		c.failLost(began)
	}
	return ""
}

// failLost answers the jobs that the server no longer has in any form: they
// expired, or were purged, or its store was lost.
func (c *Client) failLost(before time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, t := range c.pending {
		if !t.queued.IsZero() && t.queued.Before(before) {
			delete(c.pending, id)
			t.reply <- &reply{Again: true, Problem: problem(result.KindError, "the NATS server no longer has this job; check its storage, and scan the file again")}
		}
	}
}

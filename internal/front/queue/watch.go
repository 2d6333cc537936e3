package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/frisk/frisk/internal/core/result"
)

var errNoWorker = errors.New("no worker has answered")

// leftover is what lies on the server during a silence.
type leftover int

const (
	none    leftover = iota
	replies          // that the client's consumer does not bring
	orphans          // jobs that the workers' consumer is done with, since replicas can diverge
)

// So many checks in a row must find a leftover. For orphans, the workers have the first try.
const stuckChecks, orphanChecks = 3, 15

// watch ends waits that nothing else would. A job has no deadline of its own,
// since a long queue or a large file is no fault.
func (c *Client) watch() {
	patience := c.config.Patience
	tick := min(time.Second, patience/4)
	// Counting the checks, not the clock, forgives a client that was suspended.
	var absent time.Duration
	var stuck, orphaned int // checks that found each leftover, since the consumer last brought a reply
	var since time.Time     // when the run of orphans began
	for sleep(c.alive, tick) {
		c.mu.Lock()
		quiet := time.Since(c.heard) > tick
		c.mu.Unlock()
		began, wait := time.Now(), min(rollCallWait, patience)
		remedy, found := "", none
		if quiet {
			remedy, found = c.obstacle(wait)
		} else {
			stuck = 0
		}
		if found == replies {
			if stuck++; stuck >= stuckChecks {
				remedy = c.collect(stuck%(4*stuckChecks) == stuckChecks)
			}
		}
		if found != orphans {
			orphaned, since = 0, began
		} else if orphaned++; orphaned == orphanChecks {
			c.failLost(since)
			orphaned, since = 0, began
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

// obstacle says what keeps replies from coming, and what to do, or returns "" and what
// lies untouched on the server.
func (c *Client) obstacle(wait time.Duration) (remedy string, found leftover) {
	if !c.nc.IsConnected() {
		return "the NATS server at " + c.address + " is out of reach; bring it back", none
	}
	serves := func(r *reply) bool { return r.Trouble == "" && (c.set == "" || r.Set == c.set) }
	if answers := c.callRoll(c.alive, wait, serves); len(answers) == 0 {
		return "start a worker", none
	} else if !serves(answers[len(answers)-1]) {
		return cmp.Or(troubleIn(answers), "those with the rule set "+c.set+" have left") + "; see to that", none
	}
	// In this order, as a reply is stored before its job is removed.
	began := time.Now()
	idle, unreached := c.workersIdle(wait)
	queued, remedy := c.holds(wait, c.jobs, c.subject)
	if remedy != "" {
		return remedy, none
	}
	answered, remedy := c.holds(wait, c.results, resultSubject+c.id)
	switch {
	case remedy != "":
		return remedy, none
	case answered:
		return "", replies
	case !queued:
		c.failLost(began)
	case unreached != nil:
		return fmt.Sprintf("the workers' consumer is out of reach (%v); check the cluster's nodes", unreached), none
	case idle:
		return "", orphans
	}
	return "", none
}

// holds reports whether a stream has a message on a subject, or what to do if it cannot say.
func (c *Client) holds(wait time.Duration, stream jetstream.Stream, subject string) (held bool, remedy string) {
	ctx, cancel := context.WithTimeout(c.alive, wait)
	defer cancel()
	counts, err := c.subjects(ctx, stream, subject)
	if err != nil {
		return false, fmt.Sprintf("the stream %s is out of reach (%v); bring its node back, give it three replicas", stream.CachedInfo().Config.Name, err)
	}
	return len(counts) > 0, ""
}

// workersIdle reports whether the workers' consumer has no job, waiting or handed out.
// It fails only if a cluster is at fault, since a client need not be allowed to ask.
func (c *Client) workersIdle(wait time.Duration) (bool, error) {
	if !c.clustered() || errors.Is(c.nc.LastError(), nats.ErrPermissionViolation) {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(c.alive, wait)
	defer cancel()
	consumer, err := c.jobs.Consumer(ctx, consumerOf(c.set))
	if err == nil {
		return consumer.CachedInfo().NumPending == 0 && consumer.CachedInfo().NumAckPending == 0, nil
	} else if isLeaderless(err) {
		return false, err
	}
	return false, nil
}

// collect reads the replies straight from their stream, since the death of a node can leave
// a consumer silent for good. With replace, it makes the consumer anew.
func (c *Client) collect(replace bool) (remedy string) {
	ctx, cancel := context.WithTimeout(c.alive, ackWait)
	defer cancel()
	read := 0
	stream, err := c.js.Stream(ctx, resultStream)
	for next := uint64(1); err == nil; {
		var msg *jetstream.RawStreamMsg
		if msg, err = stream.GetMsg(ctx, next, jetstream.WithGetMsgSubject(resultSubject+c.id)); err == nil {
			c.deliver(decodeReply(msg.Data))
			_ = stream.DeleteMsg(ctx, msg.Sequence) // or it is read again, and dropped
			next, read = msg.Sequence+1, read+1
		}
	}
	if read == 0 && !errors.Is(err, jetstream.ErrMsgNotFound) {
		return fmt.Sprintf("the results in %s cannot be read (%v); check its nodes", resultStream, err)
	}
	if replace && read > 0 {
		c.log.Warn(replacingSilent, "stream", resultStream)
		deleting, cancel := context.WithTimeout(c.alive, checkEvery)
		defer cancel()
		_ = stream.DeleteConsumer(deleting, c.id)
		_, _ = c.replyConsumer(c.alive) // at once, since workers take its absence for the client's
	}
	return ""
}

// failLost answers the jobs that the server will not hand out again: they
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

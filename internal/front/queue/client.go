package queue

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/core/scan"
	"github.com/frisk/frisk/internal/core/stage"
)

const (
	defaultWindow = 256
	// maxStaged bounds the copies on the client's disk, and maxStored the bytes
	// that it has on the server. A larger file goes by itself.
	maxStaged = 4
	maxStored = 4 << 30
	// consumerExpiry removes the consumer of a client that was killed.
	consumerExpiry = 5 * time.Minute
	closeWait      = 10 * time.Second
)

// ClientConfig says how a Client uses the queue.
type ClientConfig struct {
	Server Server
	// Window is the most files in flight; 0 means 256.
	Window int
	// Patience is how long a scan lasts with no worker in reach.
	Patience time.Duration
	// Set is the rule set that the workers must have, or "" for the newest.
	Set string
	Log *slog.Logger
}

// Client scans files on the workers. It is safe for concurrent use.
type Client struct {
	*link
	config         ClientConfig
	id             string
	set            string // "" if the workers are of the first release
	subject        string // of its jobs
	asking         *nats.Subscription
	giving         errgroup.Group
	run            *stage.Dir
	jobs, results  jetstream.Stream
	staged, stored *semaphore.Weighted
	lastJob        atomic.Uint64
	// alive ends, with the cause, when no more replies can be expected.
	alive  context.Context
	giveUp context.CancelCauseFunc

	mu      sync.Mutex
	pending map[string]*ticket
	heard   time.Time // when the consumer last brought a reply
	plugins roster
	idle    []result.Plugin // from the roll call, for a scan that gets no reply
}

// ticket is a job that awaits its reply.
type ticket struct {
	reply  chan *reply
	queued time.Time // zero until the server has it
	input  scan.Input
	limit  int64 // on a neighbour's size
}

// Dial fails quickly if there is no server, no JetStream or no worker.
func Dial(ctx context.Context, config ClientConfig) (*Client, error) {
	l, err := connect(ctx, config.Server, "frisk scan", config.Patience, config.Log)
	if err != nil {
		return nil, err
	}
	c := &Client{
		link: l, config: config, id: rand.Text(), pending: map[string]*ticket{},
		staged: semaphore.NewWeighted(maxStaged), stored: semaphore.NewWeighted(maxStored),
	}
	replies := feed{link: l, renew: c.replyConsumer, checked: time.Now()}
	if err = c.findWorkers(ctx); err == nil {
		err = c.outlastElection(ctx, func(ctx context.Context) (err error) {
			if err = c.findQueue(ctx); err == nil {
				replies.consumer, err = c.replyConsumer(ctx)
			}
			return err
		})
	}
	if err != nil {
		return nil, c.abandon(err)
	}
	if c.run, err = stage.NewDir(); err != nil {
		c.nc.Close()
		return nil, err
	}
	c.alive, c.giveUp = context.WithCancelCause(context.Background())
	c.giving.SetLimit(2 * maxStaged)
	if c.asking, err = c.nc.Subscribe(c.nc.NewInbox(), c.giveNeighbour); err != nil {
		c.Close()
		return nil, err
	}
	c.warnOfLoneReplicas(ctx)
	go c.watch()
	go func() {
		for c.alive.Err() == nil {
			replies.pull(c.alive, defaultWindow, c.receive)
		}
	}()
	return c, nil
}

func (c *Client) findQueue(ctx context.Context) (err error) {
	stream := jobStream
	if c.subject = jobSubject + c.id; c.set != "" {
		stream, c.subject = setStream, setSubject+c.set+"."+c.id
	}
	if c.jobs, err = c.js.Stream(ctx, stream); err != nil {
		return fmt.Errorf("stream %s: %w", stream, err)
	}
	if c.results, err = c.js.Stream(ctx, resultStream); err != nil {
		return fmt.Errorf("stream %s: %w", resultStream, err)
	}
	return c.openObjects(ctx)
}

func (c *Client) replyConsumer(ctx context.Context) (jetstream.Consumer, error) {
	return c.consumer(ctx, resultStream, jetstream.ConsumerConfig{
		Durable: c.id, FilterSubject: resultSubject + c.id, AckWait: ackWait / 2, InactiveThreshold: consumerExpiry,
	})
}

func (c *Client) receive(msg jetstream.Msg) {
	c.mu.Lock()
	c.heard = time.Now()
	c.mu.Unlock()
	c.deliver(decodeReply(msg.Data()))
	_ = msg.Ack() // if it is lost, the reply comes again and is dropped
}

// deliver keeps the first reply to each job.
func (c *Client) deliver(r *reply) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.pending[r.ID]; t != nil {
		delete(c.pending, r.ID)
		t.reply <- r
	}
}

// Workers is how many inputs to scan at once.
func (c *Client) Workers() int { return cmp.Or(c.config.Window, defaultWindow) }

// RuleSet names the plugins and rules of the workers that serve it.
func (c *Client) RuleSet() string { return c.set }

// RunRoot is the folder of staged files, which a walk must leave out.
func (c *Client) RunRoot() string { return c.run.Root }

// Plugins reports how the plugins fared, on all the workers that replied.
func (c *Client) Plugins(context.Context) []result.Plugin {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.plugins) == 0 {
		return c.idle
	}
	return c.plugins
}

// Close withdraws what is still queued. Scans must have returned.
func (c *Client) Close() {
	c.giveUp(nats.ErrConnectionClosed)
	ctx, cancel := context.WithTimeout(context.Background(), closeWait)
	defer cancel()
	// Whatever these miss expires.
	_ = c.asking.Unsubscribe()
	_ = drain(ctx, c.jobs, c.subject)
	_ = c.results.DeleteConsumer(ctx, c.id)
	_ = drain(ctx, c.results, resultSubject+c.id)
	c.sweep(ctx, c.id)
	c.nc.Close()
	_ = c.run.Close() // the next run sweeps what is left
}

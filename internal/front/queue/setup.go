package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
)

const wantedReplicas = 3

// The server's codes for errors that nats.go does not name.
const (
	codeNoPeers          jetstream.ErrorCode = 10005
	codeUnavailable      jetstream.ErrorCode = 10008
	codeNoLeader         jetstream.ErrorCode = 10009
	codeNoResources      jetstream.ErrorCode = 10023
	codeMaxBytesRequired jetstream.ErrorCode = 10113
	codeStreamOffline    jetstream.ErrorCode = 10118
	codeConsumerOffline  jetstream.ErrorCode = 10119
	codeNoReplicaLimits  jetstream.ErrorCode = 10120
)

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, api.ErrorCode)
}

func (c *link) clustered() bool { return c.nc.ConnectedClusterName() != "" }

// setUp makes what is missing on the server and returns the consumer of the jobs for any
// worker. What exists is left alone, so that an operator's replicas and limits last.
func (c *link) setUp(ctx context.Context) (jetstream.Consumer, error) {
	if err := cmp.Or(c.workQueue(ctx, jobStream, jobSubject+"*"), c.workQueue(ctx, resultStream, resultSubject+"*")); err != nil {
		return nil, err
	}
	_, err := c.js.ObjectStore(ctx, bucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		err = c.create(ctx, 5, func(replicas int, maxBytes int64) error {
			_, err := c.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: bucket, TTL: expiry, Replicas: replicas, MaxBytes: maxBytes})
			return err
		})
	}
	if err != nil {
		return nil, fmt.Errorf("object store %s: %w", bucket, err)
	}
	// No MaxDeliver: it would drop a job unanswered, and a killer's neighbours
	// with it. The workers count the tries; see retry.
	return c.consumer(ctx, jobStream, jetstream.ConsumerConfig{Durable: workerConsumer, AckWait: ackWait, MaxAckPending: -1})
}

// setUpSet is setUp for the jobs of one rule set. They wait as long for a silent worker as
// the operator has the others wait.
func (c *link) setUpSet(ctx context.Context, set string, like jetstream.Consumer) (jetstream.Consumer, error) {
	if err := c.workQueue(ctx, setStream, setSubject+"*.*"); err != nil {
		return nil, err
	}
	return c.consumer(ctx, setStream, jetstream.ConsumerConfig{
		Durable: consumerOf(set), FilterSubject: setSubject + set + ".*", AckWait: like.CachedInfo().Config.AckWait, MaxAckPending: -1, InactiveThreshold: expiry,
	})
}

// consumerOf names the consumer of a rule set's jobs, or for "" that of any worker's.
func consumerOf(set string) string {
	if set == "" {
		return workerConsumer
	}
	return "set-" + set
}

func (c *link) workQueue(ctx context.Context, name, subjects string) error {
	_, err := c.js.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		err = c.create(ctx, 1, func(replicas int, maxBytes int64) error {
			_, err := c.js.CreateStream(ctx, jetstream.StreamConfig{
				Name: name, Subjects: []string{subjects}, MaxAge: expiry, Replicas: replicas, MaxBytes: maxBytes,
				Retention: jetstream.WorkQueuePolicy, Discard: jetstream.DiscardNew,
			})
			return err
		})
	}
	if err != nil {
		return fmt.Errorf("stream %s: %w", name, err)
	}
	return nil
}

// create asks for three replicas where a cluster may have them. If the account wants a
// size, the stream takes so many tenths of its storage.
func (c *link) create(ctx context.Context, tenths int64, try func(replicas int, maxBytes int64) error) error {
	replicas, maxBytes := 1, int64(0)
	if c.clustered() {
		replicas = wantedReplicas
	}
	for sized := false; ; {
		switch err := try(replicas, maxBytes); {
		case hasCode(err, codeMaxBytesRequired) && !sized:
			sized = true
		case replicas > 1 && hasCode(err, codeNoPeers, codeNoResources, codeNoReplicaLimits):
			replicas = 1
		default:
			return err
		}
		if sized {
			account, err := c.js.AccountInfo(ctx)
			if err != nil {
				return err
			}
			maxBytes = share(account, replicas, tenths)
		}
	}
}

func share(account *jetstream.AccountInfo, replicas int, tenths int64) int64 {
	const unlimited = 10 << 30
	limits := account.Limits
	if tier, ok := account.Tiers[fmt.Sprint("R", replicas)]; ok {
		limits = tier.Limits
	}
	bytes := unlimited / 10 * tenths
	if limits.MaxStore > 0 {
		bytes = limits.MaxStore / int64(replicas) / 10 * tenths
	}
	if limits.StoreMaxStreamBytes > 0 {
		bytes = min(bytes, limits.StoreMaxStreamBytes)
	}
	return bytes
}

// warnOfLoneReplicas names the streams that one node of a cluster would take down.
func (c *link) warnOfLoneReplicas(ctx context.Context) {
	if !c.clustered() {
		return
	}
	for _, name := range []string{jobStream, setStream, resultStream, objectStream} {
		if stream, err := c.js.Stream(ctx, name); err == nil && stream.CachedInfo().Config.Replicas < wantedReplicas {
			c.log.Warn("losing one node would stop the queue", "stream", name, "replicas", stream.CachedInfo().Config.Replicas,
				"run", fmt.Sprintf("nats stream edit %s --replicas %d", name, wantedReplicas))
		}
	}
}

// consumer finds a durable consumer, or makes it.
func (c *link) consumer(ctx context.Context, stream string, config jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	consumer, err := c.js.Consumer(ctx, stream, config.Durable)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		consumer, err = c.js.CreateOrUpdateConsumer(ctx, stream, config)
	}
	if err != nil {
		return nil, fmt.Errorf("consumer of %s: %w", stream, err)
	}
	return consumer, nil
}

// Package queue spreads a scan over machines through NATS JetStream. A Client
// queues files, and a Worker hands them to its engine and queues the results.
// Delivery is at least once both ways, and the client keeps the first answer.
package queue

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// The names on the server are a stored format. Each subject but the last ends in a
// client's id. A job for one rule set has that set's id before it; any other is for any
// worker, as the first release's are.
const (
	jobStream      = "FRISK_JOBS"
	setStream      = "FRISK_SET_JOBS"
	resultStream   = "FRISK_RESULTS"
	bucket         = "frisk"
	objectStream   = "OBJ_" + bucket
	workerConsumer = "workers"
	jobSubject     = "frisk.jobs."
	setSubject     = "frisk.sets."
	resultSubject  = "frisk.results."
	rollCall       = "frisk.workers"
)

const (
	// expiry removes whatever a killed client or worker left behind.
	expiry = 24 * time.Hour
	// ackWait is how long a silent worker keeps a job.
	ackWait = 10 * time.Second
)

// drain deletes a subject's messages one by one. A purge by subject, which
// ObjectStore.Delete uses too, makes nats-server 2.9.10 skip other clients' jobs
// and never gives the bytes back to its storage limit.
func drain(ctx context.Context, stream jetstream.Stream, subject string) (failed error) {
	for sequence := uint64(1); ; {
		msg, err := stream.GetMsg(ctx, sequence, jetstream.WithGetMsgSubject(subject))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return failed
		} else if err != nil {
			return err
		}
		// Another may have deleted this one, which is no reason to leave the rest.
		failed = cmp.Or(failed, stream.DeleteMsg(ctx, msg.Sequence))
		sequence = msg.Sequence + 1
	}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

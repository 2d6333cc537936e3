package queue

import (
	"cmp"
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// pullWait bounds one request for messages, and so the time to stop.
	pullWait   = time.Second
	checkEvery = 2 * time.Second
	// maxSilence outlasts an election, which takes up to 9 seconds.
	maxSilence = 10 * time.Second

	replacingSilent = "replacing a consumer that delivers nothing"
)

// feed pulls from a consumer, and replaces one that the death of a server has
// lost or broken. Either is as silent as an empty queue.
type feed struct {
	*link
	consumer jetstream.Consumer
	renew    func(context.Context) (jetstream.Consumer, error)
	checked  time.Time
	skipped  uint64    // the message that the last check found behind the consumer
	silent   time.Time // since when every check found messages waiting, and none handed out
}

// pull hands over up to most messages as they come.
func (f *feed) pull(ctx context.Context, most int, handle func(jetstream.Msg)) {
	batch, err := f.consumer.Fetch(most, jetstream.FetchMaxWait(pullWait))
	if err == nil {
		for msg := range batch.Messages() {
			f.silent = time.Time{}
			handle(msg)
		}
		err = batch.Error()
	}
	if err != nil {
		sleep(ctx, reconnectWait)
	}
	if time.Since(f.checked) > checkEvery && ctx.Err() == nil && f.nc.IsConnected() {
		f.check(ctx)
		f.checked = time.Now()
	}
}

// check replaces a consumer that has gone wrong. Failures wait for the next check.
func (f *feed) check(ctx context.Context) {
	was, skipped, silent := f.consumer.CachedInfo(), f.skipped, f.silent
	f.skipped, f.silent = 0, time.Time{}
	if f.refresh(ctx) {
		return
	}
	asking, cancel := context.WithTimeout(ctx, checkEvery)
	defer cancel()
	stream, err := f.js.Stream(asking, was.Stream)
	if err != nil || stream.CachedInfo().State.Msgs == 0 {
		return
	}
	held := f.count(asking, stream, cmp.Or(was.Config.FilterSubject, ">"))
	if held == 0 {
		return
	}
	now, err := stream.Consumer(asking, was.Name)
	if err == nil {
		info := now.CachedInfo()
		// Seen once, a message may only be on its way out.
		if f.skipped = passedOver(asking, stream, info); f.skipped != 0 && f.skipped == skipped {
			f.replace(ctx, "replacing a consumer that skips messages")
			return
		}
		if info.Delivered.Consumer != was.Delivered.Consumer || !withholds(info, held) {
			return
		}
	}
	// One that gives no answer has lost its leader, although its stream has one.
	if f.silent = cmp.Or(silent, time.Now()); time.Since(f.silent) > maxSilence {
		f.replace(ctx, replacingSilent)
	}
}

// refresh reports whether the consumer has been made anew since it was last seen.
func (f *feed) refresh(ctx context.Context) (remade bool) {
	ctx, cancel := context.WithTimeout(ctx, checkEvery)
	defer cancel()
	created := f.consumer.CachedInfo().Created
	if consumer, err := f.renew(ctx); err == nil {
		f.consumer = consumer
	}
	return !f.consumer.CachedInfo().Created.Equal(created)
}

// passedOver returns a message that the consumer believes it is done with, or 0. A killed
// server can restart an emptied stream at a lower number than its consumers have reached,
// and they then skip what comes.
func passedOver(ctx context.Context, stream jetstream.Stream, info *jetstream.ConsumerInfo) uint64 {
	if stream.CachedInfo().State.FirstSeq > info.AckFloor.Stream {
		return 0
	}
	oldest, err := stream.GetMsg(ctx, 1, jetstream.WithGetMsgSubject(cmp.Or(info.Config.FilterSubject, ">")))
	if err != nil || oldest.Sequence > info.AckFloor.Stream {
		return 0
	}
	return oldest.Sequence
}

// withholds reports whether a consumer has handed out fewer messages than are held for it,
// with no setting of the operator's as the reason.
func withholds(info *jetstream.ConsumerInfo, held uint64) bool {
	most := info.Config.MaxAckPending
	return held > uint64(info.NumAckPending) && !info.Paused && (most <= 0 || info.NumAckPending < most)
}

// replace makes every message count as new, so those in flight are done twice.
func (f *feed) replace(ctx context.Context, why string) {
	info := f.consumer.CachedInfo()
	f.skipped, f.silent = 0, time.Time{}
	if f.refresh(ctx) || ctx.Err() != nil {
		return // another worker was first
	}
	f.log.Warn(why, "stream", info.Stream)
	deleting, cancel := context.WithTimeout(ctx, checkEvery)
	defer cancel()
	_ = f.js.DeleteConsumer(deleting, info.Stream, info.Name) // with no leader, it works but is not answered
	if info.Name == workerConsumer {
		// Even a worker that is stopping must not lose the operator's settings.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkEvery)
		defer cancel()
		_, _ = f.js.CreateOrUpdateConsumer(ctx, info.Stream, info.Config)
	}
	f.refresh(ctx)
}

package queue

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/core/scan"
	"github.com/frisk/frisk/internal/core/stage"
	"github.com/frisk/frisk/protocol"
)

const (
	// maxRetries is how often a job is tried again after its worker fell silent.
	maxRetries = 2
	// A job that workers hand back counts that in a header, so that it cannot go round for ever.
	returnsHeader = "Frisk-Returns"
	maxReturns    = 8
)

// handle acknowledges a job only once its reply is stored. vacate gives up its slot.
func (s *shift) handle(ctx context.Context, msg jetstream.Msg, beat time.Duration, vacate func()) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		for sleep(ctx, beat) {
			_ = msg.InProgress() // if these are lost, the job is done twice
		}
	}()
	client := msg.Subject()[strings.LastIndexByte(msg.Subject(), '.')+1:]
	j, refusal := decodeJob(msg.Data())
	r, tally := &reply{Problem: refusal}, ""
	switch meta, err := msg.Metadata(); {
	case refusal != nil:
	case err == nil && meta.NumDelivered == 1:
		s.floor.RLock()
		r = s.scan(ctx, j)
		s.floor.RUnlock()
	default:
		vacate()
		tally = client + "/" + j.ID + "/tries"
		r = s.retry(ctx, j, tally)
	}
	if ctx.Err() != nil {
		// A stop that could wait no longer is not the job's fault.
		parting, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		s.handBack(parting, msg)
		return
	}
	defer s.remove(ctx, tally)
	if s.isOwnFault(r) {
		// Not before this worker has stopped asking, or has given the others their turn.
		if vacate(); s.taking.Err() != nil {
			s.pulling.Wait()
		} else {
			sleep(ctx, pullWait)
		}
		if s.handBack(ctx, msg) {
			s.log.Warn("handed a job back", "name", j.Name)
			return
		}
	}
	r.envelope, r.Worker, r.Set = envelope{formatVersion, j.ID}, s.name, s.Set
	err := s.send(ctx, client, r)
	if err != nil && ctx.Err() == nil {
		r = &reply{envelope: r.envelope, presence: r.presence, Again: isLeaderless(err),
			Problem: problem(result.KindError, "the worker could not store the result: %v; check the NATS server's storage", err)}
		err = s.send(ctx, client, r)
	}
	switch {
	case ctx.Err() != nil:
		return
	case err != nil:
		s.log.Error("dropped a job whose result cannot be stored", "name", j.Name, "error", err) // its client will miss it
	case r.Problem != nil:
		s.log.Warn("not scanned", "name", j.Name, "reason", r.Problem.Message)
	default:
		s.log.Debug("scanned", "name", j.Name, "digest", j.Digest, "verdict", r.Artifacts[0].Verdict)
	}
	_ = msg.Ack() // if it is lost, the client drops the second reply
	s.remove(ctx, j.Object)
}

// isOwnFault reports whether another worker might do better with a job.
func (s *shift) isOwnFault(r *reply) bool {
	failed, full := r.Problem != nil || slices.ContainsFunc(r.Plugins, func(p result.Plugin) bool { return p.State == result.Failed }), false
	for _, a := range r.Artifacts {
		for _, p := range a.Problems {
			failed = failed || p.Cause == protocol.CauseFailure
			full = full || p.Kind == result.KindRead && strings.Contains(p.Message, stage.ErrNoRoom.Error())
		}
	}
	return (failed || s.hasOtherRules(r)) && !s.isFit() || full
}

// hasOtherRules reports whether a plugin has restarted with other rules than the shift began with.
func (s *shift) hasOtherRules(r *reply) bool {
	return slices.ContainsFunc(r.Plugins, func(p result.Plugin) bool {
		return p.RulesDigest != "" && p.RulesDigest != s.Digests[p.ID]
	})
}

// handBack queues a job anew. A refusal would count as a delivery that went unanswered.
func (s *shift) handBack(ctx context.Context, msg jetstream.Msg) bool {
	returns, _ := strconv.Atoi(msg.Headers().Get(returnsHeader))
	if returns >= maxReturns {
		return false
	}
	if _, err := s.publish(ctx, msg.Subject(), msg.Data(), nats.Header{returnsHeader: {strconv.Itoa(returns + 1)}}); err != nil {
		return false
	}
	_ = msg.Ack() // if it is lost, the job is done twice
	return true
}

// retry scans a job that a worker took before and never answered. Such jobs take turns,
// beside the others. Only one that was then in flight at another death runs alone, so
// that the next is surely its doing. Its tally counts the tries that began, where
// deliveries would also count the deaths that it only waited through.
func (s *shift) retry(ctx context.Context, j *job, tally string) *reply {
	s.retries.Lock()
	defer s.retries.Unlock()
	tries := 0
	err := s.get(ctx, tally, func(from io.Reader) error {
		text, err := io.ReadAll(from)
		tries, _ = strconv.Atoi(string(text))
		return err
	})
	if tries >= maxRetries {
		return &reply{Problem: problem(result.KindCrash, "%d workers died while scanning this file, so it was given up; see their logs", tries+1)}
	}
	alone, floor := tries == maxRetries-1, s.floor.RLocker()
	if alone {
		floor = &s.floor
	}
	floor.Lock()
	defer floor.Unlock()
	if err == nil || errors.Is(err, jetstream.ErrObjectNotFound) {
		s.remove(ctx, tally)
		text := strings.NewReader(strconv.Itoa(tries + 1))
		err = s.put(ctx, tally, text, text.Size())
	}
	if err != nil {
		return &reply{Again: true, Problem: problem(result.KindError, "the worker could not record another try: %v; check the NATS server's storage", err)}
	}
	s.log.Warn("trying an unanswered job again", "name", j.Name, "digest", j.Digest, "alone", alone)
	return s.scan(ctx, j)
}

func (s *shift) scan(ctx context.Context, j *job) *reply {
	var tree result.Tree
	in, around := scan.Input{Name: j.Name, Place: j.Place}, &faraway{link: s.link, job: j}
	if j.Ask != "" {
		in.Around = around
	}
	err := s.open(ctx, j.Object, j.content, func(from io.Reader) error {
		checked := verify(from, j)
		in.Reader = checked
		tree = s.Scan(ctx, in, &j.Policy)
		return checked.err
	})
	if failed := around.failed.Load(); failed != nil {
		err = *failed
	}
	switch {
	case errors.Is(err, errDigest):
		return &reply{Again: j.Object != "", Problem: problem(result.KindDigest, "%v", err)}
	case err != nil:
		return &reply{Again: true, Problem: problem(result.KindRead, "the worker could not fetch the file, or one beside it: %v; scan it again", err)}
	}
	return &reply{Artifacts: tree, Plugins: s.Plugins(tree)}
}

func (s *shift) send(ctx context.Context, client string, r *reply) error {
	data, err := encode(r)
	if err == nil && int64(len(data)) > s.inlineLimit() {
		if _, err := s.js.Consumer(ctx, resultStream, client); errors.Is(err, jetstream.ErrConsumerNotFound) {
			return nil // its client has left, and would never delete the object
		}
		// Two workers may answer one job, so each names an object of its own.
		pointer := reply{envelope: r.envelope, Object: client + "/" + r.ID + "/result-" + rand.Text()}
		if err = s.put(ctx, pointer.Object, bytes.NewReader(data), int64(len(data))); err == nil {
			data, err = encode(pointer)
		}
	}
	if err == nil {
		_, err = s.publish(ctx, resultSubject+client, data, nil)
	}
	return err
}

package daemon

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/core/scan"
	"github.com/frisk/frisk/internal/safetext"
	"github.com/frisk/frisk/protocol"
)

var (
	// ErrBusy is returned when the queue is full.
	ErrBusy = errors.New("the queue is full; try again, or raise --max-queue")
	// ErrTooLarge is returned for an upload past the size limit.
	ErrTooLarge = errors.New("over the size limit; raise --max-size")
)

// Front names a way in, for logs and metrics.
type Front string

// The front ends.
const (
	HTTP  Front = "http"
	Clamd Front = "clamd"
)

// Request is a place in the queue. It keeps one engine from start to end,
// whatever is reloaded meanwhile.
type Request struct {
	daemon *Daemon
	*generation
	front  Front
	client string
}

// Admit takes a place, waiting for one no longer than patience. The caller must
// call Done.
func (d *Daemon) Admit(front Front, client string, patience time.Duration) (*Request, error) {
	select {
	case d.places <- struct{}{}:
	default:
		select {
		case d.places <- struct{}{}:
		case <-time.After(patience):
			return nil, ErrBusy
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.current.requests.Add(1)
	return &Request{daemon: d, generation: d.current, front: front, client: client}, nil
}

// Load returns the requests in flight, the scans running, and the most that can run.
func (d *Daemon) Load() (inFlight, scanning, slots int) {
	return len(d.places), len(d.slots), cap(d.slots)
}

// Refused records a request that got no verdict. The reason is a metric's label.
func (d *Daemon) Refused(front Front, client, reason string, err error) {
	d.metrics.refused(front, reason)
	d.Log.Warn("refused", "front", front, "client", client, "reason", reason, "error", safetext.Line(safetext.Clip(err.Error(), 500)))
}

// Done gives the place back.
func (r *Request) Done() {
	r.requests.Done()
	<-r.daemon.places
}

// Plugins reports on the plugins that served this request.
func (r *Request) Plugins() []result.Plugin { return r.daemon.review(r.engine).Plugins() }

// Excludes reports whether the path below a folder that the client named is left out.
func (r *Request) Excludes(place string) bool { return r.daemon.review(r.engine).Excludes(place) }

// Closing returns the end of the request's report.
func (r *Request) Closing() result.Closing { return r.daemon.review(r.engine).Close(false) }

// Scanned is the outcome for one file.
type Scanned struct {
	Tree result.Tree
	// Verdict is that of a report on this file alone, so it is never skipped.
	Verdict result.Verdict
	// Findings are those that block, and Problem is the first cause of incomplete.
	Findings []result.Finding
	Problem  result.Problem
}

// Scan stages body, waits for a slot and scans. It fails, with no verdict, if
// body did or is too large. Calls may overlap. place is the file's path below a
// folder that the client named, or "".
func (r *Request) Scan(ctx context.Context, name, place string, body io.Reader) (*Scanned, error) {
	d := r.daemon
	u := &upload{ctx: ctx, body: body, room: d.Policy.Limits.FileBytes, slots: d.slots}
	defer u.release()
	tree := r.engine.Scan(ctx, scan.Input{Name: name, Reader: u}, &d.Policy)
	if u.failure != nil {
		return nil, u.failure
	}
	scanned := r.judge(d.review(r.engine).Judge(place, tree))
	var took time.Duration
	if !u.arrived.IsZero() {
		took = time.Since(u.arrived)
	}
	d.metrics.scanned(r.front, scanned.Verdict, tree[0].Size, took)
	r.log(ctx, scanned, took)
	return scanned, nil
}

func (r *Request) judge(tree result.Tree) *Scanned {
	scanned := &Scanned{Tree: tree}
	var summary result.Tally
	var problems []result.Problem
	for i := range tree {
		summary.Count(tree[i].Verdict)
		problems = append(problems, tree[i].Problems...)
		for _, f := range tree[i].Findings {
			if r.daemon.Policy.Blocks(&f) {
				scanned.Findings = append(scanned.Findings, f)
			}
		}
	}
	plugins := r.Plugins()
	if scanned.Verdict = summary.Verdict(plugins); scanned.Verdict == result.Incomplete {
		for _, p := range plugins {
			problems = append(problems, p.Problems...)
		}
		problems = slices.DeleteFunc(problems, func(p result.Problem) bool { return !result.IsOpen(p) })
		scanned.Problem = append(problems, result.Problem{Kind: result.KindPartial, Cause: protocol.CauseUnsupported, Message: "no detector examined this file"})[0]
	}
	return scanned
}

func (r *Request) log(ctx context.Context, scanned *Scanned, took time.Duration) {
	level := slog.LevelInfo
	if scanned.Verdict == result.Pass {
		level = slog.LevelDebug
	}
	if !r.daemon.Log.Enabled(ctx, level) {
		return
	}
	top := &scanned.Tree[0]
	attrs := []any{
		"front", r.front, "client", r.client, "name", safetext.Line(safetext.Clip(top.Path, 500)),
		"digest", top.Digest, "size", top.Size, "verdict", scanned.Verdict, "seconds", took.Seconds(),
	}
	if len(scanned.Findings) > 0 {
		attrs = append(attrs, "finding", safetext.Line(safetext.Clip(scanned.Findings[0].ID, 500)))
	} else if scanned.Verdict == result.Incomplete {
		attrs = append(attrs, "plugin", scanned.Problem.Plugin, "problem", safetext.Line(scanned.Problem.Message))
	}
	r.daemon.Log.Log(ctx, level, "scanned", attrs...)
}

// Lookup looks up values as scan.Engine.LookupAll does.
func (r *Request) Lookup(ctx context.Context, values []string, typ string, emit func(result.Indicator) error) error {
	return r.engine.LookupAll(ctx, values, typ, func(found result.Indicator) error {
		r.daemon.metrics.lookedUp(found.Verdict)
		return emit(found)
	})
}

// upload takes a scan slot when the engine has staged the last byte, so that a
// slow sender holds none.
type upload struct {
	ctx     context.Context
	body    io.Reader
	room    int64
	slots   chan struct{}
	holding bool
	arrived time.Time
	failure error
}

// errUpload stands in for the failure, which might wrap io.EOF and pass for an end.
var errUpload = errors.New("the upload failed")

func (u *upload) Read(p []byte) (int, error) {
	if u.holding {
		return 0, io.EOF
	}
	n, err := u.body.Read(p)
	if u.room -= int64(n); u.room < 0 {
		err = ErrTooLarge
	}
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a cut upload
		u.arrived = time.Now()
		select {
		case u.slots <- struct{}{}:
			u.holding = true
			return n, io.EOF
		case <-u.ctx.Done():
			err = u.ctx.Err()
		}
	}
	if u.failure = err; err != nil {
		return 0, errUpload
	}
	return n, nil
}

func (u *upload) release() {
	if u.holding {
		<-u.slots
	}
}

package daemon

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/core/scan"
	"github.com/frisk/frisk/internal/core/stage"
	"github.com/frisk/frisk/internal/safetext"
)

// ErrTooLarge is returned for an upload past the size limit.
var ErrTooLarge = errors.New("over the size limit; raise --max-size")

// Front names a way in, for logs and metrics.
type Front string

// The front ends.
const (
	HTTP  Front = "http"
	Clamd Front = "clamd"
)

// Caller is who asked for one scan.
type Caller struct {
	Front  Front
	Client string
	// ID is frisk's own, and cannot be guessed. RequestID is the client's, and only logged.
	ID, RequestID string
}

// NewCaller gives a scan its id.
func NewCaller(front Front, client string) Caller {
	return Caller{Front: front, Client: client, ID: rand.Text()}
}

func (c Caller) attrs(more ...any) []any {
	attrs := []any{"id", c.ID, "front", c.Front, "client", c.Client}
	if c.RequestID != "" {
		attrs = append(attrs, "request_id", c.RequestID)
	}
	return append(attrs, more...)
}

// Request is a place in the queue. It takes the engine of the moment when it first needs
// one, and keeps that whatever is reloaded afterwards.
type Request struct {
	daemon *Daemon
	ticket ticket
	bind   sync.Once
	bound  *generation
}

// Admit takes a place, waiting for one no longer than patience. interrupt must end a
// read of the upload. The caller must call Done.
func (d *Daemon) Admit(patience time.Duration, interrupt func()) (*Request, error) {
	if err := d.line.enter(patience); err != nil {
		return nil, err
	}
	if now := d.now(); !now.engine.HasFolder() {
		nudge(d.wake)
		select {
		case <-now.replaced:
		case <-d.Working.Done():
		case <-time.After(d.ClientTimeout):
		}
	}
	return &Request{daemon: d, ticket: ticket{interrupt: interrupt}}, nil
}

func (r *Request) generation() *generation {
	r.bind.Do(func() {
		r.daemon.mu.Lock()
		defer r.daemon.mu.Unlock()
		r.bound = r.daemon.current
		r.bound.requests.Add(1)
	})
	return r.bound
}

// Load returns the requests in flight, the scans running, and the most that can run.
func (d *Daemon) Load() (inFlight, scanning, slots int) {
	return d.line.inFlight(), len(d.slots), cap(d.slots)
}

// Refused records a request that got no verdict. The reason is a metric's label.
func (d *Daemon) Refused(c Caller, reason string, err error) {
	d.metrics.refused(c.Front, reason)
	d.Log.Warn("refused", c.attrs("reason", reason, "error", safetext.Line(safetext.Clip(err.Error(), 500)))...)
}

// Done gives the place back.
func (r *Request) Done() {
	if r.bound != nil {
		r.bound.requests.Done()
	}
	r.daemon.line.leave(&r.ticket)
}

// Plugins reports on the plugins that served this request.
func (r *Request) Plugins() []result.Plugin { return r.generation().review().Plugins() }

// Excludes reports whether the path below a folder that the client named is left out.
func (r *Request) Excludes(place string) bool { return r.generation().review().Excludes(place) }

// Lookup looks up values as scan.Engine.LookupAll does.
func (r *Request) Lookup(ctx context.Context, values []string, typ string, emit func(result.Indicator) error) error {
	return r.generation().engine.LookupAll(ctx, values, typ, func(found result.Indicator) error {
		r.daemon.metrics.lookedUp(found.Verdict)
		return emit(found)
	})
}

// Upload returns body with its reads timed, so that a slow one can give way in the queue.
func (r *Request) Upload(body io.Reader) io.Reader { return timedReader{r, body} }

type timedReader struct {
	*Request
	body io.Reader
}

func (t timedReader) Read(p []byte) (int, error) {
	return t.daemon.line.read(&t.ticket, func() (int, error) { return t.body.Read(p) })
}

// staged is an upload on disk, or why it is not.
type staged struct {
	run  *stage.Dir
	file *stage.File
	err  error
}

func (s staged) remove() {
	if s.file != nil {
		s.file.Remove()
	}
	_ = s.run.Close() // the next run sweeps what is left
}

// stage fails if body did, or is too large.
func (r *Request) stage(ctx context.Context, body io.Reader) (s staged, err error) {
	d := r.daemon
	d.mu.Lock()
	s.run = d.current.engine.HoldRun()
	d.mu.Unlock()
	u := &upload{body: body}
	defer context.AfterFunc(ctx, r.ticket.interrupt)()
	s.file, s.err = scan.Input{Reader: u}.Stage(ctx, s.run, &d.Policy, false)
	if err = u.failure; errors.Is(s.err, stage.ErrTooLarge) {
		err = ErrTooLarge
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		s.remove()
	}
	return s, err
}

type upload struct {
	body    io.Reader
	failure error
}

// errUpload stands in for the failure, which might wrap io.EOF and pass for an end.
var errUpload = errors.New("the upload failed")

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.body.Read(p)
	if err != nil && err != io.EOF { // a wrapped EOF is a cut upload
		u.failure, err = err, errUpload
	}
	return n, err
}

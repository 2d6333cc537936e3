// Package httpapi is the HTTP front end of frisk serve. openapi.json describes it.
package httpapi

import (
	"context"
	"crypto/tls"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/frisk/frisk/internal/front/daemon"
	"github.com/frisk/frisk/internal/safetext"
)

//go:embed openapi.json
var openAPI []byte

// idleTimeout outlasts the usual clients' own, so that they close first and
// never send into a closing connection.
const idleTimeout = 2 * time.Minute

// Options guard the API.
type Options struct {
	Token       *Token       // nil serves local programs only
	Certificate *Certificate // nil for plain HTTP
}

type server struct {
	*daemon.Daemon
	Options
	tcp bool
	// These are set in each request's own copy.
	caller daemon.Caller
	conn   net.Conn
}

type route struct {
	method, path string
	open         bool // needs no token
	handle       func(*server, http.ResponseWriter, *http.Request) error
}

var routes = []route{
	{http.MethodPost, "/v1/scan", false, (*server).scan},
	{http.MethodPost, "/v1/lookup", false, (*server).lookup},
	{http.MethodGet, reportsRoute + "{id}", false, (*server).report},
	{http.MethodGet, "/healthz", true, (*server).health},
	{http.MethodGet, "/readyz", true, (*server).ready},
	{http.MethodGet, "/metrics", false, (*server).metrics},
	{http.MethodGet, "/openapi.json", true, (*server).describe},
}

// Serve answers on l until ctx ends, and returns when the requests in flight have.
func Serve(ctx context.Context, l net.Listener, s *daemon.Daemon, o Options) error {
	h := &http.Server{
		Handler:     &server{Daemon: s, Options: o, tcp: l.Addr().Network() != "unix"},
		ReadTimeout: s.ClientTimeout, WriteTimeout: s.ClientTimeout, // bodies then move these on
		IdleTimeout: idleTimeout, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
		ConnState: track(s.NewConnections(daemon.HTTP)),
	}
	if o.Certificate != nil {
		l = tls.NewListener(l, &tls.Config{GetCertificate: o.Certificate.get, NextProtos: []string{"http/1.1"}})
	}
	failed := make(chan error, 1)
	go func() { failed <- h.Serve(l) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	// Replies still have a moment to say why, and then every read and write ends.
	defer context.AfterFunc(s.Working, func() { time.AfterFunc(time.Second, func() { _ = h.Close() }) })()
	return errors.Join(err, h.Shutdown(context.WithoutCancel(ctx)))
}

type connKey struct{}

// track relies on net/http reporting StateNew from its accept loop, and
// StateActive only once a request's headers are in.
func track(open *daemon.Connections) func(net.Conn, http.ConnState) {
	return func(conn net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			open.Add(conn)
		case http.StateActive:
			open.Begin(conn)
		case http.StateIdle:
			open.End(conn)
		case http.StateClosed, http.StateHijacked:
			open.Remove(conn)
		}
	}
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s = new(*s)
	s.caller, s.conn = daemon.NewCaller(daemon.HTTP, r.RemoteAddr), r.Context().Value(connKey{}).(net.Conn)
	w.Header().Set("X-Frisk-Scan-Id", s.caller.ID)
	if theirs := r.Header.Get("X-Request-Id"); theirs != "" {
		s.caller.RequestID = safetext.Line(safetext.Clip(theirs, 200))
		w.Header().Set("X-Request-Id", s.caller.RequestID)
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	if err := s.dispatch(w, r); err != nil {
		s.refuse(w, r, err)
	}
}

func (s *server) dispatch(w http.ResponseWriter, r *http.Request) error {
	for _, route := range routes {
		if before, _, open := strings.Cut(route.path, "{"); route.path != r.URL.Path && (!open || !strings.HasPrefix(r.URL.Path, before)) {
			continue
		}
		if r.Method != route.method && (r.Method != http.MethodHead || route.method != http.MethodGet) {
			w.Header().Set("Allow", route.method)
			return refusal{http.StatusMethodNotAllowed, fmt.Sprintf("%s takes %s", route.path, route.method)}
		}
		if !route.open {
			if err := s.authorize(r); err != nil {
				return err
			}
		}
		return route.handle(s, w, r)
	}
	return refusal{http.StatusNotFound, "no such route; see /openapi.json"}
}

// admit takes a place in the queue, and returns a context that lasts while the client waits.
func (s *server) admit(r *http.Request) (request *daemon.Request, ctx context.Context, done func(), err error) {
	if request, err = s.Admit(0, func() { _ = s.conn.SetReadDeadline(time.Now()) }); err != nil {
		return nil, nil, nil, err
	}
	ctx, leave := s.WhileConnected(s.conn)
	// From afar, a half-close cannot be told from a hang-up, and few HTTP clients do it.
	if !daemon.IsNear(s.conn) {
		context.AfterFunc(r.Context(), leave)
	}
	return request, ctx, func() { leave(); request.Done() }, nil
}

const reportsRoute = "/v1/reports/"

func (s *server) report(w http.ResponseWriter, r *http.Request) error {
	if s.Token == nil {
		return refusal{http.StatusForbidden, "reports can be fetched only from a server with a token; set --token-file"}
	}
	saved, err := s.Quarantine.Report(strings.TrimPrefix(r.URL.Path, reportsRoute))
	if err != nil {
		return refusal{http.StatusNotFound, "no report has this id; --quarantine keeps only those on refused files, and only for a time"}
	}
	defer saved.Close()
	if _, err := io.Copy(s.reply(w, "application/json"), saved); err != nil {
		s.abort(err)
	}
	return nil
}

func (s *server) health(w http.ResponseWriter, _ *http.Request) error {
	return s.send(w, "text/plain; charset=utf-8", []byte("ok\n"))
}

func (s *server) ready(w http.ResponseWriter, r *http.Request) error {
	if err := s.Ready(); err != nil {
		s.writeError(w, http.StatusServiceUnavailable, "not_ready", err.Error())
		return nil
	}
	return s.health(w, r)
}

func (s *server) metrics(w http.ResponseWriter, _ *http.Request) error {
	return s.send(w, "text/plain; version=0.0.4; charset=utf-8", s.Metrics())
}

func (s *server) describe(w http.ResponseWriter, _ *http.Request) error {
	return s.send(w, "application/json", openAPI)
}

func (s *server) send(w http.ResponseWriter, contentType string, body []byte) error {
	_, _ = s.reply(w, contentType).Write(body) // nobody is left to tell
	return nil
}

// body returns at most limit bytes of the request's body, at the client's pace.
func (s *server) body(w http.ResponseWriter, r *http.Request, limit int64) (io.Reader, error) {
	if coding := r.Header.Get("Content-Encoding"); coding != "" && !strings.EqualFold(coding, "identity") {
		return nil, refusal{http.StatusUnsupportedMediaType, "Content-Encoding is not supported; send the bytes as they are"}
	}
	if r.ContentLength > limit {
		return nil, daemon.ErrTooLarge
	}
	pace := daemon.Pace{Timeout: s.ClientTimeout, SetDeadline: http.NewResponseController(w).SetReadDeadline}
	return &pacedReader{body: http.MaxBytesReader(w, r.Body, limit), pace: pace}, nil
}

type pacedReader struct {
	body io.Reader
	pace daemon.Pace
}

func (r *pacedReader) Read(p []byte) (int, error) {
	n, err := r.pace.Do(r.body.Read, p)
	if errors.Is(err, io.EOF) {
		// net/http now reads on to see the client leave, and would take a time-out for that.
		_ = r.pace.SetDeadline(time.Time{})
	}
	return n, err
}

// reply returns the writer of a response's body.
func (s *server) reply(w http.ResponseWriter, contentType string) io.Writer {
	w.Header().Set("Content-Type", contentType)
	return &pacedWriter{body: w, pace: daemon.Pace{Timeout: s.ClientTimeout, SetDeadline: http.NewResponseController(w).SetWriteDeadline}}
}

type pacedWriter struct {
	body io.Writer
	pace daemon.Pace
}

func (w *pacedWriter) Write(p []byte) (int, error) { return w.pace.Write(w.body, p) }

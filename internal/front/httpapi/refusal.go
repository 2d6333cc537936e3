package httpapi

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json"

	"github.com/frisk/frisk/internal/front/daemon"
	"github.com/frisk/frisk/internal/safetext"
)

// refusal is an error that knows its status.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return r.message }

// codes name the statuses in error bodies, logs and metrics.
var codes = [...]struct {
	status int
	code   string
}{
	{http.StatusBadRequest, "bad_request"},
	{http.StatusUnauthorized, "unauthorized"},
	{http.StatusForbidden, "forbidden"},
	{http.StatusNotFound, "not_found"},
	{http.StatusMethodNotAllowed, "bad_method"},
	{http.StatusRequestTimeout, "timeout"},
	{http.StatusRequestEntityTooLarge, "too_large"},
	{http.StatusUnsupportedMediaType, "bad_encoding"},
	{http.StatusServiceUnavailable, "busy"},
}

func overLimit(err error) bool {
	_, over := errors.AsType[*http.MaxBytesError](err)
	return over || errors.Is(err, daemon.ErrTooLarge)
}

func (s *server) classify(err error) refusal {
	if r, ok := errors.AsType[refusal](err); ok {
		return r
	}
	switch {
	case errors.Is(err, daemon.ErrBusy), errors.Is(err, daemon.ErrStopped):
		return refusal{http.StatusServiceUnavailable, err.Error()}
	case overLimit(err):
		return refusal{http.StatusRequestEntityTooLarge,
			"the upload is over the limit of " + humanize.IBytes(uint64(s.Policy.Limits.FileBytes)) + "; raise --max-size"}
	case errors.Is(err, os.ErrDeadlineExceeded):
		return refusal{http.StatusRequestTimeout, "the body came too slowly; send it again, or raise --client-timeout"}
	case errors.Is(err, io.ErrUnexpectedEOF):
		return refusal{http.StatusBadRequest, "the body was cut short, or lacks its closing boundary; send it again"}
	}
	return refusal{http.StatusBadRequest, "the body cannot be read: " + err.Error()}
}

func (s *server) refuse(w http.ResponseWriter, r *http.Request, err error) {
	refused := s.classify(err)
	var code string
	for _, c := range codes {
		if c.status == refused.status {
			code = c.code
		}
	}
	if errors.Is(err, daemon.ErrHungUp) || errors.Is(err, context.Canceled) {
		s.Refused(s.caller, "hung_up", daemon.ErrHungUp)
		panic(http.ErrAbortHandler)
	}
	s.Refused(s.caller, code, refused)
	if r.ContentLength == 0 {
		s.writeError(w, refused.status, code, refused.message)
		return
	}
	// Answer at once. Then take the rest for a moment, since many clients read
	// nothing until they have sent it all, and would see only a broken pipe.
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex() // HTTP/1 always can
	w.Header().Set("Connection", "close")
	s.writeError(w, refused.status, code, refused.message)
	if control.Flush() == nil && refused.status != http.StatusRequestTimeout && control.SetReadDeadline(time.Now().Add(daemon.Linger)) == nil {
		_, _ = io.Copy(io.Discard, r.Body)
	}
}

func (s *server) writeError(w http.ResponseWriter, status int, code, message string) {
	switch status {
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	body, _ := json.Marshal(struct { // two valid strings cannot fail
		Code  string `json:"code"`
		Error string `json:"error"`
	}{code, safetext.Line(safetext.Clip(message, 500))})
	out := s.reply(w, "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)+1))
	w.WriteHeader(status)
	_, _ = out.Write(append(body, '\n')) // nobody is left to tell
}

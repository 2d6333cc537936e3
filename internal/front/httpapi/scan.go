package httpapi

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const (
	defaultName = "upload"
	maxParts    = 10_000
	// maxName bounds a name, which the path of every member repeats.
	maxName = 4096
	// formOverhead is the room for boundaries and fields, beyond the size limit.
	formOverhead = 4 << 20
)

func (s *server) scan(w http.ResponseWriter, r *http.Request) error {
	boundary, err := formBoundary(r.Header.Get("Content-Type"))
	if err != nil {
		return err
	}
	// URL.Query would drop a name that it cannot read, and names help to tell types.
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return refusal{http.StatusBadRequest, "the query cannot be read; percent-encode the name"}
	}
	limit := s.Policy.Limits.FileBytes
	if boundary != "" {
		limit += min(formOverhead, math.MaxInt64-limit)
	}
	body, err := s.body(w, r, limit)
	if err != nil {
		return err
	}
	request, ctx, done, err := s.admit(r)
	if err != nil {
		return err
	}
	defer done()
	body = request.Upload(body)
	files := request.Open(s.caller)

	// Nothing is sent until the whole body is in: a cut one gets no report.
	scans, members := 0, 0
	scanOne := func(ctx context.Context, name string, file io.Reader) error {
		if len(name) > maxName {
			return refusal{http.StatusBadRequest, fmt.Sprintf("a file's name is over %d bytes; send a shorter one", maxName)}
		}
		// The engine bounds each file's members, but a form holds all of its results.
		if most := s.Policy.Limits.Members; members > most {
			return refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("the form's archives hold over %d members; send several requests, or raise --max-members", most)}
		}
		scanned, err := files.Scan(ctx, cmp.Or(name, defaultName), "", file)
		if err == nil {
			scans, members = scans+1, members+len(scanned.Tree)-1
		}
		return err
	}
	if boundary == "" {
		err = scanOne(ctx, query.Get("name"), body)
	} else {
		err = eachFile(ctx, body, boundary, scanOne)
	}
	if files.Close(); err != nil {
		return err
	}
	if scans == 0 {
		return refusal{http.StatusBadRequest, "the form holds no file; send one with a file name, as in: curl -F file=@PATH"}
	}
	if err := files.Report(s.reply(w, "application/json")); err != nil {
		s.abort(err)
	}
	return nil
}

// abort breaks the connection, so that half a report cannot look like a whole.
func (s *server) abort(err error) {
	s.Refused(s.caller, "reply_failed", err)
	panic(http.ErrAbortHandler)
}

// formBoundary returns "" for a body that is not a form.
func formBoundary(contentType string) (string, error) {
	if kind, _, _ := strings.Cut(contentType, ";"); !strings.EqualFold(strings.TrimSpace(kind), "multipart/form-data") {
		return "", nil
	}
	if _, params, _ := mime.ParseMediaType(contentType); params["boundary"] != "" {
		return params["boundary"], nil
	}
	return "", refusal{http.StatusBadRequest, "the Content-Type has no valid boundary; let your HTTP library set that header"}
}

// eachFile visits the files of a form, and fails unless the form is whole.
func eachFile(ctx context.Context, body io.Reader, boundary string, visit func(context.Context, string, io.Reader) error) error {
	body = bufio.NewReaderSize(body, 64<<10) // the form is read 4 KiB at a time
	form := multipart.NewReader(&closedForm{body: body, closing: []byte("--" + boundary + "--")}, boundary)
	for range maxParts + 1 {
		part, err := form.NextRawPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a cut form
			// The body itself must end as its headers promised.
			_, err = io.Copy(io.Discard, body)
			return err
		}
		if err != nil {
			return err
		}
		name, file, err := fileOf(part)
		if err == nil && file != nil {
			err = visit(ctx, name, file)
		}
		if err != nil {
			return err
		}
	}
	return refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("the form has over %d parts; send several requests", maxParts)}
}

// fileOf returns no reader for a plain text field, or for the empty part that a
// browser sends when no file was chosen. In doubt, a part is a file.
func fileOf(part *multipart.Part) (name string, file io.Reader, err error) {
	if isField(part) {
		return "", nil, nil
	}
	_, params, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
	name = params["filename"]
	if coding := strings.ToLower(part.Header.Get("Content-Transfer-Encoding")); !slices.Contains([]string{"", "binary", "8bit", "7bit"}, coding) {
		return "", nil, refusal{http.StatusUnsupportedMediaType, "Content-Transfer-Encoding is not supported; send the bytes as they are"}
	}
	if name != "" {
		return name, part, nil
	}
	content := bufio.NewReader(part)
	if _, err := content.Peek(1); err == io.EOF {
		return "", nil, nil
	} else if err != nil {
		return "", nil, err
	}
	return params["name"], content, nil
}

// isField is true only of a part that no other parser would take for a file.
// Package mime drops what it cannot decode, such as a filename* in Latin-1.
func isField(part *multipart.Part) bool {
	dispositions := part.Header.Values("Content-Disposition")
	if len(dispositions) != 1 {
		return false
	}
	mentions := func(text string) int { return strings.Count(strings.ToLower(text), "filename") }
	_, params, err := mime.ParseMediaType(dispositions[0])
	if err != nil || mentions(dispositions[0]) != mentions(params["name"]) {
		return false
	}
	return !slices.ContainsFunc(part.Header.Values("Content-Type"), func(value string) bool {
		kind, _, _ := mime.ParseMediaType(value)
		return value != "" && kind != "text/plain"
	})
}

// closedForm ends in io.EOF only right after the closing boundary. Otherwise
// mime/multipart takes a form that stops within a part's headers for a whole one.
type closedForm struct {
	body          io.Reader
	closing, tail []byte
}

func (f *closedForm) Read(p []byte) (int, error) {
	n, err := f.body.Read(p)
	f.tail = append(f.tail, p[max(0, n-len(f.closing)):n]...)
	f.tail = slices.Delete(f.tail, 0, max(0, len(f.tail)-len(f.closing)))
	if err == io.EOF && !bytes.Equal(f.tail, f.closing) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/front/report"
	"github.com/frisk/frisk/internal/indicator"
)

const (
	maxLookupBytes = 16 << 20
	maxIndicators  = 100_000
	lookupExample  = `send {"indicators": ["example.com", {"type": "url", "value": "https://example.com/a"}]}`
)

// question is one indicator, written as a string or an object.
type question struct {
	Type  string `json:"type"`
	Value string `json:"value"`
}

type questions []question

// UnmarshalJSONFrom stops at the limit, before a long list has taken memory.
func (list *questions) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if open, err := d.ReadToken(); err != nil || open.Kind() != '[' {
		return cmp.Or[error](err, refusal{http.StatusBadRequest, "indicators must be a list; " + lookupExample})
	}
	for d.PeekKind() != ']' {
		if len(*list) == maxIndicators {
			return refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("the list has over %d indicators; send several requests", maxIndicators)}
		}
		var q question
		var target any = &q
		if d.PeekKind() == '"' {
			target = &q.Value
		}
		if err := json.UnmarshalDecode(d, target); err != nil {
			return err
		}
		*list = append(*list, q)
	}
	_, err := d.ReadToken()
	return err
}

func (s *server) lookup(w http.ResponseWriter, r *http.Request) error {
	request, ctx, done, err := s.admit(r)
	if err != nil {
		return err
	}
	defer done()
	var text []byte
	body, err := s.body(w, r, maxLookupBytes)
	if err == nil {
		text, err = io.ReadAll(transform.NewReader(request.Upload(body), unicode.BOMOverride(transform.Nop)))
	}
	if overLimit(err) {
		return refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("the list is over %d MiB; send several requests", maxLookupBytes>>20)}
	} else if err != nil {
		return err
	}
	list, err := parseQuestions(text)
	if err != nil {
		return err
	}
	out := report.NewLookup(s.reply(w, "application/json"), report.Options{Format: "json"})
	for len(list) > 0 && err == nil {
		var values []string
		typ := list[0].Type
		for ; len(list) > 0 && list[0].Type == typ; list = list[1:] {
			values = append(values, list[0].Value)
		}
		err = request.Lookup(ctx, values, typ, out.Add)
	}
	if err == nil {
		_, err = out.Finish(result.Closing{Plugins: request.Plugins()})
	}
	if err != nil {
		s.abort(err)
	}
	return nil
}

// parseQuestions reads {"indicators": LIST}, or the list alone.
func parseQuestions(text []byte) (questions, error) {
	var asked struct {
		Indicators questions `json:"indicators"`
	}
	var target any = &asked
	if jsontext.Value(text).Kind() == '[' {
		target = &asked.Indicators
	}
	err := json.Unmarshal(text, target, json.RejectUnknownMembers(true))
	if refused, ok := errors.AsType[refusal](err); ok {
		return nil, refused
	} else if err != nil {
		return nil, refusal{http.StatusBadRequest, fmt.Sprintf("the body is not a list of indicators; %s (%v)", lookupExample, err)}
	}
	if len(asked.Indicators) == 0 {
		return nil, refusal{http.StatusBadRequest, "nothing to look up; " + lookupExample}
	}
	types := indicator.Types()
	for i := range asked.Indicators {
		q := &asked.Indicators[i]
		if q.Type = strings.ToLower(strings.TrimSpace(q.Type)); q.Type != "" && !slices.Contains(types, q.Type) {
			return nil, refusal{http.StatusBadRequest, fmt.Sprintf("indicator %d has an unknown type; leave it out, or choose from %s", i+1, strings.Join(types, ", "))}
		}
	}
	return asked.Indicators, nil
}

package report

import (
	"bufio"
	"bytes"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/safetext"
)

// jsonWriter writes a document piece by piece, so that no long list is ever
// whole in memory. Its first error stops all later writes.
type jsonWriter struct {
	out     *bufio.Writer
	options json.Options
	encoded bytes.Buffer
	err     error
}

func newJSONWriter(out *bufio.Writer) *jsonWriter {
	return &jsonWriter{out: out, options: json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))}
}

// value writes some punctuation, and then v.
func (w *jsonWriter) value(before string, v any) {
	w.raw(before)
	w.encode(v, 0)
}

func (w *jsonWriter) encode(v any, skip int) {
	if w.err != nil {
		return
	}
	w.encoded.Reset()
	if w.err = json.MarshalWrite(&w.encoded, v, w.options); w.err == nil {
		w.err = writeVisible(w.out, w.encoded.Bytes()[skip:])
	}
}

// item writes a list's element on a line of its own.
func (w *jsonWriter) item(index int, v any) {
	if index == 0 {
		w.value("\n", v)
	} else {
		w.value(",\n", v)
	}
}

func (w *jsonWriter) raw(s string) {
	if w.err == nil {
		_, w.err = w.out.WriteString(s)
	}
}

// writeVisible escapes what JSON allows in a string but a terminal acts on:
// DEL, the C1 controls, and invisible formatting such as bidi overrides.
func writeVisible(out *bufio.Writer, text []byte) error {
	start := 0
	for i := 0; i < len(text); {
		if text[i] < 0x7f {
			i++
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		if safetext.Hidden(r) {
			_, _ = out.Write(text[start:i]) // a bufio.Writer repeats its error
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(out, `\u%04x`, unit)
			}
			start = i + size
		}
		i += size
	}
	_, err := out.Write(text[start:])
	return err
}

// listJSON is the frame of both JSON reports: the schema, one long list, and
// then what is known only at the end.
type listJSON struct {
	*jsonWriter
	head  string
	items int
}

func newListJSON(out *bufio.Writer, key string) listJSON {
	return listJSON{jsonWriter: newJSONWriter(out), head: fmt.Sprintf(`{"schema":%d,%q:[`, result.Schema, key)}
}

func (l *listJSON) append(v any) {
	if l.items == 0 {
		l.raw(l.head)
	}
	l.item(l.items, v)
	l.items++
}

func (l *listJSON) end(o outcome, withSummary bool) error {
	if l.items == 0 {
		l.raw(l.head)
	}
	l.raw("\n" + `],"plugins":[`)
	for i := range o.Plugins {
		l.item(i, &o.Plugins[i])
	}
	l.raw("\n]")
	if withSummary {
		l.value(`,"summary":`, o.summary.Summary)
	}
	// The record's keys stand beside the verdict, so the opening brace is left off.
	l.raw(",")
	l.encode(struct {
		result.Record
		Verdict result.Verdict `json:"verdict"`
	}{o.Record, o.verdict}, 1)
	l.raw("\n")
	return l.err
}

type scanJSON struct{ listJSON }

func (s *scanJSON) add(tree result.Tree) error {
	for i := range tree {
		s.append(&tree[i])
	}
	return s.err
}

func (s *scanJSON) finish(o outcome) error { return s.end(o, true) }

type lookupJSON struct{ listJSON }

func (l *lookupJSON) add(indicator result.Indicator) error {
	l.append(&indicator)
	return l.err
}

func (l *lookupJSON) finish(o outcome) error { return l.end(o, false) }

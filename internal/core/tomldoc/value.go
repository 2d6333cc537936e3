package tomldoc

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/frisk/frisk/internal/core/units"
	"github.com/frisk/frisk/internal/safetext"
)

// Value is one entry of a document. An absent one reads as the zero value of
// any type; one of the wrong type does too, and sets the document's error.
type Value struct {
	Key  string // as the file spells it
	Name string // the dotted keys that lead to it
	Data any    // nil when absent

	doc *Doc
	at  *place
}

// Present reports whether the file has this entry.
func (v Value) Present() bool { return v.Data != nil }

// Line returns the line of v's key, counted from 1.
func (v Value) Line() int { return v.at.line }

// Fail records "FILE:LINE: NAME message" unless there is an earlier error.
func (v Value) Fail(format string, args ...any) {
	if v.doc.err == nil {
		v.doc.err = v.doc.errorAt(v.Line(), safetext.Clip(v.Name, 200)+" "+fmt.Sprintf(format, args...))
	}
}

// Err returns the first error of v's document.
func (v Value) Err() error { return v.doc.err }

func (v Value) want(kind string) {
	if v.Present() {
		v.Fail("is %s; it must be %s", describe(v.Data), kind)
	}
}

func describe(data any) string {
	switch data := data.(type) {
	case string:
		return fmt.Sprintf("the text %.80q", data)
	case int64, float64:
		return fmt.Sprint("the number ", data)
	case bool:
		return fmt.Sprint(data)
	case []any:
		return "a list"
	case map[string]any:
		return "a table"
	}
	return "a date or time"
}

// Text returns a string.
func (v Value) Text() string {
	text, ok := v.Data.(string)
	if !ok {
		v.want("text in quotes")
	}
	// Most text ends up in a path, an argument or the environment.
	if strings.ContainsRune(text, 0) {
		v.Fail("holds a NUL character; remove it")
	}
	return text
}

// Bool returns true or false.
func (v Value) Bool() bool {
	yes, ok := v.Data.(bool)
	if !ok {
		v.want("true or false, without quotes")
	}
	return yes
}

// Items returns the items of a list; any other value is a list of one.
func (v Value) Items() []Value {
	list, ok := v.Data.([]any)
	if !ok && v.Present() {
		return []Value{v}
	}
	items := make([]Value, len(list))
	for i, data := range list {
		items[i] = Value{Key: v.Key, Name: fmt.Sprintf("%s item %d", v.Name, i+1), Data: data, doc: v.doc, at: &place{line: v.Line()}}
		if len(v.at.items) == len(list) {
			items[i].at = v.at.items[i]
		}
	}
	return items
}

// Path returns an absolute path. A relative one starts at the file's folder,
// and ~ is the home folder.
func (v Value) Path() string { return v.Resolve(v.Text()) }

// Resolve is [Value.Path] for a path that is only a part of v.
func (v Value) Resolve(path string) string {
	switch {
	case path == "":
		v.Fail("has an empty path; name a file or folder")
	case path == "~" || strings.HasPrefix(path, "~/"):
		home, err := os.UserHomeDir()
		if err != nil || !filepath.IsAbs(home) {
			v.Fail("starts with ~ but $HOME names no folder; write the full path")
		}
		return filepath.Join(home, path[1:])
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	}
	return filepath.Join(filepath.Dir(v.doc.Path), path)
}

// Paths returns [Value.Path] of each item. It is never nil.
func (v Value) Paths() []string {
	paths := []string{}
	for _, item := range v.Items() {
		paths = append(paths, item.Path())
	}
	return paths
}

// Size returns a number of bytes, written bare or as [units.ParseSize] reads it.
func (v Value) Size() int64 {
	switch data := v.Data.(type) {
	case string:
		size, err := units.ParseSize(data)
		v.check(err)
		return size
	case int64:
		if data >= 0 {
			return data
		}
	}
	v.want(`a size such as "512MiB"`)
	return 0
}

// Duration returns a length of time, written as [units.ParseDuration] reads it.
func (v Value) Duration() time.Duration {
	text, ok := v.Data.(string)
	if !ok {
		v.want(`a length of time such as "30s" or "7d"`)
		return 0
	}
	duration, err := units.ParseDuration(text)
	v.check(err)
	return duration
}

// dateLayouts are the spellings in which day and month cannot be confused.
var dateLayouts = []string{"2006-1-2", "2006/1/2", "2006.1.2", "2 January 2006", "2 Jan 2006", "2-Jan-2006", "January 2, 2006", "Jan 2, 2006"}

// Day returns midnight UTC at the start of a date. A time of day is dropped.
func (v Value) Day() time.Time {
	var text string
	switch data := v.Data.(type) {
	case time.Time:
		text = data.Format(time.DateOnly)
	case toml.LocalDate, toml.LocalDateTime, string:
		text = strings.TrimSpace(fmt.Sprint(data))
	}
	if n := len(time.DateOnly); len(text) > n && text[4] == '-' && (text[n] == 'T' || text[n] == ' ') {
		text = text[:n]
	}
	for _, layout := range dateLayouts {
		if day, err := time.Parse(layout, text); err == nil {
			return day
		}
	}
	v.want("a date with the year first, such as 2027-03-01")
	return time.Time{}
}

// Rate returns a number of calls in a time, written as [units.ParseRate] reads it.
func (v Value) Rate() units.Rate {
	text, ok := v.Data.(string)
	if !ok {
		v.want(`a rate such as "5/s" or "4/min"`)
		return units.Rate{}
	}
	rate, err := units.ParseRate(text)
	v.check(err)
	return rate
}

func (v Value) check(err error) {
	if err != nil {
		v.Fail("is not valid: %v", err)
	}
}

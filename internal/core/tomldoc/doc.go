// Package tomldoc reads the TOML files that people write by hand. Keys match
// exactly, in snake_case or kebab-case, and every error names its line.
//
// go-toml parses and decodes them, and places syntax errors. This package adds
// what it lacks: the line of a valid key, a likely fix, and an edit that keeps
// the rest of the file. Its strict mode would not do: it needs a struct, ignores
// letter case and knows one spelling of a key.
//
// A [Doc] remembers its first error, so a caller reads all the values that it
// wants and checks [Doc.Err] once.
package tomldoc

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/frisk/frisk/internal/safetext"
)

const (
	maxSize = 256 << 10
	maxKeys = 5000 // the decoder's time grows with the square of this
)

// Doc is one parsed file.
type Doc struct {
	// Path is the file's absolute path.
	Path string

	saved []byte // the file's bytes
	text  []byte // the same as UTF-8, with no BOM
	root  Value
	err   error
}

// Read reads and parses a file.
func Read(path string) (*Doc, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse parses data as the content of the file at the absolute path.
func Parse(path string, data []byte) (*Doc, error) {
	d := &Doc{Path: path, saved: data}
	if len(data) > maxSize {
		return nil, d.errorAt(1, fmt.Sprintf("the file is over %d KiB; keep bulky data in a file of its own", maxSize>>10))
	}
	var err error
	if d.text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
		return nil, d.errorAt(1, err.Error()+"; save the file as UTF-8")
	}
	top, keys := locate(d.text)
	if keys > maxKeys {
		return nil, d.errorAt(1, fmt.Sprintf("the file has over %d keys; keep bulky data in a list or a file of its own", maxKeys))
	}
	table := map[string]any{}
	if err := toml.Unmarshal(d.text, &table); err != nil {
		return nil, d.syntaxError(err)
	}
	d.root = Value{Data: table, doc: d, at: top}
	return d, nil
}

// Digest returns the SHA-256 of the file as it is saved.
func (d *Doc) Digest() string { return fmt.Sprintf("sha256:%x", sha256.Sum256(d.saved)) }

// Root returns the top-level table.
func (d *Doc) Root() Value { return d.root }

// Err returns the first error that reading values has met.
func (d *Doc) Err() error { return d.err }

func (d *Doc) errorAt(line int, message string) error {
	return errors.New(safetext.Line(fmt.Sprintf("%s:%d: %s", d.Path, line, message)))
}

func (d *Doc) syntaxError(err error) error {
	line := 1
	if decode, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ = decode.Position()
	}
	var source []byte
	if lines := bytes.Split(d.text, []byte("\n")); line <= len(lines) {
		source = lines[line-1]
	}
	cause := safetext.Clip(strings.TrimPrefix(err.Error(), "toml: "), 200)
	return d.errorAt(line, cause+"; "+syntaxFix(cause, source))
}

// syntaxFix guesses the remedy from the parser's complaint and its line.
func syntaxFix(cause string, line []byte) string {
	switch {
	case strings.Contains(cause, "UTF-8"), bytes.IndexByte(line, 0) >= 0:
		return "save the file as UTF-8"
	case bytes.ContainsRune(bytes.TrimSuffix(line, []byte("\r")), '\r'):
		return "save the file with LF or CRLF line endings"
	case bytes.HasPrefix(line, []byte("```")):
		return "remove the Markdown fence"
	case strings.Contains(cause, "already"):
		return "keep only one"
	case strings.Contains(cause, "escape"):
		return "write backslashes inside 'single quotes'"
	case bytes.HasPrefix(bytes.TrimSpace(line), []byte("until")):
		return "write a date with the year first, such as 2027-03-01"
	case bytes.ContainsAny(line, "“”‘’\u00a0"):
		return "retype this line with straight quotes and plain spaces"
	}
	return `write key = "text", key = true, key = ["a", "b"] or [table]`
}

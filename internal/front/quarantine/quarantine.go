// Package quarantine keeps the bytes and the report of what a server refused, for its
// operator. Each entry is a folder named for the scan's id:
//
//	ID/entry.json    the format's version, the time, the client, and each file's name
//	ID/report.json   the JSON report
//	ID/file-N        the bytes, which nobody but the owner can read and nobody can run
package quarantine

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frisk/frisk/internal/core/stage"
)

const (
	formatVersion = 1
	entryFile     = "entry.json"
	reportFile    = "report.json"
	unfinished    = ".new-"
	// block is the least that a file or folder takes on disk.
	block = 4 << 10
)

// Entry describes one refusal. It is a stored format.
type Entry struct {
	Version   int       `json:"version"`
	ID        string    `json:"id"`
	Time      time.Time `json:"time"`
	Front     string    `json:"front"`
	Client    string    `json:"client"`
	RequestID string    `json:"request_id,omitempty"`
	Files     []File    `json:"files"`
}

// File is one refused file. Kept is its name in the entry's folder, or "" if it was too large.
type File struct {
	Name   string      `json:"name"`
	Digest string      `json:"digest"`
	Kept   string      `json:"kept,omitempty"`
	Staged *stage.File `json:"-"`
}

// Store is safe for concurrent use. A nil Store is empty.
type Store struct {
	dir      string
	maxBytes int64
	maxAge   time.Duration

	mu    sync.Mutex
	kept  []held // oldest first
	bytes int64  // with those being written
}

type held struct {
	id    string
	made  time.Time
	bytes int64
}

// Open makes the folder private. It never touches what else lies there.
func Open(dir string, maxBytes int64, maxAge time.Duration) (*Store, error) {
	if err := stage.MkdirPrivate(dir); err != nil {
		return nil, err
	}
	folders, err := os.ReadDir(dir)
	if err = errors.Join(err, os.Chmod(dir, 0o700)); err != nil {
		return nil, err
	}
	s := &Store{dir: dir, maxBytes: maxBytes, maxAge: maxAge}
	for _, folder := range folders {
		path := filepath.Join(dir, folder.Name())
		if id, cut := strings.CutPrefix(folder.Name(), unfinished); cut && isID(id) {
			_ = os.RemoveAll(path)
		} else if entry, err := os.Stat(filepath.Join(path, entryFile)); err == nil && isID(id) {
			h := held{id, entry.ModTime(), block}
			files, _ := os.ReadDir(path)
			for _, file := range files {
				if info, err := file.Info(); err == nil {
					h.bytes += onDisk(info.Size())
				}
			}
			s.kept, s.bytes = append(s.kept, h), s.bytes+h.bytes
		}
	}
	slices.SortFunc(s.kept, func(a, b held) int { return a.made.Compare(b.made) })
	s.Sweep()
	return s, nil
}

// isID knows the form of crypto/rand.Text.
func isID(name string) bool {
	return len(name) >= 26 && strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == ""
}

func onDisk(size int64) int64 { return (size + block - 1) / block * block }

// Sweep removes the entries that are too old, and the oldest of too many.
func (s *Store) Sweep() {
	if s != nil {
		s.reserve(0)
	}
}

func (s *Store) reserve(bytes int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.kept) > 0 && (s.bytes+bytes > s.maxBytes && bytes <= s.maxBytes || time.Since(s.kept[0].made) > s.maxAge) {
		_ = os.RemoveAll(filepath.Join(s.dir, s.kept[0].id))
		s.bytes, s.kept = s.bytes-s.kept[0].bytes, s.kept[1:]
	}
	if s.bytes+bytes > s.maxBytes {
		return false
	}
	s.bytes += bytes
	return true
}

// Bytes returns the disk space in use.
func (s *Store) Bytes() int64 {
	if s == nil {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bytes
}

// Keep stores an entry whole or not at all. A file that would not fit in the whole store
// is left out, and its report stays.
func (s *Store) Keep(e Entry, report func(io.Writer) error) error {
	var text bytes.Buffer
	if err := report(&text); err != nil {
		return err
	}
	e.Version, e.Time = formatVersion, time.Now().UTC()
	size := block + onDisk(int64(text.Len()))
	for i := range e.Files {
		size += onDisk(int64(len(e.Files[i].Name)))
	}
	size += block
	for i := range e.Files {
		f := &e.Files[i]
		if f.Digest = f.Staged.Digest; size+onDisk(f.Staged.Size) <= s.maxBytes {
			f.Kept, size = fmt.Sprint("file-", i+1), size+onDisk(f.Staged.Size)
		}
	}
	if !s.reserve(size) {
		return errors.New("there is no room; raise --quarantine-size")
	}
	draft := filepath.Join(s.dir, unfinished+e.ID)
	err := write(draft, &e, &text)
	if err == nil {
		err = os.Rename(draft, filepath.Join(s.dir, e.ID))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.bytes -= size
		return errors.Join(err, os.RemoveAll(draft))
	}
	s.kept = append(s.kept, held{e.ID, e.Time, size})
	return nil
}

func write(dir string, e *Entry, report io.Reader) error {
	put := func(name string, content io.Reader) error {
		f, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o400)
		if err != nil {
			return err
		}
		_, err = io.Copy(f, content)
		return errors.Join(err, f.Close())
	}
	entry, err := json.Marshal(e, jsontext.AllowInvalidUTF8(true))
	errs := []error{err, os.MkdirAll(dir, 0o700), put(entryFile, bytes.NewReader(entry)), put(reportFile, report)}
	for _, f := range e.Files {
		if f.Kept != "" {
			errs = append(errs, f.Staged.Reading(func(content *io.SectionReader) error { return put(f.Kept, content) }))
		}
	}
	return errors.Join(errs...)
}

// Report opens the report with an id. There is no such way to the bytes.
func (s *Store) Report(id string) (*os.File, error) {
	if s.Sweep(); s == nil || !isID(id) {
		return nil, fs.ErrNotExist
	}
	return os.Open(filepath.Join(s.dir, id, reportFile))
}

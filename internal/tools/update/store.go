package update

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/frisk/frisk/internal/convention"
)

// In a plugin's rule folder, a source is laid out like this:
//
//	NAME -> .update/NAME/current
//	.update/NAME/current -> data-123
//	.update/NAME/data-123/   one download, never changed, with its state file
//	.update/NAME/lock
//
// Only "current" is ever replaced, so a plugin that lists the rule folder cannot
// miss the source, and it reads one download whole (see rulefiles.Find).
const (
	hiddenDir     = ".update"
	currentLink   = "current"
	editionPrefix = "data-"
	stateVersion  = 1
	// grace is how long replaced data stays for plugins that are loading it.
	grace = 15 * time.Minute
)

// state describes one download. It is a stored format.
type state struct {
	Version      int      `json:"version"`
	Origin       string   `json:"origin"`
	ETag         string   `json:"etag,omitempty"`
	LastModified string   `json:"last_modified,omitempty"`
	Digest       string   `json:"digest"`
	Bytes        int64    `json:"bytes"` // of the files beside it
	Rules        int      `json:"rules"`
	LeftOut      []string `json:"left_out,omitempty"`
	// Confirmed is when the server last sent the data, or said that it had not changed.
	Confirmed time.Time `json:"confirmed,omitzero"`
}

// store is one source's folder, locked against other updates.
type store struct {
	link, dir string
	lock      *os.File
}

func linkTarget(name string) string { return filepath.Join(hiddenDir, name, currentLink) }

func openStore(ctx context.Context, ruleDir, name string, waiting func()) (*store, error) {
	s := &store{link: filepath.Join(ruleDir, name), dir: filepath.Join(ruleDir, hiddenDir, name)}
	if target, err := os.Readlink(s.link); target != linkTarget(name) && !errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Lstat(s.link); err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("%s was not made by frisk update; move it away, or rename the source", s.link)
	}
	err := os.MkdirAll(s.dir, 0o755)
	if err == nil {
		s.dir, err = filepath.EvalSymlinks(s.dir) // as the plugin will spell it
	}
	if err == nil {
		s.lock, err = os.OpenFile(filepath.Join(s.dir, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	}
	if err != nil {
		return nil, err
	}
	for first := true; ; first = false {
		if err = unix.Flock(int(s.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
			return s, nil
		}
		if errors.Is(err, unix.EWOULDBLOCK) {
			if first {
				waiting()
			}
			err = sleep(ctx, 100*time.Millisecond)
		}
		if err != nil {
			s.close()
			return nil, fmt.Errorf("locking %s: %w", s.dir, err)
		}
	}
}

func (s *store) close() { s.lock.Close() }

// state returns the zero state if the data in use is missing or damaged, so
// that it is downloaded again.
func (s *store) state() (state, error) {
	var st state
	path := filepath.Join(s.link, convention.SourceFile)
	content, _ := os.ReadFile(path)
	err := json.Unmarshal(content, &st)
	if st.Version > stateVersion {
		return state{}, fmt.Errorf("%s was written by a newer frisk; upgrade, or delete %s", path, s.dir)
	}
	if err == nil && st.Version == stateVersion && st.Bytes == size(s.link+"/") {
		return st, nil
	}
	return state{}, nil
}

func size(dir string) (total int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() && info.Name() != convention.SourceFile {
			total += info.Size()
		}
		return nil
	})
	return total
}

// newEdition makes the folder for a download, open to whoever can read the store.
func (s *store) newEdition() (string, error) {
	dir := filepath.Join(s.dir, fmt.Sprint(editionPrefix, time.Now().UnixNano()))
	return dir, os.Mkdir(dir, 0o755)
}

// confirm records that the data in use is still the server's latest. It leaves
// the data's own files alone, so that their indexes stay valid.
func (s *store) confirm(st state) error { return writeState(s.link, st) }

func writeState(dir string, st state) error {
	st.Confirmed = time.Now().UTC()
	content, err := json.Marshal(st, jsontext.Multiline(true))
	if err != nil {
		return err
	}
	path := filepath.Join(dir, convention.SourceFile)
	_ = os.Remove(path + ".new")
	if err := errors.Join(writeFile(path+".new", strings.NewReader(string(content)+"\n")), syncPath(path+".new")); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// install makes an edition the data in use, once all of it is on the disk.
func (s *store) install(edition string, st state) error {
	st.Bytes = size(edition)
	if err := errors.Join(writeState(edition, st), syncTree(edition)); err != nil {
		return err
	}
	current, next := filepath.Join(s.dir, currentLink), filepath.Join(s.dir, "next")
	_ = os.Chtimes(current, time.Time{}, time.Now()) // the old edition's grace begins
	_ = os.Remove(next)
	if err := os.Symlink(filepath.Base(edition), next); err != nil {
		return err
	}
	if err := os.Rename(next, current); err != nil {
		return err
	}
	if err := os.Symlink(linkTarget(filepath.Base(s.link)), s.link); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// prune removes the editions that were never finished, and those past their grace.
func (s *store) prune() {
	current, err := os.Readlink(filepath.Join(s.dir, currentLink))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return
	}
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || entry.Name() == current || !strings.HasPrefix(entry.Name(), editionPrefix) {
			continue
		}
		dir := filepath.Join(s.dir, entry.Name())
		if _, err := os.Stat(filepath.Join(dir, convention.SourceFile)); err != nil || time.Since(info.ModTime()) > grace {
			_ = os.RemoveAll(dir) // or the next update will
		}
	}
}

// Stored returns the names of the sources that have data in a rule folder.
func Stored(ruleDir string) (names []string) {
	entries, _ := os.ReadDir(ruleDir)
	for _, entry := range entries {
		if target, _ := os.Readlink(filepath.Join(ruleDir, entry.Name())); target == linkTarget(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names
}

// Paths returns all that a source keeps in a rule folder.
func Paths(ruleDir, name string) []string {
	return []string{filepath.Join(ruleDir, name), filepath.Join(ruleDir, hiddenDir, name)}
}

// writeFile never replaces a file.
func writeFile(path string, content io.Reader) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Close())
}

// syncTree syncs many files at once, so that the disk can commit them together.
func syncTree(root string) error {
	var syncs errgroup.Group
	syncs.SetLimit(64)
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		syncs.Go(func() error { return syncPath(path) })
		return err
	})
	return errors.Join(err, syncs.Wait())
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	// Some file systems cannot sync a folder.
	if err := f.Sync(); !errors.Is(err, unix.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

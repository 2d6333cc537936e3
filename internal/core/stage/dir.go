// Package stage holds the host's private copies of artifacts. It copies, hashes
// and sniffs bytes in one pass, and parses none of them.
package stage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/frisk/frisk/internal/xdg"
)

// Dir is one host's run folder: staged files, pinned programs, inboxes and
// scratch folders. It is locked while in use, so that a later run can tell that
// its owner died and sweep it.
type Dir struct {
	Root string // shared by this user's hosts, and hidden from plugins
	Path string

	lock *os.File
	last atomic.Int64
	// holders counts those beside its maker who must close it.
	holders atomic.Int32
}

const runPrefix = "run-"

// NewDir makes a run folder under $FRISK_RUN_DIR if that is set, and otherwise
// under the user's cache folder or, failing that, the temporary folder.
func NewDir() (*Dir, error) {
	own := "frisk-" + strconv.Itoa(os.Geteuid())
	roots := []string{xdg.Cache("run"), filepath.Join(os.TempDir(), own)}
	if named := os.Getenv("FRISK_RUN_DIR"); named != "" {
		roots = []string{filepath.Join(named, own)}
	}
	var errs []error
	for _, root := range roots {
		if root == "" {
			continue
		}
		d, err := newDir(root)
		if err == nil {
			return d, nil
		}
		errs = append(errs, err)
	}
	return nil, fmt.Errorf("no place for a run folder; set FRISK_RUN_DIR to a writable folder: %w", errors.Join(errs...))
}

func newDir(root string) (*Dir, error) {
	if err := MkdirPrivate(root); err != nil {
		return nil, err
	}
	root, err := filepath.Abs(root)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return nil, err
	}
	// The root's lock keeps a sweep from taking a folder that is not yet locked.
	rootLock, err := lock(root, syscall.LOCK_SH)
	if err != nil {
		return nil, err
	}
	d := &Dir{Root: root}
	if d.Path, err = os.MkdirTemp(root, runPrefix); err == nil {
		d.lock, err = lock(d.Path, syscall.LOCK_EX)
	}
	unlock(rootLock)
	if err != nil {
		return nil, errors.Join(err, RemoveAll(d.Path))
	}
	d.sweep()
	return d, nil
}

// MkdirPrivate makes a folder, and refuses one that another user controls.
func MkdirPrivate(path string) error {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	for _, stat := range []func(string) (fs.FileInfo, error){os.Lstat, os.Stat} {
		info, err := stat(path)
		if err != nil {
			return err
		}
		if int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || info.IsDir() && info.Mode()&0o022 != 0 {
			return fmt.Errorf("%s belongs to, or can be written by, another user", path)
		}
	}
	return nil
}

func lock(path string, how int) (*os.File, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), how); err != nil {
		f.Close()
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return f, nil
}

// unlock does not rely on close, as a child between fork and exec shares the lock.
func unlock(f *os.File) {
	_ = syscall.Flock(int(f.Fd()), syscall.LOCK_UN)
	f.Close()
}

// sweep removes the run folders of hosts that were killed.
func (d *Dir) sweep() {
	rootLock, err := lock(d.Root, syscall.LOCK_EX|syscall.LOCK_NB)
	if err != nil {
		return
	}
	var dead []*os.File
	entries, _ := os.ReadDir(d.Root)
	for _, entry := range entries {
		if entry.IsDir() && strings.HasPrefix(entry.Name(), runPrefix) {
			if f, err := lock(filepath.Join(d.Root, entry.Name()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
				dead = append(dead, f)
			}
		}
	}
	unlock(rootLock)
	for _, f := range dead {
		_ = RemoveAll(f.Name())
		unlock(f)
	}
}

// Name returns an ASCII file name that is new in this run.
func (d *Dir) Name(prefix string) string {
	return prefix + "-" + strconv.FormatInt(d.last.Add(1), 10)
}

// Mkdir makes a new folder in the run folder.
func (d *Dir) Mkdir(prefix string) (string, error) {
	path := filepath.Join(d.Path, d.Name(prefix))
	return path, os.Mkdir(path, 0o700)
}

// Hold keeps the folder until one more Close.
func (d *Dir) Hold() *Dir {
	d.holders.Add(1)
	return d
}

// Close removes the run folder, once nobody holds it.
func (d *Dir) Close() error {
	if d.holders.Add(-1) >= 0 {
		return nil
	}
	defer unlock(d.lock)
	return RemoveAll(d.Path)
}

// RemoveAll is os.RemoveAll for a tree in which a plugin may have made folders
// that their owner cannot list or change.
func RemoveAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}

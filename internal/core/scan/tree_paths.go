package scan

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/frisk/frisk/internal/core/stage"
	"github.com/frisk/frisk/internal/safetext"
)

// namedPaths is all that the user named for one batch. No plugin is shown anything else.
type namedPaths struct {
	followLinks bool
	resolved    func() map[string]bool
}

func newNamedPaths(b *Batch) *namedPaths {
	return &namedPaths{b.FollowLinks, sync.OnceValue(func() map[string]bool {
		set := map[string]bool{}
		for _, path := range b.Paths {
			if path != "-" {
				set[resolve(path)] = true
			}
		}
		return set
	})}
}

// pathTree is the neighbours of the files in one named folder, or of one named file.
type pathTree struct {
	*namedPaths
	root string // the folder, or the file's own, with links resolved
	lone bool
}

func (t *pathTree) Find(ctx context.Context, run *stage.Dir, limit int64, place, name string) (Neighbour, error) {
	opened, err := t.open(path.Dir(place) + "/" + name)
	if err != nil {
		return Neighbour{}, err
	}
	defer opened.Close()
	if info, err := opened.Stat(); err != nil || !info.IsDir() {
		file, err := run.TakeOpen(ctx, opened, limit)
		return Neighbour{File: file}, err
	}
	entries, err := opened.ReadDir(-1)
	names := make([]string, len(entries))
	for i, entry := range entries {
		if names[i] = safetext.UTF8(entry.Name()); entry.IsDir() {
			names[i] += "/"
		}
	}
	slices.Sort(names)
	return Neighbour{Entries: names}, err
}

// O_NONBLOCK, in case the name is a FIFO's.
const openFlags = os.O_RDONLY | syscall.O_NONBLOCK | syscall.O_NOCTTY

// open takes a path from the root, which is not cleaned: "link/.." is not ".".
func (t *pathTree) open(name string) (*os.File, error) {
	if !t.lone && filepath.IsLocal(name) {
		return t.openIn(t.root, name)
	}
	if strings.Contains("/"+strings.TrimLeft(name, "./")+"/", "/../") {
		return nil, ErrOutside // only a walk through folders that were not named could tell
	}
	target := filepath.Join(t.root, name)
	for above := target; ; above = filepath.Dir(above) {
		switch named := t.resolved()[above]; {
		case named && above == target:
			return os.OpenFile(target, openFlags, 0)
		case named:
			return t.openIn(above, target[len(above):])
		case above == "/":
			return nil, ErrOutside
		}
	}
}

func (t *pathTree) openIn(folder, name string) (*os.File, error) {
	if t.followLinks {
		return os.OpenFile(folder+"/"+name, openFlags, 0)
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	opened, err := root.OpenFile("./"+name, openFlags, 0)
	if _, isErrno := errors.AsType[syscall.Errno](err); err == nil || isErrno {
		return opened, err
	}
	// A root refuses every absolute link, though the walk follows one that stays inside.
	if inside, relErr := filepath.Rel(folder, resolve(folder+"/"+name)); relErr == nil && filepath.IsLocal(inside) {
		return root.OpenFile(inside, openFlags, 0)
	}
	return nil, &fs.PathError{Op: "open", Path: name, Err: ErrOutside}
}

package scan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/oserr"
	"github.com/frisk/frisk/internal/safetext"
)

// entry is one thing that a walk came upon: an Input to scan, something to list
// as skipped, or something that could not be read.
type entry struct {
	Input
	label   string // what globs see of it; "" for a stream
	size    int64
	skipped string // its content type
	err     error
}

type walker struct {
	*Batch
	yield     func(entry) bool
	all       *namedPaths
	tree      *pathTree // of the path being walked
	leaveOut  fs.FileInfo
	ancestors []fs.FileInfo
	followed  map[string]bool // folders reached through a link
	gathering bool            // the parts of an image, which are one file
}

// CheckPaths fails for a path that does not exist, before any work is done.
func CheckPaths(paths []string) error {
	stdin := false
	for _, path := range paths {
		if path == "-" {
			if stdin {
				return errors.New("- is named twice, and stdin can be read only once")
			}
			stdin = true
		} else if _, err := os.Stat(path); err != nil && !errors.Is(err, fs.ErrPermission) {
			return fmt.Errorf("%s: %w", path, oserr.Cause(err))
		}
	}
	return nil
}

// walk yields the batch's entries in a stable order: paths as given, and each
// folder by name. Once ctx ends, one entry stands for the rest of each path.
func (b *Batch) walk(ctx context.Context, yield func(entry)) {
	w := &walker{Batch: b, all: newNamedPaths(b), followed: map[string]bool{}}
	w.leaveOut, _ = os.Stat(b.LeaveOut)
	for _, path := range b.Paths {
		empty := true
		w.yield = func(e entry) bool {
			if empty = false; ctx.Err() != nil {
				return false
			}
			yield(e)
			return true
		}
		if ctx.Err() != nil || !w.named(path) {
			yield(entry{Input: Input{Name: path}, err: ctx.Err()})
		} else if empty && b.Policy.Strict && !w.tree.lone {
			yield(entry{Input: Input{Name: path}, err: errors.New("the folder has no files, so nothing was scanned")})
		}
	}
}

// named visits a path from the command line, following it if it is a link.
func (w *walker) named(path string) bool {
	if path == "-" {
		return w.yield(entry{Input: Input{Name: path, Reader: w.Stdin}})
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
	case info.IsDir():
		w.tree = &pathTree{namedPaths: w.all, root: resolve(path)}
		return w.visit(path, "", info)
	case info.Mode().IsRegular():
		folder, _ := filepath.Split(path)
		w.tree = &pathTree{namedPaths: w.all, root: resolve(folder), lone: true}
		return w.visit(path, "", info)
	case info.Mode()&fs.ModeNamedPipe != 0 && (path == "/dev/stdin" || strings.HasPrefix(path, "/dev/fd/")):
		// The shell's <(command): a pipe that is known to have a writer.
		return w.yield(entry{Input: Input{Name: path, Reader: &pipe{path: path}}})
	default:
		err = errors.New("not a regular file; to scan a stream, pipe it to: frisk scan -")
	}
	return w.yield(entry{Input: Input{Name: path}, err: err})
}

// visit takes the path to report and open, and the place beneath the named folder.
func (w *walker) visit(path, place string, info fs.FileInfo) bool {
	e := entry{Input: Input{Name: path, Around: w.tree, Place: place}, label: w.label(path, place)}
	switch {
	case !w.gathering && e.label != "." && (w.Review.Excludes(e.label) || place != "" && w.Review.IsBaseline(info)):
		w.Review.CountExcluded(countFiles(path, info))
		return true
	case info.Mode().IsRegular():
		e.Path, e.size = path, info.Size()
	case info.IsDir():
		return w.folder(path, place, info)
	case info.Mode()&fs.ModeSymlink != 0:
		return w.link(path, place)
	default:
		e.skipped = result.TypeSpecial
	}
	return w.yield(e)
}

// label is a file's path below the scanned root. For one that was named by itself, that
// root is the working folder, or else the file's own.
func (w *walker) label(path, place string) string {
	switch {
	case w.Policy.AsShell: // it is about to be run, whatever it is called
		return ""
	case !w.tree.lone:
		path = place
	case !filepath.IsLocal(path):
		below, err := filepath.Rel(resolve("."), filepath.Join(w.tree.root, filepath.Base(path)))
		if path = filepath.Base(path); err == nil && filepath.IsLocal(below) {
			path = below
		}
	}
	return safetext.UTF8(filepath.Clean(path))
}

func countFiles(path string, info fs.FileInfo) (files int) {
	if !info.IsDir() {
		return 1
	}
	_ = filepath.WalkDir(path, func(_ string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			files++
		}
		return nil
	})
	return files
}

func (w *walker) folder(path, place string, info fs.FileInfo) bool {
	same := func(other fs.FileInfo) bool { return os.SameFile(info, other) }
	if same(w.leaveOut) || slices.ContainsFunc(w.ancestors, same) {
		return true
	}
	w.ancestors = append(w.ancestors, info)
	defer func() { w.ancestors = w.ancestors[:len(w.ancestors)-1] }()
	entries, err := os.ReadDir(path)
	if err != nil && !w.yield(entry{Input: Input{Name: path}, label: w.label(path, place), err: err}) {
		return false
	}
	if parts, others := imageParts(path, entries); parts != nil {
		if entries = others; !w.image(path, place, parts) {
			return false
		}
	}
	return w.children(path, place, entries)
}

func (w *walker) children(path, place string, entries []fs.DirEntry) bool {
	for _, one := range entries {
		child := join(path, one.Name())
		if info, err := one.Info(); err != nil {
			if !w.yield(entry{Input: Input{Name: child}, label: w.label(child, filepath.Join(place, one.Name())), err: err}) {
				return false
			}
		} else if !w.visit(child, filepath.Join(place, one.Name()), info) {
			return false
		}
	}
	return true
}

// link stays inside the folder being walked unless told otherwise, because a
// link in an untrusted tree could hand any of the user's files to the plugins.
func (w *walker) link(path, place string) bool {
	target := resolve(path)
	info, err := os.Stat(target)
	relative, _ := filepath.Rel(w.tree.root, target)
	inside := filepath.IsLocal(relative)
	switch {
	case err != nil || !inside && !w.FollowLinks:
		return w.yield(entry{Input: Input{Name: path}, label: w.label(path, place), skipped: result.TypeSymlink})
	case info.IsDir() && (inside || w.followed[target]):
		return true // walked under its own name
	case info.IsDir():
		w.followed[target] = true
	}
	return w.visit(path, place, info)
}

// resolve returns path made absolute and free of links, or "".
func resolve(path string) string {
	if !filepath.IsAbs(path) {
		here, _ := os.Getwd()
		path = here + "/" + path
	}
	path, _ = filepath.EvalSymlinks(path)
	return path
}

// join does not clean dir, since "link/.." and "." are different folders.
func join(dir, name string) string {
	if dir == "." || dir == "./" {
		return name
	}
	return strings.TrimSuffix(dir, "/") + "/" + name
}

// pipe opens its path at the first read, and closes it at the end.
type pipe struct {
	path string
	file io.ReadCloser
}

func (p *pipe) Read(b []byte) (n int, err error) {
	if p.file == nil {
		file, err := os.Open(p.path)
		if err != nil {
			return 0, err
		}
		p.file = file
	}
	if n, err = p.file.Read(b); err != nil {
		p.file.Close()
	}
	return n, err
}

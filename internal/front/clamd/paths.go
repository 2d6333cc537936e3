package clamd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/frisk/frisk/internal/front/daemon"
	"github.com/frisk/frisk/internal/safetext"
)

const maxFolderDepth = 256

var (
	errOutside = errors.New("it is not beneath a --clamd-folder; add one, or use --fdpass or --stream")
	errTooDeep = errors.New("folders are nested too deeply; scan this one by its own path")
)

// Folder is a place whose files clients may name.
type Folder struct {
	path string
	// spellings are its path as given and with links resolved, as clamdscan sends it.
	spellings [][]string
}

// NewFolder checks that path is a folder.
func NewFolder(path string) (Folder, error) {
	if path == "" {
		return Folder{}, errors.New("the path is empty; name a folder")
	}
	given, err := filepath.Abs(path)
	if err != nil {
		return Folder{}, err
	}
	root, err := os.OpenRoot(given)
	if err != nil {
		return Folder{}, err
	}
	root.Close()
	resolved, err := filepath.EvalSymlinks(given)
	return Folder{path: resolved, spellings: [][]string{steps(given), steps(resolved)}}, err
}

// steps splits a path. It keeps "..", whose meaning depends on the links before it.
func steps(path string) []string {
	return slices.DeleteFunc(strings.Split(path, "/"), func(step string) bool { return step == "" || step == "." })
}

// locate opens the outermost folder that path lies in. The root refuses whatever
// leads out of it, by ".." or by a link.
func locate(folders []Folder, path string) (root *os.Root, relative string, err error) {
	asked, best, depth := steps(path), "", 0
	for _, folder := range folders {
		for _, prefix := range folder.spellings {
			if len(prefix) <= len(asked) && slices.Equal(prefix, asked[:len(prefix)]) && (best == "" || len(prefix) < depth) {
				best, depth = folder.path, len(prefix)
			}
		}
	}
	if best == "" || !filepath.IsAbs(path) {
		return nil, "", errOutside
	}
	root, err = os.OpenRoot(best)
	return root, strings.Join(append([]string{"."}, asked[depth:]...), "/"), err
}

// walk is one SCAN, CONTSCAN, MULTISCAN or ALLMATCHSCAN.
type walk struct {
	*conn
	cmd     command
	top     string
	request *daemon.Request
	root    *os.Root
	visited map[[2]uint64]bool // folders, since links can form loops
	room    chan struct{}
	running sync.WaitGroup
	done    atomic.Bool

	mu    sync.Mutex
	worst answer
}

func (c *conn) scanPath(cmd command, next func(bool)) {
	next(true)
	name := cmd.path
	if trimmed := strings.TrimRight(name, "/"); trimmed != "" {
		name = trimmed
	}
	w := &walk{conn: c, cmd: cmd, top: name, visited: map[[2]uint64]bool{}, worst: answer{name: name}}
	if err := w.run(name); err != nil {
		w.report(c.refusal(c.caller(), name, err))
	}
	// SCAN has exactly one reply. The others have sent all but an OK.
	if cmd.name == "SCAN" || w.worst.ok() {
		c.reply(cmd, w.worst.line())
	}
}

func (w *walk) run(name string) error {
	root, relative, err := locate(w.Folders, name)
	if err != nil {
		return err
	}
	defer root.Close()
	if w.request, err = w.admit(); err != nil {
		return err
	}
	defer w.request.Done()
	width := 1
	if w.cmd.name == "MULTISCAN" {
		_, _, width = w.Load()
	}
	w.root, w.room = root, make(chan struct{}, width)
	w.visit(name, relative, 0)
	w.running.Wait()
	return context.Cause(w.connected) // or what was not reached would be OK
}

func (w *walk) visit(name, relative string, depth int) {
	w.room <- struct{}{} // before anything is reported, which keeps the order
	if w.done.Load() || w.broken.Load() || w.connected.Err() != nil || w.request.Excludes(w.place(name)) {
		<-w.room
		return
	}
	file, info, err := w.open(relative)
	if err == nil && !info.IsDir() {
		w.running.Go(func() {
			w.scanFile(name, file)
			<-w.room
		})
		return
	}
	var entries []string
	if err == nil {
		entries, err = w.list(file, info, depth)
	}
	if err != nil {
		w.report(w.refusal(w.caller(), name, err))
	}
	<-w.room
	for _, entry := range entries {
		w.visit(strings.TrimSuffix(name, "/")+"/"+entry, relative+"/"+entry, depth+1)
	}
}

// place is a file's path below the folder that the client named.
func (w *walk) place(name string) string {
	return safetext.UTF8(strings.TrimPrefix(name[len(w.top):], "/"))
}

// open looks first, because merely opening a device can act on it.
func (w *walk) open(relative string) (*os.File, fs.FileInfo, error) {
	info, err := w.root.Stat(relative)
	if _, fromKernel := errors.AsType[syscall.Errno](err); err != nil && !fromKernel {
		return nil, nil, fmt.Errorf("%w: %w", errOutside, err)
	} else if err != nil {
		return nil, nil, err
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return nil, nil, errNotRegular
	}
	file, err := w.root.OpenFile(relative, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	return file, info, err
}

func (w *walk) list(folder *os.File, info fs.FileInfo, depth int) ([]string, error) {
	defer folder.Close()
	stat := info.Sys().(*syscall.Stat_t)
	id := [2]uint64{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is narrower on darwin
	if w.visited[id] {
		return nil, nil
	}
	if depth >= maxFolderDepth {
		return nil, errTooDeep
	}
	w.visited[id] = true
	entries, err := folder.Readdirnames(0)
	slices.Sort(entries)
	return entries, err
}

func (w *walk) scanFile(name string, file *os.File) {
	defer file.Close()
	if body, err := wholeFile(file); err != nil {
		w.report(w.refusal(w.caller(), name, err))
	} else {
		w.report(w.scan(w.request, name, w.place(name), body))
	}
}

func (w *walk) report(a answer) {
	if a.ok() {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.worst.ok() || len(a.found) > 0 {
		w.worst = a
	}
	if w.cmd.name == "SCAN" {
		w.done.Store(len(w.worst.found) > 0)
		return
	}
	w.reply(w.cmd, a.line())
	for w.cmd.name == "ALLMATCHSCAN" && len(a.found) > 1 {
		a.found = a.found[1:]
		w.reply(w.cmd, a.line())
	}
}

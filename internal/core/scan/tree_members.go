package scan

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/frisk/frisk/internal/core/stage"
	"github.com/frisk/frisk/protocol"
)

// maxHops is how many links one path may pass through, as on Linux.
const maxHops = 40

// memberTree is what one plugin unpacked from one container, as it would lie on disk.
type memberTree struct {
	members []*node
	links   []protocol.Link
	// renamed are files that an image has only under a hard link's name.
	renamed map[string]*node

	index   sync.Once // most containers are never asked about
	entries map[string]*memberEntry
}

type memberEntry struct {
	file   *node
	target string
	names  []string // of a folder
	// disputed marks a name that tools would resolve in different ways.
	disputed bool
}

var (
	errDisputed = errors.New("the container has several different members of that name")
	errCut      = errors.New("it could not be unpacked whole")
)

func rooted(name string) string { return path.Clean("/" + name) }

func (t *memberTree) build() {
	t.entries = map[string]*memberEntry{"/": {}}
	for _, member := range t.members {
		t.add(rooted(member.place), &memberEntry{file: member})
	}
	for _, link := range t.links {
		if link.Target != "" {
			t.add(rooted(link.Name), &memberEntry{target: link.Target})
		}
	}
	for name, member := range t.renamed {
		t.add(name, &memberEntry{file: member})
	}
	for _, e := range t.entries {
		slices.Sort(e.names)
	}
}

func (t *memberTree) add(name string, e *memberEntry) {
	if old := t.entries[name]; old != nil {
		same := old.target == e.target && (old.file == nil) == (e.file == nil)
		if same && e.file != nil {
			same = old.file.file != nil && e.file.file != nil && old.file.file.Digest == e.file.file.Digest
		}
		old.disputed = old.disputed || !same
		return
	}
	// A name may have thousands of folders, so this does not recurse.
	for entry := path.Base(name); ; entry = path.Base(name) + "/" {
		t.entries[name] = e
		name = name[:max(1, strings.LastIndexByte(name, '/'))]
		if folder := t.entries[name]; folder != nil {
			folder.names = append(folder.names, entry)
			folder.disputed = folder.disputed || folder.file != nil || folder.target != ""
			return
		}
		e = &memberEntry{names: []string{entry}}
	}
}

func (t *memberTree) Find(_ context.Context, _ *stage.Dir, _ int64, place, name string) (Neighbour, error) {
	e, err := t.follow(path.Dir(rooted(place)), name)
	switch {
	case err != nil:
		return Neighbour{}, err
	case e.file == nil:
		return Neighbour{Entries: e.names}, nil
	case e.file.file == nil || e.file.partial:
		return Neighbour{}, errCut
	}
	return Neighbour{File: e.file.file, borrowed: true}, nil
}

// follow returns what a path from a folder leads to.
func (t *memberTree) follow(at, name string) (*memberEntry, error) {
	t.index.Do(t.build)
	hops := 0
	for steps := strings.Split(name, "/"); len(steps) > 0; {
		step := steps[0]
		steps = steps[1:]
		if step == ".." && at == "/" {
			return nil, ErrOutside
		}
		next := path.Join(at, step)
		switch e := t.entries[next]; {
		case e == nil:
			return nil, fs.ErrNotExist
		case e.disputed:
			return nil, errDisputed
		case e.target != "":
			if hops++; hops > maxHops {
				return nil, syscall.ELOOP
			}
			if steps = append(strings.Split(e.target, "/"), steps...); e.target[0] == '/' {
				at = "/"
			}
		case e.file != nil && len(steps) > 0:
			return nil, syscall.ENOTDIR
		default:
			at = next
		}
	}
	return t.entries[at], nil
}

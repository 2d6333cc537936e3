package scan

import (
	"cmp"
	"context"
	"io"
	"path/filepath"
	"slices"
	"sync"

	"github.com/frisk/frisk/internal/core/gate"
	"github.com/frisk/frisk/internal/core/policy"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/safetext"
)

const (
	// groupSize entries are ordered by size together. A result waits for those
	// before it, so this also bounds the results in memory.
	groupSize = 8192
	// walkAhead groups may be listed before they are scanned, for the
	// progress bar's totals.
	walkAhead = 8
	// Files from this size go first, so that no core is left with one at the end.
	largeFile = 512 << 10
)

// Batch scans paths in parallel and delivers the results in a stable order.
type Batch struct {
	Paths       []string // files, folders, and - for Stdin
	Stdin       io.Reader
	FollowLinks bool
	LeaveOut    string // a folder not to walk
	Policy      *policy.Policy
	// Review, if set, leaves files out, and judges each result again.
	Review  *gate.Review
	Workers int
	// Scan is Engine.Scan, or its stand-in on another machine.
	Scan func(context.Context, Input, *policy.Policy) result.Tree
	// Emit gets each result, from one goroutine. Its error ends the batch.
	Emit func(result.Tree) error
	// Expect and Advance, if set, count files and bytes for a progress bar.
	Expect, Advance func(files int, bytes int64)
}

type task struct {
	entry
	done chan result.Tree
}

// weight guesses at the bytes to scan.
func (t *task) weight() int64 {
	switch filepath.Ext(t.Name) {
	case ".gz", ".tgz", ".bz2", ".xz", ".zst", ".zip", ".jar", ".7z":
		return 20 * t.size
	}
	return t.size
}

// Run returns when every result is emitted, or with Emit's error. Once ctx ends,
// whatever is left is emitted as incomplete, and Run returns ctx's error.
func (b *Batch) Run(ctx context.Context) (err error) {
	work, cancel := context.WithCancel(askingOnce(ctx))
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()

	listed, started := make(chan []*task, walkAhead), make(chan []*task)
	tasks := make(chan *task, 64)
	running.Go(func() { b.list(work, listed) })
	running.Go(func() { schedule(listed, started, tasks) })
	for range max(1, b.Workers) {
		running.Go(func() {
			for t := range tasks {
				t.done <- b.scan(work, t.entry)
			}
		})
	}
	emit := func(tree result.Tree) {
		if err == nil && tree != nil {
			if err = b.Emit(tree); err != nil {
				cancel()
			}
		}
	}
	for group := range started {
		for i, t := range group {
			emit(b.Review.Judge(t.label, <-t.done))
			group[i] = nil
		}
	}
	for _, tree := range b.Review.Held() {
		emit(tree)
	}
	return cmp.Or(err, ctx.Err())
}

func (b *Batch) list(ctx context.Context, listed chan<- []*task) {
	defer close(listed)
	var group []*task
	b.walk(ctx, func(e entry) {
		if b.Expect != nil {
			b.Expect(1, e.size)
		}
		if group = append(group, &task{entry: e}); len(group) == groupSize {
			listed <- group
			group = nil
		}
	})
	listed <- group
}

// schedule hands out each group, large files first, once the group before it is
// being emitted.
func schedule(listed <-chan []*task, started chan<- []*task, tasks chan<- *task) {
	defer close(tasks)
	defer close(started)
	for group := range listed {
		for _, t := range group {
			t.done = make(chan result.Tree, 1)
		}
		order := slices.SortedStableFunc(slices.Values(group), func(a, b *task) int {
			return cmp.Compare(max(b.weight(), largeFile), max(a.weight(), largeFile))
		})
		started <- group
		for _, t := range order {
			tasks <- t
		}
	}
}

func (b *Batch) scan(ctx context.Context, e entry) result.Tree {
	if b.Advance != nil {
		defer b.Advance(1, e.size)
	}
	switch {
	case e.err != nil || ctx.Err() != nil:
		return Unread(ctx, e.Name, cmp.Or(e.err, ctx.Err()), b.Policy)
	case e.skipped != "":
		n := &node{Artifact: result.Artifact{Path: safetext.UTF8(e.Name), ContentType: e.skipped, Types: []string{e.skipped}}}
		judge(b.Policy, n)
		return n.flatten(nil)
	case e.Reader != nil:
		e.Reader = Interruptible(ctx, e.Reader)
	}
	return b.Scan(ctx, e.Input, b.Policy)
}

// Interruptible returns r with reads that end when ctx does, which those of
// stdin and other inherited pipes would not.
func Interruptible(ctx context.Context, r io.Reader) io.Reader {
	out, in := io.Pipe()
	stop := context.AfterFunc(ctx, func() { in.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(in, r)
		in.CloseWithError(err)
		stop()
	}()
	return out
}

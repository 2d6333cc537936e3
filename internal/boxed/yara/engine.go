package yara

import (
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/frisk/frisk/internal/boxed/artifact"
	"github.com/frisk/frisk/protocol"
)

// Up to readLimit bytes, a read costs less than a mapping.
const readLimit = 512 << 10

type engine struct {
	lib *library
	set *ruleSet
	// lean is nil without a lean set. It is given up if it clears too few files.
	lean           *engine
	tries, repeats atomic.Int64

	mu   sync.Mutex
	idle []*scanner
}

func newEngine(lib *library, set *ruleSet) *engine {
	e := &engine{lib: lib, set: set}
	if set.Lean != nil {
		e.lean = &engine{lib: lib, set: set.Lean}
	}
	return e
}

var buffers = sync.Pool{New: func() any { return new([readLimit]byte) }}

func (e *engine) scan(ctx context.Context, data []byte, p *protocol.AnalyzeParams) (*protocol.AnalyzeResult, error) {
	if e.lean != nil && e.lean.set.serves(data) && e.repeats.Load() < 100+e.tries.Load()/3 {
		e.tries.Add(1)
		result, err := e.lean.scan(ctx, data, p)
		if err == nil && len(result.Findings)+len(result.Incomplete) == 0 {
			return result, err
		}
		e.repeats.Add(1)
	}
	s, err := e.take()
	if err != nil {
		return nil, err
	}
	defer e.release(s)
	result, err := s.scan(ctx, data, p)
	if err == nil {
		result.ShortName = !e.set.UsesPath
	}
	return result, err
}

func (e *engine) take() (*scanner, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if last := len(e.idle) - 1; last >= 0 {
		s := e.idle[last]
		e.idle = e.idle[:last]
		return s, nil
	}
	return newScanner(e.lib, e.set)
}

func (e *engine) release(s *scanner) {
	if s.spoiled {
		s.close()
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.idle = append(e.idle, s)
}

func (e *engine) analyze(ctx context.Context, p *protocol.AnalyzeParams) (*protocol.AnalyzeResult, error) {
	fd, size, err := artifact.Open(p.Artifact.Path)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	if size > readLimit {
		data, err := unix.Mmap(fd, 0, int(size), unix.PROT_READ, unix.MAP_SHARED)
		if err != nil {
			return nil, fmt.Errorf("mapping the artifact: %w", err)
		}
		defer func() { _ = unix.Munmap(data) }()
		defer shed(data)()
		return e.scan(ctx, data, p)
	}
	buffer := buffers.Get().(*[readLimit]byte)
	defer buffers.Put(buffer)
	data := buffer[:size]
	for done := 0; done < len(data); {
		n, err := unix.Read(fd, data[done:])
		if err == nil && n == 0 {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return nil, fmt.Errorf("reading the artifact: %w", err)
		}
		done += n
	}
	return e.scan(ctx, data, p)
}

// shed keeps dropping the pages of a large mapping until stop is called, since
// on tmpfs they count against the plugin's memory. One that is needed comes back.
func shed(data []byte) (stop func()) {
	if len(data) < 32<<20 {
		return func() {}
	}
	done := make(chan struct{})
	go func() {
		tick := time.NewTicker(20 * time.Millisecond)
		defer tick.Stop()
		for {
			select {
			case <-tick.C:
				_ = unix.Madvise(data, unix.MADV_DONTNEED)
			case <-done:
				return
			}
		}
	}()
	return func() { done <- struct{}{} }
}

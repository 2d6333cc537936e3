// Package frisk scans files from a Go program, with the same sandboxed plugins
// and the same verdicts as the frisk command. It needs no frisk binary.
//
// The built-in plugins are a separate import, since they are most of the size:
//
//	import _ "github.com/frisk/frisk/builtin"
//
// Accept a file only on [Pass] or [Warn]. What could not be read or fully scanned
// is no error: it is [Incomplete] in the report, with the cause.
package frisk

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/frisk/frisk/internal/convention"
	"github.com/frisk/frisk/internal/core/catalog"
	"github.com/frisk/frisk/internal/core/gate"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/core/scan"
)

// ErrClosed is a call on a closed Scanner, or one that Close cut short.
var ErrClosed = errors.New("the scanner is closed")

// Scanner holds a set of running plugins. Open one and keep it: its methods are
// safe for concurrent use.
type Scanner struct {
	engine      *scan.Engine
	gate        *gate.Gate
	followLinks bool

	closing context.Context
	cancel  context.CancelFunc
	mu      sync.Mutex // orders the start of a call and Close
	calls   sync.WaitGroup
	stop    sync.Once
}

// Open reads the settings and starts the plugins. The context bounds the start
// alone; the plugins run until Close.
func Open(ctx context.Context, o *Options) (*Scanner, error) {
	s, err := open(ctx, cmp.Or(o, &Options{}))
	return s, rewordError(err)
}

func open(ctx context.Context, o *Options) (*Scanner, error) {
	chosen, err := o.settings()
	if err != nil {
		return nil, err
	}
	if !convention.Linked && (len(chosen.Only) == 0 || slices.ContainsFunc(chosen.Only, catalog.IsBuiltin)) {
		return nil, errors.New(`this program lacks the built-in plugins; import _ "github.com/frisk/frisk/builtin", or name your own in Options.Only`)
	}
	s := &Scanner{followLinks: chosen.FollowLinks}
	if s.gate, err = chosen.Gate(); err != nil {
		return nil, err
	}
	if s.engine, err = chosen.Open(nil); err != nil {
		return nil, err
	}
	s.engine.Preload()
	if err := s.engine.Check(ctx); err != nil {
		s.engine.Close()
		return nil, err
	}
	s.closing, s.cancel = context.WithCancel(context.Background())
	return s, nil
}

// Scan examines the bytes of r, and all that is packed in them. The name is for
// the report and for what a name says of a file's type; it is never opened.
//
// Scan fails only if ctx ends or the scanner is closed. Neither interrupts a Read
// that blocks, so give a network stream a deadline of its own.
func (s *Scanner) Scan(ctx context.Context, name string, r io.Reader) (*Report, error) {
	if r == nil {
		return nil, errors.New("frisk: Scan needs a reader")
	}
	var report *Report
	err := s.use(ctx, func(ctx context.Context) error {
		var tally result.Tally
		review := s.review(ctx)
		tree := review.Judge("", s.engine.Scan(ctx, scan.Input{Name: name, Reader: r}, &s.gate.Policy))
		if tree == nil {
			tree = review.Held()[0]
		}
		tally.Add(tree)
		report = newReport(&tally, review.Close(false))
		report.Artifacts = rewordTree(tree)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return report, nil
}

// ScanPaths examines files and folders. It also fails if a path does not exist.
func (s *Scanner) ScanPaths(ctx context.Context, paths ...string) (*Report, error) {
	var all []Artifact
	report, err := s.ScanEach(ctx, paths, func(file []Artifact) error {
		all = append(all, file...)
		return nil
	})
	if err == nil {
		report.Artifacts = all
	}
	return report, err
}

// ScanEach is ScanPaths for a tree too large to hold. It calls each for every
// file in turn, with that file and then its members, and returns a report with
// no Artifacts. An error from each ends the scan, and is returned.
func (s *Scanner) ScanEach(ctx context.Context, paths []string, each func(file []Artifact) error) (*Report, error) {
	if len(paths) == 0 {
		return nil, errors.New("nothing to scan; name files or folders")
	}
	paths = slices.Clone(paths)
	for i, path := range paths {
		if path == "-" { // a file like any other here
			paths[i] = "./-"
		}
	}
	if err := scan.CheckPaths(paths); err != nil {
		return nil, err
	}
	var report *Report
	err := s.use(ctx, func(ctx context.Context) error {
		var tally result.Tally
		batch := scan.Batch{
			Paths: paths, FollowLinks: s.followLinks, LeaveOut: s.engine.RunRoot(),
			Policy: &s.gate.Policy, Review: s.review(ctx), Workers: s.engine.Workers(), Scan: s.engine.Scan,
			Emit: func(tree result.Tree) error {
				if ctx.Err() != nil {
					return ctx.Err()
				}
				tally.Add(tree)
				return each(rewordTree(tree))
			},
		}
		err := batch.Run(ctx)
		if err == nil {
			report = newReport(&tally, batch.Review.Close(true))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return report, nil
}

// Lookup asks every intelligence plugin, those with the network too, about URLs,
// domains, addresses and hashes, which may be defanged. The results are in the
// order of the values. A listed value is [Block].
func (s *Scanner) Lookup(ctx context.Context, values ...string) ([]Indicator, error) {
	found := make([]Indicator, 0, len(values))
	err := s.use(ctx, func(ctx context.Context) error {
		return s.engine.LookupAll(ctx, values, "", func(one Indicator) error {
			one.Problems = rewordProblems(one.Problems)
			found = append(found, one)
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// Close ends the calls in flight, stops the plugins and removes their files. It
// waits for those calls, so do not call it from the function given to ScanEach.
func (s *Scanner) Close() error {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.stop.Do(func() {
		s.calls.Wait()
		s.engine.Close()
	})
	return nil
}

// use runs one call, in a context that Close ends too.
func (s *Scanner) use(ctx context.Context, call func(context.Context) error) error {
	s.mu.Lock()
	if s.closing.Err() != nil {
		s.mu.Unlock()
		return ErrClosed
	}
	s.calls.Add(1)
	s.mu.Unlock()
	defer s.calls.Done()

	own, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.closing, cancel)()
	err := call(own)
	if own.Err() != nil {
		return cmp.Or(ctx.Err(), ErrClosed)
	}
	return err
}

func (s *Scanner) review(ctx context.Context) *gate.Review {
	return s.gate.Begin(func() []Plugin { return s.engine.Plugins(ctx) })
}

func newReport(tally *result.Tally, c result.Closing) *Report {
	tally.Excluded = c.Excluded
	for i := range c.Notes {
		c.Notes[i] = reword(c.Notes[i])
	}
	return &Report{Schema: result.Schema, Plugins: rewordPlugins(c.Plugins), Summary: tally.Summary, Verdict: tally.Verdict(c.Plugins), Record: c.Record}
}

// Package report writes what a scan or look-up found: as text or HTML for people,
// and as JSON, SARIF or CycloneDX for programs. It also draws the progress bar.
//
// Names and messages come from hostile files, so every format escapes whatever
// a terminal would act on.
package report

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/frisk/frisk/internal/core/result"
)

// Options chooses a report's format. Color and Verbose apply to text only.
type Options struct {
	Format         string // one of [Formats]; text when empty
	Color, Verbose bool
	Version        string // frisk's own
}

// Formats lists the formats of a scan report. A look-up has the first two.
func Formats() []string { return []string{"text", "json", "sarif", "cyclonedx", "html"} }

// NeedsInventory reports whether a format lists every package.
func NeedsInventory(format string) bool { return format == "cyclonedx" }

// outcome is what is known only once the job has ended.
type outcome struct {
	verdict result.Verdict
	summary result.Tally
	result.Closing
}

// format writes one kind of report about items of type T.
type format[T any] interface {
	add(T) error
	finish(outcome) error
}

// stream is the part that all reports share: it counts verdicts, buffers the
// output and remembers the first error.
type stream[T any] struct {
	out     *bufio.Writer
	format  format[T]
	summary result.Tally
	err     error
}

func (s *stream[T]) add(item T) error {
	if s.err == nil {
		s.err = s.format.add(item)
	}
	return s.err
}

func (s *stream[T]) finish(c result.Closing) (result.Verdict, error) {
	verdict := s.summary.Verdict(c.Plugins)
	s.summary.Excluded = c.Excluded
	if s.err == nil {
		s.err = s.format.finish(outcome{verdict, s.summary, c})
	}
	if s.err == nil {
		s.err = s.out.Flush()
	}
	return verdict, s.err
}

// Scan is the report of one scan. It is not safe for concurrent use.
type Scan struct{ stream stream[result.Tree] }

// NewScan returns a report that writes to w, but not before Add or Finish.
func NewScan(w io.Writer, o Options) *Scan {
	s := stream[result.Tree]{out: bufio.NewWriter(w)}
	switch o.Format {
	case "", "text":
		s.format = newScanText(newPrinter(s.out, o))
	case "json":
		s.format = &scanJSON{newListJSON(s.out, "artifacts")}
	case "sarif":
		s.format = newSARIF(s.out, o.Version)
	case "cyclonedx":
		s.format = newBOM(s.out, o.Version)
	case "html":
		s.format = newPage(s.out)
	default:
		s.err = fmt.Errorf("unknown format %q; use one of: %s", o.Format, strings.Join(Formats(), ", "))
	}
	return &Scan{s}
}

// Add reports a top-level file and its members. Trees must come in their final
// order, and must not change afterwards. Output is buffered, so a write error
// may show only in a later call.
func (s *Scan) Add(tree result.Tree) error {
	s.stream.summary.Add(tree)
	return s.stream.add(tree)
}

// Finish ends the report. The verdict holds even when writing failed.
func (s *Scan) Finish(c result.Closing) (result.Verdict, error) { return s.stream.finish(c) }

// Lookup is the report of a run of look-ups. It is not safe for concurrent use.
type Lookup struct{ stream stream[result.Indicator] }

// NewLookup returns a report that writes to w, but not before Add or Finish.
func NewLookup(w io.Writer, o Options) *Lookup {
	s := stream[result.Indicator]{out: bufio.NewWriterSize(w, 32<<10)}
	switch o.Format {
	case "", "text":
		s.format = &lookupText{printer: newPrinter(s.out, o)}
	case "json":
		s.format = &lookupJSON{newListJSON(s.out, "indicators")}
	case "sarif":
		s.err = errors.New("SARIF describes files, so a look-up has none; use text or json")
	case "cyclonedx":
		s.err = errors.New("CycloneDX describes packages, so a look-up has none; use text or json")
	default:
		s.err = fmt.Errorf("unknown format %q; use text or json", o.Format)
	}
	return &Lookup{s}
}

// Add reports one value, as [Scan.Add] does a file.
func (l *Lookup) Add(indicator result.Indicator) error {
	l.stream.summary.Count(indicator.Verdict)
	return l.stream.add(indicator)
}

// Finish ends the report. The verdict holds even when writing failed.
func (l *Lookup) Finish(c result.Closing) (result.Verdict, error) { return l.stream.finish(c) }

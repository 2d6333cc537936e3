// Package evidence quotes the lines that findings point at. It only counts line
// breaks, so the host and the plugins both use it.
package evidence

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/frisk/frisk/protocol"
)

const (
	// Most is the longest that a quote can be.
	Most = 400
	// A longer line is cut to a window, which starts a little before the offset.
	window, lead = 240, 40
)

// Quote fills in the evidence of each location that has a line, in one pass over text.
func Quote(text *io.SectionReader, locations ...*protocol.Location) {
	slices.SortStableFunc(locations, func(a, b *protocol.Location) int { return cmp.Compare(a.Line, b.Line) })
	lines := bufio.NewReaderSize(io.NewSectionReader(text, 0, text.Size()), int(min(text.Size(), 64<<10)))
	current := line{text: text}
	for _, l := range locations {
		for current.number < l.Line {
			if !current.advance(lines) {
				return
			}
		}
		if l.Line > 0 {
			l.Evidence = current.quote(l.Offset)
		}
	}
}

// Line returns the quote of one line of text.
func Line(text []byte, number int) string {
	l := protocol.Location{Line: number}
	Quote(io.NewSectionReader(bytes.NewReader(text), 0, int64(len(text))), &l)
	return l.Evidence
}

// login is a password in a URL, which a report must not spread.
var login = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(://[\w.%+-]*:)[\w.%+~=-]+@`) })

type line struct {
	text       *io.SectionReader
	number     int
	start, end int64
	digest     []byte
}

func (l *line) advance(r *bufio.Reader) bool {
	l.number, l.start, l.digest = l.number+1, l.end, nil
	for {
		piece, err := r.ReadSlice('\n')
		if l.end += int64(len(piece)); !errors.Is(err, bufio.ErrBufferFull) {
			return l.end > l.start
		}
	}
}

// quote ends a line that it had to cut with a digest of the whole, so that a change
// beyond the window is still a change of evidence.
func (l *line) quote(offset int64) string {
	from := l.start
	if l.end-l.start > window && offset < l.end {
		from = max(l.start, min(offset-lead, l.end-window))
	}
	shown := make([]byte, min(window, l.end-from))
	n, _ := l.text.ReadAt(shown, from)
	// Dropping NULs makes the ASCII in UTF-16 readable.
	quote := strings.TrimSpace(strings.NewReplacer("\x00", "", "\ufeff", "", "\t", " ").Replace(strings.ToValidUTF8(string(shown[:n]), "?")))
	quote = login().ReplaceAllString(quote, "$1***@")
	if l.end-l.start <= window {
		return quote
	}
	if l.digest == nil {
		sum := sha256.New()
		_, _ = io.Copy(sum, io.NewSectionReader(l.text, l.start, l.end-l.start)) // a failure only makes it differ
		l.digest = sum.Sum(nil)
	}
	return fmt.Sprintf("%s ... (from a line of %d bytes, %x)", quote, l.end-l.start, l.digest[:12])
}

// Contacts returns a location that lists the addresses which the code around a finding
// contacts, if the finding is about the network and its own line names none. Otherwise
// a baseline would not notice a change of server on another line.
func Contacts(rule, line string, indicators []protocol.Indicator) []protocol.Location {
	var all []string
	for _, one := range indicators {
		if strings.Contains(line, one.Value) {
			return nil
		}
		all = append(all, one.Value)
	}
	if all == nil || !slices.ContainsFunc([]string{"run-", "-download", "send-", "reverse-shell", "report-host"}, func(part string) bool { return strings.Contains(rule, part) }) {
		return nil
	}
	slices.Sort(all)
	return []protocol.Location{{Evidence: Line([]byte("(it contacts "+strings.Join(slices.Compact(all), ", ")+")"), 1)}}
}

package daemon

import (
	"io"
	"slices"
	"time"
)

// paceBytes is what a client must send or take for each Timeout that it keeps
// the service waiting.
const paceBytes = 64 << 10

// Linger is for a refused client to finish sending and read why.
const Linger = 2 * time.Second

// Pace times out a client that stalls or trickles. Only time spent waiting for
// the client counts, so a busy service never blames it.
type Pace struct {
	Timeout     time.Duration
	SetDeadline func(time.Time) error
	// Lenient gives the client its whole time again for any byte, as clamd does.
	Lenient bool

	waited time.Duration
	moved  int
}

// Do runs one read or write under what is left of the client's time.
func (p *Pace) Do(transfer func([]byte) (int, error), data []byte) (int, error) {
	start := time.Now()
	// A connection that takes no deadline is closed, and the transfer will say so.
	_ = p.SetDeadline(start.Add(p.Timeout - p.waited))
	n, err := transfer(data)
	p.waited += time.Since(start)
	if p.moved += n; p.moved >= paceBytes || p.Lenient && n > 0 {
		p.Reset()
	}
	return n, err
}

// Write sends data in pieces, so that a long reply gets its time for each.
func (p *Pace) Write(w io.Writer, data []byte) (written int, err error) {
	for piece := range slices.Chunk(data, paceBytes) {
		n, err := p.Do(w.Write, piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

// Reset gives the client its whole time again.
func (p *Pace) Reset() { p.waited, p.moved = 0, 0 }

package daemon

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
)

// ErrBusy is returned when the queue is full.
var ErrBusy = errors.New("the queue is full; try again, or raise --max-queue")

var errDisplaced = fmt.Errorf("it was the slowest of too many slow uploads: %w", os.ErrDeadlineExceeded)

const (
	// An upload is slow once the service has waited this long for its bytes.
	slowAfter = 100 * time.Millisecond
	// asidePerPlace slow uploads may go on for each place, and at least leastAside. That
	// leaves connections for the newcomers who would displace them.
	asidePerPlace = connectionsPerPlace - 2
	leastAside    = leastConnections * asidePerPlace / connectionsPerPlace
)

// line is the places in the queue. When it is full, a slow upload gives its place to a
// newcomer and goes on aside. Cutting it off instead would have some clients send only
// the rest, and take the answer for the whole.
type line struct {
	places chan struct{}

	mu        sync.Mutex
	uploading map[*ticket]bool
	aside     int
}

// ticket is one request's part in the line. The line's lock guards it.
type ticket struct {
	aside, displaced bool
	interrupt        func()
	waited           time.Duration
	waiting          time.Time // since when, during a read
	received         int64
}

func newLine(places int) line {
	return line{places: make(chan struct{}, places), uploading: map[*ticket]bool{}}
}

func (t *ticket) delay() time.Duration {
	if t.waiting.IsZero() {
		return t.waited
	}
	return t.waited + time.Since(t.waiting)
}

func (t *ticket) pace() float64 { return float64(t.received) / t.delay().Seconds() }

// enter waits for a place no longer than patience, or than an upload takes to prove slow.
func (l *line) enter(patience time.Duration) error {
	select {
	case l.places <- struct{}{}:
		return nil
	default:
	}
	for began := time.Now(); ; {
		taken, hope := l.takeFromSlowest()
		if taken {
			return nil
		} else if waited := time.Since(began); waited >= patience && (!hope || waited > 2*slowAfter) {
			return ErrBusy
		}
		select {
		case l.places <- struct{}{}:
			return nil
		case <-time.After(slowAfter / 2):
		}
	}
}

func (l *line) takeFromSlowest() (taken, hope bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	slowest := map[bool]*ticket{} // by whether it is aside
	for t := range l.uploading {
		hope = hope || !t.aside
		if other := slowest[t.aside]; t.delay() >= slowAfter && (other == nil || t.pace() < other.pace()) {
			slowest[t.aside] = t
		}
	}
	if slowest[false] == nil {
		return false, hope
	}
	if l.aside >= max(leastAside, asidePerPlace*cap(l.places)) {
		last := slowest[true]
		if last == nil {
			return false, false
		}
		last.displaced = true
		last.interrupt()
		delete(l.uploading, last)
		l.aside--
	}
	slowest[false].aside = true
	l.aside++
	return true, true
}

// read notes the time that one read of an upload takes.
func (l *line) read(t *ticket, read func() (int, error)) (n int, err error) {
	l.mu.Lock()
	displaced := t.displaced
	if !displaced {
		t.waiting, l.uploading[t] = time.Now(), true
	}
	l.mu.Unlock()
	if displaced {
		return 0, errDisplaced
	}
	n, err = read()
	l.mu.Lock()
	defer l.mu.Unlock()
	t.waited, t.waiting, t.received = t.delay(), time.Time{}, t.received+int64(n)
	if delete(l.uploading, t); t.displaced {
		return 0, errDisplaced
	}
	return n, err
}

func (l *line) leave(t *ticket) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case !t.aside:
		<-l.places
	case !t.displaced:
		l.aside--
	}
}

func (l *line) inFlight() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.places) + l.aside
}

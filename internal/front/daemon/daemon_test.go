package daemon

import (
	"errors"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/frisk/frisk/internal/core/result"
)

func TestRegressions(t *testing.T) {
	plugin := func(state result.State, problems ...string) []result.Plugin {
		p := result.Plugin{ID: "yara", State: state}
		for _, message := range problems {
			p.Problems = append(p.Problems, result.Problem{Message: message})
		}
		return []result.Plugin{p}
	}
	for name, c := range map[string]struct {
		old, fresh []result.Plugin
		worse      bool
	}{
		"same problem":   {plugin(result.Ready, "a"), plugin(result.Ready, "a"), false},
		"fewer problems": {plugin(result.Ready, "a", "b"), plugin(result.Ready, "b"), false},
		"other problem":  {plugin(result.Ready, "a"), plugin(result.Ready, "b"), false},
		"first problem":  {plugin(result.Ready), plugin(result.Ready, "b"), true},
		"no start":       {plugin(result.Ready, "a"), plugin(result.Failed, "b"), true},
		"rules are gone": {plugin(result.Ready), plugin(result.Off), true},
		"still off":      {plugin(result.Off), plugin(result.Off), false},
		"new and broken": {nil, plugin(result.Ready, "a"), true},
	} {
		if err := regression(c.old, c.fresh[0]); (err != nil) != c.worse {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestPace(t *testing.T) {
	for name, c := range map[string]struct {
		size           int
		client, server time.Duration // each one's delay before a transfer
		timesOut       bool
	}{
		"steady client": {paceBytes / 2, 400 * time.Millisecond, 0, false},
		"trickle":       {1, 400 * time.Millisecond, 0, true},
		"busy server":   {1, 0, time.Hour, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			near, far := net.Pipe()
			defer near.Close()
			pace := Pace{Timeout: time.Second, SetDeadline: near.SetReadDeadline}
			var err error
			for i := 0; i < 10 && err == nil; i++ {
				time.Sleep(c.server)
				time.AfterFunc(c.client, func() { _, _ = far.Write(make([]byte, c.size)) })
				_, err = pace.Do(near.Read, make([]byte, c.size))
			}
			if (err != nil) != c.timesOut {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
}

func TestPaceGivesALongReplyTimeForEachPiece(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		const pieces = 10
		read := make(chan struct{})
		go func() {
			defer close(read)
			for err := error(nil); err == nil; {
				time.Sleep(400 * time.Millisecond)
				_, err = far.Read(make([]byte, paceBytes))
			}
		}()
		pace := Pace{Timeout: time.Second, SetDeadline: near.SetWriteDeadline}
		if n, err := pace.Write(near, make([]byte, pieces*paceBytes)); n != pieces*paceBytes || err != nil {
			t.Errorf("wrote %d bytes: %v", n, err)
		}
		near.Close()
		<-read
	})
}

func TestLocalAddresses(t *testing.T) {
	for text, want := range map[string]bool{
		"127.0.0.1:1": true, "[::1]:1": true, "unix:a": true,
		":1": false, "0.0.0.0:1": false, "[::]:1": false, "192.0.2.1:1": false,
	} {
		if address, err := ParseAddress(text); err != nil || address.Local() != want {
			t.Errorf("%s: local is %v, %v", text, address.Local(), err)
		}
	}
	for _, text := range []string{"", "3310", "127.0.0.1:", "unix:", "unix:@a", "/run/a.sock", "http://127.0.0.1:1"} {
		if _, err := ParseAddress(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestSlowUploadsGiveWayUpToABound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLine(1)
		results, release := make(chan error, 100), make(chan struct{})
		for i := range leastAside + 2 {
			if err := l.enter(0); err != nil {
				t.Fatalf("upload %d: %v", i, err)
			}
			cut := make(chan struct{})
			upload := &ticket{interrupt: func() { close(cut) }}
			go func() {
				defer l.leave(upload)
				_, err := l.read(upload, func() (int, error) {
					select {
					case <-cut:
					case <-release:
					}
					return 1, nil
				})
				results <- err
			}()
			synctest.Wait()
		}
		if err := <-results; !errors.Is(err, os.ErrDeadlineExceeded) || len(results) > 0 || l.inFlight() != leastAside+1 {
			t.Errorf("%d ended, the first with %v; %d are in flight", len(results)+1, err, l.inFlight())
		}
		close(release)
		synctest.Wait()
		if err := l.enter(0); err != nil || !errors.Is(l.enter(0), ErrBusy) || l.inFlight() != 1 {
			t.Errorf("afterwards: %v, with %d in flight", err, l.inFlight())
		}
	})
}

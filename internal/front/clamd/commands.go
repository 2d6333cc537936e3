package clamd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/front/daemon"
)

// stopGrace is how long a stopping server waits for the command of a client
// that has only just connected.
const stopGrace = time.Second

// scope says where a command is valid.
type scope int

const (
	alone scope = 1 << iota
	inSession
	bare // also in the old form
)

// verb is a command. Its handler calls next once it has read all of its input,
// with whether another command can follow, so that a session can read on.
type verb struct {
	name      string
	scope     scope
	takesPath bool
	handle    func(c *conn, cmd command, next func(bool))
}

func verbs() []verb {
	return []verb{
		{"SCAN", alone | inSession | bare, true, (*conn).scanPath},
		{"RELOAD", alone | bare, false, (*conn).reload},
		{"PING", alone | inSession | bare, false, (*conn).ping},
		{"CONTSCAN", alone | bare, true, (*conn).scanPath},
		{"VERSIONCOMMANDS", alone | inSession, false, (*conn).versionCommands},
		{"VERSION", alone | inSession | bare, false, (*conn).version},
		{"END", inSession, false, func(_ *conn, _ command, next func(bool)) { next(false) }},
		{"MULTISCAN", alone | bare, true, (*conn).scanPath},
		{"FILDES", alone | inSession | bare, false, (*conn).fildes},
		{"STATS", alone | inSession, false, (*conn).stats},
		{"IDSESSION", alone, false, (*conn).session},
		{"INSTREAM", alone | inSession, false, (*conn).instream},
		{"ALLMATCHSCAN", alone | bare, true, (*conn).scanPath},
	}
}

// find returns the handler of a command that is valid here, or one that says why not.
func find(cmd command, here scope) func(*conn, command, func(bool)) {
	if cmd.bare {
		here |= bare
	}
	for _, v := range verbs() {
		if v.name == cmd.name && v.scope&here == here && v.takesPath == (cmd.path != "") && (cmd.id == 0 || !cmd.bare) {
			return v.handle
		}
	}
	return (*conn).unknown
}

func (c *conn) serve() {
	defer c.close()
	connected, leave := c.WhileConnected(c.socket)
	defer leave()
	c.connected = connected
	// Replies still have a moment to say why, and then every read and write ends.
	defer context.AfterFunc(c.Working, func() { time.AfterFunc(stopGrace, func() { c.socket.Close() }) })()
	if cmd, ok := c.await(0); ok {
		c.open.Begin(c.socket)
		find(cmd, alone)(c, cmd, func(bool) {})
	}
}

// await reads the next command. Once the server is stopping, it waits no longer
// than stopGrace.
func (c *conn) await(id int) (command, bool) {
	arrived := make(chan struct{})
	stop := context.AfterFunc(c.stopping, func() {
		// Again and again, as each read sets a deadline of its own.
		for wait := stopGrace; ; wait = 10 * time.Millisecond {
			select {
			case <-arrived:
				return
			case <-time.After(wait):
				c.interrupt(arrived)
			}
		}
	})
	cmd, err := c.readCommand(id)
	c.awaitMu.Lock()
	close(arrived)
	c.awaitMu.Unlock()
	stop()
	if c.reading.Reset(); c.ReadTimeout > 0 {
		c.reading.Timeout, c.reading.Lenient = c.ReadTimeout, true
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded) && c.stopping.Err() == nil:
		if id == 0 { // an idle session just ends
			c.refuse(cmd, "timeout", "COMMAND READ TIMED OUT")
		}
	case errors.Is(err, bufio.ErrBufferFull):
		c.unread = true
		c.refuse(cmd, "bad_request", "Command too long. ERROR")
	}
	return cmd, err == nil
}

// interrupt fails the read of a command, unless that has arrived.
func (c *conn) interrupt(arrived <-chan struct{}) {
	c.awaitMu.Lock()
	defer c.awaitMu.Unlock()
	select {
	case <-arrived:
	default:
		_ = c.socket.SetReadDeadline(time.Now())
	}
}

// session runs commands side by side, and numbers their replies.
func (c *conn) session(command, func(bool)) {
	c.open.End(c.socket) // a session is idle between its commands
	_, _, slots := c.Load()
	room := make(chan struct{}, slots) // so that one client cannot fill the queue
	var running sync.WaitGroup
	defer running.Wait()
	for id, more := 1, true; more && !c.broken.Load(); id++ {
		room <- struct{}{}
		if id > 1 && c.stopping.Err() != nil {
			c.unread = true
			return
		}
		cmd, ok := c.await(id)
		if !ok {
			return
		}
		read := make(chan bool, 1)
		c.open.Begin(c.socket)
		running.Go(func() {
			find(cmd, inSession)(c, cmd, func(more bool) { read <- more })
			c.open.End(c.socket)
			<-room
		})
		more = <-read
	}
}

func (c *conn) refuse(cmd command, reason, reply string) {
	c.Refused(c.caller(), reason, errors.New(reply))
	c.reply(cmd, reply)
}

func (c *conn) unknown(cmd command, next func(bool)) {
	c.unread = true
	next(false)
	if cmd.id > 0 {
		c.refuse(cmd, "bad_request", "Command invalid inside IDSESSION. ERROR")
	} else {
		c.refuse(cmd, "bad_request", "UNKNOWN COMMAND")
	}
}

func (c *conn) ping(cmd command, next func(bool)) {
	c.reply(cmd, "PONG")
	next(true)
}

func (c *conn) reload(cmd command, _ func(bool)) {
	c.Reload()
	c.reply(cmd, "RELOADING")
}

func (c *conn) version(cmd command, next func(bool)) {
	c.reply(cmd, c.engineVersion())
	next(true)
}

// engineVersion begins with the word that clients look for.
func (c *conn) engineVersion() string {
	for _, p := range c.Plugins() {
		if p.ID == clamav && p.State != result.Off {
			if made, err := time.Parse(time.RFC3339, p.DataTime); err == nil && p.DataVersion != "" {
				return "ClamAV " + word(p.Version) + "/" + word(p.DataVersion) + "/" + made.Local().Format(time.ANSIC)
			}
			return "ClamAV " + word(p.Version)
		}
	}
	return "ClamAV-compatible frisk " + word(c.Version)
}

func (c *conn) versionCommands(cmd command, next func(bool)) {
	var names []string
	for _, v := range verbs() {
		names = append(names, v.name)
	}
	c.reply(cmd, c.engineVersion()+"| COMMANDS: "+strings.Join(names, " "))
	next(true)
}

// stats has clamd's layout. Its threads are scan slots, and the memory is in the plugins.
func (c *conn) stats(cmd command, next func(bool)) {
	inHand, scanning, slots := c.Load()
	state := "VALID"
	if c.Ready() != nil {
		state = "INVALID"
	}
	c.reply(cmd, fmt.Sprintf("POOLS: 1\n\nSTATE: %s PRIMARY\nTHREADS: live %d  idle %d max %d idle-timeout %.0f\nQUEUE: %d items\n\n"+
		"MEMSTATS: heap N/A mmap N/A used N/A free N/A releasable N/A pools 1 pools_used N/A pools_total N/A\nEND",
		state, slots, slots-scanning, slots, c.ClientTimeout.Seconds(), max(0, inHand-scanning)))
	next(true)
}

func (c *conn) caller() daemon.Caller { return daemon.NewCaller(daemon.Clamd, c.client) }

// admit waits for a place, since clamd's clients expect to be queued and do not retry.
func (c *conn) admit() (*daemon.Request, error) {
	return c.Admit(max(c.ClientTimeout, c.ReadTimeout), func() { _ = c.socket.SetReadDeadline(time.Now()) })
}

// scanAlone scans one file as a request of its own.
func (c *conn) scanAlone(name string, body io.Reader) answer {
	request, err := c.admit()
	if err != nil {
		return c.refusal(c.caller(), name, err)
	}
	defer request.Done()
	return c.scan(request, name, "", request.Upload(body))
}

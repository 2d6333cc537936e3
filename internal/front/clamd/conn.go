package clamd

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/frisk/frisk/internal/front/daemon"
)

const (
	// bufferSize bounds a command too, and has room for the longest path.
	bufferSize = 16 << 10
	// maxPassed is how many descriptors may arrive ahead of their commands.
	maxPassed = 8
)

var readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, bufferSize) }}

var errTooManyPassed = errors.New("descriptors were sent without FILDES")

// conn is one client. One goroutine reads; any may write.
type conn struct {
	*server
	socket net.Conn
	client string
	// connected ends when nobody waits for a reply.
	connected context.Context
	in        *bufio.Reader
	reading   daemon.Pace
	passed    []*os.File
	control   []byte
	// unread is set when the client may still be sending what will not be read.
	unread bool
	// awaitMu keeps a stop from cutting a read that comes after the command.
	awaitMu sync.Mutex

	writeMu sync.Mutex
	writing daemon.Pace
	broken  atomic.Bool
	replies atomic.Int64
}

func (s *server) newConn(socket net.Conn) *conn {
	c := &conn{server: s, socket: socket, client: "unix", in: readers.Get().(*bufio.Reader)}
	if _, unix := socket.(*net.UnixConn); unix {
		c.control = make([]byte, syscall.CmsgSpace(4))
	} else {
		c.client = socket.RemoteAddr().String()
	}
	c.reading = daemon.Pace{Timeout: s.ClientTimeout, SetDeadline: socket.SetReadDeadline}
	c.writing = daemon.Pace{Timeout: s.ClientTimeout, SetDeadline: socket.SetWriteDeadline}
	c.in.Reset(c)
	return c
}

func (c *conn) Read(p []byte) (int, error) { return c.reading.Do(c.receive, p) }

// receive keeps the descriptors that come with the bytes: a plain read drops them.
func (c *conn) receive(p []byte) (int, error) {
	unix, ok := c.socket.(*net.UnixConn)
	if !ok {
		return c.socket.Read(p)
	}
	n, controlSize, _, _, err := unix.ReadMsgUnix(p, c.control)
	if err != nil {
		if errors.Is(err, io.EOF) {
			err = io.EOF
		}
		return 0, err
	}
	messages, _ := syscall.ParseSocketControlMessage(c.control[:controlSize])
	for i := range messages {
		fds, _ := syscall.ParseUnixRights(&messages[i])
		for _, fd := range fds {
			c.passed = append(c.passed, os.NewFile(uintptr(fd), "fd["+strconv.Itoa(fd)+"]"))
		}
	}
	if len(c.passed) > maxPassed {
		return 0, errTooManyPassed
	}
	return n, nil
}

// command is one request, and the way to address its replies.
type command struct {
	name, path string
	end        byte
	bare       bool // in the old form, with neither z nor n in front
	id         int  // counted from 1 inside a session
}

// firstByte waits for a command to begin. A session that is owed a reply is not idle.
func (c *conn) firstByte(id int) ([]byte, error) {
	for {
		owed := c.replies.Load() < int64(id-1)
		c.reading.Reset()
		first, err := c.in.Peek(1)
		if !owed || !errors.Is(err, os.ErrDeadlineExceeded) || c.stopping.Err() != nil || c.broken.Load() {
			return first, err
		}
	}
}

// readCommand reads zNAME\0, nNAME\n, or a bare NAME, which ends with its packet.
func (c *conn) readCommand(id int) (command, error) {
	cmd := command{end: '\n', id: id}
	first, err := c.firstByte(id)
	if err != nil {
		return cmd, err
	}
	var line []byte
	if cmd.bare = first[0] != 'z' && first[0] != 'n'; cmd.bare {
		line, _ = c.in.Peek(c.in.Buffered())
		if end := bytes.IndexAny(line, "\n\x00"); end >= 0 {
			line = line[:end]
		}
	} else {
		if first[0] == 'z' {
			cmd.end = 0
		}
		if line, err = c.in.ReadSlice(cmd.end); err != nil {
			return cmd, err
		}
		line = line[1 : len(line)-1]
	}
	if cmd.end == '\n' {
		line = bytes.TrimSuffix(line, []byte("\r"))
	}
	cmd.name, cmd.path, _ = strings.Cut(string(line), " ")
	return cmd, nil
}

// reply sends one line in one write, as clients expect.
func (c *conn) reply(cmd command, text string) {
	line := make([]byte, 0, len(text)+16)
	if cmd.id > 0 {
		line = append(strconv.AppendInt(line, int64(cmd.id), 10), ": "...)
	}
	line = append(append(line, text...), cmd.end)
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	if c.broken.Load() {
		return
	}
	defer c.replies.Add(1)
	c.writing.Reset()
	if _, err := c.writing.Do(c.socket.Write, line); err != nil {
		c.broken.Store(true)
	}
}

func (c *conn) close() {
	// Closing on unread bytes resets the connection, which can lose the reply.
	if half, ok := c.socket.(interface{ CloseWrite() error }); ok && c.unread && half.CloseWrite() == nil {
		_ = c.socket.SetReadDeadline(time.Now().Add(daemon.Linger))
		_, _ = io.Copy(io.Discard, c.socket)
	}
	c.socket.Close()
	c.open.Remove(c.socket)
	for _, file := range c.passed {
		file.Close()
	}
	c.in.Reset(nil)
	readers.Put(c.in)
}

package clamd

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"os"

	"github.com/frisk/frisk/internal/core/stage"
	"github.com/frisk/frisk/internal/front/daemon"
)

// sizeLimitReply is matched word for word by clients.
const sizeLimitReply = "INSTREAM size limit exceeded. ERROR"

var (
	errCut        = errors.New("the stream ended before its last chunk")
	errNotRegular = errors.New("not a regular file")
)

func (c *conn) instream(cmd command, next func(bool)) {
	stream := &chunks{conn: c, room: c.Policy.Limits.FileBytes, next: next}
	a := c.scanAlone("stream", stream)
	if !stream.ended {
		c.unread = true
		next(false)
	}
	if a.tooLarge {
		c.reply(cmd, sizeLimitReply)
	} else {
		c.reply(cmd, a.line())
	}
}

// chunks reads INSTREAM's framing. Only a chunk of length zero is its end.
type chunks struct {
	conn       *conn
	left, room int64
	next       func(bool)
	ended      bool
}

func (s *chunks) Read(p []byte) (int, error) {
	if s.ended {
		return 0, io.EOF
	}
	in := s.conn.in
	if s.left == 0 {
		header, err := in.Peek(4)
		if err != nil {
			return 0, cut(err)
		}
		s.left = int64(binary.BigEndian.Uint32(header))
		_, _ = in.Discard(4) // they are in the buffer
		if s.room -= s.left; s.room < 0 {
			return 0, daemon.ErrTooLarge
		}
		if s.ended = s.left == 0; s.ended {
			s.next(true)
			return 0, io.EOF
		}
	}
	n, err := in.Read(p[:min(int64(len(p)), s.left)])
	s.left -= int64(n)
	return n, cut(err)
}

func cut(err error) error {
	if errors.Is(err, io.EOF) {
		return errCut
	}
	return err
}

func (c *conn) fildes(cmd command, next func(bool)) {
	if cmd.bare {
		_, _ = c.in.Discard(c.in.Buffered())
	}
	// The descriptor comes with one spare byte, unless it came with the command.
	if c.control != nil && (len(c.passed) == 0 || c.in.Buffered() > 0) {
		_, _ = c.in.ReadByte() // a failure leaves no descriptor
	}
	if len(c.passed) == 0 {
		c.unread = true
		next(false)
		c.refuse(cmd, "bad_request", "No file descriptor received. ERROR")
		return
	}
	file := c.passed[0]
	c.passed = c.passed[1:]
	defer file.Close()
	next(true)
	if body, err := wholeFile(file); err != nil {
		c.reply(cmd, c.refusal(c.caller(), file.Name(), err).line())
	} else {
		c.reply(cmd, c.scanAlone(file.Name(), body).line())
	}
}

// wholeFile reads from the start, and leaves the offset, which the client may
// share, alone.
func wholeFile(file *os.File) (io.Reader, error) {
	before, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !before.Mode().IsRegular() {
		return nil, errNotRegular
	}
	return &unchanged{io.NewSectionReader(file, 0, math.MaxInt64), file, before}, nil
}

// unchanged fails at its end if the file was written to meanwhile.
type unchanged struct {
	content io.Reader
	file    *os.File
	before  os.FileInfo
}

func (u *unchanged) Read(p []byte) (int, error) {
	n, err := u.content.Read(p)
	if err == io.EOF {
		if after, err := u.file.Stat(); err != nil || after.Size() != u.before.Size() || !after.ModTime().Equal(u.before.ModTime()) {
			return 0, stage.ErrChanged
		}
	}
	return n, err
}

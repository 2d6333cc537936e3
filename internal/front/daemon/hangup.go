package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ErrHungUp is the cause of a scan that nobody waits for any more.
var ErrHungUp = errors.New("the client hung up")

const hangUpPoll = 250 * time.Millisecond

// WhileConnected returns a context that ends when the client has closed conn, or when the
// daemon stops working. A client that has only finished sending is still there.
func (d *Daemon) WhileConnected(conn net.Conn) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(d.Working)
	// A quick scan is over before this costs anything.
	first := time.AfterFunc(hangUpPoll, func() {
		for ticks := time.Tick(hangUpPoll); !hungUp(conn); {
			select {
			case <-ticks:
			case <-ctx.Done():
				return
			}
		}
		cancel(ErrHungUp)
	})
	return ctx, func() {
		first.Stop()
		cancel(nil)
	}
}

// IsNear reports whether the client is on this machine, where a hang-up shows at once.
func IsNear(conn net.Conn) bool {
	peer, isTCP := conn.RemoteAddr().(*net.TCPAddr)
	return !isTCP || peer.IP.IsLoopback()
}

// hungUp reads nothing. Over TCP, closing and half-closing look the same until a
// keep-alive probe is refused, unless the other end is in this machine's table.
func hungUp(conn net.Conn) (gone bool) {
	if wrapped, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn = wrapped.NetConn()
	}
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return true
	}
	_, isTCP := conn.(*net.TCPConn)
	ended := false
	err = raw.Control(func(fd uintptr) {
		state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		_, _ = unix.Poll(state, 0) // the next tick tries again
		gone = state[0].Revents&(unix.POLLHUP|unix.POLLERR) != 0
		if n, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT); n == 0 && err == nil {
			ended = true
		}
	})
	return gone || err != nil || ended && isTCP && IsNear(conn) && isOrphan(conn.RemoteAddr().(*net.TCPAddr), conn.LocalAddr().(*net.TCPAddr))
}

// isOrphan reports whether the socket from one address to another has no process left.
func isOrphan(from, to *net.TCPAddr) (orphan bool) {
	fromPort, toPort := fmt.Sprintf(":%04X", from.Port), fmt.Sprintf(":%04X", to.Port)
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, _ := os.ReadFile(table)
		for line := range strings.Lines(string(text)) {
			if !strings.Contains(line, fromPort) {
				continue
			}
			if f := strings.Fields(line); len(f) > 9 && strings.HasSuffix(f[1], fromPort) && strings.HasSuffix(f[2], toPort) {
				if orphan = f[9] == "0"; !orphan { // its inode
					return false
				}
			}
		}
	}
	return orphan
}

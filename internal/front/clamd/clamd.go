// Package clamd speaks the protocol of ClamAV's daemon, so that its clients can
// use frisk unchanged. A block is FOUND, and whatever is incomplete is ERROR
// unless the operator chose otherwise.
package clamd

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/frisk/frisk/internal/front/daemon"
	"github.com/frisk/frisk/protocol"
)

// Options set up the front end.
type Options struct {
	Folders []Folder // the only places that SCAN and its kin may read
	Version string   // frisk's own
	// Incomplete has the reply for each cause that does not get ERROR.
	Incomplete map[protocol.Cause]Reply
	// Macros makes a document with macros FOUND.
	Macros bool
	// ReadTimeout is how long a client may be silent once it has sent a command. With 0 it
	// has the daemon's ClientTimeout and pace.
	ReadTimeout time.Duration
}

type server struct {
	*daemon.Daemon
	Options
	stopping context.Context
	open     *daemon.Connections
}

// Serve answers on l until ctx ends, and returns when the commands in flight have.
func Serve(ctx context.Context, l net.Listener, s *daemon.Daemon, o Options) error {
	server := &server{Daemon: s, Options: o, stopping: ctx, open: s.NewConnections(daemon.Clamd)}
	defer context.AfterFunc(ctx, func() { l.Close() })()
	var conns sync.WaitGroup
	defer conns.Wait()
	for {
		socket, err := l.Accept()
		switch {
		case err == nil:
			server.open.Add(socket)
			conns.Go(func() { server.newConn(socket).serve() })
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default: // out of descriptors, most likely, until some connections end
			s.Log.Warn("accept failed", "front", daemon.Clamd, "error", err)
			time.Sleep(100 * time.Millisecond)
		}
	}
}

package clamav

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// A hostile file can make the engine repeat itself without end.
const mostMessages = 8

// A call collects what libclamav says during one scan or load.
type call struct {
	ctx       context.Context
	fileLimit int64
	allowance
	shut     bool // it is a container, and nothing is left to unpack it with
	unpacked bool // each of its members gets a call of its own
	flat     bool // the archives among its members are passed over

	loading bool // so every message counts
	probing bool // it raises an alert at once, to see whether that is suppressed

	members *members // nil if the host does not want them

	layers                   int
	alerts, errors, warnings []string
	stopped, sawRAR, tooBig  bool
}

// again makes c ready for another scan of its file.
func (c *call) again() {
	c.members.discard()
	*c = call{
		ctx: c.ctx, fileLimit: c.fileLimit, shut: c.shut, unpacked: c.unpacked, flat: c.flat, members: c.members,
		allowance: allowance{left: c.left + c.spent},
	}
}

// passesOver reports whether a flat scan leaves out the layer that it has come to.
// A tar or cpio just inside the file is the content of a compressed one.
func (c *call) passesOver(kind string) bool {
	return c.flat && (c.layers > 1 && mentions(kind, "_zip", "_gz", "_bz", "_xz", "_7z", "_rar") || c.layers > 2 && mentions(kind, "_tar", "_cpio"))
}

// C holds a call's number, never its address. Messages outside a scan carry 0.
var (
	calls    sync.Map
	lastCall atomic.Uintptr
)

func with(number uintptr, fn func(*call)) {
	if c, ok := calls.Load(number); ok {
		fn(c.(*call))
	}
}

func (c *call) record(level int32, message string) {
	if c.exceeded || c.stopped {
		return // the halt makes it complain
	}
	list := &c.warnings
	if level >= levelError {
		list = &c.errors
	}
	// The out-of-date notice comes in a frame of asterisks.
	message = strings.Trim(message, "* \n")
	if level >= levelWarning && message != "" && (c.loading || len(*list) < mostMessages && !slices.Contains(*list, message)) {
		*list = append(*list, message)
	}
}

type callbackSet struct{ message, alert, layer, member uintptr }

// callbacks are made once, since purego never frees one.
var callbacks = sync.OnceValue(func() callbackSet {
	return callbackSet{
		message: purego.NewCallback(func(level int32, _, message *byte, number uintptr) {
			with(number, func(c *call) { c.record(level, unix.BytePtrToString(message)) })
		}),
		alert: purego.NewCallback(func(_ int32, name *byte, number uintptr) {
			with(number, func(c *call) {
				if name := unix.BytePtrToString(name); !slices.Contains(c.alerts, name) {
					c.alerts = append(c.alerts, name)
				}
			})
		}),
		layer: purego.NewCallback(func(fd int32, kind *byte, number uintptr) (status uintptr) {
			with(number, func(c *call) {
				if c.layers++; c.probing {
					status = statusVirus
					return
				} else if c.layers > 1 {
					if path := c.take(fd); path != "" && c.members != nil {
						c.members.offer(fd, path)
					}
				}
				c.sawRAR = c.sawRAR || unix.BytePtrToString(kind) == "CL_TYPE_RAR"
				if c.stopped = c.ctx.Err() != nil; c.stopped || c.exceeded {
					status = statusBreak
					c.halt()
				} else if c.passesOver(unix.BytePtrToString(kind)) {
					status = statusBreak
				}
			})
			return status
		}),
		// The zip reader cuts a member at the size limit and raises no alert.
		member: purego.NewCallback(func(_ *byte, _ uint64, name *byte, size uint64, _ int32, _ uint32, number uintptr) uintptr {
			with(number, func(c *call) {
				if c.members != nil {
					c.members.name = unix.BytePtrToString(name)
				}
				c.tooBig = c.tooBig || size > uint64(c.fileLimit)
				if c.folder != "" { // else the halt would come too late to save anything
					c.expect(int64(min(size, uint64(c.fileLimit))))
				}
			})
			return statusClean
		}),
	}
})

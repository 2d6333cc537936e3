package clamav

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/frisk/frisk/internal/boxed/artifact"
	"github.com/frisk/frisk/internal/filetype"
	"github.com/frisk/frisk/protocol"
)

// The engine reports where it gave up as alerts with these names.
const (
	limitPrefix     = "Heuristics.Limits.Exceeded."
	encryptedPrefix = "Heuristics.Encrypted."
	timeAlert       = limitPrefix + "MaxScanTime"
	sizeAlert       = limitPrefix + "MaxFileSize"
)

func (e *engine) analyze(ctx context.Context, p *protocol.AnalyzeParams) (*protocol.AnalyzeResult, error) {
	fd, size, err := artifact.Open(p.Artifact.Path)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	c := &call{ctx: ctx, fileLimit: largestFile, allowance: allowance{left: math.MaxInt64}}
	if limits := p.Options.Limits; limits != nil && limits.FileBytes > 0 {
		c.fileLimit = min(limits.FileBytes, largestFile)
	}
	// A host that sends no routing does not charge for an engine's unpacking.
	if r := p.Options.Routing; r != nil && p.Options.Limits != nil {
		c.left, c.unpacked = p.Options.Limits.Bytes, r.Unpacked
		c.shut = c.left == 0 && isContainer(r.Types)
		if !r.Unpacked && !r.NoFallback {
			c.members = &members{artifact: p.Artifact.Path, limits: p.Options.Limits}
		}
	}
	switch {
	case size == 0:
	case size <= tinySize:
		content := make([]byte, tinySize)
		n, err := unix.Pread(fd, content, 0)
		if err != nil {
			return nil, err
		}
		c.alerts = e.tiny.match(content[:n])
	case size > c.fileLimit:
		c.alerts = []string{sizeAlert}
	default:
		if err := e.scan(fd, size, c); err != nil {
			c.members.discard()
			return nil, err
		}
	}
	result := c.result()
	if r := p.Options.Routing; r != nil && len(result.Findings) == 0 && c.layers > 0 && (c.layers > 1 || r.Unpacked || isContainer(r.Types)) {
		result.ClearsMembers = e.isKnownGood(ctx, fd)
	}
	return result, nil
}

func isContainer(types []string) bool {
	return slices.ContainsFunc(filetype.Obligations(types), func(o filetype.Obligation) bool { return o.Duty == protocol.DutyOpen })
}

// isKnownGood reports whether a .fp or .sfp entry lists the file, in any database. The
// engine has no call for that, but it drops an alert that a callback raises on such a file.
func (e *engine) isKnownGood(ctx context.Context, fd int) bool {
	c, number := &call{ctx: ctx, probing: true}, lastCall.Add(1)
	calls.Store(number, c)
	defer calls.Delete(number)
	var last *byte
	status := e.lib.scan(int32(fd), nil, &last, nil, e.handle, &scanOptions{}, number)
	return status == statusClean && c.layers == 1 && len(c.alerts)+len(c.errors) == 0
}

func (e *engine) scan(fd int, size int64, c *call) error {
	if err := e.limitSize(c.fileLimit); err != nil {
		return err
	}
	number := lastCall.Add(1)
	calls.Store(number, c)
	defer calls.Delete(number)
	options := scanOptions{
		general: generalAllMatches | generalHeuristics, parse: math.MaxUint32, heuristic: alertExceedsMax | alertEncrypted,
	}
	if c.shut {
		options.parse &^= parseArchives
	}
	for {
		// The time limit is the engine's too, read as a scan begins. Now and then
		// a scan reads a neighbour's: if that ends it early, it runs again.
		e.lib.setNumber(e.handle, fieldScanTime, timeLeft(c.ctx).Milliseconds())
		status := e.run(fd, size, &options, number)
		late := status == statusTimeout || slices.Contains(c.alerts, timeAlert)
		switch {
		case errors.Is(c.ctx.Err(), context.Canceled):
			return c.ctx.Err()
		case late && timeLeft(c.ctx) > time.Second:
			c.again()
			continue
		case late || c.stopped:
			c.alerts = append(c.alerts, timeAlert)
		case c.exceeded && c.unpacked && !c.flat:
			// Some signatures hold only inside a container, and so not in a member's own
			// call. A large nested archive must not keep them from the members behind it.
			found := c.alerts
			c.again()
			c.flat, c.alerts = true, found
			continue
		case c.exceeded:
		case status == statusClean && c.layers == 0:
			// Its message about this comes without the call's number.
			c.errors = append(c.errors, "the scan never began; check that the temporary directory is writable and not full")
		case status == statusVirus && len(c.alerts) == 0:
			c.errors = append(c.errors, "it raised an alert without a name")
		case status != statusClean && status != statusVirus:
			c.errors = append(c.errors, e.lib.describe(status))
		}
		if c.tooBig {
			c.alerts = append(c.alerts, sizeAlert)
		}
		c.sawRAR = c.sawRAR && !e.lib.readsRAR
		return nil
	}
}

// Up to readLimit bytes are read into a buffer that is used again. The engine would map
// fresh pages for each file, and fault them in one by one.
const readLimit = 1 << 20

var buffers = sync.Pool{New: func() any { return new([readLimit]byte) }}

func (e *engine) run(fd int, size int64, options *scanOptions, number uintptr) int32 {
	var last *byte
	if size <= readLimit {
		buffer := buffers.Get().(*[readLimit]byte)
		defer buffers.Put(buffer)
		if n, _ := unix.Pread(fd, buffer[:size], 0); int64(n) == size {
			if opened := e.lib.openMemory(&buffer[0], uintptr(size)); opened != 0 {
				defer e.lib.closeMemory(opened)
				return e.lib.scanMemory(opened, nil, &last, nil, e.handle, options, number)
			}
		}
	}
	return e.lib.scan(int32(fd), nil, &last, nil, e.handle, options, number)
}

// timeLeft stays within the engine's 32 bits, and above 0, which means no limit.
func timeLeft(ctx context.Context) time.Duration {
	const longest = math.MaxInt32 * time.Millisecond
	if deadline, ok := ctx.Deadline(); ok {
		return min(max(time.Until(deadline), time.Millisecond), longest)
	}
	return longest
}

func (c *call) result() *protocol.AnalyzeResult {
	var r protocol.AnalyzeResult
	slices.Sort(c.alerts)
	for _, name := range slices.Compact(c.alerts) {
		if limit, ok := strings.CutPrefix(name, limitPrefix); ok {
			cause := protocol.CauseLimit
			if name == timeAlert {
				cause = protocol.CauseTimeout
			}
			r.AddIncompleteUnlessUnpacked(cause, c.explain(limit))
		} else if format, ok := strings.CutPrefix(name, encryptedPrefix); ok {
			r.AddIncompleteUnlessUnpacked(protocol.CauseEncrypted, fmt.Sprintf("encrypted content (%s) was not scanned", format))
		} else {
			r.Findings = append(r.Findings, finding(name))
		}
	}
	if r.Spent = c.spent; c.exceeded || c.shut {
		r.AddIncompleteUnlessUnpacked(protocol.CauseLimit, "ClamAV stopped unpacking at the expansion limit; raise --max-ratio or --max-expansion")
	}
	c.members.addTo(&r)
	if c.sawRAR {
		r.AddIncompleteUnlessUnpacked(protocol.CauseUnsupported, "ClamAV cannot open RAR content; install libclamunrar")
	}
	for _, message := range c.errors {
		r.AddIncomplete(protocol.CauseFailure, "ClamAV failed: "+message)
	}
	for _, message := range c.warnings {
		if mentions(message, "exceed", "timeout", "timed out", "write", "allocat", "failed to run") {
			r.AddIncompleteUnlessUnpacked(protocol.CauseLimit, "ClamAV gave up on a part: "+message)
		}
	}
	if len(c.warnings) > 0 {
		r.Metadata = map[string]any{"warnings": c.warnings}
	}
	return &r
}

func (c *call) explain(limit string) string {
	switch limit {
	case "MaxFileSize":
		if c.fileLimit == largestFile {
			return "the file, or one inside it, is over ClamAV's size limit of 2 GiB"
		}
		return fmt.Sprintf("the file, or one inside it, is over the size limit of %d bytes", c.fileLimit)
	case "MaxScanSize":
		return fmt.Sprintf("the file unpacks to more than ClamAV's total size limit of %d bytes", scanFactor*c.fileLimit)
	case "MaxRecursion":
		return "containers are nested beyond ClamAV's depth limit"
	case "MaxFiles":
		return "the file holds more than ClamAV's member limit"
	case "MaxScanTime":
		return "ClamAV timed out; raise the time limit with --timeout"
	}
	return "ClamAV reached its limit " + limit
}

func finding(name string) protocol.Finding {
	f := protocol.Finding{
		ID: id + ":" + name, Severity: protocol.SeverityCritical, Title: name,
		Description: "The file, or one inside it, matches this ClamAV signature.", Locations: []protocol.Location{},
	}
	switch {
	case strings.HasPrefix(name, "Heuristics."):
		f.Severity, f.Description = protocol.SeverityHigh, "One of ClamAV's built-in heuristics flagged the file."
	case strings.HasPrefix(name, "PUA."):
		f.Severity, f.Description = protocol.SeverityMedium, "ClamAV lists this as a potentially unwanted application."
	}
	return f
}

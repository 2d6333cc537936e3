package daemon

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/frisk/frisk/internal/core/gate"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/core/scan"
	"github.com/frisk/frisk/internal/front/quarantine"
	"github.com/frisk/frisk/internal/front/report"
	"github.com/frisk/frisk/internal/safetext"
	"github.com/frisk/frisk/protocol"
)

// Case is the files that get one id and one report: a form's, or a single one.
type Case struct {
	request *Request
	caller  Caller
	review  *gate.Review
	scanned []*Scanned
}

// Scanned is the outcome for one file.
type Scanned struct {
	Tree result.Tree
	// Verdict is that of a report on this file alone, so it is never skipped.
	Verdict result.Verdict
	// Findings are those that block, and Problems those that count.
	Findings []result.Finding
	Problems []Problem
	// Refused starts out set for block and incomplete. A front end that answers
	// otherwise changes it.
	Refused bool

	staged staged
}

// Problem is a problem and the type of the artifact that has it.
type Problem struct {
	result.Problem
	Types []string
}

// Open begins a case. The caller must close it before Done. Cases may overlap.
func (r *Request) Open(caller Caller) *Case { return &Case{request: r, caller: caller} }

// Scan stages body, waits for a slot and scans. It fails, with no verdict, if body did or
// is too large, or if ctx ends. place is the file's path below a folder that the client
// named, or "".
func (c *Case) Scan(ctx context.Context, name, place string, body io.Reader) (*Scanned, error) {
	d := c.request.daemon
	s, err := c.request.stage(ctx, body)
	if err != nil {
		return nil, err
	}
	arrived := time.Now()
	var tree result.Tree
	if s.err != nil {
		tree = scan.Unread(ctx, name, s.err, &d.Policy)
	} else {
		select {
		case d.slots <- struct{}{}:
			tree = c.request.generation().engine.ScanStaged(ctx, scan.Input{Name: name}, s.file, &d.Policy)
			<-d.slots
		case <-ctx.Done():
		}
	}
	if ctx.Err() != nil {
		s.remove()
		return nil, context.Cause(ctx)
	}
	if c.review == nil {
		c.review = c.request.generation().review()
	}
	scanned := c.judge(c.review.Judge(place, tree))
	if d.Quarantine != nil && scanned.Verdict != result.Pass {
		scanned.staged = s
	} else {
		s.remove()
	}
	c.scanned = append(c.scanned, scanned)
	d.metrics.scanned(c.caller.Front, scanned, time.Since(arrived))
	c.log(ctx, scanned, time.Since(arrived))
	return scanned, nil
}

func (c *Case) judge(tree result.Tree) *Scanned {
	scanned := &Scanned{Tree: tree}
	var summary result.Tally
	for i := range tree {
		a := &tree[i]
		summary.Count(a.Verdict)
		for _, p := range a.Problems {
			scanned.Problems = append(scanned.Problems, Problem{p, a.Types})
		}
		for j := range a.Findings {
			if c.review.Policy.Blocks(&a.Findings[j]) {
				scanned.Findings = append(scanned.Findings, a.Findings[j])
			}
		}
	}
	plugins := c.review.Plugins()
	for _, plugin := range plugins {
		for _, p := range plugin.Problems {
			scanned.Problems = append(scanned.Problems, Problem{Problem: p})
		}
	}
	scanned.Problems = slices.DeleteFunc(scanned.Problems, func(p Problem) bool { return !result.IsOpen(p.Problem) })
	if scanned.Verdict = summary.Verdict(plugins); scanned.Verdict == result.Incomplete && len(scanned.Problems) == 0 {
		scanned.Problems = []Problem{{Problem: result.Problem{Kind: result.KindPartial, Cause: protocol.CauseUnsupported, Message: "no detector examined this file"}}}
	}
	scanned.Refused = scanned.Verdict.ExitCode() != 0
	return scanned
}

func (c *Case) log(ctx context.Context, scanned *Scanned, took time.Duration) {
	log, level := c.request.daemon.Log, slog.LevelInfo
	if scanned.Verdict == result.Pass {
		level = slog.LevelDebug
	}
	if !log.Enabled(ctx, level) {
		return
	}
	shown := func(text string) string { return safetext.Line(safetext.Clip(text, 2000)) }
	top := &scanned.Tree[0]
	attrs := c.caller.attrs("name", shown(top.Path), "digest", top.Digest, "size", top.Size, "verdict", scanned.Verdict, "seconds", took.Seconds())
	if len(scanned.Findings) > 0 {
		attrs = append(attrs, "finding", shown(scanned.Findings[0].ID))
	} else if scanned.Verdict == result.Incomplete {
		attrs = append(attrs, "plugin", scanned.Problems[0].Plugin, "problem", shown(scanned.Problems[0].Message))
	}
	for _, a := range scanned.Tree {
		for _, f := range a.Findings {
			log.Log(ctx, level, "finding", "id", c.caller.ID, "member", shown(a.Path), "digest", a.Digest,
				"plugin", f.Plugin, "finding", shown(f.ID), "severity", shown(string(f.Severity)), "title", shown(f.Title), "accepted", f.Ignored)
		}
		for _, p := range a.Problems {
			log.Log(ctx, level, "problem", "id", c.caller.ID, "member", shown(a.Path), "digest", a.Digest,
				"plugin", p.Plugin, "kind", p.Kind, "cause", p.Cause, "problem", shown(p.Message), "accepted", !result.IsOpen(p))
		}
	}
	log.Log(ctx, level, "scanned", attrs...)
}

// Report writes the JSON report on the files so far, of which there must be one.
func (c *Case) Report(w io.Writer) error {
	out := report.NewScan(w, report.Options{Format: "json"})
	for _, scanned := range c.scanned {
		_ = out.Add(scanned.Tree) // Finish repeats the error
	}
	_, err := out.Finish(c.review.Close(false))
	return err
}

// Close puts what was refused in quarantine, and deletes the rest. Call it before the
// reply, so that the client can fetch the report at once.
func (c *Case) Close() {
	d := c.request.daemon
	entry := quarantine.Entry{ID: c.caller.ID, Front: string(c.caller.Front), Client: c.caller.Client, RequestID: c.caller.RequestID}
	refused := false
	for _, s := range c.scanned {
		if refused = refused || s.Refused; s.staged.run == nil {
			continue
		}
		defer s.staged.remove()
		if s.Refused && s.staged.file != nil {
			entry.Files = append(entry.Files, quarantine.File{Name: s.Tree[0].Path, Staged: s.staged.file})
		}
		s.staged = staged{}
	}
	if refused && d.Quarantine != nil {
		if err := d.Quarantine.Keep(entry, c.Report); err != nil {
			d.metrics.quarantineFailures.Inc()
			d.Log.Error("not kept in quarantine", c.caller.attrs("error", safetext.Line(err.Error()))...)
		}
	}
}

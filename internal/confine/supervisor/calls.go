package supervisor

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frisk/frisk/internal/core/stage"
	"github.com/frisk/frisk/internal/wire"
	"github.com/frisk/frisk/protocol"
)

// Request asks for one staged file to be analyzed.
type Request struct {
	File         *stage.File
	Name         string
	ContentType  string
	Depth        int
	ParentDigest *string
	Limits       protocol.Limits // TimeoutMS is filled in
	// Routing and Tree are sent if they are set.
	Routing *protocol.Routing
	Tree    *Tree
	// Inventory asks for every package.
	Inventory bool
	// Children, if set, gets what the plugin unpacked, while the files are
	// still in its scratch folder. Those that it leaves are deleted.
	Children func(scratch string, children []protocol.File)
}

// Analysis is an analyze result.
type Analysis struct {
	protocol.AnalyzeResult
	// These two hide the embedded fields: a result must be seen to have
	// findings, and metadata is passed on byte for byte.
	FindingsField *[]protocol.Finding `json:"findings"`
	RawMetadata   jsontext.Value      `json:"metadata"`
	// From is the process that answered. A restart may have loaded other rules.
	From *Info `json:"-"`
	// Mistakes are flaws in findings that are kept all the same.
	Mistakes []string `json:"-"`
}

// Analyze has the plugin examine a file. An error reply is a *protocol.Error.
func (p *Pool) Analyze(ctx context.Context, r *Request) (*Analysis, error) {
	in := inbox{launcher: p.launcher}
	defer in.clear()
	path, err := in.show(ctx, r.File, r.Name)
	if err != nil {
		return nil, err
	}
	tree, err := in.showTree(ctx, r.Tree)
	if err != nil {
		return nil, err
	}

	timeout := p.config.timeout(r.File.Size)
	s, o := p.call(ctx, func(info *Info) *call {
		params := &protocol.AnalyzeParams{
			Artifact: protocol.Artifact{Digest: r.File.Digest, Path: path, ContentType: r.ContentType},
			Options:  protocol.Options{Depth: r.Depth, ParentDigest: r.ParentDigest, Routing: r.Routing, Inventory: r.Inventory},
			Tree:     tree,
		}
		if info.Wants(protocol.ExtensionName) {
			params.Artifact.Name = r.Name
		}
		if info.Wants(protocol.ExtensionLimits) {
			limits := r.Limits
			limits.TimeoutMS = max(1, timeout.Milliseconds())
			params.Options.Limits = &limits
		}
		return &call{method: protocol.MethodAnalyze, params: params, timeout: timeout}
	})
	if o.err != nil {
		return nil, o.err
	}
	defer p.release(s.process)
	a, err := p.decodeAnalysis(s.process.info, o)
	defer discard(s.process.scratch, a.Children)
	if err == nil && len(a.Needs) == 0 {
		err = require(protocol.MethodAnalyze, "findings", a.FindingsField, &a.Findings)
	}
	if err != nil {
		return nil, err
	}
	for i := range a.Findings {
		f := &a.Findings[i]
		var known bool
		if f.Severity, known = protocol.ParseSeverity(string(f.Severity)); !known {
			a.Mistakes = append(a.Mistakes, fmt.Sprintf(
				"finding %q has the unknown severity %q; use informational, low, medium, high or critical", f.ID, f.Severity))
		}
	}
	if r.Children != nil && len(a.Children) > 0 && len(a.Needs) == 0 {
		r.Children(s.process.scratch, a.Children)
	}
	return a, nil
}

func (p *Pool) decodeAnalysis(from *Info, o outcome) (*Analysis, error) {
	a := &Analysis{From: from}
	a.FindingsField = &a.Findings
	err := p.decode(protocol.MethodAnalyze, o, a)
	if wantsTree := from.Wants(protocol.ExtensionTree); errors.Is(err, ErrProtocol) && !wantsTree {
		// A plugin that predates these keys may use their names for its own ends.
		*a = Analysis{From: from}
		a.FindingsField = &a.Findings
		err = p.decode(protocol.MethodAnalyze, o, &struct {
			*Analysis
			Covered jsontext.Value `json:"covered"`
			Unmet   jsontext.Value `json:"unmet"`
			Causes  jsontext.Value `json:"causes"`
			Counts  jsontext.Value `json:"counts"`
			Carrier jsontext.Value `json:"carrier"`
			Links   jsontext.Value `json:"links"`
			Spent   jsontext.Value `json:"spent"`
			Needs   jsontext.Value `json:"needs"`
			Images  jsontext.Value `json:"images"`
			Listed  jsontext.Value `json:"packages"`
		}{Analysis: a}, json.WithUnmarshalers(json.JoinUnmarshalers(passOver[protocol.Package](), passOver[protocol.Advisory](), plainLocation)))
	}
	if !from.Wants(protocol.ExtensionPackages) {
		a.Packages = nil
		for i := range a.Findings {
			a.Findings[i].Package, a.Findings[i].Advisory = nil, nil
		}
	}
	return a, err
}

var plainLocation = json.UnmarshalFunc(func(text []byte, l *protocol.Location) error {
	return json.Unmarshal(text, &struct {
		*protocol.Location
		Evidence jsontext.Value `json:"evidence"`
	}{Location: l})
})

func passOver[T any]() *json.Unmarshalers {
	return json.UnmarshalFunc(func([]byte, *T) error { return nil })
}

// StageError is the host's own failure to show a file to the plugin.
type StageError struct{ Err error }

func (e *StageError) Error() string { return e.Err.Error() }
func (e *StageError) Unwrap() error { return e.Err }

func (p *Pool) lookup(ctx context.Context, indicator protocol.Indicator) ([]protocol.Match, error) {
	s, o := p.call(ctx, func(*Info) *call {
		return &call{method: protocol.MethodLookup, params: &protocol.LookupParams{Indicator: indicator}, timeout: p.config.timeout(0)}
	})
	if o.err != nil {
		return nil, o.err
	}
	p.release(s.process)
	matches := o.matches
	if matches == nil {
		var err error
		if matches, err = p.decodeMatches(o); err != nil {
			return nil, err
		}
	}
	for i := range matches {
		matches[i].Confidence, _ = protocol.ParseConfidence(string(matches[i].Confidence))
	}
	return matches, nil
}

func (p *Pool) decodeMatches(o outcome) (matches []protocol.Match, err error) {
	result := struct {
		Matches *[]protocol.Match `json:"matches"`
	}{&matches}
	if err = p.decode(protocol.MethodLookup, o, &result); err == nil {
		err = require(protocol.MethodLookup, "matches", result.Matches, &matches)
	}
	return matches, err
}

// require refuses an absent list, so that {} is never read as clean. The list
// was decoded through field, a pointer to it, which only a null sets to nil.
func require[T any](method, key string, field, list *[]T) error {
	switch {
	case field == nil:
		*list = []T{}
	case *list == nil:
		return violation(`%s result has no %q; send "%[2]s": [] when there are none`, method, key)
	}
	return nil
}

// call makes a call until it has a reply, or a fault is surely its own. With a
// reply, the caller must release the slot.
func (p *Pool) call(ctx context.Context, build func(*Info) *call) (slot, outcome) {
	for with, timedOut := anyCalls, false; ; with++ {
		s := p.acquire(ctx, with)
		if s.err != nil {
			return s, outcome{err: s.err}
		}
		if timedOut {
			p.expectStall(s.process)
		}
		c := build(s.process.info)
		c.late = func(reply *wire.Message) {
			var dropped struct {
				Children []protocol.File `json:"children"`
			}
			if reply != nil && json.Unmarshal(reply.Result, &dropped) == nil {
				discard(s.process.scratch, dropped.Children)
			}
			p.release(s.process)
		}
		o := s.process.do(ctx, c)
		if o.err == nil {
			p.proveHealthy()
			return s, o
		}
		if !o.pending {
			p.release(s.process)
		}
		// A call that was alone, and was read, owns its time-out. It owns any other
		// fault only if it was also the first, since an earlier call may have
		// doomed the process.
		ownFault := !o.shared && (s.first || o.pending && !o.unread)
		if !isFault(o.err) || ownFault || with == aloneAndFirst {
			return s, o
		}
		timedOut = o.pending
	}
}

// discard deletes unpacked files that nobody took.
func discard(scratch string, children []protocol.File) {
	for _, child := range children {
		if f, err := stage.Claim(scratch, child.Path); err == nil {
			f.Close()
		}
	}
}

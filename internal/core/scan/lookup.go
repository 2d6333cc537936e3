package scan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/frisk/frisk/internal/core/manifest"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/evidence"
	"github.com/frisk/frisk/internal/indicator"
	"github.com/frisk/frisk/internal/safetext"
	"github.com/frisk/frisk/protocol"
)

// maxIndicators is how many distinct indicators one artifact may have looked up.
const maxIndicators = 20_000

// maxFaults failed look-ups end one artifact's questions to a plugin.
const maxFaults = 3

// Lookup asks every intelligence plugin about a value as a user typed it. With
// an empty typ the type is worked out.
func (e *Engine) Lookup(ctx context.Context, typed, typ string) result.Indicator {
	r := result.Indicator{Input: safetext.UTF8(typed), Verdict: result.Pass}
	parsed, err := indicator.Parse(typed, typ)
	r.Type, r.Value = parsed.Type, parsed.Value
	answered := false
	for _, p := range e.intelligence {
		if err == nil {
			answered = p.lookUp(ctx, parsed, &r) || answered
		}
	}
	switch {
	case err != nil:
		r.Problems = append(r.Problems, result.NewProblem("", result.KindRead, safetext.UTF8(err.Error())))
	case !answered && len(r.Problems) == 0:
		r.Problems = append(r.Problems, result.Problem{Kind: result.KindStart, Cause: protocol.CauseRules,
			Message: "no intelligence plugin is ready for this type; name a feed with --rules feeds=PATH, or run: frisk update"})
	}
	if len(r.Matches) > 0 {
		r.Verdict = result.Block
	} else if len(r.Problems) > 0 {
		r.Verdict = result.Incomplete
	}
	return r
}

// LookupAll looks up many values side by side, and emits the results in order.
func (e *Engine) LookupAll(ctx context.Context, typed []string, typ string, emit func(result.Indicator) error) error {
	const batchSize, callers = 4096, 64
	ctx = askingOnce(ctx)
	results := make([]result.Indicator, min(len(typed), batchSize))
	for batch := range slices.Chunk(typed, batchSize) {
		var next atomic.Int64
		var running sync.WaitGroup
		for range min(callers, len(batch)) {
			running.Go(func() {
				for i := next.Add(1) - 1; i < int64(len(batch)); i = next.Add(1) - 1 {
					results[i] = e.Lookup(ctx, batch[i], typ)
				}
			})
		}
		running.Wait()
		for _, r := range results[:len(batch)] {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if err := emit(r); err != nil {
				return err
			}
		}
	}
	return nil
}

// lookUp adds p's matches and problems to r, and reports whether p answered.
func (p *running) lookUp(ctx context.Context, asked protocol.Indicator, r *result.Indicator) bool {
	info, err := p.ready(ctx)
	var matches []protocol.Match
	if info != nil {
		matches, err = p.askOnce(ctx, asked)
	}
	if err != nil && !unsupported(err) {
		r.Problems = append(r.Problems, p.failure(ctx, err))
	}
	if err != nil || info == nil {
		return false
	}
	r.Problems = append(r.Problems, p.missingRules(info)...)
	for _, m := range matches {
		r.Matches = append(r.Matches, result.Match{Plugin: p.Manifest.ID, Match: m})
	}
	return true
}

// mayAsk reports whether a scan may send p what it learns about the user's files.
func (e *Engine) mayAsk(p *running) bool {
	return !p.Manifest.Is(manifest.Intelligence) || len(p.Manifest.Reach()) == 0 || e.config.OnlineLookups
}

// lookUpFor turns matches on n's digest and on its indicators into findings.
func (s *fileScan) lookUpFor(ctx context.Context, n *node, found []protocol.Indicator) {
	if len(s.intelligence) == 0 {
		return
	}
	asked := []protocol.Indicator{{Type: "sha256", Value: strings.TrimPrefix(n.Digest, "sha256:")}}
	seen := map[protocol.Indicator]bool{asked[0]: true}
	for _, one := range found {
		if !seen[one] && one.Value != "" {
			seen[one] = true
			asked = append(asked, one)
		}
	}
	if len(asked) > maxIndicators {
		n.addProblem(result.KindLimit, fmt.Sprintf("only the first %d of its %d indicators were looked up", maxIndicators, len(asked)))
		asked = asked[:maxIndicators]
	}
	oldSums := sync.OnceValue(func() []protocol.Indicator { return n.oldSums(ctx) })
	for _, p := range s.intelligence {
		if !s.mayAsk(p) || ctx.Err() != nil {
			continue
		}
		asked := asked
		if info, _ := p.ready(ctx); info != nil { // a look-up meets the error again
			for i, typ := range oldSumTypes {
				if slices.Contains(info.IndicatorTypes, typ) && oldSums() != nil && !seen[oldSums()[i]] {
					asked = slices.Concat(oldSums()[i:i+1], asked)
				}
			}
		}
		reported := map[result.Problem]bool{}
		faults := 0
		for _, one := range asked {
			var r result.Indicator
			p.lookUp(ctx, one, &r)
			for _, m := range r.Matches {
				n.Findings = append(n.Findings, listed(one, m, n.Path))
			}
			for _, problem := range r.Problems {
				if !reported[problem] {
					reported[problem] = true
					n.Problems = append(n.Problems, problem)
				}
			}
			if faults += cost(r.Problems); faults >= maxFaults || ctx.Err() != nil {
				break // the rest would each wait as long
			}
		}
	}
}

// oldSumTypes are the digests that are computed only for a plugin that lists some.
var oldSumTypes = []string{"md5", "sha1"}

func (n *node) oldSums(ctx context.Context) []protocol.Indicator {
	md5, sha1, err := n.file.OldSums(ctx)
	if err != nil {
		if ctx.Err() == nil {
			n.addProblem(result.KindRead, err.Error())
		}
		return nil
	}
	return []protocol.Indicator{{Type: oldSumTypes[0], Value: md5}, {Type: oldSumTypes[1], Value: sha1}}
}

// cost counts a failed look-up by the time that it wasted.
func cost(problems []result.Problem) int {
	if len(problems) > 0 {
		switch problems[0].Kind {
		case result.KindTimeout:
			return maxFaults
		case result.KindCrash, result.KindProtocol, result.KindLimit:
			return 1 // a restart
		}
	}
	return 0
}

func listed(asked protocol.Indicator, m result.Match, path string) result.Finding {
	source := cmp.Or(m.Source, "match")
	f := result.Finding{
		Plugin: m.Plugin, ID: m.Plugin + ":" + source, Severity: protocol.SeverityHigh,
		Title:       fmt.Sprintf("%s %s is listed by %s", asked.Type, safetext.Clip(asked.Value, 200), source),
		Description: fmt.Sprintf("It matches the %s %s, with %s confidence.", m.IndicatorType, m.IndicatorValue, m.Confidence),
		Locations:   []protocol.Location{{Path: path, Evidence: safetext.Clip(asked.Value, evidence.Most)}},
	}
	if m.LastSeen != "" {
		f.Description += " Last seen " + m.LastSeen + "."
	}
	if len(m.Tags) > 0 {
		f.Description += " Tags: " + strings.Join(m.Tags, ", ") + "."
	}
	if m.Confidence == protocol.ConfidenceLow || m.Confidence == protocol.ConfidenceSpeculative {
		f.Severity = protocol.SeverityLow
	}
	return f
}

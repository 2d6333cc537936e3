// Package script is the built-in detector for scripts.
package script

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/frisk/frisk/internal/boxed/codeflow"
	"github.com/frisk/frisk/internal/boxed/shellflow"
	"github.com/frisk/frisk/internal/evidence"
	"github.com/frisk/frisk/internal/filetype"
	"github.com/frisk/frisk/plugin"
	"github.com/frisk/frisk/protocol"
)

// Plugin returns the detector.
func Plugin() plugin.Plugin {
	return plugin.Plugin{Version: "1.0.0", Init: start, Analyze: analyze}
}

func start(_ context.Context, p *protocol.InitParams) (*protocol.InitResult, error) {
	if paths := p.Config.RulePaths(); len(paths) > 0 {
		return nil, fmt.Errorf("the script plugin has its rules built in and cannot load %s; remove it from --rules", paths[0])
	}
	// The rules are part of the binary, whose build id the host adds.
	return &protocol.InitResult{CacheKey: "script/2 " + codeflow.Stamp(), Extensions: []string{protocol.ExtensionRouting}}, nil
}

func analyze(ctx context.Context, p *protocol.AnalyzeParams) (*protocol.AnalyzeResult, error) {
	routing := cmp.Or(p.Options.Routing, &protocol.Routing{Types: []string{p.Artifact.ContentType}})
	isShell, isWindows := slices.Contains(routing.Types, filetype.Shell), slices.Contains(routing.Types, filetype.WindowsScript)
	var languages []codeflow.Language
	for _, contentType := range routing.Types {
		if language := codeflow.LanguageByType(contentType); language != "" && !slices.Contains(languages, language) {
			languages = append(languages, language)
		}
	}
	if !isShell && !isWindows && languages == nil {
		return nil, &protocol.Error{Code: protocol.CodeUnsupportedContentType, Message: "not a script"}
	}
	f, err := os.Open(p.Artifact.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &protocol.Error{Code: protocol.CodeArtifactNotFound, Message: err.Error()}
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	src := make([]byte, min(info.Size(), shellflow.MaxSource+1))
	if _, err := f.ReadAt(src, 0); err != nil {
		return nil, err
	}
	res := &result{path: p.Artifact.Path}
	res.Findings = []protocol.Finding{}
	switch first := routing.Types[0]; {
	case !isShell:
	case first == filetype.Shell || strings.HasPrefix(first, "text/"):
		report := shellflow.Analyze(ctx, src)
		if report.NotShell != "" && !routing.AsShell {
			report.Incomplete = slices.DeleteFunc(report.Incomplete, func(reason string) bool { return reason == report.NotShell })
			res.count("scripts analysed in part, as templates or in another language")
		}
		res.add(report)
	default: // A shell runs what it is fed, whatever the first bytes claim.
		if res.add(shellflow.AnalyzeBinary(ctx, f)); !isProgram(f) {
			res.AddIncompleteUnlessUnpacked(protocol.CauseDamaged, "it is neither a well-formed program nor a shell script, so only its text was analysed as shell")
		}
	}
	if isWindows {
		res.add(shellflow.AnalyzeWindows(ctx, src))
	}
	for _, program := range res.programs {
		if e, ok := codeflow.Inline("", program); ok {
			res.addCode(ctx, e)
		}
	}
	for _, language := range languages {
		e := codeflow.Entry{Language: language, Name: "the script", Code: src, Main: true}
		e.Typed = slices.Contains(routing.Types, filetype.TypeScript)
		res.addCode(ctx, e)
	}
	res.quote(src)
	shellflow.HandOver(&res.AnalyzeResult, res.payloads, p.Options.Limits)
	return &res.AnalyzeResult, nil
}

// result gathers the reports on each language that a file may be run as.
type result struct {
	protocol.AnalyzeResult
	path     string
	payloads [][]byte
	programs []shellflow.Program
}

func (r *result) quote(src []byte) {
	lines := make([]*protocol.Location, len(r.Findings))
	for i := range r.Findings {
		lines[i] = &r.Findings[i].Locations[0]
	}
	evidence.Quote(io.NewSectionReader(bytes.NewReader(src), 0, int64(len(src))), lines...)
	for i := range r.Findings {
		f := &r.Findings[i]
		f.Locations = append(f.Locations, evidence.Contacts(f.ID, f.Locations[0].Evidence, r.Indicators)...)
	}
}

func (r *result) count(what string) {
	if r.Counts == nil {
		r.Counts = map[string]int{}
	}
	r.Counts[what] = 1
}

func (r *result) note(key string, value any) {
	if r.Metadata == nil {
		r.Metadata = map[string]any{}
	}
	r.Metadata[key] = value
}

func (r *result) add(report shellflow.Report) {
	r.Indicators, r.payloads = append(r.Indicators, report.Indicators...), append(r.payloads, report.Payloads...)
	r.programs = append(r.programs, report.Programs...)
	for _, reason := range report.Incomplete {
		r.AddIncomplete(report.Causes[reason], reason)
	}
	for _, f := range report.Findings {
		r.Findings = append(r.Findings, protocol.Finding{
			ID: "script:" + f.Rule, Severity: f.Severity, Title: f.Title, Description: f.Why,
			Locations: []protocol.Location{{Path: r.path, Offset: f.Offset, Line: f.Line}},
		})
	}
	if report.Summarised {
		r.count("scripts so large that repeated calls were summarised")
		r.note("summarised", true)
	}
}

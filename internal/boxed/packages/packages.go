// Package packages is the built-in plugin "package". It reads Debian, npm and
// Python packages and lock files as their package managers do, sends install
// hooks and import-time code to the flow analyses, and checks versions against OSV advisories.
package packages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frisk/frisk/internal/boxed/codeflow"
	"github.com/frisk/frisk/internal/boxed/packages/osv"
	"github.com/frisk/frisk/internal/boxed/shellflow"
	"github.com/frisk/frisk/internal/filetype"
	"github.com/frisk/frisk/internal/rulefiles"
	"github.com/frisk/frisk/plugin"
	"github.com/frisk/frisk/protocol"
)

const pluginID = "package"

// Plugin returns the plugin's handlers.
func Plugin() plugin.Plugin {
	s := &scanner{readers: make(chan struct{}, maxReaders)}
	// One process takes every call, so that the advisories are indexed once.
	return plugin.Plugin{Version: "1.0.0", MaxConcurrentCalls: 256, Init: s.init, Analyze: s.analyze}
}

// maxReaders bounds memory: each reader may hold a file of maxText.
const maxReaders = 4

type scanner struct {
	index    *osv.Index // nil without advisories
	defaults defaults
	readers  chan struct{}
}

func (s *scanner) init(ctx context.Context, p *protocol.InitParams) (*protocol.InitResult, error) {
	var err error
	if s.defaults, err = readDefaults(p.Config); err != nil {
		return nil, err
	}
	result := &protocol.InitResult{
		Extensions: []string{protocol.ExtensionName, protocol.ExtensionTree, protocol.ExtensionRouting, protocol.ExtensionPackages}, CacheKey: fmt.Sprint(s.defaults, codeflow.Stamp()),
		NameParts: 3, DependsOn: []string{osReleasePath},
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		result.DependsOn = append(result.DependsOn, filepath.Join(dir, "python3"))
	}
	paths := p.Config.RulePaths()
	if len(paths) == 0 {
		result.Notes = []string{"checks install hooks only; for advisories, add: --rules package=PATH"}
		return result, nil
	}

	files, problems := rulefiles.Find(pluginID, paths, osv.IsSource)
	stamp, err := rulefiles.Stamp(osv.Format, files)
	if err != nil {
		return nil, err
	}
	if err = s.load(ctx, osv.Format+"-"+stamp, files, result); err != nil {
		return nil, fmt.Errorf("indexing advisories: %w", err)
	}
	problems = append(problems, s.index.Problems...)
	if s.index.Advisories == 0 {
		return nil, fmt.Errorf("no advisories in %s; name an OSV all.zip or a folder of OSV JSON or YAML files%s",
			strings.Join(paths, ", "), strings.Join(append([]string{""}, problems...), "; "))
	}
	result.RulesLoaded, result.DataTime = s.index.Advisories, s.index.DataTime(files)
	result.Duties = []protocol.Duty{protocol.DutyDependencies}
	result.CacheKey += " " + stamp
	result.Incomplete, result.Notes = problems, s.notes()
	return result, nil
}

func (s *scanner) load(ctx context.Context, name string, files []rulefiles.File, result *protocol.InitResult) error {
	paths := make([]string, len(files))
	for i, file := range files {
		paths[i] = file.Path
	}
	data, err := rulefiles.Index(name, files, result, func(w io.Writer) error { return osv.Build(ctx, w, paths) })
	if err == nil {
		s.index, err = osv.Open(data)
	}
	return err
}

func (s *scanner) notes() []string {
	notes := []string{"has advisories for " + strings.Join(slices.Sorted(maps.Keys(s.index.Ecosystems)), ", ")}
	return append(notes, s.releaseNotes()...)
}

func (s *scanner) analyze(ctx context.Context, p *protocol.AnalyzeParams) (*protocol.AnalyzeResult, error) {
	f, err := os.Open(p.Artifact.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &protocol.Error{Code: protocol.CodeArtifactNotFound, Message: err.Error()}
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	in, err := newInput(f, p)
	if err != nil {
		return nil, err
	}
	var found *contents
	read := in.reader()
	if read != nil {
		select {
		case s.readers <- struct{}{}:
			defer func() { <-s.readers }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		found = read(ctx, in)
	}
	// The host puts a duty on these names, so one that is passed over must be answered for.
	if named, _ := filetype.ByName(in.name); found == nil && named.Type != "" && named.Type != filetype.Mail {
		found = &contents{list: named.Type != filetype.PackageManifest}
	}
	if found == nil {
		// The choice of a reader goes by three parts of a name, but for these.
		near := read == nil && in.part(0) != "setup.py" && !in.isStatusBackup()
		return nil, cmp.Or[error](ctx.Err(), &protocol.Error{
			Code: protocol.CodeUnsupportedContentType, Message: "not a package or a lock file", Data: map[string]any{"short_name": near},
		})
	}
	j := s.judge(ctx, in, found)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if wanted := in.around.wanted; len(wanted) > 0 {
		result := &protocol.AnalyzeResult{}
		for _, name := range wanted {
			// The reasons here say more than the host's would.
			result.Needs = append(result.Needs, protocol.Need{Name: name, Optional: true})
		}
		return result, nil
	}
	shellflow.HandOver(&j.AnalyzeResult, j.payloads, p.Options.Limits)
	return &j.AnalyzeResult, nil
}

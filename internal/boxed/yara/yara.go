// Package yara is the built-in detector that runs libyara. It compiles the
// user's rules, or an embedded starter set, once, and shares them among calls.
package yara

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/frisk/frisk/internal/convention"
	"github.com/frisk/frisk/internal/rulefiles"
	"github.com/frisk/frisk/plugin"
	"github.com/frisk/frisk/protocol"
)

const id = "yara"

//go:embed starter.yar
var starter string

// Plugin returns the yara plugin.
func Plugin() plugin.Plugin {
	var e *engine
	return plugin.Plugin{
		MaxConcurrentCalls: 256,
		Init: func(_ context.Context, p *protocol.InitParams) (result *protocol.InitResult, err error) {
			onOwnThread(func() { e, result, err = start(p.Config) })
			return result, err
		},
		Analyze: func(ctx context.Context, p *protocol.AnalyzeParams) (*protocol.AnalyzeResult, error) {
			return e.analyze(ctx, p)
		},
	}
}

// onOwnThread runs fn on a thread that then does nothing else. Compiling leaves
// its thread's malloc arena in fragments, which would slow every scan that ran there.
func onOwnThread(fn func()) {
	done := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		fn()
		close(done)
		select {} // a thread that ended would pass its arena on
	}()
	<-done
}

func start(config protocol.Config) (*engine, *protocol.InitResult, error) {
	path, ok := config["library"].(string)
	if !ok && config["library"] != nil {
		return nil, nil, errors.New("the library setting must be a path, in quotes")
	}
	lib, err := openLibrary(path)
	if err != nil {
		return nil, nil, err
	}
	result := &protocol.InitResult{Version: filepath.Base(lib.file)}
	var set *ruleSet
	if paths := config.RulePaths(); len(paths) > 0 {
		set, err = load(lib, paths, result)
	} else {
		result.Notes = []string{"using the starter rules; for more, pass --rules yara=PATH"}
		set, err = loadStarter(lib, result)
	}
	if err != nil {
		return nil, nil, err
	}
	result.RulesLoaded, result.RulesDigest = set.Rules, set.Content
	result.CacheKey = lib.stamp + set.Digest
	if set.UsesName {
		result.Extensions, result.NameParts = []string{protocol.ExtensionName}, 1
	}
	// A downloaded rule that was excused may lack a file that will turn up.
	if len(set.Problems) == 0 {
		result.DependsOn = []string{convention.Libraries, lib.file}
		for _, include := range set.Includes {
			result.DependsOn = append(result.DependsOn, include.Path)
		}
	}
	return newEngine(lib, set), result, nil
}

func isRuleFile(name string) bool {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".yar", ".yara", ".rule", ".rules":
		return true
	}
	return false
}

// loadStarter keeps even so few rules, since libyara's compiler begins by clearing 19 MiB.
func loadStarter(lib *library, result *protocol.InitResult) (*ruleSet, error) {
	stamp := fmt.Sprintf("%x", sha256.Sum256([]byte(lib.stamp+starter)))
	if set := restore(lib, stamp); set != nil {
		return set, nil
	}
	set, err := compileText(lib, "starter.yar", starter)
	if err == nil {
		if kept, err := keep(lib, stamp, set); err == nil {
			result.Keep = []protocol.File{kept}
		}
	}
	return set, err
}

// load takes the rules under paths, and tells result what they lack.
func load(lib *library, paths []string, result *protocol.InitResult) (*ruleSet, error) {
	files, problems := rulefiles.Find(id, paths, func(name string) bool { return isRuleFile(name) || filepath.Ext(name) == "" })
	problems = slices.DeleteFunc(problems, func(problem string) bool {
		path, _, _ := strings.Cut(problem, ": ")
		return isDocument(path) && !slices.Contains(paths, path)
	})
	set, err := restoreOrCompile(lib, paths, files, result)
	if err != nil {
		return nil, err
	}
	if problems = append(problems, set.Problems...); set.Rules == 0 && len(problems) > 0 {
		return nil, errors.New("no rules loaded: " + summarize(problems))
	} else if set.Rules == 0 {
		return nil, fmt.Errorf("no rules in %s; rule files end in .yar or .yara, or have no suffix", strings.Join(paths, ", "))
	}
	for _, dir := range downloads(files) {
		var notes []string
		problems, notes = excuse(dir, problems)
		result.Notes = append(result.Notes, notes...)
	}
	result.Incomplete = problems
	result.DataTime = rulefiles.DataTime(slices.DeleteFunc(files, func(file rulefiles.File) bool {
		_, other := slices.BinarySearch(set.Others, file.Path)
		return other
	}))
	return set, nil
}

func restoreOrCompile(lib *library, paths []string, files []rulefiles.File, result *protocol.InitResult) (*ruleSet, error) {
	stamp, err := rulefiles.Stamp(fmt.Sprintf("%s %q", lib.stamp, paths), files)
	if err != nil {
		return nil, err
	}
	if set := restore(lib, stamp); set != nil {
		return set, nil
	}
	sources := readSources(paths, files)
	set, err := compile(lib, sources)
	if err != nil {
		return nil, err
	}
	// A file that was missing may turn up, and no stamp would show it.
	if !sources.gaps && set.Rules > 0 {
		if kept, err := keep(lib, stamp, set); err == nil {
			result.Keep = []protocol.File{kept}
		} else {
			result.Notes = append(result.Notes, "the compiled rules were not kept: "+err.Error())
		}
	}
	return set, nil
}

func summarize(problems []string) string {
	const most = 5
	if len(problems) <= most {
		return strings.Join(problems, "; ")
	}
	return fmt.Sprintf("%s; and %d more", strings.Join(problems[:most], "; "), len(problems)-most)
}

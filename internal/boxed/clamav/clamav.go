// Package clamav is the built-in detector that runs libclamav. One engine
// serves every call, and each place where it gives up becomes an incomplete
// result instead of the engine's own "OK".
package clamav

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/frisk/frisk/internal/convention"
	"github.com/frisk/frisk/internal/rulefiles"
	"github.com/frisk/frisk/plugin"
	"github.com/frisk/frisk/protocol"
)

const id = "clamav"

// Plugin returns the clamav plugin.
func Plugin() plugin.Plugin {
	var e *engine
	return plugin.Plugin{
		MaxConcurrentCalls: 256,
		Init: func(_ context.Context, p *protocol.InitParams) (result *protocol.InitResult, err error) {
			e, result, err = start(p.Config)
			return result, err
		},
		Analyze: func(ctx context.Context, p *protocol.AnalyzeParams) (*protocol.AnalyzeResult, error) {
			return e.analyze(ctx, p)
		},
	}
}

func start(config protocol.Config) (*engine, *protocol.InitResult, error) {
	path, ok := config["library"].(string)
	if !ok && config["library"] != nil {
		return nil, nil, errors.New("the library setting must be a path, in quotes")
	}
	certificates, _ := config[convention.Certificates].(string)
	if config[convention.Certificates] != nil && !filepath.IsAbs(certificates) {
		return nil, nil, errors.New("the certs setting must be an absolute path, in quotes")
	}
	// Data comes first: most machines have none, and the library is slow to open.
	files, problems := findDatabases(config.RulePaths())
	if len(files) == 0 {
		return nil, nil, convention.Unavailable("no signatures: %s; install clamav-freshclam, or pass --rules clamav=PATH",
			absence(config.RulePaths(), problems))
	}
	lib, err := openLibrary(path)
	if err != nil {
		return nil, nil, err
	}
	version := lib.version()
	lib.certificates = certificates
	stamp, err := rulefiles.Stamp(fmt.Sprint(version, lib.readsRAR), files)
	if err != nil {
		return nil, nil, err
	}
	digest, err := rulefiles.Digest(files)
	if err != nil {
		return nil, nil, err
	}
	e, report, err := load(lib, files)
	if err != nil {
		return nil, nil, err
	}
	result := &protocol.InitResult{
		Version: version, RulesLoaded: report.signatures, DataTime: rulefiles.DataTime(files), RulesDigest: digest, CacheKey: stamp,
		Extensions: []string{protocol.ExtensionRouting},
		DependsOn:  []string{convention.Libraries, lib.file},
		Incomplete: append(problems, report.problems...), Notes: report.notes,
	}
	// The daily database dates the whole, whatever was added beside it or however it was copied.
	if number := lib.number(e.handle, fieldDatabaseVersion, nil); number > 0 {
		made := time.Unix(lib.number(e.handle, fieldDatabaseTime, nil), 0)
		result.DataVersion, result.DataTime = strconv.FormatInt(number, 10), made.UTC().Format(time.RFC3339)
	}
	return e, result, nil
}

func absence(paths, problems []string) string {
	switch {
	case len(problems) > 0:
		return strings.Join(problems, "; ")
	case len(paths) > 0:
		return "no database files in " + strings.Join(paths, ", ")
	}
	return "no database was named"
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/frisk/frisk/internal/core/policy"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/core/scan"
	"github.com/frisk/frisk/internal/core/stage"
)

func checkPass(paths []string) error {
	if info, err := os.Stat(paths[0]); len(paths) > 1 || paths[0] != "-" && err == nil && info.IsDir() {
		return errors.New("--pass takes one file, or - for stdin")
	}
	return nil
}

// passThrough scans a private copy of the one input and, if it may pass, writes
// that copy to stdout.
func (a *app) passThrough(ctx context.Context, s scanner, batch *scan.Batch) error {
	run, err := stage.NewDir()
	if err != nil {
		return err
	}
	defer run.Close()
	batch.Policy.Strict, batch.Policy.AsShell = true, true
	var path string
	batch.Scan = func(ctx context.Context, in scan.Input, pol *policy.Policy) result.Tree {
		file, err := in.Stage(ctx, run, pol, false)
		if err == nil {
			path, err = file.Path(ctx)
		}
		if err != nil {
			return scan.Unread(ctx, in.Name, err, pol)
		}
		return s.Scan(ctx, scan.Input{Name: in.Name, Path: path}, pol)
	}
	if err := a.runBatch(ctx, s, batch, os.Stderr); err != nil || a.exit != 0 {
		return err
	}
	scanned, err := os.Open(path)
	if err == nil {
		defer scanned.Close()
		_, err = io.Copy(os.Stdout, scanned)
	}
	if err != nil {
		return fmt.Errorf("passing the bytes on: %w", err)
	}
	return nil
}

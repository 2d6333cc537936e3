package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/frisk/frisk/internal/core/policy"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/core/scan"
	"github.com/frisk/frisk/internal/front/queue"
	"github.com/frisk/frisk/internal/front/report"
)

type scanFlags struct {
	pass  bool
	queue queueFlags
}

// scanner is where files are scanned: here, or on workers behind a queue.
type scanner interface {
	Scan(context.Context, scan.Input, *policy.Policy) result.Tree
	Plugins(context.Context) []result.Plugin
	Workers() int
	RunRoot() string
	Close()
}

func (a *app) scanCommand() *cobra.Command {
	var f scanFlags
	cmd := &cobra.Command{
		Use:   "scan [PATH|-]...",
		Short: "Scan files, folders or stdin",
		Example: `  frisk scan ./downloads
  frisk scan --rules yara=./rules --format json dist/app.zip
  curl -fsSL https://example.com/install.sh | frisk scan --pass - | sh`,
		RunE: func(cmd *cobra.Command, paths []string) error { return a.scan(cmd.Context(), &f, paths) },
	}
	flags := cmd.Flags()
	a.settings.PolicyFlags(flags)
	a.settings.InputFlags(flags)
	f.queue.register(cmd)
	flags.BoolVar(&f.pass, "pass", false, "write the scanned bytes to stdout on pass or warn, and report on stderr")
	return cmd
}

func (a *app) scan(ctx context.Context, f *scanFlags, paths []string) error {
	var stdin io.Reader = os.Stdin
	if len(paths) == 0 {
		// An empty stdin would pass, so a list of paths that came out empty must
		// not mean it.
		if stdin = pipedInput(ctx); stdin == nil {
			return errors.New("nothing to scan; name files or folders, or - for stdin")
		}
		paths = []string{"-"}
	}
	gate, err := a.settings.Gate()
	if err == nil {
		err = scan.CheckPaths(paths)
	}
	if err == nil && f.pass {
		err = checkPass(paths)
	}
	if err != nil {
		return err
	}
	gate.Policy.Inventory = report.NeedsInventory(a.format)
	s, err := a.openScanner(ctx, f)
	if err != nil {
		return err
	}
	defer s.Close()
	batch := &scan.Batch{
		Paths: paths, Stdin: stdin, FollowLinks: a.settings.FollowLinks, LeaveOut: s.RunRoot(),
		Policy: &gate.Policy, Workers: s.Workers(), Scan: s.Scan,
		Review: gate.Begin(func() []result.Plugin { return s.Plugins(ctx) }),
	}
	if f.pass {
		return a.passThrough(ctx, s, batch)
	}
	return a.runBatch(ctx, s, batch, os.Stdout)
}

// pipedInput returns stdin if it is no terminal and has something in it.
func pipedInput(ctx context.Context) io.Reader {
	if term.IsTerminal(int(os.Stdin.Fd())) {
		return nil
	}
	in := bufio.NewReader(scan.Interruptible(ctx, os.Stdin))
	if _, err := in.Peek(1); err != nil {
		return nil
	}
	return in
}

func (a *app) openScanner(ctx context.Context, f *scanFlags) (scanner, error) {
	if f.queue.server.URL != "" {
		return a.openQueue(ctx, &f.queue)
	}
	engine, err := a.settings.Open(nil)
	if err != nil {
		return nil, err
	}
	engine.Preload()
	// After a signal there is still a report to write.
	if err := engine.Check(ctx); err != nil && ctx.Err() == nil {
		engine.Close()
		return nil, err
	}
	return engine, nil
}

// runBatch writes the batch's report to out, and sets the exit status.
func (a *app) runBatch(ctx context.Context, s scanner, batch *scan.Batch, out *os.File) error {
	r := report.NewScan(out, a.reportOptions(out))
	var progress *report.Progress
	// A bar would break into a report or log that streams to the same terminal.
	if !a.verbose && (a.format == "text" || !term.IsTerminal(int(out.Fd()))) {
		progress = report.NewProgress(os.Stderr, "scanning")
	}
	batch.Emit, batch.Expect, batch.Advance = r.Add, progress.Expect, progress.Advance
	err := batch.Run(ctx)
	progress.Close()
	verdict := result.Incomplete
	if err == nil || errors.Is(err, ctx.Err()) {
		closing := batch.Review.Close(err == nil)
		if client, ok := s.(*queue.Client); ok {
			closing.RuleSet = client.RuleSet()
		}
		verdict, err = r.Finish(closing)
	}
	if err != nil {
		return fmt.Errorf("writing the report: %w", err)
	}
	a.exit = verdict.ExitCode()
	return ctx.Err()
}

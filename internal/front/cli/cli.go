// Package cli is the frisk command: flags, config, signals and exit codes. It
// holds no scanning logic.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/frisk/frisk/internal/core/catalog"
	"github.com/frisk/frisk/internal/core/settings"
	"github.com/frisk/frisk/internal/safetext"
)

// exitNotBegun is the status of a job that could not begin, or not report.
const exitNotBegun = 2

// app is one run of the command.
type app struct {
	settings *settings.Settings
	format   string
	verbose  bool
	// exit is the status if the command returns no error.
	exit int
}

// signalled is the cause of a context that a signal ended.
type signalled syscall.Signal

func (s signalled) Error() string { return syscall.Signal(s).String() }

// Main runs the command and returns the exit status.
func Main() int {
	ctx := signalContext()
	a := &app{settings: settings.New(), format: "text"}
	err := a.root().ExecuteContext(ctx)
	if err == nil {
		return a.exit
	}
	if sig, ok := errors.AsType[signalled](context.Cause(ctx)); ok {
		return 128 + int(sig)
	}
	fmt.Fprintln(os.Stderr, "frisk:", safetext.Lines(err.Error()))
	return exitNotBegun
}

// signalContext ends at the first SIGINT or SIGTERM, so that the command can
// clean up. A second one ends the process, and the kernel ends the plugins.
func signalContext() context.Context {
	// With SIGPIPE caught, a closed stdout is an ordinary write error.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, cancel := context.WithCancelCause(context.Background())
	stops := make(chan os.Signal, 1)
	signal.Notify(stops, syscall.SIGINT, syscall.SIGTERM)
	go func() {
		cancel(signalled((<-stops).(syscall.Signal)))
		signal.Stop(stops)
	}()
	return ctx
}

// Root returns the command, for the writer of its manual.
func Root() *cobra.Command { return (&app{settings: settings.New(), format: "text"}).root() }

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "frisk",
		Short: "Scan files with sandboxed, pinned plugins",
		Long: `frisk scans files with antivirus, YARA, script, package and threat-feed plugins.
Each plugin runs in a sandbox, and whatever was not fully scanned is reported.

Exit status: 0 pass or warn, 1 block, 2 could not begin, 3 incomplete.`,
		Version:       catalog.Version(),
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			return a.loadConfig(cmd)
		},
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see: %s --help", err, cmd.CommandPath())
	})
	a.sharedFlags(root.PersistentFlags())
	root.AddCommand(
		a.initCommand(), a.scanCommand(), a.lookupCommand(), a.updateCommand(), a.doctorCommand(),
		a.pluginCommand(), a.serveCommand(), a.workerCommand(),
	)
	return root
}

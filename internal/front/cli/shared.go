package cli

import (
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/frisk/frisk/internal/core/catalog"
	"github.com/frisk/frisk/internal/core/settings"
	"github.com/frisk/frisk/internal/front/report"
)

// sharedFlags registers those that every command takes.
func (a *app) sharedFlags(flags *pflag.FlagSet) {
	a.settings.EngineFlags(flags)
	flags.Var(settings.Choice(&a.format, report.Formats()), "format", "report `FORMAT`: "+strings.Join(report.Formats(), ", "))
	flags.BoolVarP(&a.verbose, "verbose", "v", false, "list every file, and show the plugins' stderr")
}

// loadConfig reads the config file, and sets the flags that were not given.
func (a *app) loadConfig(cmd *cobra.Command) error {
	err := a.settings.Apply(cmd.Flags())
	if a.verbose {
		a.settings.Log = os.Stderr
	}
	return err
}

func (a *app) reportOptions(out *os.File) report.Options {
	return report.Options{Format: a.format, Color: report.UseColor(out), Verbose: a.verbose, Version: catalog.Version()}
}

// waitForDatabases gives a service's plugins far longer to start than a command's. Nobody
// is watching it, and a slow disk should not keep it down.
func (a *app) waitForDatabases(flags *pflag.FlagSet) {
	if !flags.Changed("start-timeout") {
		a.settings.StartTimeout = 30 * time.Minute
	}
}

func registerStopTimeout(flags *pflag.FlagSet, timeout *time.Duration) {
	*timeout = time.Minute
	flags.Var(settings.Duration(timeout), "stop-timeout", "longest wait for the work in flight after SIGTERM")
}

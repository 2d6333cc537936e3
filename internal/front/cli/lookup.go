package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/frisk/frisk/internal/core/manifest"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/core/scan"
	"github.com/frisk/frisk/internal/core/settings"
	"github.com/frisk/frisk/internal/front/report"
	"github.com/frisk/frisk/internal/indicator"
)

const maxLookupLine = 1 << 20

func (a *app) lookupCommand() *cobra.Command {
	var typ string
	cmd := &cobra.Command{
		Use:   "lookup [VALUE|-]...",
		Short: "Look up URLs, domains, addresses and hashes in threat feeds",
		Example: `  frisk lookup 'hxxps://evil[.]example[.]com/a.exe' 192.0.2.10
  frisk lookup --rules feeds=./urlhaus.csv - < indicators.txt`,
		RunE: func(cmd *cobra.Command, values []string) error { return a.lookup(cmd.Context(), typ, values) },
	}
	cmd.Flags().Var(settings.Choice(&typ, indicator.Types()), "type", "take each value as this `TYPE`: "+strings.Join(indicator.Types(), ", "))
	return cmd
}

func (a *app) lookup(ctx context.Context, typ string, args []string) error {
	if err := a.checkPlainFormat("lookup"); err != nil {
		return err
	}
	a.settings.OnlineLookups = true // the user is asking about these very values
	engine, err := a.settings.Open(func(p scan.Plugin) bool { return p.Manifest.Is(manifest.Intelligence) })
	if err != nil {
		return err
	}
	defer engine.Close()
	engine.Preload()

	var values []string
	for _, arg := range args {
		if arg != "-" {
			values = append(values, arg)
		} else if values, err = appendLines(values, scan.Interruptible(ctx, os.Stdin)); err != nil {
			return fmt.Errorf("reading stdin: %w", err)
		}
	}
	if len(values) == 0 {
		return errors.New("nothing to look up; give values, or - and a list on stdin")
	}
	if err := engine.Check(ctx); err != nil {
		return err
	}
	r := report.NewLookup(os.Stdout, a.reportOptions(os.Stdout))
	if err := engine.LookupAll(ctx, values, typ, r.Add); err != nil {
		return fmt.Errorf("writing the report: %w", err)
	}
	verdict, err := r.Finish(result.Closing{Plugins: engine.Plugins(ctx)})
	if err != nil {
		return fmt.Errorf("writing the report: %w", err)
	}
	a.exit = verdict.ExitCode()
	return nil
}

// appendLines takes one value a line, and passes over blank lines and comments.
func appendLines(values []string, r io.Reader) ([]string, error) {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLookupLine)
	for lines.Scan() {
		for line := range strings.SplitSeq(lines.Text(), "\r") {
			if line = strings.TrimSpace(line); strings.Trim(line, ",; \t") != "" && line[0] != '#' {
				values = append(values, line)
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil, fmt.Errorf("a line is over %d MiB; give one value a line", maxLookupLine>>20)
	}
	return values, lines.Err()
}

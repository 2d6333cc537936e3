package cli

import (
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/frisk/frisk/internal/core/catalog"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/safetext"
	"github.com/frisk/frisk/internal/tools/doctor"
)

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Test the sandbox, and show which engines are ready",
		Long: `Test the sandbox against decoys, and start every plugin to show its rule count
and age, or what to install.

The exit status is 1 if a protection is missing or a plugin has a problem. A plugin
that is off or stale, has no tree pin, or can be written by others does not change it.`,
		Args: withUsage(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.doctor(cmd) },
	}
}

func (a *app) doctor(cmd *cobra.Command) error {
	asJSON, err := a.wantsJSON(cmd)
	if err != nil {
		return err
	}
	ctx := cmd.Context()
	r := &doctor.Report{Schema: result.Schema, Version: catalog.Version(), Sandbox: doctor.TestSandbox(ctx)}
	if c, err := a.settings.Engine(); err != nil {
		r.Problems = []string{err.Error()}
	} else {
		r.Plugins = doctor.Survey(ctx, c)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if r.OK = r.Healthy(); !r.OK {
		a.exit = exitFaulty
	}
	if asJSON {
		return printJSON(r)
	}
	_, err = fmt.Print(r.Text())
	return err
}

// wantsJSON reads --format for a command that has no findings to put in SARIF.
func (a *app) wantsJSON(cmd *cobra.Command) (bool, error) {
	return a.format == "json", a.checkPlainFormat(cmd.CommandPath())
}

func (a *app) checkPlainFormat(command string) error {
	if a.format == "sarif" || a.format == "html" {
		return fmt.Errorf("%s describes files; for %s, use --format text or json", strings.ToUpper(a.format), command)
	}
	return nil
}

// printJSON escapes what a terminal would act on, as the scan reports do.
func printJSON(v any) error {
	text, err := json.Marshal(v, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	var out []byte
	for _, r := range string(text) {
		if r < 0x7f || !safetext.Hidden(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	_, err = fmt.Printf("%s\n", out)
	return err
}

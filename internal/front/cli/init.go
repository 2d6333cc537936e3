package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"github.com/frisk/frisk/internal/safetext"
	"github.com/frisk/frisk/internal/tools/starter"
	"github.com/frisk/frisk/internal/xdg"
)

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init",
		Short: "Write a first config file, for the ecosystems in this folder",
		Long: `Write a commented config file with the sources that need no key: advisories for the
ecosystems in the current folder, YARA rules and threat feeds. It downloads nothing,
and never changes a file that exists.`,
		Example: "  frisk init\n  frisk init --config .frisk/config.toml",
		Args:    withUsage(0, 0),
		// There is no config file to read yet.
		PersistentPreRunE: func(*cobra.Command, []string) error { return nil },
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.writeConfig(cmd.Context()) },
	}
}

func (a *app) writeConfig(ctx context.Context) error {
	path := cmp.Or(a.settings.ConfigPath, xdg.Config("config.toml"))
	if path == "" {
		return errors.New("there is no home folder for the config file; name one with --config")
	}
	ecosystems, whole := starter.Survey(ctx, ".")
	text, sources := starter.Config(ecosystems)
	if err := cmp.Or(ctx.Err(), os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return a.compareConfig(path, sources)
	} else if err != nil {
		return err
	}
	if _, err = file.WriteString(text); errors.Join(err, file.Close()) != nil {
		return errors.Join(fmt.Errorf("writing %s failed", path), err, os.Remove(path))
	}
	found := "no lock file or package manifest here, so no advisories were chosen"
	if len(ecosystems) > 0 {
		found = strings.Join(slices.Sorted(maps.Keys(ecosystems)), ", ")
	}
	if !whole {
		found += " (the folder is too large to look through all of it)"
	}
	var flag string
	if a.settings.ConfigPath != "" {
		quoted, _ := syntax.Quote(path, syntax.LangBash) // a path has no NUL
		flag = " --config " + quoted
	}
	_, err = fmt.Printf(`Found %s.
Wrote %s, with the sources %s.

Next, read it, and run:
  frisk update%s
  frisk scan%[4]s .
`, found, safetext.Line(path), strings.Join(sources, ", "), flag)
	return err
}

// compareConfig says what an existing file lacks for this folder.
func (a *app) compareConfig(path string, wanted []string) error {
	if err := a.settings.LoadConfig(); err != nil {
		return err
	}
	for _, source := range a.settings.Config.Sources {
		wanted = slices.DeleteFunc(wanted, func(preset string) bool { return preset == source.Preset })
	}
	fmt.Printf("%s exists, and was left as it is.\n", safetext.Line(path))
	if len(wanted) > 0 {
		fmt.Println("For this folder, you could add:")
	}
	for _, preset := range wanted {
		fmt.Printf("\n[sources.%s]\npreset = %[1]q\n", preset)
	}
	return nil
}

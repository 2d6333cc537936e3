// Command manual writes frisk's man pages and shell completions into a folder, for make dist.
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra/doc"

	"github.com/frisk/frisk/internal/front/cli"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: manual FOLDER VERSION")
	}
	man, completions := filepath.Join(os.Args[1], "man"), filepath.Join(os.Args[1], "completions")
	root := cli.Root()
	root.DisableAutoGenTag = true
	if err := errors.Join(
		os.MkdirAll(man, 0o755), os.MkdirAll(completions, 0o755),
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "frisk " + os.Args[2], Manual: "frisk manual"}, man),
		root.GenBashCompletionFileV2(filepath.Join(completions, "frisk.bash"), true),
		root.GenZshCompletionFile(filepath.Join(completions, "_frisk")),
		root.GenFishCompletionFile(filepath.Join(completions, "frisk.fish"), true),
	); err != nil {
		log.Fatal(err)
	}
}

package yara

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/go-json-experiment/json"

	"github.com/frisk/frisk/internal/convention"
	"github.com/frisk/frisk/internal/rulefiles"
	"github.com/frisk/frisk/internal/safetext"
)

// downloads lists the folders of files that frisk update made.
func downloads(files []rulefiles.File) (dirs []string) {
	for _, file := range files {
		if file.Download != "" && !slices.Contains(dirs, file.Download) {
			dirs = append(dirs, file.Download)
		}
	}
	return dirs
}

// excuse takes out of problems those that frisk update already reported for the
// download in dir, and returns notes that count them.
func excuse(dir string, problems []string) (rest, notes []string) {
	var state struct {
		LeftOut []string `json:"left_out"`
	}
	content, _ := os.ReadFile(filepath.Join(dir, convention.SourceFile))
	if json.Unmarshal(content, &state) != nil {
		return problems, nil
	}
	known := map[convention.LeftOut]bool{}
	var rules, others, deleted int
	for _, problem := range state.LeftOut {
		if left, ok := convention.ParseLeftOut(problem); ok && left.Deleted(dir) {
			deleted++
		} else if ok {
			known[left] = true
		}
	}
	for _, problem := range problems {
		inside, ok := strings.CutPrefix(problem, dir+"/")
		switch left, _ := convention.ParseLeftOut(safetext.UTF8(inside)); {
		case !ok || !known[left]:
			rest = append(rest, problem)
		case left.Rule != "":
			rules++
		default:
			others++
		}
	}
	var counts []string
	for _, c := range []struct {
		n    int
		noun string
	}{{rules, "rule"}, {others, "damaged part"}, {deleted, "rule file"}} {
		if c.n > 0 {
			counts = append(counts, english.Plural(c.n, c.noun, ""))
		}
	}
	if len(counts) > 0 {
		notes = []string{fmt.Sprintf("frisk update left out %s of %s that did not compile; list them with: frisk update --verbose",
			english.WordSeries(counts, "and"), filepath.Base(filepath.Dir(dir)))}
	}
	return rest, notes
}

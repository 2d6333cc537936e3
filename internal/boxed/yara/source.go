package yara

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frisk/frisk/internal/rulefiles"
)

// A source is one rule file. The plugin follows includes itself, so that it
// decodes, stamps and blames each file alone.
type source struct {
	path         string
	download     string // the folder that frisk update made, if it is in one
	declarations []*declaration
	named        map[string]*declaration
	imports      []string
	modules      map[string]bool // those that it may use
	includes     []include
	included     bool
}

type include struct {
	path   string
	line   int
	target *source // nil if it cannot be read
}

// sources is the rule files that were found and all that they include.
type sources struct {
	list     []*source
	byReal   map[string]*source
	includes []stamped
	digest   hash.Hash
	sums     [][]byte // of each text, wherever it lies
	problems []string
	others   []string
	gaps     bool // some file could not be read
}

type stamped struct{ Path, Stamp string }

func newSources() *sources {
	all := &sources{byReal: map[string]*source{}, digest: sha256.New()}
	fmt.Fprintln(all.digest, keptName(""))
	return all
}

// readSources reads the files that were found under paths.
func readSources(paths []string, files []rulefiles.File) *sources {
	all := newSources()
	for _, file := range files {
		if isRuleFile(file.Path) || slices.Contains(paths, file.Path) || holdsRules(file.Path) {
			all.read(file)
		} else {
			all.others = append(all.others, file.Path)
		}
	}
	slices.Sort(all.others)
	dirs := downloads(files)
	for i := 0; i < len(all.list); i++ { // the list grows
		src := all.list[i]
		for j := range src.includes {
			src.includes[j].target = all.follow(src, src.includes[j])
		}
		for _, dir := range dirs {
			if strings.HasPrefix(src.path, dir+"/") {
				src.download = dir
			}
		}
	}
	return all
}

func (all *sources) read(file rulefiles.File) *source {
	if src, ok := all.byReal[file.Real]; ok {
		return src
	}
	all.byReal[file.Real] = nil
	saved, err := os.ReadFile(file.Path)
	var text []byte
	if err == nil {
		text, err = io.ReadAll(decoded(bytes.NewReader(saved)))
	}
	if err != nil {
		all.gaps = true
		all.problems = append(all.problems, rulefiles.Unreadable(id, file.Path, err))
		return nil
	}
	all.byReal[file.Real] = all.add(file.Path, string(text))
	return all.byReal[file.Real]
}

func (all *sources) add(path, text string) *source {
	fmt.Fprintf(all.digest, "%q %d\n%s", path, len(text), text)
	all.sums = append(all.sums, new(sha256.Sum256([]byte(text)))[:])
	// The compiler would stop at a NUL, and report success.
	if before, _, found := strings.Cut(text, "\x00"); found {
		all.problems = append(all.problems, fmt.Sprintf(
			"%s:%d: not text; pass the source of compiled rules, and save rules as UTF-8", path, 1+strings.Count(before, "\n")))
		return nil
	}
	src, problem := outline(path, withLineFeeds(text))
	if problem != "" {
		all.problems = append(all.problems, problem)
	}
	all.list = append(all.list, src)
	return src
}

func (all *sources) follow(from *source, p include) *source {
	path := strings.ReplaceAll(p.path, `\`, "/")
	if !filepath.IsAbs(path) {
		dir := filepath.Dir(from.path)
		// Join removes "..", which is right only if dir holds no links.
		if real, err := filepath.EvalSymlinks(dir); err == nil && strings.Contains(path, "..") {
			dir = real
		}
		path = filepath.Join(dir, path)
	}
	files, problems := rulefiles.Find(id, []string{path}, func(string) bool { return false })
	stamp, err := rulefiles.Stamp("", files)
	if len(files) != 1 || err != nil {
		cause := append(problems, path+" is not a file")[0]
		all.gaps = true
		all.problems = append(all.problems, fmt.Sprintf("%s:%d: cannot include %s", from.path, p.line, cause))
		return nil
	}
	all.includes = append(all.includes, stamped{path, stamp})
	fmt.Fprintf(all.digest, "%q\n", files[0].Real)
	target := all.read(files[0])
	if target != nil {
		target.included = true
	}
	return target
}

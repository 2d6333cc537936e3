// Bench runs frisk and its peers turn by turn, and prints medians and ratios as
// a Markdown table. Arguments choose suites; with none, all run.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

var (
	rounds    = flag.Int("rounds", 3, "turns that each contender gets; quick work gets more")
	yaraRules = flag.String("yara-rules", "", "a folder of YARA rules (default: 6,000 generated ones)")
	clamDB    = flag.String("clam-db", "", "a ClamAV database folder (default: generated signatures)")
	profile   = flag.String("cpuprofile", "", "write a profile of the host's side of the call suite")
)

var suites = []struct {
	name string
	run  func(*bench)
}{
	{"calls", (*bench).calls},
	{"start", (*bench).start},
	{"yara", (*bench).yara},
	{"clamav", (*bench).clamav},
	{"scale", (*bench).scale},
	{"feeds", (*bench).feeds},
	{"locks", (*bench).locks},
	{"image", (*bench).image},
	{"instream", (*bench).instream},
	{"documents", (*bench).documents},
	{"queue", (*bench).queue},
}

// bench is one run: a work folder, with the programs under test built into it.
type bench struct {
	dir   string
	frisk string
}

func main() {
	flag.Parse()
	log.SetFlags(0)
	dir := must(os.MkdirTemp("", "frisk-bench-"))
	defer os.RemoveAll(dir)
	b := &bench{dir: dir, frisk: filepath.Join(dir, "frisk")}
	run("go", "build", "-C", "..", "-o", b.frisk, "./cmd/frisk")
	run("go", "build", "-o", dir, "./plugins/...")
	for _, name := range []string{"XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"} {
		check(os.Setenv(name, b.folder(name)))
	}
	// The peers' temporary files go to the same file system as frisk's.
	check(os.Setenv("FRISK_RUN_DIR", b.folder("run")))
	check(os.Setenv("PATH", must(filepath.Abs("../.tools/bin"))+":"+os.Getenv("PATH")))

	fmt.Printf("%s, %d cores, %s\n\n", cpuModel(), runtime.NumCPU(), runtime.Version())
	fmt.Println("| work | frisk | compared with | ratio | target | met |\n|---|---|---|---|---|---|")
	for _, suite := range suites {
		if flag.NArg() == 0 || slices.Contains(flag.Args(), suite.name) {
			suite.run(b)
		}
	}
}

func (b *bench) folder(name string) string {
	path := filepath.Join(b.dir, name)
	check(os.MkdirAll(path, 0o700))
	return path
}

func cpuModel() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	_, rest, _ := strings.Cut(string(info), "model name\t: ")
	model, _, _ := strings.Cut(rest, "\n")
	return model
}

// check panics, so that deferred calls still stop servers and remove files.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"time"
)

func (b *bench) yara() {
	rules, tree := b.yaraRules(), goSource()
	bare := []string{"yara", "-r", "-w", "-p", strconv.Itoa(runtime.NumCPU())}
	for _, external := range []string{"filename", "filepath", "extension", "filetype", "owner"} {
		bare = append(bare, "-d", external+"=none")
	}
	check(filepath.WalkDir(rules, func(path string, _ fs.DirEntry, err error) error {
		if ext := filepath.Ext(path); ext == ".yar" || ext == ".yara" {
			bare = append(bare, fmt.Sprintf("n%d:%s", len(bare), path))
		}
		return err
	}))
	place := filepath.Join(b.dir, "tree")
	run("cp", "-r", tree, place)
	scan := func(args ...string) func() time.Duration {
		return func() time.Duration {
			all := slices.Concat([]string{b.frisk, "scan", "--rules", "yara=" + rules, place}, args)
			return timed(command{args: all, damaged: slices.Contains(args, "json")}.run)()
		}
	}
	rename := func(then func() time.Duration) func() time.Duration {
		return func() time.Duration {
			check(os.Rename(place, place+"x"))
			place += "x"
			return then()
		}
	}
	again, allAgain := scan("--only", "yara"), scan("--format", "json")
	again() // these fill the cache
	allAgain()
	t := medians(*rounds, timedRun(append(bare, tree)...), scan("--only", "yara", "--no-cache"), scan("--format", "json", "--no-cache"), rename(again), again, rename(allAgain), allAgain)
	within("YARA on Go's source, `--no-cache`", t[1], "`yara -r`", t[0], 1.1)
	faster("the same scan again", t[4], "`yara -r`", t[0], 20)
	within("again, after its folder is renamed", t[3], "not renamed", t[4], 1.2)
	within("the default plugins on it, `--no-cache`", t[2], "`yara -r`", t[0], 1.4)
	beside("the same scan again", t[6], "`yara -r`", t[0])
	within("again, after its folder is renamed", t[5], "not renamed", t[6], 1.2)
}

// clamd starts the real daemon with its cache off, and returns its config file
// and socket.
func (b *bench) clamd() (s server, config, socket string) {
	config, socket = filepath.Join(b.dir, "clamd.conf"), filepath.Join(b.dir, "clamd.sock")
	write(config, fmt.Sprintf("Foreground yes\nLocalSocket %s\nDatabaseDirectory %s\nDisableCache yes\nMaxThreads %d\nMaxQueue 200\nMaxDirectoryRecursion 100\n"+
		"MaxFileSize 2000M\nMaxScanSize 4000M\n",
		socket, b.clamDB(), runtime.NumCPU()))
	s = serve("clamd", "--config-file", config)
	awaitSocket("unix", socket)
	return s, config, socket
}

func (b *bench) clamav() {
	db, tree := b.clamDB(), goSource()
	daemon, config, _ := b.clamd()
	defer daemon.stop()
	// The peers get frisk's size limits, or they would skip work that it does.
	ours := command{args: []string{b.frisk, "scan", "--only", "clamav", "--rules", "clamav=" + db, "--no-cache", tree}}
	t := medians(*rounds, timed(ours.run),
		timedRun("clamscan", "-r", "-i", "--max-filesize=2000M", "--max-scansize=4000M", "-d", db, tree),
		timedRun("clamdscan", "--config-file", config, "-m", "-i", tree))
	faster("ClamAV on Go's source, `--no-cache`", t[0], "`clamscan -r`", t[1], 1.5)
	faster("the same", t[0], "`clamdscan -m`, already loaded", t[2], 1)

	// One archive of Go's tests takes a third of that time, so these are its other files.
	small := b.folder("small")
	run("sh", "-c", `cd "$0" && find . -name '*.go' -type f -size -256k -exec cp --parents -t "$1" {} +`, tree, small)
	t = medians(*rounds, timedRun(b.frisk, "scan", "--only", "clamav", "--rules", "clamav="+db, "--no-cache", small), timedRun("clamscan", "-r", "-i", "-d", db, small))
	faster("ClamAV on its small `.go` files alone", t[0], "`clamscan -r`", t[1], 1.5)

	large := b.folder("large-db")
	writeLines(filepath.Join(large, "large.ndb"), 200_000, func(i int) string { return fmt.Sprintf("Bench.Body-%d:0:*:%x", i, randomBytes(16)) })
	writeLines(filepath.Join(large, "large.hdb"), 2_000_000, func(i int) string { return fmt.Sprintf("%x:%d:Bench.Hash-%d", randomBytes(16), 1000+i, i) })
	again := timedRun(b.frisk, "scan", "--only", "clamav", "--rules", "clamav="+large, filepath.Join(tree, "fmt"))
	first := again()
	faster("a repeated scan with 2.2 million ClamAV signatures", medians(*rounds, again)[0], "the first", first, 20)
}

func (b *bench) scale() {
	var hostPeak, diskPeak int64
	scan := func(path string) func() time.Duration {
		hostPeak, diskPeak = 0, 0
		return timed(command{
			args: []string{b.frisk, "scan", "--only", "yara", "--no-cache", "--format", "json", path},
			watch: func(pid int) {
				hostPeak = max(hostPeak, memory(pid, "VmHWM"))
				diskPeak = max(diskPeak, diskUse(os.Getenv("FRISK_RUN_DIR")))
			},
		}.run)
	}
	t := medians(*rounds, scan(b.smallFiles(100_000)), scan(b.smallFiles(10_000)))
	within("a file, among 100,000", t[0]/100_000, "among 10,000", t[1]/10_000, 1.2)
	under("host memory, 100,000 files", hostPeak, 150<<20)
	under("staged on disk, 100,000 files", diskPeak, 16<<20)

	large, tenth := filepath.Join(b.dir, "large.bin"), filepath.Join(b.dir, "tenth.bin")
	writeNoise(large, 1<<30)
	writeNoise(tenth, 1<<30/10)
	t = medians(*rounds, scan(large), scan(tenth))
	within("one 1 GiB file", t[0], "10 × a tenth of it", 10*t[1], 1.2)
	under("host memory, 1 GiB file", hostPeak, 150<<20)
	under("staged on disk, 1 GiB file", diskPeak, 1<<30+16<<20)
	check(os.Remove(large))
}

func (b *bench) feeds() {
	const listed, asked = 2_000_000, 100_000
	value := func(i int) string {
		switch i % 4 {
		case 0:
			return fmt.Sprintf("http://h%d.example.com/%d.exe", i%50_000, i)
		case 1:
			return fmt.Sprintf("d%d.example.net", i)
		case 2:
			return fmt.Sprintf("10.%d.%d.%d", i>>16&255, i>>8&255, i&255)
		}
		return fmt.Sprintf("%016x%048x", uint64(i)*0x9e3779b97f4a7c15, i)
	}
	feed, queries := filepath.Join(b.dir, "feed.txt"), filepath.Join(b.dir, "queries.txt")
	writeLines(feed, listed, value)
	writeLines(queries, asked, func(i int) string { return value(i * 41) }) // half are listed
	lookup := []string{b.frisk, "lookup", "--rules", "feeds=" + feed}

	var peak int64
	first := timed(command{args: append(slices.Clip(lookup), "--no-cache", value(1)), watch: func(pid int) {
		var total int64
		for _, member := range family(pid) {
			total += memory(member, "VmHWM")
		}
		peak = max(peak, total)
	}}.run)
	again := timedRun(append(slices.Clip(lookup), value(1))...)
	again() // keeps the index
	t := medians(*rounds, again, first)
	under("indexing 2 million indicators, host and plugin", peak, 300<<20)
	faster("one look-up, once indexed", t[0], "the first", t[1], 20)
	t = medians(*rounds, timed(command{args: append(slices.Clip(lookup), "-"), stdin: queries}.run), timedRun("grep", "-Fxf", feed, queries))
	faster("100,000 look-ups from stdin", t[0], "`grep -Fxf`", t[1], 1)
}

package main

import (
	"archive/zip"
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

var documentDir = flag.String("documents", "", "a folder of clean office files and jars (default: 97 generated ones)")

// documents compares the CPU time of serve and clamd on containers, which both unpack.
func (b *bench) documents() {
	daemon, _, theirSocket := b.clamd()
	defer daemon.stop()
	files := documents()
	spent := func(s server, socket string) func() time.Duration {
		used := func() (total time.Duration) {
			for _, pid := range family(s.Process.Pid) {
				total += cpuTime(pid)
			}
			return total
		}
		return func() time.Duration {
			before := used()
			for _, content := range files {
				upload(socket, content)()
			}
			return used() - before
		}
	}
	turns := []func() time.Duration{spent(daemon, theirSocket)}
	for i, choice := range [][]string{nil, {"--only", "clamav"}} {
		socket := filepath.Join(b.dir, fmt.Sprint("documents-", i))
		ours := serve(append([]string{b.frisk, "serve", "--clamd", "unix:" + socket, "--rules", "clamav=" + b.clamDB(), "--no-cache"}, choice...)...)
		defer ours.stop()
		awaitSocket("unix", socket)
		turns = append(turns, spent(ours, socket))
	}
	t := medians(*rounds, turns...)
	within(fmt.Sprintf("CPU for %d office files and jars through `serve`", len(files)), t[1], "`clamd`", t[0], 1.5)
	within("the same, `--only clamav`", t[2], "`clamd`", t[0], 1.5)
}

func documents() (files [][]byte) {
	if *documentDir != "" {
		for _, entry := range must(os.ReadDir(*documentDir)) {
			files = append(files, must(os.ReadFile(filepath.Join(*documentDir, entry.Name()))))
		}
		return files
	}
	for i := range 97 {
		var content bytes.Buffer
		archive := zip.NewWriter(&content)
		add := func(name, format string, args ...any) { must(fmt.Fprintf(must(archive.Create(name)), format, args...)) }
		if i%2 == 0 {
			add("[Content_Types].xml", `<?xml version="1.0"?><Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types"/>`)
			for _, part := range []string{"document", "styles", "settings", "fontTable", "numbering", "footnotes", "header1", "footer1"} {
				add("word/"+part+".xml", `<?xml version="1.0"?><%s>%x</%[1]s>`, part, randomBytes(8<<10))
			}
		} else {
			add("META-INF/MANIFEST.MF", "Manifest-Version: 1.0\n")
			for class := range 100 {
				add(fmt.Sprintf("org/example/C%d.class", class), "\xca\xfe\xba\xbe\x00\x00\x00\x34%x", randomBytes(2<<10))
			}
		}
		check(archive.Close())
		files = append(files, content.Bytes())
	}
	return files
}

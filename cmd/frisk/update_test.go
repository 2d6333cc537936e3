package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/frisk/frisk/internal/convention"
)

func TestUpdateExplainsItsConfig(t *testing.T) {
	h := newUpdateHome(t)
	h.run(2, "update", "config.toml", "[sources.urlhaus]", "osv-npm", "yara-forge")
	h.configure(h.source("good", "feeds"), "[sources.bare]", "[sources.odd]", "preset = 'urlhouse'")
	h.run(2, "update", "config.toml:4: source bare has neither url nor preset", `config.toml:5: source odd has the unknown preset "urlhouse"`)
	h.run(2, "update god", `no source "god"; there are: good, bare, odd`)
	if n := len(h.heard()); n != 0 {
		t.Errorf("%d requests were made", n)
	}
	h.serve("/good", "bad.example.com\n")
	h.run(0, "update good --format json", `"state": "updated"`, `"left_out": []`)

	h.configure(h.source("mine", "feeds"), "[plugins.feeds]", "rules = ['~/elsewhere']")
	h.write(".local/share/frisk/rules/feeds/mine", "own.example.com\n")
	h.run(3, "update", "was not made by frisk update", "good is no longer a source", "scans will not read these downloads")
}

func TestUpdateReplacesAFeed(t *testing.T) {
	h := newUpdateHome(t)
	h.configure(h.source("licensed", "feeds"), h.source("absent", "feeds"), h.source("zipped", "feeds"))
	h.serve("/licensed", "one.example.com\n")
	h.serve("/zipped", updateZip("full.csv", "indicator\n192.0.2.7\n192.0.2.8\n"))
	h.run(3, "update", "licensed: updated, 1 rule for feeds", "absent: failed", "404", "zipped: updated, 2 rules")
	h.run(1, "lookup one.example.com", "licensed")
	h.run(1, "lookup 192.0.2.8", "zipped")

	conditional := func() bool { return h.heard()[0].Header.Get("If-None-Match") != "" }
	h.heard()
	if h.run(0, "update licensed", "unchanged, 1 rule"); !conditional() {
		t.Error("the second request was not conditional")
	}
	if h.run(0, "update licensed --refetch", "updated"); conditional() {
		t.Error("--refetch sent a condition")
	}
	if err := os.Remove(h.rules("feeds/licensed/feed-licensed")); err != nil {
		t.Fatal(err)
	}
	h.run(0, "update licensed", "updated")

	h.serve("/licensed", "two.example.com\n")
	h.run(0, "update licensed", "updated")
	h.run(0, "lookup one.example.com")
	h.run(1, "lookup two.example.com")

	// Replaced data stays for a while, for whoever is loading it, and then goes.
	editions, _ := filepath.Glob(h.rules("feeds/.update/licensed/data-*"))
	for _, edition := range editions {
		h.backdate(edition, time.Hour)
	}
	h.run(0, "update licensed", "unchanged")
	if left, _ := filepath.Glob(h.rules("feeds/.update/licensed/data-*")); len(editions) != 4 || len(left) != 1 {
		t.Errorf("%d editions, then %d; want 4, then 1", len(editions), len(left))
	}

	h.write(".local/share/frisk/rules/feeds/licensed/"+convention.SourceFile, `{"version": 2}`)
	h.run(3, "update licensed", "newer frisk")
}

func TestUpdateKeepsOldDataAfterABadDownload(t *testing.T) {
	h := newUpdateHome(t)
	h.configure("download-attempts = 1", h.source("list", "feeds"), "max_size = '64KiB'")
	h.serve("/list", "old.example.com\n")
	h.run(0, "update")
	var rows strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&rows, "new%d.example.com\n", i)
	}
	packed := updateGzip(rows.String())
	raw := func(reply string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n"+reply)
			conn.Close()
		}
	}
	for _, c := range []struct {
		route       http.HandlerFunc
		flags, want string
	}{
		{updateContent(""), "", "empty file"},
		{updateContent("# nothing today\n"), "", "empty feed"},
		{updateContent("<html><body>Sign in</body></html>\n"), "", "web page"},
		{updateContent(packed[:len(packed)-100]), "", "cut short"},
		{updateContent(rows.String() + rows.String()), "", "max_size"},
		{raw("\r\n" + rows.String() + rows.String()), "", "max_size"},
		{raw("Content-Length: 999\r\n\r\nnew1.example.com\n"), "", "cut short"},
		{raw("Transfer-Encoding: chunked\r\n\r\n11\r\nnew1.example.com\n\r\n"), "", "cut short"},
		{raw("\r\nnew1.example.com\nnew2.example.co"), "", "cut short"},
		{func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNotModified) }, "--refetch", "304"},
		{func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "--stall-timeout 200ms", "nothing arrived"},
		{func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, rows.String())
			<-r.Context().Done()
		}, "--stall-timeout 200ms", "nothing arrived"},
	} {
		h.handle("/list", c.route)
		h.run(3, "update "+c.flags, c.want, "the old data stays in use: 1 rule")
	}
	h.run(1, "lookup old.example.com")
	h.run(0, "lookup new1.example.com")
	if editions, _ := filepath.Glob(h.rules("feeds/.update/list/data-*")); len(editions) != 1 {
		t.Errorf("failed downloads were left behind: %q", editions)
	}
}

func TestUpdateRetries(t *testing.T) {
	h := newUpdateHome(t)
	h.configure(h.source("list", "feeds"))
	busy := func(times int32, pause string) {
		var calls atomic.Int32
		h.handle("/list", func(w http.ResponseWriter, r *http.Request) {
			if calls.Add(1) > times {
				updateContent("bad.example.com\n")(w, r)
				return
			}
			w.Header().Set("Retry-After", pause)
			w.WriteHeader(http.StatusTooManyRequests)
		})
	}
	busy(1, "2")
	start := time.Now()
	h.run(0, "update", "trying again in 2s", "updated")
	if n, took := len(h.heard()), time.Since(start); n != 2 || took < 2*time.Second {
		t.Errorf("%d requests in %v", n, took)
	}
	busy(9, "0")
	if h.run(3, "update --download-attempts 2", "429", "attempt 2 of 2"); len(h.heard()) != 2 {
		t.Error("want 2 requests")
	}
	busy(9, time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
	if h.run(3, "update", "asks for a pause of"); len(h.heard()) != 1 {
		t.Error("it came back before the server's date")
	}
}

func TestUpdateSetsTheAgeOfEachSource(t *testing.T) {
	const advisory = `{"id": "TEST-%d", "modified": "2020-01-01T00:00:00Z", "affected": [{"package": {"ecosystem": "npm", "name": "demo"}, "versions": ["1.0.0"]}]}`
	for _, c := range []struct{ plugin, first, second, command string }{
		{"feeds", "one.example.com\n", "two.example.com\n", "lookup fine.example.com"},
		{"yara", updateRule("one"), updateGzip(updateRule("two")), "scan --only yara plain.txt"},
		{"package", updateZip("TEST-1.json", fmt.Sprintf(advisory, 1)), fmt.Sprintf(advisory, 2), "scan --only package package.json"},
	} {
		t.Run(c.plugin, func(t *testing.T) {
			h := newUpdateHome(t)
			h.write("plain.txt", "hello\n")
			h.write("package.json", `{"name": "other", "version": "1.0.0", "scripts": {"install": "true"}}`)
			h.configure(h.source("first", c.plugin), h.source("second", c.plugin))
			h.serve("/first", c.first)
			h.serve("/second", c.second)
			h.run(0, "update")
			stale := func() bool { return strings.Contains(h.run(0, c.command, "2 rules"), "stale") }
			if stale() {
				t.Error("stale right after an update")
			}
			h.backdate(h.rules(c.plugin, "first", convention.SourceFile), 365*24*time.Hour)
			if h.run(0, "update second --refetch"); !stale() {
				t.Error("a fresh source hid a stale one")
			}
			if h.run(0, "update first", "unchanged"); stale() {
				t.Error("stale after a 304")
			}
		})
	}
}

func TestUpdateDoesNotRenewAFeedThatSaysItIsOld(t *testing.T) {
	h := newUpdateHome(t)
	h.configure(h.source("list", "feeds"))
	h.serve("/list", "# Last updated: 2020-01-01 00:00:00 UTC\none.example.com\n")
	h.run(0, "update")
	h.run(0, "lookup fine.example.com", "stale data misses new threats; run: frisk update")
}

func TestUpdateDoesNotHideAStaleFeedOfYourOwn(t *testing.T) {
	h := newUpdateHome(t)
	h.configure(h.source("list", "feeds"))
	h.serve("/list", "one.example.com\n")
	h.write(".local/share/frisk/rules/feeds/new.txt", "two.example.com\n")
	h.write(".local/share/frisk/rules/feeds/old.txt", "three.example.com\n")
	h.backdate(h.rules("feeds/old.txt"), 30*24*time.Hour)
	h.run(0, "update")
	h.run(0, "lookup fine.example.com --format json", `"stale":true`)
}

func TestUpdateUnpacksYARABundles(t *testing.T) {
	h := newUpdateHome(t)
	h.configure(h.source("set", "yara"))
	h.write("sample.txt", "one-marker two-marker three-marker\n")
	h.write("plain.txt", "hello\n")
	h.serve("/set", updateTarball(
		"set/one.yar", updateRule("one"), "../../../../two.yar", updateRule("two"),
		"/abs/top.yar", `include "three.inc"`+"\n", "/abs/three.inc", updateRule("three"),
		"set/bro:ken.yar", "rule broken { condition: nonsense }\n",
		"index.yar", "include \"set/one.yar\"\ninclude \"set/bro:ken.yar\"\n",
		"set/"+convention.SourceFile, "{}", "README.md", "hello\n"))
	h.run(0, "update", "updated, 3 rules for yara", "left out set/bro:ken.yar:1:")
	h.run(0, "update", "unchanged", "left out set/bro:ken.yar:1:")
	h.run(0, "scan --only yara plain.txt")
	if info, err := os.Stat(h.rules("yara/set/two.yar")); err != nil || info.Mode()&0o111 != 0 {
		t.Errorf("two.yar is executable, or not inside the source's folder: %v", err)
	}

	whole := updateTarball("a.yar", updateRule("a"), "b.yar", updateRule("b"))
	for bundle, want := range map[string]string{
		whole[:len(whole)-20]:                 "cannot be unpacked",
		"<html>Not found</html>\n":            "cannot load the download",
		updateZip("README", "a", "TODO", "b"): "no rules in the download",
		updateZip("a.yar", updateRule("a"), "b.yar", "rule {", "c.yar", "rule {"): "most of its rules do not compile",
		updateZip("a.yar", updateRule("a"), "./a.yar", updateRule("b")):           "two members",
	} {
		h.serve("/set", bundle)
		h.run(3, "update", want)
	}
	h.run(1, "scan --only yara sample.txt", "yara:one", "yara:two", "yara:three")
}

func TestUpdateTwiceAtOnceWhileScanning(t *testing.T) {
	h := newUpdateHome(t)
	h.configure(h.source("set", "yara"))
	h.write("plain.txt", "hello\n")
	var edition atomic.Int32
	h.handle("/set", func(w http.ResponseWriter, _ *http.Request) {
		// No name is in two editions, so a mixed load would miss a file.
		var members []string
		for i, n := 0, edition.Add(1); i < 20; i++ {
			word := fmt.Sprintf("r%d_%d", n, i)
			members = append(members, word+".yar", updateRule(word))
		}
		_, _ = io.WriteString(w, updateZip(members...))
	})
	h.run(0, "update")
	var updates sync.WaitGroup
	var running atomic.Int32
	for range 2 {
		running.Add(1)
		updates.Go(func() {
			defer running.Add(-1)
			for range 2 {
				h.run(0, "update", "updated, 20 rules")
			}
		})
	}
	for more := true; more; {
		more = running.Load() > 0
		h.run(0, "scan --only yara plain.txt", "20 rules")
	}
	updates.Wait()
}

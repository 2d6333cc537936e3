package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"crypto/md5"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/frisk/frisk/internal/testenv"
	"github.com/frisk/frisk/internal/testenv/faulty"
)

// zipOf takes names and contents in turn.
func zipOf(t testing.TB, pairs ...string) string {
	var packed strings.Builder
	archive := zip.NewWriter(&packed)
	for i := 0; i < len(pairs); i += 2 {
		member, err := archive.Create(pairs[i])
		faulty.Check(t, err)
		_, _ = io.WriteString(member, pairs[i+1])
	}
	faulty.Check(t, archive.Close())
	return packed.String()
}

func hashLine(content, name string) string {
	return fmt.Sprintf("%x:%d:%s\n", md5.Sum([]byte(content)), len(content), name)
}

// dailyDatabase is in the form that freshclam leaves after applying a patch.
func dailyDatabase(t testing.TB, version int, made time.Time) string {
	header := fmt.Sprintf("ClamAV-VDB:%s:%d:1:90:X:X:test:%d", made.Format("02 Jan 2006 15-04 -0700"), version, made.Unix())
	signature := hashLine("in the daily database", "Test.Daily")
	out := bytes.NewBufferString(fmt.Sprintf("%-512s", header))
	archive := tar.NewWriter(out)
	for _, f := range [][2]string{
		{"daily.info", fmt.Sprintf("%s\ndaily.hdb:%d:%x\n", header, len(signature), sha256.Sum256([]byte(signature)))}, {"daily.hdb", signature},
	} {
		faulty.Check(t, archive.WriteHeader(&tar.Header{Name: f[0], Size: int64(len(f[1])), Mode: 0o644}))
		_, _ = io.WriteString(archive, f[1])
	}
	faulty.Check(t, archive.Close())
	return out.String()
}

func TestServeNoticesNewRulesAndReloadsEachPluginAlone(t *testing.T) {
	h := newServeHome(t)
	s := h.serve(t, "--listen", "127.0.0.1:0", "--clamd", "127.0.0.1:0", "--only", "clamav,yara", "--rules", "clamav=db", "--rules", "yara=rules",
		"--self-check", "50ms", "--token-file", h.write(t, "token", "first"), "--policy", h.write(t, "policy.toml", ""))
	awaitReply := func(content, want string) {
		t.Helper()
		serveAwait(t, want, func() bool { return strings.Contains(clamdAsk(t, s.addresses["clamd"], clamdStream(content)), want) })
	}
	h.write(t, "token", "second")
	serveAwait(t, "the new token", func() bool {
		return strings.HasPrefix(s.http(t, "GET /metrics", "", "Authorization: Bearer second"), "200")
	})
	serveWant(t, "the old token", s.http(t, "GET /metrics", "", "Authorization: Bearer first"), "401")
	if n := len(s.logged("reload")); n > 0 {
		t.Errorf("%d reloads with no change", n)
	}

	h.write(t, "rules/two.yar", `rule bad { condition: absent } rule good { strings: $a = "newer" condition: $a }`)
	serveWant(t, "the log", s.awaitLog(t, "reload failed", 1)["error"].(string), "plugin yara", `rule = "bad"`)
	h.write(t, "db/two.hdb", hashLine("a new sample", "Test.New"))
	awaitReply("a new sample", "Test.New.UNOFFICIAL FOUND")
	awaitReply("newer", "stream: OK")
	serveWant(t, "readiness on the old rules", s.http(t, "GET /readyz", ""), "200 OK")

	h.write(t, "policy.toml", `accept = [{rule = "bad", reason = "needs a module"}]`)
	awaitReply("newer", "yara.good FOUND")
	awaitReply(serveClean, "stream: OK")
}

func TestServeGivesTheDatabasesOwnDate(t *testing.T) {
	h := newServeHome(t)
	h.write(t, "db/daily.cud", dailyDatabase(t, 27123, time.Now().AddDate(0, 0, -90)))
	s := h.serve(t, "--clamd", "127.0.0.1:0", "--only", "clamav", "--rules", "clamav=db")
	serveWant(t, "beside a new one.hdb", s.awaitLog(t, "plugin's data is stale", 1)["remedy"].(string), "freshclam")
	if ours, theirs := clamdAsk(t, s.addresses["clamd"], "nVERSION\n"), clamdAsk(t, h.startRealClamd(t), "nVERSION\n"); ours != theirs || !strings.Contains(ours, "/27123/") {
		t.Errorf("VERSION is %q, and clamd's %q", ours, theirs)
	}
}

func TestTheSameDatabaseFolderGivesClamdsVerdicts(t *testing.T) {
	h := newServeHome(t)
	listed, nested := zipOf(t, "a.txt", serveMarked), zipOf(t, "b.zip", zipOf(t, "b.txt", serveMarked))
	h.write(t, "db/known.fp", hashLine(listed, "Known"))
	h.write(t, "db/known.sfp", fmt.Sprintf("%x:%d:Known\n", sha256.Sum256([]byte(nested)), len(nested)))
	var skipped, waivers strings.Builder
	for i := range 12 { // more than the messages that a scan keeps
		fmt.Fprintf(&skipped, "rule short%d { strings: $a = \"x\" condition: $a }\n", i)
		fmt.Fprintf(&waivers, "[[accept]]\nplugin = \"clamav\"\nrule = \"short%d\"\nreason = \"clamd skips it too\"\n", i)
	}
	h.write(t, "db/set.yara", skipped.String()+`rule fine { strings: $a = "never there" condition: $a }`)
	policy, _, _ := strings.Cut(waivers.String(), "[[accept]]\nplugin = \"clamav\"\nrule = \"short11")
	s := h.serve(t, "--listen", "127.0.0.1:0", "--clamd", "127.0.0.1:0", "--only", "clamav,archive", "--rules", "clamav=db", "--policy", h.write(t, "policy.toml", policy))
	serveWant(t, "the start", s.awaitLog(t, "rules did not load", 1)["waiver"].(string), `plugin = "clamav", rule = "short11"`)
	serveWant(t, "readiness", s.http(t, "GET /readyz", ""), "503 ", "did not load")
	h.write(t, "policy.toml", waivers.String())
	s.signal(t, syscall.SIGHUP)
	s.awaitLog(t, "reloaded", 1)
	serveWant(t, "readiness", s.http(t, "GET /readyz", ""), "200 ")

	theirs := h.startRealClamd(t)
	for range 2 { // the second time from the cache
		for content, want := range map[string]string{
			serveClean: "OK", listed: "OK", nested: "OK", zipOf(t, "in.zip", listed): "OK",
			serveMarked: "FOUND", zipOf(t, "other.txt", serveMarked): "FOUND", zipOf(t, "in.zip", listed, "beside.txt", serveMarked): "FOUND",
		} {
			if ours, real := clamdAsk(t, s.addresses["clamd"], clamdStream(content)), clamdAsk(t, theirs, clamdStream(content)); ours != real || !strings.Contains(ours, want) {
				t.Errorf("%.60q: got %q, and from clamd %q", content, ours, real)
			}
		}
	}
}

// clamav15 stands in for what ClamAV 1.5 adds: every load lists a folder of certificates.
const clamav15 = `#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <string.h>
#define REAL(name) ((int (*)())dlsym(dlopen("libclamav.so.12", RTLD_LAZY), name))
static const char *certs = USUAL;
const char *cl_retver(void) { return "1.5.1"; }
const char *cl_engine_get_str(void *e, int field, int *err) { return field == 37 ? certs : 0; }
int cl_engine_set_str(void *e, int field, const char *s) { return field == 37 ? !(certs = strdup(s)) : REAL("cl_engine_set_str")(e, field, s); }
int cl_engine_set_num(void *e, int field, long long n) { return field == 38 ? 0 : REAL("cl_engine_set_num")(e, field, n); }
int cl_load(const char *path, void *e, unsigned *n, unsigned options) {
	DIR *d = opendir(certs);
	return d && !closedir(d) ? REAL("cl_load")(path, e, n, options) : 5;
}
`

func TestClamAV15GetsItsCertificates(t *testing.T) {
	h := newServeHome(t)
	library := h.path("lib/libclamav15.so")
	out, err := exec.Command(testenv.Tool(t, "gcc"), "-shared", "-fPIC", fmt.Sprintf("-DUSUAL=%q", h.path("certs")), "-o", library,
		h.write(t, "lib/15.c", clamav15), "-Wl,--no-as-needed", "-l:libclamav.so.12").CombinedOutput()
	if err != nil {
		t.Fatal(err, string(out))
	}
	scan := func(setting string) string {
		config := h.write(t, "config.toml", fmt.Sprintf("[plugins.clamav.config]\nlibrary = %q\n%s", library, setting))
		cmd := exec.Command(friskPath, "scan", "--config", config, "--no-cache", "--only", "clamav", "--rules", "clamav="+h.path("db"), h.write(t, "sample", serveMarked))
		cmd.Env = []string{"HOME=" + h.path("home")}
		out, _ := cmd.CombinedOutput()
		return string(out)
	}
	serveWant(t, "with no such folder", scan(""), "Test.Mark")
	faulty.Check(t, os.Mkdir(h.path("certs"), 0o755))
	serveWant(t, "with a folder that is not granted", scan(""), "permission denied; name their folder as certs")
	serveWant(t, "with the setting", scan(fmt.Sprintf("certs = %q", h.path("certs"))), "Test.Mark")
}

// deleteCache does so in one step, since the service may begin to make a new one.
func (h serveHome) deleteCache(t *testing.T) {
	faulty.Check(t, os.Rename(h.path("home/.cache"), h.path("gone")))
	faulty.Check(t, os.RemoveAll(h.path("gone")))
}

func TestServeOutlivesItsCacheFolder(t *testing.T) {
	h := newServeHome(t)
	s := h.serveBoth(t, "--rules", "yara=rules")
	for range 2 {
		h.deleteCache(t)
		serveWant(t, "at once", s.http(t, "POST /v1/scan", serveClean), `"verdict":"pass"}`)
	}
	h.deleteCache(t)
	serveAwait(t, "it to recover unasked", func() bool { return len(s.logged("reloaded")) == 3 })
	serveWant(t, "readiness", s.http(t, "GET /readyz", ""), "200 ")
	serveWant(t, "afterwards", clamdAsk(t, s.addresses["clamd"], clamdStream(serveMarked)), "FOUND")
}

func TestServeDoesNotRecoverWithoutAPlugin(t *testing.T) {
	h := newServeHome(t)
	h.write(t, "home/.local/share/frisk/rules/clamav/one.hdb", hashLine("known to ClamAV alone", "Test.Mark"))
	s := h.serve(t, "--listen", "127.0.0.1:0", "--clamd", "127.0.0.1:0")
	faulty.Check(t, os.RemoveAll(h.path("home/.local")))
	h.deleteCache(t)
	serveWant(t, "with no database", clamdAsk(t, s.addresses["clamd"], clamdStream("known to ClamAV alone")), "(clamav start)", "ERROR")
	serveWant(t, "readiness", s.http(t, "GET /readyz", ""), "503 ")
}

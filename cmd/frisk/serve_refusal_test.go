package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/frisk/frisk/internal/testenv/faulty"
)

func TestServeExplainsAndKeepsWhatItRefused(t *testing.T) {
	h := newServeHome(t)
	h.write(t, "kept/notes.txt", "the operator's own")
	args := []string{
		"--listen", "127.0.0.1:0", "--clamd", "127.0.0.1:0", "--only", "yara,archive", "--rules", "yara=rules", "--token-file", h.write(t, "token", "sesame"),
		"--quarantine", "kept", "--quarantine-size", "100KiB",
	}
	s := h.serve(t, args...)
	const token = "Authorization: Bearer sesame"
	post := func(body string) (reply, id string) {
		reply = s.http(t, "POST /v1/scan?name=a.zip", body, token, "X-Request-Id: ../theirs")
		return reply, regexp.MustCompile(`X-Frisk-Scan-Id: (\w{26})\r`).FindStringSubmatch(reply)[1]
	}
	upload := zipOf(t, "first.txt", serveMarked, "second.enc", "Salted__12345678")
	reply, id := post(upload)
	serveWant(t, "the reply", reply, "X-Request-Id: ../theirs")
	serveWant(t, "the log", fmt.Sprint(s.awaitLog(t, "scanned", 1), s.logged("finding"), s.logged("problem")),
		"id:"+id, "request_id:../theirs", "member:a.zip!first.txt", "finding:yara:marked", "member:a.zip!second.enc", "cause:encrypted")
	serveWant(t, "metrics", s.http(t, "GET /metrics", "", token), `frisk_blocks_total{plugin="yara"} 1`, `cause="encrypted"} 1`)

	_, report, _ := strings.Cut(reply, "\r\n\r\n")
	serveWant(t, "by id", s.http(t, "GET /v1/reports/"+id, "", token), "200 OK", report)
	serveWant(t, "with no token", s.http(t, "GET /v1/reports/"+id, ""), "401 ")
	_, passed := post(serveClean)
	for _, other := range []string{passed, id + "/file-1", id + "%2Ffile-1", "..%2Ftoken", ""} {
		serveWant(t, other, s.http(t, "GET /v1/reports/"+other, "", token), "404 ")
	}
	if kept, err := os.ReadFile(h.path("kept/" + id + "/file-1")); string(kept) != upload {
		t.Error("the bytes were not kept:", err)
	}
	for name, want := range map[string]fs.FileMode{"": 0o700, id: 0o700, id + "/file-1": 0o400, id + "/report.json": 0o400} {
		if info, err := os.Stat(h.path("kept/" + name)); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}

	// Too large a file leaves its report, and later ones push out the oldest.
	_, large := post(serveMarked + strings.Repeat("x", 200<<10))
	if files, _ := filepath.Glob(h.path("kept/" + large + "/*")); len(files) != 2 {
		t.Error("kept of a large file:", files)
	}
	for range 10 {
		serveWant(t, "clamd", clamdAsk(t, s.addresses["clamd"], clamdStream(serveMarked)), "FOUND")
	}
	entries := func() []string {
		all, _ := filepath.Glob(h.path("kept/*/entry.json"))
		return all
	}
	if n := len(entries()); n < 3 || n > 6 || strings.Contains(fmt.Sprint(entries()), id) {
		t.Error("after twelve:", entries())
	}
	s.signal(t, syscall.SIGTERM)
	<-s.exited
	before := entries()
	faulty.Check(t, os.Chtimes(before[0], time.Time{}, time.Now().AddDate(0, 0, -31)))
	h.serve(t, args...)
	if _, err := os.Stat(h.path("kept/notes.txt")); err != nil || fmt.Sprint(entries()) != fmt.Sprint(before[1:]) {
		t.Error("after a month:", entries(), err)
	}
}

func TestServeCancelsOnAHangUpAndNotOnAHalfClose(t *testing.T) {
	for _, clamd := range []string{"127.0.0.1:0", "unix:clamd.sock"} {
		h := newServeHome(t)
		s := h.serve(t, "--listen", "127.0.0.1:0", "--clamd", strings.Replace(clamd, "clamd.sock", h.path("clamd.sock"), 1), "--only", "yara", "--rules", "yara=rules", "--timeout", "5m")
		s.signalPlugin(t, syscall.SIGSTOP)
		var staying []func() string
		for front, request := range map[string]string{"clamd": clamdStream(serveMarked), "http": servePost(len(serveMarked)) + serveMarked} {
			conn := serveBegin(t, s.addresses[front], request)
			faulty.Check(t, conn.(interface{ CloseWrite() error }).CloseWrite())
			staying = append(staying, func() string { return serveFinish(t, conn, "") })
			faulty.Check(t, serveBegin(t, s.addresses[front], request).Close())
		}
		for n := range 2 {
			serveWant(t, clamd, s.awaitLog(t, "refused", n+1)["reason"].(string), "hung_up")
		}
		s.awaitInHand(t, 2)
		s.signalPlugin(t, syscall.SIGCONT)
		for _, finish := range staying {
			serveWant(t, clamd, finish(), "marked")
		}
	}
}

func TestServeStopsWithinItsTime(t *testing.T) {
	s := newServeHome(t).serveBoth(t, "--rules", "yara=rules", "--timeout", "1h", "--client-timeout", "1h", "--stop-timeout", "100ms")
	s.signalPlugin(t, syscall.SIGSTOP)
	scanning, posted := serveBegin(t, s.addresses["clamd"], clamdStream(serveClean)), serveBegin(t, s.addresses["http"], servePost(1)+"a")
	stalled := serveBegin(t, s.addresses["clamd"], "zINSTREAM\x00\x00")
	serveBegin(t, s.addresses["http"], servePost(2)+"a")
	s.awaitInHand(t, 4)
	s.signal(t, syscall.SIGTERM)
	serveWant(t, "clamd", serveFinish(t, scanning, ""), "stopping", "ERROR")
	serveWant(t, "a stalled stream", serveFinish(t, stalled, ""), "stopping", "ERROR")
	serveWant(t, "http", serveFinish(t, posted, ""), "503 ")
	<-s.exited
	serveWant(t, "exit", s.cmd.ProcessState.String(), "exit status 0")
}

func TestClamdWaitsLongerForAStreamThanForACommand(t *testing.T) {
	s := newServeHome(t).serveBoth(t, "--rules", "yara=rules", "--client-timeout", "200ms", "--clamd-read-timeout", "1h")
	whole := clamdStream(serveMarked)
	paused := serveBegin(t, s.addresses["clamd"], whole[:16])
	for range 2 {
		serveWant(t, "silence", clamdAsk(t, s.addresses["clamd"], ""), "COMMAND READ TIMED OUT")
	}
	serveWant(t, "after the pause", serveFinish(t, paused, whole[16:]), "yara.marked FOUND")
}

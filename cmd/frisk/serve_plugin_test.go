package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// signalPlugin signals the server's only child.
func (s *served) signalPlugin(t *testing.T, sig syscall.Signal) {
	t.Helper()
	var children []int
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range stats {
		stat, _ := os.ReadFile(path)
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if len(fields) > 1 && fields[1] == fmt.Sprint(s.cmd.Process.Pid) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			children = append(children, pid)
		}
	}
	if len(children) != 1 {
		t.Fatal("want one plugin process, got", children)
	}
	if err := syscall.Kill(children[0], sig); err != nil {
		t.Fatal(err)
	}
	serveAwait(t, "every thread of the plugin to stop", func() bool {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", children[0]))
		return sig != syscall.SIGSTOP || !slices.ContainsFunc(threads, func(path string) bool {
			stat, _ := os.ReadFile(path)
			return !strings.Contains(string(stat), ") T ")
		})
	})
}

func TestServeDoesNotBlameClientsForSlowScans(t *testing.T) {
	s := newServeHome(t).serveBoth(t, "--rules", "yara=rules", "--jobs", "1", "--client-timeout", "2s")
	s.signalPlugin(t, syscall.SIGSTOP)
	upload := serveBegin(t, s.addresses["http"], servePost(len(serveMarked))+serveMarked)
	session := serveBegin(t, s.addresses["clamd"], "zIDSESSION\x00"+clamdStream(serveMarked))
	s.awaitInHand(t, 2)
	time.Sleep(2200 * time.Millisecond)
	s.signalPlugin(t, syscall.SIGCONT)
	first, _ := bufio.NewReader(session).ReadString(0)
	serveWant(t, "session", first+serveFinish(t, session, "zPING\x00zEND\x00"), "1: stream: yara.marked FOUND\x002: PONG\x00")
	serveWant(t, "upload", serveFinish(t, upload, ""), `"verdict":"block"}`)
}

func TestServeIsUnreadyWhileAPluginIsDown(t *testing.T) {
	h := newServeHome(t)
	s := h.serveBoth(t, "--rules", "yara=rules", "--jobs", "1", "--no-cache")
	if err := os.Remove(h.path("rules/one.yar")); err != nil {
		t.Fatal(err)
	}
	s.signalPlugin(t, syscall.SIGKILL)
	for range 2 { // the first may meet the death, and not yet the failed restart
		serveWant(t, "scan", clamdAsk(t, s.addresses["clamd"], clamdStream(serveMarked)), "Scan incomplete (yara ", " ERROR\x00")
	}
	serveWant(t, "readiness", s.http(t, "GET /readyz", ""), "503 ", "plugin yara")
	serveWant(t, "health", s.http(t, "GET /healthz", ""), "200 OK")
	h.write(t, "rules/one.yar", serveRule)
	s.signal(t, syscall.SIGHUP)
	s.awaitLog(t, "reloaded", 1)
	serveWant(t, "readiness", s.http(t, "GET /readyz", ""), "200 OK")
}

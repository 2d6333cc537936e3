package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

func (h serveHome) serveBoth(t *testing.T, args ...string) *served {
	return h.serve(t, append([]string{"--listen", "127.0.0.1:0", "--clamd", "unix:" + h.path("clamd.sock"), "--only", "yara"}, args...)...)
}

func (s *served) awaitInHand(t *testing.T, n int) {
	t.Helper()
	serveAwait(t, fmt.Sprint(n, " requests in flight"), func() bool {
		return strings.Contains(s.http(t, "GET /metrics", ""), fmt.Sprintf("\nfrisk_requests_in_hand %d\n", n))
	})
}

func TestServeRefusesToStart(t *testing.T) {
	h := newServeHome(t)
	h.write(t, "empty", "\n")
	h.write(t, "home/.local/share/frisk/rules/clamav/README", "no database yet")
	taken, err := net.Listen("unix", h.path("taken"))
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	for args, want := range map[string]string{
		"--listen 0.0.0.0:0": "needs a token",
		"--listen :0":        "needs a token",
		"--listen 8080":      "HOST:PORT",
		"--listen 127.0.0.1:0 --token-file empty":    "one token",
		"--listen 127.0.0.1:0 --tls-cert empty":      "both --tls-cert and --tls-key",
		"--clamd 0.0.0.0:0":                          "--clamd-allow-remote",
		"--clamd unix:s --token-file empty":          "guard only --listen",
		"--clamd unix:empty":                         "other than a socket",
		"--clamd unix:taken":                         "another server",
		"--clamd unix:s --clamd-folder absent":       "no such file",
		"--clamd unix:s":                             "--clamd needs the clamav plugin",
		"--clamd unix:s --only yara --rules yara=db": "plugin yara",
	} {
		cmd := h.command(strings.Fields(args)...)
		var out strings.Builder
		cmd.Stderr = &out
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		timer := time.AfterFunc(servePatience, func() { _ = cmd.Process.Kill() })
		_ = cmd.Wait()
		timer.Stop()
		_, message, _ := strings.Cut(out.String(), "frisk: ")
		serveWant(t, args, cmd.ProcessState.String()+": "+message, "exit status 2", want)
	}
	if _, err := os.Lstat(h.path("s")); !errors.Is(err, fs.ErrNotExist) {
		t.Error("a failed start left its socket behind:", err)
	}
}

func TestServeQueue(t *testing.T) {
	s := newServeHome(t).serveBoth(t, "--jobs", "1", "--max-queue", "2", "--client-timeout", "10m", "--timeout", "10m")
	stalled := serveBegin(t, s.addresses["http"], servePost(2)+"a")
	stream := serveBegin(t, s.addresses["clamd"], "zINSTREAM\x00\x00\x00")
	s.awaitInHand(t, 2)
	serveWant(t, "beside stalled uploads", s.http(t, "POST /v1/scan", serveClean), `"verdict":"pass"}`)

	// Requests that wait for a scan do fill it.
	s.signalPlugin(t, syscall.SIGSTOP)
	serveBegin(t, s.addresses["http"], servePost(1)+"x")
	serveBegin(t, s.addresses["clamd"], clamdStream("y"))
	s.awaitInHand(t, 4)
	serveWant(t, "full", s.http(t, "POST /v1/scan", serveClean), "503 ", "Retry-After: 1")
	waiting := serveBegin(t, s.addresses["clamd"], clamdStream(serveClean))
	s.signalPlugin(t, syscall.SIGCONT)
	serveWant(t, "clamd client that waited", serveFinish(t, waiting, ""), "stream: OK")
	serveWant(t, "stalled upload", serveFinish(t, stalled, "b"), `"verdict":"pass"}`)
	serveWant(t, "stalled stream", serveFinish(t, stream, "\x00\x00"), "stream: OK")
}

func TestServeTimesOutSlowClients(t *testing.T) {
	s := newServeHome(t).serveBoth(t, "--client-timeout", "1s")
	silent := serveBegin(t, s.addresses["clamd"], "")
	headless := serveBegin(t, s.addresses["http"], "POST /v1/scan HTTP/1.1\r\n")
	// Each byte comes well within the time-out; the whole never would.
	upload := serveBegin(t, s.addresses["http"], servePost(1<<20))
	stream := serveBegin(t, s.addresses["clamd"], "zINSTREAM\x00\x00\x10\x00\x00")
	for _, conn := range []net.Conn{upload, stream} {
		go func() {
			for err := error(nil); err == nil; time.Sleep(50 * time.Millisecond) {
				_, err = io.WriteString(conn, "a")
			}
		}()
	}
	serveWant(t, "upload", serveFinish(t, upload, ""), "408 ")
	serveWant(t, "stream", serveFinish(t, stream, ""), "too slowly", " ERROR\x00")
	serveWant(t, "silence", serveFinish(t, silent, ""), "COMMAND READ TIMED OUT")
	if reply := serveFinish(t, headless, ""); strings.Contains(reply, "200") {
		t.Error("half a header got", reply)
	}
}

func TestServeReloads(t *testing.T) {
	h := newServeHome(t)
	configure := func(rules string) { h.write(t, "config.toml", fmt.Sprintf("[plugins.yara]\nrules = [%q]\n", rules)) }
	configure("rules")
	s := h.serveBoth(t, "--config", "config.toml")
	clamd := s.addresses["clamd"]

	var load sync.WaitGroup
	var stop atomic.Bool
	defer load.Wait()
	defer stop.Store(true)
	for range 2 {
		load.Go(func() {
			for ; !stop.Load(); time.Sleep(time.Millisecond) {
				reply, err := serveRequest(http.DefaultClient, "http://"+s.addresses["http"], "POST /v1/scan", strings.NewReader(serveMarked+time.Now().String()))
				if err != nil || !strings.Contains(reply, `"verdict":"block"}`) {
					t.Error("a request failed during a reload:", err, reply)
					return
				}
			}
		})
	}
	const second, third = `rule second { strings: $a = "second" condition: $a }`, `rule third { strings: $a = "third" condition: $a }`
	expect := func(content, want string) {
		t.Helper()
		serveWant(t, content, clamdAsk(t, clamd, clamdStream(content)), want)
	}
	expect("second", "stream: OK")
	h.write(t, "rules/two.yar", second)
	s.signal(t, syscall.SIGHUP)
	s.awaitLog(t, "reloaded", 1)
	expect("second", "yara.second FOUND")

	h.write(t, "other/all.yar", serveRule+"\n"+third)
	h.write(t, "other/bad.yar", "rule {")
	for i, spoil := range []func(){
		func() { configure("other") }, // loads, with a problem
		func() { configure("absent") },
		func() { h.write(t, "config.toml", "[plugins") },
	} {
		spoil()
		s.signal(t, syscall.SIGHUP)
		s.awaitLog(t, "reload failed", i+1)
		expect("second", "yara.second FOUND")
		expect("third", "stream: OK")
	}
	serveWant(t, "metrics", s.http(t, "GET /metrics", ""), "\nfrisk_last_reload_failed 1\n")

	// An upload that began before a reload gets the new rules.
	stop.Store(true)
	load.Wait()
	s.awaitInHand(t, 0)
	early := serveBegin(t, s.addresses["http"], servePost(5)+"thi")
	s.awaitInHand(t, 1)
	configure("other")
	h.write(t, "other/bad.yar", "rule mended { condition: false }")
	serveWant(t, "RELOAD", clamdAsk(t, clamd, "zRELOAD\x00"), "RELOADING")
	s.awaitLog(t, "reloaded", 2)
	expect("second", "stream: OK")
	expect("third", "yara.third FOUND")
	serveWant(t, "early request", serveFinish(t, early, "rd"), "yara:third")
	serveAwait(t, "old engines to be retired", func() bool {
		runs, _ := filepath.Glob(h.path("home/.cache/frisk/run/run-*"))
		return len(runs) == 1
	})
}

func TestServeFinishesWorkAtSIGTERM(t *testing.T) {
	h := newServeHome(t)
	notify, err := net.ListenPacket("unixgram", h.path("notify"))
	if err != nil {
		t.Fatal(err)
	}
	defer notify.Close()
	socket := "unix:" + h.path("clamd.sock")
	args := []string{"--listen", "127.0.0.1:0", "--clamd", socket, "--only", "yara", "--rules", "yara=rules", "--client-timeout", "10m"}
	killed := h.serve(t, args...) // its socket must not block the next start
	killed.signal(t, syscall.SIGKILL)
	<-killed.exited
	cmd := h.command(args...)
	cmd.Env = append(cmd.Env, "NOTIFY_SOCKET="+h.path("notify"))
	s := startServed(t, cmd)
	told := make([]byte, 64)
	_ = notify.SetDeadline(time.Now().Add(servePatience))
	n, _, _ := notify.ReadFrom(told)
	serveWant(t, "systemd", string(told[:n]), "READY=1")
	if info, err := os.Stat(h.path("clamd.sock")); err != nil || info.Mode().Perm() != 0o660 {
		t.Error("the socket's mode is not 660:", info, err)
	}

	whole := clamdStream(serveMarked)
	idle := serveBegin(t, socket, "zIDSESSION\x00zPING\x00")
	upload := serveBegin(t, s.addresses["http"], servePost(len(serveMarked))+serveMarked[:3])
	stream := serveBegin(t, socket, whole[:16])
	s.awaitInHand(t, 2)
	s.signal(t, syscall.SIGTERM)
	serveWant(t, "idle session", serveFinish(t, idle, ""), "1: PONG")
	serveAwait(t, "the socket to go", func() bool {
		_, err := os.Lstat(h.path("clamd.sock"))
		return errors.Is(err, fs.ErrNotExist)
	})
	serveWant(t, "upload", serveFinish(t, upload, serveMarked[3:]), "yara:marked", `"verdict":"block"}`)
	serveWant(t, "stream", serveFinish(t, stream, whole[16:]), "stream: yara.marked FOUND")
	<-s.exited
	serveWant(t, "exit", cmd.ProcessState.String(), "exit status 0")
	if runs, _ := filepath.Glob(h.path("home/.cache/frisk/run/run-*")); len(runs) > 0 {
		t.Error("left behind:", runs)
	}
}

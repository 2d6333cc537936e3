package main

import (
	"archive/zip"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
)

func TestServeClosesIdleConnectionsToMakeRoom(t *testing.T) {
	const limit = 64
	s := newServeHome(t).serveBoth(t, "--max-queue", "2", "--client-timeout", "10m")
	for _, c := range []struct{ front, upload, rest, passed, used, answer string }{
		{"http", servePost(2) + "a", "a", `"verdict":"pass"}`, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n", "200 OK"},
		{"clamd", "zIDSESSION\x00zINSTREAM\x00\x00\x00\x00\x02a", "a\x00\x00\x00\x00zEND\x00", "1: stream: OK", "zIDSESSION\x00zPING\x00", "PONG"},
	} {
		address := s.addresses[c.front]
		s.awaitInHand(t, 0)
		working := serveBegin(t, address, c.upload)
		s.awaitInHand(t, 1)
		used, silent := serveBegin(t, address, c.used), serveBegin(t, address, "")
		reply := make([]byte, 4096)
		n, _ := used.Read(reply)
		serveWant(t, c.front+" before it is idle", string(reply[:n]), c.answer)
		// Twice over, so that the two go whichever order they became idle in.
		for range 2 * limit {
			serveBegin(t, address, "")
		}
		for _, idle := range []net.Conn{used, silent} {
			if _, err := io.ReadAll(idle); err != nil {
				t.Fatalf("%s kept an idle connection: %v", c.front, err)
			}
		}
		serveWant(t, c.front+" newcomer", serveCut(t, address, c.used), c.answer)
		serveWant(t, c.front+" upload in flight", serveFinish(t, working, c.rest), c.passed)
	}
	s.awaitLog(t, "too many connections", 2)
}

func TestServeBoundsTheEnginesThatReloadsLeave(t *testing.T) {
	s := newServeHome(t).serveBoth(t, "--rules", "yara=rules", "--client-timeout", "10m")
	var uploads []net.Conn
	form := servePart("first", serveMarked) + servePart("second", serveClean)
	start := strings.Replace(servePost(len(form+"--B--")), "\r\n", "\r\n"+serveForm+"\r\n", 1) + form
	for n := 1; n <= 2; n++ {
		// A form keeps the engine that scanned its first file.
		uploads = append(uploads, serveBegin(t, s.addresses["http"], start))
		s.awaitLog(t, "scanned", n)
		s.signal(t, syscall.SIGHUP)
		s.awaitLog(t, "reloaded", n)
	}
	s.signal(t, syscall.SIGHUP)
	s.awaitLog(t, "the reload waits", 1)
	serveWant(t, "while it waits", s.http(t, "POST /v1/scan", serveMarked), `"verdict":"block"}`)
	if n := len(s.logged("reloaded")); n != 2 {
		t.Errorf("%d reloads with two old engines in use", n)
	}
	for _, upload := range uploads {
		serveWant(t, "on an old engine", serveFinish(t, upload, "--B--"), `"verdict":"block"}`)
	}
	s.awaitLog(t, "reloaded", 3)
}

func TestServeBoundsAFormsMembers(t *testing.T) {
	s := newServeHome(t).serve(t, "--listen", "127.0.0.1:0", "--only", "yara,archive", "--max-members", "3")
	var packed strings.Builder
	archive := zip.NewWriter(&packed)
	for _, name := range []string{"a", "b"} {
		member, _ := archive.Create(name)
		_, _ = io.WriteString(member, name)
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	post := func(part string, times int) string {
		return s.http(t, "POST /v1/scan", strings.Repeat(part, times)+"--B--", serveForm)
	}
	serveWant(t, "plain files", post(servePart("a.txt", serveClean), 6), `"verdict":"pass"}`)
	serveWant(t, "two archives", post(servePart("a.zip", packed.String()), 2), `"verdict":"pass"}`)
	serveWant(t, "three archives", post(servePart("a.zip", packed.String()), 3), "413 ", "--max-members")
}

func TestServeAnswersBesideAnyNumberOfStalledUploads(t *testing.T) {
	s := newServeHome(t).serveBoth(t, "--max-queue", "16", "--client-timeout", "10m")
	for range 100 {
		serveBegin(t, s.addresses["clamd"], "zINSTREAM\x00\x00")
	}
	serveWant(t, "a newcomer", clamdAsk(t, s.addresses["clamd"], clamdStream(serveClean)), "stream: OK")
}

package main

import (
	"crypto/md5"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// reads returns a function that tells whether path has been read since it was last called.
func reads(t *testing.T, path string) func() bool {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err == nil {
		_, err = unix.InotifyAddWatch(fd, path, unix.IN_ACCESS)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { unix.Close(fd) })
	return func() bool {
		n, _ := unix.Read(fd, make([]byte, 64<<10))
		return n > 0
	}
}

func TestARepeatedScanLeavesClamAVUnstarted(t *testing.T) {
	t.Parallel()
	h := newServeHome(t)
	h.write(t, "tree/clean.txt", serveClean)
	h.write(t, "tree/marked.txt", serveMarked)
	time.Sleep(50 * time.Millisecond) // a file as new as the scan is not trusted to stay the same
	loaded := reads(t, h.path("db/one.hdb"))
	scan := func(step, tree string, loads bool, want string) {
		t.Helper()
		loaded()
		cmd := exec.Command(friskPath, "scan", "--only", "clamav", "--rules", "clamav=db", tree)
		cmd.Dir, cmd.Env = string(h), []string{"HOME=" + h.path("home")}
		out, _ := cmd.CombinedOutput()
		if got := loaded(); got != loads || !strings.Contains(string(out), want) || !strings.Contains(string(out), "clamav (") {
			t.Errorf("%s: loaded the database: %t, want %t and %q in:\n%s", step, got, loads, want, out)
		}
	}
	scan("first", "tree", true, "1 block, 1 pass")
	scan("again", "tree", false, "1 block, 1 pass")
	if err := os.Rename(h.path("tree"), h.path("moved")); err != nil {
		t.Fatal(err)
	}
	scan("renamed", "moved", false, "1 block, 1 pass")
	h.write(t, "moved/new.txt", "more words\n")
	scan("a new file", "moved", true, "1 block, 2 pass")
	h.write(t, "db/two.hdb", fmt.Sprintf("%x:%d:Test.New\n", md5.Sum([]byte(serveClean)), len(serveClean)))
	scan("new signatures", "moved", true, "2 block, 1 pass")
	scan("again with those", "moved", false, "2 block, 1 pass")
}

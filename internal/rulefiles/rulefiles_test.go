package rulefiles

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/frisk/frisk/internal/convention"
	"github.com/frisk/frisk/protocol"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, paths ...string) {
	t.Helper()
	for _, path := range paths {
		must(t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte("one"), 0o644))
	}
}

func find(paths ...string) ([]File, []string) {
	return Find("demo", paths, func(name string) bool { return strings.HasSuffix(name, ".rule") })
}

func TestFind(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "set/b.rule", "set/a.rule", "set/README", "set/.git/c.rule", "set/._a.rule", "set/sub/d.rule", "other/e.rule", ".named.txt")
	must(t, os.Symlink("a.rule", "set/same.rule"), os.Symlink("..", "set/sub/loop"), os.Symlink("../other", "set/linked"),
		os.Symlink("gone", "set/dangling.rule"), unix.Mkfifo("set/pipe.rule", 0o644))
	files, problems := find("set", ".named.txt", "set/b.rule", "missing")
	var got []string
	for _, file := range files {
		got = append(got, file.Path+"="+file.Real)
	}
	want := []string{
		"set/a.rule=set/a.rule", "set/b.rule=set/b.rule", "set/linked/e.rule=other/e.rule",
		"set/sub/d.rule=set/sub/d.rule", ".named.txt=.named.txt",
		"set/dangling.rule: no such file or directory", "set/pipe.rule: not a regular file", "missing: no such file or directory",
	}
	if diff := cmp.Diff(want, append(got, problems...)); diff != "" {
		t.Error(diff)
	}
}

func TestUnreadableNamesThePathToAdd(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "outside/a.rule")
	must(t, os.Symlink("outside/a.rule", "link.rule"))
	got := Unreadable("demo", "link.rule", &fs.PathError{Op: "open", Path: "link.rule", Err: unix.EACCES})
	if !strings.HasPrefix(got, "link.rule: permission denied;") || !strings.HasSuffix(got, "--rules demo=outside/a.rule") {
		t.Error(got)
	}
}

func TestDataTime(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "a.rule", "b.rule", "c.rule")
	day := func(n int) time.Time { return time.Date(2025, 1, n, 2, 0, 0, 0, time.FixedZone("", 7200)) }
	must(t, os.Chtimes("a.rule", day(1), day(1)), os.Chtimes("b.rule", day(9), day(9)), os.Chtimes("c.rule", day(5), day(5)))
	files, _ := find(".")
	if got := DataTime(files); got != "2025-01-09T00:00:00Z" || DataTime(nil) != "" {
		t.Errorf("got %q, and %q for no files", got, DataTime(nil))
	}
}

func TestStampSeesAnEditThatKeepsSizeAndTime(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "a.rule")
	files, _ := find(".")
	stamp := func(salt string) string {
		s, err := Stamp(salt, files)
		must(t, err)
		return s
	}
	before := stamp("v1")
	if stamp("v1") != before || stamp("v2") == before {
		t.Error("the stamp must depend on the salt and the files, and nothing else")
	}
	modified := files[0].Info.ModTime()
	must(t, os.WriteFile("a.rule", []byte("two"), 0o644), os.Chtimes("a.rule", modified, modified))
	if stamp("v1") == before {
		t.Error("the edit went unseen")
	}
	must(t, os.Remove("a.rule"))
	if _, err := Stamp("v1", files); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("for a missing file: %v", err)
	}
}

func TestKeptTrustsOnlyWhatKeepWrote(t *testing.T) {
	cache := t.TempDir()
	t.Setenv("TMPDIR", t.TempDir())
	t.Setenv("FRISK_CACHE", cache)
	for _, content := range []string{"", "compiled rules"} {
		kept, err := Keep("v1", func(w io.Writer) error { _, err := io.WriteString(w, content); return err })
		must(t, err)
		whole, err := os.ReadFile(kept.Path)
		must(t, err)
		load := func(name string, data []byte) ([]byte, bool) {
			must(t, os.WriteFile(filepath.Join(cache, name), data, 0o644))
			defer os.Remove(filepath.Join(cache, name))
			return Kept(name)
		}
		if got, ok := load("v1", whole); !ok || string(got) != content {
			t.Errorf("got %q, %v", got, ok)
		}
		if _, ok := load("v2", whole); ok {
			t.Error("trusted under another name")
		}
		for i := range whole {
			_, cut := load("v1", whole[:i])
			whole[i] ^= 1
			_, flipped := load("v1", whole)
			whole[i] ^= 1
			if cut || flipped {
				t.Errorf("byte %d: trusted when cut %v, when changed %v", i, cut, flipped)
			}
		}
	}
	if _, ok := Kept("absent"); ok {
		t.Error("found what was never kept")
	}
}

func TestFailedKeepLeavesNothing(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	_, err := Keep("v1", func(io.Writer) error { return io.ErrShortWrite })
	if left, _ := os.ReadDir(scratch); !errors.Is(err, io.ErrShortWrite) || len(left) > 0 {
		t.Errorf("got %v, and left %v", err, left)
	}
}

func TestUnavailableSurvivesTheWire(t *testing.T) {
	sent, err := json.Marshal(convention.Unavailable("install %s", "libdemo"))
	var got protocol.Error
	must(t, err, json.Unmarshal(sent, &got))
	if !convention.IsUnavailable(&got) || got.Message != "install libdemo" {
		t.Errorf("got %+v", got)
	}
	for _, data := range []any{nil, "unavailable", map[string]any{"unavailable": []any{}}} {
		if convention.IsUnavailable(&protocol.Error{Data: data}) {
			t.Errorf("data %v counts as unavailable", data)
		}
	}
}

func TestAnUnreadableLostAndFoundIsPassedOver(t *testing.T) {
	t.Chdir(t.TempDir())
	// Root can list any folder, so a broken link stands in for one that cannot be.
	must(t, os.Symlink("absent", "lost+found"), os.Symlink("absent", "other"))
	if _, problems := Find("p", []string{"."}, func(string) bool { return true }); len(problems) != 1 || !strings.HasPrefix(problems[0], "other") {
		t.Error(problems)
	}
}

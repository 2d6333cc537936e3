// Package rulefiles is how the built-in plugins get at their rule data: it finds
// the files, tells when they changed, and keeps what was compiled from them. It parses
// none, so the host uses it too.
package rulefiles

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/frisk/frisk/internal/convention"
	"github.com/frisk/frisk/internal/oserr"
)

// File is one rule file.
type File struct {
	Path string // as reached from its rule path
	Real string // with links resolved
	Info fs.FileInfo
	// Download is the folder above it that has a convention.SourceFile, if any, and
	// Confirmed is that file's time.
	Download  string
	Confirmed time.Time
}

// Find lists the files under a plugin's rule paths, each once and in a stable
// order. A path that names a file is always taken. In folders, it takes the
// names that want accepts and passes over hidden ones. Whatever it cannot read
// is in problems, for init's incomplete.
func Find(pluginID string, paths []string, want func(name string) bool) (files []File, problems []string) {
	f := finder{pluginID: pluginID, want: want, seen: map[string]bool{}}
	for _, path := range paths {
		f.visit(path, true, File{})
	}
	return f.files, f.problems
}

type finder struct {
	pluginID string
	want     func(string) bool
	seen     map[string]bool
	files    []File
	problems []string
}

func (f *finder) visit(path string, named bool, parent File) {
	info, err := os.Stat(path)
	if !named && (err != nil || !info.IsDir()) && !f.want(filepath.Base(path)) {
		return
	}
	var real string
	if err == nil {
		real, err = filepath.EvalSymlinks(path)
	}
	if err == nil && !f.seen[real] {
		f.seen[real] = true
		err = f.take(File{Path: path, Real: real, Info: info, Download: parent.Download, Confirmed: parent.Confirmed})
	}
	// A folder that is a file system of its own has one, and only root may list it.
	if err != nil && (named || filepath.Base(path) != "lost+found") {
		f.problems = append(f.problems, Unreadable(f.pluginID, path, err))
	}
}

func (f *finder) take(file File) error {
	if file.Info.IsDir() {
		if marker, err := os.Stat(filepath.Join(file.Real, convention.SourceFile)); err == nil {
			// An update may move the link at any moment, so stay in this download.
			file.Path, file.Download, file.Confirmed = file.Real, file.Real, confirmed(file.Real, marker.ModTime())
		}
		entries, err := os.ReadDir(file.Path)
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), ".") {
				f.visit(filepath.Join(file.Path, entry.Name()), false, file)
			}
		}
		return err
	}
	if !file.Info.Mode().IsRegular() {
		return errors.New("not a regular file")
	}
	probe, err := os.Open(file.Path)
	if err != nil {
		return err
	}
	f.files = append(f.files, file)
	return probe.Close()
}

// confirmed prefers the time in a download's state file to the file's own, which a copy renews.
func confirmed(download string, written time.Time) time.Time {
	var state struct {
		Confirmed time.Time `json:"confirmed"`
	}
	content, _ := os.ReadFile(filepath.Join(download, convention.SourceFile))
	if json.Unmarshal(content, &state) == nil && !state.Confirmed.IsZero() && state.Confirmed.Before(written) {
		return state.Confirmed
	}
	return written
}

// Unreadable explains why a rule file could not be opened. Where the sandbox
// is the likely cause, it names the path to add.
func Unreadable(pluginID, path string, err error) string {
	err = oserr.Cause(err)
	real, linkErr := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrPermission) || linkErr != nil {
		return fmt.Sprintf("%s: %v", path, err)
	}
	return fmt.Sprintf("%s: %v; if it leads outside the rule paths, add: --rules %s=%s", path, err, pluginID, real)
}

// DataTime returns init's data_time, or "" if there are no files. Files that were
// put there by hand are as new as the latest of them, and each download is as
// new as its confirmation. The one that lags counts, so that a fresh source
// cannot hide a stale one.
func DataTime(files []File) string {
	var byHand time.Time
	var times []time.Time
	for _, file := range files {
		if !file.Confirmed.IsZero() {
			times = append(times, file.Confirmed)
		} else if file.Info.ModTime().After(byHand) {
			byHand = file.Info.ModTime()
		}
	}
	if !byHand.IsZero() {
		times = append(times, byHand)
	}
	if len(times) == 0 {
		return ""
	}
	return slices.MinFunc(times, time.Time.Compare).UTC().Format(time.RFC3339)
}

// Package manifest finds, reads and pins the manifest.toml that says what a
// plugin is, which bytes it runs and what it may touch.
package manifest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frisk/frisk/internal/convention"
	"github.com/frisk/frisk/internal/core/tomldoc"
	"github.com/frisk/frisk/internal/core/units"
	"github.com/frisk/frisk/internal/safetext"
	"github.com/frisk/frisk/protocol"
)

// The values of [Manifest.Type].
const (
	Detector     = "detector"     // gets analyze
	Intelligence = "intelligence" // gets lookup
	Both         = "both"
)

// Manifest describes one plugin. Every path in it is absolute.
type Manifest struct {
	// File is the path of manifest.toml.
	File string
	// ID is safe as a file name. Name defaults to it.
	ID, Name, Version, Type string
	// Accepts holds content types, with * as a wildcard; nil means all.
	Accepts []string
	// A file also goes to the plugin by its name, in lower case, or by its bytes.
	// With either, a nil Accepts means none.
	AcceptsNames []string
	AcceptsMagic []Magic
	// DeclinesText has patterns for the names under which plain text does not go to the
	// plugin, unless AcceptsNames has them too.
	DeclinesText []string
	Runtime      Runtime
	// Command is set for the runtime of that name.
	Command *convention.Command
	// Path is the program to run.
	Path string
	Args []string
	// ExpectedDigest is "sha256:" and the program's hash in lower case.
	ExpectedDigest string
	// ExpectedTreeDigest is that of the list of the folder's files, or "" if
	// only the program is pinned.
	ExpectedTreeDigest string
	// Capabilities has no nil list, but for its extensions.
	Capabilities protocol.Capabilities
	// Config is sent at init. It can be encoded as JSON.
	Config map[string]any
	// A limit of 0 means the host's default.
	MaxMemory    int64
	MaxProcesses int
	MaxScratch   int64
	// LookupRate is zero if the plugin may be asked at any pace.
	LookupRate units.Rate
}

// Load reads a manifest, given the file or its folder.
func Load(path string) (*Manifest, error) {
	doc, err := read(path)
	if err != nil {
		return nil, err
	}
	return decode(doc)
}

func read(path string) (*tomldoc.Doc, error) {
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		path = filepath.Join(path, FileName)
		info, err = os.Stat(path)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; name a plugin's %s or its folder", safetext.Line(path), errors.Unwrap(err), FileName)
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: not a regular file; a manifest is a TOML text file", safetext.Line(path))
	}
	return tomldoc.Read(path)
}

// Discover loads dir's own manifest or, if it has none, those of its
// subfolders, in name order. With an error it also returns those that loaded.
// The error is an [fs.ErrNotExist] only when dir itself is missing.
func Discover(dir string) ([]*Manifest, error) {
	info, err := os.Stat(dir)
	if err != nil {
		return nil, fmt.Errorf("plugin folder %s: %w", safetext.Line(dir), errors.Unwrap(err))
	}
	places := []string{dir}
	if info.IsDir() && !holdsManifest(dir) {
		if places, err = pluginFolders(dir); err != nil {
			return nil, err
		}
	}
	var found []*Manifest
	var faults []error
	owners := map[string]string{}
	for _, place := range places {
		m, err := Load(place)
		switch {
		case err != nil:
			// Unwrapped, so that a broken link cannot pass for an absent dir.
			faults = append(faults, errors.New(err.Error()))
		case owners[m.ID] != "":
			faults = append(faults, fmt.Errorf("%s: the id %s is taken by %s; rename or remove one", safetext.Line(m.File), m.ID, safetext.Line(owners[m.ID])))
		default:
			owners[m.ID] = m.File
			found = append(found, m)
		}
	}
	return found, errors.Join(faults...)
}

func pluginFolders(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("plugin folder %s: %w", safetext.Line(dir), errors.Unwrap(err))
	}
	var folders []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") || entry.Name() == "lost+found" {
			continue
		}
		folder := filepath.Join(dir, entry.Name())
		if info, err := os.Stat(folder); err != nil || info.IsDir() && holdsManifest(folder) {
			folders = append(folders, folder)
		}
	}
	return folders, nil
}

// holdsManifest reports whether dir is meant as a plugin. A closed folder or a
// misnamed manifest counts, so that it gets an error and is not left out of
// scans unnoticed.
func holdsManifest(dir string) bool {
	if _, err := os.Lstat(filepath.Join(dir, FileName)); !errors.Is(err, fs.ErrNotExist) {
		return true
	}
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return strings.TrimSuffix(strings.ToLower(entry.Name()), ".txt") == FileName
	})
}

// Takes reports whether the plugin accepts a content type. Letter case and
// parameters such as charset are ignored.
func (m *Manifest) Takes(contentType string) bool {
	if m.Accepts == nil {
		return true
	}
	contentType = bareType(contentType)
	return slices.ContainsFunc(m.Accepts, func(pattern string) bool {
		pattern = bareType(pattern)
		matched, _ := path.Match(pattern, contentType)
		return matched || pattern == "*" || pattern == "*/*"
	})
}

func bareType(contentType string) string {
	bare, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(bare))
}

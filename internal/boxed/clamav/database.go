package clamav

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/frisk/frisk/internal/rulefiles"
)

// The endings of database files. People write the line kinds in an editor.
const (
	lineKinds   = ".hdb .hsb .hdu .hsu .mdb .msb .mdu .msu .imp .ndb .ndu .ldb .ldu .sdb .cdb .idb .db .zmd .rmd .fp .sfp .ign .ign2 .crb .pdb .gdb .wdb .ftm .pwdb"
	yaraKinds   = ".yar .yara"
	packedKinds = ".cvd .cld .cud"
	otherKinds  = ".cbc .cfg .cat .ioc"
)

func is(kinds, path string) bool {
	return slices.Contains(strings.Fields(kinds), strings.ToLower(filepath.Ext(path)))
}

func isDatabase(path string) bool {
	return is(lineKinds, path) || is(yaraKinds, path) || is(packedKinds, path) || is(otherKinds, path)
}

// findDatabases lists database files in the order that libclamav loads a folder.
func findDatabases(paths []string) ([]rulefiles.File, []string) {
	files, problems := rulefiles.Find(id, paths, isDatabase)
	// freshclam keeps half-done downloads in a private folder: tmp. and ten hex digits.
	unfinished := func(path string) bool {
		return slices.ContainsFunc(paths, func(root string) bool {
			rest, ok := strings.CutPrefix(path, filepath.Join(root, "tmp."))
			after := strings.TrimLeft(rest, "0123456789abcdef")
			return ok && len(rest)-len(after) == 10 && strings.IndexAny(after, "/:") == 0
		})
	}
	problems = slices.DeleteFunc(problems, unfinished)
	files = slices.DeleteFunc(files, func(f rulefiles.File) bool { return unfinished(f.Path) })
	slices.SortStableFunc(files, func(a, b rulefiles.File) int { return cmp.Compare(turn(a.Path), turn(b.Path)) })
	return files, problems
}

// turn puts ignore lists first, since they act only on what loads after them.
// The daily database carries the official one.
func turn(path string) int {
	switch name := filepath.Base(path); {
	case is(".ign .ign2", name):
		return 0
	case name == "daily.cld" || name == "daily.cvd":
		return 1
	case name == "local.gdb" || name == "daily.cfg" || is(".crb", name):
		return 2
	}
	return 3
}

// A database is a file that is ready for the engine.
type database struct {
	name string // the user's path
	path string // the same, or a tidied copy
	tiny tinyLines
}

// prepare copies a text database into scratch if it has a byte order mark,
// blank lines or padding, all of which libclamav calls malformed or misreads.
func prepare(name, scratch string) (database, error) {
	db := database{name: name, path: name}
	if !is(lineKinds, name) && !is(yaraKinds, name) {
		return db, nil
	}
	saved, err := os.ReadFile(name)
	if err != nil {
		return db, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	if err != nil {
		return db, err
	}
	if is(lineKinds, name) {
		text = tidy(text)
		db.tiny = readTiny(name, text)
	}
	if bytes.Equal(text, saved) {
		return db, nil
	}
	dir, err := os.MkdirTemp(scratch, "")
	if err != nil {
		return db, err
	}
	db.path = filepath.Join(dir, filepath.Base(name))
	return db, os.WriteFile(db.path, text, 0o600)
}

// tidy turns blank lines into comments, so that errors keep their line numbers.
func tidy(text []byte) []byte {
	out := make([]byte, 0, len(text)+1)
	if !bytes.Contains(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	for line := range bytes.Lines(text) {
		if line = bytes.TrimSpace(line); len(line) == 0 {
			out = append(out, '#')
		}
		out = append(append(out, line...), '\n')
	}
	return out
}

package manifest

import (
	"encoding/hex"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/frisk/frisk/internal/core/tomldoc"
	"github.com/frisk/frisk/internal/filetype"
)

// Magic is some bytes at an offset, which counts from the end if it is negative.
type Magic struct {
	Offset int64
	Bytes  string
}

// TakesAll reports whether every file goes to the plugin.
func (m *Manifest) TakesAll() bool {
	return m.Takes("") && (m.Accepts != nil || m.AcceptsNames == nil && m.AcceptsMagic == nil)
}

// Route returns the type under which a file goes to the plugin, or "" if it does
// not. That is the first of its types that the plugin accepts, so that no plugin
// gets a type that it did not ask for, unless it asked by name or magic.
func (m *Manifest) Route(types []string, name string, hasAt func(offset int64, want string) bool) string {
	if m.Accepts != nil || m.TakesAll() {
		if i := slices.IndexFunc(types, m.Takes); i >= 0 {
			return types[i]
		}
	}
	if hasName(m.AcceptsNames, name) || slices.ContainsFunc(m.AcceptsMagic, func(magic Magic) bool { return hasAt(magic.Offset, magic.Bytes) }) {
		return types[0]
	}
	return ""
}

// Declines reports whether plain text with this name is kept from the plugin.
func (m *Manifest) Declines(name string) bool {
	return hasName(m.DeclinesText, name) && !hasName(m.AcceptsNames, name)
}

func hasName(patterns []string, name string) bool {
	if len(patterns) == 0 {
		return false
	}
	name = strings.ToLower(filetype.Base(name))
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

func acceptsNames(v tomldoc.Value) (patterns []string) {
	for _, item := range v.Items() {
		pattern := strings.ToLower(strings.TrimSpace(item.Text()))
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" || strings.ContainsAny(pattern, "/,") {
			item.Fail(`is not a pattern for a file's own name: %.80q; write a list such as ["*.lock", "pom.xml"]`, item.Text())
		}
		patterns = append(patterns, pattern)
	}
	return patterns
}

func acceptsMagic(v tomldoc.Value) (all []Magic) {
	for _, item := range v.Items() {
		at, digits, placed := strings.Cut(strings.Join(strings.Fields(strings.ToLower(item.Text())), ""), ":")
		if !placed {
			at, digits = "0", at
		}
		offset, offsetErr := strconv.ParseInt(at, 10, 64)
		want, err := hex.DecodeString(strings.TrimPrefix(digits, "0x"))
		if offsetErr != nil || err != nil || len(want) == 0 {
			item.Fail(`is not hex bytes, with or without an offset: %.80q; write a list such as ["4d5a", "257:7573746172"]`, item.Text())
		}
		all = append(all, Magic{offset, string(want)})
	}
	return all
}

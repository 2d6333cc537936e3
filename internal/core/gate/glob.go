package gate

import (
	"errors"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
)

// place is where an artifact lies: its path below the scanned root, and then its name
// in each container on the way in. Names stay apart, since one may hold a ! of its own.
// An upload has none.
type place []string

// glob has a pattern for each step of a place.
type glob struct {
	text  string
	steps []string
}

func parseGlob(text string) (*glob, error) {
	g := &glob{text: strings.TrimSpace(text)}
	start := 0
	for i := 0; i <= len(g.text); i++ {
		switch {
		case i == len(g.text) || g.text[i] == '!' && (i == 0 || g.text[i-1] != '['):
			g.steps, start = append(g.steps, inside(g.text[start:i])), i+1
		case g.text[i] != '\\':
		case i+1 == len(g.text) || !strings.Contains(special, g.text[i+1:i+2]):
			return g, errors.New("has a backslash; write / between folders")
		default:
			i++
		}
	}
	for _, step := range g.steps {
		switch {
		case strings.HasPrefix(g.text, "!"):
			return g, errors.New("starts with !, which leads into an archive and does not negate; name the archive before it")
		case step == "":
			return g, errors.New("names no file; write a glob such as **/testdata/** or app.zip!docs/**")
		case !doublestar.ValidatePattern(step):
			return g, errors.New("is not a valid glob; close each [ and {")
		}
	}
	return g, nil
}

func parseExclude(text string) (*glob, error) {
	g, err := parseGlob(text)
	if err == nil && g.coversAll() {
		err = errors.New("would leave out every file; name a folder or an ending")
	}
	return g, err
}

// special are the characters that a backslash makes literal.
const special = `*?[]{}!\, `

// literal returns a glob's step that matches just this name.
func literal(name string) string {
	var b strings.Builder
	for i, r := range name {
		switch {
		case strings.ContainsRune(`*?[]{}!\`, r):
			b.WriteString(`\` + string(r))
		case unicode.IsSpace(r) && (i == 0 || i+utf8.RuneLen(r) == len(name)): // or it would be trimmed
			b.WriteString("[" + string(r) + "]")
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}

// inside spells a name as it would lie below a root.
func inside(name string) string { return path.Clean("/" + name)[1:] }

// covers reports whether the glob matches a place, or a folder or container around it.
func (g *glob) covers(p place) bool {
	if len(p) < len(g.steps) {
		return false
	}
	for i, step := range g.steps {
		name := p[i]
		for !doublestar.MatchUnvalidated(step, name) {
			end := strings.LastIndexByte(name, '/')
			if end < 0 || i < len(g.steps)-1 {
				return false
			}
			name = name[:end]
		}
	}
	return true
}

func (g *glob) coversAll() bool {
	return g.covers(place{"x.y"}) && g.covers(place{"some/other folder/file.txt"})
}

// mayCover takes a path from a report, which does not say where its root ended.
func (g *glob) mayCover(reported string) bool {
	for at, more := place(strings.Split(reported, "!")), true; more; _, at[0], more = strings.Cut(at[0], "/") {
		if g.covers(at) {
			return true
		}
	}
	return false
}

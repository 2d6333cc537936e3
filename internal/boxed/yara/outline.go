package yara

import (
	"fmt"
	"slices"
	"strings"
)

// A declaration is one rule as written or, without a name, a run of text that is
// no statement. libyara judges what is inside a rule.
type declaration struct {
	src             *source
	name            string
	line            int
	body            string // all that follows the name
	private, global bool
	mentions        []mention
	modules         []mention
	usesName        bool
	usesPath        bool
	condition       int    // where that begins in body
	fault           *fault // if it is bad in any company
}

// A mention is a name in a condition, at body[from:to].
type mention struct {
	name     string
	from, to int
	wildcard bool
}

func (d *declaration) faultAt(offset int, format string, args ...any) *fault {
	return &fault{d.line + strings.Count(d.body[:offset], "\n"), fmt.Sprintf(format, args...)}
}

// problem words a fault. Downloads store this form, and users match it.
func (d *declaration) problem(f *fault) string {
	if d.name == "" {
		return fmt.Sprintf("%s:%d: %s", d.src.path, f.line, f.message)
	}
	return fmt.Sprintf("%s:%d: rule %s: %s", d.src.path, f.line, d.name, f.message)
}

// An outliner reads as much of YARA's syntax as it takes to cut a file into
// statements, and to find the names in each condition.
type outliner struct {
	lexer
	src            *source
	lines, counted int // the line breaks in text[:counted]
}

func outline(path, text string) (src *source, problem string) {
	src = &source{path: path, named: map[string]*declaration{}, modules: map[string]bool{}}
	o := outliner{lexer: lexer{text: text}, src: src}
	for o.next(); o.token != ""; {
		switch {
		case !o.atStatement():
			o.stray()
		case o.token == "import":
			src.imports = append(src.imports, strings.Trim(o.next(), `"`))
			o.next()
		case o.token == "include":
			src.includes = append(src.includes, include{line: o.line(), path: strings.Trim(o.next(), `"`)})
			o.next()
		default:
			o.rule()
		}
	}
	if o.open {
		problem = fmt.Sprintf("%s:%d: the comment is never closed, and hides the rest of the file", path, o.line())
	}
	return src, problem
}

func (o *outliner) line() int {
	o.lines += strings.Count(o.text[o.counted:o.from], "\n")
	o.counted = o.from
	return o.lines + 1
}

// atStatement holds nowhere inside a good rule, so it also ends a broken one.
func (o *outliner) atStatement() bool {
	switch o.token {
	case "import", "include":
		quoted := o.peek()
		return len(quoted) > 2 && quoted[0] == '"' && quoted[len(quoted)-1] == '"'
	case "rule", "private", "global":
		ahead := o.lexer
		for i := 0; i < 4 && (ahead.token == "private" || ahead.token == "global"); i++ {
			ahead.next()
		}
		return ahead.token == "rule" && isWord(ahead.next())
	}
	return false
}

func (o *outliner) stray() {
	d := &declaration{src: o.src, line: o.line()}
	start, _, _ := strings.Cut(o.text[o.from:], "\n")
	d.fault = d.faultAt(0, "syntax error: %.40q is not part of a rule", strings.TrimSpace(start))
	from := o.from
	for ; o.token != "" && !o.atStatement(); o.next() {
		d.global = d.global || strings.EqualFold(o.token, "global") // it may be a mistyped global rule
	}
	d.body = o.text[from:o.to]
	o.src.declarations = append(o.src.declarations, d)
}

func (o *outliner) rule() {
	d := &declaration{src: o.src}
	for ; o.token != "rule"; o.next() {
		d.private, d.global = d.private || o.token == "private", d.global || o.token == "global"
	}
	d.name, d.line = o.next(), o.line()
	if n := strings.IndexAny(o.text[o.from:], " \t\r\n:{/"); n > len(d.name) { // such as a name with a dash
		o.to = o.from + n
		d.name = o.text[o.from:o.to]
	}
	switch first := o.src.named[d.name]; {
	case d.name != o.token || !isIdentifier(d.name):
		d.fault = d.faultAt(0, "syntax error: a rule cannot have this name")
	case first != nil:
		d.fault = d.faultAt(0, "duplicated identifier: line %d has a rule of this name", first.line)
	default:
		o.src.named[d.name] = d
	}
	begin, end := o.to, o.to
	var c *condition
	for closed := false; o.next() != "" && !closed && !o.atStatement(); end = o.to {
		switch {
		case o.token == "global":
			d.global = true
		case c != nil:
			closed = o.token == "}"
			c.read(o.lexer)
		case o.token == ":" && o.previous == "condition":
			c, d.condition = &condition{declaration: d, begin: begin}, o.to-begin
		}
	}
	d.body = o.text[begin:end]
	o.src.declarations = append(o.src.declarations, d)
}

// A condition collects the rules and modules that its tokens name.
type condition struct {
	*declaration
	begin, depth int
	variables    []variable
}

// A variable belongs to a loop, and hides a rule of its name in the loop's body.
type variable struct {
	name   string
	depth  int
	inBody bool
}

func (c *condition) read(l lexer) {
	switch l.token {
	case "(":
		c.depth++
	case ":":
		for i, v := range c.variables {
			c.variables[i].inBody = v.inBody || v.depth == c.depth
		}
	case ")":
		c.depth--
		c.variables = slices.DeleteFunc(c.variables, func(v variable) bool { return v.inBody && v.depth >= c.depth })
	default:
		if isIdentifier(l.token) && l.previous != "." {
			c.identifier(l)
		}
	}
}

func (c *condition) identifier(l lexer) {
	const mostVariables = 64 // libyara allows 8
	m := mention{name: l.token, from: l.from - c.begin, to: l.to - c.begin}
	first := l.next()
	end := l.to - c.begin
	second := l.next()
	switch {
	case first == "in" || first == "," && isIdentifier(second) && l.peek() == "in":
		if len(c.variables) < mostVariables {
			c.variables = append(c.variables, variable{name: m.name, depth: c.depth})
		}
	case slices.ContainsFunc(c.variables, func(v variable) bool { return v.inBody && v.name == m.name }):
	case first == "*" && (second == "," || second == ")"):
		m.wildcard, m.to = true, end
		c.mentions = append(c.mentions, m)
	case slices.Contains(externals[:], m.name):
		c.usesName = c.usesName || m.name != "filetype" && m.name != "owner"
		c.usesPath = c.usesPath || m.name == "filepath"
	case first == ".":
		c.modules = append(c.modules, m)
	default:
		c.mentions = append(c.mentions, m)
	}
}

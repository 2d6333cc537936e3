package yara

import (
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
)

// A term is a part of a condition, at body[from:to]: two or more joined by one
// operator, or else a run of tokens that has neither "and" nor "or" at its top.
type term struct {
	from, to int
	operator string
	parts    []*term
	tokens   []string
}

type token struct {
	text     string
	from, to int
}

// terms parses a rule's condition. It returns nil for one whose brackets do not pair.
func (d *declaration) terms() *term {
	var tokens []token
	l := lexer{text: d.body, to: d.condition}
	for l.next() != "" {
		tokens = append(tokens, token{l.token, l.from, l.to})
	}
	if d.condition == 0 || len(tokens) < 2 || tokens[len(tokens)-1].text != "}" {
		return nil
	}
	return parseTerm(tokens[:len(tokens)-1], 0)
}

func parseTerm(tokens []token, nesting int) *term {
	const deepest = 64
	if len(tokens) == 0 || nesting > deepest {
		return nil
	}
	t := &term{from: tokens[0].from, to: tokens[len(tokens)-1].to}
	cuts, depth, enclosed := map[string][]int{}, 0, tokens[0].text == "("
	for i, one := range tokens {
		switch one.text {
		case "(", "[":
			depth++
		case ")", "]":
			depth--
		case "and", "or":
			if depth == 0 {
				cuts[one.text] = append(cuts[one.text], i)
			}
		}
		enclosed = enclosed && (depth > 0 || i == len(tokens)-1)
	}
	if depth != 0 {
		return nil
	} else if enclosed {
		return parseTerm(tokens[1:len(tokens)-1], nesting+1)
	}
	for _, operator := range []string{"or", "and"} {
		if cuts[operator] == nil {
			continue
		}
		start := 0
		for _, end := range append(cuts[operator], len(tokens)) {
			t.parts, start = append(t.parts, parseTerm(tokens[start:end], nesting+1)), end+1
		}
		if t.operator = operator; slices.Contains(t.parts, nil) {
			return nil
		}
		return t
	}
	for _, one := range tokens {
		t.tokens = append(t.tokens, one.text)
	}
	return t
}

func (t *term) eachLeaf(visit func(*term)) {
	if t.tokens != nil {
		visit(t)
	}
	for _, part := range t.parts {
		part.eachLeaf(visit)
	}
}

// firstBytes returns the two that a test such as uint16(0) == 0x5a4d requires, or "".
func (t *term) firstBytes() string {
	if len(t.tokens) != 7 || strings.Join(t.tokens[1:6], "") != "(0)==" {
		return ""
	}
	digits, base := t.tokens[6], 10
	if hex, ok := strings.CutPrefix(digits, "0x"); ok {
		digits, base = hex, 16
	}
	value, err := strconv.ParseUint(digits, base, 32)
	switch read := t.tokens[0]; {
	case err != nil:
	case read == "uint16" || read == "uint32":
		return string(binary.LittleEndian.AppendUint16(nil, uint16(value)))
	case read == "uint16be":
		return string(binary.BigEndian.AppendUint16(nil, uint16(value)))
	case read == "uint32be":
		return string(binary.BigEndian.AppendUint16(nil, uint16(value>>16)))
	}
	return ""
}

// programModules know nothing of a file that does not start with their bytes.
var programModules = map[string]string{"pe": "MZ", "dotnet": "MZ", "elf": "\x7fE"}

// question returns a condition about a program that must hold for the leaf to, or "".
func (d *declaration) question(leaf *term) (text string, whole bool) {
	switch {
	case len(d.modules) == 0:
	case leaf.asksOnlyOfAProgram():
		return d.body[leaf.from:leaf.to], true
	case len(leaf.tokens) > 2 && leaf.tokens[1] == "at" && (&term{tokens: leaf.tokens[2:]}).asksOnlyOfAProgram():
		offset := strings.Join(leaf.tokens[2:], "")
		return offset + " == " + offset, false // no string is at an undefined offset
	}
	return "", false
}

// asksOnlyOfAProgram reports whether a leaf depends on nothing but those modules, and so
// has one value for every other file.
func (t *term) asksOnlyOfAProgram() (asks bool) {
	for i, word := range t.tokens {
		_, isModule := programModules[word]
		switch declared := slices.Index(t.tokens, word); {
		case i > 0 && t.tokens[i-1] == ".":
		case isModule && i+1 < len(t.tokens) && t.tokens[i+1] == ".":
			asks = true
		case strings.IndexByte("$#@!", word[0]) >= 0 && (word != "!" || i+1 == len(t.tokens) || t.tokens[i+1] != "="):
			return false // a string
		case isIdentifier(word):
			// Only a loop's variable, inside the loop.
			if t.tokens[0] != "for" || declared != 2 || t.tokens[3] != "in" {
				return false
			}
		case slices.Contains([]string{"filesize", "entrypoint", "them"}, word), strings.HasPrefix(word, "int"), strings.HasPrefix(word, "uint"):
			return false
		}
	}
	return asks
}

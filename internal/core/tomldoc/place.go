package tomldoc

import (
	"bytes"
	"slices"

	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// place is where a key stands in the text. The offsets are those of
// "a.b.key = value", and are zero for a table that has no such pair.
type place struct {
	line            int
	start, keyStart int
	valueStart, end int
	inInlineTable   bool
	children        map[string]*place
	childrenInOrder []string
	items           []*place // of a list
}

// addItem appends a place to a list's.
func (at *place) addItem(line int) *place {
	at.items = append(at.items, &place{line: line})
	return at.items[len(at.items)-1]
}

// locator walks a document once, from the top to the first syntax error.
type locator struct {
	text         []byte
	offset, line int
	keys         int
}

func locate(text []byte) (root *place, keys int) {
	l := locator{text: text, line: 1}
	root = &place{line: 1}
	table := root
	var parser unstable.Parser
	parser.Reset(text)
	for parser.NextExpression() {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			l.pair(table, node, false)
		} else if table, _ = l.descend(root, node); node.Kind == unstable.ArrayTable {
			table = table.addItem(l.line)
		}
	}
	return root, l.keys
}

// descend follows a dotted key, and returns its last part.
func (l *locator) descend(at *place, node *unstable.Node) (_ *place, last unstable.Range) {
	for parts := node.Key(); parts.Next(); {
		key := string(parts.Node().Data)
		last = parts.Node().Raw
		l.keys++
		l.line += bytes.Count(l.text[l.offset:last.Offset], []byte("\n"))
		l.offset = int(last.Offset)
		if len(at.items) > 0 {
			at = at.items[len(at.items)-1]
		}
		if at.children[key] == nil {
			if at.children == nil {
				at.children = map[string]*place{}
			}
			at.children[key] = &place{line: l.line}
			at.childrenInOrder = append(at.childrenInOrder, key)
		}
		at = at.children[key]
	}
	return at, last
}

func (l *locator) pair(table *place, node *unstable.Node, inline bool) {
	at, key := l.descend(table, node)
	at.start, at.end = int(node.Raw.Offset), int(node.Raw.Offset+node.Raw.Length)
	at.keyStart = int(key.Offset)
	at.valueStart = at.end - len(bytes.TrimLeft(l.text[key.Offset+key.Length:at.end], " \t="))
	at.inInlineTable = inline
	l.value(at, node.Value())
}

func (l *locator) value(at *place, node *unstable.Node) {
	for children := node.Children(); children.Next(); {
		if node.Kind == unstable.InlineTable {
			l.pair(at, children.Node(), true)
		} else {
			l.value(at.addItem(l.line), children.Node())
		}
	}
}

// Replace returns the file with the TOML text literal in place of v, which
// must be present and not a table. Every other byte is kept.
func (v Value) Replace(literal string) ([]byte, error) {
	return v.doc.splice(v.at.valueStart, v.at.end, literal)
}

// InsertAfter returns the file with "key = literal" added to v's table, laid
// out like v, which must be present and not a table.
func (v Value) InsertAfter(key, literal string) ([]byte, error) {
	text, at := v.doc.text, v.at
	pair := string(text[at.start:at.keyStart]) + key + " = " + literal
	if at.inInlineTable {
		return v.doc.splice(at.end, at.end, ", "+pair)
	}
	newline := "\n"
	if bytes.Contains(text, []byte("\r\n")) {
		newline = "\r\n"
	}
	indent := text[bytes.LastIndexByte(text[:at.start], '\n')+1 : at.start]
	end := len(text)
	if i := bytes.IndexAny(text[at.end:], "\r\n"); i >= 0 {
		end = at.end + i
	}
	return v.doc.splice(end, end, newline+string(indent)+pair)
}

// splice edits the text and encodes it the way the file was saved.
func (d *Doc) splice(from, to int, with string) ([]byte, error) {
	text := slices.Concat(d.text[:from], []byte(with), d.text[to:])
	for _, form := range []struct {
		bom      string
		encoding encoding.Encoding
	}{
		{"\xef\xbb\xbf", unicode.UTF8BOM},
		{"\xff\xfe", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)},
		{"\xfe\xff", unicode.UTF16(unicode.BigEndian, unicode.UseBOM)},
	} {
		if bytes.HasPrefix(d.saved, []byte(form.bom)) {
			return form.encoding.NewEncoder().Bytes(text)
		}
	}
	return text, nil
}

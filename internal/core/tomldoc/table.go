package tomldoc

import (
	"slices"
	"strings"

	"github.com/hbollon/go-edlib"
)

// Snake returns key with underscores for hyphens.
func Snake(key string) string { return strings.ReplaceAll(key, "-", "_") }

// IsTable reports whether v is a table.
func (v Value) IsTable() bool {
	_, ok := v.Data.(map[string]any)
	return ok
}

// Fields returns the entries of a table in the file's order.
func (v Value) Fields() []Value {
	table, ok := v.Data.(map[string]any)
	if !ok {
		v.want("a table, written [" + v.Name + "]")
		return nil
	}
	fields := make([]Value, 0, len(table))
	for _, key := range v.at.childrenInOrder {
		fields = append(fields, v.child(key, table[key], v.at.children[key]))
	}
	return fields
}

func (v Value) child(key string, data any, at *place) Value {
	name := key
	if v.Name != "" {
		name = v.Name + "." + key
	}
	return Value{Key: key, Name: name, Data: data, doc: v.doc, at: at}
}

// Field returns the entry of a table with the snake_case key, which the file
// may spell with hyphens. An absent one has the table's line.
func (v Value) Field(key string) Value {
	found := v.child(key, nil, &place{line: v.at.line})
	for _, field := range v.Fields() {
		switch spelled := Snake(field.Key); {
		case spelled == key && found.Present():
			field.Fail("repeats %s from line %d; keep only one", found.Key, found.Line())
		case spelled == key:
			found = field
		case strings.EqualFold(spelled, key):
			field.Fail("is in the wrong letter case; did you mean %s?", key)
		}
	}
	return found
}

// Only fails on any entry of a table that is not among the snake_case keys.
func (v Value) Only(keys ...string) {
	for _, field := range v.Fields() {
		if !slices.Contains(keys, Snake(field.Key)) {
			field.Unknown(keys)
		}
	}
}

// Unknown fails because v's key is none of known, and names the likely one.
func (v Value) Unknown(known []string) {
	if likely := Closest(v.Key, known); likely != "" {
		v.Fail("is not a known key; did you mean %s?", likely)
	} else {
		v.Fail("is not a known key; the keys here are %s", strings.Join(known, ", "))
	}
}

// Closest returns the one of known that word is probably a slip for, or "".
func Closest(word string, known []string) string {
	word = Snake(strings.ToLower(word))
	best, least := "", len(word)
	for _, candidate := range known {
		allowed := max(1, len(candidate)/4)
		if len(word) > len(candidate)+allowed {
			continue
		}
		if d := edlib.OSADamerauLevenshteinDistance(word, Snake(strings.ToLower(candidate))); d <= allowed && d < least {
			best, least = candidate, d
		}
	}
	if best != "" || len(word) < 3 {
		return best
	}
	// A shortened name, such as "digest" or "allow_env".
	for _, candidate := range known {
		if spelled := Snake(candidate); strings.HasPrefix(spelled, word) || strings.HasSuffix(spelled, "_"+word) {
			return candidate
		}
	}
	return ""
}

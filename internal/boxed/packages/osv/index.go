package osv

import (
	"encoding/binary"
	"errors"
	"hash/fnv"
	"sort"

	"github.com/go-json-experiment/json"
)

// Format names the layout of an index and the rules that filled it. Change it
// whenever either changes.
const Format = "osv4"

// An index is its entries as JSON, a table of rows sorted by the hash of each
// entry's key, the Summary as JSON, and the offsets of the last two. A look-up
// touches a few pages, so a mapped index costs almost no memory.
const (
	rowSize     = 16 // hash (4 bytes), length (4), offset (8)
	trailerSize = 16
)

// Summary says what went into an index.
type Summary struct {
	Advisories int            `json:"advisories"`
	Ecosystems map[string]int `json:"ecosystems"` // entries in each that the set is about
	Problems   []string       `json:"problems"`   // files that did not load
	// Dates has the latest change in each zip or folder whose records are dated.
	Dates map[string]Date `json:"dates"`
}

// Index is a searchable view of what Build wrote. It is safe for concurrent use.
type Index struct {
	Summary
	data, table []byte
}

// Open reads an index in place.
func Open(data []byte) (*Index, error) {
	if len(data) < trailerSize {
		return nil, errors.New("the advisory index is cut short")
	}
	end := uint64(len(data) - trailerSize)
	table, summary := binary.BigEndian.Uint64(data[end:]), binary.BigEndian.Uint64(data[end+8:])
	if table > summary || summary > end {
		return nil, errors.New("the advisory index is damaged")
	}
	x := &Index{data: data[:table], table: data[table:summary]}
	return x, json.Unmarshal(data[summary:end], &x.Summary)
}

func hashKey(key string) uint32 {
	h := fnv.New32a()
	_, _ = h.Write([]byte(key))
	return h.Sum32()
}

func (x *Index) entries(key string) ([]entry, error) {
	want, rows := hashKey(key), len(x.table)/rowSize
	hashAt := func(i int) uint32 { return binary.BigEndian.Uint32(x.table[i*rowSize:]) }
	var found []entry
	for i := sort.Search(rows, func(i int) bool { return hashAt(i) >= want }); i < rows && hashAt(i) == want; i++ {
		row := x.table[i*rowSize:]
		length, offset := binary.BigEndian.Uint32(row[4:]), binary.BigEndian.Uint64(row[8:])
		var e entry
		if err := json.Unmarshal(x.data[offset:][:length], &e); err != nil {
			return nil, err
		}
		if e.Key == key {
			found = append(found, e)
		}
	}
	return found, nil
}

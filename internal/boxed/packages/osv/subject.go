package osv

import (
	"maps"
	"time"
)

// OSV's dump for one ecosystem also has the records that it shares with others: npm's
// has some for Maven. Those must not pass for a set that Maven's packages can be
// checked against.

// minUnpacked is the fewest files in a folder that are taken for an unpacked dump.
const minUnpacked = 100

// batch counts the records of one zip or one folder.
type batch struct {
	packed   bool
	records  int
	latest   time.Time
	families map[string]int // records that name each
}

// subjects returns the families that every record names, if the batch is a dump that has
// such. Otherwise it is about all that it names.
func (b *batch) subjects() map[string]int {
	common := maps.Clone(b.families)
	maps.DeleteFunc(common, func(_ string, records int) bool { return records < b.records })
	if len(common) > 0 && (b.packed || b.records >= minUnpacked) {
		return common
	}
	return b.families
}

// dropIncidental leaves in Ecosystems only those that some batch is about.
func (b *builder) dropIncidental() {
	about := map[string]int{}
	for _, batch := range b.batches {
		maps.Copy(about, batch.subjects())
	}
	maps.DeleteFunc(b.Ecosystems, func(ecosystem string, _ int) bool { return about[Family(ecosystem)] == 0 })
}

func (b *builder) batchOf(name string, packed bool) *batch {
	if b.batches[name] == nil {
		b.batches[name] = &batch{packed: packed, families: map[string]int{}}
	}
	return b.batches[name]
}

package feeds

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net/netip"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/frisk/frisk/internal/indicator"
	"github.com/frisk/frisk/internal/rulefiles"
	"github.com/frisk/frisk/internal/safetext"
	"github.com/frisk/frisk/protocol"
)

const (
	maxListings  = 20_000_000
	maxRecords   = math.MaxUint32 - 1<<20 // a slot holds a 32-bit offset
	maxKnownTags = 1 << 14
)

// details is what a row says about its indicators. The zero value stands for
// the feed's own date, high confidence, no tags and no end.
type details struct {
	seen        int64
	confidence  protocol.Confidence
	tags        string // joined by commas
	from, until int64
	flags       flags
}

// builder writes records as they come, and holds only their slots in memory.
type builder struct {
	summary
	w          io.Writer
	err        error
	stop       context.CancelFunc
	offset     uint64
	slots      [tableCount][]uint64
	tags       map[string]uint64 // where recent tag lists were written
	versions   []version
	open       *version // the entry that is being read, if it has an identity
	notedFeeds int
	laterNotes [remarkCount]int // sums over the feeds after maxNotedFeeds
	key        []byte
	record     []byte
}

func newBuilder(w io.Writer, stop context.CancelFunc) *builder {
	b := &builder{w: w, tags: map[string]uint64{}, stop: stop}
	b.TypeEnds = make([]uint32, len(indicator.Types()))
	return b
}

func build(ctx context.Context, w io.Writer, files []rulefiles.File) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	b := newBuilder(w, stop)
	for _, file := range files {
		if err := b.addFile(ctx, file); err != nil {
			b.problem(file.Path, err)
		}
		if err := cmp.Or(b.err, ctx.Err()); err != nil {
			return err
		}
	}
	return b.finish()
}

// finish writes the tables and the summary after the records.
func (b *builder) finish() error {
	b.sumLaterNotes()
	b.dropSuperseded()
	for t, slots := range b.slots {
		b.Slots[t] = len(slots)
		slices.Sort(slots)
		for _, slot := range slots {
			b.record = binary.LittleEndian.AppendUint64(b.record[:0], slot)
			b.write(b.record)
		}
	}
	trailer, err := json.Marshal(&b.summary)
	b.write(binary.LittleEndian.AppendUint32(trailer, uint32(len(trailer))))
	return cmp.Or(err, b.err)
}

func (b *builder) problem(name string, predicate error) {
	b.Problems = append(b.Problems, safetext.UTF8(name+" "+predicate.Error()))
}

// fail ends the whole build, and the reading with it.
func (b *builder) fail(err error) {
	b.err = cmp.Or(b.err, err)
	b.stop()
}

func (b *builder) write(p []byte) {
	if _, err := b.w.Write(p); err != nil {
		b.fail(err)
	}
	b.offset += uint64(len(p))
}

// add lists an indicator under the feed that is being read.
func (b *builder) add(found protocol.Indicator, d details) bool {
	if b.Listings+b.Exceptions == maxListings || b.offset > maxRecords {
		b.fail(fmt.Errorf("they hold over %d million indicators or 4 GiB of them; load fewer feeds", maxListings/1_000_000))
		return false
	}
	tags, ok := b.tags[d.tags]
	if !ok {
		if len(b.tags) == maxKnownTags {
			clear(b.tags)
		}
		tags = b.offset
		b.tags[strings.Clone(d.tags)] = tags
		b.write(append(binary.AppendUvarint(b.record[:0], uint64(len(d.tags))), d.tags...))
	}

	var form byte
	b.key, form = appendKey(b.key[:0], found)
	b.addSlots(found.Type, d)

	r := append(binary.AppendUvarint(b.record[:0], uint64(len(b.key))), b.key...)
	r = append(r, form<<4|byte(rank(d.confidence)), byte(d.flags))
	for _, number := range [...]int64{int64(len(b.Feeds)), d.seen, int64(tags), d.from, d.until} {
		r = binary.AppendUvarint(r, uint64(max(number, 0)))
	}
	b.record = r
	b.write(r)
	if d.flags&flagException != 0 {
		b.Exceptions++
		return true
	}
	b.Listings++
	types, end := uint8(1)<<slices.Index(indicator.Types(), found.Type), seconds32(cmp.Or(d.until, never))
	if b.open == nil {
		b.hasTypes(types, end)
	} else {
		b.open.listings++
		b.open.types, b.open.end = b.open.types|types, end
	}
	return true
}

func (b *builder) hasTypes(types uint8, end uint32) {
	for i := range b.TypeEnds {
		if types>>i&1 != 0 {
			b.TypeEnds[i] = max(b.TypeEnds[i], end)
		}
	}
}

// addSlots points to the record for b.key, which is written next.
func (b *builder) addSlots(typ string, d details) {
	slot := func(t int, by uint32) { b.slots[t] = append(b.slots[t], uint64(by)<<32|b.offset) }
	if d.until != 0 {
		slot(tableEnds, seconds32(d.until))
	}
	if d.flags&flagStem != 0 {
		var sum uint32
		for _, c := range b.key[1:] {
			sum = fold(sum, c)
		}
		slot(tableStems, sum)
		b.LongestStem = max(b.LongestStem, len(b.key)-1)
		return
	}
	t := tableExact
	if typ == indicator.IP {
		prefix := keyPrefix(b.key)
		slot(tableOrdered, leadingBits(prefix.Addr()))
		if !prefix.IsSingleIP() {
			t = tableRanges
			if lengths := b.lengths(prefix.Addr()); !slices.Contains(*lengths, prefix.Bits()) {
				*lengths = append(*lengths, prefix.Bits())
			}
		}
	}
	slot(t, hash(b.key))
}

func leadingBits(addr netip.Addr) uint32 { return binary.BigEndian.Uint32(addr.AsSlice()) }

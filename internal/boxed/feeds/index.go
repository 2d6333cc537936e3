package feeds

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/fnv"
	"math"
	"net/netip"
	"sort"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/frisk/frisk/internal/indicator"
	"github.com/frisk/frisk/protocol"
)

// An index is records and tag lists, the tables, a summary in JSON, and the
// summary's length in 4 bytes. With numbers as uvarints, a record is:
//
//	key length, key, a byte of form<<4|confidence, a byte of flags, feed,
//	last seen, offset of tags, valid from, valid until
//
// A table is sorted 8-byte slots: 32 bits to search by, and a record's offset.
const (
	tableExact   = iota // by hash of the key: everything but ranges
	tableRanges         // by hash too; apart, since an address probes it once for each length
	tableOrdered        // addresses and ranges by their leading bits
	tableStems          // beginnings of URLs, by hash of the key in lower case
	tableEnds           // listings that expire, by the time
	tableCount
)

// flags qualify what a record covers.
type flags byte

const (
	flagException flags = 1 << iota // it lifts its own feed's listings
	flagImportant                   // only an important exception lifts it
	flagNoSubdomains
	flagOnlySubdomains
	flagStem      // it covers the URLs that begin with it
	flagSeparator // a stem that a separator or the URL's end must follow
	flagWhole     // a stem that the URL's end must follow
	flagMatchCase // a stem whose letter case counts
)

// never is the end of a listing that does not expire.
const never = math.MaxUint32

func seconds32(unix int64) uint32 { return uint32(min(max(unix, 0), never)) }

const slotSize = 8

// summary holds all that init reports, so that a warm start reports the same.
type summary struct {
	Feeds              []feedInfo
	Listings           int
	Exceptions         int
	Withdrawn          bool     // some entry says not to list a value, so an index can be rightly empty
	TypeEnds           []uint32 // when the last listing of each of indicator.Types expires; 0 if there is none
	LongestStem        int
	Problems, Notes    []string
	Slots              [tableCount]int
	Lengths4, Lengths6 []int // of the listed ranges
}

type feedInfo struct {
	Source string
	Time   int64
	// Downloaded is set if frisk update keeps the feed fresh, and it has no date of its own.
	Downloaded bool
}

func (s *summary) lengths(addr netip.Addr) *[]int {
	if addr.Is4() {
		return &s.Lengths4
	}
	return &s.Lengths6
}

type index struct {
	summary
	records []byte
	tables  [tableCount]table
}

// openIndex trusts the records, since the rules package checked their checksum.
func openIndex(content []byte) (*index, error) {
	x := &index{}
	end := len(content) - 4
	if end < 0 || int(binary.LittleEndian.Uint32(content[end:])) > end {
		return nil, errors.New("it has no summary")
	}
	start := end - int(binary.LittleEndian.Uint32(content[end:]))
	if err := json.Unmarshal(content[start:end], &x.summary); err != nil {
		return nil, err
	}
	for t := tableCount - 1; t >= 0; t-- {
		start, end = start-x.Slots[t]*slotSize, start
		if start < 0 {
			return nil, errors.New("its tables do not fit")
		}
		x.tables[t] = content[start:end]
	}
	x.records = content[:start]
	return x, nil
}

type table []byte

func (t table) by(i int) uint32 { return binary.LittleEndian.Uint32(t[i*slotSize+4:]) }

// below counts the slots that come before low.
func (t table) below(low uint32) int {
	return sort.Search(len(t)/slotSize, func(i int) bool { return t.by(i) >= low })
}

// between yields the offsets in the slots from low to high, inclusive.
func (t table) between(low, high uint32, yield func(offset uint32) bool) {
	i := t.below(low)
	for i < len(t)/slotSize && t.by(i) <= high && yield(binary.LittleEndian.Uint32(t[i*slotSize:])) {
		i++
	}
}

func hash(key []byte) uint32 {
	sum := fnv.New32a()
	_, _ = sum.Write(key)
	return sum.Sum32()
}

// fold adds a byte of a stem to its hash, so that a URL is hashed once for all
// of its beginnings. The step is FNV's; the extra bit makes letter case not count.
func fold(sum uint32, c byte) uint32 { return (sum ^ uint32(c|0x20)) * 16777619 }

// A key's first byte is its kind.
const (
	kindURL    = 'u'
	kindDomain = 'd'
	kindIP     = 'i'
	kindDigest = 'h'
)

// forms are the beginnings that a URL's key leaves out, so that a listing
// covers both. Form 0 leaves nothing out.
var forms = [...]string{"", "http://", "https://"}

func appendKey(key []byte, found protocol.Indicator) (_ []byte, form byte) {
	switch found.Type {
	case indicator.URL:
		for i, prefix := range forms {
			if strings.HasPrefix(found.Value, prefix) {
				form = byte(i)
			}
		}
		return append(append(key, kindURL), found.Value[len(forms[form]):]...), form
	case indicator.Domain:
		return append(append(key, kindDomain), found.Value...), 0
	case indicator.IP:
		return appendPrefixKey(key, parsePrefix(found.Value)), 0
	}
	key, _ = hex.AppendDecode(append(key, kindDigest), []byte(found.Value))
	return key, 0
}

func appendPrefixKey(key []byte, prefix netip.Prefix) []byte {
	key, _ = prefix.AppendBinary(append(key, kindIP))
	return key
}

func keyPrefix(key []byte) (prefix netip.Prefix) {
	_ = prefix.UnmarshalBinary(key[1:])
	return prefix
}

// parsePrefix reads a canonical address or range.
func parsePrefix(value string) netip.Prefix {
	if strings.Contains(value, "/") {
		return netip.MustParsePrefix(value)
	}
	addr := netip.MustParseAddr(value)
	return netip.PrefixFrom(addr, addr.BitLen())
}

func keyIndicator(key []byte, form byte) (typ, value string) {
	switch key[0] {
	case kindURL:
		return indicator.URL, forms[form] + string(key[1:])
	case kindDomain:
		return indicator.Domain, string(key[1:])
	case kindIP:
		return indicator.IP, indicator.Block(keyPrefix(key)).Value
	}
	digest, _ := indicator.Parse(hex.EncodeToString(key[1:]), "")
	return digest.Type, digest.Value
}

// field returns the length-prefixed bytes at offset, and what follows them.
func (x *index) field(offset uint64) (field, rest []byte) {
	size, n := binary.Uvarint(x.records[offset:])
	rest = x.records[offset+uint64(n):]
	return rest[:size], rest[size:]
}

type record struct {
	key               []byte
	form, confidence  byte
	flags             flags
	feed, tags        uint64
	seen, from, until int64
}

func (x *index) record(offset uint32) record {
	key, rest := x.field(uint64(offset))
	r := record{key: key, form: rest[0] >> 4, confidence: rest[0] & 15, flags: flags(rest[1])}
	rest = rest[2:]
	number := func() uint64 {
		value, n := binary.Uvarint(rest)
		rest = rest[n:]
		return value
	}
	r.feed, r.seen, r.tags, r.from, r.until = number(), int64(number()), number(), int64(number()), int64(number())
	return r
}

func (x *index) match(r record) protocol.Match {
	feed := x.Feeds[r.feed]
	m := protocol.Match{Source: feed.Source, Confidence: confidences[r.confidence].level, LastSeen: rfc3339(cmp.Or(r.seen, feed.Time)), Tags: []string{}}
	m.IndicatorType, m.IndicatorValue = keyIndicator(r.key, r.form)
	if tags, _ := x.field(r.tags); len(tags) > 0 {
		m.Tags = strings.Split(string(tags), ",")
	}
	return m
}

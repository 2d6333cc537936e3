package feeds

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/frisk/frisk/internal/indicator"
	"github.com/frisk/frisk/internal/rulefiles"
	"github.com/frisk/frisk/internal/safetext"
	"github.com/frisk/frisk/protocol"
)

const (
	maxTags      = 32
	maxTagLength = 100
)

// feed turns the rows of one file into listings, whatever their layout.
type feed struct {
	out        *builder
	source     string
	time       int64 // from the banner; 0 if it has none
	line       func() int
	noun       string // what its format calls an entry
	listed     int
	exceptions int
	unread     string // a column that was passed over
	tallies    [remarkCount]tally
	// export is set for MISP and STIX, where a sound file may have nothing to list.
	export bool
	// adblock is set once the text is known to be an Adblock list.
	adblock bool
}

// addFeed keeps the rows before a fault, since a match among them still counts.
func (b *builder) addFeed(name string, file rulefiles.File, r io.Reader) {
	f := &feed{out: b, noun: "row"}
	err := f.read(r)
	if errors.Is(err, errMISPCache) {
		b.note(name, err.Error())
		return
	}
	if err = cmp.Or(err, f.emptiness()); err != nil {
		b.problem(name, err)
	}
	if err != nil && f.listed+f.exceptions == 0 {
		return
	}
	b.Withdrawn = b.Withdrawn || f.tallies[withdrawn].count > 0
	b.Feeds = append(b.Feeds, feedInfo{
		Source: cmp.Or(f.source, sourceName(file.Path)),
		Time:   cmp.Or(f.time, file.Info.ModTime().Unix()),

		Downloaded: !file.Confirmed.IsZero() && f.time == 0,
	})
	b.addNotes(name, f)
}

// emptiness says why a feed that lists nothing is at fault, if it is.
func (f *feed) emptiness() error {
	switch {
	case f.listed > 0 || f.tallies[withdrawn].count > 0:
		return nil
	case f.exceptions > 0:
		return errors.New("holds only exceptions, which apply to their own list alone; append them to that list")
	case f.tallies[skipped].count > 0 && f.noun == "row":
		return fmt.Errorf(`holds no indicators (%s); in a table, name their column "indicator"`, f.describe(skipped))
	case f.tallies[skipped].count > 0:
		return fmt.Errorf("holds no indicators (%s)", f.describe(skipped))
	case f.export:
		return nil
	case f.tallies[unsupported].count > 0:
		return fmt.Errorf("holds no indicators (%s)", f.describe(unsupported))
	}
	return errors.New("is an empty feed: it holds no indicators; download it again or remove it")
}

func sourceName(path string) string {
	name := filepath.Base(path)
	for _, ending := range []string{".gz", ".zip", ".csv", ".tsv", ".txt", ".json", ".jsonl", ".list"} {
		if ext := filepath.Ext(name); strings.EqualFold(ext, ending) && ext != name {
			name = strings.TrimSuffix(name, ext)
		}
	}
	return safetext.UTF8(name)
}

// add lists one value or one range, or says why not.
func (f *feed) add(value string, d details) error { return f.addTyped(value, "", d) }

func (f *feed) addTyped(value, typ string, d details) error {
	found, err := indicator.Parse(value, typ)
	if err == nil {
		return f.list(found, d)
	}
	if blocks, _ := indicator.Span(value); len(blocks) > 0 && (typ == "" || typ == indicator.IP) {
		return f.listBlocks(blocks, d)
	}
	return err
}

func (f *feed) list(found protocol.Indicator, d details) error {
	if err := tooWide(found); err != nil {
		return err
	}
	if added := f.out.add(found, d); added && d.flags&flagException != 0 {
		f.exceptions++
	} else if added {
		f.listed++
	}
	return nil
}

// tooWide refuses the stray rows that would condemn much of the internet, or
// the machine itself.
func tooWide(found protocol.Indicator) error {
	switch found.Type {
	case indicator.Domain:
		suffix, icann := publicsuffix.PublicSuffix(found.Value)
		if suffix == found.Value && (icann || !strings.Contains(suffix, ".")) {
			return fmt.Errorf("%q is a top-level domain or a public suffix", found.Value)
		}
	case indicator.IP:
		addr, _ := netip.ParseAddr(found.Value)
		if addr.IsUnspecified() || addr.IsLoopback() || strings.HasSuffix(found.Value, "/0") {
			return fmt.Errorf("%q is every address, or this machine's", found.Value)
		}
	}
	return nil
}

func appendTags(tags []string, cell string) []string {
	for tag := range strings.FieldsFuncSeq(cell, func(r rune) bool { return r == ',' || r == ';' || r == '|' || r == '\n' }) {
		tag = safetext.Clip(safetext.UTF8(strings.TrimSpace(tag)), maxTagLength)
		if len(tags) < maxTags && !isNothing(tag) && !slices.Contains(tags, tag) {
			tags = append(tags, tag)
		}
	}
	return tags
}

func joinTags(tags []string) string {
	slices.Sort(tags)
	return strings.Join(tags, ",")
}

func isSheetError(cell string) bool {
	return slices.Contains([]string{"#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#ERROR!"}, cell)
}

func isNothing(cell string) bool {
	return isSheetError(cell) || len(cell) <= 4 && slices.Contains([]string{"", "-", "none", "n/a", "na", "null"}, strings.ToLower(cell))
}

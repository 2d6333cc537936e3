package osv

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxAdvisory = 64 << 20
	maxProblems = 20
)

// IsSource reports whether a file in a folder of advisories should be read.
func IsSource(name string) bool {
	return isRecord(name) || strings.EqualFold(path.Ext(name), ".zip")
}

func isRecord(name string) bool { return strings.EqualFold(path.Ext(name), ".json") || isYAML(name) }

func isYAML(name string) bool {
	ext := strings.ToLower(path.Ext(name))
	return ext == ".yaml" || ext == ".yml"
}

type row struct {
	hash, length uint32
	offset       uint64
}

type builder struct {
	Summary
	out      io.Writer
	err      error // the first failed write
	written  uint64
	rows     []row
	text     bytes.Buffer
	batches  map[string]*batch
	unlisted int // problems past maxProblems
}

// Build writes an index of the given files, each one advisory or a zip of them.
// A file that does not load is named in the index's Problems.
func Build(ctx context.Context, out io.Writer, paths []string) error {
	b := builder{out: out, batches: map[string]*batch{}, Summary: Summary{Ecosystems: map[string]int{}}}
	for _, path := range paths {
		b.note(path, b.addFile(ctx, path))
		if err := cmp.Or(ctx.Err(), b.err); err != nil {
			return err
		}
	}
	return b.finish()
}

func (b *builder) note(name string, err error) {
	switch {
	case err == nil:
	case len(b.Problems) < maxProblems:
		b.Problems = append(b.Problems, fmt.Sprintf("%s did not load as OSV data: %v", name, err))
	default:
		b.unlisted++
	}
}

func (b *builder) addFile(ctx context.Context, name string) error {
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	var magic [2]byte
	if _, err := f.ReadAt(magic[:], 0); err != nil || string(magic[:]) != "PK" {
		return b.add(b.batchOf(path.Dir(name), false), name, f)
	}
	info, err := f.Stat()
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(f, info.Size())
	if err != nil {
		return fmt.Errorf("%w; download it again", err)
	}
	for _, member := range archive.File {
		if err := cmp.Or(ctx.Err(), b.err); err != nil {
			return err
		}
		// Hidden files include the "._" twins that macOS adds to a zip.
		if base := path.Base(member.Name); base[0] == '.' || !isRecord(base) {
			continue
		}
		r, err := member.Open()
		if err == nil {
			err = errors.Join(b.add(b.batchOf(name, true), member.Name, r), r.Close())
		}
		b.note(name+"!"+member.Name, err)
	}
	return nil
}

func (b *builder) add(from *batch, name string, r io.Reader) error {
	b.text.Reset()
	if _, err := b.text.ReadFrom(io.LimitReader(r, maxAdvisory+1)); err != nil {
		return err
	}
	if b.text.Len() > maxAdvisory {
		return fmt.Errorf("it is over %d MiB", maxAdvisory>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), b.text.Bytes())
	if err != nil {
		return err
	}
	parse := parseJSON
	if isYAML(name) {
		parse = parseYAML
	}
	a, err := parse(text)
	if err != nil || a == nil || a.Withdrawn != "" {
		return err
	}
	if modified := a.modified(); modified.After(from.latest) {
		from.latest = modified
	}
	var families []string
	for ecosystem, e := range a.entries {
		b.addEntry(e)
		b.Ecosystems[ecosystem]++
		if family := Family(ecosystem); !slices.Contains(families, family) {
			families = append(families, family)
			from.families[family]++
		}
	}
	if families != nil {
		b.Advisories++
		from.records++
	}
	if rating := a.rating(); rating != "" {
		for _, id := range append([]string{a.ID}, a.Aliases...) {
			b.addEntry(&entry{Key: ratingKey(id), ID: a.ID, Severity: rating})
		}
	}
	return nil
}

func (b *builder) addEntry(e *entry) {
	data, err := json.Marshal(e, jsontext.AllowInvalidUTF8(true))
	b.err = cmp.Or(b.err, err)
	b.rows = append(b.rows, row{hash: hashKey(e.Key), length: uint32(len(data)), offset: b.written})
	b.write(data)
}

func (b *builder) write(data []byte) {
	if b.err == nil {
		_, b.err = b.out.Write(data)
		b.written += uint64(len(data))
	}
}

func (b *builder) finish() error {
	b.dropIncidental()
	b.Dates = map[string]Date{}
	for name, batch := range b.batches {
		if !batch.latest.IsZero() {
			b.Dates[strings.ToValidUTF8(name, "")] = Date{batch.latest, batch.records >= busyRecords}
		}
	}
	if b.unlisted > 0 {
		b.Problems = append(b.Problems, fmt.Sprintf("%d more files did not load as OSV data", b.unlisted))
	}
	summary, err := json.Marshal(&b.Summary, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	slices.SortFunc(b.rows, func(x, y row) int { return cmp.Or(cmp.Compare(x.hash, y.hash), cmp.Compare(x.offset, y.offset)) })
	order := binary.BigEndian
	table := make([]byte, 0, len(b.rows)*rowSize)
	for _, r := range b.rows {
		table = order.AppendUint64(order.AppendUint32(order.AppendUint32(table, r.hash), r.length), r.offset)
	}
	trailer := order.AppendUint64(order.AppendUint64(nil, b.written), b.written+uint64(len(table)))
	b.write(table)
	b.write(summary)
	b.write(trailer)
	return b.err
}

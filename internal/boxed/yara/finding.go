package yara

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/frisk/frisk/internal/safetext"
	"github.com/frisk/frisk/protocol"
)

const mostLocations = 8

func text(p *byte) string { return safetext.UTF8(unix.BytePtrToString(p)) }

func next[T any](p *T) *T { return at[T](unsafe.Pointer(p), unsafe.Sizeof(*p)) }

// finding reads a matching rule. Its matches exist only during the callback.
func (s *scanner) finding(rule *ruleBody, number int) protocol.Finding {
	name, metas := s.set.Names[number], readMetas(rule.metas)
	description := fmt.Sprintf("YARA rule %s from %s.", name, safetext.UTF8(s.set.Files[s.set.FileOf[number]]))
	var tags []string
	for p := rule.tags; p != nil && *p != 0; {
		tag := unix.BytePtrToString(p)
		tags, p = append(tags, tag), at[byte](unsafe.Pointer(p), uintptr(len(tag)+1))
	}
	if len(tags) > 0 {
		description += " Tags: " + strings.Join(tags, ", ") + "."
	}
	return protocol.Finding{
		ID: id + ":" + name, Severity: severity(metas), Title: cmp.Or(metas["description"], name),
		Description: description, Locations: s.locations(rule),
	}
}

// readMetas returns the first value of each key, under its name in lower case.
func readMetas(m *meta) map[string]string {
	metas := map[string]string{}
	for ; m != nil; m = next(m) {
		key := strings.ToLower(text(m.name))
		switch {
		case metas[key] != "":
		case m.kind == metaNumber:
			metas[key] = strconv.FormatInt(m.number, 10)
		case m.kind == metaText:
			metas[key] = strings.TrimSpace(text(m.text))
		}
		if m.flags&lastMeta != 0 {
			break
		}
	}
	return metas
}

func (s *scanner) locations(rule *ruleBody) []protocol.Location {
	var offsets []int64
	unlisted := 0
	for str := rule.strings; str != nil; str = next(str) {
		m := at[matchList](unsafe.Pointer(s.context.matches), uintptr(str.index)*unsafe.Sizeof(matchList{})).head
		for n := 0; m != nil; m, n = m.next, n+1 {
			if n < mostLocations {
				offsets = append(offsets, m.base+m.offset)
			} else {
				unlisted++
			}
		}
		if str.flags&lastString != 0 {
			break
		}
	}
	slices.Sort(offsets)
	offsets = slices.Compact(offsets)
	places := make([]protocol.Location, min(len(offsets), mostLocations))
	for i := range places {
		places[i].Offset = offsets[i]
	}
	// So that a baseline notices one more.
	if unlisted += len(offsets) - len(places); unlisted > 0 {
		places[len(places)-1].Evidence = fmt.Sprintf("(and %d more matches)", unlisted+1)
	}
	return places
}

// merge leaves the worst finding for each id: two files can have a rule of one name.
func merge(findings []protocol.Finding) []protocol.Finding {
	slices.SortStableFunc(findings, func(a, b protocol.Finding) int {
		return cmp.Or(strings.Compare(a.ID, b.ID), b.Severity.Rank()-a.Severity.Rank())
	})
	return slices.CompactFunc(findings, func(a, b protocol.Finding) bool { return a.ID == b.ID })
}

// locate fills in paths and, unless the artifact is binary, lines, in one pass.
func locate(findings []protocol.Finding, data []byte, path string) {
	var places []*protocol.Location
	for _, f := range findings {
		for i := range f.Locations {
			f.Locations[i].Path = path
			places = append(places, &f.Locations[i])
		}
	}
	if len(places) == 0 || bytes.IndexByte(data[:min(len(data), 1024)], 0) >= 0 {
		return
	}
	slices.SortFunc(places, func(a, b *protocol.Location) int { return cmp.Compare(a.Offset, b.Offset) })
	line, from := 1, int64(0)
	for _, place := range places {
		line += bytes.Count(data[from:place.Offset], []byte("\n"))
		place.Line, from = line, place.Offset
	}
}

// scores gives the least score, out of 100, for each severity.
var scores = []struct {
	least    float64
	severity protocol.Severity
}{
	{90, protocol.SeverityCritical},
	{60, protocol.SeverityHigh},
	{40, protocol.SeverityMedium},
	{20, protocol.SeverityLow},
}

func severity(metas map[string]string) protocol.Severity {
	if word, ok := protocol.ParseSeverity(metas["severity"]); ok {
		return word
	}
	score, err := strconv.ParseFloat(metas["score"], 64)
	if err != nil {
		if score, err = strconv.ParseFloat(metas["severity"], 64); err != nil {
			return protocol.SeverityHigh
		}
		if score <= 10 { // rule sets rate severity out of 10 or out of 100
			score *= 10
		}
	}
	for _, step := range scores {
		if score >= step.least {
			return step.severity
		}
	}
	return protocol.SeverityInformational
}

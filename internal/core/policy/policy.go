// Package policy says how to treat the inputs of a scan: what blocks, what is
// accepted, and how much work one file may cost.
package policy

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/protocol"
)

// Policy is how to treat and judge the inputs of one scan. It travels in queued
// jobs, so its JSON form is a stored format: workers refuse fields that they do
// not know, and a new field needs omitzero.
type Policy struct {
	FailOn protocol.Severity `json:"fail_on"`
	// Strict makes a file that no detector examined incomplete.
	Strict bool `json:"strict"`
	// AsShell has every input analysed as a shell script, whatever else it is.
	AsShell bool `json:"as_shell"`
	// ContentType replaces the sniffed type of each input.
	ContentType string   `json:"content_type"`
	Ignore      []Ignore `json:"ignore"`
	Limits      Limits   `json:"limits"`
	// IgnoreUnfixed accepts the flaws in packages that no version fixes.
	IgnoreUnfixed bool `json:"ignore_unfixed,omitzero"`
	// Inventory has every package listed, not only those with findings.
	Inventory bool `json:"inventory,omitzero"`
}

// Limits bound the work on one top-level file.
type Limits struct {
	FileBytes int64 `json:"file_bytes"` // of the file, and of each member
	Depth     int   `json:"depth"`
	Members   int   `json:"members"`
	Expansion int64 `json:"expansion"` // all members together
	// Ratio bounds the expansion too, at freeExpansion plus Ratio times the
	// file's size. That stops a small bomb long before Expansion would.
	Ratio int64 `json:"ratio"`
	// TimeMS is the time for the file and all its members; with 0 it grows with the size.
	TimeMS int64 `json:"time_ms,omitzero"`
}

const (
	freeExpansion = 256 << 20
	baseTime      = 5 * time.Minute
	timePerMiB    = 15 * time.Second
)

// Default has room for a kernel source tarball or a 2 GiB image.
func Default() Policy {
	return Policy{
		FailOn: protocol.SeverityHigh,
		Limits: Limits{FileBytes: 4 << 30, Depth: 32, Members: 500_000, Expansion: 16 << 30, Ratio: 1000},
	}
}

// ByRatio returns how much a top-level file of that size may grow to.
func (l Limits) ByRatio(size int64) int64 {
	return int64(min(freeExpansion+float64(l.Ratio)*float64(size), 1<<62))
}

// ExpansionOf returns how much a top-level file of that size may unpack to.
func (l Limits) ExpansionOf(size int64) int64 { return min(l.ByRatio(size), l.Expansion) }

// TimeFor returns how long a top-level file of that size may take. By default it
// has room for a call that the user gave longer.
func (l Limits) TimeFor(size int64, call time.Duration) time.Duration {
	if l.TimeMS > 0 {
		return time.Duration(l.TimeMS) * time.Millisecond
	}
	return baseTime + time.Duration(size>>20)*timePerMiB + call
}

// Ignore accepts a finding: anywhere, or in and beneath the artifact with Digest.
type Ignore struct {
	ID     string `json:"id"`
	Digest string `json:"digest"`
}

// ParseIgnore reads ID or ID@DIGEST.
func ParseIgnore(s string) (Ignore, error) {
	s = strings.TrimSpace(s)
	at := strings.LastIndexByte(s, '@')
	if at == 0 || s == "" {
		return Ignore{}, fmt.Errorf("%q lacks a finding id; write ID or ID@DIGEST, such as script:run-download", s)
	}
	digits, named := strings.CutPrefix(strings.ToLower(s[at+1:]), "sha256:")
	isHex := strings.Trim(digits, "0123456789abcdef") == ""
	if at < 0 || !named && !isHex {
		return Ignore{ID: s}, nil // an id may hold an @ of its own
	}
	digest, ok := ParseDigest(digits)
	if !ok {
		return Ignore{}, fmt.Errorf("%q does not end in a whole digest; write sha256: and 64 hex digits", s)
	}
	return Ignore{ID: s[:at], Digest: digest}, nil
}

// ParseDigest reads a SHA-256 in either letter case, with or without "sha256:".
func ParseDigest(text string) (digest string, ok bool) {
	digits := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "sha256:")
	sum, err := hex.DecodeString(digits)
	return "sha256:" + digits, err == nil && len(sum) == 32
}

// Matches reports whether it names a finding, by its id or by another id of the same
// flaw. within says whether its artifact, or a container around it, has a digest.
func (ig Ignore) Matches(f *result.Finding, within func(digest string) bool) bool {
	alias, _ := strings.CutPrefix(ig.ID, f.Plugin+":")
	named := ig.ID == f.ID || f.Advisory != nil && alias != ig.ID && slices.Contains(f.Advisory.Aliases, alias)
	return named && (ig.Digest == "" || within(ig.Digest))
}

// Accepts reports whether a flag accepted a finding: by name, or because it has no
// fix. Malware never has one.
func (p *Policy) Accepts(f *result.Finding, within func(digest string) bool) bool {
	if a := f.Advisory; a != nil && p.IgnoreUnfixed && a.FixedVersion+a.Upgrade == "" && !a.Malware {
		return true
	}
	return slices.ContainsFunc(p.Ignore, func(ig Ignore) bool { return ig.Matches(f, within) })
}

// Blocks reports whether a finding makes its artifact's verdict block.
func (p *Policy) Blocks(f *result.Finding) bool {
	return !f.Ignored && f.Severity.Rank() >= max(1, p.FailOn.Rank())
}

// Judge returns the verdict that an artifact has without its members.
func (p *Policy) Judge(a *result.Artifact) result.Verdict {
	verdict := result.Skipped
	switch {
	case slices.ContainsFunc(a.Problems, result.IsOpen):
		verdict = result.Incomplete
	case len(a.ExaminedBy)+len(a.Problems) > 0:
		verdict = result.Pass
	}
	for i := range a.Findings {
		if f := &a.Findings[i]; p.Blocks(f) {
			return result.Block
		} else if !f.Ignored {
			verdict = result.Worse(verdict, result.Warn)
		}
	}
	return verdict
}

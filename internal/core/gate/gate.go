// Package gate applies what a team has decided to live with: excluded paths, waivers
// and a baseline. It works on finished results, so it means the same behind every way
// in, and a queue's workers never see it.
package gate

import (
	"cmp"
	"fmt"
	"time"

	"github.com/frisk/frisk/internal/core/policy"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/core/tomldoc"
	"github.com/frisk/frisk/internal/oserr"
)

// formatVersion is that of the policy file, which need not state it.
const formatVersion = 1

// Gate does not change once it is open, and is safe for concurrent use.
type Gate struct {
	// Policy is what the engine judges by.
	Policy policy.Policy

	version  string
	file     *result.Source
	excludes []*glob
	waivers  []*waiver
	baseline *baseline
}

// Config is what the user chose. PolicyFile and Baseline are paths, or "".
type Config struct {
	Policy               policy.Policy
	PolicyFile, Baseline string
	Exclude              []string
	Version              string // frisk's own
}

// Open reads the policy file and the baseline.
func Open(c Config) (g *Gate, err error) {
	g = &Gate{Policy: c.Policy, version: c.Version}
	for _, text := range c.Exclude {
		exclude, err := parseExclude(text)
		if err != nil {
			return nil, fmt.Errorf("--exclude %q %w", text, err)
		}
		g.excludes = append(g.excludes, exclude)
	}
	if c.PolicyFile != "" {
		if err := g.read(c.PolicyFile); err != nil {
			return nil, err
		}
	}
	if c.Baseline != "" {
		if g.baseline, err = readBaseline(c.Baseline); err != nil {
			return nil, fmt.Errorf("--baseline %s: %w", c.Baseline, oserr.Cause(err))
		}
	}
	return g, nil
}

func (g *Gate) read(path string) error {
	doc, err := tomldoc.Read(path)
	if cause := oserr.Cause(err); cause != err { //nolint:errorlint // it is the same value, or its cause
		return fmt.Errorf("--policy %s: %w", path, cause)
	} else if err != nil {
		return err
	}
	g.file = &result.Source{Path: path, Digest: doc.Digest()}
	root := doc.Root()
	if version := root.Field("version"); version.Present() && version.Data != int64(formatVersion) {
		version.Fail("is not %d, the only one that this frisk reads; upgrade frisk", formatVersion)
	}
	root.Only("version", "exclude", "accept")
	for _, item := range root.Field("exclude").Items() {
		exclude, err := parseExclude(item.Text())
		if err != nil {
			item.Fail("%v", err)
		}
		g.excludes = append(g.excludes, exclude)
	}
	for _, table := range root.Field("accept").Items() {
		g.waivers = append(g.waivers, readWaiver(table))
	}
	return doc.Err()
}

// PolicyFile returns the file that the gate was read from, or nil.
func (g *Gate) PolicyFile() *result.Source { return g.file }

// Expired has a note for each waiver that no longer applies.
func (g *Gate) Expired(now time.Time) (notes []string) {
	for _, w := range g.waivers {
		if w.expired(now) {
			notes = append(notes, g.about(w, "ended on %s, and accepts nothing now; renew or remove it", w.Until))
		}
	}
	return notes
}

func (g *Gate) about(w *waiver, format string, args ...any) string {
	subject := cmp.Or(w.finding, w.rule, string(w.cause), w.pkg, w.digest)
	if subject == "" {
		subject = w.path.text
	}
	return fmt.Sprintf("%s:%d: the waiver for %s %s", g.file.Path, w.Line, subject, fmt.Sprintf(format, args...))
}

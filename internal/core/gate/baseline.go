package gate

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/filetype"
	"github.com/frisk/frisk/protocol"
)

// baseline is the findings and problems of an earlier report.
type baseline struct {
	result.Source
	// findings has each one's severity and file. In a report from before findings had
	// evidence, they are known by id alone.
	findings map[likeness][]earlier
	byID     bool
	excluded []string // the globs that were in force
	file     fs.FileInfo
	problems map[knownProblem]bool
}

type likeness struct{ id, evidence string }

type earlier struct {
	severity           protocol.Severity
	path, name, digest string
}

type knownProblem struct {
	digest, plugin string
	neighbours     string
	kind           result.Kind
	cause          protocol.Cause
}

func readBaseline(path string) (*baseline, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	b := &baseline{findings: map[likeness][]earlier{}, problems: map[knownProblem]bool{}}
	var report struct {
		Schema    int            `json:"schema"`
		Artifacts *artifacts     `json:"artifacts"`
		Verdict   result.Verdict `json:"verdict"`
		Time      string         `json:"time"`
		Exclude   []string       `json:"exclude"`
	}
	report.Artifacts = &artifacts{baseline: b}
	sum := sha256.New()
	err = json.UnmarshalRead(transform.NewReader(io.TeeReader(f, sum), unicode.BOMOverride(transform.Nop)), &report, jsontext.AllowInvalidUTF8(true))
	const remedy = "make one with: frisk scan --format json"
	switch {
	case report.Schema > result.Schema:
		return nil, fmt.Errorf("the report has schema %d, and this frisk reads %d; upgrade it", report.Schema, result.Schema)
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return nil, errors.New("the report is empty or cut short; " + remedy + ", and write a new report to another file than the baseline")
	case err != nil:
		return nil, fmt.Errorf("not a JSON report of a scan (%.200s); %s", err.Error(), remedy)
	case report.Artifacts == nil || !report.Artifacts.read || report.Verdict == "":
		return nil, errors.New("not a JSON report of a scan; " + remedy)
	}
	b.excluded = report.Exclude
	b.file, _ = f.Stat()
	b.Source = result.Source{Path: path, Digest: fmt.Sprintf("sha256:%x", sum.Sum(nil))}
	if b.byID = report.Time == ""; b.byID {
		all := b.findings
		b.findings = map[likeness][]earlier{}
		for like, list := range all {
			b.findings[likeness{id: like.id}] = append(b.findings[likeness{id: like.id}], list...)
		}
	}
	return b, nil
}

// IsBaseline reports whether a file is the baseline, whose quotes would match again.
func (r *Review) IsBaseline(file fs.FileInfo) bool {
	return r != nil && r.baseline != nil && os.SameFile(file, r.baseline.file)
}

// artifacts reads a report's long list one at a time.
type artifacts struct {
	*baseline
	read bool
}

func (list *artifacts) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if first, err := in.ReadToken(); err != nil || first.Kind() != '[' {
		return cmp.Or(err, errors.New("it must be a list"))
	}
	for in.PeekKind() != ']' {
		var a struct {
			Path     string           `json:"path"`
			Digest   string           `json:"digest"`
			Around   string           `json:"neighbours_digest"`
			Findings []result.Finding `json:"findings"`
			Problems []result.Problem `json:"problems"`
		}
		if err := json.UnmarshalDecode(in, &a); err != nil {
			return err
		}
		// What a waiver or --ignore accepted is left to those, so that it comes back when
		// they end, and leaves no room for another like it.
		for i := range a.Findings {
			if f := &a.Findings[i]; !f.Ignored || f.Accepted != nil && f.Accepted.By == result.ByBaseline {
				for _, like := range list.likenesses(f) {
					list.findings[like] = append(list.findings[like], earlier{f.Severity, a.Path, filetype.Base(a.Path), a.Digest})
				}
			}
		}
		for _, p := range a.Problems {
			if a.Digest != "" && (result.IsOpen(p) || p.Accepted.By == result.ByBaseline) {
				list.problems[knownProblem{a.Digest, p.Plugin, a.Around, p.Kind, p.Cause}] = true
			}
		}
	}
	list.read = true
	_, err := in.ReadToken()
	return err
}

// likenesses has one for each of a finding's locations.
func (b *baseline) likenesses(f *result.Finding) (all []likeness) {
	for _, evidence := range evidenceOf(f) {
		all = append(all, likeness{f.ID, evidence})
	}
	if all == nil || b.byID {
		return []likeness{{id: f.ID}}
	}
	return all
}

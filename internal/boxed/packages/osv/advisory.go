// Package osv indexes advisories in the Open Source Vulnerability format, and
// finds those that affect one version of a package.
package osv

import (
	"cmp"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"gopkg.in/yaml.v3"

	"github.com/frisk/frisk/protocol"
)

const (
	maxSummary = 300
	maxExcerpt = 160 // of the details, where they stand in for a summary
	maxLink    = 500
)

// advisory is the part of an OSV record that matching and reporting need.
type advisory struct {
	ID         string   `json:"id"`
	Summary    string   `json:"summary"`
	Details    string   `json:"details"`
	Withdrawn  string   `json:"withdrawn"`
	Modified   any      `json:"modified"` // text, or YAML's own time
	Aliases    []string `json:"aliases"`
	Upstream   []string `json:"upstream"`
	Severity   []score  `json:"severity"`
	Database   labels   `json:"database_specific" yaml:"database_specific"`
	References []struct {
		Type string `json:"type"`
		URL  string `json:"url"`
	} `json:"references"`
	Affected []affected `json:"affected"`
}

type affected struct {
	Package struct {
		Ecosystem string `json:"ecosystem"`
		Name      string `json:"name"`
	} `json:"package"`
	Severity  []score  `json:"severity"`
	Ecosystem labels   `json:"ecosystem_specific" yaml:"ecosystem_specific"`
	Versions  []string `json:"versions"`
	Ranges    []struct {
		Type   string  `json:"type"`
		Events []event `json:"events"`
	} `json:"ranges"`
}

// labels are free-form in the schema, so any type may turn up.
type labels struct {
	Severity any `json:"severity"`
	Urgency  any `json:"urgency"`
	Priority any `json:"ubuntu_priority" yaml:"ubuntu_priority"`
}

type score struct {
	Type  string `json:"type"`
	Score string `json:"score"`
}

type event struct {
	Introduced   string `json:"introduced,omitempty"`
	Fixed        string `json:"fixed,omitempty"`
	LastAffected string `json:"last_affected,omitempty" yaml:"last_affected"`
	Limit        string `json:"limit,omitempty"`
}

// entry is what the index holds for one advisory and one package, or for the
// rating that an advisory lends to one of its ids.
type entry struct {
	Key      string            `json:"k"`
	ID       string            `json:"i"`
	Summary  string            `json:"s,omitempty"`
	Aliases  []string          `json:"a,omitempty"`
	Upstream []string          `json:"u,omitempty"`
	Link     string            `json:"l,omitempty"`
	Severity protocol.Severity `json:"y,omitempty"`
	Versions []string          `json:"v,omitempty"`
	Ranges   [][]event         `json:"r,omitempty"`
}

var errNoID = errors.New(`it has no "id"`)

func parseJSON(data []byte) (*advisory, error) {
	var a advisory
	if err := json.Unmarshal(data, &a, jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, err
	}
	if a.ID == "" {
		return nil, errNoID
	}
	return &a, nil
}

// parseYAML returns nil for YAML of another kind, which a checkout of a database
// holds beside its records.
func parseYAML(data []byte) (*advisory, error) {
	var a advisory
	err := yaml.Unmarshal(data, &a)
	_, otherShape := errors.AsType[*yaml.TypeError](err)
	switch {
	case a.ID == "" && a.Affected == nil && (err == nil || otherShape):
		return nil, nil
	case err == nil && a.ID == "":
		return nil, errNoID
	}
	return &a, err
}

// entries returns one for each package that the advisory affects, and its ecosystem.
func (a *advisory) entries(yield func(ecosystem string, e *entry) bool) {
	title, link := a.title(), a.link()
	for i := range a.Affected {
		p := &a.Affected[i]
		if p.Package.Ecosystem == "" || p.Package.Name == "" { // a repository, known by its commits
			continue
		}
		ecosystem := withoutRegistry(p.Package.Ecosystem)
		e := &entry{
			Key: key(ecosystem, p.Package.Name), ID: a.ID, Summary: title, Aliases: a.Aliases, Upstream: a.Upstream,
			Link: link, Severity: a.severity(p), Versions: p.Versions,
		}
		for _, r := range p.Ranges {
			if r.Type != "GIT" { // commits say nothing about a version
				e.Ranges = append(e.Ranges, r.Events)
			}
		}
		if !yield(ecosystem, e) {
			return
		}
	}
}

// title is the summary or, without one, the start of the details' first paragraph.
func (a *advisory) title() string {
	if summary := strings.TrimSpace(a.Summary); summary != "" {
		return shorten(summary, maxSummary)
	}
	var words []string
	for line := range strings.Lines(a.Details) {
		isProse := strings.Trim(line, " \t\r\n-=") != "" && !strings.HasPrefix(line, "#")
		if isProse {
			words = append(words, strings.Fields(line[:min(len(line), 2*maxExcerpt)])...)
		}
		if !isProse && words != nil || len(words) > maxExcerpt {
			break
		}
	}
	text := strings.Join(words, " ")
	if end := strings.Index(text, ". "); end > maxExcerpt/2 {
		text = text[:end]
	}
	return strings.TrimSuffix(shorten(text, maxExcerpt), ".")
}

func shorten(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit]
		if space := strings.LastIndexByte(text, ' '); space > limit/2 {
			text = text[:space]
		}
		text += "…"
	}
	return strings.ToValidUTF8(text, "")
}

// link prefers a page that bears the advisory's id, and then any advisory's.
func (a *advisory) link() string {
	var advisory, other string
	for _, r := range a.References {
		switch {
		case len(r.URL) > maxLink || !strings.HasPrefix(r.URL, "https://") && !strings.HasPrefix(r.URL, "http://"):
		case strings.Contains(r.URL, a.ID):
			return r.URL
		case r.Type == "ADVISORY":
			advisory = cmp.Or(advisory, r.URL)
		case r.Type != "PACKAGE":
			other = cmp.Or(other, r.URL)
		}
	}
	return cmp.Or(advisory, other)
}

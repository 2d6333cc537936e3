package report

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/safetext"
)

// sarifScale gives SARIF's level and GitHub's score for each urgency. GitHub
// reads the scores as none, low, medium, high and critical.
var sarifScale = [mostUrgent + 1]struct{ level, score string }{
	{"note", "0.0"}, // ignored
	{"note", "0.0"},
	{"note", "2.0"},
	{"warning", "5.5"},
	{"error", "8.0"},
	{"error", "9.5"},
}

// GitHub's limits on a rule's name and descriptions.
const (
	maxRuleID = 255
	maxText   = 1024
)

// outerFile is a top-level file. A repository has no path for an archive's
// member, so the member's findings are located here.
type outerFile struct {
	path, uri string
	seen      map[[sha256.Size]byte]int
}

func newOuterFile(workDir, path string) *outerFile {
	return &outerFile{path: path, uri: fileURI(workDir, path), seen: map[[sha256.Size]byte]int{}}
}

// fileURI is relative for a path beneath workDir, which GitHub takes to be the
// repository's root, and absolute for any other.
func fileURI(workDir, path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(workDir, path)
	}
	if rel, err := filepath.Rel(workDir, path); err == nil && filepath.IsLocal(rel) {
		path = rel
	}
	// A colon in the first segment would read as a scheme.
	uri := strings.ReplaceAll((&url.URL{Path: filepath.ToSlash(filepath.Clean(path))}).EscapedPath(), ":", "%3A")
	if filepath.IsAbs(path) {
		return "file://" + uri
	}
	return uri
}

// alert is a finding and where it is, cut down to what SARIF will show.
type alert struct {
	finding           result.Finding
	uri, path, digest string
	member, places    string // set for an archive's member
	line              int
	fingerprint       string
	layer             *result.Layer
	superseded        bool
}

func (file *outerFile) alert(a *result.Artifact, f *result.Finding) alert {
	al := alert{finding: *f, uri: file.uri, path: a.Path, digest: a.Digest, line: 1, layer: a.Layer, superseded: a.Superseded}
	al.finding.Title = safetext.Clip(cmp.Or(f.Title, f.ID, "Finding"), maxText)
	al.finding.Description = safetext.Clip(f.Description, maxText)
	al.finding.Locations = nil
	if a.Path != file.path {
		al.member, al.places = strings.TrimPrefix(a.Path, file.path+"!"), places(f.Locations)
	} else if len(f.Locations) > 0 {
		al.line = max(1, f.Locations[0].Line)
	}
	// Neither line nor digest counts, so an alert outlives edits around it.
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", file.uri, al.member, f.Plugin, f.ID))
	file.seen[key]++
	al.fingerprint = fmt.Sprintf("%x:%d", key[:8], file.seen[key])
	return al
}

func (al *alert) ruleID() string {
	id := safetext.Line(cmp.Or(al.finding.ID, al.finding.Plugin+":unnamed"))
	if len(id) > maxRuleID {
		sum := sha256.Sum256([]byte(id))
		return fmt.Sprintf("%s%x", safetext.Clip(id, maxRuleID-20), sum[:8])
	}
	return id
}

func (al *alert) rule() *sarifRule {
	f := &al.finding
	r := &sarifRule{ID: al.ruleID(), ShortDescription: message(f.Title), FullDescription: message(cmp.Or(f.Description, f.Title))}
	r.Help = message(fmt.Sprintf("Reported by frisk's %s plugin. To accept it for one file, pass --ignore %s@DIGEST with that file's digest.", f.Plugin, f.ID))
	r.HelpURI = link(f)
	scale := sarifScale[result.Urgency(f)]
	r.DefaultConfiguration.Level, r.Properties.SecuritySeverity = scale.level, scale.score
	r.Properties.Tags = []string{"security"}
	return r
}

func (al *alert) result() *sarifResult {
	f := &al.finding
	r := &sarifResult{RuleID: al.ruleID(), Level: sarifScale[result.Urgency(f)].level, Locations: location(al.uri, al.line)}
	text := strings.TrimSuffix(f.Title, ".")
	if al.member != "" {
		text += ", in " + join(" at ", al.path, al.places)
	}
	if al.layer != nil {
		text += fmt.Sprintf(" (layer %d of %s)", al.layer.Number, al.layer.Image)
	}
	if al.superseded {
		text += ", " + superseded
	}
	if f.Ignored {
		text = "Ignored: " + text
		r.Suppressions = []sarifSuppression{{Kind: "external", Status: "accepted", Justification: justification(f)}}
	}
	if text += "."; f.Description != f.Title {
		text = join(" ", text, f.Description)
	}
	r.Message = message(text)
	r.PartialFingerprints.Own = al.fingerprint
	r.Properties.Plugin, r.Properties.Severity = f.Plugin, string(f.Severity)
	r.Properties.Path, r.Properties.Digest = al.path, al.digest
	r.Properties.Package, r.Properties.Advisory = f.Package, f.Advisory
	r.Properties.Layer, r.Properties.Superseded = al.layer, al.superseded
	return r
}

func justification(f *result.Finding) string {
	if f.Accepted == nil {
		return "Accepted in frisk's ignore list."
	}
	return safetext.Line(safetext.Clip("Accepted: "+because(f.Accepted), maxText))
}

// link returns the advisory's page, if that is a valid web address. Other programs
// make it clickable, and refuse a whole report for one that is malformed.
func link(f *result.Finding) string {
	if f.Advisory == nil {
		return ""
	}
	u, err := url.Parse(f.Advisory.URL)
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return ""
	}
	if _, err := url.QueryUnescape(u.RawQuery); err != nil || strings.ContainsFunc(u.String(), func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`"<>[\]^{|}`+"`", r)
	}) {
		return ""
	}
	return u.String()
}

// location names a whole line, or the whole file when line is 0.
func location(uri string, line int) []sarifLocation {
	var l sarifLocation
	l.PhysicalLocation.ArtifactLocation.URI = uri
	if line > 0 {
		l.PhysicalLocation.Region = sarifRegion{StartLine: line, StartColumn: 1, EndLine: line}
	}
	return []sarifLocation{l}
}

// message keeps text literal, where SARIF would read [a](b) as a link and {0}
// as a placeholder, and keeps it within maxText without splitting an escape.
func message(text string) sarifText {
	var b strings.Builder
	for _, r := range safetext.Line(safetext.Clip(text, maxText)) {
		if b.Len() > maxText-len("...")-4 {
			b.WriteString("...")
			break
		}
		switch r {
		case '[', ']', '\\':
			b.WriteByte('\\')
		case '{', '}':
			b.WriteRune(r)
		}
		b.WriteRune(r)
	}
	return sarifText{b.String()}
}

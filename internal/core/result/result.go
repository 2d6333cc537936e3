// Package result holds what a scan or look-up found, in the shape of the JSON
// report, and the rules that turn findings and problems into verdicts.
package result

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/frisk/frisk/protocol"
)

// Schema is the version of the JSON report.
const Schema = 1

// Artifact is one file or archive member. Path is valid UTF-8 but may hold
// control characters, as may every other string here.
type Artifact struct {
	Path        string `json:"path"`
	Digest      string `json:"digest"`
	Size        int64  `json:"size"`
	ContentType string `json:"content_type"`
	// Types are all of its content types. The first is ContentType.
	Types        []string  `json:"types,omitzero"`
	Depth        int       `json:"depth"`
	ParentDigest *string   `json:"parent_digest"`
	Verdict      Verdict   `json:"verdict"`
	ExaminedBy   []string  `json:"examined_by"`
	Findings     []Finding `json:"findings"`
	Problems     []Problem `json:"problems"`
	// Metadata is each plugin's own, by plugin id.
	Metadata map[string]json.RawMessage `json:"metadata"`
	// Covered counts what plugins checked in it, such as "packages" and "hooks".
	Covered map[string]int `json:"covered,omitempty"`
	// LeftOut names the built-ins that have a duty on it and were not chosen.
	LeftOut []string `json:"left_out,omitempty"`
	// OmittedFindings counts those past the limit for one top-level file.
	OmittedFindings int `json:"omitted_findings,omitzero"`
	// NeighboursDigest is set if it has problems, and a plugin read other files for it.
	NeighboursDigest string `json:"neighbours_digest,omitempty"`
	// Worker is set on a top-level file that went through a queue.
	Worker string `json:"worker,omitempty"`
	// Layer is set on a layer of a container image, and on whatever in it has findings.
	Layer *Layer `json:"layer,omitzero"`
	// Superseded marks what a later layer deletes or replaces.
	Superseded bool `json:"superseded,omitzero"`
	// Packages is filled in only for an inventory.
	Packages []protocol.Package `json:"packages,omitempty"`
}

// Layer names a layer of a container image. Number counts from 1, the lowest.
type Layer struct {
	Image     string `json:"image"`
	Number    int    `json:"number"`
	Digest    string `json:"digest"`
	CreatedBy string `json:"created_by,omitempty"`
}

// The content types of directory entries that are listed but never read.
const (
	TypeSymlink = "inode/symlink" // leads out of the scanned folder, or nowhere
	TypeSpecial = "inode/special" // a FIFO, socket or device
)

// Tree is a top-level artifact followed by its members, depth first.
type Tree []Artifact

// Finding is a plugin's finding, with the artifact's path in its locations.
type Finding struct {
	Plugin      string              `json:"plugin"`
	ID          string              `json:"id"`
	Severity    protocol.Severity   `json:"severity"`
	Title       string              `json:"title"`
	Description string              `json:"description"`
	Locations   []protocol.Location `json:"locations"`
	// Ignored marks a finding that the user accepted. It leaves the verdict alone.
	Ignored bool `json:"ignored,omitzero"`
	// Accepted says why, if a waiver or the baseline accepted it.
	Accepted *Acceptance `json:"accepted,omitzero"`
	// Package and Advisory are set on a finding about a dependency.
	Package  *protocol.Package  `json:"package,omitzero"`
	Advisory *protocol.Advisory `json:"advisory,omitzero"`
}

// Urgency orders findings from 0, for an ignored one, up to 5. An unknown severity
// may be serious, so it stands with medium.
func Urgency(f *Finding) int {
	if f.Ignored {
		return 0
	}
	return cmp.Or(f.Severity.Rank(), protocol.SeverityMedium.Rank())
}

// Problem is a reason why something was not fully examined. Plugin is empty
// for the host's own.
type Problem struct {
	Plugin  string         `json:"plugin"`
	Kind    Kind           `json:"kind"`
	Cause   protocol.Cause `json:"cause,omitempty"`
	Message string         `json:"message"`
	// Accepted marks a problem that a waiver or the baseline accepted. It leaves the
	// verdict alone.
	Accepted *Acceptance `json:"accepted,omitzero"`
}

// Acceptance is why a finding or a problem does not count.
type Acceptance struct {
	// By is "policy" or "baseline".
	By     string `json:"by"`
	Reason string `json:"reason"`
	// Until is a waiver's last day, and Line its place in the policy file.
	Until string `json:"until,omitempty"`
	Line  int    `json:"line,omitzero"`
}

// What can accept a finding or a problem.
const (
	ByPolicy   = "policy"
	ByBaseline = "baseline"
)

// IsOpen reports whether a problem counts.
func IsOpen(p Problem) bool { return p.Accepted == nil }

// MissingRules is the one problem that stands, on every artifact and indicator, for
// a number of a plugin's rules that did not load.
func MissingRules(first Problem, all int) Problem {
	if all > 1 {
		first.Message += fmt.Sprintf(" (and %d more; see the plugin's problems)", all-1)
	}
	return first
}

// NewProblem returns a problem with the usual cause of its kind.
func NewProblem(plugin string, kind Kind, message string) Problem {
	p := Problem{Plugin: plugin, Kind: kind, Cause: protocol.CauseFailure, Message: message}
	if kind == KindLimit || kind == KindTimeout {
		p.Cause = protocol.CauseLimit
	}
	return p
}

// Causes are all that a problem can have.
var Causes = []protocol.Cause{
	protocol.CauseEncrypted, protocol.CauseUnsupported, protocol.CauseDamaged, protocol.CauseLimit, protocol.CauseRules, protocol.CauseFailure,
}

// Kind classes a problem.
type Kind string

// The kinds of problem.
const (
	KindRead     Kind = "read"
	KindStart    Kind = "start"
	KindDigest   Kind = "digest"
	KindTimeout  Kind = "timeout"
	KindCrash    Kind = "crash"
	KindProtocol Kind = "protocol"
	KindLimit    Kind = "limit"
	KindError    Kind = "error"   // the plugin's error reply
	KindPartial  Kind = "partial" // the plugin's incomplete
)

// Plugin is how one plugin fared.
type Plugin struct {
	ID          string    `json:"id"`
	State       State     `json:"state"`
	Version     string    `json:"version"`
	Digest      string    `json:"digest"`
	Sandboxed   bool      `json:"sandboxed"`
	RulesLoaded int       `json:"rules_loaded"`
	Problems    []Problem `json:"problems"`
	// RulesDigest is that of the content of its rules.
	RulesDigest string `json:"rules_digest,omitempty"`
	// TreeDigest is set if the pin covers the plugin's folder.
	TreeDigest string `json:"tree_digest,omitempty"`
	// Reach is what its manifest lets it connect to: "any host" or each
	// "host:port", and the paths of sockets.
	Reach []string `json:"reach,omitempty"`
	// Reason says why the plugin is off, and how to turn it on.
	Reason string   `json:"reason,omitempty"`
	Notes  []string `json:"notes"`
	// DataTime is when its oldest source of rule data was made, in RFC 3339.
	DataTime string `json:"data_time,omitempty"`
	// DataVersion is the publisher's number for it.
	DataVersion string `json:"data_version,omitempty"`
	Stale       bool   `json:"stale,omitzero"`
	// Remedy says how to renew stale data.
	Remedy string `json:"remedy,omitempty"`
}

// State says whether a plugin ran.
type State string

// The states of a plugin.
const (
	Ready  State = "ready"
	Unused State = "unused" // nothing needed it
	Off    State = "off"    // its library or data is absent
	Failed State = "failed"
)

// Indicator is one look-up. Input is as typed, and Value its canonical form.
type Indicator struct {
	Input    string    `json:"input"`
	Type     string    `json:"type"`
	Value    string    `json:"value"`
	Verdict  Verdict   `json:"verdict"`
	Matches  []Match   `json:"matches"`
	Problems []Problem `json:"problems"`
}

// Match is a listing and the plugin that knew it.
type Match struct {
	Plugin string `json:"plugin"`
	protocol.Match
}

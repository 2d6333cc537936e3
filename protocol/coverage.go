package protocol

import "slices"

// Duty is work that a file needs before it can pass. Matching its bytes against
// signatures meets none.
type Duty string

// The duties.
const (
	// DutyOpen falls on whatever packs, encodes or encrypts other files. It is met
	// by handing over all of the content.
	DutyOpen Duty = "open"
	// DutyCode falls on a file that makes code run unasked, as an install hook
	// does. It is met by analysing that code.
	DutyCode Duty = "code"
	// DutyDependencies falls on a list of packages, once any plugin has advisories.
	// It is met by checking each package against those for its ecosystem.
	DutyDependencies Duty = "dependencies"
)

// Cause is why something was not fully scanned.
type Cause string

// The causes.
const (
	CauseEncrypted   Cause = "encrypted"
	CauseUnsupported Cause = "unsupported" // a format, feature or language
	CauseDamaged     Cause = "damaged"
	CauseLimit       Cause = "limit"
	CauseRules       Cause = "rules" // some did not load, or none covers this
	CauseFailure     Cause = "failure"
	// CauseTimeout is for plugins only. A report has it as a problem of kind
	// "timeout" and cause "limit".
	CauseTimeout Cause = "timeout"
)

// Coverage is the part of a result that says what was read, and what was not.
type Coverage struct {
	// Covered lists the duties that this plugin met, but for what its reasons in
	// Incomplete and Unmet name.
	Covered []Duty `json:"covered,omitempty"`
	// Unmet lists the duties that it found and could not meet. Each is a problem,
	// unless another plugin covers that duty.
	Unmet []Unmet `json:"unmet,omitempty"`
	// Causes classes the reasons in Incomplete and IncompleteUnlessUnpacked. A
	// reason that it lacks is a [CauseFailure].
	Causes map[string]Cause `json:"causes,omitempty"`
	// Counts are added up in the report's summary. The host has words for
	// "packages", "unpinned", "unchecked" and "hooks".
	Counts map[string]int `json:"counts,omitempty"`
	// Carrier says that the artifact is more than its Children, as a
	// self-extracting script is, so that unpacking it does not stand in for
	// examining it.
	Carrier bool `json:"carrier,omitzero"`
	// ClearsMembers says that the artifact is on this plugin's own list of known good
	// files, so that its findings in the members do not count. It needs [ExtensionRouting].
	ClearsMembers bool `json:"clears_members,omitzero"`
	// ShortName says that the result depends on no more of [Artifact.Name] than
	// [InitResult.NameParts]. A refusal can say so too, as {"short_name": true} in its data.
	ShortName bool `json:"short_name,omitzero"`
	// Links are the container's symbolic and hard links, for other plugins' Needs.
	Links []Link `json:"links,omitempty"`
	// Images are the container images that the Children make up.
	Images []Image `json:"images,omitempty"`
	// Packages are all that the artifact is or lists, if [Options.Inventory] asks.
	Packages []Package `json:"packages,omitempty"`
	// Spent is how many bytes an engine unpacked for itself, out of [Limits.Bytes].
	Spent int64 `json:"spent,omitzero"`
	// Needs asks for other files of the artifact's tree, under [ExtensionTree].
	// The host drops the rest of this result and calls again with them.
	Needs []Need `json:"needs,omitempty"`
}

// Unmet is a duty that a plugin could not meet.
type Unmet struct {
	Duty   Duty   `json:"duty"`
	Cause  Cause  `json:"cause"`
	Reason string `json:"reason"`
}

// Link is a member that stands for another. Target is relative to the folder of
// Name, or starts with a slash for the container's root.
type Link struct {
	Name   string `json:"name"`
	Target string `json:"target"`
	// Hard marks a link that keeps its content when a later layer deletes its target.
	Hard bool `json:"hard,omitzero"`
}

// Need names a file or folder by its path from the artifact's own folder, with
// slashes. If the host cannot tell what is there, that is a problem, unless the
// need is Optional.
type Need struct {
	Name     string `json:"name"`
	Optional bool   `json:"optional,omitzero"`
}

// TreeFile is the host's answer to a [Need].
type TreeFile struct {
	Name  string    `json:"name"` // as in the need
	State TreeState `json:"state"`
	// Path and Digest are those of a read-only copy of a file.
	Path   string `json:"path,omitempty"`
	Digest string `json:"digest,omitempty"`
	// Entries lists a folder in order. The names of subfolders end in a slash.
	Entries []string `json:"entries,omitempty"`
}

// TreeState says what the host found for a [Need].
type TreeState string

// The answers to a need.
const (
	TreeIsFile   TreeState = "file"
	TreeIsFolder TreeState = "folder"
	TreeAbsent   TreeState = "absent"
	// TreeUnknown is a path outside what the user named, or one that cannot be read.
	TreeUnknown TreeState = "unknown"
)

// AddIncomplete adds a reason to Incomplete, with its cause.
func (r *AnalyzeResult) AddIncomplete(cause Cause, reason string) {
	r.addReason(&r.Incomplete, cause, reason)
}

// AddIncompleteUnlessUnpacked adds a reason to IncompleteUnlessUnpacked, with its cause.
func (r *AnalyzeResult) AddIncompleteUnlessUnpacked(cause Cause, reason string) {
	r.addReason(&r.IncompleteUnlessUnpacked, cause, reason)
}

func (r *AnalyzeResult) addReason(list *[]string, cause Cause, reason string) {
	if !slices.Contains(*list, reason) {
		*list = append(*list, reason)
	}
	if r.Causes == nil {
		r.Causes = map[string]Cause{}
	}
	r.Causes[reason] = cause
}

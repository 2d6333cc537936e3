package protocol

// AnalyzeParams asks a detector to examine one artifact.
type AnalyzeParams struct {
	Artifact Artifact `json:"artifact"`
	Options  Options  `json:"options"`
	// Tree answers the needs of earlier calls on this artifact, under [ExtensionTree].
	Tree *Tree `json:"tree,omitzero"`
}

// Artifact is a read-only copy of the bytes to examine.
type Artifact struct {
	Digest      string `json:"digest"` // "sha256:" and 64 hex digits
	Path        string `json:"path"`
	ContentType string `json:"content_type"`
	// Name is the path as reported, such as "app.zip!bin/run.sh". It is sent
	// under [ExtensionName], and is not a path to open.
	Name string `json:"name,omitempty"`
}

// Options places an artifact among the containers that held it.
type Options struct {
	Depth        int     `json:"depth"`
	ParentDigest *string `json:"parent_digest"` // nil at depth 0
	// Limits is sent under [ExtensionLimits].
	Limits *Limits `json:"limits,omitzero"`
	// Routing is sent under [ExtensionRouting].
	Routing *Routing `json:"routing,omitzero"`
	// Inventory asks for [Coverage.Packages], under [ExtensionPackages].
	Inventory bool `json:"inventory,omitzero"`
}

// Routing is what the host already knows about an artifact.
type Routing struct {
	// Types are all of its content types, by its content and then by its name.
	Types []string `json:"types"`
	// Unpacked says that another plugin has handed over all of its content.
	Unpacked bool `json:"unpacked,omitzero"`
	// NoFallback says that no [File.Fallback] child is wanted.
	NoFallback bool `json:"no_fallback,omitzero"`
	// AsShell says that a shell is about to run it, whatever it is.
	AsShell bool `json:"as_shell,omitzero"`
}

// Tree places an artifact among its neighbours: the files of a scanned folder,
// the members of a container, or the merged layers of an image.
type Tree struct {
	// Path is the artifact's own, with slashes, from the root of the tree. It is
	// empty for a stream, and for a file that was named by itself.
	Path  string     `json:"path"`
	Files []TreeFile `json:"files"`
	// Image says that the tree is the file system of a container image.
	Image bool `json:"image,omitzero"`
	// Superseded says that a later layer of an image deletes or replaces the
	// artifact, or a container around it.
	Superseded bool `json:"superseded,omitzero"`
}

// Limits is what one analyze call may spend.
type Limits struct {
	Bytes     int64 `json:"bytes"`      // total size of the children
	Members   int   `json:"members"`    // number of children
	FileBytes int64 `json:"file_bytes"` // size of any one child
	// TimeoutMS replaces the config's timeout_ms for this call.
	TimeoutMS int64 `json:"timeout_ms"`
}

// AnalyzeResult is a detector's answer. Every field after Metadata is an
// extension.
type AnalyzeResult struct {
	Findings []Finding      `json:"findings"`
	Metadata map[string]any `json:"metadata,omitempty"`

	// Incomplete gives the reasons why part of the artifact was not examined.
	Incomplete []string `json:"incomplete,omitempty"`
	// IncompleteUnlessUnpacked is Incomplete for reasons that no longer apply when
	// another plugin unpacks the whole artifact, since each member then gets
	// a call of its own.
	IncompleteUnlessUnpacked []string `json:"incomplete_unless_unpacked,omitempty"`
	// Children are files unpacked into the scratch folder for the host to scan.
	// When it is not nil, even if empty, the artifact counts as a container
	// that this plugin unpacked and did not examine.
	Children []File `json:"children,omitzero"`
	// Examined says that a plugin which returns Children examined the artifact
	// too, and that the children are not the whole of it.
	Examined bool `json:"examined,omitzero"`
	// Indicators are for the host to look up in the intelligence plugins.
	Indicators []Indicator `json:"indicators,omitempty"`

	Coverage
}

// Finding is one thing that a detector found.
type Finding struct {
	ID          string     `json:"id"`
	Severity    Severity   `json:"severity"`
	Title       string     `json:"title"`
	Description string     `json:"description"`
	Locations   []Location `json:"locations"`
	// Package and Advisory are read under [ExtensionPackages].
	Package  *Package  `json:"package,omitzero"`
	Advisory *Advisory `json:"advisory,omitzero"`
}

// Location is a place in an artifact. Offset counts bytes from 0. Line counts
// from 1, and is 0 when unknown.
type Location struct {
	Path   string `json:"path"`
	Offset int64  `json:"offset"`
	Line   int    `json:"line,omitzero"`
	// Evidence is the text that caused the finding, and is an extension. If a plugin
	// gives none, the host quotes the line.
	Evidence string `json:"evidence,omitempty"`
}

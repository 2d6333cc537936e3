// Package protocol holds the messages, error codes and scales of the
// Subprocess Protocol: JSON-RPC 2.0 in length-prefixed frames on a plugin's
// standard input and output.
//
// Fields marked as extensions go beyond the base protocol. A plugin that uses
// none of them receives none of them.
package protocol

import "time"

// The methods that a host calls.
const (
	MethodInit     = "init"
	MethodAnalyze  = "analyze"
	MethodLookup   = "lookup"
	MethodShutdown = "shutdown"
	// MethodCancel is a notification, sent only under [ExtensionCancel].
	MethodCancel = "cancel"
)

// The extensions that a plugin can ask for in [InitResult.Extensions].
const (
	ExtensionName   = "name"   // fills in [Artifact.Name]
	ExtensionLimits = "limits" // fills in [Options.Limits]
	ExtensionCancel = "cancel" // turns on [MethodCancel]
	// ExtensionRouting fills in [Options.Routing].
	ExtensionRouting = "routing"
	// ExtensionTree fills in [AnalyzeParams.Tree], and has the host answer [Coverage.Needs].
	ExtensionTree = "tree"
	// ExtensionPackages fills in [Options.Inventory], and has the host read
	// [Finding.Package], [Finding.Advisory] and [Coverage.Packages].
	ExtensionPackages = "packages"
)

// InitParams is the first message that a plugin process gets.
type InitParams struct {
	Config       Config       `json:"config"`
	Capabilities Capabilities `json:"capabilities"`
}

// Config is a plugin's settings. It always has rule_paths and timeout_ms.
type Config map[string]any

// RulePaths returns the files and folders to load rules from.
func (c Config) RulePaths() []string {
	switch list := c["rule_paths"].(type) {
	case []string:
		return list
	case []any:
		paths := make([]string, 0, len(list))
		for _, item := range list {
			if path, ok := item.(string); ok {
				paths = append(paths, path)
			}
		}
		return paths
	}
	return nil
}

// Timeout returns the time allowed for one call, or 0 if none is set.
func (c Config) Timeout() time.Duration {
	switch ms := c["timeout_ms"].(type) {
	case float64:
		return time.Duration(ms * float64(time.Millisecond))
	case int64:
		return time.Duration(ms) * time.Millisecond
	case int:
		return time.Duration(ms) * time.Millisecond
	}
	return 0
}

// Capabilities is what a plugin may touch beyond the sandbox's baseline.
type Capabilities struct {
	AllowNetwork        bool     `json:"allow_network"`
	AllowFilesystemRead []string `json:"allow_filesystem_read"`
	AllowEnvironment    []string `json:"allow_environment"`
	// AllowUnixSockets has the paths of sockets, and AllowHosts has TCP services
	// as "host:port". Both are extensions.
	AllowUnixSockets []string `json:"allow_unix_sockets,omitempty"`
	AllowHosts       []string `json:"allow_hosts,omitempty"`
}

// InitResult is a plugin's answer to init. Every field after
// MaxConcurrentCalls is an extension.
type InitResult struct {
	Version string `json:"version"`
	Ready   bool   `json:"ready"`
	// MaxConcurrentCalls is how many calls one process takes at once; 0 means 1.
	MaxConcurrentCalls int `json:"max_concurrent_calls,omitzero"`

	Extensions  []string `json:"extensions,omitempty"`
	RulesLoaded int      `json:"rules_loaded,omitzero"`
	// DataTime is when the oldest source of rule data was made, in RFC 3339.
	DataTime string `json:"data_time,omitempty"`
	// DataVersion is the publisher's number for that data, if it has one.
	DataVersion string `json:"data_version,omitempty"`
	// RulesDigest is "sha256:" and a digest of the rules' content, the same on any
	// machine that has the same rules. Without one, the host digests the rule paths.
	RulesDigest string `json:"rules_digest,omitempty"`
	// CacheKey is a digest of the engine and the rules that it loaded. Without
	// one, the plugin's results are never cached.
	CacheKey string `json:"cache_key,omitempty"`
	// NameParts is how many parts of a path, from its end, count in a result that has
	// [Coverage.ShortName]. Such a result is still used once its folder is renamed.
	NameParts int `json:"name_parts,omitzero"`
	// DependsOn lists the files, beside the rule paths, that this result depends on. While
	// none changes, the host starts a built-in plugin only for a call that it has not cached.
	DependsOn []string `json:"depends_on,omitempty"`
	// Keep names files built in the scratch folder. They replace whatever the
	// plugin kept before, and later starts find them in $FRISK_CACHE.
	Keep []File `json:"keep,omitempty"`
	// Incomplete names rules that did not load. Nothing that this process
	// examines can then pass.
	Incomplete []string `json:"incomplete,omitempty"`
	// Notes are shown in the summary and leave the verdict alone.
	Notes []string `json:"notes,omitempty"`
	// Duties are those that this plugin has the data for. [DutyDependencies] falls
	// on files only once some plugin lists it.
	Duties []Duty `json:"duties,omitempty"`
	// IndicatorTypes are those that an intelligence plugin has listings of. A scan
	// looks up a file's "md5" and "sha1" only where they are listed here.
	IndicatorTypes []string `json:"indicator_types,omitempty"`
}

// File is a regular file in a plugin's scratch folder, and what to call it.
// Path is absolute, or relative to the scratch folder.
type File struct {
	Name string `json:"name"`
	Path string `json:"path"`
	// Partial marks a child that is only the start of its member, or is damaged,
	// so that it cannot pass.
	Partial bool `json:"partial,omitzero"`
	// Fallback marks a child that is wanted only if no unpacker could open the
	// artifact. The plugin also sets Examined.
	Fallback bool `json:"fallback,omitzero"`
}

// CancelParams names the call whose answer the host no longer needs. The
// plugin still replies to that call, usually with an error.
type CancelParams struct {
	ID int64 `json:"id"`
}

// ShutdownResult is a plugin's answer to shutdown.
type ShutdownResult struct {
	OK bool `json:"ok"`
}

package result

import "github.com/frisk/frisk/protocol"

// Record is what a report says of the scan itself, so that it can stand as evidence.
type Record struct {
	// Time is when the scan began, in RFC 3339, and Version is frisk's.
	Time    string `json:"time,omitempty"`
	Version string `json:"version,omitempty"`
	// FailOn is the least severity that blocked.
	FailOn   protocol.Severity `json:"fail_on,omitempty"`
	Policy   *Source           `json:"policy,omitzero"`
	Baseline *Source           `json:"baseline,omitzero"`
	// RuleSet names the plugins and rules of the workers, for a scan through a queue.
	RuleSet string `json:"rule_set,omitempty"`
	// Exclude has the globs that were in force.
	Exclude []string `json:"exclude,omitempty"`
	// Notes name the waivers that have expired, and whatever matched nothing.
	Notes []string `json:"notes,omitempty"`
}

// Source is a file that had a say in the verdict.
type Source struct {
	Path   string `json:"path"`
	Digest string `json:"digest"`
}

// Closing is what is known only once a scan has ended.
type Closing struct {
	Record
	Plugins  []Plugin
	Excluded int
	// Waivers would accept what stopped the run. Each is the lines of a TOML table.
	Waivers [][]string
	// MoreWaivers is set if there would be more than are listed.
	MoreWaivers bool
}

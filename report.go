package frisk

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frisk/frisk/internal/core/result"
)

// Report is what a scan found. It is the command's JSON report, and encoding/json
// reads and writes it as that.
//
// Paths, titles and messages may come from a hostile file. Escape them before
// they go to a terminal or a page.
type Report struct {
	Schema int `json:"schema"`
	// Artifacts has every file in a stable order, each followed by its members.
	Artifacts []Artifact `json:"artifacts"`
	Plugins   []Plugin   `json:"plugins"`
	Summary   Summary    `json:"summary"`
	// Verdict is on the whole scan, and is never Skipped.
	Verdict Verdict `json:"verdict"`
	Record
}

// MarshalJSON writes an empty list as [], as the command does.
func (r Report) MarshalJSON() ([]byte, error) {
	type fields Report
	return json.Marshal(fields(r), json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

// The parts of a report. Each has a field for every key of its JSON object.
type (
	// Artifact is one file or member: its Path ("outer!inner"), Digest, Size,
	// Types, Depth and Verdict, its Findings and Problems, and more.
	Artifact = result.Artifact
	// Finding is what a Plugin found: an ID, Severity, Title, Description and Locations,
	// and for a dependency its Package and Advisory.
	Finding = result.Finding
	// Acceptance is why a finding or a problem does not count: By "policy" or
	// "baseline", the Reason, and a waiver's Until and Line.
	Acceptance = result.Acceptance
	// Record is what a report says of the scan itself: its Time, frisk's Version, FailOn,
	// the Policy and Baseline with their digests, the globs in Exclude, and Notes.
	Record = result.Record
	// Layer is the layer of a container image that holds an artifact: its Image,
	// Number, Digest and CreatedBy.
	Layer = result.Layer
	// Problem is why something was not fully scanned: a Kind, a Cause and a Message.
	Problem = result.Problem
	// Plugin is how one plugin fared: its ID, State, Version, RulesLoaded and
	// Problems, and the Reason if it is off.
	Plugin = result.Plugin
	// Summary counts the Artifacts, and those of each verdict, and what was Covered.
	Summary = result.Summary
	// Indicator is one look-up: its Input, Type, Value, Verdict, Matches and Problems.
	Indicator = result.Indicator
	// Match is a listing, and the Plugin that knew it.
	Match = result.Match
	// Verdict is the judgement on an artifact, an indicator or a whole scan.
	Verdict = result.Verdict
)

// The verdicts, from best to worst.
const (
	Skipped    = result.Skipped    // one artifact only: no detector takes its type
	Pass       = result.Pass       // fully scanned, and nothing found
	Warn       = result.Warn       // every finding is below Options.FailOn
	Incomplete = result.Incomplete // no block, but something was not fully scanned
	Block      = result.Block      // a finding at or above Options.FailOn
)

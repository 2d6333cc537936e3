package report

import (
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/protocol"
)

// The parts of SARIF 2.1.0 that frisk writes, under the standard's own names.

type sarifText struct {
	Text string `json:"text"`
}

type sarifDriver struct {
	Name           string       `json:"name"`
	Version        string       `json:"version,omitempty"`
	InformationURI string       `json:"informationUri"`
	Rules          []*sarifRule `json:"rules"`
}

type sarifRule struct {
	ID                   string    `json:"id"`
	ShortDescription     sarifText `json:"shortDescription"`
	FullDescription      sarifText `json:"fullDescription"`
	Help                 sarifText `json:"help"`
	HelpURI              string    `json:"helpUri,omitempty"`
	DefaultConfiguration struct {
		Level string `json:"level"`
	} `json:"defaultConfiguration"`
	Properties struct {
		Tags             []string `json:"tags"`
		SecuritySeverity string   `json:"security-severity"`
	} `json:"properties"`
}

type sarifResult struct {
	RuleID              string          `json:"ruleId"`
	RuleIndex           int             `json:"ruleIndex"`
	Level               string          `json:"level"`
	Message             sarifText       `json:"message"`
	Locations           []sarifLocation `json:"locations"`
	PartialFingerprints struct {
		// GitHub works out its own key, primaryLocationLineHash, and warns where one differs.
		Own string `json:"friskFinding/v1"`
	} `json:"partialFingerprints"`
	Suppressions []sarifSuppression `json:"suppressions"`
	Properties   struct {
		Plugin   string `json:"plugin"`
		Severity string `json:"severity"`
		Path     string `json:"path"`
		Digest   string `json:"digest"`

		Package    *protocol.Package  `json:"package,omitzero"`
		Advisory   *protocol.Advisory `json:"advisory,omitzero"`
		Layer      *result.Layer      `json:"layer,omitzero"`
		Superseded bool               `json:"superseded,omitzero"`
	} `json:"properties"`
}

type sarifSuppression struct {
	Kind          string `json:"kind"`
	Status        string `json:"status"`
	Justification string `json:"justification"`
}

type sarifLocation struct {
	PhysicalLocation struct {
		ArtifactLocation sarifURI    `json:"artifactLocation"`
		Region           sarifRegion `json:"region,omitzero"`
	} `json:"physicalLocation"`
}

type sarifURI struct {
	URI string `json:"uri"`
}

type sarifRegion struct {
	StartLine   int `json:"startLine"`
	StartColumn int `json:"startColumn"`
	EndLine     int `json:"endLine"`
}

type sarifInvocation struct {
	ExecutionSuccessful bool                `json:"executionSuccessful"`
	ExitCode            int                 `json:"exitCode"`
	Notifications       []sarifNotification `json:"toolExecutionNotifications"`
}

type sarifNotification struct {
	Level     string          `json:"level"`
	Message   sarifText       `json:"message"`
	Locations []sarifLocation `json:"locations,omitempty"`
}

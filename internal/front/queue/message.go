package queue

import (
	"bytes"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frisk/frisk/internal/core/policy"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/safetext"
)

const formatVersion = 1

// envelope is in the first line of a message of any version, so that one that
// cannot be understood can still be answered.
type envelope struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
}

// job is a line of JSON, and then the file's bytes unless Object holds them.
type job struct {
	envelope
	Name   string        `json:"name"`
	Digest string        `json:"digest"`
	Size   int64         `json:"size"`
	Object string        `json:"object,omitempty"`
	Policy policy.Policy `json:"policy"`
	// Ask is the subject on which the client gives out the files around this one, and
	// Place is its path among them. Only a job for a rule set has these.
	Ask   string `json:"ask,omitempty"`
	Place string `json:"place,omitempty"`

	content []byte
}

// reply answers a job with Artifacts or a Problem, or names the Object that
// holds a reply too large for a message. A roll call gets Plugins and the presence.
type reply struct {
	envelope
	Artifacts result.Tree     `json:"artifacts,omitempty"`
	Plugins   []result.Plugin `json:"plugins,omitempty"`
	Problem   *result.Problem `json:"problem,omitempty"`
	Object    string          `json:"object,omitempty"`
	// Again marks a Problem that the queue caused, and that another try may not meet.
	Again bool `json:"again,omitzero"`
	presence
}

// presence is what a worker says of itself. One of the first release says none of it.
type presence struct {
	Worker string `json:"worker,omitempty"`
	Set    string `json:"set,omitempty"`
	// Trouble is why it takes no jobs. Leaving means that it only finishes those that it has.
	Trouble string `json:"trouble,omitempty"`
	Leaving bool   `json:"leaving,omitzero"`
}

func problem(kind result.Kind, format string, args ...any) *result.Problem {
	return new(result.NewProblem("", kind, safetext.UTF8(safetext.Clip(fmt.Sprintf(format, args...), 2000))))
}

func encode(message any) ([]byte, error) {
	line, err := json.Marshal(message, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return append(line, '\n'), err
}

// decodeJob refuses unknown fields: a policy that is only partly understood
// must not yield a pass. The job has its ID even with a problem.
func decodeJob(data []byte) (*job, *result.Problem) {
	j := &job{}
	line, content, _ := bytes.Cut(data, []byte("\n"))
	err := json.Unmarshal(line, j, json.RejectUnknownMembers(true))
	if err == nil && j.Version == formatVersion {
		j.content = content
		return j, nil
	}
	j = &job{}
	if json.Unmarshal(line, &j.envelope) == nil && j.Version != formatVersion {
		return j, problem(result.KindProtocol, "the job has format version %d, and the worker knows version %d; upgrade frisk on the workers", j.Version, formatVersion)
	}
	return j, problem(result.KindProtocol, "the worker cannot read the job: %v; upgrade frisk on the workers", err)
}

// decodeReply turns a reply that it cannot read into one with a Problem.
func decodeReply(data []byte) *reply {
	r := &reply{}
	line, _, _ := bytes.Cut(data, []byte("\n"))
	err := json.Unmarshal(line, r)
	if err == nil && r.Version == formatVersion {
		return r
	}
	r = &reply{Problem: problem(result.KindProtocol, "cannot read the worker's result: %v; scan the file again", err)}
	if json.Unmarshal(line, &r.envelope) == nil && r.Version != formatVersion {
		r.Problem = problem(result.KindProtocol, "the worker's result has format version %d, and this frisk knows version %d; upgrade it", r.Version, formatVersion)
	}
	return r
}

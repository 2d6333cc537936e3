package queue

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/frisk/frisk/internal/core/policy"
	"github.com/frisk/frisk/internal/core/result"
)

// Messages outlive an upgrade on the server. If the files in testdata stop
// matching, raise formatVersion and keep reading them.
func golden(t *testing.T, name string) []byte {
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestJobFormat(t *testing.T) {
	stored := golden(t, "job-v1.txt")
	j, refusal := decodeJob(stored)
	if refusal != nil {
		t.Fatal(refusal)
	}
	want := policy.Policy{
		FailOn: "high", Strict: true, AsShell: true, ContentType: "text/plain", Ignore: []policy.Ignore{{ID: "script:x"}},
		Limits: policy.Limits{FileBytes: 100, Depth: 2, Members: 3, Expansion: 400, Ratio: 5},
	}
	if diff := cmp.Diff(want, j.Policy); diff != "" {
		t.Error(diff)
	}
	if line, err := encode(j); err != nil || string(line)+"echo hello\n" != string(stored) || string(j.content) != "echo hello\n" {
		t.Errorf("wrote %s%s: %v", line, j.content, err)
	}
}

func TestReplyFormat(t *testing.T) {
	for stored := range bytes.Lines(golden(t, "replies-v1.txt")) {
		if line, err := encode(decodeReply(stored)); err != nil || !bytes.Equal(line, stored) {
			t.Errorf("read  %swrote %s%v", stored, line, err)
		}
	}
}

func TestUnreadableReplyIsAProblem(t *testing.T) {
	for stored, want := range map[string]string{
		`{"version":2,"id":"7","artifacts":[{"verdict":"pass"}]}`: "format version 2",
		`{"version":2,"id":"7","artifacts":"another shape"}`:      "format version 2",
		`{"version":1,"id":"7","artifacts":"another shape"}`:      "cannot read",
	} {
		if r := decodeReply([]byte(stored)); r.ID != "7" || r.Artifacts != nil || r.Problem == nil || !strings.Contains(r.Problem.Message, want) {
			t.Errorf("%s: got %+v", stored, r)
		}
	}
}

func TestPublicAddress(t *testing.T) {
	for urls, want := range map[string]string{
		"nats://u:secret@a.test:4222":                   "nats://a.test:4222",
		"secret@a.test":                                 "nats://a.test",
		"tls://u:se@cret@a.test, tls://secret@b.test:1": "tls://a.test,tls://b.test:1",
		"a.test,[2001:db8::1]:4222,":                    "nats://a.test,nats://[2001:db8::1]:4222",
		// Part of each of these secrets would pass for a host.
		"nats://sec/ret@a.test": "", "nats://u:12#34@a.test": "", "nats://sec?ret@a.test": "", "nats://sec,ret@a.test": "",
		"nats://u:sec,ret@a.test": "", " ": "",
	} {
		if got, err := publicAddress(urls); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v; want %q", urls, got, err, want)
		}
	}
}

func TestRosterHidesNoWorkersTrouble(t *testing.T) {
	crash := []result.Problem{{Plugin: "a", Kind: result.KindCrash}}
	var r roster
	r.merge([]result.Plugin{{ID: "a", State: result.Ready, Problems: crash}, {ID: "b", State: result.Off}, {ID: "c", State: result.Unused}})
	r.merge([]result.Plugin{{ID: "a", State: result.Ready, Sandboxed: true}, {ID: "b", State: result.Ready}, {ID: "c", State: result.Ready}, {ID: "d"}})
	want := roster{
		{ID: "a", State: result.Ready, Problems: crash}, {ID: "b", State: result.Ready, Notes: []string{differNote}},
		{ID: "c", State: result.Ready}, {ID: "d", Notes: []string{differNote}},
	}
	if diff := cmp.Diff(want, r); diff != "" {
		t.Error(diff)
	}
}

func TestTheBestRuleSetIsChosenInAnyOrder(t *testing.T) {
	plugin := func(id, digest, day string) result.Plugin {
		return result.Plugin{ID: id, State: result.Ready, RulesDigest: digest, DataTime: "2026-01-" + day}
	}
	broken := plugin("yara", "broken", "30")
	broken.Problems = make([]result.Problem, 1)
	answers := []*reply{
		{presence: presence{Set: "a"}, Plugins: []result.Plugin{plugin("clamav", "new", "20"), plugin("yara", "same", "01")}},
		{presence: presence{Set: "older database"}, Plugins: []result.Plugin{plugin("clamav", "old", "02"), plugin("yara", "same", "25")}},
		{presence: presence{Set: "no ClamAV"}, Plugins: []result.Plugin{{ID: "clamav", State: result.Off}, plugin("yara", "other", "29")}},
		{presence: presence{Set: "broken rule"}, Plugins: []result.Plugin{plugin("clamav", "new", "20"), broken}},
		{presence: presence{Set: "leaving", Leaving: true}, Plugins: []result.Plugin{plugin("clamav", "newest", "30"), plugin("yara", "same", "01")}},
		{Plugins: []result.Plugin{plugin("clamav", "", "31"), plugin("yara", "", "31")}},
	}
	for range answers {
		answers = append(answers[1:], answers[0])
		if chosen, _ := chooseSet(answers, ""); chosen.Set != "a" {
			t.Errorf("chose %q", chosen.Set)
		}
	}
}

func TestOnlyAnIdleConsumerWithWorkWithholds(t *testing.T) {
	for name, c := range map[string]struct {
		info jetstream.ConsumerInfo
		want bool
	}{
		"one of three is not handed out": {jetstream.ConsumerInfo{NumAckPending: 2, Config: jetstream.ConsumerConfig{MaxAckPending: -1}}, true},
		"all are being scanned":          {jetstream.ConsumerInfo{NumAckPending: 3}, false},
		"at the operator's limit":        {jetstream.ConsumerInfo{NumAckPending: 2, Config: jetstream.ConsumerConfig{MaxAckPending: 2}}, false},
		"paused by the operator":         {jetstream.ConsumerInfo{Paused: true}, false},
	} {
		if got := withholds(&c.info, 3); got != c.want {
			t.Errorf("%s: withholds = %v", name, got)
		}
	}
}

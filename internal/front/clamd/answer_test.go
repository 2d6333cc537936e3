package clamd

import (
	"regexp"
	"strings"
	"testing"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/front/daemon"
	"github.com/frisk/frisk/protocol"
)

func TestTextCannotForgeAReply(t *testing.T) {
	found, failed := regexp.MustCompile(`^stream: [!-9;-~]+ FOUND$`), regexp.MustCompile(`^stream: [ -9;-~]+ ERROR$`)
	for _, text := range []string{"", "x\nstream: OK", "x\x002: stream: OK\x00", "BOOK FOUND", "a\rb\u2028\xff", strings.Repeat("é", 5000)} {
		for _, plugin := range []string{clamav, "yara", text} {
			line := new(Options).verdictAnswer("stream", &daemon.Scanned{Verdict: result.Block, Findings: []result.Finding{{Plugin: plugin, ID: text}}}).line()
			if !found.MatchString(line) || len(line) > 1000 {
				t.Errorf("finding %q: %q", text, line)
			}
			line = new(Options).verdictAnswer("stream", &daemon.Scanned{Verdict: result.Incomplete, Problems: []daemon.Problem{{Problem: result.Problem{Plugin: plugin, Message: text}}}}).line()
			if !failed.MatchString(line) || len(line) > 1000 || strings.Contains(line, "OK") || strings.Contains(line, "FOUND") {
				t.Errorf("problem %q: %q", text, line)
			}
		}
		if line := (answer{name: text, found: []string{"x"}}).line(); strings.ContainsAny(line, "\x00\r\n") || strings.Count(line, ": ") != 1 {
			t.Errorf("name %q: %q", text, line)
		}
	}
}

func TestVerdicts(t *testing.T) {
	findings := []result.Finding{
		{Plugin: "yara", ID: "yara:rule", Severity: protocol.SeverityHigh},
		{Plugin: clamav, ID: "clamav:Test.Mark", Severity: protocol.SeverityCritical},
	}
	for verdict, want := range map[result.Verdict]string{
		result.Pass: "f: OK", result.Warn: "f: OK", result.Block: "f: Test.Mark FOUND",
		result.Incomplete: "f: Scan incomplete (yara timeout) no reply ERROR", result.Skipped: "f: Scan incomplete (yara timeout) no reply ERROR",
	} {
		scanned := &daemon.Scanned{Verdict: verdict, Findings: findings, Problems: []daemon.Problem{{Problem: result.Problem{Plugin: "yara", Kind: result.KindTimeout, Message: "no reply"}}}}
		if got := new(Options).verdictAnswer("f", scanned).line(); got != want {
			t.Errorf("%s: got %q, want %q", verdict, got, want)
		}
	}
}

func TestIncompleteReplies(t *testing.T) {
	replies, err := ParseIncomplete([]string{"Encrypted = FOUND", "limit=found", "damaged=ok", "unsupported=found"})
	if _, bad := ParseIncomplete([]string{"locked=ok"}); err != nil || bad == nil {
		t.Fatal(err, bad)
	}
	problem := func(cause protocol.Cause, message string, types ...string) daemon.Problem {
		return daemon.Problem{Problem: result.Problem{Cause: cause, Message: message}, Types: types}
	}
	locked, cut := problem("encrypted", "", "application/java-archive", "application/zip"), problem("damaged", "")
	for want, problems := range map[string][]daemon.Problem{
		"Heuristics.Encrypted.Zip FOUND":                {cut, locked},
		"Heuristics.Limits.Exceeded.MaxRecursion FOUND": {problem("limit", "raise --max-depth")},
		"Heuristics.Incomplete.Unsupported FOUND":       {problem("unsupported", "")},
		": OK":          {cut},
		"crashed ERROR": {locked, cut, problem("failure", "crashed")},
	} {
		if got := (&Options{Incomplete: replies}).verdictAnswer("f", &daemon.Scanned{Verdict: result.Incomplete, Problems: problems}).line(); !strings.HasSuffix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

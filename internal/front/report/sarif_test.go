package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/frisk/frisk/internal/core/result"
)

// at follows keys and indexes through decoded JSON, so that these tests spell
// SARIF's names apart from the code that writes them.
func at(v any, path ...any) any {
	for _, step := range path {
		switch step := step.(type) {
		case string:
			object, _ := v.(map[string]any)
			v = object[step]
		case int:
			list, _ := v.([]any)
			if v = nil; step < len(list) {
				v = list[step]
			}
		}
	}
	return v
}

func sarifRun(t *testing.T, trees []result.Tree, plugins []result.Plugin) any {
	t.Helper()
	text, _ := scanReport(t, Options{Format: "sarif", Version: "1.2.3"}, trees, plugins)
	log := decode[any](t, text)
	if at(log, "version") != "2.1.0" || at(log, "$schema") == nil {
		t.Fatalf("not a SARIF log:\n%s", text)
	}
	return at(log, "runs", 0)
}

func TestSARIFResults(t *testing.T) {
	trees, plugins := mixed()
	run := sarifRun(t, trees, plugins)
	var got []string
	for _, r := range at(run, "results").([]any) {
		rule := at(run, "tool", "driver", "rules", int(at(r, "ruleIndex").(float64)))
		for _, key := range []string{"shortDescription", "fullDescription", "help"} {
			if text, _ := at(rule, key, "text").(string); text == "" || at(rule, "id") != at(r, "ruleId") {
				t.Errorf("result %v lacks its rule's %s: %v", r, key, rule)
			}
		}
		place := at(r, "locations", 0, "physicalLocation")
		got = append(got, fmt.Sprintf("%v %v %v %v:%v %v: %v", at(r, "ruleId"), at(r, "level"), at(rule, "properties", "security-severity"),
			at(place, "artifactLocation", "uri"), at(place, "region", "startLine"), at(r, "suppressions", 0, "kind"), at(r, "message", "text")))
	}
	want := []string{
		"script:reverse-shell error 9.5 out/app.zip:1 <nil>: Found reverse-shell, in out/app.zip!src.tar!run.sh at line 7. Why it matters.",
		"script:runs-download warning 5.5 install.sh:9 <nil>: Found runs-download. Why it matters.",
		"script:no-tls note 2.0 install.sh:3 <nil>: Found no-tls. Why it matters.",
		"yara:test-key note 0.0 accepted.pem:2 external: Ignored: Found test-key. Why it matters.",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	contains(t, fmt.Sprint(at(run, "invocations", 0, "toolExecutionNotifications")),
		"out/app.zip!secret was not fully examined: encrypted", "uri:out/app.zip]", "bad.yar:3: syntax error",
		"clamav is off", "script ran without the sandbox", "yara has stale data, 40 days old")
}

func TestSARIFRunFailsOnlyWhenNothingWasExamined(t *testing.T) {
	for _, c := range []struct {
		trees []result.Tree
		want  bool
	}{
		{nil, true},
		{[]result.Tree{{file("a", result.Pass)}, {troubled("b", crash)}}, true},
		{[]result.Tree{{skipped("a", "image/png")}}, false},
	} {
		run := sarifRun(t, c.trees, nil)
		if got := at(run, "invocations", 0, "executionSuccessful"); got != c.want || at(run, "results") == nil {
			t.Errorf("%v: got %v", c.trees, run)
		}
	}
}

func TestFileURI(t *testing.T) {
	for path, want := range map[string]string{
		"./src//a.sh":       "src/a.sh",
		"/repo/src/a.sh":    "src/a.sh",
		"../repo/a.sh":      "a.sh",
		"my file#1?%.sh":    "my%20file%231%3F%25.sh",
		"c:é\n[x]":          "c%3A%C3%A9%0A%5Bx%5D",
		"../other/a b":      "file:///other/a%20b",
		"/repository/a.txt": "file:///repository/a.txt",
	} {
		if got := fileURI("/repo", path); got != want {
			t.Errorf("fileURI(%q) = %q, want %q", path, got, want)
		}
	}
}

func TestFingerprintsDifferAndOutliveEdits(t *testing.T) {
	prints := func(shift int) (all []string) {
		f := finding("x:a", "high", 1+shift)
		trees := []result.Tree{
			{file("a.sh", result.Block, f, f)},
			{file("b.zip", result.Block), file("b.zip!a.sh", result.Block, f), file("b.zip!a.sh", result.Block, f)},
		}
		trees[0][0].Digest = fmt.Sprint("sha256:", shift)
		for _, r := range at(sarifRun(t, trees, nil), "results").([]any) {
			all = append(all, at(r, "partialFingerprints", "friskFinding/v1").(string))
		}
		return slices.Compact(slices.Sorted(slices.Values(all)))
	}
	if before, after := prints(0), prints(10); len(before) != 4 || !slices.Equal(before, after) {
		t.Errorf("before %q, after %q", before, after)
	}
}

func TestSARIFKeepsTheWorstWithinGitHubsLimit(t *testing.T) {
	mild := slices.Repeat([]result.Finding{finding("x:mild", "low", 1)}, maxResults+1)
	text, _ := scanReport(t, Options{Format: "sarif"}, []result.Tree{
		{file("noisy", result.Warn, mild...)},
		{troubled("broken", slices.Repeat([]result.Problem{crash}, maxNotifications+3)...)},
		{file("last", result.Block, finding("x:worst", "critical", 1))},
	}, nil)
	if got := strings.Count(text, `"ruleId"`); got != 25_000 {
		t.Errorf("%d results", got)
	}
	for _, want := range []string{`"ruleId":"x:worst"`, "Left out 2 findings", "Left out 3 problems"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q", want)
		}
	}
}

func TestSARIFTextIsLiteralBoundedAndNeverEmpty(t *testing.T) {
	if got, want := message(`[click\](https://example.com) {0}`).Text, `\[click\\\](https://example.com) {{0}}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	long := strings.Repeat("{é", 2000)
	run := sarifRun(t, []result.Tree{{file("a", result.Block,
		result.Finding{ID: long + "1", Title: long, Description: long}, result.Finding{ID: long + "2"}, result.Finding{Plugin: "x"},
	)}}, nil)
	rules := at(run, "tool", "driver", "rules").([]any)
	if len(rules) != 3 {
		t.Fatalf("%d rules", len(rules))
	}
	for _, rule := range rules {
		if id := at(rule, "id").(string); id == "" || len(id) > 255 {
			t.Errorf("id %q", id)
		}
		for _, key := range []string{"shortDescription", "fullDescription"} {
			if text := at(rule, key, "text").(string); text == "" || len(text) > 1024 || strings.Count(text, "{")%2 != 0 {
				t.Errorf("%s %q", key, text)
			}
		}
	}
}

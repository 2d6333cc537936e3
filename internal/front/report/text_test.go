package report

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/protocol"
)

const mixedText = `BLOCK  out/app.zip
  └ BLOCK  out/app.zip!src.tar
    └ BLOCK  out/app.zip!src.tar!run.sh
        critical  Found reverse-shell
                  script:reverse-shell at line 7
                  Why it matters.
  └ INCOMPLETE  out/app.zip!secret
      problem   encrypted (archive partial)

INCOMPLETE  locked
  problem   permission denied (read)

INCOMPLETE  5 files with the same problem
  problem   killed by SIGSEGV (yara crash)
            z0.bin
            z1.bin
            z2.bin
            and 2 more; --verbose lists them

WARN  install.sh
  medium    Found runs-download
            script:runs-download at line 9
            Why it matters.
  low       Found no-tls
            script:no-tls at line 3
            Why it matters.

PASS  accepted.pem
  ignored   Found test-key (critical)
            yara:test-key at line 2

Engines
  archive  1.0
  clamav   off: no database; install clamav-freshclam
  script   1 rule
           note      built-in rules only
  yara     4.2, 5,911 rules, data 40 days old
           warning   stale data misses new threats; update it
           problem   bad.yar:3: syntax error (yara partial)
  not needed: feeds
  ran without the sandbox: script

Skipped 1 link leading out of the folder or nowhere; see --follow-links.
Skipped 1 special file (FIFO, socket or device).
Skipped 1 file that no detector takes: 1 image/png.
BLOCK  17 files (4 unpacked): 3 block, 7 incomplete, 1 warn, 3 pass, 3 skipped; 1 finding ignored; problems in yara
`

func TestScanText(t *testing.T) {
	trees, plugins := mixed()
	text, _ := scanReport(t, Options{}, trees, plugins)
	if diff := cmp.Diff(mixedText, text); diff != "" {
		t.Error(diff)
	}
	colored, _ := scanReport(t, Options{Color: true}, trees, plugins)
	contains(t, colored, "\x1b[1;31mBLOCK\x1b[0m")
	if diff := cmp.Diff(mixedText, regexp.MustCompile("\x1b\\[[0-9;]+m").ReplaceAllString(colored, "")); diff != "" {
		t.Errorf("colour changed the words:\n%s", diff)
	}
}

func TestVerboseListsEveryFile(t *testing.T) {
	trees, plugins := mixed()
	text, _ := scanReport(t, Options{Verbose: true}, trees, plugins)
	for _, tree := range trees {
		for _, a := range tree {
			contains(t, text, strings.ToUpper(string(a.Verdict))+"  "+a.Path+"\n")
		}
	}
	contains(t, text, "text/plain, 812 B; examined by yara; sha256:abab", "image/png, 812 B; not examined")
}

func TestShortReports(t *testing.T) {
	for _, c := range []struct {
		name    string
		trees   []result.Tree
		verdict result.Verdict
		want    string
	}{
		{"clean", []result.Tree{{file("a", result.Pass)}}, result.Pass, "PASS  1 file: 1 pass\n"},
		{"no files", nil, result.Pass, "PASS  0 files\n"},
		{"nothing examined", []result.Tree{{skipped("a", "image/png")}}, result.Incomplete,
			"Skipped 1 file that no detector takes: 1 image/png.\n" + nothingExamined + "\nINCOMPLETE  1 file: 1 skipped\n"},
		{"incomplete without a problem", []result.Tree{{file("a", result.Incomplete)}}, result.Incomplete,
			"INCOMPLETE  a\n\nINCOMPLETE  1 file: 1 incomplete\n"},
		{"one file repeats a problem", []result.Tree{{troubled("a", crash, crash, crash, crash)}}, result.Incomplete,
			"INCOMPLETE  a\n" + strings.Repeat("  problem   killed by SIGSEGV (yara crash)\n", 4) + "\nINCOMPLETE  1 file: 1 incomplete\n"},
	} {
		if text, verdict := scanReport(t, Options{}, c.trees, nil); text != c.want || verdict != c.verdict {
			t.Errorf("%s: got %s:\n%s", c.name, verdict, text)
		}
	}
}

func TestSharedProblemHidesNoFindingAndNoOtherProblem(t *testing.T) {
	tree := result.Tree{file("big.zip", result.Block)}
	for i := range 1000 {
		tree = append(tree, troubled(fmt.Sprint("big.zip!", i), crash))
	}
	found := file("big.zip!found", result.Block, finding("script:wipe", "high", 1))
	found.Problems = []result.Problem{crash}
	tree = append(tree, found, troubled("big.zip!slow", crash, result.Problem{Kind: result.KindTimeout, Message: "too slow"}))
	text, _ := scanReport(t, Options{}, []result.Tree{tree}, nil)
	contains(t, text, "1,002 files with the same problem", "script:wipe", "big.zip!slow", "too slow")
	if lines := strings.Count(text, "\n"); lines > 25 {
		t.Errorf("%d lines:\n%s", lines, text)
	}
}

func TestWorstFindingComesFirstAmongBlocks(t *testing.T) {
	text, _ := scanReport(t, Options{}, []result.Tree{
		{file("a", result.Block, finding("x:a", "high", 0))},
		{file("b", result.Block), file("b!c", result.Block, finding("x:b", "CRITICAL", 0))},
	}, nil)
	if !strings.HasPrefix(text, "BLOCK  b\n") {
		t.Error(text)
	}
}

func TestPlaces(t *testing.T) {
	for want, locations := range map[string][]protocol.Location{
		"":                                  {{}},
		"offset 12, line 3":                 {{Offset: 12}, {Offset: 40, Line: 3}, {Offset: 44, Line: 3}},
		"line 1, line 2, line 3 and 2 more": {{Line: 1}, {Line: 2}, {Line: 3}, {Line: 4}, {Line: 5}},
	} {
		if got := places(locations); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func indicators() []result.Indicator {
	return []result.Indicator{
		{Input: "192.0.2.1", Type: "ip", Value: "192.0.2.1", Verdict: result.Pass},
		{Input: "what?", Verdict: result.Incomplete, Problems: []result.Problem{{Kind: result.KindRead, Message: "not an indicator"}}},
		{Input: "cdn.bad[.]test", Type: "domain", Value: "cdn.bad.test", Verdict: result.Block, Matches: []result.Match{{
			Plugin: "feeds", Match: protocol.Match{
				IndicatorType: "domain", IndicatorValue: "bad.test", Source: "team-list",
				Confidence: "high", LastSeen: "2026-01-02T03:04:05Z", Tags: []string{"c2", "loader"},
			},
		}}},
	}
}

func TestLookupText(t *testing.T) {
	const want = `BLOCK  cdn.bad[.]test
  match     team-list lists domain bad.test
            confidence high; last seen 2026-01-02T03:04:05Z; tags c2, loader; from feeds

INCOMPLETE  what?
  problem   not an indicator (read)

no match  192.0.2.1

Engines  feeds (12 rules)

BLOCK  3 values: 1 listed, 1 incomplete, 1 not listed
`
	text, _ := lookupReport(t, Options{}, indicators(), []result.Plugin{{ID: "feeds", State: result.Ready, Sandboxed: true, RulesLoaded: 12}})
	if diff := cmp.Diff(want, text); diff != "" {
		t.Error(diff)
	}
}

func TestFailedLookupsNeverSayNoMatch(t *testing.T) {
	var values []result.Indicator
	for i := range 50 {
		values = append(values, result.Indicator{Input: fmt.Sprint("192.0.2.", i), Verdict: result.Incomplete, Problems: []result.Problem{crash}})
	}
	text, verdict := lookupReport(t, Options{}, values, nil)
	contains(t, text, "50 values with the same problem")
	if verdict != result.Incomplete || strings.Contains(text, "no match") || strings.Contains(text, "192.0.2.9") {
		t.Errorf("%s:\n%s", verdict, text)
	}
}

func TestAge(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)
	for dataTime, want := range map[string]string{
		"":                          "",
		"last week":                 "",
		"2026-03-10T12:05:00Z":      "under a minute",
		"2026-03-10T11:59:00Z":      "1 minute",
		"2026-03-10T12:00:00+02:00": "2 hours",
		"2026-03-07T11:00:00.5Z":    "3 days",
		"2025-03-10T12:00:00Z":      "365 days",
		"2020-01-01T00:00:00Z":      "6 years",
	} {
		if got := Age(dataTime, now); got != want {
			t.Errorf("Age(%q) = %q, want %q", dataTime, got, want)
		}
	}
}

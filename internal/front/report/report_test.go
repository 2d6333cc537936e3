package report

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/safetext"
	"github.com/frisk/frisk/protocol"
)

func file(path string, verdict result.Verdict, findings ...result.Finding) result.Artifact {
	a := result.Artifact{
		Path: path, Digest: "sha256:" + strings.Repeat("ab", 32), Size: 812, ContentType: "text/plain",
		Depth: strings.Count(path, "!"), Verdict: verdict, Findings: findings,
	}
	if verdict != result.Skipped {
		a.ExaminedBy = []string{"yara"}
	}
	return a
}

func finding(id string, severity protocol.Severity, line int) result.Finding {
	plugin, name, _ := strings.Cut(id, ":")
	return result.Finding{
		Plugin: plugin, ID: id, Severity: severity, Title: "Found " + name, Description: "Why it matters.",
		Locations: []protocol.Location{{Line: line}},
	}
}

func troubled(path string, problems ...result.Problem) result.Artifact {
	a := file(path, result.Incomplete)
	a.Problems = problems
	return a
}

func skipped(path, contentType string) result.Artifact {
	a := file(path, result.Skipped)
	a.ContentType = contentType
	return a
}

var crash = result.Problem{Plugin: "yara", Kind: result.KindCrash, Message: "killed by SIGSEGV"}

// mixed is a scan with something of every kind.
func mixed() ([]result.Tree, []result.Plugin) {
	accepted := finding("yara:test-key", "critical", 2)
	accepted.Ignored = true
	trees := []result.Tree{
		{file("accepted.pem", result.Pass, accepted)},
		{file("clean.txt", result.Pass)},
		{file("install.sh", result.Warn, finding("script:no-tls", "low", 3), finding("script:runs-download", "medium", 9))},
		{skipped("latest", result.TypeSymlink)},
		{skipped("logo.png", "image/png")},
		{troubled("locked", result.Problem{Kind: result.KindRead, Message: "permission denied"})},
		{
			file("out/app.zip", result.Block),
			file("out/app.zip!README", result.Pass),
			troubled("out/app.zip!secret", result.Problem{Plugin: "archive", Kind: result.KindPartial, Message: "encrypted"}),
			file("out/app.zip!src.tar", result.Block),
			file("out/app.zip!src.tar!run.sh", result.Block, finding("script:reverse-shell", "critical", 7)),
		},
		{skipped("pipe", result.TypeSpecial)},
	}
	for i := range 5 {
		trees = append(trees, result.Tree{troubled(fmt.Sprintf("z%d.bin", i), crash)})
	}
	return trees, []result.Plugin{
		{ID: "archive", State: result.Ready, Version: "1.0", Sandboxed: true},
		{ID: "clamav", State: result.Off, Reason: "no database; install clamav-freshclam"},
		{ID: "feeds", State: result.Unused},
		{ID: "script", State: result.Ready, RulesLoaded: 1, Notes: []string{"built-in rules only"}},
		{
			ID: "yara", State: result.Ready, Version: "4.2", Sandboxed: true, RulesLoaded: 5911, Stale: true,
			DataTime: time.Now().Add(-(40*24 + 1) * time.Hour).Format(time.RFC3339),
			Problems: []result.Problem{{Plugin: "yara", Kind: result.KindPartial, Message: "bad.yar:3: syntax error"}},
		},
	}
}

func scanReport(t *testing.T, o Options, trees []result.Tree, plugins []result.Plugin) (string, result.Verdict) {
	t.Helper()
	var out strings.Builder
	return render(t, &out, NewScan(&out, o), trees, plugins)
}

func lookupReport(t *testing.T, o Options, values []result.Indicator, plugins []result.Plugin) (string, result.Verdict) {
	t.Helper()
	var out strings.Builder
	return render(t, &out, NewLookup(&out, o), values, plugins)
}

type reporter[T any] interface {
	Add(T) error
	Finish(result.Closing) (result.Verdict, error)
}

func render[T any](t *testing.T, out *strings.Builder, r reporter[T], items []T, plugins []result.Plugin) (string, result.Verdict) {
	t.Helper()
	if out.Len() > 0 {
		t.Fatalf("wrote %q before the first Add", out)
	}
	for _, item := range items {
		if err := r.Add(item); err != nil {
			t.Fatal(err)
		}
	}
	verdict, err := r.Finish(result.Closing{Plugins: plugins})
	if err != nil {
		t.Fatal(err)
	}
	return out.String(), verdict
}

func decode[T any](t *testing.T, text string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return v
}

type scanDocument struct {
	Schema    int               `json:"schema"`
	Verdict   result.Verdict    `json:"verdict"`
	Artifacts []result.Artifact `json:"artifacts"`
	Plugins   []result.Plugin   `json:"plugins"`
	Summary   result.Summary    `json:"summary"`
}

func TestJSONHoldsEverythingInOrder(t *testing.T) {
	trees, plugins := mixed()
	want := scanDocument{
		Schema: 1, Verdict: result.Block, Plugins: plugins,
		Summary: result.Summary{Artifacts: 17, Pass: 3, Warn: 1, Block: 3, Incomplete: 7, Skipped: 3},
	}
	for _, tree := range trees {
		want.Artifacts = append(want.Artifacts, tree...)
	}
	text, _ := scanReport(t, Options{Format: "json"}, trees, plugins)
	if diff := cmp.Diff(want, decode[scanDocument](t, text), cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
	if rest := strings.ReplaceAll(text, `"parent_digest":null`, ""); strings.Contains(rest, "null") {
		t.Errorf("a list is null:\n%s", text)
	}
}

func TestJSONSortsPluginsMetadataAndKeepsItsContent(t *testing.T) {
	a := file("a", result.Pass)
	a.Metadata = map[string]stdjson.RawMessage{}
	for _, id := range strings.Split("edcba", "") {
		a.Metadata[id] = stdjson.RawMessage("1")
	}
	a.Metadata["f"] = stdjson.RawMessage("{\"z\": 12345678901234567890,\n \"a\": 1.50}")
	text, _ := scanReport(t, Options{Format: "json"}, []result.Tree{{a}}, nil)
	contains(t, text, `"metadata":{"a":1,"b":1,"c":1,"d":1,"e":1,"f":{"z":12345678901234567890,"a":1.50}}`)
}

func TestEmptyJSON(t *testing.T) {
	text, _ := scanReport(t, Options{Format: "json"}, nil, nil)
	contains(t, strings.ReplaceAll(text, "\n", ""), `{"schema":1,"artifacts":[],"plugins":[],"summary":{"artifacts":0,`)
	text, _ = lookupReport(t, Options{Format: "json"}, nil, nil)
	contains(t, strings.ReplaceAll(text, "\n", ""), `{"schema":1,"indicators":[],"plugins":[],"verdict":"pass"}`)
}

func TestLookupJSONKeepsTheOrderGiven(t *testing.T) {
	text, _ := lookupReport(t, Options{Format: "json"}, indicators(), nil)
	got := decode[struct {
		Verdict    result.Verdict     `json:"verdict"`
		Indicators []result.Indicator `json:"indicators"`
	}](t, text)
	if diff := cmp.Diff(indicators(), got.Indicators, cmpopts.EquateEmpty()); diff != "" || got.Verdict != result.Block {
		t.Errorf("verdict %s\n%s", got.Verdict, diff)
	}
	contains(t, text, `"matches":[{"plugin":"feeds","indicator_type":"domain",`, `"matches":[],"problems":[]`)
}

const hostile = "é\x1b[2J\r\nFORGED\x7f\u009b\u202e\u2028\U000e0041"

func TestHostileTextStaysText(t *testing.T) {
	problems := []result.Problem{{Plugin: hostile, Kind: hostile, Message: hostile + "\xff"}}
	a := result.Artifact{
		Path: hostile, Digest: hostile, ContentType: hostile, Verdict: result.Block, ExaminedBy: []string{hostile}, Problems: problems,
		Findings: []result.Finding{{Plugin: hostile, ID: hostile, Severity: hostile, Title: hostile, Description: hostile}},
		Metadata: map[string]stdjson.RawMessage{hostile: stdjson.RawMessage("\"\u009b\u202e\"")},
	}
	trees := []result.Tree{{a}, {a}, {a}, {a}, {skipped(hostile, hostile)}}
	plugins := []result.Plugin{{ID: hostile, State: result.Ready, Version: hostile, Reason: hostile, Notes: []string{hostile}, Problems: problems}}
	values := []result.Indicator{{Input: hostile, Verdict: result.Pass}, {
		Input: hostile, Type: hostile, Value: hostile, Verdict: result.Block, Problems: problems,
		Matches: []result.Match{{Plugin: hostile, Match: protocol.Match{
			IndicatorType: hostile, IndicatorValue: hostile, Source: hostile, Confidence: hostile, LastSeen: hostile, Tags: []string{hostile},
		}}},
	}}
	for _, o := range []Options{{}, {Verbose: true}, {Format: "json"}, {Format: "sarif", Version: hostile}} {
		text, _ := scanReport(t, o, trees, plugins)
		if o.Format == "json" && decode[scanDocument](t, text).Artifacts[0].Path != hostile {
			t.Errorf("JSON changed the path:\n%s", text)
		}
		if o.Format != "sarif" {
			more, _ := lookupReport(t, o, values, plugins)
			text += more
		}
		if safetext.Lines(text) != text || strings.Contains(text, "\nFORGED") || !strings.Contains(text, "é") {
			t.Errorf("%+v: %q", o, text)
		}
	}
}

type brokenPipe struct{}

func (brokenPipe) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestWriteErrorsKeepTheVerdict(t *testing.T) {
	for _, format := range Formats() {
		r := NewScan(brokenPipe{}, Options{Format: format})
		_ = r.Add(result.Tree{file("a", result.Block)})
		if verdict, err := r.Finish(result.Closing{}); verdict != result.Block || !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("%s: got %s, %v", format, verdict, err)
		}
	}
	r := NewScan(brokenPipe{}, Options{Format: "json"})
	for range 1000 {
		if r.Add(result.Tree{file("a", result.Pass)}) != nil {
			return
		}
	}
	t.Error("Add never reported the broken pipe")
}

func TestWrongFormats(t *testing.T) {
	var out bytes.Buffer
	_, scanErr := NewScan(&out, Options{Format: "xml"}).Finish(result.Closing{})
	_, lookupErr := NewLookup(&out, Options{Format: "sarif"}).Finish(result.Closing{})
	contains(t, fmt.Sprint(scanErr, lookupErr), `"xml"; use one of: text, json, sarif`, "use text or json")
	if out.Len() > 0 {
		t.Errorf("wrote %q", &out)
	}
}

// BenchmarkScan reports a mostly clean tree, and the heap held before Finish.
func BenchmarkScan(b *testing.B) {
	clean := file("src/some/folder/file.c", result.Pass)
	clean.Metadata = map[string]stdjson.RawMessage{"yara": stdjson.RawMessage(`{"analysis_time_ms":2}`)}
	found := file("src/some/folder/run.sh", result.Warn, finding("script:no-tls", "low", 3))
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / 1024
	}
	for _, format := range Formats() {
		for _, size := range []int{10_000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", format, size), func(b *testing.B) {
				fill := func() *Scan {
					r := NewScan(io.Discard, Options{Format: format})
					for i := range size {
						a := clean
						if i < 100 {
							a = found
						}
						_ = r.Add(result.Tree{a})
					}
					return r
				}
				for b.Loop() {
					if _, err := fill().Finish(result.Closing{}); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*size), "ns/artifact")
				r := fill()
				held := heap()
				runtime.KeepAlive(r)
				b.ReportMetric(held-heap(), "KiB-held")
			})
		}
	}
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

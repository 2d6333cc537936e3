package report

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/testenv/faulty"
	"github.com/frisk/frisk/protocol"
)

const markup = `</script></pre><img src=x onerror="document.title='owned'"><!--`

// largePage has 100,000 clean files, and markup wherever a file or a plugin can put text.
func largePage(t testing.TB) (url string) {
	var out bytes.Buffer
	r := NewScan(&out, Options{Format: "html"})
	for i := range 100_000 {
		faulty.Check(t, r.Add(result.Tree{{Path: fmt.Sprintf("src/%d/file-%d.txt", i%500, i), Verdict: result.Pass}}))
	}
	hostile := result.Finding{
		Plugin: "p", ID: markup, Severity: protocol.SeverityHigh, Title: markup + "\u202e", Description: markup,
		Locations: []protocol.Location{{Line: 1, Evidence: markup}},
	}
	flaw := result.Finding{
		Plugin: "package", ID: "package:GHSA-1", Severity: protocol.SeverityLow, Title: "It leaks",
		Package:  &protocol.Package{Ecosystem: "npm", Name: "leaky", Version: markup},
		Advisory: &protocol.Advisory{ID: "GHSA-1", Upgrade: "2.0", URL: "javascript:alert(1)"},
	}
	faulty.Check(t, r.Add(result.Tree{
		{Path: "app.zip", Verdict: result.Block, Problems: []result.Problem{{Cause: protocol.CauseEncrypted, Message: markup}}},
		{Path: "app.zip!" + strings.Repeat("w", 300) + markup, Depth: 1, Verdict: result.Block, Findings: []result.Finding{hostile, flaw}},
	}))
	closing := result.Closing{Plugins: []result.Plugin{{ID: "p", State: result.Off, Reason: markup, Notes: []string{markup}}}, Waivers: [][]string{{markup}}}
	closing.Notes = []string{markup}
	_, err := r.Finish(closing)
	faulty.Check(t, err)
	return "file://" + faulty.Write(t, t.TempDir(), "report.html", out.String())
}

func TestPageInChromium(t *testing.T) {
	b := newBrowser(t)
	b.send("POST", "/url", object{"url": largePage(t)})
	text := func(selector string) string {
		return b.eval(`document.querySelector("` + selector + `").innerText`).(string)
	}
	faulty.Says(t, text("header"), "BLOCK", "100,002 files", "Review or remove: "+markup+`\u202e`, "upgrade to 2.0", "1 problem with encrypted")
	faulty.Says(t, text("#findings"), markup)
	faulty.Says(t, text("#packages"), "leaky "+markup)
	faulty.Says(t, text("#files"), "app.zip", "100,000 files")
	faulty.Says(t, text("#problems"), markup)
	for expression, want := range map[string]any{
		`document.title`: "block - frisk report",
		`document.querySelectorAll("img, a, #plain").length`:   0.0,
		`performance.getEntriesByType("resource").length`:      0.0,
		`document.querySelectorAll("#lists *").length < 2_000`: true,
	} {
		if got := b.eval(expression); got != want {
			t.Errorf("%s is %v", expression, got)
		}
	}

	// By keyboard alone: filter, and open what is left.
	b.press("/file-99999")
	b.await(`document.querySelector("#status").value == "0 findings, 0 problems, 1 file"`)
	faulty.Says(t, text("#files"), "src/499/", "file-99999.txt")
	b.press(tab + tab + tab + enter)
	b.await(`!document.querySelector("#files").innerText.includes("file-99999")`)

	b.send("POST", "/refresh", object{})
	light := b.eval(`getComputedStyle(document.body).backgroundColor`)
	b.devTools("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": "dark"}}})
	if dark := b.eval(`getComputedStyle(document.body).backgroundColor`); dark == light {
		t.Errorf("light and dark are both %v", dark)
	}
	b.devTools("Emulation.setDeviceMetricsOverride", object{"width": 360, "height": 740, "deviceScaleFactor": 2, "mobile": true})
	if width := b.eval(`document.documentElement.scrollWidth`); width != 360.0 {
		t.Errorf("on a phone the page is %v wide", width)
	}
	if log := b.send("POST", "/se/log", object{"type": "browser"}).([]any); len(log) > 0 {
		t.Errorf("the console has %v", log)
	}

	b.devTools("Emulation.setScriptExecutionDisabled", object{"value": true})
	b.send("POST", "/refresh", object{})
	faulty.Says(t, text("#plain"), "BLOCK  app.zip", markup)
}

// BenchmarkPage gives the time to open a report of 100,000 files, and to filter it.
func BenchmarkPage(bench *testing.B) {
	b, url := newBrowser(bench), largePage(bench)
	var filtering float64
	for bench.Loop() {
		b.send("POST", "/url", object{"url": url})
		filtering += b.eval(`(start => (byID("query").value = "file-9", draw(), performance.now() - start))(performance.now())`).(float64)
	}
	bench.ReportMetric(filtering/float64(bench.N), "ms/filter")
}

package daemon

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/frisk/frisk/internal/core/result"
)

// Dashboards and alerts depend on these names, labels, types and buckets.
const pinnedMetrics = `# TYPE frisk_blocks_total counter
frisk_blocks_total{plugin="yara"} 1
# TYPE frisk_last_reload_failed gauge
frisk_last_reload_failed 1
# TYPE frisk_lookups_total counter
frisk_lookups_total{verdict="block"} 0
frisk_lookups_total{verdict="incomplete"} 0
frisk_lookups_total{verdict="pass"} 0
frisk_lookups_total{verdict="warn"} 1
# TYPE frisk_problems_total counter
frisk_problems_total{plugin="archive",cause="encrypted"} 1
# TYPE frisk_quarantine_failures_total counter
frisk_quarantine_failures_total 0
# TYPE frisk_refused_total counter
frisk_refused_total{front="http",reason="too_large"} 1
# TYPE frisk_reloads_total counter
frisk_reloads_total{result="failed"} 1
frisk_reloads_total{result="ok"} 2
# TYPE frisk_scan_duration_seconds histogram
frisk_scan_duration_seconds_bucket{le="0.001"} 0
frisk_scan_duration_seconds_bucket{le="0.005"} 0
frisk_scan_duration_seconds_bucket{le="0.025"} 0
frisk_scan_duration_seconds_bucket{le="0.1"} 0
frisk_scan_duration_seconds_bucket{le="0.5"} 1
frisk_scan_duration_seconds_bucket{le="2.5"} 1
frisk_scan_duration_seconds_bucket{le="10"} 1
frisk_scan_duration_seconds_bucket{le="60"} 1
frisk_scan_duration_seconds_bucket{le="+Inf"} 2
frisk_scan_duration_seconds_sum 120.5
frisk_scan_duration_seconds_count 2
# TYPE frisk_scanned_bytes_total counter
frisk_scanned_bytes_total 5000000007
# TYPE frisk_scans_total counter
frisk_scans_total{front="clamd",verdict="block"} 0
frisk_scans_total{front="clamd",verdict="incomplete"} 0
frisk_scans_total{front="clamd",verdict="pass"} 1
frisk_scans_total{front="clamd",verdict="warn"} 0
frisk_scans_total{front="http",verdict="block"} 1
frisk_scans_total{front="http",verdict="incomplete"} 0
frisk_scans_total{front="http",verdict="pass"} 0
frisk_scans_total{front="http",verdict="warn"} 0
# TYPE frisk_plugin_problems gauge
frisk_plugin_problems{plugin="my-av.2"} 2
frisk_plugin_problems{plugin="yara"} 0
# TYPE frisk_plugin_rules gauge
frisk_plugin_rules{plugin="my-av.2"} 0
frisk_plugin_rules{plugin="yara"} 8000000
# TYPE frisk_plugin_stale gauge
frisk_plugin_stale{plugin="my-av.2"} 1
frisk_plugin_stale{plugin="yara"} 0
# TYPE frisk_plugin_up gauge
frisk_plugin_up{plugin="my-av.2"} 0
frisk_plugin_up{plugin="yara"} 1
# TYPE frisk_quarantine_bytes gauge
frisk_quarantine_bytes 0
# TYPE frisk_requests_in_hand gauge
frisk_requests_in_hand 1
# TYPE frisk_requests_limit gauge
frisk_requests_limit 3
# TYPE frisk_scans_running gauge
frisk_scans_running 0
# TYPE go_goroutines gauge
go_goroutines N
# TYPE go_memstats_heap_alloc_bytes gauge
go_memstats_heap_alloc_bytes N
`

func TestMetricsKeepTheirNames(t *testing.T) {
	d := &Daemon{Config: Config{Queue: 3}, line: newLine(3), metrics: newMetrics()}
	d.line.places <- struct{}{}
	locked := Problem{Problem: result.Problem{Plugin: "archive", Cause: "encrypted"}}
	d.metrics.scanned(HTTP, &Scanned{
		Verdict: result.Block, Tree: result.Tree{{Size: 5e9}}, Findings: []result.Finding{{Plugin: "yara"}}, Problems: []Problem{locked, locked},
	}, 500*time.Millisecond)
	d.metrics.scanned(Clamd, &Scanned{Verdict: result.Pass, Tree: result.Tree{{Size: 7}}}, 2*time.Minute)
	d.metrics.lookedUp(result.Warn)
	d.metrics.refused(HTTP, "too_large")
	for _, ok := range []bool{true, true, false} {
		d.metrics.reloaded(ok)
	}
	d.metricsWith([]result.Plugin{{ID: "removed"}})
	page := string(d.metricsWith([]result.Plugin{
		{ID: "yara", State: result.Ready, RulesLoaded: 8e6},
		{ID: "my-av.2", State: result.Failed, Stale: true, Problems: make([]result.Problem, 2)},
	}))

	page = regexp.MustCompile(`(?m)^(go_\w+) [1-9]\d*$`).ReplaceAllString(page, "$1 N")
	lines := slices.DeleteFunc(strings.Split(page, "\n"), func(line string) bool { return strings.HasPrefix(line, "# HELP ") })
	if diff := cmp.Diff(strings.Split(pinnedMetrics, "\n"), lines); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

package daemon

import (
	"bytes"
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"time"

	prom "github.com/VictoriaMetrics/metrics"

	"github.com/frisk/frisk/internal/core/result"
)

// Series with labels are named by format. The values are constants and plugin
// ids, which %q quotes as Prometheus does.
const (
	scansSeries   = "frisk_scans_total{front=%q,verdict=%q}"
	lookupsSeries = "frisk_lookups_total{verdict=%q}"
	refusedSeries = "frisk_refused_total{front=%q,reason=%q}"
	// These two count the top-level files that had any.
	problemsSeries = "frisk_problems_total{plugin=%q,cause=%q}"
	findingsSeries = "frisk_blocks_total{plugin=%q}"
)

// metrics holds what is counted as it happens.
type metrics struct {
	set                           *prom.Set
	bytes, reloads, failedReloads *prom.Counter
	quarantineFailures            *prom.Counter
	seconds                       *prom.PrometheusHistogram
	lastReloadFailed              *prom.Gauge
}

func newMetrics() metrics {
	prom.ExposeMetadata(true) // the TYPE lines
	set := prom.NewSet()
	// A series that starts at 0 shows its first event in a rate.
	for _, verdict := range []result.Verdict{result.Pass, result.Warn, result.Incomplete, result.Block} {
		set.NewCounter(fmt.Sprintf(scansSeries, Clamd, verdict))
		set.NewCounter(fmt.Sprintf(scansSeries, HTTP, verdict))
		set.NewCounter(fmt.Sprintf(lookupsSeries, verdict))
	}
	return metrics{
		set:                set,
		bytes:              set.NewCounter("frisk_scanned_bytes_total"),
		seconds:            set.NewPrometheusHistogramExt("frisk_scan_duration_seconds", []float64{0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60}),
		quarantineFailures: set.NewCounter("frisk_quarantine_failures_total"),
		reloads:            set.NewCounter(`frisk_reloads_total{result="ok"}`),
		failedReloads:      set.NewCounter(`frisk_reloads_total{result="failed"}`),
		lastReloadFailed:   set.NewGauge("frisk_last_reload_failed", nil),
	}
}

func (m *metrics) scanned(front Front, s *Scanned, took time.Duration) {
	series := map[string]bool{fmt.Sprintf(scansSeries, front, s.Verdict): true}
	for _, p := range s.Problems {
		series[fmt.Sprintf(problemsSeries, cmp.Or(p.Plugin, "host"), p.Cause)] = true
	}
	for _, f := range s.Findings {
		series[fmt.Sprintf(findingsSeries, f.Plugin)] = true
	}
	for name := range series {
		m.set.GetOrCreateCounter(name).Inc()
	}
	m.bytes.AddInt64(s.Tree[0].Size)
	m.seconds.Update(took.Seconds())
}

func (m *metrics) lookedUp(verdict result.Verdict) {
	m.set.GetOrCreateCounter(fmt.Sprintf(lookupsSeries, verdict)).Inc()
}

func (m *metrics) refused(front Front, reason string) {
	m.set.GetOrCreateCounter(fmt.Sprintf(refusedSeries, front, reason)).Inc()
}

func (m *metrics) reloaded(ok bool) {
	m.lastReloadFailed.Set(float64(oneIf(!ok)))
	if ok {
		m.reloads.Inc()
	} else {
		m.failedReloads.Inc()
	}
}

// Metrics returns the service's figures in the Prometheus text format.
func (d *Daemon) Metrics() []byte { return d.metricsWith(d.Plugins()) }

func (d *Daemon) metricsWith(plugins []result.Plugin) []byte {
	// These gauges are made anew, as a reload may remove a plugin.
	now := prom.NewSet()
	gauge := func(name string, value int) { now.GetOrCreateGauge(name, nil).Set(float64(value)) }
	gauge("frisk_requests_in_hand", d.line.inFlight())
	gauge("frisk_requests_limit", d.Queue)
	gauge("frisk_quarantine_bytes", int(d.Quarantine.Bytes()))
	gauge("frisk_scans_running", len(d.slots))
	for _, p := range plugins {
		labels := fmt.Sprintf("{plugin=%q}", p.ID)
		gauge("frisk_plugin_up"+labels, oneIf(p.State == result.Ready))
		gauge("frisk_plugin_rules"+labels, p.RulesLoaded)
		gauge("frisk_plugin_problems"+labels, len(slices.DeleteFunc(p.Problems, func(p result.Problem) bool { return !result.IsOpen(p) })))
		gauge("frisk_plugin_stale"+labels, oneIf(p.Stale))
		if made, err := time.Parse(time.RFC3339, p.DataTime); err == nil {
			gauge("frisk_plugin_data_timestamp_seconds"+labels, int(made.Unix()))
		}
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	gauge("go_memstats_heap_alloc_bytes", int(memory.HeapAlloc))
	gauge("go_goroutines", runtime.NumGoroutine())

	var page bytes.Buffer
	d.metrics.set.WritePrometheus(&page)
	now.WritePrometheus(&page)
	return page.Bytes()
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

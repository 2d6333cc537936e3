package report

import (
	"bufio"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/frisk/frisk/internal/core/result"
)

const (
	// GitHub refuses a whole file that has more results, or more rules.
	maxResults = 25_000
	// Notifications count towards its limit on a file's size.
	maxNotifications = 5_000
)

// sarif keeps the worst maxResults findings and writes them at the end. Written
// as they came, a flood of mild ones could crowd out a critical one.
type sarif struct {
	*jsonWriter
	version string
	workDir string

	alerts        [mostUrgent + 1][]alert // by urgency
	found         int
	notifications []sarifNotification
	problems      int
	examined      bool
}

func newSARIF(out *bufio.Writer, version string) *sarif {
	workDir, _ := os.Getwd() // without one, paths stay as they were given
	return &sarif{jsonWriter: newJSONWriter(out), version: version, workDir: workDir}
}

func (s *sarif) add(tree result.Tree) error {
	var file *outerFile
	tree = innermost(tree)
	for i := range tree {
		a := &tree[i]
		s.examined = s.examined || len(a.ExaminedBy) > 0
		if file == nil && len(a.Findings)+len(a.Problems) > 0 {
			file = newOuterFile(s.workDir, tree[0].Path)
		}
		for j := range a.Findings {
			s.keep(file.alert(a, &a.Findings[j]))
		}
		for _, problem := range a.Problems {
			if s.problems++; s.problems <= maxNotifications {
				n := notification(problemLevel(problem), "%s was not fully examined: %s", a.Path, describe(problem))
				n.Locations = location(file.uri, 0)
				s.notifications = append(s.notifications, n)
			}
		}
	}
	return nil
}

// keep adds an alert and, past the limit, drops the latest of the mildest.
func (s *sarif) keep(a alert) {
	level := result.Urgency(&a.finding)
	s.alerts[level] = append(s.alerts[level], a)
	if s.found++; s.found <= maxResults {
		return
	}
	for level, list := range s.alerts {
		if len(list) > 0 {
			s.alerts[level] = slices.Delete(list, len(list)-1, len(list))
			return
		}
	}
}

func (s *sarif) finish(o outcome) error {
	s.raw(`{"$schema":"https://json.schemastore.org/sarif-2.1.0.json","version":"2.1.0","runs":[{"results":[`)
	driver := sarifDriver{Name: "frisk", Version: s.version, InformationURI: "https://github.com/frisk/frisk"}
	ruleIndex := map[string]int{}
	written := 0
	// The worst come first, so each rule takes the severity of its worst finding.
	for _, list := range slices.Backward(s.alerts[:]) {
		for i := range list {
			r := list[i].result()
			if _, known := ruleIndex[r.RuleID]; !known {
				ruleIndex[r.RuleID] = len(driver.Rules)
				driver.Rules = append(driver.Rules, list[i].rule())
			}
			r.RuleIndex = ruleIndex[r.RuleID]
			s.item(written, r)
			written++
		}
	}
	s.value("\n"+`],"tool":{"driver":`, driver)
	s.value("},\n"+`"invocations":[`, s.invocation(o))
	s.value("],\n"+`"properties":`, map[string]any{"verdict": o.verdict, "summary": o.summary, "plugins": o.Plugins, "record": o.Record})
	s.raw("}]}\n")
	return s.err
}

func (s *sarif) invocation(o outcome) sarifInvocation {
	var notes []sarifNotification
	// GitHub takes no results from a failed run. That is right only when nothing
	// was examined, where an empty list would close every open alert.
	failed := o.verdict == result.Incomplete && !s.examined && s.found == 0
	if failed {
		notes = append(notes, notification("error", "%s", nothingExamined))
	}
	for _, p := range o.Plugins {
		for _, problem := range p.Problems {
			notes = append(notes, notification(problemLevel(problem), "Plugin %s had a problem: %s", p.ID, describe(problem)))
		}
		if p.State == result.Off {
			notes = append(notes, notification("note", "Plugin %s is off: %s", p.ID, p.Reason))
		}
		if p.State == result.Ready && !p.Sandboxed {
			notes = append(notes, notification("warning", "Plugin %s ran without the sandbox.", p.ID))
		}
		if len(p.Reach) > 0 {
			notes = append(notes, notification("note", "Plugin %s can reach %s.", p.ID, strings.Join(p.Reach, ", ")))
		}
		if p.Stale {
			notes = append(notes, notification("warning", "Plugin %s has stale data, %s old.", p.ID, Age(p.DataTime, time.Now())))
		}
	}
	for _, note := range o.Notes {
		notes = append(notes, notification("note", "%s", note))
	}
	if over := s.found - maxResults; over > 0 {
		notes = append(notes, notification("warning", "Left out %s, the mildest; --format json has all.", count(over, "finding")))
	}
	if over := s.problems - maxNotifications; over > 0 {
		notes = append(notes, notification("warning", "Left out %s; --format json has all.", count(over, "problem")))
	}
	return sarifInvocation{ExecutionSuccessful: !failed, ExitCode: o.verdict.ExitCode(), Notifications: append(notes, s.notifications...)}
}

func notification(level, format string, args ...any) sarifNotification {
	return sarifNotification{Level: level, Message: message(fmt.Sprintf(format, args...))}
}

func problemLevel(p result.Problem) string {
	if result.IsOpen(p) {
		return "warning"
	}
	return "note"
}

package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/frisk/frisk/internal/testenv/faulty"
)

// notes writes small clean files, and returns their verdicts.
func (f *fleet) notes(folder string, n int) (verdicts []string) {
	for i := range n {
		name := fmt.Sprintf("%s/%05d", folder, i)
		f.write(name, fmt.Sprint("note ", i))
		verdicts = append(verdicts, name+" pass")
	}
	return verdicts
}

func (p *fleetProcess) logged(key string) string {
	return regexp.MustCompile(key + `=(\S+)`).FindStringSubmatch(p.stderr.String())[1]
}

func TestQueueServesAScanFromOneRuleSet(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "-js")
	passing := f.notes("in", 60)
	f.write("old/a.yar", "rule never { condition: false }")
	f.write("new/a.yar", "rule always { condition: true }")
	f.write("copy/b.yar", "rule always { condition: true }")
	faulty.Check(t, os.Chtimes(filepath.Join(f.dir, "old/a.yar"), time.Time{}, time.Now().Add(-time.Hour)))
	workers := map[string]*fleetProcess{}
	for _, rules := range []string{"old", "new", "copy"} {
		workers[rules] = f.worker("--only", "yara", "--rules", "yara="+rules)
	}
	older, newer := workers["old"].logged("rule_set"), workers["new"].logged("rule_set")
	if older == newer || workers["copy"].logged("rule_set") != newer {
		t.Fatal("the sets are", older, newer, workers["copy"].logged("rule_set"))
	}
	scan := f.scan("in")
	scan.verdicts(1, strings.Split(strings.ReplaceAll(strings.Join(passing, ","), "pass", "block"), ",")...)
	scan.expect(1, "the workers differ")
	faulty.Says(t, scan.stdout.String(), `"rule_set":"`+newer+`"`)

	scan = f.scan("--nats-set", older, "in")
	scan.verdicts(0, passing...)
	if n := strings.Count(scan.stdout.String(), `"worker":"`+workers["old"].logged("worker")+`"`); n != len(passing) {
		t.Errorf("%d results name the worker", n)
	}
	f.scan("--nats-set", "absent", "in").expect(2, "no worker has the rule set absent", older, newer)
}

func TestQueueBrokenWorkerStepsOutAndComesBack(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "-js")
	want, run := f.notes("in", 300), filepath.Join(f.dir, "run")
	broken := f.start("/usr/bin/env", "FRISK_RUN_DIR="+run, friskPath, "worker", "--nats", f.url, "--only", "yara", "--jobs", "16")
	broken.await("msg=ready", 1)
	healthy := f.worker("--only", "yara")
	faulty.Check(t, os.Rename(run, run+".gone"))
	f.write("run", "no folder can be made here")
	f.scan("in").verdicts(0, want...)
	broken.await("no place for a run folder", 1)

	healthy.stop(syscall.SIGTERM)
	f.scan("in").expect(2, "has stepped out", "run folder")
	faulty.Check(t, os.Remove(run))
	broken.await("msg=ready", 2)
	f.scan("in").verdicts(0, want...)
}

func TestQueueRetriedJobsLeaveRoomForOthers(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "-js")
	f.hurry()
	want, worker, held := f.heldFiles(), f.gateWorker(), f.scan("--jobs", "3", "in")
	worker.await("saw hold", 3)
	worker.stop(syscall.SIGKILL)
	f.gateWorker().await("saw hold", 1)
	good := f.notes("good", 50)
	f.scan("good").verdicts(0, good...)
	f.openGate()
	held.verdicts(0, want...)
	f.awaitEmpty()
}

func TestQueueWorkerStopsWithinItsTime(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "-js")
	f.write(".config/frisk/config.toml", `stop-timeout = "100ms"`)
	f.write("a", "hold")
	worker, scan := f.gateWorker(), f.scan("a")
	worker.await("saw hold", 1)
	if status := worker.stop(syscall.SIGTERM); status != 0 {
		t.Error("exit status", status)
	}
	f.openGate()
	next := f.gateWorker()
	if scan.verdicts(0, "a pass"); strings.Contains(next.stderr.String(), "unanswered") {
		t.Error("the job was not handed back, and so counted as a death")
	}
}

func TestQueueSendsALargeFileOnceEachWay(t *testing.T) {
	t.Parallel()
	monitor := freeAddress(t)
	f := newFleet(t, "-js", "-c", faulty.Write(t, t.TempDir(), "nats.conf", "http: "+monitor+`
accounts { A { jetstream { max_file: 1GB, max_bytes_required: true }, users: [{user: a}] } }
no_auth_user: a
`))
	content := bulk("large")
	f.write("a", content)
	f.gateWorker()
	f.scan("a").verdicts(0, "a pass")
	f.awaitEmpty()
	var sent int
	page, err := serveRequest(http.DefaultClient, "http://"+monitor, "GET /varz", nil)
	faulty.Check(t, err)
	if _, err := fmt.Sscanf(regexp.MustCompile(`"out_bytes": \d+`).FindString(page), `"out_bytes": %d`, &sent); err != nil || sent < len(content) || sent > len(content)*3/2 {
		t.Errorf("the server sent %d bytes for a file of %d: %v", sent, len(content), err)
	}
}

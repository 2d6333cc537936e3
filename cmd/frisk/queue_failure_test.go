package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/frisk/frisk/internal/testenv/faulty"
)

// heldFiles writes more files than one worker takes, one of them an object, and
// returns the verdicts of a scan that loses none.
func (f *fleet) heldFiles() (verdicts []string) {
	for i := range 9 {
		f.write(fmt.Sprint("in/", i), fmt.Sprint("hold ", i))
		verdicts = append(verdicts, fmt.Sprintf("in/%d pass", i))
	}
	f.write("in/0", bulk("hold"))
	return verdicts
}

func (f *fleet) awaitQueued(n uint64) {
	js := f.jetStream()
	faulty.Await(f.t, "the jobs to be queued", func() bool { return f.state(js, "FRISK_SET_JOBS", ">").Msgs >= n })
}

func TestQueueSurvivesKilledWorker(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "-js")
	f.hurry()
	want, worker, scan := f.heldFiles(), f.gateWorker(), f.scan("in")
	worker.await("saw hold", 3)
	worker.stop(syscall.SIGKILL)
	f.openGate()
	f.gateWorker()
	scan.verdicts(0, want...)
}

func TestQueueSurvivesServerRestart(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, "-js")
			f.hurry()
			want, worker, scan := f.heldFiles(), f.gateWorker(), f.scan("in")
			worker.await("saw hold", 3)
			f.server.stop(signal)
			f.openGate() // so that results are ready while there is no server
			worker.await("saw hold", 4)
			f.startServer()
			scan.verdicts(0, want...)
		})
	}
}

func TestQueueResultsOutlastServer(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "-js")
	want, worker, scan := f.heldFiles(), f.gateWorker(), f.scan("in")
	f.awaitQueued(9)
	faulty.Check(t, scan.cmd.Process.Signal(syscall.SIGSTOP))
	f.openGate()
	worker.await("msg=scanned", 9)
	worker.stop(syscall.SIGTERM) // no one is left to do them again
	f.server.stop(syscall.SIGKILL)
	f.startServer()
	faulty.Check(t, scan.cmd.Process.Signal(syscall.SIGCONT))
	scan.verdicts(0, want...)
}

func TestQueueDropsSecondAnswers(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "-js")
	f.hurry()
	f.write("a", "hold")
	f.write("b", "poison") // keeps the scan open
	worker, scan := f.gateWorker(), f.scan("--nats-wait", "5s", "a", "b")
	worker.await("saw hold", 1)
	worker.await("saw poison", 1)
	js := f.jetStream()
	for subject := range f.state(js, "FRISK_SET_JOBS", ">").Subjects {
		for sequence := range uint64(2) {
			job, err := f.stream(js, "FRISK_SET_JOBS").GetMsg(context.Background(), sequence+1)
			faulty.Check(t, err)
			if strings.HasSuffix(string(job.Data), "hold") {
				_, err = js.Publish(context.Background(), subject, job.Data)
				faulty.Check(t, err)
			}
		}
	}
	f.openGate()
	worker.await("msg=scanned", 2)
	worker.stop(syscall.SIGKILL)
	scan.verdicts(3, "a pass", "b incomplete")
}

func TestQueueGivesUpOnKiller(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "-js")
	f.hurry()
	f.write("in/a", "hold a")
	f.write("in/b", "poison")
	f.write("in/c", "hold c")
	worker, scan := f.gateWorker(), f.scan("in")
	worker.await("saw hold", 2) // its neighbours die with it the first time
	for range 3 {
		worker.await("saw poison", 1)
		worker.stop(syscall.SIGKILL)
		f.openGate()
		worker = f.gateWorker()
	}
	scan.verdicts(3, "in/a pass", "in/b incomplete", "in/c pass")
	faulty.Says(t, scan.stdout.String(), `"crash"`, "3 workers died")
}

func TestQueueEndsWithoutWorkers(t *testing.T) {
	for _, lost := range []string{"worker", "server"} {
		t.Run(lost, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, "-js")
			want, worker, scan := f.heldFiles(), f.gateWorker(), f.scan("--nats-wait", "3s", "--jobs", "4", "in")
			worker.await("saw hold", 3)
			map[string]*fleetProcess{"worker": worker, "server": f.server}[lost].stop(syscall.SIGKILL)
			for i := range want {
				want[i] = strings.Replace(want[i], "pass", "incomplete", 1)
			}
			scan.verdicts(3, want...)
			faulty.Says(t, scan.stdout.String(), "no worker has answered for 3s")
			if lost == "worker" {
				f.awaitEmpty()
			}
		})
	}
}

func TestQueueNoticesLostJobs(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "-js")
	f.write("a", "hold")
	worker, scan := f.gateWorker(), f.scan("a")
	for n := range 3 { // the client queues it again, but not for ever
		worker.await("saw hold", n+1)
		faulty.Check(t, f.stream(f.jetStream(), "FRISK_SET_JOBS").Purge(context.Background()))
	}
	scan.verdicts(3, "a incomplete")
	faulty.Says(t, scan.stdout.String(), "no longer has this job")
}

func TestQueueWorkerFinishesOnSIGTERM(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "-js")
	f.write("a", "hold")
	worker, scan := f.gateWorker(), f.scan("a")
	worker.await("saw hold", 1)
	faulty.Check(t, worker.cmd.Process.Signal(syscall.SIGTERM))
	worker.await("stopping", 1)
	f.openGate()
	worker.expect(0)
	scan.verdicts(0, "a pass")
	f.awaitEmpty()
}

func TestQueueInterruptedClientLeavesNothing(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "-js")
	f.heldFiles()
	f.gateWorker()
	scan := f.scan("in")
	f.awaitQueued(9)
	if status := scan.stop(syscall.SIGINT); status != 130 {
		t.Errorf("exit status %d, want 130", status)
	}
	f.awaitEmpty()
}

func TestQueueKilledClientsRemainsExpire(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "-js")
	f.heldFiles()
	f.gateWorker()
	scan := f.scan("in")
	f.awaitQueued(9)
	scan.stop(syscall.SIGKILL)
	f.openGate()
	js := f.jetStream()
	faulty.Await(t, "the worker to clear the jobs and objects", func() bool {
		return f.state(js, "FRISK_SET_JOBS", ">").Msgs == 0 && f.state(js, "OBJ_frisk", ">").Msgs == 0
	})
	for _, name := range []string{"FRISK_JOBS", "FRISK_SET_JOBS", "FRISK_RESULTS", "OBJ_frisk"} {
		if f.stream(js, name).CachedInfo().Config.MaxAge == 0 {
			t.Errorf("%s never expires", name)
		}
	}
	consumer := <-f.stream(js, "FRISK_RESULTS").ListConsumers(context.Background()).Info()
	if consumer == nil || consumer.Config.InactiveThreshold == 0 {
		t.Errorf("the client's consumer has no expiry: %+v", consumer)
	}
}

// A killed server can lose the numbering of an emptied stream and keep that of its consumers.
func TestQueueSurvivesRenumberedStreams(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "-js")
	var want []string
	for i := range 9 {
		f.write(fmt.Sprint("in/", i), fmt.Sprint("quick ", i))
		want = append(want, fmt.Sprintf("in/%d pass", i))
	}
	faulty.Check(t, syscall.Mkfifo(filepath.Join(f.dir, "late"), 0o600))
	late, err := os.OpenFile(filepath.Join(f.dir, "late"), os.O_RDWR, 0)
	faulty.Check(t, err)
	defer late.Close()
	worker := f.gateWorker()
	scan := f.start("/bin/sh", "-c", `exec "$0" scan --format json --nats "$1" in - <late`, friskPath, f.url)
	worker.await("msg=scanned", 9)
	js := f.jetStream()
	faulty.Await(t, "the streams to empty", func() bool {
		return f.state(js, "FRISK_SET_JOBS", ">").Msgs+f.state(js, "FRISK_RESULTS", ">").Msgs == 0
	})
	f.server.stop(syscall.SIGTERM)
	for _, stream := range []string{"FRISK_SET_JOBS", "FRISK_RESULTS"} {
		faulty.Check(t, os.RemoveAll(filepath.Join(f.dir, "store", "jetstream", "$G", "streams", stream, "msgs")))
	}
	f.startServer()
	fmt.Fprint(late, "late")
	late.Close()
	scan.verdicts(0, append(want, "- pass")...)
	worker.await("replacing a consumer", 1)
}

func TestQueueClientsLeaveEachOtherAlone(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "-js")
	want, worker, scan := f.heldFiles(), f.gateWorker(), f.scan("in")
	f.awaitQueued(9)
	other := f.scan("in")
	f.awaitQueued(18)
	other.stop(syscall.SIGINT)
	f.openGate()
	scan.verdicts(0, want...)
	if strings.Contains(worker.stderr.String(), "replacing") {
		t.Error("withdrawing one client's jobs made the workers skip another's")
	}
}

func TestQueueReportsFullStore(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "-js", "-c", faulty.Write(t, t.TempDir(), "nats.conf", "jetstream {max_file_store: 1MB}\n"))
	f.write("large", bulk("large"))
	f.write("small", "small")
	f.gateWorker()
	scan := f.scan("--jobs", "1", "large", "small")
	scan.verdicts(3, "large incomplete", "small pass")
	faulty.Says(t, scan.stdout.String(), "check its storage limits")
}

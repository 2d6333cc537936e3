package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/testenv"
	"github.com/frisk/frisk/internal/testenv/faulty"
)

// gatePlugin logs each file's first word. It holds a file that starts with
// "hold" until the gate opens, and one with "poison" for ever.
const gatePlugin = `#!/usr/bin/python3
import json, os, struct, sys, time
while head := sys.stdin.buffer.read(8):
    call = json.loads(sys.stdin.buffer.read(struct.unpack(">Q", head)[0]))
    if call["method"] == "init":
        gate = call["params"]["config"]["gate"]
        result = {"version": "1", "ready": True}
    elif call["method"] == "analyze":
        word = open(call["params"]["artifact"]["path"], "rb").read(80).split()[0].decode()
        print("saw", word, file=sys.stderr, flush=True)
        while word == "poison" or word == "hold" and not os.listdir(gate):
            time.sleep(0.01)
        result = {"findings": []}
        if word == "verbose":
            result["metadata"] = {"text": "long " * 500000}
    else:
        break
    body = json.dumps({"jsonrpc": "2.0", "id": call["id"], "result": result}).encode()
    sys.stdout.buffer.write(struct.pack(">Q", len(body)) + body)
    sys.stdout.flush()
`

// fleet is a NATS server of the test's own, and the processes around it.
type fleet struct {
	t            testing.TB
	dir, gate    string
	port, url    string
	serverArgs   []string
	server       *fleetProcess
	pluginFolder string
}

type fleetProcess struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr faulty.Log
	done           chan struct{}
}

func newFleet(t testing.TB, serverArgs ...string) *fleet {
	f := &fleet{t: t, dir: faulty.TempDir(t), gate: faulty.TempDir(t), port: "-1", serverArgs: serverArgs}
	f.startServer()
	return f
}

// startServer uses the same port and store each time.
func (f *fleet) startServer() {
	args := append([]string{"-a", "127.0.0.1", "-p", f.port}, f.serverArgs...)
	if slices.Contains(args, "-js") {
		args = append(args, "-sd", filepath.Join(f.dir, "store"))
	}
	f.server = f.start(testenv.Tool(f.t, "nats-server"), args...)
	f.server.await("Server is ready", 1)
	f.port = regexp.MustCompile(`client connections on 127.0.0.1:(\d+)`).FindStringSubmatch(f.server.stderr.String())[1]
	f.url = "nats://127.0.0.1:" + f.port
}

func (f *fleet) start(program string, args ...string) *fleetProcess {
	p := &fleetProcess{t: f.t, cmd: exec.Command(program, args...), done: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env = f.dir, []string{"HOME=" + f.dir, "PATH=" + os.Getenv("PATH")}
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	faulty.Check(f.t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // status has the outcome
		close(p.done)
	}()
	f.t.Cleanup(func() { p.stop(syscall.SIGKILL) })
	return p
}

func (f *fleet) worker(args ...string) *fleetProcess {
	p := f.start(friskPath, append([]string{"worker", "--nats", f.url}, args...)...)
	p.await("msg=ready", 1)
	return p
}

func (f *fleet) gateWorker() *fleetProcess {
	if f.pluginFolder == "" {
		f.pluginFolder = filepath.Join(f.dir, "plugins")
		faulty.Write(f.t, f.pluginFolder, "gate/program", gatePlugin)
		faulty.Write(f.t, f.pluginFolder, "gate/manifest.toml", fmt.Sprintf(`[plugin]
id = "gate"
type = "detector"
runtime = {path = "program", expected_digest = %q}
capabilities = {allow_filesystem_read = [%q]}
config = {gate = %[2]q}
`, faulty.Digest(gatePlugin), f.gate))
	}
	return f.worker("--plugins", f.pluginFolder, "--only", "gate", "--jobs", "3", "--timeout", "5m", "--verbose")
}

func (f *fleet) openGate() { faulty.Write(f.t, f.gate, "open", "") }

func (f *fleet) write(name, content string) { faulty.Write(f.t, f.dir, name, content) }

func (f *fleet) scan(args ...string) *fleetProcess {
	return f.start(friskPath, append([]string{"scan", "--format", "json", "--nats", f.url}, args...)...)
}

func (f *fleet) jetStream() jetstream.JetStream {
	nc, err := nats.Connect(f.url)
	faulty.Check(f.t, err)
	f.t.Cleanup(nc.Close)
	js, err := jetstream.New(nc)
	faulty.Check(f.t, err)
	return js
}

// hurry sets the queue up as an operator might, with a shorter wait for a dead worker.
func (f *fleet) hurry() {
	jobs, err := f.jetStream().CreateStream(context.Background(), jetstream.StreamConfig{
		Name: "FRISK_JOBS", Subjects: []string{"frisk.jobs.*"}, Retention: jetstream.WorkQueuePolicy,
	})
	faulty.Check(f.t, err)
	_, err = jobs.CreateConsumer(context.Background(), jetstream.ConsumerConfig{Durable: "workers", AckWait: time.Second})
	faulty.Check(f.t, err)
}

func (f *fleet) stream(js jetstream.JetStream, name string) jetstream.Stream {
	stream, err := js.Stream(context.Background(), name)
	faulty.Check(f.t, err)
	return stream
}

func (f *fleet) state(js jetstream.JetStream, name, subjects string) jetstream.StreamState {
	info, err := f.stream(js, name).Info(context.Background(), jetstream.WithSubjectFilter(subjects))
	faulty.Check(f.t, err)
	return info.State
}

// awaitEmpty waits until the server has no job, result, client's consumer or object.
func (f *fleet) awaitEmpty() {
	f.t.Helper()
	js := f.jetStream()
	faulty.Await(f.t, "the jobs to go", func() bool { return f.state(js, "FRISK_SET_JOBS", ">").Msgs == 0 })
	faulty.Await(f.t, "the objects to go", func() bool { return f.state(js, "OBJ_frisk", ">").Msgs == 0 })
	faulty.Await(f.t, "the server to count its storage as free", func() bool {
		account, err := js.AccountInfo(context.Background())
		return err == nil && account.Store == 0
	})
	if results := f.state(js, "FRISK_RESULTS", ">"); results.Msgs > 0 || results.Consumers > 0 {
		f.t.Errorf("%d results and %d consumers were left", results.Msgs, results.Consumers)
	}
}

func (p *fleetProcess) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *fleetProcess) await(text string, times int) {
	p.t.Helper()
	seen := func() bool { return strings.Count(p.stderr.String(), text) >= times }
	faulty.Await(p.t, text, func() bool { return p.exited() || seen() })
	if !seen() {
		p.t.Fatalf("%v exited before %q:\n%s", p.cmd.Args, text, p.stderr.String())
	}
}

func (p *fleetProcess) status() int {
	p.t.Helper()
	faulty.Await(p.t, fmt.Sprint(p.cmd.Args, " to exit"), p.exited)
	return p.cmd.ProcessState.ExitCode()
}

func (p *fleetProcess) stop(signal syscall.Signal) int {
	_ = p.cmd.Process.Signal(signal) // it may have exited
	return p.status()
}

func (p *fleetProcess) expect(status int, stderr ...string) {
	p.t.Helper()
	if got := p.status(); got != status {
		p.t.Fatalf("%v: exit status %d, want %d\n%s\n%.3000s", p.cmd.Args, got, status, p.stderr.String(), p.stdout.String())
	}
	faulty.Says(p.t, p.stderr.String(), stderr...)
}

// verdicts checks the status, and that the report has just these "path verdict" pairs.
func (p *fleetProcess) verdicts(status int, want ...string) {
	p.t.Helper()
	p.expect(status)
	var report struct {
		Artifacts []result.Artifact `json:"artifacts"`
	}
	faulty.Check(p.t, json.Unmarshal([]byte(p.stdout.String()), &report))
	if len(report.Artifacts) != len(want) {
		p.t.Fatalf("%d verdicts, want %d\n%.3000s", len(report.Artifacts), len(want), p.stdout.String())
	}
	for i, a := range report.Artifacts {
		if got := a.Path + " " + string(a.Verdict); got != want[i] {
			p.t.Errorf("got %q, want %q; its problems are %+v", got, want[i], a.Problems)
		}
	}
}

// bulk makes a file too large to ride in its job's message.
func bulk(first string) string { return first + strings.Repeat(" filler\n", 300_000) }

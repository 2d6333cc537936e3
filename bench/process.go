package main

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// command is a program to time. Its output goes to a file, since grep stops
// early when it writes to /dev/null.
type command struct {
	args  []string
	stdin string
	// damaged accepts status 3 with a JSON report whose problems all lie in the input.
	damaged bool
	// watch, if set, is called with the process's id while it runs.
	watch func(pid int)
}

func run(args ...string) { command{args: args}.run() }

// run accepts status 1, which scanners give for a match. An incomplete scan has
// not done the work, and ends the benchmark.
func (c command) run() {
	cmd := exec.Command(c.args[0], c.args[1:]...)
	out := must(os.CreateTemp("", "frisk-bench-out-"))
	defer out.Close()
	check(os.Remove(out.Name()))
	var stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = out, &stderr
	if c.stdin != "" {
		in := must(os.Open(c.stdin))
		defer in.Close()
		cmd.Stdin = in
	}
	check(cmd.Start())
	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	var ticks <-chan time.Time
	if c.watch != nil {
		ticks = time.Tick(100 * time.Millisecond)
	}
	for {
		select {
		case <-ticks:
			c.watch(cmd.Process.Pid)
		case err := <-done:
			if status := cmd.ProcessState.ExitCode(); err != nil && (status != 1 || c.args[0] == "go") && (status != 3 || !c.damaged || hasFault(out)) {
				report := make([]byte, 2000)
				n, _ := out.ReadAt(report, 0)
				panic(fmt.Sprintf("%s: %v\n%s%s", c.args[0], err, &stderr, report[:n]))
			}
			return
		}
	}
}

var fault = regexp.MustCompile(`"cause": ?"(failure|timeout|rules)"`)

func hasFault(report *os.File) bool {
	return fault.Match(must(io.ReadAll(io.NewSectionReader(report, 0, math.MaxInt64))))
}

func timedRun(args ...string) func() time.Duration { return timed(command{args: args}.run) }

// server is a program that runs until stop.
type server struct{ *exec.Cmd }

func serve(args ...string) server {
	cmd := exec.Command(args[0], args[1:]...)
	check(cmd.Start())
	return server{cmd}
}

func (s server) stop() {
	check(s.Process.Signal(syscall.SIGTERM))
	_ = s.Wait()
}

func await(what string, ready func() bool) {
	for deadline := time.Now().Add(3 * time.Minute); !ready(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			panic(what + " did not come up")
		}
	}
}

func awaitSocket(network, address string) {
	await(address, func() bool {
		conn, err := net.Dial(network, address)
		return err == nil && conn.Close() == nil
	})
}

// memory returns a field of /proc/PID/status, such as VmHWM, in bytes.
func memory(pid int, field string) int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), field+":")
	var kib int64
	_, _ = fmt.Sscan(rest, &kib) // 0 for a process that has just ended
	return kib << 10
}

// family returns a process and its children.
func family(pid int) []int {
	pids := []int{pid}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for field := range strings.FieldsSeq(string(text)) {
			pids = append(pids, must(strconv.Atoi(field)))
		}
	}
	return pids
}

// cpuTime returns the time that a process has run, with its ended threads and children.
func cpuTime(pid int) (total time.Duration) {
	const tick = 10 * time.Millisecond
	stat := must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)))
	for _, ticks := range strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))[11:15] {
		total += time.Duration(must(strconv.Atoi(ticks))) * tick
	}
	return total
}

// childrenTime returns the CPU time of the processes that have ended, and of theirs.
func childrenTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// diskUse counts each file under dir once, however many links it has.
func diskUse(dir string) (total int64) {
	seen := map[uint64]bool{}
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			if st := info.Sys().(*syscall.Stat_t); !seen[st.Ino] {
				seen[st.Ino] = true
				total += st.Blocks * 512
			}
		}
		return nil
	})
	return total
}

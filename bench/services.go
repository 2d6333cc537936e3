package main

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// upload returns a function that sends one INSTREAM on a new connection, as
// most client libraries do.
func upload(socket string, content []byte) func() {
	request := slices.Concat([]byte("zINSTREAM\x00"), binary.BigEndian.AppendUint32(nil, uint32(len(content))), content, make([]byte, 4))
	return func() {
		conn := must(net.Dial("unix", socket))
		defer conn.Close()
		must(conn.Write(request))
		if reply := string(must(io.ReadAll(conn))); reply != "stream: OK\x00" {
			panic(fmt.Sprintf("%s answered %q", socket, reply))
		}
	}
}

// latencies records how long each call takes.
type latencies struct {
	mu    sync.Mutex
	times []time.Duration
}

func (l *latencies) of(call func()) func() {
	return func() {
		took := timed(call)()
		l.mu.Lock()
		defer l.mu.Unlock()
		l.times = append(l.times, took)
	}
}

func (b *bench) instream() {
	const clients = 32
	daemon, _, theirSocket := b.clamd()
	defer daemon.stop()
	ourSocket := filepath.Join(b.dir, "frisk.sock")
	ours := serve(b.frisk, "serve", "--clamd", "unix:"+ourSocket, "--only", "clamav", "--rules", "clamav="+b.clamDB(), "--no-cache")
	defer ours.stop()
	awaitSocket("unix", ourSocket)

	content := randomBytes(64 << 10)
	var our, their latencies
	t := medians(3**rounds, perCall(clients, 50, our.of(upload(ourSocket, content))), perCall(clients, 50, their.of(upload(theirSocket, content))))
	faster("INSTREAM of 64 KiB, 32 clients", t[0], "`clamd`", t[1], 1)
	within("its p99", percentile(our.times, 99), "`clamd`", percentile(their.times, 99), 1.2)

	resident := func(requests int) (total int64) {
		perCall(clients, requests/clients, upload(ourSocket, content[:1024]))()
		for _, pid := range family(ours.Process.Pid) {
			total += memory(pid, "VmRSS")
		}
		return total
	}
	early, late := resident(10_000), resident(90_000)
	ratio := float64(late) / float64(early)
	row("memory after 100,000 requests", mib(late), "after 10,000: "+mib(early), fmt.Sprintf("%.2f×", ratio), "≤ 1.1", ratio <= 1.1)
}

func (b *bench) queue() {
	const files = 2000
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	address := listener.Addr().(*net.TCPAddr)
	check(listener.Close())
	nats := serve("nats-server", "-js", "-a", "127.0.0.1", "-p", fmt.Sprint(address.Port), "-sd", b.folder("nats"))
	defer nats.stop()
	awaitSocket("tcp", address.String())
	url := "nats://" + address.String()
	worker := serve(b.frisk, "worker", "--nats", url, "--only", "yara", "--no-cache")
	defer worker.stop()
	tree := b.smallFiles(files)
	await("the worker", func() bool {
		return exec.Command(b.frisk, "scan", "--nats", url, filepath.Join(tree, "0", "0.txt")).Run() == nil
	})

	before := cpuTime(nats.Process.Pid)
	t := medians(*rounds, timedRun(b.frisk, "scan", "--nats", url, tree), timedRun(b.frisk, "scan", "--only", "yara", "--no-cache", tree))
	serverTime := (cpuTime(nats.Process.Pid) - before) / time.Duration(files**rounds)
	fmt.Printf("| a 2 KiB job through the queue | %s | locally: %s | %s more | | |\n", show(t[0]/files), show(t[1]/files), show((t[0]-t[1])/files))
	const scanTime = 10 * time.Millisecond
	fmt.Printf("| projection: workers that one server core feeds, each doing a job in %s | %d | server CPU a job: %s | | | |\n",
		scanTime, scanTime/serverTime, show(serverTime))
}

package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/frisk/frisk/bench/peer"
	"github.com/frisk/frisk/host"
	"github.com/frisk/frisk/protocol"
)

const askedURL = "https://downloads.example.com/setup.exe"

// starter starts a plugin, and returns how to call it and how to stop it.
type starter func() (call, stop func())

func (b *bench) friskPlugin() starter {
	program := filepath.Join(b.dir, "sdk")
	dir := b.folder("plugin")
	write(filepath.Join(dir, "manifest.toml"), fmt.Sprintf(`[plugin]
id = "bench"
name = "bench"
version = "1.0.0"
type = "intelligence"
[plugin.runtime]
type = "subprocess"
path = %q
expected_digest = "sha256:%x"
`, program, sha256.Sum256(must(os.ReadFile(program)))))
	return func() (call, stop func()) {
		client := must(host.Start(context.Background(), must(host.LoadManifest(dir)), nil))
		return func() {
			if found := must(client.Lookup(context.Background(), protocol.Indicator{Type: "url", Value: askedURL})); len(found.Matches) != 1 {
				panic("the plugin lost its match")
			}
		}, func() { check(client.Close()) }
	}
}

func (b *bench) peerPlugin() (call, stop func()) {
	client := goplugin.NewClient(&goplugin.ClientConfig{
		HandshakeConfig: peer.Handshake, Plugins: peer.Plugins, Cmd: exec.Command(filepath.Join(b.dir, "grpc")),
		AllowedProtocols: []goplugin.Protocol{goplugin.ProtocolGRPC}, Logger: hclog.NewNullLogger(),
	})
	conn := must(must(client.Client()).Dispense("feed")).(*grpc.ClientConn)
	return func() {
		check(conn.Invoke(context.Background(), peer.Method, wrapperspb.String("url "+askedURL), new(wrapperspb.StringValue)))
	}, client.Kill
}

func (b *bench) calls() {
	ours, stopOurs := b.friskPlugin()()
	defer stopOurs()
	theirs, stopTheirs := b.peerPlugin()
	defer stopTheirs()
	if *profile != "" {
		check(pprof.StartCPUProfile(must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}
	one := medians(5**rounds, perCall(1, 2000, ours), perCall(1, 2000, theirs))
	faster("a call, one caller", one[0], "go-plugin gRPC", one[1], 6)
	many := medians(5**rounds, perCall(16, 500, ours), perCall(16, 500, theirs))
	faster("a call, 16 callers", many[0], "go-plugin gRPC", many[1], 5)
}

func (b *bench) start() {
	firstCall := func(start starter) func() time.Duration {
		return func() time.Duration {
			began := time.Now()
			call, stop := start()
			defer stop()
			call()
			return time.Since(began)
		}
	}
	script := filepath.Join(b.dir, "install.sh")
	write(script, "#!/bin/sh\nset -e\nfor name in one two; do\n\tinstall -m 755 \"$name\" /usr/local/bin\ndone\n")
	t := medians(20**rounds, firstCall(b.friskPlugin()), firstCall(b.peerPlugin),
		timedRun(b.frisk, "scan", "--only", "script", "--no-cache", script))
	within("pinned, sandboxed start and first call", t[0], "go-plugin, unsandboxed", t[1], 1.5)
	within("`frisk scan --only script`, whole process", t[2], "that same start", t[1], 5)

	whole := timedRun(b.frisk, "scan", script)
	t = medians(20**rounds, func() time.Duration {
		write(script, fmt.Sprintf("#!/bin/sh\necho %x\n", randomBytes(8)))
		return whole()
	}, whole, timedRun(b.frisk, "--version"))
	const limit = 50 * time.Millisecond
	for i, work := range []string{"`frisk scan` of a new script, default plugins", "the same script again"} {
		row(work, show(t[i]), "`frisk --version`: "+show(t[2]), fmt.Sprintf("%.2f× the time", float64(t[i])/float64(t[2])), "< "+show(limit), t[i] < limit)
	}
}

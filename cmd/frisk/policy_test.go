package main

import (
	"testing"

	"github.com/frisk/frisk/internal/testenv/faulty"
)

const samplesPolicy = `exclude = ["skipped"]
[[accept]]
finding = "marked"
path = "samples/**"
reason = "our own"
[[accept]]
cause = "encrypted"
reason = "the mail filter holds these"
`

func TestServeAppliesThePolicy(t *testing.T) {
	h := newServeHome(t)
	h.write(t, "files/samples/a", serveMarked)
	h.write(t, "files/skipped/a", serveMarked)
	s := h.serve(t, "--listen", "127.0.0.1:0", "--clamd", "127.0.0.1:0", "--clamd-folder", "files", "--only", "yara,archive", "--rules", "yara=rules",
		"--policy", h.write(t, "policy.toml", samplesPolicy))
	serveWant(t, "an upload's name", s.http(t, "POST /v1/scan?name=samples/a", serveMarked), `"verdict":"block"}`, `"policy":{"path":`)
	serveWant(t, "an accepted problem", s.http(t, "POST /v1/scan", "Salted__12345678"), `"reason":"the mail filter holds these"`, `"verdict":"pass"}`)
	serveWant(t, "the same over clamd", clamdAsk(t, s.addresses["clamd"], clamdStream("Salted__12345678")), "stream: OK")
	serveWant(t, "a folder", clamdAsk(t, s.addresses["clamd"], "zCONTSCAN "+h.path("files")+"\x00"), "files: OK")
	serveWant(t, "a folder above the root", clamdAsk(t, s.addresses["clamd"], "zCONTSCAN "+h.path("files/samples")+"\x00"), "yara.marked FOUND")
}

func TestQueueAppliesThePolicy(t *testing.T) {
	f := newFleet(t, "-js")
	for name, content := range map[string]string{"one.yar": serveRule, "policy.toml": samplesPolicy, "in/samples/a": serveMarked, "in/skipped/a": serveMarked, "in/b": serveMarked} {
		f.write(name, content)
	}
	f.worker("--only", "yara", "--rules", "yara=one.yar")
	first := f.scan("--policy", "policy.toml", "in")
	first.verdicts(1, "in/b block", "in/samples/a pass")
	faulty.Says(t, first.stdout.String(), `"excluded":1`, `"evidence":"a stand-in mark"`)
	f.write("old.json", first.stdout.String())
	f.scan("--policy", "policy.toml", "--baseline", "old.json", "in").verdicts(0, "in/b pass", "in/samples/a pass")
}

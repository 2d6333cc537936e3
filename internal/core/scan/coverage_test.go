package scan_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/frisk/frisk/internal/core/policy"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/core/scan"
	"github.com/frisk/frisk/internal/testenv/faulty"
	"github.com/frisk/frisk/protocol"
)

const pdf = "%PDF-1.4\n"

// causes gives the verdict and the causes of the top-level file's problems.
func causes(tree result.Tree) string {
	text := string(tree[0].Verdict)
	for _, p := range tree[0].Problems {
		text += fmt.Sprint(" ", p.Kind, "/", p.Cause)
	}
	return text
}

func (e *engine) scanAs(name, steps string) result.Tree {
	return e.Scan(e.t.Context(), scan.Input{Name: name, Reader: strings.NewReader(steps)}, policyWith(nil))
}

func TestDutiesAndCauses(t *testing.T) {
	t.Parallel()
	plain := open(t, scan.Config{}, faulty.Plugin{}.Install(t))
	advised := open(t, scan.Config{}, faulty.Plugin{Config: `init = {duties = ["dependencies"]}`}.Install(t))
	recent := open(t, scan.Config{}, faulty.Plugin{Config: `init = {extensions = ["tree"]}`}.Install(t))
	unmet := func(duty string) string {
		return fmt.Sprintf(`set {"unmet":[{"duty":%q,"cause":"rules","reason":"why"}]}`, duty)
	}
	for _, c := range []struct {
		on                *engine
		name, steps, want string
	}{
		{plain, "matching bytes opens nothing", pdf, "incomplete partial/unsupported"},
		{plain, "a name takes no duty away.sh", pdf, "incomplete partial/unsupported"},
		{plain, "named.EML", "words", "incomplete partial/unsupported"},
		{plain, "a secret", "Salted__12345678", "incomplete partial/encrypted"},
		{plain, "children open it", pdf + child("a", "words"), "pass"},
		{plain, "unless they are only a part", pdf + child("a", "words") + `set {"examined":true}`, "incomplete partial/unsupported"},
		{plain, "a plugin's word opens it", pdf + `set {"covered":["open"]}`, "pass"},
		{plain, "its reason is the only problem", pdf + `set {"children":[],"incomplete":["x"],"causes":{"x":"encrypted"}}`, "incomplete partial/encrypted"},
		{plain, "a plugin finds a duty", unmet("open"), "incomplete partial/rules"},
		{plain, "a/package.json", "words", "incomplete partial/unsupported"},
		{plain, "b/package.json", `set {"covered":["code"]}`, "pass"},
		{plain, "not-package.json", "words", "pass"},
		{plain, "yarn.lock", unmet("dependencies"), "pass"},
		{advised, "Cargo.lock", "words", "incomplete partial/unsupported"},
		{advised, "yarn.lock", unmet("dependencies"), "incomplete partial/rules"},
		{advised, "go.mod", `set {"covered":["dependencies"]}`, "pass"},
		{plain, "no cause", `set {"incomplete":["x"]}`, "incomplete partial/failure"},
		{plain, "an unknown cause", `set {"incomplete":["x"],"causes":{"x":"weather"}}`, "incomplete partial/failure"},
		{plain, "its own time-out", `set {"incomplete":["x"],"causes":{"x":"timeout"}}`, "incomplete timeout/limit"},
		{plain, "the specification's time-out", "error -32603 Analysis timed out", "incomplete timeout/limit"},
		{plain, "keys that it had first", `set {"links":7,"counts":"many","needs":"coffee"}`, "pass"},
		{plain, "keys of a finding that it had first", `set {"images":1,"packages":2,"findings":[{"id":"a","severity":"low","package":"mine","advisory":7}]}`, "warn"},
		{recent, "a malformed unmet", `set {"unmet":7}`, "incomplete protocol/failure"},
	} {
		equal(t, c.name, causes(c.on.scanAs(c.name, c.steps)), c.want)
	}
}

func TestAnotherPluginMeetsADuty(t *testing.T) {
	t.Parallel()
	opener := faulty.Plugin{ID: "opener", Config: `always = 'set {"children":[]}'`}.Install(t)
	e := open(t, scan.Config{}, opener, faulty.Plugin{Config: `always = 'set {"unmet":[{"duty":"open","reason":"why"}]}'`}.Install(t))
	expect(t, e.scan(pdf, nil), "f pass")
}

func TestADutyThatWasLeftOutIsCounted(t *testing.T) {
	t.Parallel()
	tree := open(t, scan.Config{LeftOut: []string{"archive"}}, faulty.Plugin{}.Install(t)).scan("PK\x03\x04", nil)
	expect(t, tree, "f pass")
	var tally result.Tally
	tally.Add(tree)
	equal(t, "left out", tally.LeftOut, map[string]int{"archive": 1})
}

func TestACarrierIsMoreThanItsMembers(t *testing.T) {
	t.Parallel()
	e := open(t, scan.Config{}, faulty.Plugin{}.Install(t))
	strict := func(p *policy.Policy) { p.Strict = true }
	expect(t, e.scan(child("a", "words"), strict), "f pass; f!a pass")
	expect(t, e.scan(child("a", "words")+`set {"carrier":true}`, strict), "f incomplete partial; f!a pass", "no detector examined")
}

func TestCountsAreNotDoubledByMembers(t *testing.T) {
	t.Parallel()
	counts := func(n int) string { return fmt.Sprintf("set {\"counts\":{\"packages\":%d}}\n", n) }
	var tally result.Tally
	tally.Add(open(t, scan.Config{}, faulty.Plugin{}.Install(t)).scan(child("a", counts(1)+child("in", counts(1)))+child("b", counts(5)), nil))
	equal(t, "covered", tally.Covered, map[string]int{"packages": 6})
}

func TestRoutingByNameAndMagic(t *testing.T) {
	t.Parallel()
	e := open(t, scan.Config{}, faulty.Plugin{Plugin: `accepts_names = ["*.Lock"]` + "\n" + `accepts_magic = ["4142", "3:58 59", "-2:5a5a"]`}.Install(t))
	expect(t, e.scan("words", nil), "f skipped")
	equal(t, "state of a plugin that nothing needed", e.Plugins(t.Context())[0].State, result.Unused)
	for content, want := range map[string]string{"AB": "pass", "A": "skipped", "...XY": "pass", "..XY": "skipped", "..ZZ": "pass", "ZZ..": "skipped"} {
		expect(t, e.scan(content, nil), "f "+want)
	}
	expect(t, e.scanAs("in/a.zip!my.LOCK", ""), "in/a.zip!my.LOCK pass")
	expect(t, e.scanAs("my.lock/a", ""), "my.lock/a skipped")
}

func TestPlainTextIsKeptFromAPluginThatDeclinesIt(t *testing.T) {
	t.Parallel()
	e := open(t, scan.Config{}, faulty.Plugin{Plugin: `accepts = ["*"]
declines_text = ["*.py"]
accepts_names = ["setup.py"]`}.Install(t))
	for name, want := range map[string]string{"a.py": "skipped", "A.PY": "skipped", "setup.py": "pass", "a.txt": "pass"} {
		expect(t, e.scanAs(name, "words"), name+" "+want)
	}
	for _, content := range []string{"words\x00", "0707 words", "{}", "# yarn lockfile v1", strings.Repeat("words\n", 50_000)} {
		expect(t, e.scanAs("a.py", content), "a.py pass")
	}
}

func TestEnginesSpendFromTheBudget(t *testing.T) {
	t.Parallel()
	opener := faulty.Plugin{ID: "opener", Config: `init = {duties = ["open"]}`, Plugin: `accepts = ["application/pdf"]`}.Install(t)
	engine := faulty.Plugin{Config: `init = {extensions = ["routing", "limits"]}` + "\n" + `always = "options"`}.Install(t)
	told := func(a result.Artifact) (o protocol.Options) {
		var notes struct{ Options *protocol.Options }
		faulty.Check(t, json.Unmarshal(a.Metadata["test"], &notes))
		return *notes.Options
	}
	small := func(p *policy.Policy) { p.Limits.Expansion = 1000 }

	tree := open(t, scan.Config{}, engine).scan(child("a", "words")+`set {"spent":300}`, small)
	equal(t, "bytes left after an engine's own unpacking", told(tree[1]).Limits.Bytes, 1000-300-5)

	e := open(t, scan.Config{}, opener, engine)
	whole := told(e.scan(pdf+child("a", "words"), small)[0])
	equal(t, "routing", whole.Routing, &protocol.Routing{Types: []string{"application/pdf"}, Unpacked: true, NoFallback: true})
	equal(t, "bytes to unpack it again", whole.Limits.Bytes, 2*5+995)
	bomb := told(e.scan(pdf+`set {"children":[],"incomplete":["x"],"causes":{"x":"limit"}}`, small)[0])
	equal(t, "bytes once the unpacker met a limit", bomb.Limits.Bytes, 0)
}

func TestOldDigestsAreAskedForOnlyWhereListed(t *testing.T) {
	t.Parallel()
	const md5, sha1 = "900150983cd24fb0d6963f7d28e17f72", "a9993e364706816aba3e25717850c26c9cd0d89d"
	for listed, want := range map[string][2]int{`["url"]`: {0, 0}, `["md5"]`: {1, 0}, `["sha1", "md5"]`: {1, 1}} {
		intel := faulty.Plugin{Type: "intelligence", Config: "echo = true\ninit = {indicator_types = " + listed + "}"}.Install(t)
		e := open(t, scan.Config{}, intel)
		e.scan("abc", nil)
		e.close()
		equal(t, listed, [2]int{strings.Count(e.log.String(), md5), strings.Count(e.log.String(), sha1)}, want)
	}
}

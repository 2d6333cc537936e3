package scan_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/frisk/frisk/internal/core/policy"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/core/scan"
	"github.com/frisk/frisk/internal/testenv/faulty"
)

// attempt is one run of frisk on one file.
type attempt struct {
	plugin      scan.Plugin
	init        map[string]any
	name, steps string
	contentType string
}

func newAttempt(t *testing.T, dir, steps string) *attempt {
	a := &attempt{plugin: load(t, dir), init: map[string]any{"cache_key": "rules-1"}, name: "f", steps: steps}
	a.plugin.Manifest.Config = map[string]any{"init": a.init}
	return a
}

func (a *attempt) run(t *testing.T, cache string) (tree result.Tree, calls int) {
	e := open(t, scan.Config{CacheDir: cache, Plugins: []scan.Plugin{a.plugin}})
	in := scan.Input{Name: a.name, Path: faulty.Write(t, t.TempDir(), "file", a.steps)}
	tree = e.Scan(t.Context(), in, policyWith(func(p *policy.Policy) { p.ContentType = a.contentType }))
	e.close()
	return tree, e.log.Count("called")
}

func TestWhatIsCached(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, steps string
		callsAgain  int
	}{
		{"a clean file", "", 0},
		{"findings and metadata", "find high Title\nnote text", 0},
		{"not its type", notMine, 0},
		{"an error", "error -32603", 1},
		{"a crash", "kill", 1},
		{"an incomplete result", `set {"incomplete":["encrypted"]}`, 1},
		{"a result that is incomplete unless unpacked", `set {"incomplete_unless_unpacked":["large"]}`, 1},
		{"an unknown severity", "find dire", 1},
		{"a container, but not its member", child("a", "find high"), 1},
		{"an empty container with a finding", "find low\n" + `set {"children":[]}`, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			a, cache := newAttempt(t, faulty.Plugin{}.Install(t), c.steps), t.TempDir()
			first, _ := a.run(t, cache)
			second, calls := a.run(t, cache)
			equal(t, "calls in the second run", calls, c.callsAgain)
			equal(t, "second result", second, first)
		})
	}
}

func TestTheCacheKey(t *testing.T) {
	t.Parallel()
	wantsNames := func(a *attempt) { a.init["extensions"] = []string{"name"} }
	rename := func(a *attempt) { a.name = "g" }
	same := func(*attempt) {}
	for _, c := range []struct {
		name          string
		setUp, change func(*attempt)
		calls         int
	}{
		{"another name", same, rename, 0},
		{"the same name, asked for", wantsNames, same, 0},
		{"another name, asked for", wantsNames, rename, 1},
		{"no cache_key", func(a *attempt) { delete(a.init, "cache_key") }, same, 1},
		{"other bytes", same, func(a *attempt) { a.steps += "\n" }, 1},
		{"another content type", same, func(a *attempt) { a.contentType = "x/y" }, 1},
		{"another config", same, func(a *attempt) { a.plugin.Manifest.Config["level"] = 2 }, 1},
		{"other arguments", same, func(a *attempt) { a.plugin.Manifest.Args = []string{"-x"} }, 1},
		{"other rule paths", same, func(a *attempt) { a.plugin.RulePaths = []string{"/usr"} }, 1},
		{"another plugin", same, func(a *attempt) { a.plugin.Manifest.ID = "other" }, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			a, cache := newAttempt(t, faulty.Plugin{}.Install(t), "find low"), t.TempDir()
			c.setUp(a)
			a.run(t, cache)
			c.change(a)
			tree, calls := a.run(t, cache)
			equal(t, "calls in the second run", calls, c.calls)
			equal(t, "the finding's path", tree[0].Findings[0].Locations[0].Path, a.name)
		})
	}
}

func TestNewRulesOrANewProgramMissTheCache(t *testing.T) {
	t.Parallel()
	dir, cache := faulty.Plugin{}.Install(t), t.TempDir()
	a := newAttempt(t, dir, "")
	a.plugin.Manifest.Config["start"] = "include rules"
	for i, step := range []struct {
		rules, want string
		calls       int
	}{
		{`set {"cache_key":"one","incomplete":["a rule is bad"]}`, "f incomplete partial", 1},
		{`set {"cache_key":"one","incomplete":["a rule is bad"]}`, "f incomplete partial", 0},
		{`set {"cache_key":"one"}`, "f pass", 1},
		{`set {"cache_key":"one"}`, "f pass", 0},
		{`set {"cache_key":"two"}`, "f pass", 1},
	} {
		faulty.Write(t, dir, "rules", step.rules)
		tree, calls := a.run(t, cache)
		expect(t, tree, step.want)
		if calls != step.calls {
			t.Errorf("run %d made %d calls, want %d", i, calls, step.calls)
		}
	}
	m := a.plugin.Manifest
	wrapper := "#!/bin/sh\nexec " + m.Path + "\n"
	m.Capabilities.AllowFilesystemRead = []string{filepath.Dir(m.Path)}
	a.run(t, cache)
	m.Path, m.ExpectedDigest = faulty.Write(t, dir, "wrapper", wrapper), faulty.Digest(wrapper)
	tree, calls := a.run(t, cache)
	expect(t, tree, "f pass")
	equal(t, "calls to the new program", calls, 1)
}

func TestAHitIsJudgedAfresh(t *testing.T) {
	t.Parallel()
	e := open(t, scan.Config{CacheDir: t.TempDir()}, faulty.Plugin{Config: `init = {cache_key = "k"}`}.Install(t))
	expect(t, e.scan("find high", ignore("test:high", "")), "f pass")
	expect(t, e.scan("find high", nil), "f block")
	e.close()
	equal(t, "calls", e.log.Count("called"), 1)
}

func TestIndicatorsAreLookedUpEvenOnAHit(t *testing.T) {
	t.Parallel()
	detector := faulty.Plugin{Config: `init = {cache_key = "k"}`}.Install(t)
	e := open(t, scan.Config{CacheDir: t.TempDir()}, detector, faulty.Plugin{ID: "intel", Type: "intelligence"}.Install(t))
	for value, want := range map[string]string{"clean": "f pass", "match high": "f block", "match low": "f warn", "exit 1": "f incomplete crash"} {
		for range 2 {
			expect(t, e.scan(`set {"indicators":[{"type":"url","value":"`+value+`"}]}`, nil), want)
		}
	}
	e.close()
	equal(t, "calls to the detector", e.log.Count("test: called"), 4)
}

func TestANetworkedPluginLearnsOfFilesOnlyWithOnlineLookups(t *testing.T) {
	t.Parallel()
	intel := faulty.Plugin{ID: "intel", Type: "intelligence", Capabilities: "allow_network = true", Config: "echo = true\nalways = 'match high'"}
	dirs := []string{faulty.Plugin{}.Install(t), intel.Install(t)}
	hash := strings.TrimPrefix(faulty.Digest("private"), "sha256:")

	e := open(t, scan.Config{}, dirs...)
	expect(t, e.scan("private", nil), "f pass")
	equal(t, "state", e.Plugins(t.Context())[1].State, result.Unused)
	faulty.Says(t, strings.Join(e.Plugins(t.Context())[1].Notes, ""), "--online-lookups")
	equal(t, "verdict on what the user typed", e.Lookup(t.Context(), "example.com", "").Verdict, result.Block)
	e.close()
	equal(t, "it saw the digest", strings.Contains(e.log.String(), hash), false)

	e = open(t, scan.Config{OnlineLookups: true}, dirs...)
	expect(t, e.scan("private", nil), "f block")
	e.close()
	faulty.Says(t, e.log.String(), hash)
}

func TestAPluginThatDiesOnEveryIndicatorIsNotAskedAboutThemAll(t *testing.T) {
	t.Parallel()
	intel := faulty.Plugin{ID: "intel", Type: "intelligence", Config: "always = 'kill'"}
	e := open(t, scan.Config{}, faulty.Plugin{}.Install(t), intel.Install(t))
	var list []string
	for i := range 100 {
		list = append(list, `{"type":"url","value":"`+strings.Repeat("x", i+1)+`"}`)
	}
	tree := e.scan(`set {"indicators":[`+strings.Join(list, ",")+`]}`, nil)
	expect(t, tree, "f incomplete crash")
	e.close()
	equal(t, "calls", e.log.Count("intel: called"), 3)
}

func TestAShortNameOutlivesItsFolder(t *testing.T) {
	t.Parallel()
	const short = `set {"short_name":true}`
	for _, c := range []struct {
		steps, then string
		callsAgain  int
	}{{short, "other/b/c", 0}, {short, "a/other/c", 1}, {short, "a/b/other", 1}, {short, "c", 1}, {short, "b//c", 0}, {"", "other/b/c", 1}} {
		a, cache := newAttempt(t, faulty.Plugin{}.Install(t), c.steps), t.TempDir()
		a.name, a.init["extensions"], a.init["name_parts"] = "a/b/c", []string{"name"}, 2
		a.run(t, cache)
		a.name = c.then
		_, calls := a.run(t, cache)
		equal(t, "calls for "+c.then+" after "+c.steps, calls, c.callsAgain)
	}
}

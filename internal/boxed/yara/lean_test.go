package yara

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/frisk/frisk/protocol"
)

var leaves = []string{
	"uint16(0) == 0x5a4d", "uint16(0) == 0x5a4d", "uint16(0) != 0x5a4d", "uint32(0) == 0x464c457f", "uint16be(0) == 0x2321", "uint32be(0) == 0x504b0304",
	"uint16(0) == 0x5a4d + 1", "uint16(2) == 0x5a4d", "$a", "$b", "#a > 1", "all of them", "$a at 0", "$a at pe.entry_point", "not $b at pe.entry_point",
	"pe.is_pe", "pe.is_pe == 0", "pe.number_of_sections > 0", `not pe.imports("a", "b")`, `pe.exports("a") == 0`, "not defined pe.machine", "pe.DLL == 0x2000",
	"for all i in (0..pe.number_of_sections) : (i < 99)", "for any s in pe.sections : (s.name != \"\")", "elf.type == elf.ET_DYN", "pe.overlay.size < filesize",
	"filesize < 20", `filepath contains "sample"`, `filepath contains "other"`, `filename == "sample"`, "true", "false",
}

func randomCondition(random *rand.Rand, earlier, depth int) string {
	part := func() string { return randomCondition(random, earlier, depth-1) }
	switch pick := random.IntN(10); {
	case depth > 0 && pick < 5:
		return part() + " and " + part()
	case depth > 0 && pick < 7:
		return "(" + part() + " or /* a or b */ " + part() + ")"
	case depth > 0 && pick < 8:
		return "not (" + part() + ")"
	case earlier > 0 && pick == 9:
		return fmt.Sprint("r", random.IntN(earlier))
	}
	return leaves[random.IntN(len(leaves))]
}

func TestLeanSetMissesNothing(t *testing.T) {
	program, err := os.ReadFile("/usr/share/clamav-testfiles/clam.exe")
	if err != nil {
		t.Fatal(err)
	}
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		text := "import \"pe\"\nimport \"elf\"\n"
		if seed == 3 {
			text += "global rule gate { condition: uint16(0) == 0x5a4d or filesize < 12 }\n"
		}
		for i := range 600 {
			condition, sections := randomCondition(random, i, 3), ""
			for _, declared := range []string{`a = "one"`, `b = "two"`} {
				if strings.Contains(condition, "$"+declared[:1]) || strings.Contains(condition, "#"+declared[:1]) || strings.Contains(condition, "them") {
					sections = cmp.Or(sections, "strings:") + " $" + declared
				}
			}
			text += fmt.Sprintf("rule r%d { %s condition: %s }\n", i, sections, condition)
		}
		whole, started, err := start(protocol.Config{"rule_paths": []string{write(t, t.TempDir(), tree{"a.yar": text})}})
		if err != nil || len(started.Incomplete) > 0 || whole.lean == nil {
			t.Fatalf("seed %d: no lean set: %+v, %v", seed, started, err)
		}
		plain := &engine{lib: whole.lib, set: whole.set}
		for _, content := range []string{"", "M", "one", "two", "one one two, and some more words", "MZ one", "NZ", "aaMZ", "#!/bin/sh two", "PK\x03\x04", "\x7fELF", string(program)} {
			found := func(e *engine) []string {
				result, err := e.scan(t.Context(), []byte(content), &protocol.AnalyzeParams{Artifact: protocol.Artifact{Name: "dir/sample"}})
				if err != nil {
					t.Fatal(err)
				}
				return strings.Fields(matched(result))
			}
			want := found(plain)
			if got := found(whole); !slices.Equal(got, want) {
				t.Errorf("seed %d: %.20q matched %v, want %v", seed, content, got, want)
			}
			if whole.lean.set.serves([]byte(content)) {
				lean := found(whole.lean)
				if missed := slices.DeleteFunc(want, func(name string) bool { return slices.Contains(lean, name) }); len(missed) > 0 {
					t.Errorf("seed %d: on %.20q, the lean set misses %v", seed, content, missed)
				}
			}
		}
	}
}

func TestLeanSetIsKeptAndClearsText(t *testing.T) {
	cache := t.TempDir()
	t.Setenv("FRISK_CACHE", cache)
	t.Setenv("TMPDIR", t.TempDir())
	text := "import \"pe\"\n" + rule("anywhere") + `rule entry { strings: $a = "a" $b = "bbbb" condition: $a at pe.entry_point or $b }`
	for i := range leastSaving {
		text += fmt.Sprintf("\nrule p%d { strings: $a = \"word%[1]d.\" condition: uint16(0) == 0x5a4d and $a }", i)
	}
	dir := write(t, t.TempDir(), tree{"a.yar": text})
	for _, kept := range []int{1, 0} {
		e, started, err := start(protocol.Config{"rule_paths": []string{dir}})
		if err != nil || len(started.Keep) != kept || e.lean == nil || !slices.Equal(e.lean.set.Names, []string{"anywhere", "entry"}) {
			t.Fatalf("got %+v, %+v, %v", e, started, err)
		}
		for content, want := range map[string]string{"word7.": "", "MZ word7.": "p7", "word7. anywhere": "anywhere"} {
			if result, err := e.scan(t.Context(), []byte(content), new(protocol.AnalyzeParams)); err != nil || matched(result) != want {
				t.Errorf("%q: got %+v, %v", content, result, err)
			}
		}
		if e.tries.Load() != 2 || e.repeats.Load() != 1 {
			t.Errorf("%d tries and %d repeats", e.tries.Load(), e.repeats.Load())
		}
		for _, file := range started.Keep {
			if err := os.Rename(file.Path, filepath.Join(cache, file.Name)); err != nil {
				t.Fatal(err)
			}
		}
	}
}

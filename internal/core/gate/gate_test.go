package gate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/frisk/frisk/internal/core/policy"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/protocol"
)

func openText(t *testing.T, text string) (*Gate, error) {
	path := filepath.Join(t.TempDir(), "policy.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Open(Config{Policy: policy.Default(), PolicyFile: path})
}

func begin(t *testing.T, text string) *Review {
	g, err := openText(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return g.Begin(func() []result.Plugin { return nil })
}

func TestMistakesAreNamedWithTheirLine(t *testing.T) {
	const first = "[[accept]]\nfinding = 'a'\nreason = 'r'\n[[accept]]\n"
	for text, want := range map[string]string{
		"reason = 'r'":                                     ":4: accept item 2 would accept everything",
		"reason = 'r'\npath = '**/*'":                      "would accept everything",
		"reason = 'r'\nplugin = 'yara'":                    "would accept everything",
		"finding = 'b'":                                    ":4: accept item 2 has no reason",
		"finding = 'b'\nreason = ' '":                      ":6: accept item 2.reason is empty",
		"finding = 'yara:*'\nreason = 'r'":                 "is no glob",
		"findng = 'b'\nreason = 'r'":                       "did you mean finding?",
		"finding = 'b'\ncause = 'limit'\nreason = 'r'":     "both a finding and a problem",
		"cause = 'locked'\nreason = 'r'":                   "choose from encrypted",
		"digest = 'ab12'\nreason = 'r'":                    "not a whole digest",
		`path = 'test\data'` + "\nreason = 'r'":            "write / between folders",
		"path = '!docs'\nreason = 'r'":                     "does not negate",
		"path = 'a[b'\nreason = 'r'":                       "not a valid glob",
		"finding = 'b'\nreason = 'r'\nuntil = '1/3/2027'":  "year first",
		"finding = 'b'\nreason = 'r'\nuntil = 01.03.2027":  "year first",
		"finding = 'b'\nreason = 'r'\nexclude = ['docs/']": "belongs above the first [[accept]]",
	} {
		if _, err := openText(t, first+text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	if _, err := openText(t, "version = 2\nnew-key = 1"); err == nil || !strings.Contains(err.Error(), "upgrade frisk") {
		t.Errorf("a later format: %v", err)
	}
}

func TestAWaiverLastsThroughItsDay(t *testing.T) {
	for _, day := range []string{"2027-03-01", `"2027-3-1"`, `"2027/03/01"`, `"1 March 2027"`, `"Mar 1, 2027"`, "2027-03-01T09:00:00Z", "2027-03-01 09:00:00"} {
		g := begin(t, "\ufeffversion = 1\r\n[[accept]]\r\nfinding = 'a'\r\nreason = 'r'\r\nuntil = "+day+"\r\n").Gate
		end := time.Date(2027, 3, 2, 0, 0, 0, 0, time.UTC)
		if len(g.Expired(end.Add(-time.Second))) != 0 || len(g.Expired(end)) != 1 {
			t.Errorf("until = %s ends at %s", day, g.waivers[0].ends)
		}
	}
}

func TestGlobs(t *testing.T) {
	for _, c := range []struct {
		glob string
		at   place
		want bool
	}{
		{"**/testdata/**", place{"testdata/a"}, true},
		{"**/testdata/**", place{"a/testdata/b.zip", "c"}, true},
		{"**/testdata/**", place{"b.zip", "testdata/c"}, false},
		{"**/testdata/**", nil, false},
		{"./docs/", place{"docs/a/b"}, true},
		{"docs", place{"a/docs/b"}, false},
		{"*.zip!docs", place{"b.zip", "docs/c"}, true},
		{"*.zip!docs", place{"b.zip/d.tar", "docs/c"}, false},
		{"b.zip!docs", place{"b.zip!docs"}, false},
		{"[!a].txt", place{"b.txt"}, true},
	} {
		if g, err := parseGlob(c.glob); err != nil || g.covers(c.at) != c.want {
			t.Errorf("%s on %q: want %v (%v)", c.glob, c.at, c.want, err)
		}
	}
}

func blocked(path string, findings ...result.Finding) result.Artifact {
	return result.Artifact{Path: path, Digest: "sha256:" + strings.Repeat("0", 64), Depth: strings.Count(path, "!"), ExaminedBy: []string{"p"}, Verdict: result.Block, Findings: findings}
}

func grave(id string) result.Finding {
	return result.Finding{Plugin: "p", ID: "p:" + id, Severity: protocol.SeverityHigh}
}

func TestASuggestedWaiverFitsAnyName(t *testing.T) {
	for _, name := range []string{"a b.sh", "*", "[a]{b,c}?", "a!b", "!a", `q"\`, "e\x1b[2J\u202e\n", " a ", `\xff`} {
		review := begin(t, "")
		review.Judge(name, result.Tree{blocked("x", grave("a"))})
		review = begin(t, strings.Join(review.Close(true).Waivers[0], "\n"))
		for at, want := range map[string]result.Verdict{name: result.Pass, "other": result.Block} {
			if got := review.Judge(at, result.Tree{blocked("x", grave("a"))})[0].Verdict; got != want {
				t.Errorf("with the waiver for %q, %q is %s", name, at, got)
			}
		}
	}
}

func TestWhatAWaiverMustNotAccept(t *testing.T) {
	malware, bulletin := grave("MAL-1"), grave("DSA-1")
	malware.Package, malware.Advisory = &protocol.Package{Name: "pad"}, &protocol.Advisory{Malware: true}
	bulletin.Advisory = &protocol.Advisory{Upstream: []string{"CVE-1", "CVE-2"}}
	flooded := blocked("x", grave("a"))
	flooded.OmittedFindings = 1
	own, quoted := grave("a"), grave("a")
	own.Locations, quoted.Locations = []protocol.Location{{Evidence: "its own line"}}, []protocol.Location{{Evidence: "the member's"}}
	twice, once := grave("a"), grave("a")
	twice.Locations, once.Locations = make([]protocol.Location, 2), make([]protocol.Location, 1)
	for name, c := range map[string]struct {
		keys string
		tree result.Tree
	}{
		"malware in a package whose flaws are accepted": {"package = 'pad'", result.Tree{blocked("x", malware)}},
		"a bulletin with another flaw too":              {"finding = 'CVE-1'", result.Tree{blocked("x", bulletin)}},
		"findings that are not listed":                  {"finding = 'a'", result.Tree{flooded}},
		"a container's own finding":                     {"path = 'x!m'", result.Tree{blocked("x", own), blocked("x!m", quoted)}},
		"a match beside the member's":                   {"path = 'x!m'", result.Tree{blocked("x", twice), blocked("x!m", once)}},
		"a member that climbs out":                      {"path = 'x!m/**'", result.Tree{blocked("x"), blocked("x!m/../n", grave("a"))}},
	} {
		if got := begin(t, "[[accept]]\nreason = 'r'\n"+c.keys).Judge("x", c.tree)[0].Verdict; got != result.Block {
			t.Errorf("%s: %s", name, got)
		}
	}
}

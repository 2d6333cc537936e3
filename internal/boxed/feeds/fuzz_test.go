package feeds

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/frisk/frisk/internal/indicator"
	"github.com/frisk/frisk/internal/rulefiles"
	"github.com/frisk/frisk/protocol"
)

// FuzzFeed checks that any content gives an index that opens, that it is never
// passed over in silence, and that each listing is canonical and can be found.
func FuzzFeed(f *testing.F) {
	for _, seed := range slices.Concat(strings.SplitAfter(adblockList, "\n"), []string{
		"||a.test^\n@@||b.a.test/x|\n||a.test^$badfilter\n", mispSample, mispEvent(mispAttribute("domain|ip", "a.test|192.0.2.1", `"uuid": "1"`)),
		stixBundle(stixDomain(1, "a.test", `"valid_until": "2030-01-01T00:00:00Z"`), stixDomain(1, "a.test", `"revoked": true`)),
		"Title\nIndicator;Last seen;Confidence;Tags;Expires\n\"a[.]test\";23.04.2025;80%;\"x\ny\";2030-01-01\n",
		"type,value,to_ids\nfilename|md5,a|" + md5Sum + ",1\n", "Start,End\n192.0.2.1,192.0.2.9\n", "ip,netmask\n192.0.2.0,255.255.255.0\n",
		"192.0.2.0\t192.0.2.255\t24\n2001:db8::1 - 2001:db8::9\nx:192.0.2.1-192.0.2.3\n", "0.0.0.0 a.test # x\nhxxp://bücher.test:80/a/../%62?c, b.test\n",
		`{"7": [{"url": "http://a.test/", "tags": ["x"]}]}`, `["a.test", "` + sha1Sum + `"]`,
	}) {
		f.Add(seed)
	}
	for _, c := range stixPatterns {
		f.Add(stixIndicator(1, c[0]))
	}
	info, err := os.Stat(f.TempDir())
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, content string) {
		var out bytes.Buffer
		b := newBuilder(&out, func() {})
		b.addFeed("feed", rulefiles.File{Path: "feed", Info: info}, strings.NewReader(content))
		if err := b.finish(); err != nil {
			t.Fatal(err)
		}
		x, err := openIndex(out.Bytes())
		if err != nil {
			t.Fatal(err)
		}
		if x.Listings+len(x.Problems)+len(x.Notes) == 0 && !strings.Contains(content, "info") {
			t.Error("nothing is listed, and nothing is said") // right only for a MISP event without attributes
		}
		listings := 0
		for _, table := range []int{tableExact, tableRanges, tableStems} {
			x.tables[table].between(0, never, func(offset uint32) bool {
				if r := x.record(offset); r.flags&flagException == 0 {
					if listings++; listings <= 100 {
						checkListing(t, x, r)
					}
				}
				return true
			})
		}
		if listings != x.Listings {
			t.Errorf("%d listings are counted as %d", listings, x.Listings)
		}
	})
}

func checkListing(t *testing.T, x *index, r record) {
	m := x.match(r)
	query := protocol.Indicator{Type: m.IndicatorType, Value: m.IndicatorValue}
	if again, err := indicator.Parse(query.Value, query.Type); r.flags&flagStem == 0 && again != query {
		t.Errorf("%v is looked up as %v, %v", query, again, err)
	}
	found := slices.ContainsFunc(x.lookup(query, max(r.from, 0)), func(other protocol.Match) bool { return other.IndicatorValue == m.IndicatorValue })
	if !found && x.Exceptions == 0 && r.flags&flagOnlySubdomains == 0 && (r.until == 0 || r.until > r.from) {
		t.Errorf("%v does not match itself", query)
	}
}

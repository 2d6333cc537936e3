package update

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/frisk/frisk/internal/core/config"
	"github.com/frisk/frisk/internal/rulefiles"
)

func TestPresetsResolveAndAreDocumented(t *testing.T) {
	docs, err := os.ReadFile("../../../docs/update.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range Presets() {
		s := Source{config.Source{Name: "a", Preset: strings.ToUpper(p.Name), Plugin: strings.ToUpper(p.Plugin)}}
		if strings.Contains(p.About, "key") {
			s.KeyEnv = "KEY"
		}
		if err := s.resolve(); err != nil || !strings.HasPrefix(s.URL, "https://") {
			t.Errorf("%s: %q, %v", p.Name, s.URL, err)
		}
		if !strings.Contains(string(docs), "`"+p.Name+"`") {
			t.Errorf("%s is not in the docs", p.Name)
		}
	}
}

func TestBadSources(t *testing.T) {
	const good = "https://example.com/a"
	for want, table := range map[string]config.Source{
		"needs a key":      {Preset: "urlhaus"},
		"nowhere to send":  {Preset: "feodo", KeyEnv: "KEY"},
		"both":             {Preset: "urlhaus", KeyEnv: "KEY", KeyFile: "/key"},
		"not yara":         {Preset: "feodo", Plugin: "yara"},
		"which plugin":     {URL: good, Plugin: "clamav"},
		"not valid":        {URL: "example.com/hunter2", Plugin: "feeds"},
		"user name":        {URL: "https://me:hunter2@example.com/", Plugin: "feeds"},
		"unencrypted":      {URL: "http://example.com/{key}", Plugin: "feeds", KeyEnv: "KEY"},
		"header's name":    {URL: good, Plugin: "feeds", KeyEnv: "KEY", KeyHeader: "Auth-Key: hunter2"},
		"HOST or HOST:POR": {URL: good, Plugin: "feeds", RedirectHosts: []string{good}},
	} {
		s := Source{table}
		if err := s.resolve(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	date := func(d time.Duration) string { return now.Add(d).Format(http.TimeFormat) }
	for _, c := range []struct {
		value, sent string
		want        time.Duration
	}{
		{"7", "", 7 * time.Second},
		{"99999999999999999999999", "", (1<<31 - 1) * time.Second},
		{"-1", "", 0},
		{"soon", "", 0},
		{date(time.Minute), "", time.Minute},
		{date(-time.Minute), "", 0},
		{date(time.Hour + time.Second), date(time.Hour), time.Second},
	} {
		if got := retryAfter(http.Header{"Retry-After": {c.value}, "Date": {c.sent}}, now); got != c.want {
			t.Errorf("%q: got %v, want %v", c.value, got, c.want)
		}
	}
}

func TestKeyIsFoundInEveryForm(t *testing.T) {
	key := secret("Bearer Ab3/de+fgh456ijk")
	for text, want := range map[string]string{
		"İ got Bearer Ab3/de+fgh456ijk.": "İ got {key}.",
		`"ab3/de+fgh4..."`:               `"{key}..."`,
		"/x/" + key.escaped() + "/y":     "/x/{key}/y",
		"nothing of it":                  "nothing of it",
	} {
		if got := key.hide(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if !key.isIn("https://a.test/?next="+url.QueryEscape(key.escaped())) || key.isIn("https://a.test/%41") || secret("").isIn("a") {
		t.Error("isIn is wrong")
	}
	e := echo{key: key}
	for _, b := range []byte("some text, then " + key + ", and more") {
		e.watch([]byte{b})
	}
	if !e.seen {
		t.Error("a key that came in pieces was missed")
	}
}

func TestSameServer(t *testing.T) {
	for pair, want := range map[string]bool{
		"https://a.test https://A.test:443/x":    true,
		"http://a.test https://a.test":           true,
		"http://a.test:8080 https://a.test":      false,
		"https://a.test http://a.test:443":       false,
		"https://a.test https://a.test:8443":     false,
		"https://a.test https://sub.a.test":      false,
		"https://a.test https://a.test@b.test/x": false,
	} {
		home, _ := url.Parse(strings.Fields(pair)[0])
		to, _ := url.Parse(strings.Fields(pair)[1])
		if sameServer(home, to) != want {
			t.Errorf("%s: want %v", pair, want)
		}
	}
}

func TestALoaderStaysInOneEdition(t *testing.T) {
	dir := t.TempDir()
	s, err := openStore(t.Context(), dir, "set", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer s.close()
	install := func(content string) {
		edition, err := s.newEdition()
		if err == nil {
			err = writeFile(filepath.Join(edition, "a.yar"), strings.NewReader(content))
		}
		if err == nil {
			err = s.install(edition, state{Version: stateVersion})
		}
		if err != nil {
			t.Fatal(err)
		}
		s.prune()
	}
	find := func() string {
		files, problems := rulefiles.Find("yara", []string{dir}, isRuleFile)
		if len(files) != 1 || len(problems) > 0 {
			t.Fatalf("found %v, %q", files, problems)
		}
		return files[0].Path
	}
	install("old")
	before := find()
	longAgo := time.Now().Add(-2 * grace) // the grace counts from the swap
	if err := os.Chtimes(filepath.Dir(before), longAgo, longAgo); err != nil {
		t.Fatal(err)
	}
	install("new")
	for path, want := range map[string]string{before: "old", find(): "new"} {
		if got, err := os.ReadFile(path); string(got) != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

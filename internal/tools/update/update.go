// Package update downloads feeds, advisories and YARA rules into the folders
// where the built-in plugins find them. The host only moves bytes: a sandboxed
// plugin unpacks and loads each download before it replaces the old data.
package update

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/frisk/frisk/internal/core/manifest"
	"github.com/frisk/frisk/internal/core/stage"
	"github.com/frisk/frisk/internal/safetext"
)

// Updater holds what the sources of one run share.
type Updater struct {
	// Manifests has those of Plugins and of "archive", by id.
	Manifests             map[string]*manifest.Manifest
	Run                   *stage.Dir
	Timeout, StartTimeout time.Duration
	NoSandbox             bool

	UserAgent string
	Attempts  int
	// Stall is how long a server may send nothing.
	Stall time.Duration
	// Force downloads and loads even what has not changed.
	Force bool
	// Log gets remarks about waiting and, if it is a terminal, a progress bar.
	Log *os.File
}

// The states of a Result.
const (
	Updated   = "updated"
	Unchanged = "unchanged"
	Failed    = "failed"
)

// Result is what became of one source. It never holds the key.
type Result struct {
	Name   string `json:"name"`
	Plugin string `json:"plugin"`
	State  string `json:"state"`
	// Rules and LeftOut describe the data in use, which after a failure is the old.
	Rules   int      `json:"rules_loaded"`
	LeftOut []string `json:"left_out"`
	Error   string   `json:"error,omitempty"`
}

// job is the update of one source.
type job struct {
	*Updater
	source    Source
	key       secret
	transport *http.Transport
	// old is what the server is asked to compare with; zero to get the data anyway.
	old state
}

// Update brings one source up to date in its plugin's rule folder.
func (u *Updater) Update(ctx context.Context, source Source, ruleDir string) Result {
	j := &job{Updater: u, source: source, transport: newTransport()}
	defer j.transport.CloseIdleConnections()
	inUse, outcome, err := j.run(ctx, ruleDir)
	r := Result{Name: source.Name, Plugin: source.Plugin, State: outcome, Rules: inUse.Rules, LeftOut: inUse.LeftOut}
	if err != nil {
		r.State, r.Error = Failed, j.fit(err.Error())
		if slices.ContainsFunc(Presets(), func(p Preset) bool { return p.retired && p.url == source.URL }) {
			r.Error += "; its publisher has stopped filling this feed, so remove the source"
		}
	}
	return r
}

func (j *job) run(ctx context.Context, ruleDir string) (inUse state, outcome string, err error) {
	store, err := openStore(ctx, ruleDir, j.source.Name, func() { j.log("waiting for another frisk update") })
	if err != nil {
		return inUse, Failed, err
	}
	defer store.close()
	if inUse, err = store.state(); err != nil {
		return inUse, Failed, err
	}
	defer store.prune()
	if j.key, err = j.source.readKey(); err != nil {
		return inUse, Failed, err
	}
	if inUse.Origin == j.source.origin() && !j.Force && !lostFiles(store.link, inUse.LeftOut) {
		j.old = inUse
	}
	d, err := j.download(ctx)
	if err != nil {
		return inUse, Failed, err
	}
	if d.file == nil {
		return inUse, Unchanged, store.confirm(inUse)
	}
	defer d.file.Remove()
	if d.file.Digest == j.old.Digest {
		inUse.ETag, inUse.LastModified = d.etag, d.lastModified
		return inUse, Unchanged, store.confirm(inUse)
	}
	fresh, err := j.replace(ctx, store, d)
	if err != nil {
		return inUse, Failed, err
	}
	return fresh, Updated, nil
}

func (j *job) replace(ctx context.Context, store *store, d download) (state, error) {
	st := state{Version: stateVersion, Origin: j.source.origin(), ETag: d.etag, LastModified: d.lastModified, Digest: d.file.Digest}
	edition, err := store.newEdition()
	if err != nil {
		return st, err
	}
	if err := j.place(ctx, d.file, edition); err != nil {
		return st, err
	}
	if st.Rules, st.LeftOut, err = j.load(ctx, edition); err != nil {
		// The folder will be gone by the time the user reads this.
		cause := strings.NewReplacer(edition+"/", "", edition, "the download").Replace(err.Error())
		return st, fmt.Errorf("the %s plugin cannot load the download: %s", j.source.Plugin, cause)
	}
	for i, problem := range st.LeftOut {
		st.LeftOut[i] = j.fit(problem)
	}
	return st, store.install(edition, st)
}

// fit makes text from a server or a plugin fit to be shown and stored.
func (j *job) fit(text string) string { return safetext.Clip(safetext.UTF8(j.key.hide(text)), 2000) }

func (j *job) log(format string, args ...any) {
	fmt.Fprintf(j.Log, "%s: %s\n", j.source.Name, safetext.Line(j.fit(fmt.Sprintf(format, args...))))
}

// Package supervisor runs one plugin: it pins and launches its processes,
// multiplexes calls over them, holds each to a deadline, and restarts them so
// that a fault costs only the call that caused it. Package host is its public
// face; the scanner uses it directly, to stage a file once for all plugins.
package supervisor

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/frisk/frisk/internal/confine/sandbox"
	"github.com/frisk/frisk/internal/core/cache"
	"github.com/frisk/frisk/internal/core/manifest"
	"github.com/frisk/frisk/internal/core/stage"
	"github.com/frisk/frisk/internal/rulefiles"
	"github.com/frisk/frisk/protocol"
)

// The default deadlines.
const (
	DefaultTimeout      = 30 * time.Second
	DefaultStartTimeout = 2 * time.Minute
	timePerMiB          = 2 * time.Second
)

// Config says which plugin to run, and how.
type Config struct {
	Manifest *manifest.Manifest
	// Builtin runs the host's own image with the manifest's Args, unpinned.
	Builtin bool
	Run     *stage.Dir
	// RulePaths replace the manifest's rule_paths, and are readable.
	RulePaths []string
	// Jobs is the most calls in flight. With 0 there is one process, which gets
	// as many as it declares.
	Jobs int
	// Timeout is a call's deadline. With 0 it grows with the artifact's size.
	Timeout      time.Duration
	StartTimeout time.Duration
	NoSandbox    bool
	// KeepRoot holds what plugins keep between starts; "" keeps nothing.
	KeepRoot string
	// Cache, if set, saves reading rule files that have not changed.
	Cache  *cache.Cache
	Stderr io.Writer
	// Trace, if set, collects what the sandbox refuses.
	Trace *sandbox.Trace
}

// InitParams returns what the plugin is sent first.
func (c *Config) InitParams() *protocol.InitParams {
	config := protocol.Config{"rule_paths": []string{}}
	maps.Copy(config, c.Manifest.Config)
	if len(c.RulePaths) > 0 {
		config["rule_paths"] = c.RulePaths
	}
	config["timeout_ms"] = max(1, c.timeout(0).Milliseconds())
	granted := c.Manifest.Capabilities
	granted.AllowFilesystemRead = append(append([]string{}, granted.AllowFilesystemRead...), c.RulePaths...)
	return &protocol.InitParams{Config: config, Capabilities: granted}
}

// Identity digests the plugin's files and config, and more, to key what is
// stored for it. It leaves out the time-out, which changes nothing that is
// stored, and returns nil if the config cannot be encoded.
func (c *Config) Identity(more ...any) []byte {
	params := c.InitParams()
	delete(params.Config, "timeout_ms")
	encoded, err := json.Marshal(append([]any{c.Manifest.ExpectedDigest, c.Manifest.ExpectedTreeDigest, params}, more...), json.Deterministic(true))
	if err != nil {
		return nil
	}
	sum := sha256.Sum256(encoded)
	return sum[:]
}

// timeout returns the time allowed for a call on size bytes.
func (c *Config) timeout(size int64) time.Duration {
	if fixed := cmp.Or(c.Timeout, protocol.Config(c.Manifest.Config).Timeout()); fixed > 0 {
		return fixed
	}
	return DefaultTimeout + time.Duration(size>>20)*timePerMiB
}

// ruleFiles lists all that lies in the plugin's rule paths.
func (c *Config) ruleFiles() (files []rulefiles.File, unreadable []string) {
	// freshclam rewrites these whenever it has looked for an update.
	isRule := func(name string) bool { return !c.Builtin || name != "freshclam.dat" && name != "mirrors.dat" }
	return rulefiles.Find(c.Manifest.ID, c.InitParams().Config.RulePaths(), isRule)
}

// RulesStamp changes whenever anything in the plugin's rule paths does.
func (c *Config) RulesStamp() string { return stampOf(c.ruleFiles()) }

func stampOf(files []rulefiles.File, unreadable []string) string {
	for _, f := range files {
		unreadable = append(unreadable, f.Real, f.Confirmed.String())
	}
	stamp, err := rulefiles.Stamp(fmt.Sprint(unreadable), files)
	if err != nil {
		return rand.Text() // a file has just gone
	}
	return stamp
}

// rulesDigest is for a plugin that gives none of its own.
func (c *Config) rulesDigest() string {
	files, unreadable := c.ruleFiles()
	if len(files) == 0 {
		return ""
	}
	key := sha256.Sum256([]byte("rules digest " + stampOf(files, unreadable)))
	if known, ok := c.Cache.Get(key); ok {
		return string(known)
	}
	digest, err := rulefiles.Digest(files)
	if err == nil {
		c.Cache.Put(key, []byte(digest))
	}
	return digest
}

package scan

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frisk/frisk/internal/confine/supervisor"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/protocol"
)

// resultFormat is part of every key. Change it when reusable changes.
const resultFormat = 4

// reusable is the part of an answer that the cache holds. The zero value is
// "not my type".
type reusable struct {
	Examined   bool                 `json:"e,omitzero"`
	Findings   []protocol.Finding   `json:"f,omitempty"`
	Metadata   jsontext.Value       `json:"m,omitzero"`
	Indicators []protocol.Indicator `json:"i,omitempty"`
	Covered    []protocol.Duty      `json:"c,omitempty"`
	Counts     map[string]int       `json:"n,omitempty"`
	Needs      []protocol.Need      `json:"w,omitempty"`
	Packages   []protocol.Package   `json:"p,omitempty"`

	ClearsMembers bool `json:"v,omitzero"`
	// UnlessUnpacked are the problems that no longer apply if the artifact is unpacked.
	UnlessUnpacked []result.Problem `json:"u,omitempty"`
}

// identity digests a plugin's program and config, or returns nil if it cannot.
func identity(c *supervisor.Config) []byte {
	more := []any{resultFormat, c.Manifest.ID, c.Manifest.Args}
	for _, name := range c.Manifest.Capabilities.AllowEnvironment {
		more = append(more, os.Getenv(name))
	}
	return c.Identity(more...)
}

// key digests all that a call tells the plugin, the neighbours that it was shown included.
func (s *fileScan) key(a *answer, shortName bool) (key [32]byte, ok bool) {
	if a.plugin.identity == nil || a.info.CacheKey == "" {
		return key, false
	}
	r := a.request
	material := append(make([]byte, 0, 512), a.plugin.identity...)
	add := func(parts ...string) {
		material = binary.AppendUvarint(material, uint64(len(parts)))
		for _, part := range parts {
			material = append(binary.AppendUvarint(material, uint64(len(part))), part...)
		}
	}
	// An answer given with rules missing must not stand in for a whole one, even
	// if the plugin's cache_key does not tell the two apart.
	add(a.info.CacheKey, strconv.Itoa(len(a.info.Incomplete)), r.File.Digest, r.ContentType)
	if shortName {
		parts := strings.FieldsFunc(r.Name, func(c rune) bool { return c == '/' })
		add(append(parts[max(0, len(parts)-a.info.NameParts):], "")...)
	} else if a.info.Wants(protocol.ExtensionName) {
		add(r.Name)
	}
	if a.info.Wants(protocol.ExtensionLimits) {
		material = binary.AppendVarint(material, s.policy.Limits.FileBytes) // how deep it looked
	}
	if r.Routing != nil {
		add(r.Routing.Types...)
		add(strconv.FormatBool(r.Routing.Unpacked), strconv.FormatBool(r.Routing.AsShell), strconv.FormatBool(r.Routing.NoFallback))
		if r.Routing.Unpacked { // an engine that runs out of these leaves the rest to the members' own calls
			material = binary.AppendVarint(material, r.Limits.Bytes)
		}
	}
	if r.Inventory {
		add("inventory")
	}
	if r.Tree != nil {
		add(r.Tree.Path, strconv.FormatBool(r.Tree.Image), strconv.FormatBool(r.Tree.Superseded))
		for _, f := range r.Tree.Files {
			add(f.Name, string(f.State), f.Digest)
			add(f.Entries...)
		}
	}
	// A plugin may treat a member and a top-level file differently.
	return sha256.Sum256(append(material, byte(min(r.Depth, 1)))), true
}

// recall fills in a from the cache, if it can.
func (s *fileScan) recall(a *answer) bool {
	if s.cache == nil {
		return false
	}
	return a.info.NameParts > 0 && s.recallBy(a, true) || s.recallBy(a, false)
}

func (s *fileScan) recallBy(a *answer, shortName bool) bool {
	key, ok := s.key(a, shortName)
	if !ok {
		return false
	}
	stored, ok := s.cache.Get(key)
	var r reusable
	if !ok || json.Unmarshal(stored, &r) != nil {
		return false
	}
	a.reusable = r
	return true
}

// hasShortName reads a refusal's data.
func hasShortName(err error) bool {
	reply, _ := errors.AsType[*protocol.Error](err)
	data, _ := reply.Data.(map[string]any)
	return data["short_name"] == true
}

func (s *fileScan) remember(a *answer) {
	if s.cache == nil {
		return
	}
	if key, ok := s.key(a, a.shortName && a.info.NameParts > 0); ok {
		if encoded, err := json.Marshal(&a.reusable); err == nil {
			s.cache.Put(key, encoded)
		}
	}
}

// smallestTwin is the size from which equal members of one file share a call.
// Smaller ones are not worth the memory.
const smallestTwin = 1 << 20

// twin is one detector's answer for equal members. Unlike the cache, it has them
// wait for each other, and is never off.
type twin struct {
	mu      sync.Mutex
	encoded []byte
}

func (s *fileScan) twin(a *answer) *twin {
	if r := a.request; r.Depth == 0 || r.File.Size < smallestTwin || r.Tree != nil {
		return nil
	}
	key, ok := s.key(a, false)
	if !ok {
		return nil
	}
	t, _ := s.twins.LoadOrStore(key, new(twin))
	return t.(*twin)
}

// share fills in a from an earlier member's answer, or else by ask.
func (t *twin) share(a *answer, ask func() error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.encoded != nil {
		return json.Unmarshal(t.encoded, &a.reusable)
	}
	err := ask()
	if err == nil && a.repeatable() && len(a.Findings) == 0 { // the ledger alone holds findings, to bound them
		t.encoded, _ = json.Marshal(&a.reusable)
	}
	return err
}

package manifest

import (
	"crypto/sha256"
	"encoding/hex"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/frisk/frisk/internal/core/tomldoc"
	"github.com/frisk/frisk/protocol"
)

const digestPrefix = "sha256:"

var (
	// settings are the keys of [plugin] that are more than description.
	settings       = []string{"accepts", "accepts_names", "accepts_magic", "declines_text", "runtime", "capabilities", "config", "limits"}
	runtimeKeys    = []string{"type", "path", "args", "expected_digest", "expected_tree_digest"}
	capabilityKeys = []string{"allow_network", "allow_filesystem_read", "allow_environment", "allow_unix_sockets", "allow_hosts"}
)

// homes says where a key belongs that turns up directly under [plugin].
var homes = []struct {
	table string
	keys  []string
}{
	{"runtime", []string{"path", "args", "expected_digest", "expected_tree_digest"}},
	{"capabilities", capabilityKeys},
	{"config", []string{"rule_paths", "timeout_ms"}},
	{"limits", []string{"memory", "processes", "scratch", "lookup_rate"}},
}

func decode(doc *tomldoc.Doc) (*Manifest, error) {
	m, runtime := decodeUnpinned(doc)
	m.ExpectedDigest = digest(runtime.Field("expected_digest"), doc.Path)
	if tree := runtime.Field("expected_tree_digest"); tree.Present() {
		m.ExpectedTreeDigest = digest(tree, doc.Path)
	}
	if err := doc.Err(); err != nil {
		return nil, err
	}
	return m, nil
}

// decodeUnpinned reads all but the digest. Errors are left in doc.
func decodeUnpinned(doc *tomldoc.Doc) (m *Manifest, runtime tomldoc.Value) {
	plugin := pluginTable(doc.Root())
	m = &Manifest{File: doc.Path}

	id := required(plugin.Field("id"), `id = "my-scanner" under [plugin]`)
	m.ID = id.Text()
	id.CheckID(m.ID)
	if m.Name = plugin.Field("name").Text(); m.Name == "" {
		m.Name = m.ID
	}
	m.Version = plugin.Field("version").Text()
	m.Type = pluginType(required(plugin.Field("type"), `type = "detector" or "intelligence" under [plugin]`))
	m.Accepts = accepts(plugin.Field("accepts"))
	m.AcceptsNames, m.AcceptsMagic = acceptsNames(plugin.Field("accepts_names")), acceptsMagic(plugin.Field("accepts_magic"))
	m.DeclinesText = acceptsNames(plugin.Field("declines_text"))

	runtime = required(plugin.Field("runtime"), "a [plugin.runtime] table with the program's path")
	// The type comes first: another runtime's keys would only confuse.
	m.Runtime = runtimeType(runtime.Field("type"))
	runtime.Only(runtimeKeys...)
	m.Path = required(runtime.Field("path"), `path = "my-scanner" under [plugin.runtime]`).Path()
	m.Args = arguments(runtime.Field("args"))
	m.Command = command(m, plugin)

	m.Capabilities = capabilities(plugin.Field("capabilities"))
	m.Config = plugin.Field("config").PluginConfig()
	m.MaxMemory, m.MaxProcesses, m.MaxScratch = plugin.Field("limits").Limits()
	m.LookupRate = plugin.Field("limits").Field("lookup_rate").Rate()
	return m, runtime
}

// pluginTable returns [plugin]. It may hold descriptive keys of any name, so
// only a setting that is misplaced or misspelled is refused.
func pluginTable(root tomldoc.Value) tomldoc.Value {
	for _, field := range root.Fields() {
		switch {
		case field.Key == "plugin":
		case !field.IsTable():
			field.Fail("stands outside any table; move it below a [plugin] line")
		case slices.Contains(settings, field.Key):
			field.Fail("is not a known table; did you mean [plugin.%s]?", field.Key)
		default:
			field.Unknown([]string{"plugin"})
		}
	}
	plugin := required(root.Field("plugin"), "a [plugin] table with an id and a type")
	for _, field := range plugin.Fields() {
		// Every setting but those for routing is a table.
		likely := tomldoc.Closest(field.Key, settings)
		if likely != "" && likely != field.Key && (field.IsTable() || strings.HasPrefix(likely, "accepts")) {
			field.Unknown(settings)
		}
		for _, home := range homes {
			if slices.Contains(home.keys, tomldoc.Snake(strings.ToLower(field.Key))) {
				field.Fail("has no effect here; move it under [plugin.%s]", home.table)
			}
		}
	}
	return plugin
}

func required(v tomldoc.Value, example string) tomldoc.Value {
	if !v.Present() {
		v.Fail("is missing; add %s", example)
	}
	return v
}

func accepts(v tomldoc.Value) []string {
	var patterns []string
	for _, item := range v.Items() {
		// A pattern that can match nothing would keep files from the plugin.
		pattern := bareType(item.Text())
		major, minor, _ := strings.Cut(pattern, "/")
		_, err := path.Match(pattern, "")
		if pattern != "*" && (err != nil || major == "" || minor == "" || strings.ContainsAny(major+minor, "/, \t|")) {
			item.Fail(`is not a content type: %.80q; write a list such as ["text/*", "application/zip"]`, item.Text())
		}
		patterns = append(patterns, pattern)
	}
	if v.Present() && patterns == nil {
		v.Fail("is empty, so the plugin would get no file; list content types, or remove the key to take all")
	}
	return patterns
}

func arguments(v tomldoc.Value) []string {
	if _, isText := v.Data.(string); isText {
		v.Fail(`must be a list, as no shell splits it; write it like ["--mode", "fast"]`)
	}
	var args []string
	for _, item := range v.Items() {
		args = append(args, item.Text())
	}
	return args
}

func capabilities(v tomldoc.Value) protocol.Capabilities {
	v.Only(capabilityKeys...)
	c := protocol.Capabilities{
		AllowNetwork:        v.Field("allow_network").Bool(),
		AllowFilesystemRead: v.Field("allow_filesystem_read").Paths(),
		AllowEnvironment:    []string{},
		AllowUnixSockets:    unixSockets(v.Field("allow_unix_sockets")),
		AllowHosts:          hosts(v.Field("allow_hosts")),
	}
	for _, item := range v.Field("allow_environment").Items() {
		name := item.Text()
		if name == "" || strings.ContainsAny(name, "=*$, \t\n") {
			// The text is not repeated: after "=" it may hold a secret.
			item.Fail(`is not a variable's name; list whole names alone, like ["API_KEY", "LANG"]`)
		}
		c.AllowEnvironment = append(c.AllowEnvironment, name)
	}
	return c
}

func digest(v tomldoc.Value, file string) string {
	const fix = "; run: frisk plugin pin %s"
	if !v.Present() {
		v.Fail("is missing"+fix, filepath.Dir(file))
	}
	digest := CanonicalDigest(v.Text())
	if digest == "" {
		v.Fail(`is %.80q, not "sha256:" and 64 hex digits`+fix, v.Text(), filepath.Dir(file))
	}
	return digest
}

// CanonicalDigest also takes a bare hash, as sha256sum and Get-FileHash print
// it. It returns "" for anything that is not a SHA-256 hash.
func CanonicalDigest(text string) string {
	hash := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), digestPrefix)
	if sum, err := hex.DecodeString(hash); err != nil || len(sum) != sha256.Size {
		return ""
	}
	return digestPrefix + hash
}

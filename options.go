package frisk

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/frisk/frisk/internal/core/settings"
	"github.com/frisk/frisk/protocol"
)

// Options adjust a Scanner as flags do the command. What is left zero comes from
// the config file, or else is the command's default.
type Options struct {
	// ConfigFile replaces $XDG_CONFIG_HOME/frisk/config.toml. Give [os.DevNull]
	// for none.
	ConfigFile string
	// PluginDirs are folders of more plugins.
	PluginDirs []string
	// Only runs just the plugins with these ids.
	Only []string
	// Rules gives plugins their rule files and folders, by id.
	Rules map[string][]string
	// Passwords are tried on encrypted zip, 7z and rar files, and so is each line of
	// PasswordFiles.
	Passwords, PasswordFiles []string

	// FailOn is the least severity that blocks; by default, high.
	FailOn protocol.Severity
	// PolicyFile has exclusions and waivers, and Exclude has more globs to leave out.
	// No glob matches the name that Scan is given.
	PolicyFile string
	Exclude    []string
	// Baseline is a saved JSON report. Each call accepts what that already has.
	Baseline string
	// Ignore accepts findings, each as "ID" or "ID@DIGEST".
	Ignore []string
	// IgnoreUnfixed accepts advisories that name no fixed version, except malware.
	IgnoreUnfixed bool
	// Strict makes a file that no detector examined incomplete.
	Strict bool
	// FollowLinks follows links that lead out of a scanned folder.
	FollowLinks bool
	// OnlineLookups lets a scan send digests and indicators to intelligence
	// plugins that have the network.
	OnlineLookups bool

	// The limits on one top-level file.
	MaxSize      int64 // bytes of the file, and of each member
	MaxDepth     int
	MaxMembers   int
	MaxExpansion int64 // bytes of all members
	MaxRatio     int   // of those bytes to the file's, beyond 256 MiB
	FileTimeout  time.Duration

	// Jobs is the most calls in flight on each detector.
	Jobs int
	// Timeout is the deadline of one call, and StartTimeout that of a plugin's start.
	Timeout, StartTimeout time.Duration
	// NoCache neither uses nor stores results and compiled rules.
	NoCache bool
	// NoSandbox runs the plugins with all the rights of this process.
	NoSandbox bool
	// Log gets the plugins' stderr, escaped. It must not block.
	Log io.Writer
}

// option is a field of Options, and the flag that it stands for.
type option struct {
	name, flag string
	value      any
}

func (o *Options) table() []option {
	var rules []string
	for _, id := range slices.Sorted(maps.Keys(o.Rules)) {
		for _, path := range o.Rules[id] {
			rules = append(rules, id+"="+path)
		}
	}
	return []option{
		{"ConfigFile", "config", o.ConfigFile}, {"PluginDirs", "plugins", o.PluginDirs}, {"Only", "only", o.Only}, {"Rules", "rules", rules},
		{"Passwords", "password", o.Passwords}, {"PasswordFiles", "password-file", o.PasswordFiles},
		{"FailOn", "fail-on", o.FailOn}, {"Ignore", "ignore", o.Ignore}, {"IgnoreUnfixed", "ignore-unfixed", o.IgnoreUnfixed}, {"Strict", "strict", o.Strict},
		{"PolicyFile", "policy", o.PolicyFile}, {"Exclude", "exclude", o.Exclude}, {"Baseline", "baseline", o.Baseline},
		{"FollowLinks", "follow-links", o.FollowLinks}, {"OnlineLookups", "online-lookups", o.OnlineLookups},
		{"MaxSize", "max-size", o.MaxSize}, {"MaxDepth", "max-depth", o.MaxDepth}, {"MaxMembers", "max-members", o.MaxMembers},
		{"MaxExpansion", "max-expansion", o.MaxExpansion}, {"MaxRatio", "max-ratio", o.MaxRatio}, {"FileTimeout", "file-timeout", o.FileTimeout},
		{"Jobs", "jobs", o.Jobs}, {"Timeout", "timeout", o.Timeout}, {"StartTimeout", "start-timeout", o.StartTimeout},
		{"NoCache", "no-cache", o.NoCache}, {"NoSandbox", "no-sandbox", o.NoSandbox},
	}
}

// settings sets each option through its flag, so that it is checked in the same
// way and wins over the config file in the same way.
func (o *Options) settings() (*settings.Settings, error) {
	s, flags := settings.New(), pflag.NewFlagSet("", pflag.ContinueOnError)
	s.Log = o.Log
	s.EngineFlags(flags)
	s.PolicyFlags(flags)
	s.InputFlags(flags)
	for _, option := range o.table() {
		values, isList := option.value.([]string)
		if !isList && !reflect.ValueOf(option.value).IsZero() {
			values = []string{fmt.Sprint(option.value)}
		}
		for _, value := range values {
			if invalid, ok := errors.AsType[*pflag.InvalidValueError](flags.Set(option.flag, value)); ok {
				return nil, fmt.Errorf("frisk: Options.%s is %q: %w", option.name, value, invalid.Unwrap())
			}
		}
	}
	return s, s.Apply(flags)
}

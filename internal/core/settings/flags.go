package settings

import (
	"github.com/spf13/pflag"

	"github.com/frisk/frisk/internal/core/config"
)

// EngineFlags registers the flags that choose and run plugins.
func (s *Settings) EngineFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.ConfigPath, "config", "", "read settings from `FILE` (default $XDG_CONFIG_HOME/frisk/config.toml)")
	flags.StringArrayVar(&s.PluginDirs, "plugins", nil, "also load the plugins in `DIR`")
	flags.StringSliceVar(&s.Only, "only", nil, "run just the plugins with these `IDs`")
	flags.StringArrayVar(&s.Rules, "rules", nil, "give a plugin a rule file or folder, as `ID=PATH` (repeatable)")
	flags.Var(Duration(&s.Timeout), "timeout", "deadline of one call (default 30s, and 2s more for each MiB)")
	flags.Var(Duration(&s.StartTimeout), "start-timeout", "deadline for a plugin to start; serve and worker wait 30m unless it is given")
	flags.VarP(Count(&s.Jobs), "jobs", "j", "calls in flight on each detector (default 1.5 a core, plus 1)")
	flags.BoolVar(&s.NoSandbox, "no-sandbox", false, "run plugins without confinement")
	flags.BoolVar(&s.NoCache, "no-cache", false, "neither use nor store results and compiled rules")
	flags.StringArrayVar(&s.passwords, "password", nil, "try this `WORD` on encrypted zip, 7z and rar files (repeatable)")
	flags.StringArrayVar(&s.passwordFiles, "password-file", nil, "try each line of `FILE` as a password")
	MarkPaths(flags, "plugins", "password-file")
}

// LookupFlag registers the flag that lets a scan use online intelligence.
func (s *Settings) LookupFlag(flags *pflag.FlagSet) {
	flags.BoolVar(&s.OnlineLookups, "online-lookups", false, "send digests and indicators to intelligence plugins that can reach the network or a socket")
}

// PolicyFlags registers the flags of whatever judges files.
func (s *Settings) PolicyFlags(flags *pflag.FlagSet) {
	limits := &s.policy.Limits
	s.LookupFlag(flags)
	flags.Var(severity(&s.policy.FailOn), "fail-on", "block at this severity or above")
	flags.StringVar(&s.policyFile, "policy", "", "read exclusions and waivers from `FILE`")
	flags.StringArrayVar(&s.exclude, "exclude", nil, "leave out the paths that match `GLOB`, below a scanned folder (repeatable)")
	MarkPaths(flags, "policy")
	flags.StringArrayVar(&s.ignore, "ignore", nil, "accept a finding, as `ID[@DIGEST]` (repeatable)")
	flags.BoolVar(&s.policy.IgnoreUnfixed, "ignore-unfixed", false, "accept advisories that name no fixed version, except malware")
	flags.Var(Size(&limits.FileBytes), "max-size", "largest file or member")
	flags.Var(Count(&limits.Depth), "max-depth", "deepest nesting of archives")
	flags.Var(Count(&limits.Members), "max-members", "most members in one top-level file")
	flags.Var(Size(&limits.Expansion), "max-expansion", "most bytes unpacked from one top-level file")
	flags.Var(Count(&limits.Ratio), "max-ratio", "most bytes unpacked for each byte of a top-level file, beyond 256 MiB")
	flags.Var(Duration(&s.fileTimeout), "file-timeout", "deadline of one top-level file with all its members (default 5m, and 15s more for each MiB)")
}

// InputFlags registers the flags of whatever scans paths.
func (s *Settings) InputFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&s.policy.Strict, "strict", false, "make a file that no detector examined incomplete")
	flags.StringVar(&s.policy.ContentType, "content-type", "", "treat each input as this `TYPE`")
	flags.BoolVar(&s.FollowLinks, "follow-links", false, "follow links that lead out of a scanned folder")
	flags.StringVar(&s.baseline, "baseline", "", "accept what the JSON report in `FILE` already has")
	MarkPaths(flags, "baseline")
}

// Keys are the flags of all commands. A config file may set any of them, though
// each reader of it has only some.
var Keys = []string{
	"baseline",
	"clamd",
	"clamd-allow-remote",
	"clamd-folder",
	"clamd-incomplete",
	"clamd-macros",
	"clamd-read-timeout",
	"client-timeout",
	"config",
	"content-type",
	"download-attempts",
	"exclude",
	"fail-on",
	"file-timeout",
	"follow-links",
	"format",
	"ignore",
	"ignore-unfixed",
	"jobs",
	"lang",
	"listen",
	"log-format",
	"max-depth",
	"max-expansion",
	"max-members",
	"max-queue",
	"max-ratio",
	"max-size",
	"nats",
	"nats-ca",
	"nats-cert",
	"nats-creds",
	"nats-key",
	"nats-nkey",
	"nats-set",
	"nats-wait",
	"no-cache",
	"no-sandbox",
	"online-lookups",
	"only",
	"pass",
	"password",
	"password-file",
	"plugins",
	"policy",
	"quarantine",
	"quarantine-age",
	"quarantine-size",
	"refetch",
	"rules",
	"sample",
	"self-check",
	"socket-mode",
	"stall-timeout",
	"start-timeout",
	"stop-timeout",
	"strict",
	"timeout",
	"tls-cert",
	"tls-key",
	"token-file",
	"type",
	"verbose",
}

// Apply reads the config file, and sets from it those of flags that are not yet set.
func (s *Settings) Apply(flags *pflag.FlagSet) error {
	if err := s.LoadConfig(); err != nil {
		return err
	}
	return s.Config.Apply(flags, Keys)
}

// MarkPaths has the config file resolve these flags' values against its folder.
func MarkPaths(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flags.Lookup(name).Annotations = map[string][]string{config.PathAnnotation: {"true"}}
	}
}

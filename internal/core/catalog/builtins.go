package catalog

import (
	"time"

	"github.com/frisk/frisk/internal/core/scan"
	"github.com/frisk/frisk/internal/filetype"
)

// builtin is what a manifest says of another plugin.
type builtin struct {
	ID, Name     string
	Intelligence bool
	Accepts      []string
	// DeclinesText and AcceptsNames spare it the calls that it would only decline.
	DeclinesText, AcceptsNames []string

	Memory, Scratch int64
	// TakesRules is set if it reads rule_paths, and UsualRules is where its
	// engine's own tools keep them.
	TakesRules bool
	UsualRules string
	// NoRules, if set, is why the plugin is off when it has no rule paths.
	NoRules    string
	StaleAfter time.Duration
	// Updater is set if another program than frisk renews its data.
	Updater string
	// Reads are folders that its library needs.
	Reads []string
}

const (
	gib = 1 << 30
	day = 24 * time.Hour
)

// builtins are in the order in which reports list them. Package builtin has
// their code.
var builtins = []builtin{
	{
		ID: "clamav", Name: "ClamAV signatures", Memory: 6 * gib, Scratch: 32 * gib,
		TakesRules: true, UsualRules: "/var/lib/clamav", StaleAfter: 7 * day, Updater: "run: freshclam",
		Reads:   []string{"/etc/clamav/certs", "/usr/local/etc/certs"}, // from ClamAV 1.5
		NoRules: "no signature database; install one with: apt install clamav-freshclam, or pass --rules clamav=PATH",
	},
	{
		ID: "yara", Name: "YARA rules", Memory: 4 * gib, Scratch: 2 * gib,
		TakesRules: true, StaleAfter: 180 * day,
	},
	{
		ID: "script", Name: "Script analysis", Memory: gib, Scratch: gib,
		Accepts: []string{"application/x-shellscript", "application/x-windows-script", "text/javascript", "text/x-typescript", "text/x-python"},
	},
	{ID: "archive", Name: "Archive unpacking", Memory: gib, Scratch: 17 * gib, DeclinesText: []string{"*"}},
	{ID: "document", Name: "Mail and documents", Memory: 2 * gib, Scratch: 17 * gib, Accepts: filetype.Documents},
	{
		ID: "package", Name: "Package hooks and advisories", Memory: gib, Scratch: 2 * gib,
		TakesRules: true, StaleAfter: 14 * day,
		Accepts: []string{"*"}, DeclinesText: filetype.SourceNames, AcceptsNames: []string{"setup.py"},
	},
	{
		ID: "feeds", Name: "Threat feeds", Intelligence: true, Memory: 2 * gib, Scratch: 4 * gib,
		TakesRules: true, StaleAfter: 7 * day,
		NoRules: "no feeds; name sources in the config file and run: frisk update, or pass --rules feeds=PATH",
	},
}

func findBuiltin(id string) builtin {
	for _, b := range builtins {
		if b.ID == id {
			return b
		}
	}
	return builtin{}
}

// LeftOut returns the ids of the built-ins that are not among the chosen plugins.
func LeftOut(chosen []scan.Plugin) (ids []string) {
	for _, b := range builtins {
		if find(chosen, b.ID) == nil {
			ids = append(ids, b.ID)
		}
	}
	return ids
}

// IsBuiltin reports whether a built-in plugin has the id.
func IsBuiltin(id string) bool { return findBuiltin(id).ID != "" }

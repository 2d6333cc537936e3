package scan

import (
	"fmt"
	"slices"

	"github.com/frisk/frisk/internal/core/policy"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/core/stage"
	"github.com/frisk/frisk/internal/filetype"
	"github.com/frisk/frisk/internal/shellname"
	"github.com/frisk/frisk/protocol"
)

// Types lists the types that a scan with no flags gives a top-level file.
func Types(name string, file *stage.File) []string {
	n := &node{file: file}
	n.Path = name
	return typesOf(&policy.Policy{}, n)
}

// typesOf lists n's types. The first is its content type. Neither a name nor a
// flag takes away a type that brings a duty.
func typesOf(p *policy.Policy, n *node) []string {
	sniffed, top := &n.file.Sniffed, n.parent == nil
	isShell := shellname.IsScript(n.Path) || top && p.AsShell
	types := []string{sniffed.ContentType}
	switch {
	case top && p.ContentType != "":
		types[0], isShell = p.ContentType, p.AsShell
	case isShell && !sniffed.Binary:
		types[0] = filetype.Shell
	}
	named, _ := filetype.ByName(n.Path)
	for _, other := range [...]string{sniffed.ContentType, sniffed.Also, sniffed.Document, named.Type, filetype.DocumentByName(n.Path)} {
		if other != "" && !slices.Contains(types, other) && filetype.Obligations([]string{other}) != nil {
			types = append(types, other)
		}
	}
	for _, script := range [...]string{sniffed.Script, filetype.Script(n.Path, sniffed.ContentType)} {
		if script != "" && !slices.Contains(types, script) {
			types = append(types, script)
		}
	}
	if isShell && !slices.Contains(types, filetype.Shell) {
		types = append(types, filetype.Shell)
	}
	return types
}

// settleDuties makes a problem of each duty that no plugin met.
func (x *examination) settleDuties(obligations []filetype.Obligation) {
	n := x.n
	var explained []protocol.Duty
	for i := range x.answers {
		a := &x.answers[i]
		for _, unmet := range a.unmet[:min(len(a.unmet), maxReasons)] {
			if x.falls(unmet.Duty) && !x.met(filetype.Obligation{Duty: unmet.Duty, Plugin: a.plugin.Manifest.ID}) {
				n.Problems = append(n.Problems, a.plugin.reason(unmet.Cause, unmet.Reason))
				explained = append(explained, unmet.Duty)
			}
		}
	}
	for _, o := range obligations {
		switch {
		case x.met(o) || slices.Contains(explained, o.Duty) || x.troubled(o):
		case slices.Contains(x.config.LeftOut, o.Plugin):
			if !slices.Contains(n.LeftOut, o.Plugin) {
				n.LeftOut = append(n.LeftOut, o.Plugin)
			}
		case x.falls(o.Duty):
			n.Problems = append(n.Problems, unmetProblem(o.Duty, n))
			explained = append(explained, o.Duty)
		}
	}
}

// falls reports whether a duty is in force. Without advisories there is nothing to
// check dependencies against.
func (x *examination) falls(duty protocol.Duty) bool {
	return duty != protocol.DutyDependencies || slices.ContainsFunc(x.detectors, func(p *running) bool {
		info := p.known()
		return info != nil && slices.Contains(info.Duties, duty)
	})
}

// met reports whether a plugin has seen to an obligation. One built-in does not stand in
// for another: a disk image is not opened by reading the PDF in its first sector.
func (x *examination) met(o filetype.Obligation) bool {
	ofBuiltin := o.Plugin == "archive" || o.Plugin == "document"
	return slices.ContainsFunc(x.answers, func(a answer) bool {
		if ofBuiltin && a.plugin.Builtin && a.plugin.Manifest.ID != o.Plugin {
			return false
		}
		return o.Duty == protocol.DutyOpen && a.unpacked || slices.Contains(a.Covered, o.Duty) && !a.leaves(o.Duty)
	})
}

// troubled reports whether a plugin that took the duty on has said why it failed.
func (x *examination) troubled(o filetype.Obligation) bool {
	return slices.ContainsFunc(x.answers, func(a answer) bool {
		return len(a.problems) > 0 && (a.plugin.Manifest.ID == o.Plugin || a.container && o.Duty == protocol.DutyOpen)
	})
}

func unmetProblem(duty protocol.Duty, n *node) result.Problem {
	p := result.Problem{Kind: result.KindPartial, Cause: protocol.CauseUnsupported}
	switch {
	case duty == protocol.DutyCode:
		p.Message = "no plugin analysed the code that this file has run"
	case duty == protocol.DutyDependencies:
		p.Message = "no plugin checked the packages that this file lists"
	case slices.Contains(n.Types, filetype.Encrypted):
		p.Cause, p.Message = protocol.CauseEncrypted, "encrypted; decrypt it and scan the result"
	default:
		opaque := slices.IndexFunc(n.Types, func(t string) bool { return filetype.Obligations([]string{t}) != nil })
		p.Message = fmt.Sprintf("no plugin opened this file (%s), so what it holds was not scanned", n.Types[opaque])
	}
	return p
}

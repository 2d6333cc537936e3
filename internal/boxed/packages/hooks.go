package packages

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/frisk/frisk/internal/boxed/codeflow"
	"github.com/frisk/frisk/internal/boxed/packages/osv"
	"github.com/frisk/frisk/internal/boxed/shellflow"
	"github.com/frisk/frisk/internal/evidence"
	"github.com/frisk/frisk/internal/safetext"
	"github.com/frisk/frisk/internal/shellname"
	"github.com/frisk/frisk/protocol"
)

// maxHooks bounds the hooks of one package, with the scripts and files that they start.
const maxHooks = 2000

// hookRun analyses one package's hooks, and in turn all that they start.
type hookRun struct {
	*judgement
	c     *contents
	queue []hook
	seen  map[[4]string]bool
	// handsOver has, for each hook analysed so far, the lines that start other code.
	handsOver []map[int]bool
	line      int // of the command being followed
	// fed has the lines of the current hook on which an interpreter's code is known.
	fed map[int]bool
	// made is set once a hook has unpacked or compiled one of the package's files.
	made bool
	// listed is where this package's hooks start in the report's list.
	listed int
}

// listedHook is a hook as the report lists it.
type listedHook struct {
	Name     string `json:"name"`
	Command  string `json:"command"`
	Analysed bool   `json:"analysed"`
}

// analysed is what one piece of code showed.
type analysed struct {
	shellflow.Report
	// files has the file of each finding in a program.
	files []string
}

func (j *judgement) judgeHooks(ctx context.Context, c *contents) {
	r := &hookRun{judgement: j, c: c, seen: map[[4]string]bool{}, listed: len(j.hooks)}
	for i, h := range c.hooks {
		if h.first = i; i < maxHooks {
			j.hooks = append(j.hooks, listedHook{safetext.Clip(h.name, 80), safetext.Clip(cmp.Or(h.command, h.shell), 200), true})
		}
		r.enqueue(h)
	}
	r.judgeImports()
	reports := make([]analysed, 0, len(r.queue))
	for i := 0; i < len(r.queue) && ctx.Err() == nil; i++ {
		reports = append(reports, r.analyse(ctx, r.queue[i]))
	}
	for _, h := range j.hooks[r.listed:] {
		if h.Analysed {
			r.count("hooks", 1)
		}
	}
	// Code is also followed from the hook that starts it. Its own analysis has the
	// line and the chain, so that one is reported.
	inFiles := map[[2]string]bool{}
	for i, report := range slices.Backward(reports) {
		h := r.queue[i]
		reports[i].Findings = slices.DeleteFunc(report.Findings, func(f shellflow.Finding) bool {
			return inFiles[[2]string{h.name, f.Rule}] && r.handsOver[i][f.Line]
		})
		for _, f := range reports[i].Findings {
			inFiles[[2]string{h.name, f.Rule}] = inFiles[[2]string{h.name, f.Rule}] || h.self != "" || h.program != nil
		}
	}
	for i, report := range reports {
		r.report(r.queue[i], report)
	}
}

func (r *hookRun) enqueue(h hook) {
	if key := [4]string{cmp.Or(h.self, fmt.Sprint(h.name, h.line)), h.dir, h.shell, h.program.key()}; r.seen[key] {
		return
	} else if r.seen[key] = true; len(r.queue) < maxHooks {
		r.queue = append(r.queue, h)
	} else {
		r.markUnread(h)
		r.AddIncomplete(protocol.CauseLimit, fmt.Sprintf("only the first %d install hooks and their files were analysed", maxHooks))
	}
}

func (r *hookRun) analyse(ctx context.Context, h hook) (found analysed) {
	r.handsOver, r.fed = append(r.handsOver, map[int]bool{}), map[int]bool{}
	switch {
	case h.language != "":
		r.unanalysed(h, "is in %s, which is not analysed; review it by hand", h.language)
	case h.program != nil:
		return r.analyseCode(ctx, h)
	}
	if h.shell == "" {
		return found
	}
	found.Report = shellflow.AnalyzeAmong(ctx, []byte(h.shell), shellflow.Surroundings{Self: h.self, Dir: h.dir, Text: r.text})
	for _, reason := range found.Incomplete {
		if cause := found.Causes[reason]; !h.guessed || cause != protocol.CauseDamaged {
			r.cutShort(h, cause, reason)
		}
	}
	if r.c.ecosystem != osv.Debian {
		found.Findings = append(found.Findings, codeflow.HostReports(ctx, h.shell, found.Commands)...)
		for i, f := range found.Findings {
			found.Findings[i].Severity = codeflow.WhenUnasked(f)
		}
	}
	for _, p := range found.Programs {
		r.fed[p.Line], r.handsOver[len(r.handsOver)-1][p.Line] = true, true
		r.enqueueInline(h, p)
	}
	for _, command := range found.Commands {
		r.line = command.Line
		r.follow(h, command)
	}
	return found
}

func (r *hookRun) text(name string) (string, bool) {
	if path.IsAbs(name) != (r.c.ecosystem == osv.Debian) {
		return "", false
	}
	f := r.c.files.get(r.c.root + name)
	if f.state != protocol.TreeIsFile || f.cut || len(f.data) > maxFollowed {
		return "", false
	}
	return string(f.data), bytes.IndexByte(f.data, 0) < 0
}

// maxFollowed is the largest file whose text is followed through a hook's commands.
const maxFollowed = 1 << 20

func (r *hookRun) unanalysed(h hook, format string, args ...any) {
	r.unmetBy(h, h.subject()+" "+fmt.Sprintf(format, args...))
}

func (r *hookRun) unmetBy(h hook, why string) {
	r.markUnread(h)
	r.unmet(protocol.DutyCode, protocol.CauseUnsupported, why)
}

func (r *hookRun) cutShort(h hook, cause protocol.Cause, why string) {
	r.markUnread(h)
	r.AddIncomplete(cause, h.subject()+": "+why)
}

func (r *hookRun) markUnread(h hook) {
	if i := r.listed + h.first; !h.onImport && i < len(r.hooks) {
		r.hooks[i].Analysed = false
	}
}

// startFile follows a hook into a file. With no interpreter, its #! line decides.
// It reports whether the file is there, or may be.
func (r *hookRun) startFile(h hook, dir, name, interpreter string) bool {
	if !path.IsAbs(name) {
		name = path.Join(dir, name)
	}
	isDebian := r.c.ecosystem == osv.Debian
	if path.IsAbs(name) != isDebian {
		return false
	}
	if strings.Contains(name, shellflow.Unknown) {
		// A maintainer script's variables stand for the system's files as often as not.
		if h.program != nil {
			r.loads("a file whose name it computes")
		} else if !isDebian && (interpreter != "" || name[:1] != shellflow.Unknown) {
			r.unanalysed(h, "runs a file whose name it computes; review it by hand")
		}
		return true
	}
	f := r.c.files.get(r.c.root + name)
	others := strings.HasPrefix(name, "../") || strings.Contains("/"+name, "/node_modules/")
	if f.state == protocol.TreeIsFile && interpreter == "" && !isShell(f.data) {
		if interpreter = shellname.Interpreter(f.data); interpreter == "" {
			r.loads("native program " + name)
			return true
		}
	}
	next := h.starts(dir)
	next.file, next.self = name, name
	switch language := codeflow.LanguageOf(interpreter); {
	case f.state == "":
	case f.state == protocol.TreeAbsent || f.state == protocol.TreeIsFolder:
		return false
	case f.state == protocol.TreeIsFile && (interpreter == "" || shellname.IsShell(interpreter)):
		if f.cut {
			r.cutShort(h, protocol.CauseLimit, fmt.Sprintf("%.200s is too large to analyse", name))
		}
		r.handsOver[len(r.handsOver)-1][r.line] = true
		next.shell, next.guessed = string(f.data), f.cut
		r.enqueue(next)
	case others:
		r.loads("another package's " + name)
	case f.state == protocol.TreeUnknown:
		r.unanalysed(h, "runs %.200s, which could not be read with it; scan the package's folder", name)
	case language != "":
		e := codeflow.Entry{Language: language, Name: name}
		if language == codeflow.JavaScript && path.Base(name) == "package.json" {
			e.Name, _ = codeflow.ResolveJavaScript(path.Dir(name), r.reader(&program{}))
		}
		next.program = programOf(e, dir)
		next.program.roots = append(next.program.roots, dir) // as under python -m
		r.enqueue(next)
	default:
		r.unanalysed(h, "runs %.200s with %.40s, whose code is not analysed; review it by hand", name, interpreter)
	}
	return true
}

func (r *hookRun) report(h hook, report analysed) {
	for i, f := range report.Findings {
		file, line, description, quote := h.file, cmp.Or(h.line, f.Line), f.Why, ""
		if h.program != nil {
			// The artifact itself may be the code, as a setup.py is.
			if e := h.program.entries[0]; e.Code == nil || report.files[i] != e.Name {
				file, line = report.files[i], f.Line
				quote = r.quote(file, line)
			} else {
				quote = evidence.Line(e.Code, f.Line-max(0, e.Line-1))
			}
		} else {
			quote = evidence.Line([]byte(h.shell), f.Line)
		}
		if file != "" {
			description = fmt.Sprintf("%s (%.200s, line %d)", f.Why, file, line)
			line = 0
		}
		title := fmt.Sprintf("Install hook %.80s: %s", h.name, f.Title)
		if h.onImport {
			title = "On import: " + f.Title
		}
		// A hook and an import often lead to the same file.
		if key := [4]string{f.Rule, string(f.Severity), description}; h.program == nil || !r.seen[key] || line > 0 {
			r.seen[key] = true
			r.add(protocol.Finding{ID: f.Rule, Severity: f.Severity, Description: description, Title: title}, line, quote)
			added := &r.Findings[len(r.Findings)-1]
			added.Locations = append(added.Locations, evidence.Contacts(f.Rule, quote, report.Indicators)...)
		}
	}
	r.Indicators = append(r.Indicators, report.Indicators...)
	for _, payload := range report.Payloads {
		if !slices.ContainsFunc(r.payloads, func(earlier []byte) bool { return bytes.Equal(earlier, payload) }) {
			r.payloads = append(r.payloads, payload)
		}
	}
}

func (r *hookRun) quote(file string, line int) string {
	code, _, _ := r.c.files.whole(r.c.root + file)
	return evidence.Line(code, line)
}

// isShell reports whether a shell runs the script. Without a #! line, one does.
func isShell(script []byte) bool {
	first, _, _ := bytes.Cut(script, []byte("\n"))
	if command, ok := bytes.CutPrefix(first, []byte("#!")); ok { // a program such as nice may come first
		return slices.ContainsFunc(strings.Fields(string(command)), shellname.IsShell)
	}
	return bytes.IndexByte(first, 0) < 0
}

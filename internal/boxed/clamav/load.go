package clamav

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/frisk/frisk/internal/rulefiles"
)

type loadReport struct {
	signatures      int
	problems, notes []string
}

// load builds an engine from every database that libclamav accepts, and proves
// that it works.
func load(lib *library, files []rulefiles.File) (*engine, loadReport, error) {
	scratch, err := os.MkdirTemp("", "load-")
	if err != nil {
		return nil, loadReport{}, fmt.Errorf("ClamAV needs a temporary folder: %w", err)
	}
	defer os.RemoveAll(scratch)

	var dbs []database
	var refused []string
	for _, file := range files {
		db, err := prepare(file.Path, scratch)
		switch {
		case !isDatabase(file.Path):
			refused = append(refused, file.Path+": ClamAV tells a database's format by its ending, such as .hdb, .ndb or .cvd; rename it")
		case err != nil:
			refused = append(refused, rulefiles.Unreadable(id, file.Path, err))
		case file.Info.Size() > 0 || is(packedKinds, file.Path):
			dbs = append(dbs, db)
		}
	}
	e, report, dbs, err := loadGood(lib, dbs)
	if err != nil {
		return nil, report, err
	}
	report.problems = append(refused, report.problems...)
	if report.signatures == 0 {
		lib.freeEngine(e.handle)
		if len(report.problems) > 0 {
			return nil, report, errors.New("no signatures loaded: " + strings.Join(report.problems, "; "))
		}
		return nil, report, fmt.Errorf("no signatures in %s; add some, or pass another --rules clamav=PATH", names(files))
	}
	e.tiny = indexTiny(dbs)
	return e, report, e.finish(scratch)
}

func names(files []rulefiles.File) string {
	if len(files) == 1 {
		return files[0].Path
	}
	return fmt.Sprintf("%s and %d more files", files[0].Path, len(files)-1)
}

// loadGood starts again without each database that fails, because a failed
// load leaves half a signature in the engine.
func loadGood(lib *library, dbs []database) (*engine, loadReport, []database, error) {
	var refused []string
	for screened := false; ; screened = true {
		e, err := newEngine(lib)
		if err != nil {
			return nil, loadReport{}, nil, err
		}
		var report loadReport
		bad := slices.IndexFunc(dbs, func(db database) bool { return !e.add(db, &report) })
		if bad < 0 {
			report.problems = append(refused, report.problems...)
			return e, report, dbs, nil
		}
		lib.freeEngine(e.handle)
		refused = append(refused, report.problems[len(report.problems)-1])
		rest := dbs[bad+1:]
		if !screened {
			// Find the other bad ones now, so that the large databases load only twice.
			rest = slices.DeleteFunc(rest, func(db database) bool {
				problem := tryAlone(lib, db)
				refused = append(refused, problem...)
				return problem != nil
			})
		}
		dbs = append(dbs[:bad], rest...)
	}
}

func tryAlone(lib *library, db database) (problems []string) {
	if is(packedKinds, db.name) {
		return nil
	}
	e, err := newEngine(lib)
	if err != nil {
		return nil // the next full load reports it
	}
	defer lib.freeEngine(e.handle)
	var report loadReport
	if e.add(db, &report) {
		return nil
	}
	return report.problems
}

// loading guards call number 0, which all messages outside a scan share.
var loading sync.Mutex

func listen(fn func() int32) (status int32, said *call) {
	loading.Lock()
	defer loading.Unlock()
	said = &call{loading: true}
	calls.Store(uintptr(0), said)
	defer calls.Delete(uintptr(0))
	return fn(), said
}

// add loads one database. When it returns false, the last problem says why.
func (e *engine) add(db database, report *loadReport) bool {
	var signatures uint32
	status, said := listen(func() int32 { return e.lib.load(db.path, e.handle, &signatures, loadStandard) })
	report.signatures += int(signatures)
	explain := func(messages []string) string {
		return db.name + ": " + strings.ReplaceAll(strings.Join(messages, "; "), db.path, db.name)
	}
	if status != statusClean {
		causes := slices.DeleteFunc(said.errors, func(m string) bool { return strings.HasPrefix(m, "Can't load ") })
		causes = causes[:min(len(causes), mostMessages)]
		report.problems = append(report.problems, explain(append(causes, e.lib.describe(status))))
		return false
	}
	// A signature that the engine passes over gets a message, but no bad status.
	skipped := said.errors
	for _, warning := range said.warnings {
		if mentions(warning, "skipping", "failed", "unsupported") && !mentions(warning, "duplicate databases") {
			skipped = append(skipped, warning)
		} else if len(report.notes) < mostMessages && !slices.Contains(report.notes, warning) {
			report.notes = append(report.notes, warning)
		}
	}
	for _, problem := range bySignature(skipped) {
		report.problems = append(report.problems, explain([]string{problem}))
	}
	return true
}

var (
	skippedSignature = regexp.MustCompile(`skipping (?:(?:NULL|unsupported) string )?YARA\.(\w+)|in signature for (\S+), skipping`)
	skippedTotal     = regexp.MustCompile(`failed to parse or load (\d+) yara rules`)
)

// bySignature has one problem for each signature that the messages name, so that a waiver
// can accept it, and one more for whatever they leave unexplained.
func bySignature(messages []string) (problems []string) {
	named := map[string]bool{}
	var others []string
	for _, message := range messages {
		signature, total := skippedSignature.FindStringSubmatch(message), skippedTotal.FindStringSubmatch(message)
		switch {
		case signature != nil:
			if name := signature[1] + signature[2]; !named[name] {
				named[name], problems = true, append(problems, "signature "+name+": "+message)
			}
		case total == nil || total[1] != strconv.Itoa(len(named)):
			others = append(others, message)
		}
	}
	if len(others) > 0 {
		problems = append(problems, strings.Join(others[:min(len(others), mostMessages)], "; "))
	}
	return problems
}

func mentions(message string, words ...string) bool {
	message = strings.ToLower(message)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(message, word) })
}

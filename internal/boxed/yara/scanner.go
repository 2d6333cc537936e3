package yara

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/frisk/frisk/protocol"
)

const (
	// With its try-catch, libyara replaces signal handlers that Go needs.
	flagNoTryCatch     = 4
	flagReportMatching = 8

	eventMatch          = 1
	eventTooManyMatches = 6
)

// A scanner serves one call at a time, and is reused.
type scanner struct {
	lib     *library
	set     *ruleSet
	context *scanContext
	number  uintptr
	values  [len(externals)]string

	spoiled bool // a failed scan may have left libyara's pools short

	matched map[int]protocol.Finding // by rule number; empty for a gate
	crowded []string                 // the strings that had too many matches
}

// eventCallback is made once, since purego never frees one.
var eventCallback = sync.OnceValue(func() uintptr {
	return purego.NewCallback(func(_ uintptr, event int32, data unsafe.Pointer, number uintptr) uintptr {
		if event != eventMatch && event != eventTooManyMatches {
			return 0
		}
		owner, _ := owners.Load(number)
		s := owner.(*scanner)
		if event == eventMatch {
			s.match(at[ruleBody](data, s.lib.ruleHead))
		} else if name := s.describe((*ruleString)(data)); !slices.Contains(s.crowded, name) {
			s.crowded = append(s.crowded, name)
		}
		return 0
	})
})

func (s *scanner) match(rule *ruleBody) {
	number, _ := strconv.Atoi(strings.TrimPrefix(unix.BytePtrToString(rule.name), numbered))
	s.matched[number] = protocol.Finding{}
	if s.set.Names[number] != "" {
		s.matched[number] = s.finding(rule, number)
	}
}

// findings returns the matches that their global rules allow.
func (s *scanner) findings() (findings []protocol.Finding) {
	holds := func(gate int) bool { _, ok := s.matched[gate]; return ok }
	for _, number := range slices.Sorted(maps.Keys(s.matched)) {
		if gates := s.set.Gates[number]; s.set.Names[number] != "" && (len(gates) == 0 || slices.ContainsFunc(gates, holds)) {
			findings = append(findings, s.matched[number])
		}
	}
	return merge(findings)
}

func (s *scanner) describe(str *ruleString) string {
	if str == nil || int(str.rule) >= len(s.set.Names) {
		return "a string"
	}
	return unix.BytePtrToString(str.name) + " in rule " + s.set.Names[str.rule]
}

func newScanner(lib *library, set *ruleSet) (*scanner, error) {
	var c *scanContext
	if status := lib.newScanner(set.handle, &c); status != 0 {
		return nil, failure(status)
	}
	s := &scanner{lib: lib, set: set, context: c, matched: map[int]protocol.Finding{}}
	s.number = register(s)
	lib.onEvent(c, eventCallback(), s.number)
	lib.setFlags(c, flagNoTryCatch|flagReportMatching)
	return s, nil
}

func (s *scanner) close() {
	s.lib.freeScanner(s.context)
	owners.Delete(s.number)
}

func (s *scanner) scan(ctx context.Context, data []byte, p *protocol.AnalyzeParams) (*protocol.AnalyzeResult, error) {
	if ctx.Err() != nil {
		return stopped(ctx)
	}
	for i, value := range externalValues(p, data) {
		if value == s.values[i] || !s.set.UsesName && externals[i] != "filetype" {
			continue
		}
		if status := s.lib.define(s.context, externals[i], value); status != 0 {
			return nil, failure(status)
		}
		s.values[i] = value
	}
	clear(s.matched)
	s.crowded = nil
	// libyara would go on using the entry point of the first program that it saw.
	s.context.entryPoint = undefined

	// The time-out is set only once ctx has ended. That serves cancel as well, and
	// spares the engine from reading the clock all through each scan.
	s.context.timeout.Store(0)
	set := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		s.context.timeout.Store(1)
		close(set)
	})
	status := failure(s.lib.scan(s.context, unsafe.SliceData(data), uintptr(len(data))))
	if !stop() {
		<-set
	}

	s.spoiled = status != 0
	result := new(protocol.AnalyzeResult)
	switch status {
	case 0:
	case errTimeout:
		return stopped(ctx)
	case errFibers:
		result.AddIncomplete(protocol.CauseLimit, fmt.Sprintf(
			"%v (%s), so YARA gave up on every rule; simplify it", status, s.describe(s.lib.lastString(s.context))))
	case errStack, errMemory:
		result.AddIncomplete(protocol.CauseLimit, status.Error()+", so YARA gave up on every rule")
	default:
		return nil, status
	}
	result.Findings = s.findings()
	locate(result.Findings, data, p.Artifact.Path)
	if len(s.crowded) > 0 {
		result.AddIncomplete(protocol.CauseLimit, fmt.Sprintf(
			"too many matches for %s: YARA stopped counting, so a rule may have been missed", strings.Join(s.crowded, ", ")))
	}
	return result, nil
}

// stopped is the answer once ctx has ended.
func stopped(ctx context.Context) (*protocol.AnalyzeResult, error) {
	if !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, cmp.Or(ctx.Err(), error(errTimeout))
	}
	result := new(protocol.AnalyzeResult)
	result.AddIncomplete(protocol.CauseTimeout, "YARA ran out of time; raise --timeout")
	return result, nil
}

package yara

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/frisk/frisk/internal/rulefiles"
)

// A ruleSet is compiled rules. Its exported fields are kept with them.
type ruleSet struct {
	handle uintptr

	Rules    int
	UsesName bool
	UsesPath bool
	Digest   string // of the paths too
	Content  string
	Problems []string
	Includes []stamped
	Others   []string // files with no suffix that hold no rules

	// Names and FileOf give each of libyara's rules, by its number, its own name and
	// its place in Files. One with no name is a gate.
	Names  []string
	FileOf []int
	Files  []string
	// Gates lists, for a rule under global rules, the gates of which one must match.
	Gates map[int][]int

	// Lean, if set, serves the files that start with none of its Unserved.
	Lean     *ruleSet
	Unserved [][]byte
}

// compile builds every rule that it can, and names the rest in Problems. One pass
// finds all the bad rules, and the next builds the others.
func compile(lib *library, all *sources) (*ruleSet, error) {
	nodes, placements := link(all.list)
	set := &ruleSet{Problems: all.problems, Includes: all.includes, Others: all.others, Content: rulefiles.Combine(all.sums)}
	// The lean set is built beside the first try. If that finds bad rules, it is built again.
	var lean chan *ruleSet
	tries, startLean := 0, func(b build) {
		made := make(chan *ruleSet, 1)
		lean = made
		if nodes, placements, starts := trim(lib, b, placements); nodes == nil {
			made <- nil
		} else {
			go onOwnThread(func() { made <- compileLean(lib, nodes, placements, starts) })
		}
	}
	err := set.build(lib, nodes, placements, func(b build) {
		if tries++; tries == 1 {
			startLean(b)
		}
	})
	if set.Lean = <-lean; err != nil {
		return nil, err
	} else if tries > 1 {
		if set.Lean != nil {
			lib.freeRules(set.Lean.handle)
		}
		startLean(plan(nodes, placements))
		set.Lean = <-lean
	}
	set.count(all.list, placements)
	fmt.Fprintf(all.digest, "%q", set.Problems)
	set.Digest = hex.EncodeToString(all.digest.Sum(nil))
	return set, nil
}

// build compiles until no bad rule is left. before, if set, sees each try's plan first.
func (set *ruleSet) build(lib *library, nodes []*node, placements []placement, before func(build)) (err error) {
	var b build
	for set.handle == 0 && err == nil {
		spread(nodes)
		if b = plan(nodes, placements); before != nil {
			before(b)
		}
		set.handle, err = b.run(lib)
	}
	set.index(b, placements)
	return err
}

// A build is the nodes to compile, in order, and which of them scans must hear of.
type build struct {
	nodes  []*node
	public map[*node]bool
}

func plan(nodes []*node, placements []placement) build {
	b := build{public: map[*node]bool{}}
	wanted := map[*node]bool{}
	for _, p := range placements {
		if p.fault() == nil {
			wanted[p.rule], wanted[p.gate] = true, true
			b.public[p.rule], b.public[p.gate] = !p.rule.private, true
		}
	}
	for _, n := range slices.Backward(nodes) {
		for _, need := range slices.Concat(n.needs...) {
			wanted[need] = wanted[need] || wanted[n]
		}
	}
	for _, n := range nodes {
		if wanted[n] {
			n.number, b.nodes = len(b.nodes), append(b.nodes, n)
		}
	}
	return b
}

// run returns the compiled rules or, having marked each bad one, 0.
func (b build) run(lib *library) (handle uintptr, err error) {
	for rest, first := b.nodes, true; first || len(rest) > 0; first = false {
		c, err := newCompiler(lib)
		if err != nil {
			return 0, err
		}
		bad := slices.IndexFunc(rest, func(n *node) bool {
			n.failed = c.add(n, b)
			return n.failed != nil
		})
		if bad < 0 && first {
			if status := lib.getRules(c.handle, &handle); status != 0 {
				err = fmt.Errorf("compiling the rules: %w", failure(status))
			}
		}
		c.close()
		if bad < 0 {
			return handle, err
		}
		if rest[bad].declaration == nil {
			return 0, fmt.Errorf("joining global rules: %s", rest[bad].failed.message)
		}
		rest = rest[bad+1:]
	}
	return 0, nil
}

func (set *ruleSet) index(b build, placements []placement) {
	set.Names, set.FileOf, set.Gates = make([]string, len(b.nodes)), make([]int, len(b.nodes)), map[int][]int{}
	places := map[*source]int{}
	for i, n := range b.nodes {
		if n.declaration == nil {
			continue
		}
		if _, ok := places[n.src]; !ok {
			places[n.src], set.Files = len(set.Files), append(set.Files, n.src.path)
		}
		set.Names[i], set.FileOf[i] = n.name, places[n.src]
		set.UsesName, set.UsesPath = set.UsesName || n.usesName, set.UsesPath || n.usesPath
	}
	for _, p := range placements {
		if p.fault() == nil && p.gate != nil {
			set.Gates[p.rule.number] = append(set.Gates[p.rule.number], p.gate.number)
		}
	}
	for _, p := range placements {
		if p.fault() == nil && p.gate == nil {
			delete(set.Gates, p.rule.number)
		}
	}
}

// count takes a rule as loaded if it works in any of its namespaces.
func (set *ruleSet) count(list []*source, placements []placement) {
	faults := map[*declaration]*fault{}
	for _, p := range placements {
		if _, seen := faults[p.rule.declaration]; !seen || p.fault() == nil {
			faults[p.rule.declaration] = p.fault()
		}
	}
	for _, src := range list {
		for _, d := range src.declarations {
			if f := faults[d]; f != nil {
				set.Problems = append(set.Problems, d.problem(f))
			} else {
				set.Rules++
			}
		}
	}
}

// compileText builds rules that are part of frisk, where any problem is fatal.
func compileText(lib *library, name, text string) (*ruleSet, error) {
	all := newSources()
	all.add(name, text)
	set, err := compile(lib, all)
	if err == nil && len(set.Problems) > 0 {
		return nil, errors.New(set.Problems[0])
	}
	return set, err
}

package yara

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/frisk/frisk/protocol"
)

// Most rules are about programs and a few other formats, and say so by a file's first
// bytes. A lean set is what is left of the rules for any other file. libyara takes about
// half as long over it, since each scan pays for every string and every module.
//
// The lean set matches whatever the whole set does on such a file, and perhaps more. It
// only ever clears a file: one that it matches is scanned again with the whole set.

const (
	// commonStart is how many rules must test two first bytes for those to be left out.
	commonStart = 10
	// leastSaving is the number of rules below which a second set is not worth its memory.
	leastSaving = 100
)

type truth int8

const (
	unknown truth = iota
	never
	always
)

// trimmer makes the lean set's nodes.
type trimmer struct {
	starts   []string // that it does not serve
	terms    map[*node]*term
	programs map[string]truth // the value of each question about a program
	lean     map[*node]*node
	settled  map[*node]truth
	needed   map[*node]bool // by another node, which may negate it
}

// trim returns the nodes and placements of the lean set, and the first bytes that it does
// not serve. It returns nil if there is little to leave out.
func trim(lib *library, b build, placements []placement) (nodes []*node, lean []placement, starts []string) {
	if len(b.nodes) < leastSaving {
		return nil, nil, nil
	}
	t := &trimmer{terms: map[*node]*term{}, lean: map[*node]*node{}, settled: map[*node]truth{}, needed: map[*node]bool{}}
	questions := t.survey(b.nodes)
	t.programs = answersWithoutAProgram(lib, questions)
	for _, n := range b.nodes {
		t.lean[n] = t.copy(n)
		nodes = append(nodes, t.lean[n])
	}
	for _, p := range placements {
		if p.fault() == nil && t.settled[p.rule] != never && t.settled[p.gate] != never {
			lean = append(lean, placement{t.lean[p.rule], t.lean[p.gate]})
		}
	}
	if len(placements)-len(lean) < leastSaving {
		return nil, nil, nil
	}
	return nodes, lean, t.starts
}

// survey parses the conditions, and returns their questions about programs.
func (t *trimmer) survey(nodes []*node) (questions []string) {
	tested, asked := map[string]int{}, map[string]bool{}
	for _, start := range programModules {
		tested[start] = commonStart
	}
	for _, n := range nodes {
		for _, need := range slices.Concat(n.needs...) {
			t.needed[need] = true
		}
		if n.declaration == nil {
			continue
		}
		if t.terms[n] = n.terms(); t.terms[n] != nil {
			t.terms[n].eachLeaf(func(leaf *term) {
				tested[leaf.firstBytes()]++
				if question, _ := n.question(leaf); question != "" {
					asked[question] = true
				}
			})
		}
	}
	for start, rules := range tested {
		if start != "" && rules >= commonStart {
			t.starts = append(t.starts, start)
		}
	}
	slices.Sort(t.starts)
	return slices.Sorted(maps.Keys(asked))
}

// answersWithoutAProgram has libyara itself evaluate each question on an empty file. One
// that it leaves undefined counts as false, as it does beside "and" and "or".
func answersWithoutAProgram(lib *library, questions []string) map[string]truth {
	var text strings.Builder
	for module := range programModules {
		fmt.Fprintf(&text, "import %q\n", module)
	}
	for i, question := range questions {
		fmt.Fprintf(&text, "rule q%d { condition: %s\n}\n", i, question)
	}
	all := newSources()
	all.add("questions", text.String())
	nodes, placements := link(all.list)
	set := new(ruleSet)
	if len(questions) == 0 || set.build(lib, nodes, placements, nil) != nil {
		return nil
	}
	defer lib.freeRules(set.handle)
	s, err := newScanner(lib, set)
	if err != nil {
		return nil
	}
	defer s.close()
	result, err := s.scan(context.Background(), make([]byte, 1), new(protocol.AnalyzeParams))
	if err != nil || len(result.Incomplete) > 0 {
		return nil
	}
	byName := map[string]truth{}
	for _, name := range set.Names {
		byName[id+":"+name] = never
	}
	for _, f := range result.Findings {
		byName[f.ID] = always
	}
	answers := map[string]truth{}
	for i, question := range questions {
		answers[question] = byName[fmt.Sprint(id, ":q", i)]
	}
	return answers
}

// copy returns a node without the terms that are settled. What it needs has been copied.
func (t *trimmer) copy(n *node) *node {
	c := &node{blamed: n.blamed, declaration: n.declaration}
	for _, group := range n.needs {
		var copies []*node
		for _, need := range group {
			if copies = append(copies, t.lean[need]); n.declaration == nil && t.settled[need] == never {
				t.settled[n] = never
			}
		}
		c.needs = append(c.needs, copies)
	}
	whole := t.terms[n]
	if whole == nil {
		return c
	}
	c.declaration = new(*n.declaration)
	value, cuts := t.settle(n, whole, false)
	if t.settled[n] = value; value == never {
		c.body, c.mentions, c.modules, c.needs, c.usesName, c.usesPath = " { condition: false }", nil, nil, nil, false, false
		return c
	}
	// A rule that nothing else relies on may match more than it should, but not everything.
	if guess, more := t.settle(n, whole, true); !t.needed[n] && guess != always {
		cuts = more
	}
	c.rewrite(cuts)
	return c
}

// A cut replaces a term with its value.
type cut struct {
	*term
	value truth
}

// settle returns a term's value, and the largest terms in it that have one. With guess, a
// leaf that needs a program's module or the file's path is taken to hold.
func (t *trimmer) settle(n *node, of *term, guess bool) (value truth, cuts []cut) {
	if of.tokens != nil {
		value = t.settleLeaf(n, of, guess)
	} else {
		decisive, neutral := never, always
		if of.operator == "or" {
			decisive, neutral = always, never
		}
		value = neutral
		for _, part := range of.parts {
			v, inner := t.settle(n, part, guess)
			if cuts = append(cuts, inner...); v == decisive || v == unknown && value != decisive {
				value = v
			}
		}
	}
	if value != unknown {
		cuts = []cut{{of, value}}
	}
	return value, cuts
}

func (t *trimmer) settleLeaf(n *node, leaf *term, guess bool) truth {
	if _, excluded := slices.BinarySearch(t.starts, leaf.firstBytes()); excluded {
		return never
	}
	if question, whole := n.question(leaf); t.programs[question] == never || whole && t.programs[question] == always {
		return t.programs[question]
	}
	for i, m := range n.mentions {
		if m.from == leaf.from && m.to == leaf.to && len(n.needs[i]) == 1 {
			return t.settled[n.needs[i][0]]
		}
	}
	costly := func(word string) bool { return word == "filepath" || programModules[word] != "" }
	if guess && slices.ContainsFunc(leaf.tokens, costly) {
		return always
	}
	return unknown
}

// rewrite keeps each offset in the body, which the mentions go by.
func (n *node) rewrite(cuts []cut) {
	body, lostString := []byte(n.body), false
	isCut := func(offset int) bool {
		return slices.ContainsFunc(cuts, func(c cut) bool { return c.from <= offset && offset < c.to })
	}
	cuts = slices.DeleteFunc(cuts, func(c cut) bool { return c.to-c.from < len("false") })
	for _, c := range cuts {
		lostString = lostString || strings.ContainsAny(n.body[c.from:c.to], "$#@!") || strings.Contains(n.body[c.from:c.to], "them")
		copy(body[c.from:], fmt.Sprintf("%-*t", c.to-c.from, c.value == always))
	}
	for i, m := range n.mentions {
		if isCut(m.from) {
			n.needs[i] = nil
		}
	}
	n.modules = slices.DeleteFunc(slices.Clone(n.modules), func(m mention) bool { return isCut(m.from) })
	n.usesPath = n.usesPath && strings.Contains(string(body[n.condition:]), "filepath")
	if n.body = string(body); lostString && hasStrings(n.body[:n.condition]) { // libyara refuses a string that nothing names
		n.body = strings.TrimSuffix(n.body, "}") + "\n or false and any of them }"
	}
}

func hasStrings(sections string) bool {
	for l := (lexer{text: sections}); l.next() != ""; {
		if l.token == ":" && l.previous == "strings" {
			return true
		}
	}
	return false
}

// compileLean returns nil unless every rule that is left compiles.
func compileLean(lib *library, nodes []*node, placements []placement, starts []string) *ruleSet {
	b := plan(nodes, placements)
	handle, _ := b.run(lib)
	if handle == 0 {
		return nil
	}
	set := &ruleSet{handle: handle}
	for _, start := range starts {
		set.Unserved = append(set.Unserved, []byte(start))
	}
	set.index(b, placements)
	return set
}

func (set *ruleSet) serves(data []byte) bool {
	return !slices.ContainsFunc(set.Unserved, func(start []byte) bool { return bytes.HasPrefix(data, start) })
}

package report

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/safetext"
)

//go:embed page
var pageFiles embed.FS

// maxPlain bounds the text report that stands in where a viewer blocks scripts.
const maxPlain = 200 << 10

// page writes one HTML file. The verdict and what to do are markup. The long lists are
// data, of which the page's script draws only what is in view.
type page struct {
	out   *bufio.Writer
	plain bytes.Buffer
	text  *scanText
	data  pageData
	steps steps
}

// pageData is described again at the top of page.js.
type pageData struct {
	// Each file has its name within its container, its container's index or -1, and the
	// rank of its verdict.
	Names    []string      `json:"names"`
	Parents  []int         `json:"parents"`
	Verdicts []int         `json:"verdicts"`
	Findings []pageFinding `json:"findings"`
	Packages []pagePackage `json:"packages"`
	Problems []pageProblem `json:"problems"`
}

type pageFinding struct {
	File     int      `json:"file"`
	Urgency  int      `json:"urgency"`
	Severity string   `json:"severity"`
	Title    string   `json:"title"`
	ID       string   `json:"id"`
	Where    string   `json:"where,omitempty"`
	Text     string   `json:"text,omitempty"`
	Quotes   []string `json:"quotes,omitempty"`
	Link     string   `json:"link,omitempty"`
	Accepted string   `json:"accepted,omitempty"`
	// Package counts from 1.
	Package int `json:"package,omitzero"`
}

type pagePackage struct {
	Name   string `json:"name"`
	Advice string `json:"advice"`
}

type pageProblem struct {
	File     int    `json:"file"`
	Cause    string `json:"cause"`
	Text     string `json:"text"`
	Accepted string `json:"accepted,omitempty"`
}

func newPage(out *bufio.Writer) *page {
	p := &page{out: out}
	p.text = newScanText(newPrinter(bufio.NewWriter(&p.plain), Options{}))
	return p
}

func shown(text string) string { return safetext.Line(safetext.Clip(text, 2000)) }

func (p *page) add(tree result.Tree) error {
	d, first := &p.data, len(p.data.Names)
	var around []int // in tree, by depth
	for i, a := range innermost(tree) {
		name, parent := a.Path, -1
		if around = around[:min(len(around), a.Depth)]; len(around) > 0 {
			parent = around[len(around)-1]
			name, parent = strings.TrimPrefix(name, tree[parent].Path+"!"), first+parent
		}
		around = append(around, i)
		d.Names, d.Parents, d.Verdicts = append(d.Names, safetext.Line(name)), append(d.Parents, parent), append(d.Verdicts, a.Verdict.Rank())
		for _, group := range byPackage(a.Findings) {
			p.addGroup(first+i, &a, group)
		}
		for _, problem := range a.Problems {
			entry := pageProblem{File: first + i, Cause: string(problem.Cause)}
			if problem.Accepted != nil {
				entry.Accepted, problem.Accepted = shown(because(problem.Accepted)), nil
			} else {
				p.steps.addProblem(problem)
			}
			entry.Text = shown(describe(problem))
			d.Problems = append(d.Problems, entry)
		}
	}
	return p.text.add(tree)
}

func (p *page) addGroup(file int, a *result.Artifact, group []*result.Finding) {
	d, number := &p.data, 0
	if pkg := group[0].Package; pkg != nil && group[0].Advisory != nil {
		group = distinct(group)
		open := slices.DeleteFunc(slices.Clone(group), func(f *result.Finding) bool { return f.Ignored })
		entry := pagePackage{shown(fmt.Sprintf("%s (%s)", join(" ", pkg.Name, pkg.Version), pkg.Ecosystem)), shown(advice(open, group))}
		d.Packages, number = append(d.Packages, entry), len(d.Packages)+1
		p.steps.addFinding(a, group[0], entry.Name+": "+entry.Advice)
	} else {
		p.steps.addFinding(a, group[0], "")
	}
	for _, f := range group {
		entry := pageFinding{
			File: file, Urgency: result.Urgency(f), Severity: shown(string(rating(f))), Title: shown(cmp.Or(f.Title, f.ID)), ID: shown(f.ID),
			Where: places(f.Locations), Link: link(f), Package: number,
		}
		if f.Description != f.Title {
			entry.Text = shown(f.Description)
		}
		if f.Advisory != nil {
			entry.ID = shown(join(", ", append([]string{f.ID}, otherNames(f.Advisory)...)...))
		}
		if a.Layer != nil {
			entry.Where = join(", ", entry.Where, shown(describeLayer(a.Layer)))
		}
		if a.Superseded {
			entry.Where = join(", ", entry.Where, superseded)
		}
		for _, quote := range quotes(f) {
			entry.Quotes = append(entry.Quotes, shown(quote))
		}
		if f.Accepted != nil {
			entry.Accepted = shown(because(f.Accepted))
		} else if f.Ignored {
			entry.Accepted = "by --ignore or --ignore-unfixed"
		}
		d.Findings = append(d.Findings, entry)
	}
}

// lines returns what a part of the text report says.
func (p *page) lines(part func()) []string {
	p.plain.Reset()
	p.text.started, p.text.apart = false, false
	part()
	_ = p.text.out.Flush() // to memory
	return strings.FieldsFunc(p.plain.String(), func(r rune) bool { return r == '\n' })
}

func (p *page) finish(o outcome) error {
	style, _ := pageFiles.ReadFile("page/page.css") // they are embedded
	script, _ := pageFiles.ReadFile("page/page.js")
	layout, err := template.New("page.html").Funcs(template.FuncMap{"shown": shown, "holdings": holdings, "describe": describe}).ParseFS(pageFiles, "page/page.html")
	if err != nil {
		return err
	}
	data, err := json.Marshal(&p.data, jsontext.EscapeForHTML(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	var waivers []string
	for _, waiver := range o.Waivers {
		waivers = append(waivers, strings.Join(waiver, "\n"))
	}
	hash := func(text []byte) string { return base64.StdEncoding.EncodeToString(new(sha256.Sum256(text))[:]) }
	return layout.Execute(p.out, map[string]any{
		"Verdict": o.verdict, "Counts": p.text.counts(o), "Steps": p.steps.list(o), "Closing": o.Closing,
		"Introduction": waiverIntroduction(o), "Waivers": strings.Join(waivers, "\n\n"),
		"Plain":    safetext.Clip(strings.Join(p.lines(func() { _ = p.text.finish(o) }), "\n"), maxPlain),
		"Coverage": p.lines(func() { p.text.skips(); p.text.coverage(&o.summary.Summary) }), "Excluded": count(o.Excluded, "file"),
		"Rules": fmt.Sprintf("default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; style-src 'sha256-%s'; script-src 'sha256-%s'", hash(style), hash(script)),
		"Style": template.CSS(style), "Script": template.JS(script), "Data": template.JS(data),
	})
}

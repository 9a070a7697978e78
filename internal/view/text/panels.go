package text

import (
	"bytes"
	"fmt"
	"strings"

	"hotbee/internal/analysis/diff"
	"hotbee/internal/analysis/loadcost"
	"hotbee/internal/analysis/runcost"
	"hotbee/internal/format/annex"
	"hotbee/internal/view/term"
)

// What a page shows of a command's result is written by the code that prints it, so the two cannot differ.

// Panel is a part of a printed result, in clean text: a sentence, and the lines under it.
type Panel struct {
	Headline string
	// Lines has the rows of tables as term.Style's MarksCells writes them.
	Lines     []string
	IsWarning bool
}

// panels gathers what some write functions print. Their first line is the headline.
type panels []Panel

func (list *panels) add(write func(out *bytes.Buffer, style term.Style)) {
	var out bytes.Buffer
	write(&out, term.Style{MarksCells: true})
	lines := strings.Split(strings.Trim(out.String(), "\n"), "\n")
	if lines[0] == "" {
		return
	}
	panel := Panel{Headline: lines[0]}
	for _, line := range lines[1:] {
		if line != "" || len(panel.Lines) > 0 {
			panel.Lines = append(panel.Lines, line)
		}
	}
	*list = append(*list, panel)
}

// RunPanels are a test run's result, without its functions and lines.
func RunPanels(r *runcost.TestRun) []Panel {
	var list panels
	parts := r.Attached
	if !r.IsAttached() {
		parts = []*runcost.TestRun{r}
	}
	for _, part := range parts {
		list.add(func(out *bytes.Buffer, style term.Style) { writeRunSummary(out, style, r, part) })
	}
	if r.IsAttached() {
		list.add(func(out *bytes.Buffer, style term.Style) {
			writeAttachedBasis(out, style, r)
			writeBuffers(out, style, r.Buffers)
		})
	}
	list.add(func(out *bytes.Buffer, style term.Style) { writeFirstPass(out, style, r) })
	if r.IsExact() {
		coverage := runcost.CoverageOf(&r.TestRun.Exact)
		list.add(func(out *bytes.Buffer, style term.Style) { writeCoverage(out, style, coverage, true) })
	}
	return list
}

func writeRunSummary(out *bytes.Buffer, style term.Style, whole, part *runcost.TestRun) {
	switch {
	case whole.IsAttached():
		writeAttachedHead(out, style, part)
	case whole.IsExact():
		writeCountHead(out, style, part)
	default:
		writeRunHead(out, style, part)
	}
	if part.IsExact() {
		writeHelperCalls(out, style, part)
	}
}

// VerifyPanels are what loading an object costs, without its functions and lines.
func VerifyPanels(v *loadcost.Version) []Panel {
	var list panels
	list.add(func(out *bytes.Buffer, style term.Style) {
		fmt.Fprintln(out, term.Clean(v.Name+" on Linux "+v.Kernel))
		writeVerifiedPrograms(out, style, v)
	})
	for _, p := range v.Programs {
		hasRemedy := len(p.Causes) > 0 && loadcost.IsWorthRemedy(p.VerifiedProgram, &p.Causes[0])
		if p.Verdict == annex.Rejected || hasRemedy {
			list.add(func(out *bytes.Buffer, style term.Style) { writeVerifiedHead(out, style, p, false) })
			list[len(list)-1].IsWarning = p.Verdict == annex.Rejected
		}
	}
	list.add(func(out *bytes.Buffer, style term.Style) { writeMapMemory(out, style, v, true) })
	return list
}

// DiffPanels are the verdicts on a program in a later version.
func DiffPanels(r *diff.Result, p *diff.Program, version int) (list []Panel) {
	for _, told := range diffHeadlines(r, p, version) {
		list = append(list, Panel{Headline: term.Clean(told.text), Lines: told.details})
	}
	return list
}

// FunctionLabel is a compared function's name, and what became of its inlining.
func FunctionLabel(f *diff.Function) string { return f.Name + inliningChange(f) }

package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/analysis/report"
	"hotbee/internal/profile"
	"hotbee/internal/view/term"
	"hotbee/internal/view/text"
)

// programPage shows one program's functions and lines.
func (b *browser) programPage(cost *report.ProgramCost) *page {
	return &page{title: term.Clean(cost.Loads[0].Name), fill: func(style term.Style) content {
		summary := fmt.Sprintf("%s, %s of the recording", term.Plural(cost.Weight.Count, "sample"), term.Percent(cost.Weight.Percent(b.whole)))
		c := content{heading: describeProgram(style, cost.Loads, summary), enter: "source", notes: b.adviceOn(cost.Loads[0])}
		c.rows = append(c.rows, row{text: style.Dim(shareHeading + "Function, with the kernel code that it calls")})
		for _, function := range cost.Functions {
			c.rows = append(c.rows, row{
				key: "function " + function.Name, numbers: shareAndBar(style, function.Weight, b.whole), text: term.Clean(function.Name),
				open:  func() (*page, error) { return b.programSource(cost.Loads, place{function: function.Name}) },
				graph: b.graphOf(function.Name, "", cost.Loads),
			})
		}
		c.rows = slices.Concat(c.rows, []row{{}, {text: style.Dim(shareHeading + "Line")}}, b.lineRows(style, cost, cost.Lines))
		return c
	}}
}

// adviceOn leaves out the notes that are about other programs.
func (b *browser) adviceOn(program *profile.Program) []string {
	return slices.DeleteFunc(slices.Clone(b.advice), func(note string) bool {
		return !strings.Contains(note, program.Name) && slices.ContainsFunc(b.Profile.Programs, func(other *profile.Program) bool {
			return strings.Contains(note, other.Name)
		})
	})
}

// describeProgram is the heading of a program's page.
func describeProgram(style term.Style, loads []*profile.Program, summary string) []string {
	return []string{style.Bold(term.Clean(loads[0].Name)) + ": " + summary, style.Dim(programFacts(loads))}
}

func programFacts(loads []*profile.Program) string {
	first := loads[0]
	facts := strings.TrimSpace(first.Type + " program")
	if id := text.ProgramIDs(loads); len(loads) > 1 {
		facts += ", " + id
	} else if id != "" {
		facts += " " + id
	}
	if attach := first.Attach(); attach != "" {
		facts += ", on " + attach
	}
	if owner := first.Owner(); owner != "" {
		facts += ", owned by " + owner
	}
	return term.Clean(facts)
}

// lineRows lists lines of a program, each with the helpers that take a tenth of its time or more.
func (b *browser) lineRows(style term.Style, cost *report.ProgramCost, lines []*report.LineCost) (rows []row) {
	where := func(line *report.LineCost) string { return cmp.Or(line.Source.String(), line.Function) }
	width := widest("", lines, style.Width/3, where)
	for _, line := range lines {
		source := term.Clean(strings.TrimSpace(line.Source.Text))
		if line.Source.Line == 0 {
			source = style.Dim("(code of " + term.Clean(line.Function) + " without a line)")
		}
		deferred := 2*line.InterruptsOff.Period > line.Weight.Period
		if deferred {
			source = style.Warn("[deferred]") + " interrupts were off before: " + source
		}
		rows = append(rows, row{
			key:     line.Function + " " + line.Source.File + ":" + strconv.Itoa(line.Source.Line),
			numbers: shareAndBar(style, line.Weight, b.whole), text: style.Good(pad(term.Clean(where(line)), width)) + "  " + source, hidden: line.Function,
			open: func() (*page, error) {
				return b.programSource(cost.Loads, place{line.Function, &line.Source, deferred})
			},
			graph: b.graphOf(line.Function, "", cost.Loads),
		})
		for _, helper := range line.Helpers {
			if 10*helper.Weight.Period >= line.Weight.Period {
				rows = append(rows, row{
					numbers: pad("", len(shareHeading)),
					text:    pad("", width+2) + style.Dim("└ "+term.Percent(helper.Weight.Percent(b.whole))+" in "+term.Clean(helper.Name)),
				})
			}
		}
	}
	return rows
}

// programNames names loads for a filter.
func programNames(loads []*profile.Program) (names []string) {
	for _, load := range loads {
		if load.ID != 0 {
			names = append(names, strconv.FormatUint(uint64(load.ID), 10))
		} else {
			names = append(names, load.Symbols...)
		}
	}
	return names
}

package tui

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/analysis/report"
	"hotbee/internal/profile"
	"hotbee/internal/view/term"
	"hotbee/internal/view/text"
)

// Recording is what the interactive report shows.
type Recording struct {
	Name string
	// Profile has stacks and exact addresses.
	Profile *profile.Profile
	Filter  profile.Filter
	// Files gives the code of user functions. It may be nil.
	Files annotate.Files
}

// Report lets the user browse a recording.
func Report(ctx context.Context, in io.Reader, out io.Writer, recording Recording) error {
	return run(ctx, in, out, newReport(term.StyleOf(out), recording))
}

var reportHelp = helpSection{"In lists", [][2]string{
	{"Tab", "switch between BPF programs and all functions"},
	{"o", "order all functions by Self or by Total"},
	{"e", "go to the next event, if several were recorded"},
}}

func newReport(style term.Style, recording Recording) *screen {
	p := recording.Profile
	s := newScreen(style)
	s.suspends, s.help = true, []helpSection{reportHelp}
	s.corner = func() string { return term.Clean(recording.Name) }
	s.warnings = func() []string { return p.Warnings }

	var showEvent func(event int32)
	showEvent = func(event int32) {
		b := newBrowser(recording, event, report.Summarize(p, event, recording.Filter))
		first := b.functionsPage()
		if len(b.overview.Programs) > 0 {
			functions := first
			first = b.programsPage()
			first.actions = append(first.actions, action{"tab", "functions", func() { s.pages[0] = functions }})
			functions.actions = append(functions.actions, action{"tab", "programs", func() { s.pages[0] = first }})
		}
		s.pages, s.actions = []*page{first}, nil
		if next := nextEvent(p, event); next != event {
			s.actions = []action{{"e", "event", func() { showEvent(next) }}}
		}
	}
	showEvent(p.MainEvent())
	s.refill()
	return s
}

// nextEvent returns the next event that has samples, round the end.
func nextEvent(p *profile.Profile, event int32) int32 {
	for step := range len(p.Events) {
		if next := (int(event) + step + 1) % len(p.Events); p.Events[next].Samples > 0 {
			return int32(next)
		}
	}
	return event
}

// browser makes the pages of one event of a profile.
type browser struct {
	Recording
	event    int32
	overview *report.Overview
	advice   []string
	// whole is the period that shares are of, outside source code, and wholeName says so.
	whole     uint64
	wholeName string
}

func newBrowser(recording Recording, event int32, overview *report.Overview) *browser {
	return &browser{recording, event, overview, report.Advice(recording.Profile, overview), overview.Event.Period, "of the recording"}
}

func (b *browser) headline(style term.Style) string {
	return style.Bold(text.Headline(b.Profile, b.overview))
}

// table returns the event's table.
func (b *browser) table(options report.Options) report.Table {
	tables := report.Tables(b.Profile, options)
	if at := slices.IndexFunc(tables, func(t report.Table) bool { return t.Event == b.overview.Event }); at >= 0 {
		return tables[at]
	}
	return report.Table{}
}

// amount is a cell of 9 columns: the time of a clock's samples, or the number of any other's.
func (b *browser) amount(weight profile.Weight) string {
	if b.overview.Event.IsTime {
		return fmt.Sprintf("%9s  ", term.Duration(float64(weight.Period)))
	}
	return fmt.Sprintf("%9s  ", term.Count(weight.Count))
}

func (b *browser) amountHeading() string {
	if b.overview.Event.IsTime {
		return " CPU time  "
	}
	return "  Samples  "
}

func (b *browser) programsPage() *page {
	o := b.overview
	return &page{title: "programs", fill: func(style term.Style) content {
		nameWidth := widest(report.HookOverhead, o.Programs, style.Width/3, func(cost *report.ProgramCost) string { return cost.Loads[0].Name })
		idWidth := widest("ID", o.Programs, 12, func(cost *report.ProgramCost) string { return text.ProgramIDs(cost.Loads) })
		cells := func(name, id, kind string) string {
			return fmt.Sprintf("%s  %*s  %s", pad(term.Clean(name), nameWidth), idWidth, id, term.Clean(kind))
		}
		numbers := func(weight profile.Weight) string { return shareAndBar(style, weight, b.whole) + b.amount(weight) }
		c := content{heading: []string{b.headline(style)}, columns: shareHeading + b.amountHeading() + cells("Program", "ID", "Type"), enter: "open", notes: b.advice}
		for i, cost := range o.Programs {
			first := cost.Loads[0]
			c.rows = append(c.rows, row{
				key: strconv.Itoa(i), numbers: numbers(cost.Weight), hidden: searchable(cost),
				text:   cells(first.Name, text.ProgramIDs(cost.Loads), cmp.Or(first.Attach(), first.Type)),
				open:   func() (*page, error) { return b.programPage(cost), nil },
				graph:  b.graphOf(first.Name, "", cost.Loads),
				detail: func(style term.Style) []string { return b.hottestLines(style, cost) },
			})
		}
		if len(o.Hooks) > 0 {
			c.rows = append(c.rows, row{key: report.HookOverhead, numbers: numbers(o.InHooks), text: report.HookOverhead, detail: b.hooks})
		}
		return c
	}}
}

// searchable lets a search find a program by its owner and by its functions.
func searchable(cost *report.ProgramCost) string {
	words := cost.Loads[0].Name + "\n" + cost.Loads[0].Type + "\n" + cost.Loads[0].Owner()
	for _, function := range cost.Functions {
		words += "\n" + function.Name
	}
	return words
}

func (b *browser) hottestLines(style term.Style, cost *report.ProgramCost) []string {
	const most = 60
	lines := []string{style.Bold("Hottest lines of " + term.Clean(cost.Loads[0].Name))}
	for _, r := range b.lineRows(style, cost, cost.Lines[:min(len(cost.Lines), most)]) {
		lines = append(lines, r.numbers+r.text)
	}
	return lines
}

func (b *browser) hooks(style term.Style) []string {
	lines := []string{style.Bold("The cost of reaching programs")}
	for _, hook := range b.overview.Hooks {
		lines = append(lines, shareAndBar(style, hook.Weight, b.whole)+term.Clean(hook.Name))
	}
	return lines
}

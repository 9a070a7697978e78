package tui

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/analysis/cost"
	"hotbee/internal/analysis/report"
	"hotbee/internal/profile"
	"hotbee/internal/view/sentence"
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

	// lacksCallers marks the profile of a preview.
	lacksCallers bool
}

// Report lets the user browse a recording.
func Report(ctx context.Context, in io.Reader, out io.Writer, recording Recording) error {
	return run(ctx, in, out, newReport(term.StyleOf(out), recording))
}

var reportHelp = helpSection{"In lists", [][2]string{
	{"Tab", "switch between BPF programs, trace output and all functions"},
	{"o", "order all functions by Self or by Total"},
	{"s", "list functions, functions by thread, threads, or shared objects"},
	{"t  d", "zoom into the row's thread, or its shared object; Esc goes back"},
	{"+  -", "unfold or fold the callers below a function; fold all"},
	{"e", "go to the next event, if several were recorded"},
}}

func newReport(style term.Style, recording Recording) *screen {
	p := recording.Profile
	s := newScreen(style)
	s.suspends = true
	s.help = []helpSection{reportHelp}
	s.corner = func() string { return term.Clean(recording.Name) }
	s.warnings = func() []string { return sentence.All(p.Warnings) }

	events := p.SampledEvents()
	var showEvent func(index int)
	showEvent = func(index int) {
		b := newBrowser(cost.New(p, events[index], recording.Filter), recording.Files)
		if recording.lacksCallers {
			b.lacksCallers = true
			b.advice = nil // some of it goes by callers
		}
		lists := b.lists()
		for i, list := range lists {
			if next := lists[(i+1)%len(lists)]; next != list {
				list.actions = append(list.actions, action{"tab", next.title, func() { s.pages[0] = next }})
			}
		}
		s.pages = []*page{lists[0]}
		s.actions = nil
		if len(events) > 1 {
			s.actions = []action{{"e", "event", func() { showEvent((index + 1) % len(events)) }}}
		}
	}
	showEvent(0)
	s.refill()
	return s
}

// browser makes the pages of one account.
type browser struct {
	*cost.Account
	files  annotate.Files
	advice []profile.Notice
	// withInlined gives tables and call graphs a frame for each inlined function.
	withInlined func() *profile.Profile
	// whole is the period that shares are of, outside source code, and wholeName says so.
	whole     uint64
	wholeName string
	// lacksCallers says that no function's Total is known yet.
	lacksCallers bool
}

func newBrowser(account *cost.Account, files annotate.Files) *browser {
	return &browser{
		Account:     account,
		files:       files,
		advice:      report.Advice(account),
		withInlined: sync.OnceValue(account.Profile.WithInlinedFrames),
		whole:       account.Event.Period,
		wholeName:   "of the recording",
	}
}

// lists are the pages that Tab goes through.
func (b *browser) lists() (lists []*page) {
	if outputs := b.outputsPage(); outputs != nil {
		lists = append(lists, outputs)
	}
	lists = append(lists, b.functionsPage())
	switch {
	case b.OpensOnPrograms():
		return slices.Insert(lists, 0, b.programsPage())
	case len(b.Programs) > 0:
		return append(lists, b.programsPage())
	}
	return lists
}

func (b *browser) headline(style term.Style) string { return style.Bold(text.Headline(b.Account)) }

func (b *browser) table(options report.Options) report.Table {
	return report.TableOf(b.withInlined(), b.Event, options)
}

// amountCell aligns an amount or its title in a column that fits the whole event.
func (b *browser) amountCell(cell string) string {
	const least = 9
	whole := text.AmountCell(&b.Event, profile.Weight{Count: b.Event.Samples, Period: b.Event.Period})
	return fmt.Sprintf("%*s  ", max(least, len(text.AmountTitle(&b.Event)), len(whole)), cell)
}

func runCells(runs, perRun string) string {
	return fmt.Sprintf("%11s  %8s  ", runs, perRun)
}

func programLabel(program *cost.Program) string {
	return program.Name + text.CountedMark(program.Usage)
}

func programIDs(program *cost.Program) string { return text.ProgramIDs(program.Loads) }

func (b *browser) programsPage() *page {
	return &page{title: "programs", fill: b.programs}
}

func (b *browser) programs(style term.Style) content {
	nameWidth := widest(report.HookOverhead, b.Programs, style.Width/3, programLabel)
	idWidth := widest("ID", b.Programs, 12, programIDs)
	cells := func(name, id, kind string) string {
		return fmt.Sprintf("%s  %*s  %s", pad(term.Clean(name), nameWidth), idWidth, id, term.Clean(kind))
	}
	runsHeading := ""
	if slices.ContainsFunc(b.Programs, func(program *cost.Program) bool { return program.Known }) {
		runsHeading = runCells("Runs", "Per run")
	}
	numbers := func(usage cost.Usage) string {
		shares := shareAndBar(style, usage.Cost(), b.whole)
		if usage.Apart {
			shares = pad("", len(shareHeading))
		}
		shares += b.amountCell(text.AmountCell(&b.Event, usage.Cost()))
		if runsHeading == "" {
			return shares
		}
		return shares + runCells(text.RunCells(usage.Counts))
	}
	c := content{
		heading: []string{b.headline(style)},
		columns: shareHeading + b.amountCell(text.AmountTitle(&b.Event)) + runsHeading + cells("Program", "ID", "Type"),
		enter:   "open",
		notes:   sentence.All(b.advice),
	}
	for i, program := range b.Programs {
		c.rows = append(c.rows, row{
			key:     strconv.Itoa(i),
			numbers: numbers(program.Usage),
			hidden:  searchable(program),
			text:    cells(programLabel(program), programIDs(program), text.ProgramKind(program.Loads[0])),
			open:    func() (*page, error) { return b.programPage(program), nil },
			graph:   b.graphOf(program.Name, "", program.Loads),
			detail:  func(style term.Style) []string { return b.hottestLines(style, program) },
		})
	}
	if len(b.Hooks) > 0 {
		c.rows = append(c.rows, row{
			key:     report.HookOverhead,
			numbers: numbers(cost.Usage{Sampled: b.InHooks}),
			text:    report.HookOverhead,
			detail:  b.hooks,
		})
	}
	return c
}

// searchable lets a search find a program by its owner and by its functions.
func searchable(program *cost.Program) string {
	words := append(profile.NamesIn(program.Loads[:1]), program.Type, program.Loads[0].Owner())
	return strings.Join(words, "\n")
}

func (b *browser) hottestLines(style term.Style, program *cost.Program) []string {
	const most = 60
	hot := program.Breakdown().Written.HotLines()
	lines := []string{style.Bold("Hottest lines of " + term.Clean(program.Name))}
	for _, r := range b.lineRows(style, program.Loads, hot[:min(len(hot), most)]) {
		lines = append(lines, r.numbers+r.text)
	}
	return lines
}

func (b *browser) hooks(style term.Style) []string {
	lines := []string{style.Bold("The cost of reaching programs")}
	for _, hook := range b.Hooks {
		lines = append(lines, shareAndBar(style, hook.Weight, b.whole)+term.Clean(hook.Name))
	}
	return lines
}

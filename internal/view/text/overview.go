package text

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/analysis/report"
	"hotbee/internal/profile"
	"hotbee/internal/view/sentence"
	"hotbee/internal/view/term"
)

// These keep the overview to one screen.
const (
	overviewPrograms  = 7
	overviewHooks     = 2
	overviewFunctions = 6
	overviewLines     = 9
)

// OverviewRows is how many rows of a table the overview shows.
const OverviewRows = 12

// Overview prints which programs cost what, and their hottest lines. It also prints the rows of elsewhere, if that
// is not nil: a table by a tracepoint's output, or by shared object and symbol.
func Overview(w io.Writer, style term.Style, a *cost.Account, elsewhere *report.Table) error {
	// Writing to a buffer cannot fail.
	var out bytes.Buffer
	out.WriteString(style.Bold(style.Wrap(Headline(a), "")) + "\n")
	if len(a.Programs) > 0 {
		out.WriteString("\n")
		_ = programTable(style, a).Write(&out, style)
		if totalUsage(a.Programs[:min(len(a.Programs), overviewPrograms)]).Basis == cost.Counted {
			out.WriteString(style.Dim("[counted]: by the kernel's statistics, for lack of samples.") + "\n")
		}
		writeHottestLines(&out, style, a)
	}
	if elsewhere != nil && len(elsewhere.Rows) > 0 {
		out.WriteString("\n")
		table := elsewhereTable
		if len(elsewhere.Rows[0].Values) == 1 {
			table = outputTable
		}
		_ = table(style, elsewhere).Write(&out, style)
	}
	_, err := w.Write(out.Bytes())
	return err
}

// Headline sums up an account.
func Headline(a *cost.Account) string {
	line := AmountOf(&a.Event, profile.Weight{Count: a.Event.Samples, Period: a.Event.Period})
	if p := a.Profile; p.End > p.Start {
		line += " over " + term.Duration(float64(p.End-p.Start))
	}
	switch {
	case a.Event.Samples == 0:
	case a.InPrograms.Count == 0:
		line += ", none in a BPF program"
	default:
		line += ", " + term.Percent(a.InPrograms.Percent(a.Event.Period)) + " in BPF programs"
	}
	if missed := totalUsage(a.Programs).Missed; missed > 0 {
		line += "; the kernel counted " + term.Duration(float64(missed)) + " more"
	}
	return line
}

func totalUsage(programs []*cost.Program) (total cost.Usage) {
	for _, program := range programs {
		total = total.Plus(program.Usage)
	}
	return total
}

// shareTable is a table whose first column is a share, coloured by its size.
type shareTable struct {
	term.Table
	whole  uint64
	shares []float64
}

func newShareTable(style term.Style, whole uint64, columns ...term.Column) *shareTable {
	t := &shareTable{Table: term.Table{Columns: columns}, whole: whole}
	t.Paint = func(row, column int, cell string) string {
		if column == 0 {
			return style.Heat(t.shares[row], cell)
		}
		return cell
	}
	return t
}

// remark adds a row without a share.
func (t *shareTable) remark(cells ...string) {
	t.shares = append(t.shares, 0)
	t.Add(cells...)
}

func (t *shareTable) add(weight profile.Weight, cells ...string) {
	share := weight.Percent(t.whole)
	t.shares = append(t.shares, share)
	t.Add(append([]string{fmt.Sprintf("%8s", term.Percent(share))}, cells...)...)
}

// usageTable is the overview's table. It has columns for runs only if any were counted.
type usageTable struct {
	*shareTable
	event     *profile.Event
	hasCounts bool
}

func programTable(style term.Style, a *cost.Account) usageTable {
	t := usageTable{event: &a.Event, hasCounts: totalUsage(a.Programs).Known}
	columns := []term.Column{{Title: "Overhead", Right: true}, {Title: AmountTitle(t.event), Right: true}}
	if t.hasCounts {
		columns = append(columns, term.Column{Title: "Runs", Right: true}, term.Column{Title: "Per run", Right: true})
	}
	columns = append(columns, term.Column{Title: "Program"}, term.Column{Title: "ID", Right: true})
	t.shareTable = newShareTable(style, a.Event.Period, append(columns, term.Column{Title: "Type"})...)

	shown := min(len(a.Programs), overviewPrograms)
	for _, program := range a.Programs[:shown] {
		name := program.Name + CountedMark(program.Usage)
		t.addUsage(program.Usage, name, ProgramIDs(program.Loads), ProgramKind(program.Loads[0]))
		if program.Sampled.Count > 0 && isAmongHottest(a, program) {
			t.addFunctions(program.Breakdown().Written.Sampled())
		}
	}
	if rest := a.Programs[shown:]; len(rest) > 0 {
		usage := totalUsage(rest)
		usage.Counts = cost.Counts{}
		t.addUsage(usage, "["+term.Plural(len(rest), "more program")+"]")
	}
	if len(a.Hooks) > 0 {
		var names []string
		for _, hook := range a.Hooks[:min(len(a.Hooks), overviewHooks)] {
			names = append(names, hook.Name)
		}
		t.addUsage(cost.Usage{Sampled: a.InHooks}, report.HookOverhead, "", strings.Join(names, ", "))
	}
	return t
}

// isAmongHottest reports whether there is room for a program's functions: with one other program, or
// with any number that cost little beside it.
func isAmongHottest(a *cost.Account, program *cost.Program) bool {
	return len(a.Programs) <= 2 || program == a.Programs[0] && 2*program.Sampled.Period > a.InPrograms.Period
}

func (t usageTable) addFunctions(functions []*cost.Function) {
	if len(functions) < 2 {
		return
	}
	for _, function := range functions[:min(len(functions), overviewFunctions)] {
		if function.Own.Count > 0 {
			t.addUsage(cost.Usage{Sampled: function.Own}, "  "+function.Name)
		}
	}
}

func (t usageTable) addUsage(usage cost.Usage, labels ...string) {
	weight := usage.Cost()
	cells := []string{AmountCell(t.event, weight)}
	if t.hasCounts {
		runs, perRun := RunCells(usage.Counts)
		cells = append(cells, runs, perRun)
	}
	cells = append(cells, labels...)
	if usage.Apart {
		t.remark(append([]string{noShare}, cells...)...)
	} else {
		t.add(weight, cells...)
	}
}

func writeHottestLines(out *bytes.Buffer, style term.Style, a *cost.Account) {
	const most = 3
	// A program that costs less than this part of the first has no lines worth the room.
	const leastPart = 20
	var programs []*cost.Program
	for _, program := range a.Programs {
		isNegligible := len(programs) > 0 && program.Sampled.Period < programs[0].Sampled.Period/leastPart
		if len(programs) < most && program.Sampled.Count > 0 && !isNegligible && !program.IsWaitHook() {
			programs = append(programs, program)
		}
	}
	for _, program := range programs {
		lines := program.Breakdown().Written.HotLines()
		if !slices.ContainsFunc(lines, func(line *cost.Line) bool { return line.Source.File != "" }) {
			continue
		}
		t := newShareTable(style, a.Event.Period, term.Column{Right: true}, term.Column{}, term.Column{})
		for _, line := range lines {
			if len(t.shares) < overviewLines/len(programs) {
				addLine(t, line)
			}
		}
		out.WriteString("\n" + style.Bold("Hottest lines of "+term.Clean(program.Name)) + "\n")
		_ = t.Write(out, style)
	}
}

func addLine(t *shareTable, line *cost.Line) {
	source := strings.TrimSpace(line.Source.Text)
	if line.Source.Line == 0 {
		source = "(code of " + line.Function.Name + " that the compiler gave no line)"
	}
	if line.IsMostlyUnderLock() {
		// The unlock is not what took the time, so its text does not come first.
		source = underLockPrefix + source
	}
	t.add(line.Own, LinePlace(line), source)
	if helpers := NotableHelpers(line); len(helpers) > 0 {
		t.remark("", "", "└ "+term.Percent(helpers[0].Weight.Percent(t.whole))+" in "+HelperOnMap(helpers[0]))
	}
}

func elsewhereTable(style term.Style, table *report.Table) *shareTable {
	t := newShareTable(style, table.Whole,
		term.Column{Title: "Overhead", Right: true}, term.Column{Title: "Shared Object"}, term.Column{Title: "Symbol"})
	for i := range table.Rows[:min(len(table.Rows), OverviewRows)] {
		row := &table.Rows[i]
		t.add(row.Self, term.Cut(row.Values[0], 24), row.Values[1]+deferredMark(row))
	}
	return t
}

func outputTable(style term.Style, table *report.Table) *shareTable {
	t := newShareTable(style, table.Whole, term.Column{Title: "Overhead", Right: true},
		term.Column{Title: AmountTitle(&table.Event), Right: true}, term.Column{Title: report.Trace.Title()})
	shown := min(len(table.Rows), OverviewRows)
	rest := table.Weight
	for i := range table.Rows[:shown] {
		row := &table.Rows[i]
		t.add(row.Self, AmountCell(&table.Event, row.Self), row.Values[0])
		rest = rest.Minus(row.Self)
	}
	if hidden := len(table.Rows) + table.MoreRows - shown; hidden > 0 {
		label := "[" + term.Plural(hidden, "more row") + "; --sort takes trace, or any field]"
		t.add(rest, AmountCell(&table.Event, rest), label)
	}
	return t
}

// Notes prints notices under a result, each after a label such as "Note".
func Notes(w io.Writer, style term.Style, label string, notices []profile.Notice) error {
	for _, text := range sentence.All(notices) {
		wrapped := style.Wrap(label+": "+term.Clean(text)+".", "  ")
		if _, err := fmt.Fprintf(w, "\n%s%s\n", style.Warn(label+":"), wrapped[len(label)+1:]); err != nil {
			return err
		}
	}
	return nil
}

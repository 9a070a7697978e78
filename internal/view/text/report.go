package text

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"hotbee/internal/analysis/report"
	"hotbee/internal/profile"
	"hotbee/internal/view/term"
)

// Field is a column of a report: one of these, or a report.Key.
type Field string

// The columns that hold numbers, named as in perf.
const (
	FieldOverhead Field = "overhead"
	FieldChildren Field = "overhead_children"
	FieldSamples  Field = "sample"
	FieldPeriod   Field = "period"
)

// IsNumber reports whether the field is no key.
func (f Field) IsNumber() bool {
	return slices.Contains([]Field{FieldOverhead, FieldChildren, FieldSamples, FieldPeriod}, f)
}

var fieldTitles = map[Field]string{
	FieldOverhead: "Overhead", FieldChildren: "Children", FieldSamples: "Samples", FieldPeriod: "Period",
}

func (f Field) title() string {
	if f.IsNumber() {
		return fieldTitles[f]
	}
	return report.Key(f).Title()
}

// ReportLayout says how to print tables. As in perf, all that is not a row starts with #.
type ReportLayout struct {
	Fields    []Field
	Keys      []report.Key // as the tables were made
	Separator string       // if set, stands between columns in place of padding
	Graph     report.GraphStyle
	Quiet     bool // rows only
}

// Report prints tables in perf's manner.
func Report(w io.Writer, style term.Style, layout ReportLayout, p *profile.Profile, tables []report.Table) error {
	out := bufio.NewWriterSize(w, 64<<10)
	main := p.MainEvent()
	if !layout.Quiet && !main.Unit().IsExact() {
		fmt.Fprintf(out, "# Total Lost Samples: %d\n", p.Losses.Samples)
	}
	for i := range tables {
		own := layout
		own.Fields = slices.DeleteFunc(slices.Clone(layout.Fields), func(field Field) bool {
			return !report.Key(field).AppliesTo(&tables[i].Event)
		})
		t := tablePrinter{out: out, style: style, layout: &own, table: &tables[i]}
		t.print()
	}
	return out.Flush()
}

// tablePrinter leaves errors to its writer, which keeps the first.
type tablePrinter struct {
	out    *bufio.Writer
	style  term.Style
	layout *ReportLayout
	table  *report.Table
	widths []int
}

// maxColumnWidth keeps one long C++ name from pushing every other row's next column off the screen.
const maxColumnWidth = 60

func (t *tablePrinter) print() {
	fields := t.layout.Fields
	rows := t.table.Rows
	titles := make([]string, len(fields))
	dots := make([]string, len(fields))
	t.widths = make([]int, len(fields))
	for i, field := range fields {
		titles[i] = field.title()
		if field == FieldOverhead && slices.Contains(fields, FieldChildren) {
			titles[i] = "Self"
		}
		if field == FieldSamples {
			titles[i] = t.table.Event.Unit().Title()
		}
		t.widths[i] = len(titles[i])
		if field == FieldOverhead || field == FieldChildren {
			t.widths[i] = len("Overhead")
		} else {
			for j := range rows {
				t.widths[i] = max(t.widths[i], min(utf8.RuneCountInString(t.cell(&rows[j], field)), maxColumnWidth))
			}
		}
		dots[i] = strings.Repeat(".", t.widths[i])
	}
	if !t.layout.Quiet {
		t.printHead(titles, dots)
	}
	cells := make([]string, len(fields))
	for i := range rows {
		row := &rows[i]
		for j, field := range fields {
			cells[j] = t.cell(row, field)
		}
		t.printLine("  ", cells, row)
		t.printGraph(row)
	}
	if !t.layout.Quiet && t.layout.Separator == "" {
		t.printLegend()
	}
}

func (t *tablePrinter) printLegend() {
	event := term.Clean(t.table.Event.Name)
	if slices.ContainsFunc(t.table.Rows, func(row report.Row) bool { return row.IsMostlyDeferred() }) {
		t.write("#\n# [deferred]: the time was spent earlier, with interrupts off, where " + event + " cannot sample.\n")
	}
	if slices.ContainsFunc(t.table.Rows, func(row report.Row) bool { return row.Counted != nil }) {
		t.write("#\n# [counted]: the time is the kernel's count, since " + event + " has too few samples of it.\n")
		t.write("# It may be among the samples of other rows too.\n")
	}
}

func (t *tablePrinter) printHead(titles, dots []string) {
	unit := t.table.Event.Unit()
	event := term.Clean(t.table.Event.Name)
	fmt.Fprintf(t.out, "#\n# %s: %d of event '%s'\n", unit.Title(), unit.Of(t.table.Weight), event)
	if !unit.IsExact() {
		fmt.Fprintf(t.out, "# Event count (approx.): %d\n", t.table.Weight.Period)
	}
	t.write("#\n")
	if len(t.table.Rows) == 0 {
		return
	}
	t.printLine("# ", titles, nil)
	if t.layout.Separator == "" {
		t.printLine("# ", dots, nil)
		t.write("#\n")
	}
}

func (t *tablePrinter) write(text string) { _, _ = t.out.WriteString(text) }

func (t *tablePrinter) cell(row *report.Row, field Field) string {
	if !row.HasShare() && (field == FieldOverhead || field == FieldChildren) {
		return noShare
	}
	switch field {
	case FieldOverhead:
		return term.Percent(row.Cost(row.Self).Percent(t.table.Whole))
	case FieldChildren:
		return term.Percent(row.Cost(row.Total).Percent(t.table.Whole))
	case FieldSamples:
		return strconv.FormatUint(t.table.Event.Unit().Of(row.Self), 10)
	case FieldPeriod:
		return strconv.FormatUint(row.Cost(row.Self).Period, 10)
	}
	value := term.Clean(row.Values[slices.Index(t.layout.Keys, report.Key(field))])
	if report.Key(field) != report.Symbol {
		return value
	}
	if kind := row.Kind(); kind == profile.KindKernel || kind == profile.KindBPF {
		return "[k] " + value
	}
	return "[.] " + value
}

func (t *tablePrinter) printLine(prefix string, cells []string, row *report.Row) {
	if separator := t.layout.Separator; separator != "" {
		if row != nil && row.Counted != nil {
			cells[len(cells)-1] += " [counted]"
		}
		for i := range cells {
			cells[i] = quoted(cells[i], separator)
		}
		t.write(strings.TrimLeft(prefix, " ") + strings.Join(cells, separator) + "\n")
		return
	}
	t.write(prefix)
	for i, cell := range cells {
		padding := max(0, t.widths[i]-utf8.RuneCountInString(cell))
		field := t.layout.Fields[i]
		if field.IsNumber() {
			t.write(spaces(padding))
			padding = 0
		}
		if row != nil && field == FieldOverhead {
			cell = t.style.Heat(row.Cost(row.Self).Percent(t.table.Whole), cell)
		} else if row != nil && field == FieldChildren {
			cell = t.style.Heat(row.Cost(row.Total).Percent(t.table.Whole), cell)
		}
		t.write(cell)
		if i < len(cells)-1 {
			t.write(spaces(padding + 2))
		}
	}
	if row != nil && !t.layout.Quiet {
		t.write(t.style.Warn(deferredMark(row)))
	}
	// Even bare rows need this mark, without which they would pass for samples.
	if row != nil && row.Counted != nil {
		t.write(t.style.Warn("  [counted: " + term.Duration(float64(row.Counted.Time)) + "]"))
	}
	t.write("\n")
}

// quoted writes a cell as CSV does, so that a name with the separator in it stays whole.
func quoted(cell, separator string) string {
	if !strings.Contains(cell, separator) && !strings.Contains(cell, `"`) {
		return cell
	}
	return `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
}

func spaces(n int) string { return strings.Repeat(" ", n) }

// deferredMark flags a row most of whose own samples belong somewhere else.
func deferredMark(row *report.Row) string {
	if row.IsMostlyDeferred() {
		return "  [deferred]"
	}
	return ""
}

func (t *tablePrinter) printGraph(row *report.Row) {
	if len(row.Graph) == 0 {
		return
	}
	if t.layout.Graph == report.GraphFolded {
		t.printFolded(row.Graph, "")
		return
	}
	var parent profile.Weight
	for _, node := range row.Graph {
		parent = parent.Plus(node.Weight)
	}
	branches := row.Graph
	if len(branches) == 1 && row.Function != nil && branches[0].Name == report.FrameName(row.Function) {
		// The row itself is the root.
		branches = branches[0].Children
	}
	const margin = "            "
	t.printBranches(branches, parent, margin)
	if len(branches) > 0 {
		t.write("\n")
	}
}

// printBranches draws a tree. A function that has all of its parent's weight continues the parent's branch.
func (t *tablePrinter) printBranches(nodes []*report.Node, parent profile.Weight, indent string) {
	for i, node := range nodes {
		whole := t.table.Whole
		if t.layout.Graph == report.GraphFractal {
			whole = parent.Period
		}
		joint, below := "├─", "│"
		if i == len(nodes)-1 {
			joint, below = "└─", " "
		}
		share := node.Weight.Percent(whole)
		label := term.Percent(share)
		t.write(indent + joint + t.style.Heat(share, label) + "─ " + term.Clean(node.Name) + "\n")
		for len(node.Children) == 1 && node.Children[0].Weight == node.Weight {
			node = node.Children[0]
			t.write(indent + below + spaces(len(label)+3) + term.Clean(node.Name) + "\n")
		}
		t.printBranches(node.Children, node.Weight, indent+below+"  ")
	}
}

func (t *tablePrinter) printFolded(nodes []*report.Node, path string) {
	for _, node := range nodes {
		ending := node.Weight.Period
		for _, child := range node.Children {
			ending -= child.Weight.Period
		}
		name := path + strings.ReplaceAll(term.Clean(node.Name), ";", ":")
		if ending > 0 {
			t.write(term.Percent(profile.Weight{Period: ending}.Percent(t.table.Whole)) + " " + name + "\n")
		}
		t.printFolded(node.Children, name+";")
	}
}

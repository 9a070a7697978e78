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
	Fields     []Field
	Keys       []report.Key // as the tables were made
	Separator  string       // if set, stands between columns in place of padding
	Graph      report.GraphStyle
	GraphValue report.GraphValue
	Quiet      bool // rows only
	// Hierarchy is for tables that were so arranged. Addresses puts where a function starts before its name.
	Hierarchy, Addresses bool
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
	out     *bufio.Writer
	style   term.Style
	layout  *ReportLayout
	table   *report.Table
	columns []column
}

// maxColumnWidth keeps one long C++ name from pushing every other row's next column off the screen.
const maxColumnWidth = 60

// column is a field, and for a number the event of a group that it is of.
type column struct {
	field  Field
	member int
	title  string
	width  int
}

// levels is the one column that has the keys of a hierarchy.
const levels Field = "/"

func (t *tablePrinter) layOut() {
	isNested := t.layout.Hierarchy && t.layout.Separator == ""
	var nested []string
	for _, field := range t.layout.Fields {
		switch {
		case field.IsNumber():
			for member := range 1 + len(t.table.Beside) {
				t.columns = append(t.columns, column{field: field, member: member, title: t.title(field, member)})
			}
		case isNested:
			nested = append(nested, field.title())
		default:
			t.columns = append(t.columns, column{field: field, title: field.title()})
		}
	}
	if isNested {
		t.columns = append(t.columns, column{field: levels, title: strings.Join(nested, " / ")})
	}
	for i := range t.columns {
		c := &t.columns[i]
		if c.field == FieldOverhead || c.field == FieldChildren {
			c.width = len("Overhead")
			continue
		}
		c.width = len(c.title)
		for j := range t.table.Rows {
			c.width = max(c.width, min(utf8.RuneCountInString(t.cell(&t.table.Rows[j], c)), maxColumnWidth))
		}
	}
}

func (t *tablePrinter) title(field Field, member int) string {
	switch {
	case field == FieldOverhead && slices.Contains(t.layout.Fields, FieldChildren):
		return "Self"
	case field == FieldSamples:
		return t.member(member).Event.Unit().Title()
	}
	return field.title()
}

func (t *tablePrinter) member(index int) *report.Table {
	if index == 0 {
		return t.table
	}
	return &t.table.Beside[index-1]
}

func memberRow(row *report.Row, index int) *report.Row {
	if index == 0 {
		return row
	}
	return &row.Beside[index-1]
}

func (t *tablePrinter) print() {
	t.layOut()
	if !t.layout.Quiet {
		t.printHead()
	}
	cells := make([]string, len(t.columns))
	for i := range t.table.Rows {
		row := &t.table.Rows[i]
		for j := range t.columns {
			cells[j] = t.cell(row, &t.columns[j])
		}
		margin := "  "
		if t.layout.Hierarchy {
			margin += spaces(3 * (len(row.Values) - 1))
		}
		t.printLine(margin, cells, row)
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

func (t *tablePrinter) printHead() {
	t.write("#\n")
	for member := range 1 + len(t.table.Beside) {
		table := t.member(member)
		unit := table.Event.Unit()
		fmt.Fprintf(t.out, "# %s: %d of event '%s'\n", unit.Title(), unit.Of(table.Weight), term.Clean(table.Event.Name))
		if !unit.IsExact() {
			fmt.Fprintf(t.out, "# Event count (approx.): %d\n", table.Weight.Period)
		}
	}
	if len(t.table.Beside) > 0 {
		t.write("# Each figure has a column for each of these events, in this order.\n")
	}
	t.write("#\n")
	if len(t.table.Rows) == 0 {
		return
	}
	var titles, dots []string
	for _, c := range t.columns {
		titles = append(titles, c.title)
		dots = append(dots, strings.Repeat(".", c.width))
	}
	t.printLine("# ", titles, nil)
	if t.layout.Separator == "" {
		t.printLine("# ", dots, nil)
		t.write("#\n")
	}
}

func (t *tablePrinter) write(text string) { _, _ = t.out.WriteString(text) }

// share is what a column of shares has for a row.
func (t *tablePrinter) share(row *report.Row, c *column) float64 {
	row = memberRow(row, c.member)
	weight := row.Self
	if c.field == FieldChildren {
		weight = row.Total
	}
	return row.Cost(weight).Percent(t.member(c.member).Whole)
}

func (t *tablePrinter) cell(row *report.Row, c *column) string {
	own := memberRow(row, c.member)
	switch c.field {
	case FieldOverhead, FieldChildren:
		if !own.HasShare() {
			return noShare
		}
		return term.Percent(t.share(row, c))
	case FieldSamples:
		return strconv.FormatUint(t.member(c.member).Event.Unit().Of(own.Self), 10)
	case FieldPeriod:
		return strconv.FormatUint(own.Cost(own.Self).Period, 10)
	case levels:
		return t.value(row, len(row.Values)-1)
	}
	return t.value(row, slices.Index(t.layout.Keys, report.Key(c.field)))
}

// value is "" for a key below the row's level.
func (t *tablePrinter) value(row *report.Row, key int) string {
	if key >= len(row.Values) {
		return ""
	}
	value := term.Clean(row.Values[key])
	if !t.layout.Keys[key].NamesFunction() {
		return value
	}
	mark := "[.] "
	if kind := row.Kind(); kind == profile.KindKernel || kind == profile.KindBPF {
		mark = "[k] "
	}
	if t.layout.Addresses {
		mark = fmt.Sprintf("%-#18x %s", row.Function.Start, mark)
	}
	return mark + value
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
		c := &t.columns[i]
		padding := max(0, c.width-utf8.RuneCountInString(cell))
		if c.field.IsNumber() {
			t.write(spaces(padding))
			padding = 0
		}
		if row != nil && (c.field == FieldOverhead || c.field == FieldChildren) {
			cell = t.style.Heat(t.share(row, c), cell)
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

package term

import (
	"io"
	"strings"
	"unicode/utf8"
)

// Column is a table's heading and alignment.
type Column struct {
	Title string
	Right bool
}

// Table aligns cells. It cleans them, so they may come from anywhere.
type Table struct {
	Columns []Column
	Indent  string
	// Paint, if set, colours a cell after it has been padded.
	Paint func(row, column int, cell string) string
	rows  [][]string
}

// Add appends a row of at most one cell per column.
func (t *Table) Add(cells ...string) {
	row := make([]string, len(t.Columns))
	for i, cell := range cells {
		row[i] = Clean(cell)
	}
	t.rows = append(t.rows, row)
}

// Write prints the headings, unless all are empty, and the rows. On a terminal the last column is cut to fit.
func (t *Table) Write(w io.Writer, style Style) error {
	titles := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		titles[i] = Clean(column.Title)
	}
	widths := make([]int, len(titles))
	for _, row := range append([][]string{titles}, t.rows...) {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	var out strings.Builder
	if strings.Join(titles, "") != "" {
		out.WriteString(style.Dim(t.line(-1, titles, widths, style)) + "\n")
	}
	for i, row := range t.rows {
		out.WriteString(t.line(i, row, widths, style) + "\n")
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func (t *Table) line(row int, cells []string, widths []int, style Style) string {
	if style.MarksCells {
		return t.markedLine(cells)
	}
	var out strings.Builder
	out.WriteString(t.Indent)
	column := len(t.Indent)
	for i, cell := range cells {
		padding := strings.Repeat(" ", widths[i]-utf8.RuneCountInString(cell))
		switch {
		case t.Columns[i].Right:
			cell = padding + cell
		case i == len(cells)-1:
			cell = style.Fit(column, cell)
		default:
			cell += padding
		}
		if t.Paint != nil && row >= 0 {
			cell = t.Paint(row, i, cell)
		}
		out.WriteString(cell + "  ")
		column += widths[i] + 2
	}
	return strings.TrimRight(out.String(), " ")
}

func (t *Table) markedLine(cells []string) string {
	var out strings.Builder
	for i, cell := range cells {
		mark := "\t"
		if t.Columns[i].Right {
			mark = "\v"
		}
		out.WriteString(mark + cell)
	}
	return out.String()
}

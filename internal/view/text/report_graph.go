package text

import (
	"strconv"
	"strings"

	"hotbee/internal/analysis/report"
	"hotbee/internal/profile"
	"hotbee/internal/view/term"
)

const graphMargin = "            "

func (t *tablePrinter) printGraph(row *report.Row) {
	switch {
	case len(row.Graph) == 0:
	case t.layout.Graph == report.GraphFolded:
		t.printFolded(row.Graph)
	case t.layout.Graph == report.GraphFlat:
		t.printFlat(row.Graph)
	default:
		t.printTree(row)
	}
}

// graphValue spells a branch's weight, whose share is of whole.
func (t *tablePrinter) graphValue(weight profile.Weight, whole uint64) string {
	switch t.layout.GraphValue {
	case report.ValueCount:
		return strconv.FormatUint(t.table.Event.Unit().Of(weight), 10)
	case report.ValuePeriod:
		return strconv.FormatUint(weight.Period, 10)
	default:
		return term.Percent(weight.Percent(whole))
	}
}

func (t *tablePrinter) printTree(row *report.Row) {
	var parent profile.Weight
	for _, node := range row.Graph {
		parent = parent.Plus(node.Weight)
	}
	branches := row.Graph
	if len(branches) == 1 && row.Function != nil && branches[0].Name == report.FrameName(row.Function) {
		// The row itself is the root.
		branches = branches[0].Children
	}
	t.printBranches(branches, parent, graphMargin)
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
		label := t.graphValue(node.Weight, whole)
		t.write(indent + joint + t.style.Heat(node.Weight.Percent(whole), label) + "─ " + term.Clean(node.Name) + "\n")
		for len(node.Children) == 1 && node.Children[0].Weight == node.Weight {
			node = node.Children[0]
			t.write(indent + below + spaces(len(label)+3) + term.Clean(node.Name) + "\n")
		}
		t.printBranches(node.Children, node.Weight, indent+below+"  ")
	}
}

func (t *tablePrinter) printFolded(nodes []*report.Node) {
	for _, path := range report.Paths(nodes) {
		separator := " "
		t.write(t.graphValue(path.Weight, t.table.Whole))
		for _, name := range path.Names {
			t.write(separator + strings.ReplaceAll(term.Clean(name), ";", ":"))
			separator = ";"
		}
		t.write("\n")
	}
}

func (t *tablePrinter) printFlat(nodes []*report.Node) {
	for _, path := range report.HeaviestPaths(nodes) {
		share := path.Weight.Percent(t.table.Whole)
		t.write(graphMargin + t.style.Heat(share, t.graphValue(path.Weight, t.table.Whole)) + "\n")
		for _, name := range path.Names {
			t.write(graphMargin + "    " + term.Clean(name) + "\n")
		}
		t.write("\n")
	}
}

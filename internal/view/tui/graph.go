package tui

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"hotbee/internal/analysis/report"
	"hotbee/internal/profile"
	"hotbee/internal/view/term"
)

// smallestBranch is the part of a function's samples below which its graph is pruned.
const smallestBranch = 0.005

// graphOf returns what opens a function's call graph.
// An object or loads of a program, if given, tell it from its namesakes.
func (b *browser) graphOf(name, object string, loads []*profile.Load) func(callers bool) (*page, error) {
	return func(callers bool) (*page, error) {
		of, err := b.rowWithGraph(name, object, loads, callers)
		if err != nil {
			return nil, err
		}
		return b.graphPage(of, callers), nil
	}
}

func (b *browser) rowWithGraph(name, object string, loads []*profile.Load, callers bool) (*report.Row, error) {
	if !b.Event.HasStacks {
		return nil, errors.New("the recording has no stacks, so callers are unknown; record with -g")
	}
	options := report.Options{Keys: []report.Key{report.Symbol}, Children: true, Filter: b.Filter()}
	options.Filter.Symbols = []string{plainName(name)}
	options.Filter.Objects = nil
	if object != "" {
		options.Filter.Objects = []string{object}
	}
	if len(loads) > 0 {
		options.Filter.Loads = loads
	}
	rows := b.table(options).Rows
	at := slices.IndexFunc(rows, func(r report.Row) bool { return r.Values[0] == name })
	if at < 0 {
		at = slices.IndexFunc(rows, func(r report.Row) bool { return plainName(r.Values[0]) == name })
	}
	if at < 0 {
		return nil, fmt.Errorf("%s %s", name, b.Event.Unit().Absence)
	}
	least := smallestBranch * rows[at].Total.Percent(b.Event.Period)
	options.Graph = &report.GraphOptions{FromCallee: callers, MinPercent: least}
	return &b.table(options).Rows[at], nil
}

type tree struct {
	*browser
	unfolded map[*report.Node]bool
}

func (b *browser) newTree(of *report.Row) tree {
	t := tree{b, map[*report.Node]bool{}}
	t.unfoldHeavy(of.Graph, of.Total.Period/5, true)
	return t
}

func (b *browser) graphPage(of *report.Row, callers bool) *page {
	t := b.newTree(of)
	name := term.Clean(of.Values[0])
	title := "callees of " + name
	columns := "Each function calls those below it"
	if callers {
		title = "callers of " + name
		columns = "Each function is called by those below it"
	}
	return &page{
		title: title, inPlace: true,
		actions: []action{
			{"+", "unfold all", func() { t.unfoldHeavy(of.Graph, 0, false) }},
			{"-", "fold all", func() { clear(t.unfolded) }},
		},
		fill: func(style term.Style) content {
			total := term.Percent(of.Total.Percent(b.whole))
			self := term.Percent(of.Self.Percent(b.whole))
			heading := fmt.Sprintf("%s: %s with its callees, %s without", style.Bold(name), total, self)
			return content{
				heading: []string{fitName(heading, of.Values[0], style.Width-1)},
				columns: shareHeading + columns,
				enter:   "fold",
				rows:    t.appendRows(nil, style, of.Graph, "", ""),
			}
		},
	}
}

// unfoldHeavy unfolds the branches of at least a period, and if asked the heaviest path, whatever it weighs.
func (t tree) unfoldHeavy(nodes []*report.Node, least uint64, heaviest bool) {
	for i, node := range nodes {
		if first := heaviest && i == 0; first || node.Weight.Period >= least {
			t.unfolded[node] = true
			t.unfoldHeavy(node.Children, least, first)
		}
	}
}

// appendRows indents only where a path forks, so that deep stacks stay on the screen.
func (t tree) appendRows(rows []row, style term.Style, nodes []*report.Node, key, indent string) []row {
	for i, node := range nodes {
		branch, below := "", ""
		if i < len(nodes)-1 {
			branch, below = "├ ", "│ "
		} else if i > 0 {
			branch, below = "└ ", "  "
		}
		r := row{
			key: key + strconv.Itoa(i) + ".", numbers: shareAndBar(style, node.Weight, t.whole),
			text: style.Dim(indent+branch) + term.Clean(node.Name), name: node.Name, graph: t.graphOf(node.Name, "", nil),
		}
		if len(node.Children) > 0 {
			r.open = func() (*page, error) {
				t.unfolded[node] = !t.unfolded[node]
				if t.unfolded[node] {
					t.unfoldHeavy(node.Children, node.Weight.Period, true)
				}
				return nil, nil
			}
			if !t.unfolded[node] {
				r.text += style.Dim(" [+]")
			}
		}
		rows = append(rows, r)
		if t.unfolded[node] {
			rows = t.appendRows(rows, style, node.Children, r.key, indent+below)
		}
	}
	return rows
}

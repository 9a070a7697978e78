package activity

import (
	"cmp"
	"fmt"
	"slices"

	"hotbee/internal/analysis/report"
	"hotbee/internal/base/spelling"
)

// Order is what rows are sorted by.
type Order string

// The orders. Numbers go from the largest down.
const (
	ByCPU  Order = "cpu"
	ByRuns Order = "runs"
	ByTime Order = "time" // of one run
	ByName Order = "name"
)

// Orders lists every order.
var Orders = []Order{ByCPU, ByRuns, ByTime, ByName}

// ParseOrder reads an order's name.
func ParseOrder(name string) (Order, error) {
	var names []string
	for _, order := range Orders {
		if name == string(order) {
			return order, nil
		}
		names = append(names, string(order))
	}
	hint := cmp.Or(spelling.Hint(name, names), "; the keys are cpu, runs, time and name")
	return "", fmt.Errorf("cannot sort by %q%s", name, hint)
}

// Sorted returns rows in an order. Rows that tie stay as they were.
func Sorted(rows []Row, order Order) []Row {
	return slices.SortedStableFunc(slices.Values(rows), func(a, b Row) int {
		first := 0
		switch order {
		case ByRuns:
			first = cmp.Compare(b.Runs, a.Runs)
		case ByTime:
			x, _ := a.PerRun()
			y, _ := b.PerRun()
			first = cmp.Compare(y, x)
		case ByName:
			first = cmp.Compare(a.Name, b.Name)
		case ByCPU:
		}
		return cmp.Or(first, cmp.Compare(b.peak(), a.peak()))
	})
}

// Owner names who holds a row's first program.
func (r *Row) Owner() string { return cmp.Or(r.Loads[0].Owner(), report.Unknown) }

// Owners joins the rows of programs that have the same owners.
func Owners(programs []Row) []Row {
	return join(programs, func(row *Row) (key, name string) { return row.Owner(), row.Owner() })
}

// FoldGone joins the programs that are gone by name and owner, so that a flood of them leaves the rest in sight.
func FoldGone(programs []Row) []Row {
	return join(programs, func(row *Row) (key, name string) {
		if !row.Gone {
			return "", row.Name
		}
		return row.Name + "\x00" + row.Owner(), row.Name
	})
}

// join sums the rows that have the same key, unless that is "".
func join(rows []Row, label func(*Row) (key, name string)) []Row {
	var joined []Row
	index := map[string]int{}
	for _, row := range Sorted(rows, ByCPU) {
		key, name := label(&row)
		at, known := index[key]
		if !known || key == "" {
			at = len(joined)
			index[key] = at
			joined = append(joined, Row{Name: name, Gone: true})
		}
		into := &joined[at]
		into.add(row.Usage)
		into.Loads = append(into.Loads, row.Loads...)
		into.Gone = into.Gone && row.Gone
		if missing := len(row.Trend) - len(into.Trend); missing > 0 {
			into.Trend = append(make([]float64, missing), into.Trend...)
		}
		for i, share := range row.Trend {
			into.Trend[len(into.Trend)-len(row.Trend)+i] += share
		}
	}
	return joined
}

package report

import (
	"cmp"
	"slices"
	"strings"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/profile"
)

// outputSum is a row before it is known to be shown. A tracepoint may print something else for every sample.
type outputSum struct {
	text   string
	weight profile.Weight
}

// ByOutput is the table of a tracepoint by the key Trace, with at most some rows, which have only Values and Self.
// It is nil for an event that prints nothing. The profile must have kept FieldsOf that key.
func ByOutput(a *cost.Account, mostRows int) *Table {
	if !slices.ContainsFunc(a.Event.Fields, func(name string) bool { return !isCommon(name) }) {
		return nil
	}
	sums := sumByOutput(a)
	if len(a.Profile.Outputs) == 0 || len(sums) == 1 && sums[0].text == "" {
		return nil
	}
	table := &Table{Event: a.Event, Weight: a.Weight, Whole: a.Event.Period, MoreRows: max(len(sums)-mostRows, 0)}
	for _, sum := range heaviestOutputs(sums, mostRows) {
		table.Rows = append(table.Rows, Row{Values: []string{sum.text}, Self: sum.weight})
	}
	return table
}

func sumByOutput(a *cost.Account) []outputSum {
	sums := make([]outputSum, len(a.Profile.Outputs)+1)
	textOf := ofField(profile.Field{})
	var g group
	for _, entry := range a.Entries {
		sum := &sums[entry.Output]
		if sum.weight.Count == 0 {
			g.output = a.Profile.OutputOf(entry.Sample)
			sum.text = strings.ReplaceAll(textOf(&g), valueEnd, "")
		}
		sum.weight.Add(entry.Sample)
	}
	if len(a.Event.Parts) > 1 {
		// Each part has outputs of its own.
		first := map[string]int{}
		for i, sum := range sums {
			if at, known := first[sum.text]; known {
				sums[at].weight = sums[at].weight.Plus(sum.weight)
				sums[i].weight = profile.Weight{}
			} else {
				first[sum.text] = i
			}
		}
	}
	return slices.DeleteFunc(sums, func(sum outputSum) bool { return sum.weight.Count == 0 })
}

// heaviestOutputs sorts no more than it must. It reorders the sums.
func heaviestOutputs(sums []outputSum, most int) []outputSum {
	heavierFirst := func(x, y outputSum) int {
		if x.weight.Period != y.weight.Period {
			return cmp.Compare(y.weight.Period, x.weight.Period)
		}
		return strings.Compare(x.text, y.text)
	}
	kept := sums[:min(most, len(sums))]
	slices.SortFunc(kept, heavierFirst)
	for _, sum := range sums[len(kept):] {
		if at, _ := slices.BinarySearchFunc(kept, sum, heavierFirst); at < len(kept) {
			copy(kept[at+1:], kept[at:])
			kept[at] = sum
		}
	}
	return kept
}

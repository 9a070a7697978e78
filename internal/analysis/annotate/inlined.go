package annotate

import (
	"cmp"
	"maps"
	"slices"

	"hotbee/internal/format/bpfprog"
	"hotbee/internal/profile"
)

// InlinedCost is the cost of a function that was inlined at a line. It is counted on that function's own lines, and not in this one's.
type InlinedCost struct {
	Name string
	profile.Weight
}

// SourceBetween lists the lines of a function that have no code: those that call an inlined function, and where
// the recording has the source files, all from the first to the last of the function and of each that was inlined.
func SourceBetween(source *profile.ProgramSource, records []bpfprog.Line) []profile.SourceLine {
	type body struct{ function, file string }
	spans := map[body][2]int{}
	var lines []profile.SourceLine
	widen := func(in body, number int) {
		if span, ok := spans[in]; ok && number > 0 {
			spans[in] = [2]int{min(span[0], number), max(span[1], number)}
		} else if number > 0 {
			spans[in] = [2]int{number, number}
		}
	}
	for _, record := range records {
		at := profile.SourceLine{File: record.File, Line: record.Number}
		for _, call := range source.InlinedAt(record.Insn) {
			widen(body{call.Name, at.File}, at.Line)
			if at = call.Caller; at.Line > 0 {
				lines = append(lines, at)
			}
		}
		widen(body{"", at.File}, at.Line)
	}
	for _, in := range slices.SortedFunc(maps.Keys(spans), func(a, b body) int { return cmp.Or(cmp.Compare(a.file, b.file), cmp.Compare(a.function, b.function)) }) {
		for number := spans[in][0]; number <= min(spans[in][1], len(source.Lines(in.file))); number++ {
			lines = append(lines, source.Line(in.file, number))
		}
	}
	return lines
}

// AddInlined counts a sample in the cost of an inlined function, and keeps the costliest first.
func AddInlined(costs []InlinedCost, name string, s *profile.Sample) []InlinedCost {
	i := slices.IndexFunc(costs, func(cost InlinedCost) bool { return cost.Name == name })
	if i < 0 {
		i, costs = len(costs), append(costs, InlinedCost{Name: name})
	}
	costs[i].Add(s)
	slices.SortFunc(costs, func(a, b InlinedCost) int {
		return cmp.Or(cmp.Compare(b.Period, a.Period), cmp.Compare(a.Name, b.Name))
	})
	return costs
}

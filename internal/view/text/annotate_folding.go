package text

import (
	"cmp"
	"fmt"
	"slices"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/profile"
	"hotbee/internal/view/term"
)

const (
	// bigListing is the number of lines from which the hot ones would have to be searched for.
	bigListing = 100
	// coldPercent is the share below which a function or a line is folded.
	coldPercent = 0.5
	// contextLines stay on each side of a hot line, and a fold hides at least shortestFold.
	contextLines = 2
	shortestFold = 3
)

func isBig(result *annotate.Result) bool {
	lines := 0
	for _, f := range result.Functions {
		lines += len(f.Lines)
	}
	return lines > bigListing && result.Total.Count > 0 && result.Position == nil
}

func (a *annotationWriter) isCold(weight profile.Weight) bool {
	return weight.Percent(a.result.Total.Period) < coldPercent
}

// hotFunctions prints a table of the functions that are not cold, by their own cost, and returns them.
func (a *annotationWriter) hotFunctions() (hot []*annotate.Function) {
	byOwnCost := func(x, y *annotate.Function) int {
		return cmp.Or(cmp.Compare(y.Own.Period, x.Own.Period), cmp.Compare(y.Total.Period, x.Total.Period))
	}
	var rest profile.Weight
	for _, f := range slices.SortedStableFunc(slices.Values(a.result.Functions), byOwnCost) {
		if a.isCold(f.Total) {
			rest = rest.Plus(f.Own)
		} else {
			hot = append(hot, f)
		}
	}
	if len(a.result.Functions) == 1 {
		return hot
	}
	const heading = "   Total      Own  Function (Own is with helpers, and without other functions)"
	fmt.Fprintf(a.out, "\n%s\n", a.style.Dim(heading))
	for _, f := range hot {
		fmt.Fprintf(a.out, "%s %s  %s\n", a.weight(f.Total), a.weight(f.Own), term.Clean(f.Label))
	}
	if cold := len(a.result.Functions) - len(hot); cold > 0 {
		label := a.style.Dim("[" + term.Plural(cold, "cold function") + "]")
		fmt.Fprintf(a.out, "%s %s  %s\n", a.weight(profile.Weight{}), a.weight(rest), label)
	}
	return hot
}

// stretches returns each line by itself, except that cold neighbours in one file go together.
func (a *annotationWriter) stretches(lines []*annotate.Line) (stretches [][]*annotate.Line) {
	isHot := func(line *annotate.Line) bool {
		hasHotCall := slices.ContainsFunc(line.Calls, func(call annotate.Call) bool { return !a.isCold(call.Weight) })
		return line.Kind == annotate.Source && (line.Masked || hasHotCall || !a.isCold(line.Total))
	}
	canFold := func(i int) bool {
		around := lines[max(i-contextLines, 0):min(i+contextLines+1, len(lines))]
		return a.folds && lines[i].Kind == annotate.Source && !slices.ContainsFunc(around, isHot)
	}
	for start := 0; start < len(lines); {
		end := start
		for end < len(lines) && canFold(end) && lines[end].File == lines[start].File {
			end++
		}
		if end-start < shortestFold {
			end = start + 1
		}
		stretches = append(stretches, lines[start:end])
		start = end
	}
	return stretches
}

// fold stands for some lines, and keeps their cost.
func (a *annotationWriter) fold(lines []*annotate.Line) {
	var sum annotate.Cost
	for _, line := range lines {
		sum.Self = sum.Self.Plus(line.Self)
		sum.Total = sum.Total.Plus(line.Total)
	}
	a.row(sum, "…", ' ', a.style.Dim, fmt.Sprintf("[lines %d to %d]", lines[0].Number, lines[len(lines)-1].Number))
}

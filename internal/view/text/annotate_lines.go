package text

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"hotbee/internal/profile"
	"hotbee/internal/view/term"
)

// hotLines lists the lines by the samples in their own instructions, as perf annotate -l does.
func (a *annotationWriter) hotLines() {
	self := map[profile.SourceLine]profile.Weight{}
	for _, f := range a.result.Functions {
		for _, line := range f.Lines {
			if line.Self.Count > 0 {
				place := profile.SourceLine{File: line.File, Line: line.Number, Text: line.Text}
				self[place] = self[place].Plus(line.Self)
			}
		}
	}
	places := slices.SortedFunc(maps.Keys(self), func(x, y profile.SourceLine) int {
		return cmp.Or(cmp.Compare(self[y].Period, self[x].Period), cmp.Compare(x.File, y.File), x.Line-y.Line)
	})
	name := func(place profile.SourceLine) string {
		return term.Clean(cmp.Or(place.String(), "[code without a line]"))
	}
	width := 0
	for _, place := range places {
		width = max(width, len(name(place)))
	}
	fmt.Fprintf(a.out, "\n%s\n", a.style.Dim(fmt.Sprintf("%*s  Line", a.width, "Self")))
	for _, place := range places {
		text := term.Clean(strings.TrimSpace(place.Text))
		row := fmt.Sprintf("%s  %-*s  %s", a.weight(self[place]), width, name(place), text)
		fmt.Fprintln(a.out, strings.TrimRight(row, " "))
	}
}

package diff

import (
	"fmt"
	"slices"
	"testing"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/profile"
)

func TestTwoSampledLinesOfOneFileAreNoEdit(t *testing.T) {
	texts := []string{1: "left(Base node)", 2: "left(ConstBase node)", 3: "return node;", 4: "return node;"}
	sampled := func(file string, numbers ...int) *cost.Function {
		function := &cost.Function{}
		for _, number := range numbers {
			source := profile.SourceLine{File: file, Line: number, Text: texts[number]}
			function.Lines = append(function.Lines, &cost.Line{Source: source})
		}
		return function
	}
	tests := map[string]struct {
		before, after *cost.Function
		want          []string
	}{
		"similar lines": {sampled("a.h", 1), sampled("a.h", 2), []string{"[1 0] same", "[0 2] same"}},
		"equal lines":   {sampled("a.h", 3, 4), sampled("a.h", 3), []string{"[3 3] same", "[4 0] same"}},
		"the other one": {sampled("a.h", 3, 4), sampled("a.h", 4), []string{"[3 0] same", "[4 4] same"}},
		"two files":     {sampled("v1/a.h", 1), sampled("v2/a.h", 2), []string{"[1 2] edited"}},
	}
	for name, test := range tests {
		var got []string
		for _, row := range comparableLines([]*cost.Function{test.before, test.after}) {
			var numbers [2]int
			for version, line := range row.lines {
				if line != nil {
					numbers[version] = line.Source.Line
				}
			}
			got = append(got, fmt.Sprint(numbers, " ", row.marks[1]))
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

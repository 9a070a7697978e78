package diff

import (
	"testing"

	"hotbee/internal/analysis/estimate"
	"hotbee/internal/analysis/runcost"
	"hotbee/internal/profile"
)

func TestWhatIsUntouchedIgnoresAFractionOfANanosecond(t *testing.T) {
	source := &profile.ProgramSource{Files: map[string][]string{"prog.c": {"\tkept();"}}}
	measured := &runcost.Program{Loads: []*profile.Load{{Program: &profile.Program{Source: source}}}}
	p := &Program{PerRun: true, Unit: Nanoseconds, Measured: []*runcost.Program{measured, measured}}
	for _, c := range []struct {
		mark        Mark
		text        string
		delta       float64
		significant bool
	}{
		{Same, "kept();", 0.4, false},
		{Same, "kept();", -0.9, false},
		{Same, "kept();", 4, true},
		{Moved, "kept();", 0.4, false},
		{Edited, "kept();", 0.4, true},
		{Added, "fresh();", 0.4, true},
		{Removed, "gone();", -0.4, true},
		// Only the compiler gave these lines code, or took it away.
		{Added, "kept();", 0.4, false},
		{Removed, "kept();", -0.4, false},
	} {
		row := func() Row { return Row{Changes: []*estimate.Change{{Delta: c.delta, Significant: true}}} }
		line := &Line{Row: row(), Marks: []Mark{c.mark}, Sources: []profile.SourceLine{{Text: c.text}, {Text: c.text}}}
		function := &Function{Row: row(), Total: row(), Lines: []*Line{line}}
		p.dismissSkid(function)
		for what, got := range map[string]Row{"line": line.Row, "function": function.Row, "total": function.Total} {
			if got.IsSignificant() != c.significant {
				t.Errorf("%+v: the %s is not", c, what)
			}
		}
	}
}

func TestWhatIsDismissedHasAnIntervalThatHoldsZero(t *testing.T) {
	for _, c := range []struct{ change, want estimate.Change }{{
		estimate.Change{Delta: -0.5, Margin: 0.1, Percent: -25, Low: -30, High: -20, Significant: true},
		estimate.Change{Delta: -0.5, Margin: 1, Percent: -25, Low: -75, High: 25},
	}, {
		estimate.Change{Delta: 0.5, Margin: 0.1, Percent: 200, Low: 160, High: 240, Significant: true},
		estimate.Change{Delta: 0.5, Margin: 1, Percent: 200, Low: -100, High: 600},
	}} {
		dismissSmall(&c.change)
		if c.change != c.want {
			t.Errorf("got %+v, want %+v", c.change, c.want)
		}
	}
}

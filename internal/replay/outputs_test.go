package replay

import (
	"testing"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/format/tracefmt"
	"hotbee/internal/profile"
	"hotbee/internal/replay/records"
)

func TestOutputsBeyondTheBudgetShareOneRow(t *testing.T) {
	budget := (&records.File{File: &perfdata.File{}}).NewBudget()
	verbatim := func(dst, record []byte, _ tracefmt.Symbolizer) []byte { return append(dst, record...) }
	reader := outputReader{fields: []profile.Field{{}}, printers: []tracefmt.Printer{verbatim}}
	table := &outputTable{events: []outputReader{reader}, budget: budget, ids: map[string]profile.OutputID{}}
	idOf := func(text string) profile.OutputID {
		return table.idOf(&perfdata.Sample{Raw: []byte(text)}, new([]byte))
	}

	known := idOf("known")
	budget.Spend(int(budget.Ample()))
	late := idOf("late")
	if idOf("known") != known || idOf("later") != late {
		t.Errorf("the outputs are %v", table.ids)
	}
	var p profile.Profile
	table.fill(&p)
	if got := p.OutputOf(&profile.Sample{Output: late}).Values[0]; got != profile.OutputOverBudget {
		t.Errorf("a late output is %q", got)
	}
	if len(p.Warnings) != 1 || p.Warnings[0].Kind != profile.OutputsOverBudget || p.Warnings[0].Count != 2 {
		t.Errorf("the warnings are %v", p.Warnings)
	}
}

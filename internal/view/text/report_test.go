package text

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	"hotbee/internal/analysis/report"
	"hotbee/internal/profile"
	"hotbee/internal/view/term"
)

func TestSeparatedRowsAreCSV(t *testing.T) {
	want := []string{"map<int, int>", `say "hi"`}
	keys := []report.Key{report.DSO, report.Comm}
	layout := ReportLayout{Fields: []Field{"dso", "comm"}, Keys: keys, Separator: ",", Quiet: true}
	var out strings.Builder
	tables := []report.Table{{Rows: []report.Row{{Values: want}}}}
	if err := Report(&out, term.Style{}, layout, &profile.Profile{}, tables); err != nil {
		t.Fatal(err)
	}
	got, err := csv.NewReader(strings.NewReader(out.String())).Read()
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("%q reads as %q, %v", out.String(), got, err)
	}
}

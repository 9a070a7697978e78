package spelling

import "testing"

func TestNearest(t *testing.T) {
	names := []string{"report", "record", "cpu-clock", "heavy_stage_with_a_long_name", "medium_stage"}
	for typed, want := range map[string]string{
		"reprot":       "report",
		"recrd":        "record",
		"CPU_CLOCK":    "cpu-clock",
		"heavy":        "heavy_stage_with_a_long_name",
		"meduim_stage": "medium_stage",
		"zebra":        "",
		"":             "",
	} {
		if got, _ := Nearest(typed, names); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", typed, got, want)
		}
	}
}

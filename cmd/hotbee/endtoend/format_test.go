package endtoend

import (
	"strings"
	"testing"

	"hotbee/internal/testkit"
)

// Recordings of format version 1 must open whole for ever. Never record these
// again: add newer ones beside them. Each was made in a 6.12 guest by
//
//	hotbee record -e cpu-clock -F 200 -- run -d 1500ms /workloads/split.o split
//
// The counts of samples, in all and in BPF functions, are perf 6.1's.
func TestFormatVersion1(t *testing.T) {
	for _, fixture := range []struct {
		arch       string
		samples    int
		self       map[string]int
		updateLine int // samples charged to the map update
	}{
		{"amd64", 661, map[string]int{
			"split": 2, "heavy_stage_with_a_long_name": 172, "medium_stage": 84, "light_stage": 35, "reflect.Value.NumField": 3,
		}, 16},
		{"arm64", 510, map[string]int{
			"split": 3, "heavy_stage_with_a_long_name": 64, "medium_stage": 23, "light_stage": 23, "debug/dwarf.init": 4,
		}, 24},
	} {
		t.Run(fixture.arch, func(t *testing.T) {
			data := "testdata/format1-" + fixture.arch + ".perf.data"
			got := testkit.JSON[report](t, "report", "-i", data, "--json", "--no-children", "--sort", "sym")
			if got.Samples != fixture.samples || got.Lost != 0 || got.MissedPrograms != 0 || len(got.Warnings) != 0 {
				t.Errorf("%d samples, %d lost, %d programs missed, warnings %q",
					got.Samples, got.Lost, got.MissedPrograms, got.Warnings)
			}
			self := selfBySymbol(t, data)
			for name, want := range fixture.self {
				if self[name] != want {
					t.Errorf("%s has %d samples, want %d", name, self[name], want)
				}
			}

			functions := annotate(t, data, "split")
			update := functions["split"].lineWith("bpf_map_update_elem(")
			if update.Line != 57 || update.Total != fixture.updateLine {
				t.Errorf("the map update is line %d with %d samples", update.Line, update.Total)
			}
			checkOwnInstructions(t, data)
			// These names come from the kernel's symbols and the map's description in the file.
			text := testkit.RunHotbee(t, "annotate", "-i", data, "--bpf", "--asm", "split").Stdout
			for _, want := range []string{"htab_map_update_elem", "(last_hash)"} {
				if !strings.Contains(text, want) {
					t.Errorf("no %q in:\n%s", want, text)
				}
			}
		})
	}
}

package endtoend

import (
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"hotbee/internal/testkit"
)

// samplesByRow reads tables whose columns are a share, a count and the keys, with ^ between them.
func samplesByRow(tables string) map[string]int {
	rows := map[string]int{}
	for line := range strings.Lines(tables) {
		cells := strings.Split(line, "^")
		if len(cells) < 2 || strings.HasPrefix(line, "#") {
			continue
		}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		samples, _ := strconv.Atoi(cells[1])
		rows[strings.Join(cells[2:], "^")] += samples
	}
	return rows
}

func TestATracepointHasPerfsRows(t *testing.T) {
	testkit.NeedRoot(t)
	data := filepath.Join(t.TempDir(), "perf.data")
	testkit.RunHotbee(t, "record", "-o", data, "-e", "sched:sched_switch,kmem:mm_page_alloc", "--",
		"sh", "-c", "sleep 0.01; sleep 0.01")
	testkit.EachPerf(t, func(t *testing.T, perf testkit.Perf) {
		for _, flags := range []string{
			"",
			"--sort prev_comm,prev_state,next_pid,gfp_flags,order",
			"--sort switch.prev_state/raw,%2.order,common_pid,comm",
			"--sort prev_state,migratetype --raw-trace",
		} {
			args := slices.Concat([]string{"report", "-i", data, "--stdio", "--no-children", "-g", "none", "-n", "-t", "^"},
				strings.Fields(flags))
			want := samplesByRow(testkit.Succeed(t, perf.Command(t, args...)).Stdout)
			got := samplesByRow(testkit.RunHotbee(t, args...).Stdout)
			if len(want) < 2 || !maps.Equal(got, want) {
				t.Errorf("report %s:\ngot  %v\nperf %v", flags, got, want)
			}
		}
	})

	if overview := testkit.RunHotbee(t, "report", "-i", data).Stdout; !strings.Contains(overview, " prev_comm=sleep ") {
		t.Errorf("the overview lacks the output:\n%s", overview)
	}
	type document struct {
		Events []struct {
			Rows []struct {
				Comm, DSO, Sym, Trace string
				Fields                map[string]string
			}
		}
	}
	row := testkit.JSON[document](t, "report", "-i", data, "--json").Events[0].Rows[0]
	if row.Comm == "" || row.DSO == "" || row.Sym == "" || row.Trace != "" {
		t.Errorf("JSON's default keys have changed: %+v", row)
	}
	row = testkit.JSON[document](t, "report", "-i", data, "--json", "--sort", "trace,prev_pid,order").Events[0].Rows[0]
	if len(row.Fields) != 1 || !strings.Contains(row.Trace, " prev_pid="+row.Fields["prev_pid"]+" ") {
		t.Errorf("the field is not the output's: %+v", row)
	}
}

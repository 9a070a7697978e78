package activity_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"hotbee/internal/analysis/activity"
	"hotbee/internal/analysis/cost"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/profile"
)

func program(id uint32, name string, unloaded uint64) *profile.Load {
	load := profile.NewLoad(id)
	load.Name = name
	load.Unloaded = unloaded
	load.Code = &bpfprog.Program{}
	load.Owners = []annex.Owner{{Pin: "/pin"}}
	return load
}

// next makes an interval of a second without samples.
func next(h *activity.History, loads []*profile.Load, runs ...annex.ProgramRuns) *activity.Interval {
	second := profile.Span{Start: 1e9, End: 2e9}
	for _, load := range loads {
		load.Counts = nil
		for _, r := range runs {
			if r.ID == load.ID {
				load.Counts = []profile.RunCount{{Span: second, Timing: annex.Timing{Runs: r.Runs, Time: r.Time}}}
			}
		}
	}
	p := &profile.Profile{Events: []profile.Event{{}}, Loads: loads, Counted: second, ByHotbee: true, SystemWide: true}
	return h.Next(p)
}

func expect(t *testing.T, rows []activity.Row, want ...string) {
	t.Helper()
	var got []string
	for _, r := range rows {
		const format = "%s: %d runs, %d counted, %d not, gone %v, %v"
		got = append(got, fmt.Sprintf(format, r.Name, r.Runs, len(r.Loads)-r.Uncounted, r.Uncounted, r.Gone, r.Trend))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestProgramsComeAndGo(t *testing.T) {
	var h activity.History
	steady := program(1, "steady", 0)
	late := program(2, "late", 0)
	brief := program(3, "brief", 5)
	classic := profile.NewLoad(0)
	classic.Name = "seccomp"
	next(&h, []*profile.Load{classic, steady}, annex.ProgramRuns{ID: 1, Runs: 5, Time: 1e8})

	loads := []*profile.Load{classic, steady, late, brief, program(4, "brief", 6)}
	in := next(&h, loads, annex.ProgramRuns{ID: 1, Runs: 7, Time: 2e8}, annex.ProgramRuns{ID: 2, Runs: 1, Time: 5e8})
	expect(t, activity.FoldGone(in.Programs),
		"late: 1 runs, 1 counted, 0 not, gone false, [50]",
		"steady: 7 runs, 1 counted, 0 not, gone false, [10 20]",
		"brief: 0 runs, 0 counted, 2 not, gone true, [0]")
	expect(t, activity.Owners(in.Programs), "/pin: 8 runs, 2 counted, 2 not, gone false, [10 70]")

	// The next recording repeats brief's unload, and ends before late's has been announced.
	in = next(&h, []*profile.Load{steady, late, brief}, annex.ProgramRuns{ID: 1})
	expect(t, in.Programs,
		"steady: 0 runs, 1 counted, 0 not, gone false, [10 20 0]",
		"late: 0 runs, 0 counted, 1 not, gone true, [50 0]")
	in = next(&h, []*profile.Load{program(2, "late", 9), brief})
	expect(t, in.Programs)
}

func TestTrendIsBounded(t *testing.T) {
	var h activity.History
	var trend []float64
	for i := range uint64(100) {
		in := next(&h, []*profile.Load{program(1, "steady", 0)}, annex.ProgramRuns{ID: 1, Runs: 1, Time: i * 1e7})
		trend = in.Programs[0].Trend
	}
	if len(trend) != activity.TrendLength || trend[0] != 100-activity.TrendLength || trend[len(trend)-1] != 99 {
		t.Errorf("the trend is %v", trend)
	}
}

func TestOrders(t *testing.T) {
	rows := []activity.Row{
		{Name: "a"},
		{Name: "often", Usage: activity.Usage{Usage: cost.Usage{Counts: cost.Counts{Runs: 100, Time: 200}}}},
		{Name: "slow", Usage: activity.Usage{Usage: cost.Usage{Counts: cost.Counts{Runs: 1, Time: 100}}}},
		{Name: "tail-called", Usage: activity.Usage{Usage: cost.Usage{Sampled: profile.Weight{Count: 1, Period: 300}}}},
	}
	for name, want := range map[string]string{"cpu": "tail-called", "runs": "often", "time": "slow", "name": "a"} {
		order, err := activity.ParseOrder(name)
		if got := activity.Sorted(rows, order)[0].Name; err != nil || got != want {
			t.Errorf("by %s, %s comes first (%v); want %s", name, got, err, want)
		}
	}
}

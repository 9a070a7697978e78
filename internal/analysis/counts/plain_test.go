package counts

import (
	"testing"
	"time"

	"hotbee/internal/format/histogram"
)

func known(total uint64) Counter {
	return Counter{Known: true, Summary: histogram.Summary{Total: total}}
}

func TestMissesAreAShareOfTheirOwnCache(t *testing.T) {
	r := &Result{Events: []Event{{Generic: "L1-dcache-loads"}, {Generic: "LLC-loads"}, {Generic: "LLC-load-misses"}}}
	ratio, ok := r.Ratio(&Target{Counters: []Counter{known(1000), known(40), known(10)}}, 2)
	if want := (Ratio{"llc_miss_percent", 25, "% of all LL-cache accesses"}); !ok || ratio != want {
		t.Errorf("got %v, want %v", ratio, want)
	}
}

func TestCPUTimesAreUnknownWithoutAWholeCommand(t *testing.T) {
	r := &Result{
		Events:  []Event{{Generic: durationTime}, {Generic: userTime}},
		Targets: []Target{{Counters: make([]Counter, 2)}},
		Start:   time.Second, End: 3 * time.Second,
		Command: &Command{User: time.Second},
	}
	r.SetToolTimes()
	if counters := r.Targets[0].Counters; counters[0].Total != 2e9 || counters[1].Known {
		t.Errorf("got %+v", counters)
	}
}

package profile_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"hotbee/internal/profile"
)

// withEvents gives the events 1, 2, 4 and so on samples, so that a sum tells its parts. Each has a period of 10.
func withEvents(names ...string) *profile.Profile {
	p := &profile.Profile{}
	for i, name := range names {
		p.Events = append(p.Events, profile.Event{Name: name, Samples: 1 << i, Period: 10 << i})
	}
	return p
}

func describeEvent(event profile.Event) string {
	return fmt.Sprint(event.Name, " ", event.Parts, " ", event.Samples, "/", event.Period)
}

func TestJoinedEvents(t *testing.T) {
	for recorded, want := range map[string][]string{
		"cpu_atom/cycles/ cpu_core/cycles/":           {"cycles [0 1] 3/30"},
		"cpu_atom/cycles/P cpu_core/cycles/P dummy:u": {"cycles:P [0 1] 3/30", "dummy:u [2] 4/40"},
		"cpu_atom/cycles:u/ cpu_core/cycles/:u":       {"cycles:u [0 1] 3/30"},

		"armv8_cortex_a53/cycles/ armv8_cortex_a72/cycles/ armv9_cortex_x2/cycles/": {"cycles [0 1 2] 7/70"},
		"cpu_atom/cycles/ cpu_atom/branches/ cpu_core/cycles/ cpu_core/branches/": {
			"cycles [0 2] 5/50", "branches [1 3] 10/100",
		},
		// An event that was asked for twice stays two.
		"cpu_atom/cycles/ cpu_core/cycles/ cpu_atom/cycles/ cpu_core/cycles/": {"cycles [0 1] 3/30", "cycles [2 3] 12/120"},

		"cycles cycles":                       {"cycles [0] 1/10", "cycles [1] 2/20"},
		"cpu_core/cycles/":                    {"cpu_core/cycles/ [0] 1/10"},
		"cpu_atom/cycles/u cpu_core/cycles/k": {"cpu_atom/cycles/u [0] 1/10", "cpu_core/cycles/k [1] 2/20"},
		"imc_0/reads/ imc_1/reads/":           {"imc_0/reads/ [0] 1/10", "imc_1/reads/ [1] 2/20"},
		// A number means something else to each kind of core.
		"cpu_atom/r1a/ cpu_core/r1a/":         {"cpu_atom/r1a/ [0] 1/10", "cpu_core/r1a/ [1] 2/20"},
		"cpu_atom/event=1/ cpu_core/event=1/": {"cpu_atom/event=1/ [0] 1/10", "cpu_core/event=1/ [1] 2/20"},

		"cpu_atom/ref-cycles/ cpu_core/ref-cycles/": {"ref-cycles [0 1] 3/30"},
	} {
		var got []string
		for _, event := range withEvents(strings.Fields(recorded)...).JoinedEvents() {
			got = append(got, describeEvent(event))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", recorded, got, want)
		}
	}
}

func TestAJoinedEventHasTheSamplesOfEachCopy(t *testing.T) {
	p := withEvents("cpu_atom/cycles/", "page-faults", "cpu_core/cycles/")
	event := p.MainEvent()
	for index, want := range []bool{true, false, true} {
		if got := event.Has(&profile.Sample{Event: int32(index)}); got != want {
			t.Errorf("%s has the samples of %s: %v", event.Name, p.Events[index].Name, got)
		}
	}
	for index, want := range []string{"cpu_atom", "", "cpu_core"} {
		if got := p.RecordedEvents()[index].PMU(); got != want {
			t.Errorf("event %d has the PMU %q, want %q", index, got, want)
		}
	}
}

func TestFindEvent(t *testing.T) {
	p := withEvents("cpu_atom/cycles/P", "cpu_core/cycles/P", "faults:u", "faults")
	for name, want := range map[string]string{
		"":                  "cycles:P [0 1] 3/30",
		"cycles":            "cycles:P [0 1] 3/30",
		"cycles:P":          "cycles:P [0 1] 3/30",
		"cpu_core/cycles/P": "cpu_core/cycles/P [1] 2/20",
		"cpu_core/cycles/":  "cpu_core/cycles/P [1] 2/20",
		"faults:u":          "faults:u [2] 4/40",
		"faults":            "faults [3] 8/80",
	} {
		event, err := p.FindEvent(name)
		if got := describeEvent(event); err != nil || got != want {
			t.Errorf("%q: got %s and %v, want %s", name, got, err, want)
		}
	}
	const want = `the recording has no event "cycle"; ` +
		"it has cycles:P, faults:u, faults, cpu_atom/cycles/P, cpu_core/cycles/P"
	if _, err := p.FindEvent("cycle"); err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestTheMainEventIsTheFirstWithSamples(t *testing.T) {
	for want, events := range map[string][]profile.Event{
		"cycles": {{Name: "dummy", Dummy: true}, {Name: "cycles", Samples: 1}, {Name: "faults", Samples: 9}},
		"idle":   {{Name: "idle"}, {Name: "cycles"}},
		"":       nil,
	} {
		p := profile.Profile{Events: events}
		if got := p.MainEvent().Name; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestSamplesAllTasks(t *testing.T) {
	for line, want := range map[string]bool{
		"perf record -a sleep 1":     true,
		"perf record -ag -- sleep 1": true,
		"perf record -g -- ls -a":    false,
		"perf record -p 7":           false,
	} {
		var p profile.Profile
		p.Header.CommandLine = strings.Fields(line)
		if got := p.SamplesAllTasks(); got != want {
			t.Errorf("%s: got %v", line, got)
		}
		p.ByHotbee = true
		p.SystemWide = !want
		if p.SamplesAllTasks() == want {
			t.Errorf("%s: the command line overrules what hotbee recorded", line)
		}
	}
}

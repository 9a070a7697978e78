package counter

import (
	"os"
	"runtime"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/event"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/testkit"
)

// softwareOnly is a kernel without a PMU, which gives /dev/null for each event.
func softwareOnly(attr *perfdata.Attr, _, _, _ int) (int, error) {
	if attr.Type == perfdata.PMUHardware {
		return -1, unix.ENOENT
	}
	return unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
}

func placesOf(c *Counter) (places []perfevent.Place) {
	for _, d := range c.Descriptors() {
		places = append(places, d.Place)
	}
	return places
}

func TestEachEventCountsWhereItCan(t *testing.T) {
	const every = perfevent.Any
	raw := perfdata.Attr{Type: perfdata.PMURaw}
	events := []event.Event{
		{Name: "absent"},
		{Name: "one kind of core", Attr: raw, CPUs: []int{1}},
		{Name: "uncore", Attr: raw, CPUs: []int{4}, PMU: &event.PMU{Uncore: true}},
	}
	uncore := []perfevent.Place{{Tid: every, CPU: 4}}
	for _, c := range []struct {
		scope perfevent.Scope
		want  [][]perfevent.Place
	}{
		{OnCPUs([]int{0, 1}), [][]perfevent.Place{nil, {{Tid: every, CPU: 1}}, uncore}},
		{OnThreads([]int{100}), [][]perfevent.Place{nil, {{Tid: 100, CPU: every}}, uncore}},
	} {
		set, err := Open(&perfevent.Opener{Kernel: softwareOnly}, events, c.scope)
		if err != nil {
			t.Fatal(err)
		}
		for i, opened := range set.Counters {
			if got := placesOf(opened); !slices.Equal(got, c.want[i]) || (opened.Unsupported != nil) != (i == 0) {
				t.Errorf("%s counts in %v, want %v: %v", opened.Name, got, c.want[i], opened.Unsupported)
			}
		}
		set.Close()
	}
}

func TestCountingBeginsAtStart(t *testing.T) {
	testkit.NeedRoot(t)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	taskClock := event.Event{Attr: perfdata.Attr{Type: perfdata.PMUSoftware, Config: perfdata.SoftwareTaskClock}}
	set, err := Open(&perfevent.Opener{}, []event.Event{taskClock}, OnThreads([]int{unix.Gettid()}))
	if err != nil {
		t.Fatal(err)
	}
	defer set.Close()
	read := func() perfevent.Reading {
		readings, err := set.Counters[0].Read()
		if err != nil {
			t.Fatal(err)
		}
		return readings[perfevent.Place{Tid: unix.Gettid(), CPU: perfevent.Any}]
	}
	if before := read(); before != (perfevent.Reading{}) {
		t.Errorf("before the start: %+v", before)
	}
	if err := set.Start(); err != nil {
		t.Fatal(err)
	}
	if after := read(); after.Count == 0 || after.Running == 0 || after.Running != after.Enabled {
		t.Errorf("after the start: %+v", after)
	}
}

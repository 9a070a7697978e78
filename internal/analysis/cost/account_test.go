package cost_test

import (
	"fmt"
	"testing"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/profile"
)

// busyHost has 40 samples. filter, loaded twice, has 12, of which 2 are another process's. probe has 15, and idle
// none. Two hooks have 3 and 1. Of the 9 outside BPF, 4 were deferred.
func busyHost() *scene {
	first := newFilter(1)
	probe := oneLiner(2, "probe")
	second := newFilter(3)
	s := newScene(first, probe, second, oneLiner(4, "idle"))
	hook := s.Kernel("bpf_trace_run2")
	s.sample(6, first.At(mixes), hook)
	s.sample(4, s.Kernel("update"), after(second, updates), hook)
	s.Exec(8, 1, "shell")
	s.Sample(8, s.now, second.At(loops), hook)
	s.Sample(8, s.now, second.At(loops), hook)
	s.sample(15, probe.Addr, hook)
	s.sample(1, hook)
	s.sample(3, s.Kernel("__cgroup_bpf_run_filter_skb"))
	s.sample(4, s.Kernel("finish_task_switch"))
	s.sample(2, s.Kernel("tick"), s.Kernel("handle_softirqs"), after(first, loops), hook)
	s.sample(3)
	return s
}

func programsOf(a *cost.Account) (programs []string) {
	for _, program := range a.Programs {
		var ids []uint32
		for _, load := range program.Loads {
			ids = append(ids, load.ID)
		}
		programs = append(programs, fmt.Sprint(program.Name, " ", ids, " ", program.Sampled.Count))
	}
	return programs
}

func TestEverySampleIsChargedOnce(t *testing.T) {
	p := busyHost().profile(t)
	a := cost.Main(p)
	expect(t, "all", a.Weight, samples(40))
	expect(t, "in programs", a.InPrograms, samples(27))
	expect(t, "in hooks", a.InHooks, samples(4))
	expect(t, "deferred", a.Deferred, samples(4))
	expect(t, "programs", programsOf(a), []string{"probe [2] 15", "filter [1 3] 12"})
	expect(t, "hooks", a.Hooks, []cost.Hook{{"cgroup", samples(3)}, {"raw tracepoint", samples(1)}})
	expect(t, "the first load", a.Usage(p.Loads[0]), cost.Usage{Sampled: samples(6)})
	expect(t, "the idle load", a.Usage(p.Loads[3]), cost.Usage{})
	expect(t, "is whole", a.IsWhole(), true)
}

func TestAFilterLeavesSharesOfTheWhole(t *testing.T) {
	p := busyHost().profile(t)
	for _, c := range []struct {
		filter   profile.Filter
		samples  uint64
		programs []string
		isWhole  bool
	}{
		{profile.Filter{Programs: []string{"filter"}}, 12, []string{"filter [1 3] 12"}, true},
		{profile.Filter{Programs: []string{"3"}}, 6, []string{"filter [3] 6"}, true},
		{profile.Filter{Programs: []string{"idle"}}, 0, nil, true},
		{profile.Filter{Comms: []string{"shell"}}, 2, []string{"filter [3] 2"}, false},
		{profile.Filter{Pids: []int32{agent}, Programs: []string{"3"}}, 4, []string{"filter [3] 4"}, false},
		{profile.Filter{Symbols: []string{"update"}}, 4, []string{"filter [3] 4"}, false},
		{profile.Filter{Symbols: []string{"hash"}}, 6, []string{"filter [1] 6"}, false},
		// A sample goes by the function that it fell in, and not by its callers.
		{profile.Filter{Symbols: []string{"filter"}}, 8, []string{"filter [1 3] 8"}, false},
		{profile.Filter{Objects: []string{"agent"}}, 3, nil, false},
	} {
		plain := cost.New(p, p.MainEvent(), c.filter)
		for form, a := range map[string]*cost.Account{"plain": plain, "with inlined frames": plain.WithInlinedFrames()} {
			what := fmt.Sprintf("%+v, %s", c.filter, form)
			expect(t, what, a.Weight, samples(c.samples))
			expect(t, what, programsOf(a), c.programs)
			expect(t, what, a.IsWhole(), c.isWhole)
			expect(t, what, a.Event.Samples, 40)
		}
	}
}

func TestAnAccountHasEachCopyOfItsEventAndNoOther(t *testing.T) {
	filter := newFilter(1)
	s := newScene(filter)
	s.sample(1, filter.At(updates))
	s.sample(2, filter.At(loops))
	s.sample(4, filter.At(unlocks))
	p := s.profile(t)
	p.Events = []profile.Event{{Name: "cpu_atom/cycles/"}, {Name: "cpu_core/cycles/"}, {Name: "faults"}}
	for i := range p.Samples {
		sample := &p.Samples[i]
		sample.Event = map[uint64]int32{1: 0, 2: 1, 4: 2}[sample.Count]
		p.Events[sample.Event].Samples = sample.Count
	}
	for name, want := range map[string]uint64{"cycles": 3, "cpu_core/cycles/": 2, "faults": 4} {
		event, err := p.FindEvent(name)
		if err != nil {
			t.Fatal(err)
		}
		expect(t, name, cost.New(p, event, profile.Filter{}).InPrograms, samples(want))
	}
}

func TestNothingIsDeferredWithoutBPF(t *testing.T) {
	s := newScene()
	s.sample(4, s.Kernel("finish_task_switch"))
	a := cost.Main(s.profile(t))
	expect(t, "all", a.Weight, samples(4))
	expect(t, "deferred", a.Deferred, samples(0))
}

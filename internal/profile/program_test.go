package profile_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"hotbee/internal/format/annex"
	"hotbee/internal/profile"
)

func TestJoinLoads(t *testing.T) {
	filter := function("filter", 8)
	pruned := function("filter", 4)
	moved := function("filter", 8)
	moved.Lines[0].Number = 2
	retagged := keptLoad(t, 2, filter)
	retagged.Tag = "ffffffffffffffff"

	for name, c := range map[string]struct {
		loads []*profile.Load
		want  [][]uint32
	}{
		"the same code at other addresses": {
			[]*profile.Load{keptLoad(t, 1, filter), keptLoad(t, 2, function("other", 8)), keptLoad(t, 3, filter)},
			[][]uint32{{1, 3}, {2}},
		},
		"another tag": {
			[]*profile.Load{keptLoad(t, 1, filter), retagged},
			[][]uint32{{1}, {2}},
		},
		"one tag, less dead code": {
			[]*profile.Load{keptLoad(t, 1, filter), keptLoad(t, 2, pruned), keptLoad(t, 3, pruned)},
			[][]uint32{{1}, {2, 3}},
		},
		"one tag, other lines": {
			[]*profile.Load{keptLoad(t, 1, filter), keptLoad(t, 2, moved)},
			[][]uint32{{1}, {2}},
		},
		"one tag, other subprograms": {
			[]*profile.Load{keptLoad(t, 1, filter, function("hash", 8)), keptLoad(t, 2, filter, function("mix", 8))},
			[][]uint32{{1}, {2}},
		},
		"missed code joins the only candidate": {
			[]*profile.Load{missedLoad(1, "filter"), keptLoad(t, 2, filter), missedLoad(3, "filter")},
			[][]uint32{{1, 2, 3}},
		},
		"missed code joins neither of two candidates": {
			[]*profile.Load{keptLoad(t, 1, filter), keptLoad(t, 2, pruned), missedLoad(3, "filter")},
			[][]uint32{{1}, {2}, {3}},
		},
		"all code missed": {
			[]*profile.Load{missedLoad(1, "filter"), missedLoad(2, "other"), missedLoad(3, "filter")},
			[][]uint32{{1, 3}, {2}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var got [][]uint32
			for _, program := range profile.JoinLoads(c.loads) {
				got = append(got, idsOf(program.Loads))
				for _, load := range program.Loads {
					if load.Program != program {
						t.Errorf("load %d points to another program than the one that lists it", load.ID)
					}
				}
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestTheSourceOfAnyLoadServesAll(t *testing.T) {
	first := keptLoad(t, 1, function("filter", 8))
	second := keptLoad(t, 2, function("filter", 8))
	source := inlining("hash")
	second.Source = source
	profile.JoinLoads([]*profile.Load{first, second})
	if first.Source != source {
		t.Errorf("the first load has the source %v", first.Source)
	}
}

func TestWithCode(t *testing.T) {
	kept := keptLoad(t, 2, function("filter", 8))
	loads := []*profile.Load{missedLoad(1, "filter"), kept}
	if got := profile.WithCode(loads); got != kept {
		t.Errorf("got %v, want the second load", got)
	}
	if got := profile.WithCode(loads[:1]); got != nil {
		t.Errorf("got %v from a load without code", got)
	}
}

func TestOwnersComeBeforeTheLoader(t *testing.T) {
	load := missedLoad(1, "filter")
	expect := func(want string) {
		t.Helper()
		if got := load.Owner(); got != want {
			t.Errorf("the owner is %q, want %q", got, want)
		}
	}
	expect("")
	load.Loader = &profile.Thread{Pid: 7, Tid: 8, Comm: "ip"}
	expect("ip(7)")
	load.Owners = []annex.Owner{{Pid: 9, Comm: "agent"}, {Pin: "/sys/fs/bpf/filter"}, {Pid: 9, Comm: "agent"}}
	expect("/sys/fs/bpf/filter, agent(9)")
}

func TestRunsWithInterruptsOff(t *testing.T) {
	for _, c := range []struct {
		kind, target string
		want         bool
	}{
		{"tracepoint", "sched:sched_switch", true},
		{"kprobe", "finish_task_switch.isra.0", true},
		{"perf_event", "", true},
		{"tracepoint", "sched:sched_process_exec", false},
		{"xdp", "eth0", false},
	} {
		load := missedLoad(1, "probe")
		load.Type = c.kind
		load.Attachments = []annex.Attachment{{Hook: c.kind, Target: c.target}}
		if got := load.RunsWithInterruptsOff(); got != c.want {
			t.Errorf("%s: got %v", load.Attach(), got)
		}
	}
}

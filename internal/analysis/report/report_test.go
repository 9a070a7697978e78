package report_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/analysis/report"
	"hotbee/internal/format/annex"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	_ "hotbee/internal/testkit" // seeds rapid
	"hotbee/internal/testkit/story"
	"hotbee/internal/view/sentence"
)

func profileOf(t *testing.T, s *story.Story) *profile.Profile {
	t.Helper()
	return s.Profile(t, replay.Query{Stacks: true, Threads: true, CPUs: true})
}

// agentStory has ten samples: four on a program's line 1, three in a helper that line 2 calls, one in the hook and two
// outside.
func agentStory() *story.Story {
	s := story.New()
	prog := &story.Program{ID: 1, Name: "filter", Addr: story.JITStart, Lines: []string{"hash();", "update();", "return;"}}
	s.Exec(7, 1, "agent")
	s.Map(7, 1, 0x1000, "/bin/agent", "main")
	s.Load(prog, 7, 2)
	s.Annex(&annex.Holders{ProgramID: 1, Attachments: []annex.Attachment{{Hook: "raw_tracepoint", Target: "sys_enter"}}})
	hook := s.Kernel("bpf_trace_run2")
	for _, stack := range slices.Concat(
		slices.Repeat([][]uint64{{prog.Line(1), hook, 0x1010}}, 4),
		slices.Repeat([][]uint64{{s.Kernel("memcpy"), s.Kernel("update"), prog.Line(3), hook, 0x1010}}, 3),
		[][]uint64{{hook, 0x1010}, {0x1010}, {s.Kernel("memcpy"), 0x1010}},
	) {
		s.Sample(7, 10, stack...)
	}
	return s
}

func describe(table report.Table) (rows []string) {
	for _, row := range table.Rows {
		rows = append(rows, fmt.Sprintf("%d/%d %s", row.Self.Count, row.Total.Count, strings.Join(row.Values, "|")))
	}
	return rows
}

func TestKeys(t *testing.T) {
	p := profileOf(t, agentStory())
	for _, c := range []struct {
		keys     string
		children bool
		filter   profile.Filter
		want     []string
	}{
		{keys: "sym", want: []string{"4/7 filter", "4/4 memcpy", "1/8 bpf_trace_run2", "1/10 main"}},
		{
			keys: "sym", children: true,
			want: []string{"1/10 main", "1/8 bpf_trace_run2", "4/7 filter", "4/4 memcpy", "0/3 update"},
		},
		{keys: "srcline", want: []string{"4/4 prog.c:1", "3/3 prog.c:2", "1/8 bpf_trace_run2", "1/10 main", "1/1 memcpy"}},
		{keys: "prog", children: true, want: []string{"7/7 filter", "2/2 [not BPF]", "1/1 [hook overhead]"}},
		{keys: "comm,pid,cpu", want: []string{"10/10 agent|7|0"}},
		{keys: "owner,attach", want: []string{
			"7/7 agent(7)|raw_tracepoint sys_enter", "2/2 [not BPF]|[not BPF]", "1/1 [hook overhead]|raw tracepoint",
		}},
		{
			keys: "sym,srcline", filter: profile.Filter{Programs: []string{"1"}},
			want: []string{"4/4 filter|prog.c:1", "3/3 memcpy|prog.c:2"},
		},
		{keys: "sym", children: true, filter: profile.Filter{Symbols: []string{"update"}}, want: []string{"0/3 update"}},
		{keys: "func", filter: profile.Filter{Symbols: []string{"filter"}}, want: []string{"7/7 filter"}},
		{keys: "dso", filter: profile.Filter{Pids: []int32{8}}},
	} {
		options := report.Options{Children: c.children, Filter: c.filter}
		for key := range strings.SplitSeq(c.keys, ",") {
			options.Keys = append(options.Keys, report.Key(key))
		}
		if diff := cmp.Diff(c.want, describe(tableOf(p, options))); diff != "" {
			t.Errorf("%+v:\n%s", options, diff)
		}
	}
}

func tableOf(p *profile.Profile, options report.Options) report.Table {
	return report.TableOf(p, p.MainEvent(), options)
}

func flatten(nodes []*report.Node, path string, into map[string]uint64) {
	for _, node := range nodes {
		into[path+node.Name] = node.Weight.Count
		flatten(node.Children, path+node.Name, into)
	}
}

// A branch must count exactly the stacks that start with its path, seen from the row, and appear if it is above the
// threshold.
func TestGraphsAgreeWithCountingPaths(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		stacks := rapid.SliceOfN(rapid.StringMatching("[abc]{1,6}"), 20, 20).Draw(rt, "stacks") // innermost first
		graph := report.GraphOptions{FromCallee: rapid.Bool().Draw(rt, "callee"), MinPercent: 10}
		s := story.New()
		for _, stack := range stacks {
			var addrs []uint64
			for _, name := range stack {
				addrs = append(addrs, s.Kernel(string(name)))
			}
			s.Sample(1, 1, addrs...)
		}
		options := report.Options{Keys: []report.Key{report.Symbol}, Children: true, Graph: &graph}
		for _, row := range tableOf(profileOf(t, s), options).Rows {
			want := map[string]uint64{}
			var total uint64
			for _, stack := range stacks {
				path := []byte(stack)
				if !graph.FromCallee {
					slices.Reverse(path)
				}
				if start := slices.Index(path, row.Values[0][0]); start >= 0 {
					total++
					for end := start + 1; end <= len(path); end++ {
						want[string(path[start:end])]++
					}
				}
			}
			for path, count := range want {
				if count < 2 {
					delete(want, path)
				}
			}
			got := map[string]uint64{}
			flatten(row.Graph, "", got)
			if !cmp.Equal(got, want) || row.Total.Count != total {
				rt.Fatalf("%s has a total of %d, want %d\n%s", row.Values[0], row.Total.Count, total, cmp.Diff(want, got))
			}
		}
	})
}

func TestNoNeedlessAdvice(t *testing.T) {
	if advice := report.Advice(cost.Main(profileOf(t, agentStory()))); len(advice) > 0 {
		t.Errorf("needless advice: %q", sentence.All(advice))
	}
}

func TestAdvice(t *testing.T) {
	lines := []string{"lock();", "work();", "unlock();", "return;"}
	for want, tell := range map[string]func(*story.Story){
		"never sampled: idle. A program runs in whichever task": func(s *story.Story) {
			s.Load(&story.Program{ID: 2, Name: "idle", Addr: story.JITStart + 0x100, Lines: lines}, 7, 3)
		},
		"100% of locked's time was spent with interrupts off, " +
			"in the code before bpf_spin_unlock (prog.c:3)": func(s *story.Story) {
			locked := &story.Program{ID: 2, Name: "locked", Addr: story.JITStart + 0x100, Lines: lines}
			s.Load(locked, 7, 3)
			s.Sample(7, 10, s.Kernel("bpf_spin_unlock"), locked.Line(4))
		},
		"(on_switch) mostly run with interrupts off, where cpu-clock cannot sample; " +
			"that time is among the 9.1%": func(s *story.Story) {
			s.Load(&story.Program{ID: 2, Name: "on_switch", Addr: story.JITStart + 0x100, Lines: lines}, 7, 3)
			onSwitch := annex.Attachment{Hook: "tracepoint", Target: "sched:sched_switch"}
			s.Annex(&annex.Holders{ProgramID: 2, Attachments: []annex.Attachment{onSwitch}})
			s.Sample(7, 10, s.Kernel("finish_task_switch.isra.0"))
		},
	} {
		s := agentStory()
		tell(s)
		p := profileOf(t, s)
		got := sentence.All(report.Advice(cost.Main(p)))
		if len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestInlinedFramesKeepTheirLines(t *testing.T) {
	p := profileOf(t, agentStory())
	for i := range p.Locations {
		if l := &p.Locations[i]; l.Source.Line == 1 {
			l.Inlined = []profile.InlinedCall{{Name: "hash", Caller: profile.SourceLine{File: "prog.c", Line: 9}}}
		}
	}
	options := report.Options{
		Keys:     []report.Key{report.Symbol, report.SourceLine},
		Children: true,
		Filter:   profile.Filter{Symbols: []string{"hash", "filter"}},
	}
	want := []string{"4/4 hash (inlined)|prog.c:1", "0/4 filter|prog.c:9", "0/3 filter|prog.c:2"}
	if diff := cmp.Diff(want, describe(tableOf(p.WithInlinedFrames(), options))); diff != "" {
		t.Error(diff)
	}
}

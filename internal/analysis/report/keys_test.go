package report_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"hotbee/internal/analysis/report"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/testkit/bpftest"
	"hotbee/internal/testkit/story"
)

func sample(s *story.Story, count int, stack ...uint64) {
	for range count {
		s.Sample(7, 10, stack...)
	}
}

func expectRows(t *testing.T, p *profile.Profile, options report.Options, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, describe(tableOf(p, options))); diff != "" {
		t.Errorf("%+v (-want +got):\n%s", options, diff)
	}
}

func TestFuncIsTheFunctionOfTheSource(t *testing.T) {
	line := func(number int, text string) bpftest.Line {
		return bpftest.Line{File: "prog.c", Number: number, Text: text, Native: "\x90\x90"}
	}
	// lookup is inlined into filter, and called by egress.
	filter := &story.Code{
		ID: 1, Addr: story.JITStart,
		Funcs:   []bpftest.Func{{Name: "filter", Lines: []bpftest.Line{line(10, "own"), line(1, "find();")}}},
		Inlined: map[string][]annex.InlinedCall{"find();": {{Name: "lookup", File: "prog.c", Line: 11}}},
	}
	egress := &story.Code{ID: 2, Addr: story.JITStart + 0x1000, Funcs: []bpftest.Func{
		{Name: "egress", Lines: []bpftest.Line{line(20, "lookup();")}},
		{Name: "lookup", Lines: []bpftest.Line{line(1, "find();")}},
	}}
	s := story.New()
	s.LoadCode(filter, 7, 2)
	s.LoadCode(egress, 7, 2)
	sample(s, 1, filter.At("own"))
	sample(s, 2, filter.At("find();"))
	sample(s, 4, s.Kernel("find"), filter.At("find();")+1)
	sample(s, 8, egress.At("find();"), egress.At("lookup();")+1)
	sample(s, 16, s.Kernel("find"))
	p := profileOf(t, s).WithInlinedFrames()

	expectRows(t, p, report.Options{Keys: []report.Key{"func"}}, "16/16 find", "14/14 lookup", "1/7 filter")
	expectRows(t, p, report.Options{Keys: []report.Key{"prog", "func"}, Children: true},
		"16/16 [not BPF]|find", "8/8 egress|lookup", "0/8 egress|egress", "1/7 filter|filter", "6/6 filter|lookup")
	expectRows(t, p, report.Options{Keys: []report.Key{"sym"}},
		"20/20 find", "8/8 lookup", "2/6 lookup (inlined)", "1/7 filter")
}

func TestPMUTellsAHybridCPUsCopiesApart(t *testing.T) {
	s := story.New()
	sample(s, 1, s.Kernel("idle"))
	sample(s, 3, s.Kernel("work"))
	p := profileOf(t, s)
	byPMU := report.Options{Keys: []report.Key{"pmu"}}
	expectRows(t, p, byPMU, "4/4 [unknown]")

	p.Events = []profile.Event{
		{Name: "cpu_atom/cycles/", Samples: 1, Period: story.Period},
		{Name: "cpu_core/cycles/", Samples: 3, Period: 3 * story.Period},
		{Name: "dummy", Dummy: true},
	}
	for i := range p.Samples {
		if p.Samples[i].Count == 3 {
			p.Samples[i].Event = 1
		}
	}
	expectRows(t, p, byPMU, "3/3 cpu_core", "1/1 cpu_atom")
	expectRows(t, p, report.Options{Keys: []report.Key{"sym"}}, "3/3 work", "1/1 idle")
	if tables := report.Tables(p, p.JoinedEvents(), byPMU); len(tables) != 1 || tables[0].Whole != 4*story.Period {
		t.Errorf("got %+v, want one table of all four samples", tables)
	}
}

func TestTwoOverloadsAreTwoRows(t *testing.T) {
	s := story.New()
	s.Add(&perfdata.Mmap{
		Origin: story.At(7, 1), Misc: perfdata.ModeUser, Pid: 7, Tid: 7, Start: 0x1000, Length: 0x300, Path: "/bin/app",
	})
	s.Annex(&annex.Symbols{Path: "/bin/app", Symbols: []annex.Symbol{
		{Start: 0, Size: 0x100, Name: "_Z4worki"},
		{Start: 0x100, Size: 0x100, Name: "_Z4workd"},
		{Start: 0x200, Size: 0x100, Name: "_Z4restv"},
	}})
	sample(s, 4, 0x1010)
	sample(s, 2, 0x1110)
	sample(s, 1, 0x1210)
	p := profileOf(t, s)
	for _, key := range []report.Key{"sym", "func", "srcline"} {
		expectRows(t, p, report.Options{Keys: []report.Key{key}}, "4/4 work(int)", "2/2 work(double)", "1/1 rest")
	}
	named := func(name string) report.Options {
		return report.Options{Keys: []report.Key{"sym"}, Filter: profile.Filter{Symbols: []string{name}}}
	}
	expectRows(t, p, named("work"), "4/4 work(int)", "2/2 work(double)")
	expectRows(t, p, named("work(double)"), "2/2 work(double)")
}

// withSchedulerTool adds to agentStory's 10 µs of samples two programs of tracer's, which no timer can sample.
// The kernel counted 20 µs and 10 µs for them.
func withSchedulerTool() *story.Story {
	s := agentStory()
	s.Annex(&annex.Start{SystemWide: true})
	for i, name := range []string{"on_switch", "on_wakeup"} {
		id := uint32(2 + i)
		s.Keep(&story.Program{ID: id, Name: name, Addr: story.JITStart + uint64(id)<<12, Lines: []string{"work();"}})
		s.Annex(&annex.Holders{
			ProgramID:   id,
			Owners:      []annex.Owner{{Pid: 9, Comm: "tracer", Tenant: annex.Tenant{Unit: "trace.service"}}},
			Attachments: []annex.Attachment{{Hook: "tracepoint", Target: "sched:sched_switch"}},
		})
	}
	s.Annex(&annex.RunStats{Start: 1, End: 100, Programs: []annex.ProgramRuns{
		{ID: 1, Runs: 700, Time: 7000}, {ID: 2, Runs: 200, Time: 20_000}, {ID: 3, Runs: 500, Time: 10_000},
	}})
	return s
}

func TestProgramsThatSamplesMissHaveCountedRows(t *testing.T) {
	p := profileOf(t, withSchedulerTool())
	for _, c := range []struct {
		options report.Options
		want    []string
		whole   uint64
	}{
		{
			report.Options{Keys: []report.Key{"owner"}},
			[]string{"tracer(9) 30000 in 700 runs", "agent(7) 7000", "[not BPF] 2000", "[hook overhead] 1000"}, 10_000,
		},
		{
			report.Options{Keys: []report.Key{"tenant"}},
			[]string{"trace.service 30000 in 700 runs", "agent 7000", "[not BPF] 2000", "[hook overhead] 1000"}, 10_000,
		},
		{
			report.Options{Keys: []report.Key{"prog"}, Children: true, MinPercent: 50},
			[]string{"on_switch 20000 in 200 runs", "on_wakeup 10000 in 500 runs", "filter 7000"}, 10_000,
		},
		{
			report.Options{
				Keys: []report.Key{"prog"}, Relative: true, Filter: profile.Filter{Programs: []string{"filter", "on_wakeup"}},
			},
			[]string{"on_wakeup 10000 in 500 runs", "filter 7000"}, 17_000,
		},
	} {
		table := tableOf(p, c.options)
		var got []string
		for _, row := range table.Rows {
			text := fmt.Sprint(row.Values[0], " ", row.Cost(row.Self).Period)
			if row.Counted != nil {
				text += fmt.Sprintf(" in %d runs", row.Counted.Runs)
			}
			got = append(got, text)
		}
		if !slices.Equal(got, c.want) || table.Whole != c.whole {
			t.Errorf("%+v: got %q of %d, want %q of %d", c.options, got, table.Whole, c.want, c.whole)
		}
	}
}

// The kernel counts by load, and cannot say in which thread, function or helper the time went.
func TestNoCountedRowsWhereCountsCannotBeSplit(t *testing.T) {
	p := profileOf(t, withSchedulerTool())
	for _, options := range []report.Options{
		{Keys: []report.Key{"prog", "comm"}},
		{Keys: []report.Key{"prog", "sym"}},
		{Keys: []report.Key{"prog", "helper"}},
		{Keys: []report.Key{"prog"}, Filter: profile.Filter{Pids: []int32{7}}},
		{Keys: []report.Key{"prog"}, Filter: profile.Filter{Symbols: []string{"memcpy"}}},
	} {
		table := tableOf(p, options)
		isCounted := func(row report.Row) bool { return row.Counted != nil }
		if len(table.Rows) == 0 || slices.ContainsFunc(table.Rows, isCounted) {
			t.Errorf("%+v: got %q", options, describe(table))
		}
	}
}

func TestEveryKeySharesOutAllSamples(t *testing.T) {
	p := profileOf(t, withSchedulerTool())
	for _, name := range report.KeyNames() {
		keys, err := report.Vocabulary{}.Parse(name)
		if err != nil || keys[0].Title() == "" {
			t.Fatalf("%s: %v", name, err)
		}
		var sum uint64
		for _, row := range tableOf(p, report.Options{Keys: keys}).Rows {
			sum += row.Self.Count
		}
		if sum != 10 {
			t.Errorf("the rows by %s have %d samples, want 10", name, sum)
		}
	}
}

func TestParseKey(t *testing.T) {
	for name, want := range map[string]report.Key{"symbol": "sym", "function": "func"} {
		if got, err := (report.Vocabulary{}).Parse(name); err != nil || got[0] != want {
			t.Errorf("%s: got %q and %v", name, got, err)
		}
	}
	for name, want := range map[string]string{"ownre": `did you mean "owner"`, "": "the keys are comm, pid"} {
		if _, err := (report.Vocabulary{}).Parse(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", name, err, want)
		}
	}
}

package tui

import (
	"path/filepath"
	"strings"
	"testing"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/testkit"
	"hotbee/internal/testkit/story"
	"hotbee/internal/view/term"
)

func browse(t *testing.T, p *profile.Profile, filter profile.Filter) user {
	return user{t, newReport(term.Style{Colour: true}, Recording{Name: "test.data", Profile: p, Filter: filter})}
}

func browseHost(t *testing.T) user { return browse(t, profileOf(t, hostStory()), profile.Filter{}) }

func TestReportGoesFromProgramsToInstructions(t *testing.T) {
	u := browseHost(t)
	u.sees("20 samples of cpu-clock, 80.00% in BPF programs",
		"> 50.00% 10.0 µs filter 1", "20.00% locker", "5.00% [hook overhead]",
		"Hottest lines of filter", "30.00% prog.c:1 hash();")
	u.press("enter").sees("programs › filter", "owned by agent(7)",
		"> 50.00% filter", "20.00% prog.c:2 update();", "20.00% in htab_update")
	u.press("end", "enter").sees("filter: 10 samples, 50.00% of the recording",
		"60.00% 60.00% 1 hash();", "> 40.00% 2 update();", "40.00% ↳ htab_update")
	u.press("tab").sees("> 60.00% hash();").seesNo("+0x0")
	u.press("enter").sees("60.00% 60.00% +0x0").press("enter").seesNo("+0x0")
	u.press("a").sees("60.00% +0x0", "> hash();").press("down", "a").seesNo("+0x0").sees("> hash();")
	u.press("t").sees("> 6 6 1 hash();").seesNo("60.00%")
	u.press("esc").sees("> prog.c:2").press("left", "left").sees("> filter", "locker")
}

func TestReportShowsLossesAndDeferredTime(t *testing.T) {
	u := browseHost(t).sees("Warning: 5 samples were lost", "Note 1 of 2: 100% of locker's time")
	u.press("w").sees("programs › notes", "Warning: 5 samples", "PMU").press("w").seesNo("› notes")
	u.press("enter").sees("Warning: 5 samples").seesNo("locker's")
	u.press("esc", "down", "enter").sees("20.00% prog.c:2 [deferred]", "Note: 100% of locker's time")
	u.press("end", "enter").sees("> 100.00% |", "not of the unlock", "Warning: 5 samples")
}

func TestCallersAndCallees(t *testing.T) {
	u := browseHost(t)
	u.press("c").sees("callers of filter", "50.00% with its callees, 30.00% without",
		"50.00% bpf_trace_run2", "45.00% ├ main", "5.00% └ evil")
	u.press("-").seesNo("main").press("enter").sees("bpf_trace_run2")
	u.press("+", "down", "C").sees("callees of bpf_trace_run2",
		"85.00% bpf_trace_run2", "20.00% locker", "20.00% htab_update")
}

func TestAllFunctions(t *testing.T) {
	u := browseHost(t)
	u.press("tab").sees("> 50.00% 30.00% filter", "20.00% 20.00% bpf_spin_unlock [deferred]", "85.00% 15.00% agent main")
	u.press("enter").sees("> 60.00% hash();").press("esc")
	u.press("/", "HTAB").sees("> htab_update", "1 row").seesNo("agent")
	u.press("enter", "enter").sees("callers of htab_update", "20.00% filter")
	u.press("esc", "esc").sees("> htab_update", "agent main")
	u.press("/", "quux").sees("Nothing matches").press("esc", "o").sees("Total↓", "> 85.00%")
	u.press("tab").sees("Program ID")
}

func TestSearchInSourceMovesAmongMatches(t *testing.T) {
	u := browseHost(t).press("enter", "enter", "/", "update", "enter").sees("> update();", "hash();")
	u.press("n").sees("> htab_update").press("n").sees("> update();").press("N").sees("> htab_update")
	u.press("/", "quux", "enter", "n").sees("nothing matches quux")
}

func TestFilterHoldsOnEveryPage(t *testing.T) {
	u := browse(t, profileOf(t, hostStory()), profile.Filter{Pids: []int32{7}})
	u.sees("> 45.00% filter").seesNo("10.00% brief")
	u.press("enter", "enter").sees("filter: 9 samples", "55.56% hash();").press("c").sees("45.00% main").seesNo("evil")
}

func TestRecordingWithoutBPFOpensOnFunctions(t *testing.T) {
	s := story.New()
	s.Exec(7, 1, "agent")
	s.Map(7, 1, 0x1000, "/bin/agent", "main")
	s.Sample(7, 10, s.Kernel("memcpy"), 0x1010)
	u := browse(t, profileOf(t, s), profile.Filter{})
	u.sees("none in a BPF program", "> 100.00% 100.00% memcpy").seesNo("Tab")
	u.press("enter").sees("callers of memcpy", "100.00% main")

	s.Attr.SampleType &^= perfdata.SampleCallchain
	s.Records = nil
	s.Sample(7, 10, 0x1010)
	browse(t, profileOf(t, s), profile.Filter{}).press("c").sees("has no stacks")
}

func TestNextEvent(t *testing.T) {
	p := profileOf(t, hostStory())
	browse(t, p, profile.Filter{}).press("e").sees("20 samples of cpu-clock").seesNo("e event")
	fault := p.Samples[0]
	fault.Event = 2
	fault.Count = 3
	fault.Period = 3
	p.Events = append(p.Events, profile.Event{Name: "dummy"}, profile.Event{Name: "faults", Samples: 3, Period: 3})
	p.Samples = append(p.Samples, fault)
	u := browse(t, p, profile.Filter{})
	u.press("enter", "e").sees("3 samples of faults", "> 100.00%")
	u.press("e").sees("20 samples of cpu-clock")
}

func TestOtherPeoplesRecordings(t *testing.T) {
	manifest := testkit.ReadFile(t, filepath.Join(testkit.Corpus(t), "MANIFEST.tsv"))
	browsed := 0
	for line := range strings.Lines(string(manifest)) {
		name, _, _ := strings.Cut(line, "\t")
		r, err := replay.Open(filepath.Join(testkit.Corpus(t), name), replay.Options{})
		if err != nil {
			continue // the heading, or a file that is damaged on purpose
		}
		defer r.Close()
		p, err := r.Profile(replay.Query{Stacks: true})
		if err != nil || p.MainEvent().Samples == 0 {
			continue
		}
		u := user{t, newReport(term.Style{}, Recording{Name: name, Profile: p, Files: annotate.Disk{Open: r.Binary}})}
		u.sees(term.Count(p.MainEvent().Samples)+" sample", "> %")
		const tour = "enter enter a tab left left c + end left down C left end enter left tab o enter left e enter w"
		for _, key := range strings.Fields(tour) {
			u.press(key).sees(name[:min(len(name), 8)])
		}
		browsed++
	}
	if browsed < 10 {
		t.Errorf("only %d recordings had samples", browsed)
	}
}

func TestHelp(t *testing.T) {
	browseHost(t).press("?").sees("› help", "callers").press("end").sees("[deferred]").press("?").sees("> filter")
}

func TestExactCountsAreNotCalledSamples(t *testing.T) {
	p := profileOf(t, hostStory())
	p.Events[0].Name = annex.InstructionEvent
	p.Events[0].IsTime = false
	u := browse(t, p, profile.Filter{})
	u.sees("20,000 BPF instructions", "Instructions Program", "> 50.00% 10,000 filter")
	u.press("enter").sees("filter: 10,000 BPF instructions, 50.00%")
	u.press("end", "enter", "t").sees("filter: 10,000 BPF instructions", "6,000 6,000 1 hash();")
}

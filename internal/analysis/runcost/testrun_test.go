package runcost_test

import (
	"slices"
	"strings"
	"testing"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/analysis/runcost"
	"hotbee/internal/format/annex"
	"hotbee/internal/profile"
	"hotbee/internal/testkit/story"
)

// The empty program reads as clock, and takes harness with all that is around it.
const (
	clock   = 20
	harness = 35
)

// drive adds a test run with a round for each of the times per run. Each round has 1,000 runs and so much work.
func (s *scene) drive(run *annex.TestRun, code *story.Code, units int, times ...uint64) {
	s.start = interval
	run.ProgramID = code.ID
	for _, time := range times {
		s.work(code, units)
		s.start += interval
		run.Rounds = append(run.Rounds, annex.Round{
			End:        s.start,
			Program:    annex.Timing{Runs: 1000, Time: 1000 * (time + clock)},
			Empty:      annex.Timing{Runs: 500, Time: 500 * clock},
			EmptyCalls: 500 * harness,
		})
	}
	s.Annex(run)
}

func summarize(t *testing.T, version runcost.Version) *runcost.TestRun {
	t.Helper()
	result, err := runcost.Summarize(version)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func kindsOf(notices []profile.Notice) (kinds []profile.NoticeKind) {
	for _, notice := range notices {
		kinds = append(kinds, notice.Kind)
	}
	return kinds
}

func TestATestRunIsTimedAndSamplesShareItOut(t *testing.T) {
	filter := newProgram(1, "filter")
	s := newScene(filter)
	s.drive(&annex.TestRun{Verdicts: []annex.Verdict{
		{Name: "XDP_PASS", Runs: 7500, Timed: annex.Timing{Runs: 10, Time: 10 * (90 + clock)}},
		{Name: "XDP_DROP", Runs: 2500},
	}}, filter, 3, 80, 80, 80, 80)
	result := summarize(t, s.versions(t)[0])
	expectShares(t, result.Program, 80)
	expectNear(t, "the harness", result.Harness, harness)
	expectNear(t, "the clock", result.Clock, clock)
	want := []runcost.Verdict{
		{Name: "XDP_PASS", Runs: 7500, Percent: 75, Time: 90, IsTimed: true},
		{Name: "XDP_DROP", Runs: 2500, Percent: 25},
	}
	if !slices.Equal(result.Verdicts, want) {
		t.Errorf("got %+v, want %+v", result.Verdicts, want)
	}
	if result.Program.Basis != cost.Timed || result.Program.Runs != 10_000 || len(result.Notes) > 0 {
		t.Errorf("got %+v with the notes %v", result.Program, result.Notes)
	}
}

func TestATestRunIncludesItsTailCalls(t *testing.T) {
	entry := newProgram(1, "entry")
	target := newProgram(2, "target")
	s := newScene(entry, target)
	s.sample(30, target.At("parse();"))
	s.drive(&annex.TestRun{TailCallIDs: []uint32{2, 99}}, entry, 1, 80)
	p := summarize(t, s.versions(t)[0]).Program
	expectNear(t, "the program", p.Value, 80)
	expectNear(t, "the target", p.Own(&p.Breakdown.Written.Find("target", nil).Part).Value, 80*30/40)
	if p.Name != "entry" || len(p.Loads) != 2 {
		t.Errorf("%s has %d loads", p.Name, len(p.Loads))
	}
}

func TestVersionsOfTheSameCodeStayApart(t *testing.T) {
	first := newProgram(1, "filter")
	second := newProgram(2, "filter")
	s := newScene(first, second)
	s.drive(&annex.TestRun{Name: "old.c"}, first, 1, 80, 80)
	s.drive(&annex.TestRun{}, second, 2, 50, 50)
	versions := s.versions(t)
	if len(versions) != 2 || versions[0].Name != "old.c" || versions[1].Name != "test.data#2" {
		t.Fatalf("got %+v", versions)
	}
	for i, want := range []struct{ time, samples float64 }{{80, 20}, {50, 40}} {
		p := summarize(t, versions[i]).Program
		expectShares(t, p, want.time)
		expectNear(t, "the samples", float64(p.Weight.Count), want.samples)
	}
}

func TestNotesOnATestRun(t *testing.T) {
	for _, c := range []struct {
		units int
		times []uint64
		want  profile.NoticeKind
	}{
		{2, []uint64{80, 80, 80, 80}, profile.FewSamples},
		{3, []uint64{40, 120, 40, 120}, profile.UnsteadyTiming},
	} {
		filter := newProgram(1, "filter")
		s := newScene(filter)
		s.drive(&annex.TestRun{}, filter, c.units, c.times...)
		if got := kindsOf(summarize(t, s.versions(t)[0]).Notes); !slices.Equal(got, []profile.NoticeKind{c.want}) {
			t.Errorf("got %v, want %s", got, c.want)
		}
	}
}

func TestATestRunMentionsOnlyALargeLoss(t *testing.T) {
	for lost, want := range map[uint64]bool{2: false, 20: true} {
		filter := newProgram(1, "filter")
		s := newScene(filter)
		s.drive(&annex.TestRun{}, filter, 10, 80)
		s.Annex(&annex.Loss{Samples: lost})
		if got := kindsOf(s.versions(t)[0].Warnings()); slices.Contains(got, profile.LostInTestRun) != want {
			t.Errorf("with %d lost beside 100, got %v", lost, got)
		}
	}
}

func TestATestRunWithoutItsProgram(t *testing.T) {
	s := newScene()
	s.Annex(&annex.TestRun{ProgramID: 9})
	_, err := runcost.Summarize(s.versions(t)[0])
	if err == nil || !strings.Contains(err.Error(), "lacks the program that was run") {
		t.Errorf("got %v", err)
	}
}

package diff

import (
	"math"
	"slices"
	"strings"
	"testing"

	"hotbee/internal/analysis/runcost"
	"hotbee/internal/format/annex"
	"hotbee/internal/profile"
)

const (
	testIntervals = 24
	intervalTime  = 100_000_000
	samplePeriod  = 25_000
)

// recorded is a program that is kept busy throughout, with functions that cost so many nanoseconds per run.
func recorded(name string, costs map[string]float64) runcost.Version {
	program := &profile.Program{ID: 7, Name: name, Type: "xdp", ByWorkload: true}
	p := &profile.Profile{
		Programs: []*profile.Program{program}, BucketWidth: intervalTime, End: testIntervals * intervalTime,
		Events: []profile.Event{{Name: "cpu-clock", IsTime: true, HasStacks: true, Samples: testIntervals * intervalTime / samplePeriod, Period: testIntervals * intervalTime}},
	}
	v, whole := runcost.Version{Name: name + ".data", Profile: p}, 0.0
	for _, cost := range costs {
		whole += cost
	}
	for function, cost := range costs {
		stack := []profile.LocationID{profile.LocationID(len(p.Locations))}
		p.Locations = append(p.Locations, profile.Location{Function: &profile.Function{Name: function, Program: program, Object: &profile.Object{Kind: profile.KindBPF}}})
		for bucket := range int32(testIntervals) {
			count := uint64(math.Round(intervalTime * cost / whole / samplePeriod))
			p.Samples = append(p.Samples, profile.Sample{Stack: stack, Count: count, Period: count * samplePeriod, Bucket: bucket})
		}
	}
	for i := range uint64(testIntervals) {
		runs := annex.ProgramRuns{ID: 7, Runs: uint64(intervalTime / whole), Time: intervalTime}
		v.Stats = append(v.Stats, &annex.RunStats{Start: i * intervalTime, End: (i + 1) * intervalTime, Programs: []annex.ProgramRuns{runs}})
	}
	return v
}

func original() runcost.Version {
	return recorded("split", map[string]float64{"heavy": 600, "medium": 300, "light": 100})
}

func faster() runcost.Version {
	return recorded("split", map[string]float64{"heavy": 300, "medium": 300, "light": 100})
}

func compare(t *testing.T, versions ...runcost.Version) *Result {
	t.Helper()
	r, err := Compare(versions, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func wantChange(t *testing.T, r *Result, function string, percent float64, significant bool) {
	t.Helper()
	functions := r.Programs[0].Functions
	c := functions[slices.IndexFunc(functions, func(f *Function) bool { return f.Name == function })].Changes[0]
	if math.Abs(c.Percent-percent) > 0.5 || c.Significant != significant {
		t.Errorf("%s: got %+v, want %v%% and significant %v", function, c, percent, significant)
	}
}

func hasNote(r *Result, text string) bool {
	return slices.ContainsFunc(r.Notes, func(note string) bool { return strings.Contains(note, text) })
}

func TestRunCountsKeepAnUntouchedFunctionUntouched(t *testing.T) {
	r := compare(t, original(), faster())
	wantChange(t, r, "heavy", -50, true)
	wantChange(t, r, "medium", 0, false)
	if r.AssumesEqualWork() || len(r.Notes) > 0 || len(r.Regressions(0)) > 0 {
		t.Errorf("notes %q, regressions %v", r.Notes, r.Regressions(0))
	}
	if r = compare(t, faster(), original()); len(r.Regressions(40)) != 1 || len(r.Regressions(45)) != 0 {
		t.Errorf("the program changed by %+v", r.Programs[0].Changes[0])
	}
}

func TestWithoutCountsEqualWorkIsAssumed(t *testing.T) {
	uncounted := faster()
	uncounted.Stats = nil
	r := compare(t, original(), uncounted)
	if wantChange(t, r, "medium", 42.9, true); !r.AssumesEqualWork() || !hasNote(r, "equal work is assumed") {
		t.Errorf("notes: %q", r.Notes)
	}
}

func TestSamplesWithoutCountsAreLeftOut(t *testing.T) {
	lostItsLast := original()
	lostItsLast.Stats = lostItsLast.Stats[:testIntervals/2]
	wantChange(t, compare(t, original(), lostItsLast), "heavy", 0, false)
}

func TestNamesakesElsewhereOnTheHostAreNotCounted(t *testing.T) {
	crowded := original()
	crowded.Profile.Programs = append(crowded.Profile.Programs, &profile.Program{ID: 8, Name: "split", Type: "xdp"})
	for _, stats := range crowded.Stats {
		stats.Programs = append(stats.Programs, annex.ProgramRuns{ID: 8, Runs: 50_000, Time: intervalTime})
	}
	wantChange(t, compare(t, original(), crowded), "heavy", 0, false)
}

func TestDriftWidensTheInterval(t *testing.T) {
	drifting := original()
	for _, stats := range drifting.Stats[testIntervals/2:] {
		stats.Programs[0].Runs = stats.Programs[0].Runs * 4 / 5
	}
	wantChange(t, compare(t, original(), drifting), "heavy", 11.1, false)
}

func TestAFunctionBetraysARegressionThatDriftHides(t *testing.T) {
	slower := recorded("split", map[string]float64{"heavy": 600, "medium": 300, "light": 200})
	for i, stats := range slower.Stats {
		stats.Programs[0].Runs = stats.Programs[0].Runs * uint64(95+10*(2*i/testIntervals)) / 100
	}
	r := compare(t, original(), slower)
	if p := r.Programs[0]; p.Changes[0].Low > 0 || len(r.Regressions(5)) != 1 || !slices.Equal(p.Causes[0], []string{"light"}) {
		t.Errorf("the program changed by %+v because of %v", p.Changes[0], p.Causes)
	}
}

func TestDisagreementIsFlagged(t *testing.T) {
	for factor, want := range map[uint64]runcost.Basis{2: runcost.Sampled, 100: runcost.Counted} {
		elsewhere := original()
		for _, stats := range elsewhere.Stats {
			stats.Programs[0].Runs, stats.Programs[0].Time = factor*stats.Programs[0].Runs, factor*intervalTime
		}
		r := compare(t, original(), elsewhere)
		if m := r.Programs[0].Measured; m[0].Disagrees || !m[1].Disagrees || m[0].Basis != want || m[1].Basis != want || !hasNote(r, "disagree") {
			t.Errorf("with %d times the runs: %+v, notes %q", factor, m[1], r.Notes)
		}
	}
}

func TestFunctionsComeAndGo(t *testing.T) {
	r := compare(t, original(), recorded("split", map[string]float64{"heavy": 600, "medium": 300, "extra": 100}))
	wantChange(t, r, "light", -100, true)
	for _, f := range r.Programs[0].Functions {
		if f.Name == "extra" && (f.Costs[0] != nil || !f.Changes[0].Significant || math.Abs(f.Changes[0].Delta-100) > 1) {
			t.Errorf("the new function changed by %+v", f.Changes[0])
		}
	}
}

func TestIncomparableRecordings(t *testing.T) {
	faults := original()
	faults.Profile.Events[0].Name, faults.Profile.Events[0].IsTime = "page-faults", false
	for want, other := range map[string]runcost.Version{
		"samples cpu-clock and split.data samples page-faults":                     faults,
		"no BPF program in common: split.data has split, and other.data has other": recorded("other", map[string]float64{"other": 1}),
	} {
		if _, err := Compare([]runcost.Version{original(), other}, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

package diff

import (
	"math"
	"slices"
	"strings"
	"testing"

	"hotbee/internal/analysis/cost"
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
func recorded(name string, costs map[string]float64) *profile.Profile {
	const length = testIntervals * intervalTime
	load := newLoad(7, name)
	load.ByWorkload = true
	event := profile.Event{
		Name: "cpu-clock", IsTime: true, HasStacks: true, Samples: length / samplePeriod, Period: length,
	}
	p := &profile.Profile{
		Loads: []*profile.Load{load}, Events: []profile.Event{event},
		BucketWidth: intervalTime, End: length, Counted: profile.Span{End: length},
	}
	whole := 0.0
	for _, perRun := range costs {
		whole += perRun
	}
	for name, perRun := range costs {
		stack := []profile.LocationID{profile.LocationID(len(p.Locations))}
		function := &profile.Function{Name: name, Load: load, Object: &profile.Object{Kind: profile.KindBPF}}
		p.Locations = append(p.Locations, profile.Location{Function: function})
		for bucket := range int32(testIntervals) {
			count := uint64(math.Round(intervalTime * perRun / whole / samplePeriod))
			sample := profile.Sample{Stack: stack, Count: count, Period: count * samplePeriod, Bucket: bucket}
			p.Samples = append(p.Samples, sample)
		}
	}
	countRuns(load, uint64(intervalTime/whole))
	return p
}

func newLoad(id uint32, name string) *profile.Load {
	load := profile.NewLoad(id)
	load.Name = name
	load.Type = "xdp"
	return load
}

func countRuns(load *profile.Load, eachInterval uint64) {
	for i := range uint64(testIntervals) {
		load.Counts = append(load.Counts, profile.RunCount{
			Span:   profile.Span{Start: i * intervalTime, End: (i + 1) * intervalTime},
			Timing: annex.Timing{Runs: eachInterval, Time: intervalTime},
		})
	}
}

func versionsOf(profiles ...*profile.Profile) (versions []runcost.Version) {
	for _, p := range profiles {
		versions = append(versions, runcost.VersionsOf(p.Loads[0].Name+".data", p)...)
	}
	return versions
}

func original() *profile.Profile {
	return recorded("split", map[string]float64{"heavy": 600, "medium": 300, "light": 100})
}

func faster() *profile.Profile {
	return recorded("split", map[string]float64{"heavy": 300, "medium": 300, "light": 100})
}

func compare(t *testing.T, profiles ...*profile.Profile) *Result {
	t.Helper()
	r, err := Compare(versionsOf(profiles...), Options{})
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

func hasNote(r *Result, kind profile.NoticeKind) bool {
	return slices.ContainsFunc(r.Notes, func(note profile.Notice) bool { return note.Kind == kind })
}

func TestRunCountsKeepAnUntouchedFunctionUntouched(t *testing.T) {
	r := compare(t, original(), faster())
	wantChange(t, r, "heavy", -50, true)
	wantChange(t, r, "medium", 0, false)
	if r.AssumesEqualWork() || len(r.Notes) > 0 || len(r.Regressions(0)) > 0 {
		t.Errorf("notes %v, regressions %v", r.Notes, r.Regressions(0))
	}
	r = compare(t, faster(), original())
	if len(r.Regressions(40)) != 1 || len(r.Regressions(45)) != 0 {
		t.Errorf("the program changed by %+v", r.Programs[0].Changes[0])
	}
}

func TestWithoutCountsEqualWorkIsAssumed(t *testing.T) {
	uncounted := faster()
	uncounted.Counted = profile.Span{}
	uncounted.Loads[0].Counts = nil
	r := compare(t, original(), uncounted)
	wantChange(t, r, "medium", 42.9, true)
	if !r.AssumesEqualWork() || !hasNote(r, profile.NoRunCounts) {
		t.Errorf("notes: %v", r.Notes)
	}
}

func TestSamplesWithoutCountsAreLeftOut(t *testing.T) {
	lostItsLast := original()
	lostItsLast.Loads[0].Counts = lostItsLast.Loads[0].Counts[:testIntervals/2]
	wantChange(t, compare(t, original(), lostItsLast), "heavy", 0, false)
}

func TestNamesakesElsewhereOnTheHostAreNotCounted(t *testing.T) {
	crowded := original()
	namesake := newLoad(8, "split")
	countRuns(namesake, 50_000)
	crowded.Loads = append(crowded.Loads, namesake)
	wantChange(t, compare(t, original(), crowded), "heavy", 0, false)
}

func TestDriftWidensTheInterval(t *testing.T) {
	drifting := original()
	for i := testIntervals / 2; i < testIntervals; i++ {
		count := &drifting.Loads[0].Counts[i]
		count.Runs = count.Runs * 4 / 5
	}
	wantChange(t, compare(t, original(), drifting), "heavy", 11.1, false)
}

func TestAFunctionBetraysARegressionThatDriftHides(t *testing.T) {
	slower := recorded("split", map[string]float64{"heavy": 600, "medium": 300, "light": 200})
	for i := range testIntervals {
		count := &slower.Loads[0].Counts[i]
		count.Runs = count.Runs * uint64(95+10*(2*i/testIntervals)) / 100
	}
	r := compare(t, original(), slower)
	p := r.Programs[0]
	if p.Changes[0].Low > 0 || len(r.Regressions(5)) != 1 || !slices.Equal(p.Causes[0], []string{"light"}) {
		t.Errorf("the program changed by %+v because of %v", p.Changes[0], p.Causes)
	}
}

func TestDisagreementIsFlagged(t *testing.T) {
	for _, c := range []struct {
		factor uint64
		basis  cost.Basis
		note   profile.NoticeKind
	}{
		{2, cost.Sampled, profile.CountsDisagree},
		{100, cost.Counted, profile.CostIsCounted},
	} {
		elsewhere := original()
		for i := range testIntervals {
			count := &elsewhere.Loads[0].Counts[i]
			count.Runs *= c.factor
			count.Time *= c.factor
		}
		r := compare(t, original(), elsewhere)
		before, after := r.Programs[0].Measured[0], r.Programs[0].Measured[1]
		if before.Disagrees || !after.Disagrees || before.Basis != c.basis || after.Basis != c.basis || !hasNote(r, c.note) {
			t.Errorf("with %d times the runs: %+v, notes %v", c.factor, after, r.Notes)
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
	faults.Events[0].Name = "page-faults"
	faults.Events[0].IsTime = false
	other := recorded("other", map[string]float64{"other": 1})
	for want, later := range map[string]*profile.Profile{
		"samples cpu-clock and split.data samples page-faults":                     faults,
		"no BPF program in common: split.data has split, and other.data has other": other,
	} {
		if _, err := Compare(versionsOf(original(), later), Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

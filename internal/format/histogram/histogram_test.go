package histogram

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	_ "hotbee/internal/testkit" // seeds rapid
)

func summarise(values []uint64) (s Summary) {
	for _, v := range values {
		s.Merge(Summary{Measured: 1, Total: v, Sum: v, Min: v, Max: v, Buckets: map[int]uint64{Bucket(v): 1}})
	}
	return s
}

var counts = rapid.SliceOfN(rapid.OneOf(rapid.Uint64Max(2000), rapid.Uint64Max(1<<50)), 1, 200)

func TestPercentilesAreExactBelow1024AndWithinTwoPercentAbove(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values, percent := counts.Draw(t, "values"), rapid.IntRange(1, 100).Draw(t, "percent")
		s := summarise(values)
		slices.Sort(values)
		want, got := values[(percent*len(values)+99)/100-1], s.Percentile(float64(percent))
		if want < 1024 && got != want || math.Abs(float64(got)-float64(want)) > 0.016*float64(want) {
			t.Fatalf("got %d, want %d", got, want)
		}
	})
}

func TestBucketsHoldTheirValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.Uint64().Draw(t, "value")
		if low, high := Bounds(Bucket(value)); value < low || value > high || Bucket(low) != Bucket(high) {
			t.Fatalf("its bucket is %d to %d", low, high)
		}
	})
}

func TestBarsCountTheValuesInTheirRange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := counts.Draw(t, "values")
		s := summarise(values)
		var all uint64
		for _, bar := range s.Bars() {
			inside := slices.DeleteFunc(slices.Clone(values), func(v uint64) bool { return v < bar.Low || v > bar.High })
			all += bar.Calls
			if bar.Calls != uint64(len(inside)) {
				t.Fatalf("%+v holds %v", bar, inside)
			}
		}
		if all != s.Measured {
			t.Fatalf("the bars have %d of %d calls", all, s.Measured)
		}
	})
}

func TestSinceLeavesTheLaterCalls(t *testing.T) {
	all := summarise([]uint64{1, 900, 7, 5, 6})
	later := all.Since(summarise([]uint64{1, 900}))
	if later.Measured != 3 || later.Total != 18 || later.Min != 5 || later.Percentile(50) != 6 || later.Max != 7 {
		t.Errorf("got %+v", later)
	}
}

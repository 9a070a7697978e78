package estimate

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

const testSlices = 20

// wander is a machine's speed over the slices: it keeps a part of its last deviation.
func wander(random *rand.Rand, memory, spread float64) []float64 {
	speeds := make([]float64, testSlices)
	deviation := random.NormFloat64()
	for i := range speeds {
		deviation = memory*deviation + math.Sqrt(1-memory*memory)*random.NormFloat64()
		speeds[i] = 1 + spread*deviation
	}
	return speeds
}

func measure(random *rand.Rand, cost float64, speeds []float64) Estimate {
	var amounts []float64
	for _, speed := range speeds {
		amounts = append(amounts, cost*speed*(1+0.005*random.NormFloat64()))
	}
	return Ratio(amounts, slices.Repeat([]float64{1}, len(speeds)))
}

func TestIntervalsCoverTheTruthThoughTheMachineDrifts(t *testing.T) {
	const trials = 2000
	random := rand.New(rand.NewPCG(1, 2))
	// Twenty slices that follow each other closely tell too little of their drift for the full 99%.
	for memory, allowed := range map[float64]float64{0: 0.015, 0.5: 0.025, 0.8: 0.07} {
		missed := 0.0
		for range trials {
			c := Compare(measure(random, 100, wander(random, memory, 0.1)), measure(random, 150, wander(random, memory, 0.1)))
			if c.Low > 50 || c.High < 50 {
				missed++
			}
			if c.Significant != (c.Low > 0 || c.High < 0) && !math.IsNaN(c.Low) {
				t.Fatalf("the verdict and the interval disagree: %+v", c)
			}
		}
		if missed/trials > allowed {
			t.Errorf("with a correlation of %v, %v of %d intervals miss", memory, missed, trials)
		}
	}
}

func TestInterleavingCancelsSharedDrift(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	speeds := wander(random, 0.8, 0.2)
	before, after := measure(random, 100, speeds), measure(random, 103, speeds)
	if c := CompareInterleaved(before, after); !c.Exceeds(2) || c.Exceeds(4) || c.Low > 3 || c.High < 3 {
		t.Errorf("interleaved: %+v", c)
	}
	if c := Compare(before, after); c.Significant {
		t.Errorf("one after the other: %+v", c)
	}
}

func TestCostsNearZero(t *testing.T) {
	if c := Compare(Estimate{}, Estimate{Value: 10, CountingError: 1}); !c.Exceeds(5) || !math.IsNaN(c.Percent) {
		t.Errorf("from nothing: %+v", c)
	}
	one := Estimate{Value: 1, CountingError: 1}
	three := Estimate{Value: 3, CountingError: 1.7}
	if c := Compare(one, three); c.Significant || !math.IsNaN(c.Low) {
		t.Errorf("from one sample to three: %+v", c)
	}
}

func TestStudentQuantile(t *testing.T) {
	for freedom, want := range map[int]float64{2: 9.925, 8: 3.355, 11: 3.106, 19: 2.861, 120: 2.617} {
		if got := studentQuantile(freedom); math.Abs(got-want) > 0.002 {
			t.Errorf("%d degrees of freedom: got %v, want %v", freedom, got, want)
		}
	}
}

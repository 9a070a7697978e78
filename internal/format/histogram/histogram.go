// Package histogram summarises any number of counts in bounded room. Its buckets are those that
// capture/percall fills in the kernel: one for each value below 1024, and then 32 for each power of two.
package histogram

import (
	"maps"
	"math"
	"math/bits"
	"slices"
)

const exactBits, stepBits = 10, 5

// Bucket returns the bucket of a value.
func Bucket(value uint64) int {
	if value < 1<<exactBits {
		return int(value)
	}
	power := bits.Len64(value) - 1
	return 1<<exactBits + (power-exactBits)<<stepBits + int(value>>(power-stepBits)&(1<<stepBits-1))
}

// Bounds returns the lowest and the highest value of a bucket.
func Bounds(bucket int) (low, high uint64) {
	if bucket < 1<<exactBits {
		return uint64(bucket), uint64(bucket)
	}
	above := bucket - 1<<exactBits
	shift := exactBits - stepBits + above>>stepBits
	low = uint64(1<<stepBits+above&(1<<stepBits-1)) << shift
	return low, low + (1<<shift - 1)
}

// Summary is one counter over many calls. Its zero value has none.
type Summary struct {
	Measured uint64 // the number of calls
	Scaled   uint64 // those whose count is an estimate, since the counter was multiplexed
	Total    uint64 // counts what a recursive call did once, where Sum counts it for its callers too
	Sum      uint64
	Min, Max uint64
	Buckets  map[int]uint64
}

// AddBucket adds calls to a bucket, and to nothing else.
func (s *Summary) AddBucket(bucket int, calls uint64) {
	if s.Buckets == nil {
		s.Buckets = map[int]uint64{}
	}
	s.Buckets[bucket] += calls
}

// Merge adds other calls.
func (s *Summary) Merge(other Summary) {
	if other.Measured == 0 {
		return
	}
	if s.Measured == 0 || other.Min < s.Min {
		s.Min = other.Min
	}
	s.Max = max(s.Max, other.Max)
	s.Measured += other.Measured
	s.Scaled += other.Scaled
	s.Total += other.Total
	s.Sum += other.Sum
	for bucket, calls := range other.Buckets {
		s.AddBucket(bucket, calls)
	}
}

// Since returns the calls that came after an earlier state. Its Min and Max are as exact as percentiles.
func (s *Summary) Since(earlier Summary) Summary {
	later := Summary{
		Measured: s.Measured - earlier.Measured, Scaled: s.Scaled - earlier.Scaled,
		Total: s.Total - earlier.Total, Sum: s.Sum - earlier.Sum, Min: s.Min, Max: s.Max,
	}
	for bucket, calls := range s.Buckets {
		if before := earlier.Buckets[bucket]; calls > before {
			later.AddBucket(bucket, calls-before)
		}
	}
	later.Min, later.Max = later.Percentile(0), later.Percentile(100)
	return later
}

// Mean is the average count of a call.
func (s *Summary) Mean() float64 { return float64(s.Sum) / float64(max(s.Measured, 1)) }

// InBuckets is the number of calls that percentiles are taken from.
func (s *Summary) InBuckets() (calls uint64) {
	for _, n := range s.Buckets {
		calls += n
	}
	return calls
}

// Percentile returns the smallest count that this percentage of calls does not exceed:
// exactly below 1024, and within 1.6% above.
func (s *Summary) Percentile(percent float64) uint64 {
	rank := uint64(math.Ceil(percent * float64(s.InBuckets()) / 100))
	var seen uint64
	for _, bucket := range slices.Sorted(maps.Keys(s.Buckets)) {
		seen += s.Buckets[bucket]
		if seen >= rank {
			low, high := Bounds(bucket)
			return min(max(low+(high-low)/2, s.Min), s.Max)
		}
	}
	return s.Max
}

// Bar is the calls whose count lies from Low to High.
type Bar struct{ Low, High, Calls uint64 }

// Bars regroups the calls by powers of two, or by halves of those steps until there are enough to show a shape.
func (s *Summary) Bars() []Bar {
	const enough = 8
	var bars []Bar
	for fine := 0; fine <= stepBits && len(bars) < enough && len(s.Buckets) > 0; fine++ {
		bars = s.bars(fine)
	}
	return bars
}

// bars keeps this many bits of each value after its highest, and leaves no gaps.
func (s *Summary) bars(fine int) []Bar {
	around := func(value uint64) Bar {
		width := uint64(1) << max(bits.Len64(value)-1-fine, 0)
		return Bar{Low: value &^ (width - 1), High: value | (width - 1)}
	}
	var bars []Bar
	for _, bucket := range slices.Sorted(maps.Keys(s.Buckets)) {
		low, _ := Bounds(bucket)
		if bars == nil {
			bars = []Bar{around(low)}
		}
		for bars[len(bars)-1].High < low {
			bars = append(bars, around(bars[len(bars)-1].High+1))
		}
		bars[len(bars)-1].Calls += s.Buckets[bucket]
	}
	return bars
}

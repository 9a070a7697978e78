package percall

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"hotbee/internal/format/callcount"
	"hotbee/internal/format/histogram"
)

// Tally is the calls of one function so far, by one thread if the Meter tells threads apart.
type Tally struct {
	Func int
	Tid  int
	Comm string

	callcount.Totals
	Counters []histogram.Summary // wall time, then the events
	Slowest  []Call              // in no order; at least the five slowest
}

// Call is one finished call.
type Call struct {
	Tid    int
	Ended  uint64 // CLOCK_MONOTONIC
	Counts Counts // -1 where unknown
}

// These mirror tally.h.
type (
	totalsKey struct{ Func, Place uint32 }
	bucketKey struct{ Func, Tid, Counter, Bucket uint32 }

	totalsValue struct {
		callcount.Totals

		Comm      [16]byte
		Sums      [maxCounters]struct{ Measured, Scaled, Total, Sum, InvertedMin, Max uint64 }
		SlowFloor uint64
		Slowest   [5]struct {
			Ended, Tid uint64
			Counts     Counts
		}
	}
)

// Read returns the tallies since the start, by function and thread. lost counts the calls that had no room for one.
func (m *Meter) Read() (tallies []*Tally, lost uint64, err error) {
	tallies, err = m.read(func(function int) bool { return function < m.config.Funcs })
	err = errors.Join(err, m.maps.Variables["lost_calls"].Get(&lost))
	return tallies, lost, err
}

func (m *Meter) read(wanted func(function int) bool) ([]*Tally, error) {
	byKey := map[totalsKey]*Tally{}
	var key totalsKey
	var value totalsValue
	totals := m.maps.Maps["totals"].Iterate()
	for totals.Next(&key, &value) {
		if !wanted(int(key.Func)) {
			continue
		}
		if !m.config.PerThread {
			key.Place = 0
		}
		if byKey[key] == nil {
			byKey[key] = &Tally{
				Func:     int(key.Func),
				Tid:      int(key.Place),
				Comm:     unix.ByteSliceToString(value.Comm[:]),
				Counters: make([]histogram.Summary, m.counters()),
			}
		}
		byKey[key].add(&value)
	}
	var bucket bucketKey
	var calls uint64
	buckets := m.maps.Maps["buckets"].Iterate()
	for buckets.Next(&bucket, &calls) {
		if tally := byKey[totalsKey{bucket.Func, bucket.Tid}]; tally != nil {
			tally.Counters[bucket.Counter].AddBucket(int(bucket.Bucket), calls)
		}
	}
	return slices.SortedFunc(maps.Values(byKey), func(a, b *Tally) int {
		return cmp.Or(cmp.Compare(a.Func, b.Func), cmp.Compare(a.Tid, b.Tid))
	}), errors.Join(totals.Err(), buckets.Err())
}

func (t *Tally) add(value *totalsValue) {
	t.Add(value.Totals)
	for c := range t.Counters {
		if from := &value.Sums[c]; from.Measured > 0 {
			t.Counters[c].Merge(histogram.Summary{
				Measured: from.Measured,
				Scaled:   from.Scaled,
				Total:    from.Total,
				Sum:      from.Sum,
				Min:      ^from.InvertedMin,
				Max:      from.Max,
			})
		}
	}
	for _, slow := range value.Slowest {
		if slow.Ended != 0 {
			t.Slowest = append(t.Slowest, Call{int(slow.Tid), slow.Ended, slow.Counts})
		}
	}
}

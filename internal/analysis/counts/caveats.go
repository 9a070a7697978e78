package counts

import (
	"fmt"
	"slices"
)

// isTooShort says whether the error of the probes' bias may be as large as a typical call.
func (t *Target) isTooShort() bool {
	const clockNoise = 100 // nanoseconds
	if len(t.Counters) == 0 {
		return false
	}
	wall := &t.Counters[0]
	return wall.Bias != nil && len(wall.Buckets) > 0 && int64(wall.Percentile(50)) < max(*wall.Bias, clockNoise)
}

// isMostlyProbes says whether probes inside the calls, as in recursion, took longer than the calls' own work.
func (r *Result) isMostlyProbes(t *Target) bool {
	if t.Finished == 0 || t.Counters[0].Bias == nil {
		return false
	}
	inside := float64(t.Overhead)/float64(t.Finished) - float64(*t.Counters[0].Bias)
	for i, e := range r.Events {
		if c := &t.Counters[i]; e.IsTime && c.Known && inside > max(c.Mean(), 1) {
			return true
		}
	}
	return false
}

// Caveats lists what a reader must know about a target's figures.
func (r *Result) Caveats(t *Target) []string {
	if r.Mode == Plain {
		return nil
	}
	caveats := slices.Clone(t.Notes)
	ofCalls := func(n uint64, text string) {
		if n > 0 {
			caveats = append(caveats, fmt.Sprintf("%d of %d %ss %s", n, t.Calls, r.Noun(), text))
		}
	}
	if t.isTooShort() {
		caveats = append(caveats,
			"too short to measure: a "+r.Noun()+" takes less time than the probes add, so times and cycles are rough")
	} else if r.isMostlyProbes(t) {
		caveats = append(caveats,
			"the probes inside it took longer than its own work; their cost is subtracted, but times and cycles are rough")
	}
	ofCalls(t.Early, "came before the probes were in place, and are counted but not measured")
	ofCalls(t.TooDeep, "were too deep to measure, since too many were under way at once")
	ofCalls(t.Moved, "changed thread or shared it with other goroutines, and have wall time only")
	ofCalls(t.Gapped, "have wall time only, since the kernel did not tell of one of their context switches")
	ofCalls(t.Unwatched, "were not seen to return: they left by a jump before their caller had a probe")
	if !t.HasReturns || r.IsInterval {
		return caveats
	}
	for i, c := range t.Counters {
		name := r.Events[i].Name
		ofCalls(c.Scaled, "have an estimate of "+name+", which was multiplexed")
		if i > 0 && c.RunningPercent() < 100 {
			uncounted := t.Finished - min(t.Finished, t.Moved+t.Gapped+c.Measured)
			ofCalls(uncounted, "have no count of "+name+", which was multiplexed")
		}
		// Calls that end while the tallies are read can make a small difference.
		if lost := c.Measured - min(c.Measured, c.InBuckets()); lost > c.Measured/1000 {
			ofCalls(lost, "are missing from the percentiles of "+name+", for want of room")
		}
	}
	return caveats
}

// Noun is "call" or "run".
func (r *Result) Noun() string {
	if r.Mode == Programs {
		return "run"
	}
	return "call"
}

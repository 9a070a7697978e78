package runcost

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/analysis/estimate"
	"hotbee/internal/format/annex"
	"hotbee/internal/profile"
)

// maxSlices cuts a recording finely enough to see it drift, and leaves each slice long against a workload's bursts.
const maxSlices = 12

// waitQuantum gives waits the error that as much running would have, at the usual 4000 samples a second.
const waitQuantum = 250_000

// scale cuts a subject's samples into slices of time, and turns them into costs.
type scale struct {
	profile *profile.Profile
	// spans are sorted and disjoint. A sample outside them has no count to go with, and is left out.
	spans  []span
	slices int
	// divisors are what each slice's amount is divided by, unless perRun is known apart from the samples.
	divisors []float64
	perRun   *estimate.Estimate
	// eventSamples are all the recording's. They come at a steady rate, so only their sharing out is chance.
	eventSamples uint64
	// exactRuns is 0 unless the samples are exact counts, of so many runs.
	exactRuns uint64
	// resolution is the share of a total by which it may be off, beyond what the samples show.
	resolution float64
	// floor is the like for a part, as a share of the whole.
	floor float64
	// hasWaits says that periods were measured, so that the number of samples tells nothing of their error.
	hasWaits bool
	// bucketsAreSlices stands in the place of spans.
	bucketsAreSlices bool
}

type span struct {
	profile.Span
	slice int
}

func (s *Subject) scaleFor(basis cost.Basis) *scale {
	if s.version.Command != nil {
		return s.scaleInCommand(basis)
	}
	c := &scale{profile: s.version.Profile, eventSamples: s.version.Event.Samples}
	switch basis {
	case cost.Timed:
		c.cutByRounds(s.version.TestRun)
	case cost.Exact, cost.Verifier:
		c.spans = []span{{profile.Span{End: math.MaxUint64}, 0}}
		c.slices = 1
		c.exactRuns = max(s.version.TestRun.Exact.Runs, 1)
	case cost.Total:
		c.cutEvenly(s.version.EntriesOf(s.Loads...))
	default:
		timings := c.cutByRuns(s.mergeCounts())
		if basis == cost.Counted {
			c.perRun = new(cost.MeanOf(timings))
		}
	}
	return c
}

func (c *scale) cutByRounds(run *annex.TestRun) {
	var start uint64
	for i, round := range run.Rounds {
		c.spans = append(c.spans, span{profile.Span{Start: start, End: round.End}, i})
		start = round.End
	}
	c.slices = len(c.spans)
	if c.slices > 0 {
		c.spans[c.slices-1].End = math.MaxUint64
	}
	c.perRun = new(cost.TimePerRun(run))
}

// mergeCounts returns the intervals in which any of the loads or their entries ran, sorted and disjoint.
func (s *Subject) mergeCounts() []profile.RunCount {
	var counts []profile.RunCount
	for _, load := range s.Loads {
		counts = append(counts, s.version.Intervals(load)...)
	}
	for _, entry := range s.entries {
		isOutside := func(count profile.RunCount) bool { return !livesIn(s.Loads, count.Span) }
		counts = append(counts, slices.DeleteFunc(slices.Clone(s.version.Intervals(entry)), isOutside)...)
	}
	slices.SortFunc(counts, func(a, b profile.RunCount) int { return cmp.Compare(a.Start, b.Start) })
	var merged []profile.RunCount
	for _, count := range counts {
		last := len(merged) - 1
		switch {
		case count.Runs == 0:
		case last >= 0 && count.Start < merged[last].End:
			merged[last].End = max(merged[last].End, count.End)
			merged[last].Add(count.Timing)
		default:
			merged = append(merged, count)
		}
	}
	return merged
}

// cutByRuns puts whole polling intervals together, into slices with about as many runs each, and returns those.
func (c *scale) cutByRuns(counts []profile.RunCount) []annex.Timing {
	var left, quota uint64
	for _, count := range counts {
		left += count.Runs
	}
	var timings []annex.Timing
	for _, count := range counts {
		if c.slices == 0 || c.slices < maxSlices && timings[c.slices-1].Runs+count.Runs/2 > quota {
			quota = left / uint64(maxSlices-c.slices)
			timings = append(timings, annex.Timing{})
			c.slices++
		}
		timings[c.slices-1].Add(count.Timing)
		c.spans = append(c.spans, span{count.Span, c.slices - 1})
		left -= count.Runs
	}
	for _, timing := range timings {
		c.divisors = append(c.divisors, float64(timing.Runs))
	}
	return timings
}

// cutEvenly cuts the time in which the program was at work into equal slices.
func (c *scale) cutEvenly(entries []cost.Entry) {
	first, last := math.MaxInt32, 0
	for _, entry := range entries {
		first = min(first, int(entry.Bucket))
		last = max(last, int(entry.Bucket))
	}
	buckets := last - first + 1
	c.slices = max(min(maxSlices, buckets), 1)
	edge := func(slice int) uint64 {
		return c.profile.Start + c.profile.BucketWidth*uint64(first+buckets*slice/c.slices)
	}
	for i := range c.slices {
		c.spans = append(c.spans, span{profile.Span{Start: edge(i), End: edge(i + 1)}, i})
		c.divisors = append(c.divisors, 1/float64(c.slices))
	}
	c.spans[0].Start = 0
	c.spans[c.slices-1].End = math.MaxUint64
}

// sliceOf is -1 for a sample that is left out.
func (c *scale) sliceOf(s *profile.Sample) int {
	if c.bucketsAreSlices {
		return int(s.Bucket)
	}
	p := c.profile
	time := p.Start + uint64(s.Bucket)*p.BucketWidth + p.BucketWidth/2
	i := sort.Search(len(c.spans), func(i int) bool { return c.spans[i].End > time })
	if i == len(c.spans) || time < c.spans[i].Start {
		return -1
	}
	return c.spans[i].slice
}

// cost estimates a part of a program.
func (c *scale) cost(part, whole cost.Series) Cost {
	amounts, weight := c.amounts(part)
	if c.exactRuns > 0 {
		return Cost{estimate.Estimate{Value: float64(weight.Period) / float64(c.exactRuns)}, weight}
	}
	wholes, all := c.amounts(whole)
	count := float64(weight.Count)
	samples := float64(max(all.Count, 1))
	if c.perRun != nil {
		share := estimate.Ratio(amounts, wholes)
		share.CountingError = countingError(count, samples) / samples
		return Cost{c.perRun.Times(share), weight}
	}
	e := estimate.Ratio(amounts, c.divisors)
	perSample := estimate.Ratio(wholes, c.divisors).Value / samples
	e.CountingError = countingError(count, float64(max(c.eventSamples, 1))) * perSample
	if c.hasWaits {
		e.CountingError = math.Sqrt(max(e.Value, waitQuantum) * waitQuantum)
	}
	e.Resolution = max(c.resolution*e.Value, c.floor*perSample*samples)
	if len(e.Deviations) == 1 {
		e.Deviations = nil // too brief to drift
	}
	return Cost{e, weight}
}

// countingError is in samples. Having none is no proof of costing nothing, so it is never less than one.
func countingError(count, among float64) float64 { return math.Sqrt(max(count*(1-count/among), 1)) }

// whole estimates the program itself.
func (c *scale) whole(all cost.Series) Cost {
	whole := c.cost(all, all)
	if c.perRun != nil {
		whole.Estimate = *c.perRun
	}
	return whole
}

func (c *scale) amounts(of cost.Series) (amounts []float64, all profile.Weight) {
	amounts = make([]float64, c.slices)
	for i, weight := range of {
		amounts[i] = float64(weight.Period)
		all = all.Plus(weight)
	}
	return amounts, all
}

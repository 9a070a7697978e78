package runcost

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"hotbee/internal/analysis/estimate"
	"hotbee/internal/format/annex"
	"hotbee/internal/profile"
)

// maxSlices cuts a recording finely enough to see it drift, and leaves each slice long against a workload's bursts.
const maxSlices = 12

// clockResolution is how much of a run can hide behind reading the clock, in nanoseconds: the two overlap in the CPU.
const clockResolution = 0.5

// scale cuts a subject's samples into slices of time, and turns them into costs.
type scale struct {
	// spans are sorted and disjoint. A sample outside them has no count to go with, and is left out.
	spans  []span
	slices int
	// divisors are what each slice's amount is divided by, unless perRun is known apart from the samples.
	divisors []float64
	perRun   *estimate.Estimate
	// eventSamples are all the recording's. They come at a steady rate, so only their sharing out is chance.
	eventSamples uint64
}

type span struct {
	start, end uint64
	slice      int
}

// series is a weight for each slice.
type series []profile.Weight

func (s *Subject) scaleFor(basis Basis) (c *scale) {
	switch basis {
	case Timed:
		c = timedScale(s.version.TestRun.Rounds)
	case Total:
		c = s.totalScale()
	default:
		c = countedScale(s.counts, basis)
	}
	c.eventSamples = s.version.Event().Samples
	return c
}

func timedScale(rounds []annex.Round) *scale {
	c := &scale{slices: len(rounds)}
	var start uint64
	var program, empty []annex.Timing
	for i, round := range rounds {
		c.spans, start = append(c.spans, span{start, round.End, i}), round.End
		program, empty = append(program, round.Program), append(empty, round.Empty)
	}
	if len(rounds) > 0 {
		c.spans[len(rounds)-1].end = math.MaxUint64
	}
	perRun := meanOf(program).Minus(meanOf(empty))
	perRun.Value, perRun.Resolution = max(perRun.Value, 0), clockResolution
	c.perRun = &perRun
	return c
}

func meanOf(timings []annex.Timing) estimate.Estimate {
	times, runs := make([]float64, len(timings)), make([]float64, len(timings))
	for i, timing := range timings {
		times[i], runs[i] = float64(timing.Time), float64(timing.Runs)
	}
	return estimate.Ratio(times, runs)
}

// countedScale puts whole polling intervals together, into slices with about as many runs each.
func countedScale(counts []interval, basis Basis) *scale {
	var merged []interval
	var left uint64
	for _, count := range slices.SortedFunc(slices.Values(counts), func(a, b interval) int { return cmp.Compare(a.start, b.start) }) {
		if last := len(merged) - 1; last >= 0 && count.start < merged[last].end {
			merged[last].end = max(merged[last].end, count.end)
			merged[last].Add(count.Timing)
		} else {
			merged = append(merged, count)
		}
		left += count.Runs
	}
	c := &scale{}
	var timings []annex.Timing
	var quota uint64
	for _, count := range merged {
		if c.slices == 0 || c.slices < maxSlices && timings[c.slices-1].Runs+count.Runs/2 > quota {
			quota, timings = left/uint64(maxSlices-c.slices), append(timings, annex.Timing{})
			c.slices++
		}
		timings[c.slices-1].Add(count.Timing)
		c.spans, left = append(c.spans, span{count.start, count.end, c.slices - 1}), left-count.Runs
	}
	for _, timing := range timings {
		c.divisors = append(c.divisors, float64(timing.Runs))
	}
	if basis == Counted {
		perRun := meanOf(timings)
		c.perRun = &perRun
	}
	return c
}

// totalScale cuts the time in which the program was at work into equal slices.
func (s *Subject) totalScale() *scale {
	p := s.version.Profile
	first, last := int32(math.MaxInt32), int32(0)
	for _, sample := range s.samples {
		first, last = min(first, sample.Bucket), max(last, sample.Bucket)
	}
	c := &scale{slices: max(min(maxSlices, int(last-first)+1), 1)}
	edge := func(slice int) uint64 {
		return p.Start + p.BucketWidth*uint64(int(first)+(int(last-first)+1)*slice/c.slices)
	}
	for i := range c.slices {
		c.spans, c.divisors = append(c.spans, span{edge(i), edge(i + 1), i}), append(c.divisors, 1/float64(c.slices))
	}
	c.spans[0].start, c.spans[c.slices-1].end = 0, math.MaxUint64
	return c
}

// sliceOf is -1 for a sample that is left out.
func (c *scale) sliceOf(p *profile.Profile, s *profile.Sample) int {
	time := p.Start + uint64(s.Bucket)*p.BucketWidth + p.BucketWidth/2
	i := sort.Search(len(c.spans), func(i int) bool { return c.spans[i].end > time })
	if i == len(c.spans) || time < c.spans[i].start {
		return -1
	}
	return c.spans[i].slice
}

func (c *scale) add(to *series, slice int, s *profile.Sample) {
	if *to == nil {
		*to = make(series, c.slices)
	}
	(*to)[slice].Add(s)
}

// cost estimates a part of a program.
func (c *scale) cost(part, whole series) Cost {
	amounts, weight := c.amounts(part)
	wholes, all := c.amounts(whole)
	// Having no samples is no proof of costing nothing, so the error is never less than one sample's.
	count, samples := float64(weight.Count), float64(max(all.Count, 1))
	if c.perRun != nil {
		share := estimate.Ratio(amounts, wholes)
		share.CountingError = math.Sqrt(max(count*(1-count/samples), 1)) / samples
		return Cost{c.perRun.Times(share), weight}
	}
	e := estimate.Ratio(amounts, c.divisors)
	e.CountingError = math.Sqrt(max(count*(1-count/float64(max(c.eventSamples, 1))), 1)) * estimate.Ratio(wholes, c.divisors).Value / samples
	if len(e.Deviations) == 1 {
		e.Deviations = nil // too brief to drift
	}
	return Cost{e, weight}
}

// whole estimates the program itself.
func (c *scale) whole(all series) Cost {
	cost := c.cost(all, all)
	if c.perRun != nil {
		cost.Estimate = *c.perRun
	}
	return cost
}

func (c *scale) amounts(of series) (amounts []float64, all profile.Weight) {
	amounts = make([]float64, c.slices)
	for i, weight := range of {
		amounts[i], all = float64(weight.Period), all.Plus(weight)
	}
	return amounts, all
}

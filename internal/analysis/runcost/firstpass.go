package runcost

import (
	"math"
	"slices"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/analysis/estimate"
	"hotbee/internal/format/annex"
)

// FirstPass is what a run costs in a pass over the input that starts from the maps as they were given.
type FirstPass struct {
	estimate.Estimate
	Runs     uint64
	Verdicts []Verdict
	Buffers  []Buffer
	// Differs says that the steady state does not stand for it, by its verdicts, its events or its time.
	Differs bool
}

const (
	// firstPassResolution is the nanoseconds by which restoring the maps may disturb the runs that follow.
	firstPassResolution = 3
	// coldStart is the most nanoseconds that a system call and cold caches add to a run. First passes always bear it.
	coldStart = 100
)

// FirstPass is nil if unknown. For a program that changes no map, every pass is a first one.
func (v Version) FirstPass() *FirstPass {
	run := v.TestRun
	if run == nil {
		return nil
	}
	steady := passesOf(annex.Passes{Rounds: run.Rounds, Verdicts: run.Verdicts, Buffers: run.Buffers})
	if len(run.FirstPass.Rounds) == 0 {
		if run.Stateless {
			return steady
		}
		return nil
	}
	first := passesOf(run.FirstPass)
	first.Resolution = firstPassResolution
	const notable = 0.1
	slack := coldStart + notable*steady.Value + first.Margin() + steady.Margin()
	sameEvents := func(a, b Buffer) bool {
		return math.Abs(a.EventsPerRun-b.EventsPerRun) <= notable*max(a.EventsPerRun, b.EventsPerRun)
	}
	first.Differs = math.Abs(first.Value-steady.Value) > slack ||
		VerdictsDiffer(first.Verdicts, steady.Verdicts) || !slices.EqualFunc(first.Buffers, steady.Buffers, sameEvents)
	return first
}

func passesOf(passes annex.Passes) *FirstPass {
	p := &FirstPass{Estimate: cost.TimePerRun(&annex.TestRun{Rounds: passes.Rounds})}
	for _, verdict := range passes.Verdicts {
		p.Runs += verdict.Runs
	}
	_, clock := harnessOf(passes.Rounds)
	p.Verdicts = verdictsOf(passes.Verdicts, p.Runs, clock)
	p.Buffers = buffersOf(passes.Buffers, p.Runs)
	return p
}

// VerdictsDiffer reports whether any verdict's shares are more than a point apart.
func VerdictsDiffer(these, those []Verdict) bool {
	const points = 1
	gaps := map[string]float64{}
	for _, verdict := range these {
		gaps[verdict.Name] += verdict.Percent
	}
	for _, verdict := range those {
		gaps[verdict.Name] -= verdict.Percent
	}
	for _, gap := range gaps {
		if math.Abs(gap) > points {
			return true
		}
	}
	return false
}

// Package runcost works out what one run of a program costs, and each of its functions and lines, with confidence intervals.
package runcost

import (
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/analysis/estimate"
	"hotbee/internal/format/annex"
	"hotbee/internal/profile"
)

// Buckets is how finely a Version's profile should keep time, to pair its samples with counts of runs.
const Buckets = 4096

// Version is a recording, or one of the versions that 'hotbee run' interleaved in it.
type Version struct {
	Name string
	// Profile has stacks and Buckets.
	Profile *profile.Profile
	TestRun *annex.TestRun
	Stats   []*annex.RunStats
}

// VersionsOf lists the versions in a recording.
func VersionsOf(name string, p *profile.Profile, testRuns []*annex.TestRun, stats []*annex.RunStats) []Version {
	switch len(testRuns) {
	case 0:
		return []Version{{Name: name, Profile: p, Stats: stats}}
	case 1:
		return []Version{{Name: name, Profile: p, TestRun: testRuns[0]}}
	}
	versions := make([]Version, len(testRuns))
	for i, testRun := range testRuns {
		if versions[i] = (Version{Name: testRun.Name, Profile: p, TestRun: testRun}); testRun.Name == "" {
			versions[i].Name = name + "#" + strconv.Itoa(i+1)
		}
	}
	return versions
}

// Event is the sampled event.
func (v Version) Event() profile.Event { return v.Profile.Events[v.Profile.MainEvent()] }

// Warnings are the recording's. A test run's samples only share its time out, so losing a few is not worth a word.
func (v Version) Warnings() []string {
	const tolerated = 20 // one in this many
	losses := v.Profile.Losses
	if v.TestRun == nil || losses.Samples == 0 || losses.Samples > v.Profile.SampleRecords/tolerated {
		return v.Profile.Warnings
	}
	return slices.DeleteFunc(slices.Clone(v.Profile.Warnings), func(warning string) bool {
		return strings.Contains(warning, " sample was lost") || strings.Contains(warning, " samples were lost")
	})
}

// HasCounts reports whether the version knows how often its programs ran.
func (v Version) HasCounts() bool { return v.TestRun != nil || len(v.Stats) > 0 }

// Basis says how a program's costs were found.
type Basis uint8

// The bases.
const (
	// Total is the sampled amount over the whole recording.
	Total Basis = iota
	// Sampled is the sampled amount divided by the runs that the kernel counted.
	Sampled
	// Counted is the kernel's own time per run, for a program that the samples mostly miss.
	Counted
	// Timed is the time of a test run. Samples only share it out among functions and lines.
	Timed
)

func (b Basis) String() string { return [...]string{"total", "sampled", "counted", "timed"}[b] }

// Cost is an estimate, with the samples behind it. It is in nanoseconds, unless it comes
// from samples of an event that is not a clock: then it counts that event.
type Cost struct {
	estimate.Estimate
	Weight profile.Weight
}

// Program is all the loads that have one name, with the programs that they reach by tail calls.
type Program struct {
	Cost
	Name string
	// Loads starts with one of the entry program.
	Loads []*profile.Program
	Basis Basis
	Runs  uint64 // 0 if unknown
	// CountedTime is the nanoseconds that the kernel counted for those runs, or 0.
	CountedTime uint64
	// Disagrees says that the sampled and the counted time are too far apart for both to be right.
	Disagrees bool
	// Functions are the costliest first, and include those without samples.
	Functions []*Function
}

// Function is a BPF function with the kernel code that it called, and without other BPF functions.
type Function struct {
	Cost
	Name string
	// Lines are all that have code, in source order. Code that the compiler gave no line comes last.
	Lines []*Line
}

// Line is a line of source with the kernel code that it called.
type Line struct {
	Cost
	Source profile.SourceLine // zero for code without a line
	// Inlined is the costliest way by which the line was reached, if its function was inlined.
	Inlined []profile.InlinedCall
	Calls   []Call // the costliest first
	// InterruptsOff is the part that was spent before the line, under a lock that it releases.
	InterruptsOff profile.Weight
}

// Call is the cost of a helper or kfunc, as the source names it, on a map or on none.
type Call struct {
	Helper, Map string
	Weight      profile.Weight
}

// Of is the cost that some of the program's samples stand for.
func (p *Program) Of(part profile.Weight) float64 {
	return p.Value * part.Percent(p.Weight.Period) / 100
}

// Package profile is the one model that every analysis and view works from: samples
// summed by stack, the code that they ran, and what went missing.
package profile

import (
	"slices"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
)

// Profile is a recording, resolved, or the sum of several. Nothing in it changes once replay has returned it.
type Profile struct {
	Header perfdata.Header
	// ByHotbee says that hotbee made the recording. Only then are the next two fields known.
	ByHotbee bool
	// SystemWide says that all tasks were sampled.
	SystemWide bool
	// WorkloadPid is the process that hotbee started, or 0.
	WorkloadPid int32
	// BenchProgramIDs are the programs that a benchmark's commands, agents and set-up commands loaded.
	BenchProgramIDs []uint32

	Events    []Event // as in the file, including those without samples
	Samples   []Sample
	Locations []Location  // by LocationID
	Functions []*Function // by Function.Index
	Threads   []Thread    // by ThreadID
	Outputs   []Output    // by OutputID
	Loads     []*Load     // by ascending ID, including those without samples
	Programs  []*Program  // in the order of their first loads

	// Counted spans the time in which the kernel's run statistics were read. It is zero if they were not.
	Counted Span
	// TestRuns are the versions that 'hotbee run' drove.
	TestRuns []*annex.TestRun
	// OnlyTimes, if there are any, are the spans that samples were taken from. OnlySomeCPUs says the like of CPUs.
	OnlyTimes    []Span
	OnlySomeCPUs bool

	// Kernel names the kernel's addresses, such as those that programs call. See also KernelOf.
	Kernel KernelSymbols

	// Start and End are the times of the first and the last sample, in nanoseconds on the events' clock.
	Start, End uint64
	// Covered is the nanoseconds that were recorded, summed over hosts. It is 0 for one recording with no period chosen.
	Covered uint64
	// BucketWidth is the nanoseconds that one Sample.Bucket covers, from Start on. It is 0 if time was not kept.
	BucketWidth uint64

	// SampleRecords counts the file's SAMPLE records, whatever filters let through.
	SampleRecords uint64
	Losses        Losses
	// Warnings are what every view must show. Losses are among them.
	Warnings []Notice
}

// Span is a stretch of time, in nanoseconds on the events' clock.
type Span struct{ Start, End uint64 }

// Owns reports whether the workload loaded a program, or in a benchmark an agent or a set-up command.
func (p *Profile) Owns(load *Load) bool {
	return load.ByWorkload || slices.Contains(p.BenchProgramIDs, load.ID)
}

// SamplesAllTasks reports whether the whole host was sampled. Of perf's recordings, only the command line tells.
func (p *Profile) SamplesAllTasks() bool {
	if p.ByHotbee || p.SystemWide {
		return p.SystemWide
	}
	for _, word := range p.Header.CommandLine {
		switch word {
		case "--":
			return false
		case "-a", "--all-cpus", "-ag", "-ga":
			return true
		}
	}
	return false
}

// KernelSymbols are those of the recorded kernel and its modules, as far as they are known.
type KernelSymbols interface {
	Lookup(addr uint64) (annex.Symbol, bool)
	Address(name string) (uint64, bool)
}

// Sample sums the samples that agree in all other fields. No two Samples do.
type Sample struct {
	// Stack has the sampled instruction first, then its callers. It is never empty, and may be shared.
	Stack  []LocationID
	Count  uint64
	Period uint64
	Thread ThreadID
	CPU    int32 // -1 if unknown or not kept
	Event  int32 // index in Profile.Events
	Bucket int32
	Output OutputID
}

// Weight is the amount that the sample stands for.
func (s *Sample) Weight() Weight { return Weight{s.Count, s.Period} }

// ThreadID is an index in Profile.Threads.
type ThreadID uint32

// Thread is a task under one name, and in one state. Pid and Tid are -1 if unknown or not kept.
type Thread struct {
	Pid, Tid int32
	Comm     string
	Cgroup   string // "" unless samples carry it
	Host     string // "" if unknown
	State    State
}

// Losses counts what the recording should hold and does not.
type Losses struct {
	// Samples includes other records too where the file does not tell them apart. The warning then says so.
	Samples uint64
	// Mappings counts records of mappings, names, forks and exits.
	Mappings uint64
	// Throttles counts the times that the kernel paused an event for sampling too often.
	Throttles uint64
	// Programs counts the loads whose code was missed. They are in Profile.Loads, without Code.
	Programs int
	// ProgramEvents counts loads and unloads that were not seen at all.
	ProgramEvents uint64
	// Incomplete says that the file is unfinished, truncated or damaged.
	Incomplete bool
}

// Weight is an amount of samples.
type Weight struct{ Count, Period uint64 }

// Add counts a sample in.
func (w *Weight) Add(s *Sample) {
	w.Count += s.Count
	w.Period += s.Period
}

// Plus is the sum of two weights.
func (w Weight) Plus(other Weight) Weight {
	return Weight{w.Count + other.Count, w.Period + other.Period}
}

// Minus is what remains of a weight without a part of it.
func (w Weight) Minus(part Weight) Weight {
	return Weight{w.Count - part.Count, w.Period - part.Period}
}

// Percent is the weight's share of a whole period. Shares go by period, as in perf.
func (w Weight) Percent(wholePeriod uint64) float64 {
	if wholePeriod == 0 {
		return 0
	}
	return 100 * float64(w.Period) / float64(wholePeriod)
}

// Package counts is what 'hotbee stat' measured, and what follows from it: ratios and caveats.
package counts

import (
	"cmp"
	"slices"
	"time"

	"hotbee/internal/format/callcount"
	"hotbee/internal/format/histogram"
	"hotbee/internal/profile"
)

// Mode is what a Result's targets are.
type Mode int

// The modes.
const (
	Plain     Mode = iota // a command, processes or CPUs as a whole
	Functions             // per call
	Programs              // per run
)

// Wall is the name of the first event of Functions and Programs.
const Wall = "wall"

// SlowestKept is the number of slowest calls that a target has at most.
const SlowestKept = 5

// Event is something that was counted.
type Event struct {
	Name string
	// Generic is the usual name of a hardware event or a clock, however it was spelled. Ratios go by it.
	Generic string
	// Levels is equal among events that count in the same privilege levels.
	Levels      uint64
	IsTime      bool    // in nanoseconds
	Scale       float64 // counts times this are in Unit; 0 for plain counts
	Unit        string
	Unsupported bool
}

// Result is a measurement, or one interval of it.
type Result struct {
	Mode    Mode
	Events  []Event
	Targets []Target
	// Start and End are times since the measurement began.
	Start, End time.Duration
	IsInterval bool
	// Command is nil unless a command was run to its end.
	Command  *Command
	Warnings []profile.Notice
	// Repeats is nil unless the result is the mean of several runs.
	Repeats *Repeats
}

// Command is how the workload ended.
type Command struct {
	Status int
	// IsTarget says that it was what was counted, from start to end. Only then are its CPU times given.
	IsTarget     bool
	User, System time.Duration
}

// Target is a function, a BPF program or one of its functions, or all that Plain counted.
type Target struct {
	Name    string
	Binary  string
	Address uint64
	Load    *profile.Load // that a BPF function belongs to, or nil
	Tid     int           // in Threads only

	// HasCalls says whether calls were counted at all, and HasReturns whether each was followed to its end.
	HasCalls, HasReturns bool

	callcount.Totals
	Early uint64 // runs of a program between its loading and its probes
	// Slowdown is the nanoseconds by which the probes delay each call of a function, or nil.
	Slowdown *int64

	Counters []Counter        // one for each event
	Slowest  []Call           // by wall time
	Threads  []Target         // on request
	Notes    []profile.Notice // beyond those that Caveats derives
	Filtered []string         // what each filter saw and kept, in Plain
}

// Counter is one event of one target. Only Total and the times are set in Plain, and
// there are no buckets where only the kernel's run statistics were to be had.
type Counter struct {
	histogram.Summary
	Known            bool
	Bias             *int64 // what the probes add to a call, which has been subtracted
	Enabled, Running time.Duration
}

// Call is one call.
type Call struct {
	Tid    int
	Ended  time.Duration // since the measurement began
	Counts []int64       // for each event; negative if unknown
}

// Unfinished is the number of calls that were left by longjmp, an exception or exit, or are still under way.
func (t *Target) Unfinished() uint64 {
	return t.Calls - min(t.Calls, t.Finished+t.TooDeep+t.Unwatched+t.Early)
}

// Add takes in the calls of one thread.
func (t *Target) Add(thread *Target) {
	t.Totals.Add(thread.Totals)
	for i, c := range thread.Counters {
		t.Counters[i].Merge(c.Summary)
		t.Counters[i].Known = t.Counters[i].Known || c.Known
	}
	t.Slowest = Slowest(slices.Concat(t.Slowest, thread.Slowest))
}

// Slowest sorts calls, and returns those that a target keeps.
func Slowest(calls []Call) []Call {
	slices.SortFunc(calls, func(a, b Call) int { return cmp.Compare(b.Counts[0], a.Counts[0]) })
	return calls[:min(len(calls), SlowestKept)]
}

// RunningPercent is the share of its time for which the event had a counter of the PMU.
func (c *Counter) RunningPercent() float64 {
	if c.Running >= c.Enabled {
		return 100
	}
	return 100 * float64(c.Running) / float64(c.Enabled)
}

// Since returns the calls that came after an earlier state of the same measurement, which may be empty.
func (r *Result) Since(earlier *Result) *Result {
	interval := *r
	interval.Targets = nil
	for i := range r.Targets {
		var before Target
		if i < len(earlier.Targets) {
			before = earlier.Targets[i]
		}
		interval.Targets = append(interval.Targets, r.Targets[i].since(&before))
	}
	return &interval
}

func (t *Target) since(earlier *Target) Target {
	later := *t
	later.Totals = t.Since(earlier.Totals)
	later.Slowest = nil
	later.Threads = nil
	later.Counters = slices.Clone(t.Counters)
	for i, before := range earlier.Counters {
		c := &later.Counters[i]
		c.Summary = c.Since(before.Summary)
		c.Enabled -= before.Enabled
		c.Running -= before.Running
		c.Known = c.Measured > 0
	}
	for i := range t.Threads {
		thread := t.Threads[i].since(earlier.thread(t.Threads[i].Tid))
		if thread.Calls+thread.Finished > 0 {
			later.Threads = append(later.Threads, thread)
		}
	}
	return later
}

// thread is empty if the target has no such thread.
func (t *Target) thread(tid int) *Target {
	byTid := func(thread Target, tid int) int { return cmp.Compare(thread.Tid, tid) }
	if at, found := slices.BinarySearchFunc(t.Threads, tid, byTid); found {
		return &t.Threads[at]
	}
	return &Target{}
}

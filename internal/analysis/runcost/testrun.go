package runcost

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"hotbee/internal/format/annex"
	"hotbee/internal/profile"
)

// TestRun is what 'hotbee run' found out about one version.
type TestRun struct {
	Version
	Program  *Program
	Verdicts []Verdict // the commonest first
	// Harness is the nanoseconds that a test run takes around the program, and Clock the part of that which
	// falls between the two readings of the clock. Neither is in any cost.
	Harness, Clock float64
	// Notes are sentences about this result. The profile's warnings are not among them.
	Notes []string
}

// Verdict is the runs that ended in one way.
type Verdict struct {
	Name    string
	Runs    uint64
	Percent float64
	// Time is nanoseconds per run. It is unknown unless IsTimed.
	Time    float64
	IsTimed bool
}

// HotLine is a line and its function.
type HotLine struct {
	*Line
	Function string
}

// Summarize takes a version that has a TestRun.
func Summarize(v Version) (*TestRun, error) {
	subjects := v.Subjects()
	if len(subjects) == 0 {
		return nil, errors.New("the recording lacks the program that was run; copying a program out of the kernel needs CAP_SYS_ADMIN, so run with sudo")
	}
	r := &TestRun{Version: v, Program: subjects[0].Measure(Timed)}
	r.Harness, r.Clock = v.harness()
	r.Verdicts = r.verdicts()
	r.Notes = r.notes()
	return r, nil
}

func (v Version) harness() (call, clock float64) {
	var empty annex.Timing
	var calls uint64
	for _, round := range v.TestRun.Rounds {
		empty.Add(round.Empty)
		calls += round.EmptyCalls
	}
	return annex.Timing{Runs: empty.Runs, Time: calls}.Mean(), empty.Mean()
}

func (r *TestRun) verdicts() []Verdict {
	var verdicts []Verdict
	for _, v := range r.TestRun.Verdicts {
		verdicts = append(verdicts, Verdict{
			Name: v.Name, Runs: v.Runs, Percent: 100 * float64(v.Runs) / float64(max(r.Program.Runs, 1)),
			Time: max(v.Timed.Mean()-r.Clock, 0), IsTimed: v.Timed.Runs > 0,
		})
	}
	return verdicts
}

func (r *TestRun) notes() []string {
	const fewSamples, roughMargin = 100, 0.1
	var notes []string
	if share := r.Program.InterruptsOffPercent(); share >= NotableInterruptsOff {
		notes = append(notes, fmt.Sprintf("%.0f%% of the time was spent under a lock with interrupts off, where %s cannot sample. "+
			"The time per run is right, but those samples fall on the unlock: look at the lines before it", share, r.Event().Name))
	}
	switch code := r.Program.Loads[0].Code; {
	case r.Event().NoKernel:
		notes = append(notes, "no lines are shown, since this user may not sample the kernel; run with sudo")
	case code != nil && len(code.Raw.LineInfo) == 0:
		notes = append(notes, r.Program.Name+" has no source lines; build it with clang -g")
	case r.Program.Weight.Count == 0:
		notes = append(notes, "no sample fell in the program, so no lines are shown; raise --duration")
	case r.Program.Weight.Count < fewSamples:
		notes = append(notes, fmt.Sprintf("only %d samples fell in the program, so the shares of its lines are rough; raise --duration", r.Program.Weight.Count))
	}
	if margin := r.Program.Margin(); margin > roughMargin*r.Program.Value && margin > 4*clockResolution {
		notes = append(notes, "the time per run varied much from round to round: the machine is busy, or the cost changes as the maps fill. A longer --duration narrows the interval")
	}
	return notes
}

// NotableInterruptsOff is the InterruptsOffPercent from which a program's lines would mislead.
const NotableInterruptsOff = 2

// InterruptsOffPercent is the share of the program's samples that were deferred to an unlock.
func (p *Program) InterruptsOffPercent() float64 {
	var all profile.Weight
	for _, line := range p.HotLines() {
		all = all.Plus(line.InterruptsOff)
	}
	return all.Percent(p.Weight.Period)
}

// HotLines are the lines that have samples, the costliest first.
func (p *Program) HotLines() []HotLine {
	var lines []HotLine
	for _, function := range p.Functions {
		for _, line := range function.Lines {
			if line.Weight.Count > 0 {
				lines = append(lines, HotLine{line, function.Name})
			}
		}
	}
	slices.SortStableFunc(lines, func(a, b HotLine) int { return cmp.Compare(b.Weight.Period, a.Weight.Period) })
	return lines
}

// Package activity says what each BPF program did in one interval of a live view.
package activity

import (
	"cmp"
	"slices"
	"time"

	"hotbee/internal/analysis/report"
	"hotbee/internal/format/annex"
	"hotbee/internal/profile"
)

// Interval is the time between two refreshes.
type Interval struct {
	Ended    time.Time
	Duration time.Duration
	// Programs has a row for each program that was loaded at any moment of the interval, by ascending ID.
	Programs []Row
	Profile  *profile.Profile
	Overview *report.Overview
	// Recording is the interval as a perf.data file.
	Recording []byte
}

// Usage is what programs cost, by the kernel's statistics and by sampling.
type Usage struct {
	// Runs and Time, in nanoseconds, are the kernel's. They cover the Counted programs and not the Uncounted.
	Runs, Time         uint64
	Counted, Uncounted int
	Sampled            profile.Weight
}

func (u *Usage) add(other Usage) {
	u.Runs, u.Time, u.Sampled = u.Runs+other.Runs, u.Time+other.Time, u.Sampled.Plus(other.Sampled)
	u.Counted, u.Uncounted = u.Counted+other.Counted, u.Uncounted+other.Uncounted
}

// cost is the larger measure. Samples miss code that runs with interrupts off,
// and statistics miss tail calls' targets and programs that are gone.
func (u *Usage) cost() uint64 { return max(u.Time, u.Sampled.Period) }

// NanosecondsPerRun is not known without a counted run.
func (u *Usage) NanosecondsPerRun() (ns float64, known bool) {
	if u.Runs == 0 {
		return 0, false
	}
	return float64(u.Time) / float64(u.Runs), true
}

// Row is one program, or several that are shown as one.
type Row struct {
	Usage
	Name string
	// Programs are the costliest first.
	Programs []*profile.Program
	// Gone says that all of them have been unloaded.
	Gone bool
	// Trend is the share of a CPU in this interval and those before, oldest first.
	Trend []float64
}

// Percent turns nanoseconds into a share of the interval, so that 100 is one busy CPU.
func (in *Interval) Percent(nanoseconds uint64) float64 { return in.PerSecond(nanoseconds) / 1e7 }

// PerSecond turns a count into a rate over the whole interval.
func (in *Interval) PerSecond(count uint64) float64 {
	return float64(count) / max(in.Duration, time.Nanosecond).Seconds()
}

// Total sums all programs.
func (in *Interval) Total() (total Usage) {
	for i := range in.Programs {
		total.add(in.Programs[i].Usage)
	}
	return total
}

// TrendLength is the most intervals that a trend holds.
const TrendLength = 30

// History links an interval to those before. It remembers only the programs of the last. Its zero value is ready.
type History struct {
	previous map[uint32]*Row
}

// Next makes the interval of a profile with stacks. The statistics list every program that lived to their end.
func (h *History) Next(p *profile.Profile, stats *annex.RunStats) *Interval {
	in := &Interval{Duration: time.Duration(stats.End - stats.Start), Profile: p, Overview: report.Summarize(p, p.MainEvent(), profile.Filter{})}
	usages := make(map[uint32]Usage, len(stats.Programs))
	for _, runs := range stats.Programs {
		usages[runs.ID] = Usage{Runs: runs.Runs, Time: runs.Time, Counted: 1}
	}
	sampled := map[*profile.Program]profile.Weight{}
	for i := range p.Samples {
		s := &p.Samples[i]
		if program := p.Charge(s).Program; program != nil {
			sampled[program] = sampled[program].Plus(profile.Weight{Count: s.Count, Period: s.Period})
		}
	}
	current := make(map[uint32]*Row, len(p.Programs))
	for _, program := range p.Programs {
		row := &Row{Usage: usages[program.ID], Name: program.Name, Programs: []*profile.Program{program}}
		row.Sampled, row.Uncounted = sampled[program], 1-row.Counted
		row.Gone = program.Unloaded != 0 || row.Counted == 0 && program.Code != nil
		before := cmp.Or(h.previous[program.ID], &Row{})
		row.Trend = append(slices.Clone(before.Trend[max(0, len(before.Trend)-TrendLength+1):]), in.Percent(row.cost()))
		if program.ID != 0 {
			current[program.ID] = &Row{Gone: row.Gone, Trend: row.Trend}
		}
		// A recording repeats the last unloads of the one before. Classic programs, such as
		// every seccomp filter, have neither an ID nor statistics, and count only once sampled.
		if row.Sampled.Count > 0 || program.ID != 0 && !before.Gone {
			in.Programs = append(in.Programs, *row)
		}
	}
	h.previous = current
	return in
}

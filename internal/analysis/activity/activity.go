// Package activity says what each BPF program did in one interval of a live view.
package activity

import (
	"cmp"
	"slices"
	"time"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/profile"
)

// Interval is the time between two refreshes.
type Interval struct {
	Ended    time.Time
	Duration time.Duration
	// Programs has a row for each load that lived at any moment of the interval, by ascending ID.
	Programs []Row
	Account  *cost.Account
	// Recording is the interval as a perf.data file.
	Recording []byte
}

// Usage is what loads cost, by the kernel's statistics and by sampling.
type Usage struct {
	cost.Usage
	// Uncounted is the number of loads that the statistics lack.
	Uncounted int
}

func (u *Usage) add(other Usage) {
	u.Usage = u.Plus(other.Usage)
	u.Uncounted += other.Uncounted
}

// peak is the larger measure. Samples miss code that runs with interrupts off,
// and statistics miss tail calls' targets and programs that are gone.
func (u *Usage) peak() uint64 { return max(u.Time, u.Sampled.Period) }

// Row is one load, or several that are shown as one.
type Row struct {
	Usage
	Name string
	// Loads are the costliest first.
	Loads []*profile.Load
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

// Next makes the interval of a profile with stacks, whose statistics list every load that lived to their end.
func (h *History) Next(p *profile.Profile) *Interval {
	in := &Interval{Duration: time.Duration(p.Counted.End - p.Counted.Start), Account: cost.Main(p)}
	current := make(map[uint32]*Row, len(p.Loads))
	for _, load := range p.Loads {
		row := Row{Usage: Usage{Usage: in.Account.Usage(load)}, Name: load.Name, Loads: []*profile.Load{load}}
		if !row.Known {
			row.Uncounted = 1
		}
		row.Gone = load.Unloaded != 0 || !row.Known && load.Code != nil
		before := cmp.Or(h.previous[load.ID], &Row{})
		kept := before.Trend[max(0, len(before.Trend)-TrendLength+1):]
		row.Trend = append(slices.Clone(kept), in.Percent(row.peak()))
		if load.ID != 0 {
			current[load.ID] = &Row{Gone: row.Gone, Trend: row.Trend}
		}
		// A recording repeats the last unloads of the one before. Classic programs, such as
		// every seccomp filter, have neither an ID nor statistics, and count only once sampled.
		if row.Sampled.Count > 0 || load.ID != 0 && !before.Gone {
			in.Programs = append(in.Programs, row)
		}
	}
	h.previous = current
	return in
}

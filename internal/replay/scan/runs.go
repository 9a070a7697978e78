package scan

import (
	"cmp"

	"hotbee/internal/format/annex"
	"hotbee/internal/profile"
	"hotbee/internal/replay/records"
)

// addRunCounts gives each load the kernel's statistics of it.
func (r *Result) addRunCounts() error {
	all, err := Annexes[annex.RunStats](r)
	r.Intervals = nil
	for _, stats := range all {
		r.Counted.Start = cmp.Or(r.Counted.Start, stats.Start)
		r.Counted.End = max(r.Counted.End, stats.End)
		r.Intervals = append(r.Intervals, profile.Span{Start: stats.Start, End: stats.End})
		for _, runs := range stats.Programs {
			load := r.Loads.Find(runs.ID)
			if load == nil {
				continue
			}
			load.Counts = append(load.Counts, profile.RunCount{
				Span:   profile.Span{Start: cmp.Or(runs.Since, stats.Start), End: stats.End},
				Timing: annex.Timing{Runs: runs.Runs, Time: runs.Time},
			})
		}
	}
	return err
}

func (r *Result) addBench() error {
	all, err := Annexes[annex.Bench](r)
	if len(all) == 0 {
		return err
	}
	if err := all[0].Check(); err != nil {
		return records.CannotRead(r.file.Name, err)
	}
	r.Bench = all[0]
	return nil
}

// addTestRuns marks the loads that 'hotbee run' drove.
func (r *Result) addTestRuns() error {
	var err error
	r.TestRuns, err = Annexes[annex.TestRun](r)
	for _, run := range r.TestRuns {
		for _, part := range run.Parts() {
			if load := r.Loads.Find(part.ProgramID); load != nil {
				load.TestRun = part
			}
		}
	}
	return err
}

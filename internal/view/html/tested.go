package html

import (
	"slices"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/analysis/runcost"
	"hotbee/internal/profile"
	"hotbee/internal/view/text"
)

// testedProgram is what a test run adds to a program's source. Its zero value adds nothing.
type testedProgram struct {
	measured *runcost.Program
	// coverage has the tag of each line that did not run in every way.
	coverage map[place]string
}

type place struct {
	file string
	line int
}

// findRun takes a result only if its cost was shared out by the very samples that the page shows.
func findRun(runs []*runcost.TestRun, account *cost.Account, program *cost.Program) testedProgram {
	for _, run := range runs {
		for _, part := range slices.Concat([]*runcost.TestRun{run}, run.Attached) {
			loads := sameLoads(account.Profile, part.Program.Loads)
			if slices.Contains(loads, program.Loads[0]) && account.Usage(loads...).Sampled == part.Program.Weight {
				return testedProgram{part.Program, coverageTags(run)}
			}
		}
	}
	return testedProgram{}
}

// sameLoads finds loads from another reading of the recording.
func sameLoads(p *profile.Profile, others []*profile.Load) (loads []*profile.Load) {
	for _, load := range p.Loads {
		if slices.ContainsFunc(others, func(other *profile.Load) bool { return other.ID == load.ID }) {
			loads = append(loads, load)
		}
	}
	return loads
}

func coverageTags(run *runcost.TestRun) map[place]string {
	tags := map[place]string{}
	coverage := runcost.CoverageOf(&run.TestRun.Exact)
	for _, branch := range coverage.OneWay {
		tags[place{branch.File, int(branch.Line)}] = "one way only"
	}
	for _, line := range coverage.Lines {
		if line.Executions == 0 && !line.Merged {
			tags[place{line.File, int(line.Line)}] = "never ran"
		}
	}
	return tags
}

func (t testedProgram) perRun(part profile.Weight) string {
	if t.measured == nil || part.Period == 0 {
		return ""
	}
	return text.CostPerRun(t.measured, part)
}

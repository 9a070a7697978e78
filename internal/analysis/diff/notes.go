package diff

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"

	"hotbee/internal/analysis/runcost"
)

// explain says where the numbers could mislead.
func (r *Result) explain() {
	var uncounted []string
	for i, v := range r.Versions {
		if !v.HasCounts() {
			uncounted = append(uncounted, v.Name)
		}
		if i == 0 || v.Profile != r.Versions[i-1].Profile {
			for _, warning := range v.Warnings() {
				r.Warnings = append(r.Warnings, v.Name+": "+warning)
			}
			if !v.Event().HasStacks {
				r.note("%s has no stacks, so the time of helpers is not charged to the programs that called them; record with -g", v.Name)
			}
		}
		if i > 0 {
			r.explainConditions(r.Versions[0], v)
		}
	}
	if len(uncounted) > 0 {
		r.note("without run counts (%s), totals are compared and equal work is assumed. In recordings of equal length, an untouched function "+
			"looks slower when its neighbour gets faster; 'hotbee record --bpf-stats' compares the cost per run", list(uncounted))
	}
	for _, p := range r.Programs {
		r.explainLocks(p)
		if !p.PerRun && p.isCompared() && len(uncounted) == 0 {
			r.note("the kernel counted no runs of %s, which may be reached by tail calls, so its totals are compared and equal work is assumed", p.Name)
		}
		r.explainCounts(p)
	}
}

func (r *Result) note(format string, args ...any) {
	if sentence := fmt.Sprintf(format, args...); !slices.Contains(r.Notes, sentence) {
		r.Notes = append(r.Notes, sentence)
	}
}

func (r *Result) explainConditions(first, v runcost.Version) {
	a, b := &first.Profile.Header, &v.Profile.Header
	if a.CPUDesc != b.CPUDesc && a.CPUDesc != "" && b.CPUDesc != "" {
		r.note("%s and %s are from different processors (%s; %s), and the intervals do not cover that", first.Name, v.Name, a.CPUDesc, b.CPUDesc)
	} else if a.OSRelease != b.OSRelease && a.OSRelease != "" && b.OSRelease != "" {
		r.note("%s and %s are from different kernels (%s; %s), and the intervals do not cover that", first.Name, v.Name, a.OSRelease, b.OSRelease)
	}
	if first.TestRun == nil || v.TestRun == nil {
		if first.TestRun != v.TestRun {
			r.note("%s and %s were measured in different ways, one by 'hotbee run' and one at work, and the intervals do not cover that", first.Name, v.Name)
		}
		return
	}
	if !bytes.Equal(first.TestRun.InputDigest, v.TestRun.InputDigest) {
		r.note("%s and %s were fed different input (%s; %s)", first.Name, v.Name, first.TestRun.Input, v.TestRun.Input)
	}
	if first.TestRun.BackToBack != v.TestRun.BackToBack {
		r.note("of %s and %s, one ran back to back and one in a system call for each run, which reads up to some 100 ns higher; "+
			"'hotbee run A B' times both alike", first.Name, v.Name)
		return
	}
	before, beforeErr := runcost.Summarize(first)
	after, afterErr := runcost.Summarize(v)
	if beforeErr != nil || afterErr != nil {
		return
	}
	if verdictsDiffer(before.Verdicts, after.Verdicts) || verdictsDiffer(after.Verdicts, before.Verdicts) {
		r.note("the verdicts differ, so the versions may not do the same job: %s returns %s, and %s returns %s",
			first.Name, verdictList(before.Verdicts), v.Name, verdictList(after.Verdicts))
	}
	// The harness is the same code each time, and so a gauge of the machine.
	const steady = 0.1
	if shift := after.Harness/before.Harness - 1; first.Profile != v.Profile && math.Abs(shift) > steady {
		r.note("the harness took %+.0f%% in %s against %s, so the machine's own speed changed; 'hotbee run A B' interleaves versions to cancel that",
			100*shift, v.Name, first.Name)
	}
}

func verdictsDiffer(these, those []runcost.Verdict) bool {
	const points = 1
	return slices.ContainsFunc(these, func(this runcost.Verdict) bool {
		i := slices.IndexFunc(those, func(that runcost.Verdict) bool { return that.Name == this.Name })
		return i < 0 && this.Percent > points || i >= 0 && math.Abs(those[i].Percent-this.Percent) > points
	})
}

func verdictList(verdicts []runcost.Verdict) string {
	var parts []string
	for _, verdict := range verdicts {
		parts = append(parts, fmt.Sprintf("%s %.0f%%", verdict.Name, verdict.Percent))
	}
	return strings.Join(parts, ", ")
}

func (r *Result) explainLocks(p *Program) {
	for i, m := range p.Measured {
		if m != nil && m.InterruptsOffPercent() >= runcost.NotableInterruptsOff {
			r.note("in %s, %.0f%% of %s's time was spent under a lock with interrupts off, where %s cannot sample, "+
				"so it shows on the unlock and not on the lines that took it", r.Versions[i].Name, m.InterruptsOffPercent(), m.Name, r.Versions[i].Event().Name)
		}
	}
}

func (r *Result) explainCounts(p *Program) {
	for i, m := range p.Measured {
		switch {
		case m == nil:
		case m.Basis == runcost.Counted && m.Disagrees:
			r.note("sampled and counted time disagree for %s in %s: the samples miss it, as when it runs with interrupts off or in tasks that "+
				"were not recorded. Its cost is the kernel's count, which includes some tens of ns of counting", p.Name, r.Versions[i].Name)
		case m.Disagrees:
			r.note("sampled and counted time disagree for %s in %s: %.0f ns and %.0f ns per run. It may have been preempted, which the "+
				"kernel counts, or also run where it was not sampled, and then its cost is too low", p.Name, r.Versions[i].Name,
				float64(m.Weight.Period)/float64(m.Runs), float64(m.CountedTime)/float64(m.Runs))
		}
	}
}

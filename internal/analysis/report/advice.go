package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"hotbee/internal/profile"
)

// Advice says, in sentences, where the overview's numbers would mislead and what to do about it.
func Advice(p *profile.Profile, o *Overview) []string {
	if o.Event.NoKernel && (p.ByHotbee || len(p.Programs) > 0) {
		return []string{fmt.Sprintf("%s samples user mode only, and BPF programs run in the kernel; to see them, record as root and without :u", o.Event.Name)}
	}
	var advice []string
	for _, program := range o.Programs {
		if sentence := interruptsOff(o.Event, program); sentence != "" && len(advice) < 3 {
			advice = append(advice, sentence)
		}
	}
	if len(o.Programs) > 0 && !o.Event.HasStacks && !o.Event.Traced {
		advice = append(advice, "the recording has no stacks, so the time of helpers is not charged to the programs that called them; record with -g")
	}
	if len(o.Programs) > 0 && o.Event.HasStacks && !o.Event.Traced && !p.ByHotbee && p.Header.Arch == "aarch64" {
		advice = append(advice, "perf's stacks on arm64 skip the caller of a function without a frame, so small helpers may count as hook overhead; 'hotbee record' keeps that caller")
	}
	if at := slices.IndexFunc(o.Programs, linesScrambled); at >= 0 {
		advice = append(advice, o.Programs[at].Loads[0].Name+" has no source lines: the kernel scrambles them when net.core.bpf_jit_harden blinds a program with subprograms")
	}
	if len(o.Programs) > 0 && lacksLines(o.Programs[0].Loads[0]) {
		advice = append(advice, o.Programs[0].Loads[0].Name+" has no source lines; build it with clang -g, and load it with its BTF")
	}
	return append(advice, unsampled(p, o)...)
}

// ConcernsBPF reports whether Advice could have anything to say about programs.
func ConcernsBPF(p *profile.Profile) bool {
	return len(p.Programs) > 0 && (p.ByHotbee || slices.ContainsFunc(p.Programs, func(program *profile.Program) bool { return program.ByWorkload }) ||
		slices.ContainsFunc(p.Functions, func(f *profile.Function) bool { return f.Program != nil }))
}

func linesScrambled(program *ProgramCost) bool {
	return program.Loads[0].Code != nil && program.Loads[0].Code.LinesScrambled()
}

func lacksLines(program *profile.Program) bool {
	return program.Code != nil && len(program.Code.Raw.LineInfo) == 0
}

// interruptsOff explains the samples that a timer could take only once a program had let go of a lock.
func interruptsOff(event *profile.Event, program *ProgramCost) string {
	var all profile.Weight
	var worst *LineCost
	for _, line := range program.Lines {
		if all = all.Plus(line.InterruptsOff); worst == nil || line.InterruptsOff.Period > worst.InterruptsOff.Period {
			worst = line
		}
	}
	share := all.Percent(program.Weight.Period)
	if share < 2 {
		return ""
	}
	return fmt.Sprintf("%.0f%% of %s's time was spent with interrupts off, in the code before %s (%s). %s cannot sample there, "+
		"so those samples are deferred to the unlock: look at the lines that run under the lock, or record cycles on a host that has a PMU",
		share, program.Loads[0].Name, worst.Unlock, cmp.Or(worst.Source.String(), worst.Function), event.Name)
}

// ownPrefix starts the names of the programs that hotbee itself loads.
const ownPrefix = "hotbee_"

// unsampled explains programs that were there and got no samples.
func unsampled(p *profile.Profile, o *Overview) []string {
	sampled := map[*profile.Program]bool{}
	for i := range p.Locations {
		sampled[p.Locations[i].Function.Program] = true
	}
	var unseen, elsewhere, others []string
	for _, program := range p.Programs {
		switch {
		case isFeatureProbe(program), strings.HasPrefix(program.Name, ownPrefix):
		case o.Event.Maskable && runsWithInterruptsOff(program) && (program.ByWorkload || systemWide(p)):
			unseen = append(unseen, program.Name)
		case sampled[program] || systemWide(p):
		case program.ByWorkload:
			elsewhere = append(elsewhere, program.Name)
		default:
			others = append(others, program.Name)
		}
	}
	var advice []string
	if len(unseen) > 0 {
		advice = append(advice, fmt.Sprintf("%s mostly run with interrupts off, where %s cannot sample; that time is among the %.1f%% of samples "+
			"that are deferred outside BPF. Use 'hotbee stat --prog', or record cycles on a host that has a PMU",
			"programs on scheduler and interrupt hooks ("+nameList(unseen)+")", o.Event.Name, o.Deferred.Percent(o.Event.Period)))
	}
	if len(elsewhere) == 0 && len(o.Programs) == 0 && p.ByHotbee {
		elsewhere = others
	}
	if len(elsewhere) > 0 {
		advice = append(advice, "loaded but never sampled: "+nameList(elsewhere)+
			". A program runs in whichever task triggers it, which may not be one that was recorded; try 'hotbee record -a'")
	}
	return advice
}

func systemWide(p *profile.Profile) bool {
	options := p.Header.CommandLine
	if end := slices.Index(options, "--"); end >= 0 {
		options = options[:end]
	}
	return p.SystemWide || !p.ByHotbee && slices.ContainsFunc(options, func(option string) bool {
		return option == "-a" || option == "--all-cpus" || option == "-ag" || option == "-ga"
	})
}

// isFeatureProbe recognises the stubs with which loaders try out the kernel: tiny, and nameless or gone at once.
func isFeatureProbe(program *profile.Program) bool {
	const stubSize, stubLife = 128, 50_000_000
	brief := program.Unloaded != 0 && program.Unloaded-program.Loaded < stubLife
	if program.Code == nil {
		return brief
	}
	return lacksLines(program) && len(program.Code.Raw.JIT) <= stubSize && (brief || program.Code.Name == "")
}

func runsWithInterruptsOff(program *profile.Program) bool {
	attach := program.Attach()
	return program.Type == "perf_event" || slices.ContainsFunc(
		[]string{"sched_switch", "sched_wak", "sched_migrate", "sched_stat", "sched_ext", "irq_handler", "hrtimer_expire"},
		func(hook string) bool { return strings.Contains(attach, hook) })
}

func nameList(names []string) string {
	const shown = 3
	if names = slices.Compact(slices.Sorted(slices.Values(names))); len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

package report

import (
	"slices"
	"strings"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/analysis/loadcost"
	"hotbee/internal/profile"
)

// Advice says where the costs of an account's programs would mislead, and what to do about it.
func Advice(a *cost.Account) []profile.Notice {
	p := a.Profile
	if a.Event.Elapsed == profile.OffCPU {
		return nil // it is no measure of programs
	}
	if advice := loadcost.Advice(p); advice != nil {
		return advice
	}
	if a.Event.NoKernel && slices.ContainsFunc(p.Loads, func(load *profile.Load) bool { return isOfInterest(a, load) }) {
		return []profile.Notice{{Kind: profile.UserModeOnly, Event: a.Event.Name}}
	}
	sampled := slices.DeleteFunc(slices.Clone(a.Programs), func(program *cost.Program) bool {
		return program.Sampled.Count == 0 || program.IsWaitHook()
	})
	return slices.Concat(onLocks(a, sampled), onStacks(a, sampled), onLines(sampled), onCounts(a), onUnsampled(a),
		Hints(p, a.Event))
}

// ConcernsBPF reports whether Advice could have anything to say, without the cost of an account.
func ConcernsBPF(p *profile.Profile) bool {
	isSampled := func(f *profile.Function) bool { return f.Load != nil }
	isWorkloads := func(load *profile.Load) bool { return load.ByWorkload }
	return len(p.Loads) > 0 && p.ByHotbee || slices.ContainsFunc(p.Loads, isWorkloads) ||
		slices.ContainsFunc(p.Functions, isSampled)
}

func onLocks(a *cost.Account, programs []*cost.Program) (notices []profile.Notice) {
	const most = 3
	for _, program := range programs {
		isUnderLock := func(entry cost.Entry) bool { return entry.Charge.Unlock != nil }
		if len(notices) < most && slices.ContainsFunc(a.EntriesOf(program.Loads...), isUnderLock) {
			notices = append(notices, a.LockNotice(program.Program, program.Breakdown())...)
		}
	}
	return notices
}

func onStacks(a *cost.Account, programs []*cost.Program) []profile.Notice {
	switch {
	case len(programs) == 0 || a.Event.Traced:
		return nil
	case !a.Event.HasStacks:
		return []profile.Notice{{Kind: profile.NoStacks}}
	case !a.Profile.ByHotbee && a.Profile.Header.Arch == "aarch64":
		return []profile.Notice{{Kind: profile.FramelessCaller}}
	}
	return nil
}

// onLines speaks of the hottest program, and of any whose lines the kernel spoiled.
func onLines(programs []*cost.Program) []profile.Notice {
	var notices []profile.Notice
	for i, program := range programs {
		load := profile.WithCode(program.Loads)
		if load == nil {
			continue
		}
		if load.Code.LinesScrambled() {
			return append(notices, cost.LinesNotice(load)...)
		}
		if i == 0 {
			notices = slices.Concat(cost.LinesNotice(load), cost.InliningNotice(load))
		}
	}
	return notices
}

// WithoutLines is for a view that would add the hottest program's lines to its functions, if it had the code.
func WithoutLines(a *cost.Account) []profile.Notice {
	isTold := slices.ContainsFunc(a.Profile.Warnings, func(n profile.Notice) bool { return n.Kind == profile.MissedCode })
	hottest := slices.IndexFunc(a.Programs, func(program *cost.Program) bool { return program.Sampled.Count > 0 })
	if isTold || hottest < 0 || profile.WithCode(a.Programs[hottest].Loads) != nil {
		return nil
	}
	return []profile.Notice{{Kind: profile.MissedCode, Count: 1}}
}

// onCounts passes over a program that ran too briefly for any sample to be expected.
func onCounts(a *cost.Account) []profile.Notice {
	var missed []*profile.Program
	for _, program := range a.Programs {
		if program.Basis == cost.Counted && a.Disagree(program.Sampled, program.Counts) {
			missed = append(missed, program.Program)
		}
	}
	if len(missed) == 0 {
		return nil
	}
	return []profile.Notice{{Kind: profile.CostIsCounted, Programs: missed, Event: a.Event.Name}}
}

// onUnsampled names the programs whose cost the recording could not see.
func onUnsampled(a *cost.Account) []profile.Notice {
	p := a.Profile
	var masked, elsewhere []*profile.Program
	for _, program := range p.Programs {
		at := slices.IndexFunc(program.Loads, func(load *profile.Load) bool { return isOfInterest(a, load) })
		usage := a.Usage(program.Loads...)
		switch {
		case at < 0 || usage.Runs > 0:
		case p.Counted != profile.Span{}:
			// The kernel would have counted any run.
		case a.Event.Maskable && slices.ContainsFunc(program.Loads, (*profile.Load).RunsWithInterruptsOff):
			masked = append(masked, program)
		case usage.Sampled.Count == 0 && a.IsWhole() && !p.SamplesAllTasks() && len(p.TestRuns) == 0:
			elsewhere = append(elsewhere, program)
		}
	}
	var notices []profile.Notice
	if len(masked) > 0 {
		// A filter by program would hide those samples, which are no program's.
		deferred := cost.New(p, a.Event, profile.Filter{}).Deferred
		notices = append(notices, profile.Notice{
			Kind: profile.CannotBeSampled, Programs: masked, Event: a.Event.Name, Percent: deferred.Percent(a.Event.Period),
		})
	}
	if len(elsewhere) > 0 {
		notices = append(notices, profile.Notice{Kind: profile.NeverSampled, Programs: elsewhere})
	}
	return notices
}

// ownPrefix starts the names of the programs that hotbee itself loads.
const ownPrefix = "hotbee_"

// isOfInterest leaves out other people's programs, unless the user asked for them by name.
func isOfInterest(a *cost.Account, load *profile.Load) bool {
	filter := a.Filter()
	if filter.ChoosesPrograms() {
		return a.Keeps(load)
	}
	return a.Concerns(load) && !isFeatureProbe(load) && !strings.HasPrefix(load.Name, ownPrefix)
}

// isFeatureProbe recognises the stubs with which loaders try out the kernel: tiny, and nameless or gone at once.
func isFeatureProbe(load *profile.Load) bool {
	const stubSize = 128
	const stubLife = 50_000_000
	brief := load.Unloaded != 0 && load.Unloaded-load.Loaded < stubLife
	if load.Code == nil {
		return brief
	}
	return !load.HasLines() && len(load.Code.Raw.JIT) <= stubSize && (brief || load.Code.Name == "")
}

package annotate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/profile"
)

// Options say how much to fill in.
type Options struct {
	// Instructions fills in each block's BPF and native instructions. A function without source,
	// and one that is asked for with an offset, always has them.
	Instructions bool
	// AsCompiled leaves the lines of inlined functions in the function that they were inlined into.
	// A name with an offset implies it.
	AsCompiled bool
	// Files gives the code and source of user and kernel functions. If it is nil, only BPF can be annotated.
	Files Files
	// Intel spells x86 code in Intel's syntax.
	Intel bool
	// Objects, if there are any, are the only shared objects in which a name is sought.
	Objects []string
	// Buckets, if not 0, is the number that the profile has. Costs then have their Series.
	Buckets int
}

// Annotator annotates the functions of an account, whose profile must have exact addresses.
type Annotator struct {
	*cost.Account
	options Options
}

// New does no work yet.
func New(account *cost.Account, options Options) Annotator { return Annotator{account, options} }

// Breakdown is the account's, with the options' Buckets.
func (a Annotator) Breakdown(loads []*profile.Load, detail cost.Detail) *cost.Breakdown {
	return a.Account.Breakdown(loads, a.overTime(detail))
}

// BreakdownOf is the account's, with the options' Buckets.
func (a Annotator) BreakdownOf(functions []*profile.Function, detail cost.Detail) *cost.Breakdown {
	return a.Account.BreakdownOf(functions, a.overTime(detail))
}

func (a Annotator) overTime(detail cost.Detail) cost.Detail {
	detail.Slices = a.options.Buckets
	detail.SliceOf = func(s *profile.Sample) int { return int(s.Bucket) }
	return detail
}

// Program annotates all functions of some loads of one program.
func (a Annotator) Program(loads []*profile.Load) (*Result, error) {
	return a.annotateBPF(a.targets(loads, func(*profile.Load) focus { return focus{whole: true} }))
}

// Function annotates a user or kernel function of the profile, with those that were inlined into it.
func (a Annotator) Function(f *profile.Function) (*Result, error) {
	return a.annotateBinary([]*profile.Function{f}, "")
}

// Name annotates what a user typed: a profile.Selector, perhaps with an offset as in a crash log.
// "" stands for the hottest BPF program.
func (a Annotator) Name(typed string) (*Result, error) {
	if typed == "" {
		return a.hottest()
	}
	wanted := parsePlace(typed)
	if !wanted.hasOffset {
		return a.find(wanted)
	}
	a.options.Instructions = true
	a.options.AsCompiled = true
	result, err := a.find(wanted)
	if err != nil {
		return nil, err
	}
	return result, locate(result, wanted)
}

// BothWays annotates a name as it was compiled and as it was written.
// For a function that was only ever inlined, the second stands for the first too.
func BothWays(account *cost.Account, options Options, name string) (compiled, written *Result, err error) {
	options.AsCompiled = false
	written, err = New(account, options).Name(name)
	if err != nil {
		return nil, nil, err
	}
	options.AsCompiled = true
	compiled, err = New(account, options).Name(name)
	if errors.Is(err, ErrInlined) {
		return written, written, nil
	}
	return compiled, written, err
}

func (a Annotator) hottest() (*Result, error) {
	atWork := slices.DeleteFunc(slices.Clone(a.Programs), (*cost.Program).IsWaitHook)
	var loads []*profile.Load
	for _, program := range a.Profile.Programs {
		if a.isCandidate(program, atWork) && slices.ContainsFunc(program.Loads, a.isLoadInObjects) {
			loads = append(loads, program.Loads...)
		}
	}
	if len(loads) > 0 {
		return a.hottestProgram(loads)
	}
	hot := slices.Concat(a.HotFunctions(profile.KindUser), a.HotFunctions(profile.KindKernel))
	if len(a.options.Objects) > 0 {
		if len(hot) == 0 {
			return nil, fmt.Errorf("no named function in %s has samples", strings.Join(a.options.Objects, " or "))
		}
		return a.Function(hot[0])
	}
	if len(hot) > 0 && a.options.Files != nil {
		result, err := a.Function(hot[0])
		if err != nil {
			return nil, fmt.Errorf("no BPF program has samples, and %w", err)
		}
		if hot[0].Object.Kind == profile.KindUser {
			result.note(profile.Notice{Kind: profile.HottestIsUserCode})
		}
		return result, nil
	}
	if len(a.Profile.Loads) > 0 {
		return nil, errors.New("no BPF program has samples; " +
			"name one of those that 'hotbee prog list -i FILE' shows to see its code")
	}
	return nil, errors.New("the recording has no BPF program, and no samples in a named function")
}

// isCandidate takes the programs with samples, or else those with counted runs. Without any, the workload's own
// programs are of interest, but not its loader's probes of the kernel. The hooks that time waits never are.
func (a Annotator) isCandidate(program *profile.Program, atWork []*cost.Program) bool {
	if profile.IsWaitHook(program.Name) {
		return false
	}
	if a.HasSampledPrograms() {
		return a.Usage(program.Loads...).Sampled.Count > 0
	}
	if len(atWork) > 0 {
		return program == atWork[0].Program
	}
	if a.Event.Unit().IsExact() {
		return true // a count of 0, such as that of a program without forks, is a result too
	}
	return slices.ContainsFunc(program.Loads, func(load *profile.Load) bool { return load.ByWorkload && load.HasLines() })
}

// isLoadInObjects goes by the load's functions, each of which is a shared object to perf.
func (a Annotator) isLoadInObjects(load *profile.Load) bool {
	isOfLoad := func(f *profile.Function) bool { return f.Load == load && a.isInObjects(f) }
	return len(a.options.Objects) == 0 || slices.ContainsFunc(a.Profile.Functions, isOfLoad)
}

func (a Annotator) hottestProgram(loads []*profile.Load) (*Result, error) {
	targets := a.targets(loads, func(*profile.Load) focus { return focus{whole: true} })
	best := max(slices.IndexFunc(targets, target.hasCode), 0)
	result, err := a.annotateBPF(targets[best : best+1])
	if err == nil && best > 0 {
		hotter := []*profile.Program{targets[0].loads[0].Program}
		result.note(profile.Notice{Kind: profile.HotterWithoutCode, Programs: hotter})
	}
	return result, err
}

func (r *Result) note(notices ...profile.Notice) {
	for _, notice := range notices {
		r.Notes = profile.AddNotice(r.Notes, notice)
	}
}

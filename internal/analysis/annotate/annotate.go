package annotate

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/analysis/callsite"
	"hotbee/internal/profile"
)

// Options say which samples count, and how much to fill in.
type Options struct {
	// Event is an index in the profile's events, such as its MainEvent.
	Event int32
	// Instructions fills in each block's BPF and native instructions. A function without source,
	// and one that is asked for with an offset, always has them.
	Instructions bool
	// Files gives the code and source of user functions. If it is nil, only BPF can be annotated.
	Files Files
}

// Annotator annotates the functions of one profile. It is not safe for concurrent use.
type Annotator struct {
	profile *profile.Profile
	options Options
	sites   *callsite.Index
	// charged has each program's samples.
	charged map[*profile.Program][]chargedSample
	weights map[*profile.Program]profile.Weight
}

type chargedSample struct {
	*profile.Sample
	charge profile.Charge
}

// New passes over the samples once. Keep the Annotator to annotate several things.
func New(p *profile.Profile, options Options) *Annotator {
	a := &Annotator{
		profile: p, options: options, sites: callsite.NewIndex(p),
		charged: map[*profile.Program][]chargedSample{}, weights: map[*profile.Program]profile.Weight{},
	}
	for i := range p.Samples {
		s := &p.Samples[i]
		if s.Event != options.Event {
			continue
		}
		if charge := p.Charge(s); charge.Program != nil {
			a.charged[charge.Program] = append(a.charged[charge.Program], chargedSample{s, charge})
			a.weights[charge.Program] = a.weights[charge.Program].Plus(profile.Weight{Count: s.Count, Period: s.Period})
		}
	}
	return a
}

// Program annotates all functions of one load of a program.
func (a *Annotator) Program(program *profile.Program) (*Result, error) {
	return a.annotateBPF(program.Name, []target{{loads: []*profile.Program{program}, function: wholeProgram}})
}

// Function annotates one function of the profile.
func (a *Annotator) Function(f *profile.Function) (*Result, error) {
	if f.Program == nil {
		return a.annotateUser([]*profile.Function{f})
	}
	return a.annotateBPF(f.Name, []target{{loads: []*profile.Program{f.Program}, function: f.Subprogram}})
}

// Name annotates what a user typed: a program, its ID or a function, in either spelling and perhaps
// with an offset as in a crash log. "" stands for the hottest BPF program.
func (a *Annotator) Name(typed string) (*Result, error) {
	if typed == "" {
		return a.hottest()
	}
	wanted := parsePlace(typed)
	if wanted.hasOffset && !a.options.Instructions {
		a.options.Instructions = true
		defer func() { a.options.Instructions = false }()
	}
	var result *Result
	var err error
	if targets := a.findBPF(wanted); len(targets) > 0 {
		result, err = a.annotateBPF(wanted.name, targets)
	} else if functions := a.findOther(wanted.name); len(functions) > 0 {
		result, err = a.annotateUser(functions)
	} else {
		return nil, a.notFound(wanted.name)
	}
	if err != nil || !wanted.hasOffset {
		return result, err
	}
	return result, locate(result, wanted)
}

func (a *Annotator) hottest() (*Result, error) {
	candidates := slices.DeleteFunc(slices.Clone(a.profile.Programs), func(program *profile.Program) bool {
		// Without any samples, the workload's own programs are of interest, but not its loader's probes of the kernel.
		hasSource := program.Code != nil && len(program.Code.Raw.LineInfo) > 0
		return a.weights[program].Count == 0 && (len(a.charged) > 0 || !program.ByWorkload || !hasSource)
	})
	var targets []target
	for _, program := range candidates {
		targets = append(targets, target{loads: []*profile.Program{program}, function: wholeProgram})
	}
	if targets = a.mergeLoads(targets); len(targets) > 0 {
		best := targets[max(slices.IndexFunc(targets, target.hasCode), 0)]
		result, err := a.annotateBPF(best.loads[0].Name, []target{best})
		if err == nil && !targets[0].hasCode() {
			result.note(targets[0].loads[0].Name + " is hotter, but the recording lacks its code")
		}
		return result, err
	}
	if f := a.hottestUser(); f != nil && a.options.Files != nil {
		result, err := a.Function(f)
		if err != nil {
			return nil, fmt.Errorf("no BPF program has samples, and %w", err)
		}
		result.note("no BPF program has samples, so this is the hottest user function")
		return result, nil
	}
	if len(a.profile.Programs) > 0 {
		return nil, errors.New("no BPF program has samples; name one of those that 'hotbee prog list -i FILE' shows to see its code")
	}
	return nil, errors.New("the recording has no BPF program, and no samples in a named user function")
}

func (a *Annotator) newResult(name string) *Result {
	result := &Result{Name: name}
	if int(a.options.Event) < len(a.profile.Events) {
		result.Event = a.profile.Events[a.options.Event]
	}
	return result
}

// note adds a sentence once.
func (r *Result) note(sentence string) {
	if !slices.Contains(r.Notes, sentence) {
		r.Notes = append(r.Notes, sentence)
	}
}

func listIDs(programs []*profile.Program) string {
	const most = 5
	var ids []string
	for _, program := range programs[:min(len(programs), most)] {
		ids = append(ids, strconv.FormatUint(uint64(program.ID), 10))
	}
	if len(programs) > most {
		ids = append(ids, fmt.Sprintf("and %d more", len(programs)-most))
	}
	return strings.Join(ids, ", ")
}

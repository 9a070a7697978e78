package report

import (
	"cmp"
	"maps"
	"slices"

	"hotbee/internal/profile"
)

// Overview answers a newcomer's question for one event: which programs cost what, and on which lines.
type Overview struct {
	Event *profile.Event
	// InPrograms includes what they called. InHooks is the cost of reaching them.
	InPrograms, InHooks profile.Weight
	Programs            []*ProgramCost // costliest first, as are all the lists
	Hooks               []Cost
	// Deferred is the time outside programs that was spent with interrupts off.
	Deferred profile.Weight
}

// Cost is the weight of something that has a name.
type Cost struct {
	Name   string
	Weight profile.Weight
}

// ProgramCost is one program's cost. Loads of the same code under the same name count as one.
type ProgramCost struct {
	Loads     []*profile.Program // by ascending ID
	Weight    profile.Weight
	Functions []Cost // each with the kernel code that it called, and without other BPF functions
	Lines     []*LineCost
}

// LineCost is the cost of a source line, or of all a function's code that has none.
type LineCost struct {
	Function string
	Source   profile.SourceLine
	Weight   profile.Weight
	Helpers  []Cost
	// InterruptsOff is the part that was spent before this line, in a region that it ends by calling Unlock.
	InterruptsOff profile.Weight
	Unlock        string
}

type programKey struct{ name, tag string }

type lineKey struct {
	function, file string
	line           int
}

type programSums struct {
	ProgramCost
	loads     map[*profile.Program]bool
	functions costs
	lines     map[lineKey]*LineCost
	helpers   map[*LineCost]costs
}

type costs map[string]profile.Weight

func (c costs) add(name string, s *profile.Sample) {
	c[name] = c[name].Plus(profile.Weight{Count: s.Count, Period: s.Period})
}

func (c costs) sorted() []Cost {
	var list []Cost
	for name, weight := range c {
		list = append(list, Cost{name, weight})
	}
	slices.SortFunc(list, func(a, b Cost) int {
		return cmp.Or(cmp.Compare(b.Weight.Period, a.Weight.Period), cmp.Compare(a.Name, b.Name))
	})
	return list
}

// Summarize makes the overview of one event, from a profile with stacks.
func Summarize(p *profile.Profile, event int32, filter profile.Filter) *Overview {
	o := &Overview{Event: &p.Events[event]}
	programs, hooks := map[programKey]*programSums{}, costs{}
	for i := range p.Samples {
		s := &p.Samples[i]
		if s.Event != event || !filter.KeepsThread(&p.Threads[s.Thread]) || !filter.KeepsFunction(p.Locations[s.Stack[0]].Function) {
			continue
		}
		switch charge := p.Charge(s); {
		case !filter.KeepsProgram(charge.Program):
		case charge.Program != nil:
			key := programKey{charge.Program.Name, charge.Program.Tag}
			if programs[key] == nil {
				programs[key] = &programSums{
					loads: map[*profile.Program]bool{}, functions: costs{}, lines: map[lineKey]*LineCost{}, helpers: map[*LineCost]costs{},
				}
			}
			o.InPrograms.Add(s)
			programs[key].add(p, s, charge)
		case charge.Hook != "":
			o.InHooks.Add(s)
			hooks.add(charge.Hook, s)
		case charge.Deferred:
			o.Deferred.Add(s)
		}
	}
	for _, sums := range programs {
		o.Programs = append(o.Programs, sums.finish())
	}
	slices.SortFunc(o.Programs, func(a, b *ProgramCost) int {
		return cmp.Or(cmp.Compare(b.Weight.Period, a.Weight.Period), comparePrograms(a.Loads[0], b.Loads[0]))
	})
	o.Hooks = hooks.sorted()
	return o
}

func comparePrograms(a, b *profile.Program) int {
	return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Tag, b.Tag))
}

func (sums *programSums) add(p *profile.Profile, s *profile.Sample, charge profile.Charge) {
	at := &p.Locations[s.Stack[charge.Frame]]
	sums.Weight.Add(s)
	sums.loads[charge.Program] = true
	sums.functions.add(functionName(at.Function), s)

	key := lineKey{functionName(at.Function), at.Source.File, at.Source.Line}
	line := sums.lines[key]
	if line == nil {
		line = &LineCost{Function: key.function, Source: at.Source}
		sums.lines[key], sums.helpers[line] = line, costs{}
	}
	line.Weight.Add(s)
	if unlock := p.UnlockedBy(s, charge); unlock != nil {
		line.InterruptsOff.Add(s)
		line.Unlock = max(line.Unlock, unlock.Name)
	} else if helper := p.HelperName(s, charge); helper != "" {
		sums.helpers[line].add(helper, s)
	}
}

func (sums *programSums) finish() *ProgramCost {
	sums.Loads, sums.Functions = slices.SortedFunc(maps.Keys(sums.loads), comparePrograms), sums.functions.sorted()
	for line, helpers := range sums.helpers {
		line.Helpers = helpers.sorted()
	}
	sums.Lines = slices.SortedFunc(maps.Values(sums.lines), func(a, b *LineCost) int {
		return cmp.Or(cmp.Compare(b.Weight.Period, a.Weight.Period),
			cmp.Compare(a.Source.File, b.Source.File), cmp.Compare(a.Source.Line, b.Source.Line), cmp.Compare(a.Function, b.Function))
	})
	return &sums.ProgramCost
}

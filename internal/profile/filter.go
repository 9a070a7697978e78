package profile

import (
	"fmt"
	"slices"

	"hotbee/internal/base/spelling"
)

// Filter chooses samples by who ran what. An empty list lets everything through.
type Filter struct {
	Comms      []string
	Pids, Tids []int32
	// Programs are Selectors. The time of the helpers that a program calls is its own too.
	Programs []string
	// Loads, if there are any, stand in the place of Programs.
	Loads   []*Load
	Objects []string // by name or path
	Symbols []string // Selectors
	// WithCallees has Objects and Symbols keep a sample by any frame of its stack, so that their totals stay whole.
	WithCallees bool
}

// ChoosesThreads reports whether any thread could be kept out.
func (f *Filter) ChoosesThreads() bool { return len(f.Comms)+len(f.Pids)+len(f.Tids) > 0 }

// ChoosesFunctions reports whether any function could be kept out.
func (f *Filter) ChoosesFunctions() bool { return len(f.Objects)+len(f.Symbols) > 0 }

// ChoosesPrograms reports whether any program could be kept out.
func (f *Filter) ChoosesPrograms() bool { return len(f.Programs)+len(f.Loads) > 0 }

// NamesInlined reports whether one of the Symbols is a function that was inlined into a program.
func (f *Filter) NamesInlined(loads []*Load) bool {
	return slices.ContainsFunc(loads, func(load *Load) bool {
		return slices.ContainsFunc(f.Symbols, func(name string) bool { return Selector(name).IsInlinedIn(load.Program) })
	})
}

// KeepsThread reports whether a thread passes.
func (f *Filter) KeepsThread(t *Thread) bool {
	return passes(f.Comms, t.Comm) && passes(f.Pids, t.Pid) && passes(f.Tids, t.Tid)
}

// KeepsFunction reports whether a frame passes.
func (f *Filter) KeepsFunction(function *Function) bool {
	if !passes(f.Objects, function.Object.Name) && !passes(f.Objects, function.Object.Path) {
		return false
	}
	isNamed := func(name string) bool { return Selector(name).Names(function) }
	return len(f.Symbols) == 0 || slices.ContainsFunc(f.Symbols, isNamed)
}

// KeepsLocation reports whether an address passes, by its function or by one that was inlined there.
func (f *Filter) KeepsLocation(location *Location) bool {
	if f.KeepsFunction(location.Function) {
		return true
	}
	return slices.ContainsFunc(location.Inlined, func(call InlinedCall) bool {
		return f.KeepsFunction(&Function{Name: call.Name, Object: location.Function.Object, Inlined: true})
	})
}

func passes[T comparable](wanted []T, value T) bool {
	return len(wanted) == 0 || slices.Contains(wanted, value)
}

// LoadSet is a choice of loads. If it is nil, all are chosen, and so is what has nothing to do with BPF.
type LoadSet map[*Load]bool

// Keeps reports whether a sample that is charged to a load, or to none, passes.
func (set LoadSet) Keeps(load *Load) bool { return set == nil || set[load] }

// ChooseLoads returns those of a recording's loads that pass.
func (f *Filter) ChooseLoads(all []*Load) LoadSet {
	if !f.ChoosesPrograms() {
		return nil
	}
	chosen := f.Loads
	if len(chosen) == 0 {
		for _, name := range f.Programs {
			chosen = append(chosen, Selector(name).Loads(all)...)
		}
	}
	set := LoadSet{}
	for _, load := range chosen {
		set[load] = true
	}
	return set
}

// CheckPrograms refuses a program's name that matches none of a recording's, and suggests the nearest.
func (f *Filter) CheckPrograms(loads []*Load) error {
	if len(f.Programs) == 0 || len(f.ChooseLoads(loads)) > 0 {
		return nil
	}
	return noSuch("BPF program", f.Programs[0], NamesIn(loads))
}

// Check refuses a list of names that matches nothing in the profile, since an empty result would hide the slip.
// A list passes if any of its names matches: a script may list more than one recording has.
func (f *Filter) Check(p *Profile) error {
	if err := f.CheckPrograms(p.Loads); err != nil {
		return err
	}
	if err := f.checkComms(p.Threads); err != nil {
		return err
	}
	objects := Filter{Objects: f.Objects}
	if len(f.Objects) > 0 && !slices.ContainsFunc(p.Functions, objects.KeepsFunction) {
		names := namesOf(p.Functions, func(f *Function) string { return f.Object.Name })
		return noSuch("sampled shared object", f.Objects[0], names)
	}
	if !f.NamesAnyFunction(p) {
		return noSuch("sampled function", f.Symbols[0], sampledFunctions(p))
	}
	return nil
}

// sampledFunctions names all that KeepsLocation could match, and so the inlined functions too.
func sampledFunctions(p *Profile) []string {
	names := namesOf(p.Functions, (*Function).Label)
	for i := range p.Locations {
		for _, call := range p.Locations[i].Inlined {
			names = append(names, call.Name)
		}
	}
	return names
}

// NamesAnyFunction reports whether the Symbols, if there are any, name some sampled function, inlined or not.
func (f *Filter) NamesAnyFunction(p *Profile) bool {
	symbols := Filter{Symbols: f.Symbols}
	isKept := func(location Location) bool { return symbols.KeepsLocation(&location) }
	return len(f.Symbols) == 0 || slices.ContainsFunc(p.Locations, isKept)
}

func (f *Filter) checkComms(threads []Thread) error {
	isKept := func(t Thread) bool { return slices.Contains(f.Comms, t.Comm) }
	if len(f.Comms) == 0 || slices.ContainsFunc(threads, isKept) {
		return nil
	}
	return noSuch("sampled command", f.Comms[0], namesOf(threads, func(t Thread) string { return t.Comm }))
}

func namesOf[T any](items []T, nameOf func(T) string) []string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = nameOf(item)
	}
	return names
}

func noSuch(noun, name string, known []string) error {
	return fmt.Errorf("the recording has no %s named %q%s", noun, name, spelling.Hint(name, known))
}

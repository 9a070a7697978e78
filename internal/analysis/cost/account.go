// Package cost is the one place where samples are charged and summed. Every view of a recording reads an Account,
// so that no two disagree.
//
// An Account holds the samples of one event that pass a filter, each with its charge, and what the kernel counted.
// Its Breakdowns take a program, or any user or kernel functions, apart into functions, lines and calls.
package cost

import (
	"cmp"
	"slices"
	"sync"

	"hotbee/internal/profile"
)

// Account is the cost of one event. Nothing in it changes, and many goroutines may share it.
type Account struct {
	Profile *profile.Profile
	// Event has the sums of all its samples, whatever the filter. Shares are of those.
	Event profile.Event
	// Entries are the samples that pass the filter, and Weight is their sum.
	Entries []Entry
	Weight  profile.Weight

	// InPrograms includes what they called. InHooks is the cost of reaching them.
	InPrograms, InHooks profile.Weight
	// Programs are those that have samples or counted runs, the costliest first.
	Programs []*Program
	Hooks    []Hook // the costliest first
	// Deferred is the time outside BPF that was spent with interrupts off. It is 0 in a recording without BPF.
	Deferred profile.Weight

	filter   profile.Filter
	chosen   profile.LoadSet
	loads    map[*profile.Load]*loadCost
	sites    *sites
	entering entering
	stacks   func() *stackIndex
	self     func() []profile.Weight
}

// Entry is a sample and its charge.
type Entry struct {
	*profile.Sample
	// Charge is never nil, and may be shared.
	Charge *profile.Charge
}

// Hook is the cost of one way of reaching programs.
type Hook struct {
	Name   string
	Weight profile.Weight
}

// Usage is what some loads cost, by samples and by the kernel's counts.
type Usage struct {
	// Sampled includes the kernel code that they called.
	Sampled profile.Weight
	Counts
	// Missed is the counted time that the samples lack, in nanoseconds. It is 0 unless the basis is Counted.
	Missed uint64
	Basis  Basis
	// Apart says that counted time is no part of what the event sampled, and so has no share of it.
	Apart bool
}

// Plus is the usage of two sets of loads.
func (u Usage) Plus(other Usage) Usage {
	return Usage{
		Sampled: u.Sampled.Plus(other.Sampled),
		Counts:  u.Counts.Plus(other.Counts),
		Missed:  u.Missed + other.Missed,
		Basis:   max(u.Basis, other.Basis),
		Apart:   u.Apart || other.Apart,
	}
}

// Cost is the weight that shares go by: the sampled one, with any time that only the counts have.
func (u Usage) Cost() profile.Weight {
	return profile.Weight{Count: u.Sampled.Count, Period: u.Sampled.Period + u.Missed}
}

// loadCost is the cost of one life of a program.
type loadCost struct {
	Usage
	entries []Entry
	// certain are the Counts without the intervals that a span of time cuts through.
	certain Counts
}

// Program is the cost of all loads of the same code.
type Program struct {
	*profile.Program
	Usage
	// Loads are those that have samples or counted runs, by ascending ID.
	Loads []*profile.Load
	// Breakdown has the program's functions and lines. It is worked out on first use.
	Breakdown func() *Breakdown
}

// New charges the samples of an event. Programs get the time of their helpers only if the profile has stacks.
func New(p *profile.Profile, event profile.Event, filter profile.Filter) *Account {
	a := &Account{
		Profile:  p,
		Event:    event,
		filter:   filter,
		chosen:   filter.ChooseLoads(p.Loads),
		loads:    map[*profile.Load]*loadCost{},
		sites:    newSites(p),
		entering: newEntering(),
	}
	a.stacks = sync.OnceValue(a.newStackIndex)
	a.self = sync.OnceValue(a.sumSelf)
	a.chargeSamples()
	a.entering.link(p)
	a.addCounts()
	a.joinLoads()
	return a
}

// Main is the account of the profile's main event, with nothing left out.
func Main(p *profile.Profile) *Account { return New(p, p.MainEvent(), profile.Filter{}) }

// Filter is what the account was made with.
func (a *Account) Filter() profile.Filter { return a.filter }

// WithInlinedFrames returns the same account, with a frame of its own for each inlined call in the entries' stacks.
func (a *Account) WithInlinedFrames() *Account {
	expanded := a.Profile.WithInlinedFrames()
	if expanded == a.Profile {
		return a
	}
	return New(expanded, a.Event, a.filter)
}

// IsWhole reports whether no sample of the event was left out, here or when the profile was read.
func (a *Account) IsWhole() bool { return len(a.Profile.OnlyTimes) == 0 && a.seesAllRuns() }

// Keeps reports whether the filter lets a load through.
func (a *Account) Keeps(load *profile.Load) bool { return a.chosen.Keeps(load) }

// Usage sums some loads.
func (a *Account) Usage(loads ...*profile.Load) (usage Usage) {
	for _, load := range loads {
		if known := a.loads[load]; known != nil {
			usage = usage.Plus(known.Usage)
		}
	}
	return usage
}

// EntriesOf returns the entries that are charged to some loads.
func (a *Account) EntriesOf(loads ...*profile.Load) (entries []Entry) {
	for _, load := range loads {
		if known := a.loads[load]; known != nil {
			entries = append(entries, known.entries...)
		}
	}
	return entries
}

func (a *Account) chargeSamples() {
	p := a.Profile
	// Without any BPF in the profile, no stack needs walking.
	hasBPF := len(p.Loads) > 0 || slices.ContainsFunc(p.Functions, func(f *profile.Function) bool {
		return f.Load != nil || f.Role.Hook != ""
	})
	passes := a.passes()
	hooks := map[string]profile.Weight{}
	uncharged := &profile.Charge{}
	a.Entries = make([]Entry, 0, min(uint64(len(p.Samples)), a.Event.Samples))
	for i := range p.Samples {
		s := &p.Samples[i]
		if !a.Event.Has(s) || !passes(s) {
			continue
		}
		entry := Entry{s, uncharged}
		if hasBPF {
			if charge := p.Charge(s); charge.Load != nil || charge.Hook != "" {
				entry.Charge = new(charge)
			}
		}
		a.entering.add(p, entry)
		if !a.chosen.Keeps(entry.Charge.Load) {
			continue
		}
		a.Entries = append(a.Entries, entry)
		a.Weight.Add(s)
		if hasBPF {
			a.book(entry, hooks)
		}
	}
	for name, weight := range hooks {
		a.Hooks = append(a.Hooks, Hook{name, weight})
	}
	slices.SortFunc(a.Hooks, func(x, y Hook) int {
		return cmp.Or(cmp.Compare(y.Weight.Period, x.Weight.Period), cmp.Compare(x.Name, y.Name))
	})
}

// passes returns the filter's test of a sample's thread and function. A sample goes by the function that it fell
// in, or by any that was inlined there. WithCallees, it goes by their callers too.
func (a *Account) passes() func(*profile.Sample) bool {
	p := a.Profile
	if !a.filter.ChoosesThreads() && !a.filter.ChoosesFunctions() {
		return func(*profile.Sample) bool { return true }
	}
	return func(s *profile.Sample) bool {
		if !a.filter.KeepsThread(&p.Threads[s.Thread]) {
			return false
		}
		for _, id := range s.Stack {
			location := &p.Locations[id]
			if a.filter.KeepsLocation(location) {
				return true
			}
			if !location.Function.Inlined && !a.filter.WithCallees {
				break
			}
		}
		return false
	}
}

func (a *Account) book(entry Entry, hooks map[string]profile.Weight) {
	switch charge := entry.Charge; {
	case charge.Load != nil:
		load := a.load(charge.Load)
		load.Sampled.Add(entry.Sample)
		load.entries = append(load.entries, entry)
		a.InPrograms.Add(entry.Sample)
	case charge.Hook != "":
		hooks[charge.Hook] = hooks[charge.Hook].Plus(entry.Weight())
		a.InHooks.Add(entry.Sample)
	case a.Profile.Deferred(entry.Sample):
		a.Deferred.Add(entry.Sample)
	}
}

func (a *Account) load(load *profile.Load) *loadCost {
	if a.loads[load] == nil {
		a.loads[load] = &loadCost{}
	}
	return a.loads[load]
}

func (a *Account) joinLoads() {
	programs := map[*profile.Program]*Program{}
	for load, cost := range a.loads {
		if cost.Sampled.Count == 0 && cost.Runs == 0 {
			continue
		}
		program := programs[load.Program]
		if program == nil {
			program = &Program{Program: load.Program}
			programs[load.Program] = program
		}
		program.Loads = append(program.Loads, load)
	}
	for _, program := range programs {
		slices.SortFunc(program.Loads, a.compareLoads)
		a.settleBasis(program.Loads)
		program.Usage = a.Usage(program.Loads...)
		program.Breakdown = sync.OnceValue(func() *Breakdown { return a.Breakdown(program.Loads, Detail{}) })
		if program.IsAtWork() {
			a.Programs = append(a.Programs, program)
		}
	}
	slices.SortFunc(a.Programs, func(x, y *Program) int {
		return cmp.Or(
			cmp.Compare(y.Cost().Period, x.Cost().Period),
			cmp.Compare(y.Time, x.Time),
			a.compareLoads(x.Loads[0], y.Loads[0]),
		)
	})
}

func (a *Account) compareLoads(x, y *profile.Load) int {
	return cmp.Or(compareLoads(x, y), cmp.Compare(a.Profile.HostOf(x), a.Profile.HostOf(y)))
}

func compareLoads(x, y *profile.Load) int {
	return cmp.Or(
		cmp.Compare(x.ID, y.ID),
		cmp.Compare(x.Name, y.Name),
		cmp.Compare(x.Tag, y.Tag),
		cmp.Compare(x.Loaded, y.Loaded),
	)
}

package resolve

import (
	"fmt"
	"sync"

	"hotbee/internal/format/annex"
	"hotbee/internal/profile"
	"hotbee/internal/replay/records"
	"hotbee/internal/symbols/kernelspace"
	"hotbee/internal/symbols/names"
)

// sourceID numbers whatever gives addresses their meaning: the unmapped ones, then kernel regions, then user files.
type sourceID uint32

const (
	unmappedUser sourceID = iota
	unmappedKernel
	unmappedGuest
	// classicFilters has one address for each entry of classicKinds.
	classicFilters
	firstRegion
)

// Table symbolizes each distinct address once, for all the goroutines of a pass.
type Table struct {
	machine   *Machine
	detail    Detail
	budget    *records.Budget
	roles     roles
	sources   []source // by sourceID
	firstFile sourceID

	mutex     sync.Mutex
	locations []*located
	functions []*profile.Function
	demangled []demangled
	objects   map[string]*profile.Object // of the kernel, by name
}

// Detail says how finely a table tells addresses apart.
type Detail struct {
	// UserLines reads the source lines and inlined calls of user code from its binaries, and of the kernel
	// from its debug files.
	UserLines bool
	// WholeFunctions gives all addresses of a function outside BPF one location. UserLines overrides it.
	WholeFunctions bool
	// ExactIn, if set, decides in place of WholeFunctions, and only about user functions. One that it
	// refuses has one location and no lines. It is asked once about each, from any goroutine.
	ExactIn func(*profile.Function) bool
}

// source has a lock of its own, so that loading one binary holds up nobody who needs another.
type source struct {
	mutex     sync.Mutex
	object    *profile.Object
	locations map[place]*located
	functions map[functionKey]*profile.Function
	// isExact has the answers of ExactIn.
	isExact map[*profile.Function]bool
}

// place is an address in a source's own terms. For a caller it is already the return address minus one.
type place struct {
	addr   uint64
	caller bool
	// generated is the function there, in a JIT file.
	generated names.GeneratedID
}

type functionKey struct {
	start     uint64
	named     bool
	generated names.GeneratedID
}

type located struct {
	profile.Location
	id     profile.LocationID
	traits traits
	// solid says that it stands for every address in its function's range.
	solid bool
}

// traits are what a frame says about its neighbours in a stack.
type traits uint32

const (
	// trapEntry says that the next frame is an interrupted instruction.
	trapEntry traits = 1 << iota
	// runsClassic says that an unknown address in the frame before is a classic filter.
	runsClassic
	traitBits = iota
)

// NewTable returns an empty table.
func NewTable(machine *Machine, detail Detail, budget *records.Budget) *Table {
	detail.WholeFunctions = detail.WholeFunctions && !detail.UserLines
	firstFile := firstRegion + sourceID(len(machine.Kernel.Regions))
	return &Table{
		machine:   machine,
		detail:    detail,
		budget:    budget,
		roles:     newRoles(machine.File.Events, machine.Loads),
		sources:   make([]source, int(firstFile)+len(machine.Names.Files)),
		firstFile: firstFile,
		objects:   map[string]*profile.Object{},
	}
}

func (t *Table) fileOf(id sourceID) *names.File { return t.machine.Names.Files[id-t.firstFile] }

func (t *Table) regionOf(id sourceID) *kernelspace.Region {
	return t.machine.Kernel.Regions[id-firstRegion]
}

func (t *Table) locate(id sourceID, at place) *located {
	s := &t.sources[id]
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.locations == nil {
		s.locations = map[place]*located{}
		s.functions = map[functionKey]*profile.Function{}
		s.isExact = map[*profile.Function]bool{}
	}
	if known := s.locations[at]; known != nil {
		return known
	}
	l := &located{Location: profile.Location{Addr: at.addr, Caller: at.caller}}
	switch {
	case id >= t.firstFile:
		t.inFile(s, t.fileOf(id), at, l)
	case id >= firstRegion:
		t.inRegion(s, t.regionOf(id), at, l)
	case id == classicFilters:
		t.classic(s, at, l)
	default:
		t.unmapped(s, id, at, l)
	}
	if f := l.Function; t.isWhole(s, f) {
		at = place{addr: f.Start, generated: at.generated}
		if whole := s.locations[at]; whole != nil {
			return whole
		}
		l.Addr = f.Start
		l.Caller = false
		l.solid = t.isSolid(id, f)
	} else if t.detail.UserLines && id >= t.firstFile {
		// Lines take longest, and all goroutines tend to need those of one binary.
		s.mutex.Unlock()
		l.Source, l.Inlined = sourceIn(t.fileOf(id), at)
		s.mutex.Lock()
		if known := s.locations[at]; known != nil {
			return known
		}
	}
	if l.Function.Object.Kind == profile.KindKernel {
		l.traits = traitsOf(l.Function.Symbol)
	}
	kept := *l
	return t.keep(s, at, &kept)
}

// isWhole reports whether all addresses of a function have one location.
func (t *Table) isWhole(s *source, f *profile.Function) bool {
	switch {
	case f.Symbol == "" || f.Load != nil:
		return false
	case t.detail.ExactIn == nil:
		return t.detail.WholeFunctions
	case f.Object.Kind != profile.KindUser:
		return false
	}
	isExact, isKnown := s.isExact[f]
	if !isKnown {
		isExact = t.detail.ExactIn(f)
		s.isExact[f] = isExact
	}
	return !isExact
}

func (t *Table) isSolid(id sourceID, f *profile.Function) bool {
	if id < t.firstFile {
		return true
	}
	file := t.fileOf(id)
	symbol, _ := file.Symbol(f.Start)
	return symbol.Start == f.Start && symbol.Size == f.Size && file.IsSolid(symbol)
}

func (t *Table) keep(s *source, at place, l *located) *located {
	const locationCost = 400 // with its function
	t.budget.Spend(locationCost)
	s.locations[at] = l

	t.mutex.Lock()
	defer t.mutex.Unlock()
	l.id = profile.LocationID(len(t.locations))
	t.locations = append(t.locations, l)
	return l
}

// function interns the function for a symbol, or for an address that has none.
func (t *Table) function(
	s *source, object *profile.Object, at place, symbol annex.Symbol, named bool,
) *profile.Function {
	if !named {
		symbol = annex.Symbol{Start: at.addr}
		if at.caller {
			symbol.Start++
		}
	}
	key := functionKey{symbol.Start, named, at.generated}
	if known := s.functions[key]; known != nil {
		return known
	}
	function := &profile.Function{Object: object, Start: symbol.Start, Size: symbol.Size}
	switch {
	case !named:
		function.Name = fmt.Sprintf("%#016x", symbol.Start)
	case object.Kind == profile.KindUser:
		function.Name = t.machine.Names.Spell(symbol.Name)
		function.Symbol = function.Name
	default:
		function.Name = symbol.Name
		function.Symbol = symbol.Name
		function.Role = t.roles.of(symbol.Name)
	}
	s.functions[key] = function

	t.mutex.Lock()
	defer t.mutex.Unlock()
	function.Index = len(t.functions)
	t.functions = append(t.functions, function)
	if named && function.Name != symbol.Name {
		t.demangled = append(t.demangled, demangled{function, symbol.Name})
	}
	return function
}

func (t *Table) kernelObject(name, path string, kind profile.Kind) *profile.Object {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.objects[name] == nil {
		t.objects[name] = &profile.Object{Name: name, Path: path, Kind: kind}
	}
	return t.objects[name]
}

// Fill copies the table into a profile once the pass is over.
func (t *Table) Fill(p *profile.Profile) {
	tellOverloadsApart(t.demangled)
	p.Functions, p.Locations = t.functions, make([]profile.Location, len(t.locations))
	for i, l := range t.locations {
		p.Locations[i] = l.Location
	}
}

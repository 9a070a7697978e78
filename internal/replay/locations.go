package replay

import (
	"cmp"
	"fmt"
	"path"
	"strconv"
	"sync"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/profile"
	"hotbee/internal/symbols/binaries"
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

// locationTable symbolizes each distinct address once, for all the goroutines of a pass.
type locationTable struct {
	r         *Recording
	roles     roles
	userLines bool
	// wholeFunctions gives all addresses of a function outside BPF one location.
	wholeFunctions bool
	sources        []source // by sourceID

	mutex     sync.Mutex
	locations []*located
	functions []*profile.Function
	objects   map[string]*profile.Object // of the kernel, by name
}

// source has a lock of its own, so that loading one binary holds up nobody who needs another.
type source struct {
	mutex     sync.Mutex
	object    *profile.Object
	locations map[place]*located
	functions map[functionKey]*profile.Function
}

// place is an address in a source's own terms. For a caller it is already the return address minus one.
type place struct {
	addr   uint64
	caller bool
}

type functionKey struct {
	start uint64
	named bool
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

func newLocationTable(r *Recording, q *Query) *locationTable {
	return &locationTable{
		r: r, roles: newRoles(r), userLines: q.UserLines, wholeFunctions: q.WholeFunctions && !q.UserLines, objects: map[string]*profile.Object{},
		sources: make([]source, int(r.fileSource(len(r.symbols.files)))),
	}
}

func (r *Recording) fileSource(index int) sourceID {
	return firstRegion + sourceID(len(r.kernel.regions)+index)
}

func (t *locationTable) locate(id sourceID, at place) *located {
	s := &t.sources[id]
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.locations == nil {
		s.locations, s.functions = map[place]*located{}, map[functionKey]*profile.Function{}
	}
	if known := s.locations[at]; known != nil {
		return known
	}
	l := &located{Location: profile.Location{Addr: at.addr, Caller: at.caller}}
	switch firstFile := t.r.fileSource(0); {
	case id >= firstFile:
		t.inFile(s, t.r.symbols.files[id-firstFile], at, l)
	case id >= firstRegion:
		t.inRegion(s, t.r.kernel.regions[id-firstRegion], at, l)
	case id == classicFilters:
		t.classic(s, at, l)
	default:
		t.unmapped(s, id, at, l)
	}
	if f := l.Function; t.wholeFunctions && f.Symbol != "" && f.Program == nil {
		if at = (place{addr: f.Start}); s.locations[at] != nil {
			return s.locations[at]
		}
		l.Addr, l.Caller, l.solid = f.Start, false, t.isSolid(id, f)
	}
	if l.Function.Object.Kind == profile.KindKernel {
		l.traits = traitsOf(l.Function.Symbol)
	}
	kept := *l
	return t.keep(s, at, &kept)
}

func (t *locationTable) isSolid(id sourceID, f *profile.Function) bool {
	if firstFile := t.r.fileSource(0); id >= firstFile {
		file := t.r.symbols.files[id-firstFile]
		symbol, _ := file.symbol(f.Start)
		return symbol.Start == f.Start && symbol.Size == f.Size && file.solid(symbol)
	}
	return true
}

func (t *locationTable) keep(s *source, at place, l *located) *located {
	s.locations[at] = l

	t.mutex.Lock()
	defer t.mutex.Unlock()
	l.id, t.locations = profile.LocationID(len(t.locations)), append(t.locations, l)
	return l
}

// function interns the function for a symbol, or for an address that has none.
func (t *locationTable) function(s *source, object *profile.Object, at place, symbol annex.Symbol, named bool) *profile.Function {
	if !named {
		symbol = annex.Symbol{Start: at.addr}
		if at.caller {
			symbol.Start++
		}
	}
	key := functionKey{symbol.Start, named}
	if known := s.functions[key]; known != nil {
		return known
	}
	function := &profile.Function{Object: object, Start: symbol.Start, Size: symbol.Size}
	switch {
	case !named:
		function.Name = fmt.Sprintf("%#016x", symbol.Start)
	case object.Kind == profile.KindUser:
		function.Name = binaries.Demangle(symbol.Name)
		function.Symbol = function.Name
	default:
		function.Name, function.Symbol, function.Role = symbol.Name, symbol.Name, t.roles.of(symbol.Name)
	}
	s.functions[key] = function

	t.mutex.Lock()
	defer t.mutex.Unlock()
	function.Index, t.functions = len(t.functions), append(t.functions, function)
	return function
}

func (t *locationTable) kernelObject(name, path string, kind profile.Kind) *profile.Object {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.objects[name] == nil {
		t.objects[name] = &profile.Object{Name: name, Path: path, Kind: kind}
	}
	return t.objects[name]
}

func (t *locationTable) inFile(s *source, file *userFile, at place, l *located) {
	if s.object == nil {
		s.object = &profile.Object{Name: path.Base(file.Path), Path: file.Path, BuildID: file.buildID, Kind: profile.KindUser}
		if file.JIT {
			s.object.Name = "[JIT] tid " + strconv.Itoa(int(file.Pid))
		}
	}
	symbol, named := file.symbol(at.addr)
	l.Function = t.function(s, s.object, at, symbol, named)
	if t.userLines && file.contents() != nil {
		l.Source, l.Inlined = file.contents().Source(at.addr)
	}
}

func (t *locationTable) inRegion(s *source, in *region, at place, l *located) {
	if s.object == nil {
		kind := profile.KindKernel
		if in.program != nil {
			kind = profile.KindBPF
		}
		s.object = t.kernelObject(cmp.Or(in.name, in.symbol), cmp.Or(in.path, in.symbol), kind)
	}
	if in.symbol == "" {
		symbol, named := t.r.symbols.inKernel(in, at.addr)
		l.Function = t.function(s, s.object, at, symbol, named)
		return
	}
	l.Function = t.function(s, s.object, at, annex.Symbol{Start: in.start, Size: in.end - in.start, Name: in.symbol}, true)
	if in.program == nil {
		return
	}
	if l.Function.Program == nil {
		l.Function.Program, l.Function.Subprogram = in.program, in.subprogram
		l.Function.Name = bpfFunctionName(l.Function)
	}
	if code := l.Function.Code(); code != nil {
		if line := code.LineAt(at.addr); line != nil {
			l.Source = profile.SourceLine{File: line.File, Line: line.Number, Text: line.Text}
			l.Inlined = in.program.Source.InlinedAt(line.Insn)
		}
	}
}

func bpfFunctionName(f *profile.Function) string {
	if code := f.Code(); code != nil && code.Name != "" {
		return code.Name
	}
	// Without BTF the kernel calls every subprogram F.
	if _, name, _ := bpfprog.SplitSymbol(f.Symbol); name != "" && name != "F" {
		return name
	}
	if f.Subprogram > 0 {
		return f.Program.Name + "#" + strconv.Itoa(f.Subprogram)
	}
	return f.Program.Name
}

// classic stands for all classic filters of one kind, since the kernel tells nothing about any of them.
func (t *locationTable) classic(s *source, at place, l *located) {
	kind := classicKinds[at.addr]
	l.Function = t.function(s, t.kernelObject(kind.name, kind.name, profile.KindBPF), at, annex.Symbol{Start: at.addr, Name: kind.name}, true)
	l.Function.Program = &profile.Program{Name: kind.name, Type: "classic", Attachments: []annex.Attachment{{Hook: kind.hook}}}
}

func (t *locationTable) unmapped(s *source, id sourceID, at place, l *located) {
	if s.object == nil {
		s.object = &profile.Object{Name: "[unknown]", Path: "[unknown]", Kind: profile.KindUnknown}
		if id == unmappedKernel {
			s.object.Kind = profile.KindKernel
		}
	}
	if id != unmappedKernel {
		l.Function = t.function(s, s.object, at, annex.Symbol{}, false)
		return
	}
	symbol, named := t.r.symbols.Lookup(at.addr)
	switch {
	case named && symbol.Module != "":
		l.Function = t.function(s, t.kernelObject("["+symbol.Module+"]", "["+symbol.Module+"]", profile.KindKernel), at, symbol, true)
	case named:
		l.Function = t.function(s, t.kernelObject(annex.KernelPath, annex.KernelPath, profile.KindKernel), at, symbol, true)
	default:
		l.Function = t.function(s, s.object, at, annex.Symbol{}, false)
	}
}

// fill copies the table into a profile once the pass is over.
func (t *locationTable) fill(p *profile.Profile) {
	p.Functions, p.Locations = t.functions, make([]profile.Location, len(t.locations))
	for i, l := range t.locations {
		p.Locations[i] = l.Location
	}
}

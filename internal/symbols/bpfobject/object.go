// Package bpfobject finds what an object file knows about a loaded program and the kernel does not:
// from DWARF, which inlined calls each line is inside, and from the source files, the lines between.
//
// The verifier moves and drops instructions, but keeps line records in order. So those join the two.
package bpfobject

import (
	"path"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/profile"
	"hotbee/internal/symbols/binaries"
)

// Object is a BPF object file, reduced to its line records.
type Object struct {
	Name string
	// HasDWARF is false for an object that was stripped of it.
	HasDWARF bool
	// Files are the sources that agree with the object, and Stale the paths of those that were found and do not.
	Files []annex.SourceFile
	Stale []string

	// functions are known by their symbols. symbols lists those of each name in BTF, which is what the kernel knows:
	// static functions of a linked object may share one.
	functions map[string][]record
	symbols   map[string][]string
}

// record is a line record of the object.
type record struct {
	place
	calls []annex.InlinedCall
}

type place struct {
	file         string
	line, column int
	text         string
}

// New reads an object that has been parsed into spec. Its sources are sought where it names them, and beside it.
func New(name string, elf []byte, spec *ebpf.CollectionSpec) (*Object, error) {
	binary, err := binaries.OpenBytes(name, elf)
	if err != nil {
		return nil, err
	}
	defer binary.Close()
	o := &Object{Name: name, HasDWARF: binary.HasSource(), functions: map[string][]record{}}
	o.symbols = map[string][]string{}
	for _, program := range spec.Programs {
		o.addProgram(binary, program)
	}
	o.spellCallersAsRecords()
	o.findFiles(name)
	return o, nil
}

// Notices says why the object added less than it could. matched says that any program came from it.
func (o *Object) Notices(matched bool) (notices []profile.Notice) {
	if !matched {
		return []profile.Notice{{Kind: profile.ObjectUnused, Names: []string{o.Name}}}
	}
	if !o.HasDWARF {
		notices = append(notices, profile.Notice{Kind: profile.ObjectWithoutDWARF, Names: []string{o.Name}})
	}
	for _, path := range o.Stale {
		notices = append(notices, profile.Notice{Kind: profile.ObjectSourceStale, Names: []string{o.Name, path}})
	}
	return notices
}

func (o *Object) addProgram(binary *binaries.Binary, program *ebpf.ProgramSpec) {
	var function string
	var symbols []binaries.Function
	var first uint64
	for each := program.Instructions.Iterate(); each.Next(); {
		if name := each.Ins.Symbol(); name != "" && btf.FuncMetadata(each.Ins) != nil {
			function = name
			if o.functions[name] != nil {
				function = "" // another program calls it too
			} else {
				symbols, first = binary.Functions(name), each.Offset.Bytes()
				declared := btf.FuncMetadata(each.Ins).Name
				o.symbols[declared] = append(o.symbols[declared], name)
			}
		}
		line, ok := each.Ins.Source().(*btf.Line)
		if !ok || function == "" {
			continue
		}
		r := record{place: place{line.FileName(), int(line.LineNumber()), int(line.LineColumn()), line.Line()}}
		if len(symbols) == 1 {
			// An object that bpftool linked may keep the DWARF of its parts, which then describes other code.
			if source, inlined := binary.Source(symbols[0].FileOffset + each.Offset.Bytes() - first); source.Line == r.line {
				r.calls = callsOf(inlined)
			}
		}
		o.functions[function] = append(o.functions[function], r)
	}
}

func callsOf(inlined []profile.InlinedCall) (calls []annex.InlinedCall) {
	for _, call := range inlined {
		calls = append(calls, annex.InlinedCall{Name: call.Name, File: call.Caller.File, Line: uint32(call.Caller.Line)})
	}
	return calls
}

// spellCallersAsRecords undoes the difference between how DWARF and BTF join a file's name to its folder.
func (o *Object) spellCallersAsRecords() {
	spellings := map[string]string{}
	for _, records := range o.functions {
		for _, r := range records {
			spellings[path.Clean(r.file)] = r.file
		}
	}
	for _, records := range o.functions {
		for _, r := range records {
			for i, call := range r.calls {
				if spelling, ok := spellings[path.Clean(call.File)]; ok {
					r.calls[i].File = spelling
				}
			}
		}
	}
}

// Describe lists the inlined calls of a loaded program, and reports whether the program is this object's at all.
func (o *Object) Describe(program *bpfprog.Program) (lines []annex.InlinedAt, ours bool) {
	for _, function := range program.Funcs {
		loaded := function.Lines()
		records := o.recordsOf(function.Name, loaded)
		earliest, ok := embed(loaded, records, false)
		if !ok {
			return nil, false
		}
		latest, _ := embed(loaded, records, true)
		for i, line := range loaded {
			if calls := sharedCalls(records[earliest[i]:latest[i]+1], line); len(calls) > 0 {
				lines = append(lines, annex.InlinedAt{Insn: uint32(line.Insn), Calls: calls})
			}
		}
	}
	return lines, true
}

// recordsOf picks, of the functions with a name, one that has the loaded lines.
func (o *Object) recordsOf(name string, loaded []bpfprog.Line) []record {
	for _, symbol := range o.symbols[name] {
		if _, ok := embed(loaded, o.functions[symbol], false); ok {
			return o.functions[symbol]
		}
	}
	return nil
}

// embed finds loaded records among an object's, in order, each as early or as late as can be.
func embed(loaded []bpfprog.Line, records []record, fromEnd bool) (indexes []int, ok bool) {
	indexes = make([]int, len(loaded))
	lines := slices.All(loaded)
	at := 0
	step := 1
	if fromEnd {
		lines = slices.Backward(loaded)
		at = len(records) - 1
		step = -1
	}
	for i, line := range lines {
		for ; 0 <= at && at < len(records) && records[at].place != placeOf(line); at += step {
		}
		if at < 0 || at >= len(records) {
			return nil, false
		}
		indexes[i], at = at, at+step
	}
	return indexes, len(loaded) > 0
}

func placeOf(line bpfprog.Line) place { return place{line.File, line.Number, line.Column, line.Text} }

// sharedCalls is what all the candidates for a record agree on. There are several where the
// verifier removed one inlined copy of a function as dead, and kept another. No caller is guessed then.
func sharedCalls(candidates []record, line bpfprog.Line) []annex.InlinedCall {
	shared := candidates[0].calls
	for _, candidate := range candidates[1:] {
		if candidate.place != placeOf(line) {
			continue
		}
		same := 0
		for same < min(len(shared), len(candidate.calls)) && shared[same] == candidate.calls[same] {
			same++
		}
		if same < min(len(shared), len(candidate.calls)) && shared[same].Name == candidate.calls[same].Name {
			shared = append(shared[:same:same], annex.InlinedCall{Name: shared[same].Name})
		} else {
			shared = shared[:same]
		}
	}
	return shared
}

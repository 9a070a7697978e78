package profile

import (
	"crypto/sha256"
	"fmt"

	"hotbee/internal/format/bpfprog"
)

// Program is BPF code: a name and its instructions. Loads of the same code are one program.
type Program struct {
	// Name is the entry function's full name. It is never "".
	Name string
	Type string // "" if unknown
	Tag  string
	// Source is nil unless its object file was at hand, when recording or when reading.
	Source *ProgramSource
	// Loads are by ascending ID. There is at least one.
	Loads []*Load
}

// NewLoad returns a load with a program of its own, which JoinLoads may later exchange.
func NewLoad(id uint32) *Load {
	program := &Program{}
	load := &Load{ID: id, Program: program}
	program.Loads = []*Load{load}
	return load
}

// JoinLoads makes the loads of the same code share one Program, and returns the programs in the order of their
// first loads. This is the only definition of "the same program" within a recording.
//
// A tag is not enough, since it is taken before the verifier drops what constants have made dead. A load whose
// code was missed has no more than its tag, and joins a program only if no other has that name and tag.
func JoinLoads(loads []*Load) []*Program {
	type label struct{ name, tag string }
	alike := map[label][]*Load{}
	for _, load := range loads {
		key := label{load.Name, load.Tag}
		alike[key] = append(alike[key], load)
	}
	for _, group := range alike {
		if len(group) > 1 {
			joinAlike(group)
		}
	}
	for _, load := range loads {
		program := load.Program
		program.Loads = nil
	}
	var programs []*Program
	for _, load := range loads {
		program := load.Program
		if len(program.Loads) == 0 {
			programs = append(programs, program)
		}
		program.Loads = append(program.Loads, load)
	}
	return programs
}

func joinAlike(loads []*Load) {
	byLayout := map[layout]*Program{}
	var last *Program
	var missed []*Load
	for _, load := range loads {
		if load.Code == nil {
			missed = append(missed, load)
			continue
		}
		key := layoutOf(load.Code)
		if byLayout[key] == nil {
			byLayout[key] = load.Program
		}
		last = byLayout[key]
		if last.Source == nil {
			last.Source = load.Source
		}
		load.Program = last
	}
	for _, load := range missed {
		if len(byLayout) == 1 {
			load.Program = last
		} else {
			load.Program = missed[0].Program
		}
	}
}

// layout is equal for two programs of one tag if an offset means the same instruction and the same line in both.
// Their bytes cannot be compared, since those hold the addresses of maps.
type layout [sha256.Size]byte

func layoutOf(code *bpfprog.Program) layout {
	digest := sha256.New()
	fmt.Fprintf(digest, "%d %d %x\n", code.Raw.Type, len(code.Raw.Translated), code.Raw.FuncTags)
	for _, function := range code.Funcs {
		fmt.Fprintln(digest, function.Name, function.Size)
		for _, line := range function.Lines() {
			if line.Addr != 0 {
				line.Addr -= function.Addr
			}
			fmt.Fprintln(digest, line)
		}
	}
	return layout(digest.Sum(nil))
}

// WithCode returns the first of some loads whose code was kept, or nil.
func WithCode(loads []*Load) *Load {
	for _, load := range loads {
		if load.Code != nil {
			return load
		}
	}
	return nil
}

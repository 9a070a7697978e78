package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"hotbee/internal/format/bpfasm"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/isa"
)

// Listing is one program's code.
type Listing struct {
	Program   Program
	Functions []FunctionListing
}

// FunctionListing has either Insns or Native.
type FunctionListing struct {
	*bpfprog.Func
	Insns  []bpfasm.Insn
	Native []isa.Line
	// Sources has the line record that starts at an index in Insns or Native.
	Sources map[int]bpfprog.Line
}

// Listings spells the programs' BPF instructions, or their machine code. It returns
// those that it can, and an error that says why the first of the others is missing.
func (p *Programs) Listings(native bool) (listings []*Listing, failure error) {
	for _, program := range p.List {
		if err := p.lacks(program, native); err == nil {
			listings = append(listings, p.listing(program, native))
		} else if failure == nil {
			failure = fmt.Errorf("cannot dump %s (program %d): %w", program.Name, program.ID, err)
		}
	}
	return listings, failure
}

func (p *Programs) listing(program Program, native bool) *Listing {
	code := bpfasm.New(program.Code, program.Maps, p.Arch, p.Kernel)
	listing := &Listing{Program: program}
	for _, f := range program.Code.Funcs {
		function := FunctionListing{Func: f, Sources: map[int]bpfprog.Line{}}
		if native {
			function.Native = code.Native(f)
		} else {
			function.Insns = code.Insns(f)
		}
		for _, line := range f.Lines() {
			if index, ok := function.indexOf(line); ok {
				function.Sources[index] = line
			}
		}
		listing.Functions = append(listing.Functions, function)
	}
	return listing
}

func (f *FunctionListing) indexOf(line bpfprog.Line) (int, bool) {
	if f.Native != nil {
		byAddress := func(native isa.Line, addr uint64) int { return cmp.Compare(native.Addr, addr) }
		index, ok := slices.BinarySearchFunc(f.Native, line.Addr, byAddress)
		return index, ok && line.Addr != 0
	}
	return slices.BinarySearchFunc(f.Insns, line.Insn, func(insn bpfasm.Insn, index int) int { return insn.Index - index })
}

func (p *Programs) lacks(program Program, native bool) error {
	const hidden = "kernel.kptr_restrict and net.core.bpf_jit_harden can hide"
	switch {
	case program.Code == nil:
		return errors.New("its code was gone or hidden when the recorder asked, or it is classic BPF")
	case !native && len(program.Code.Raw.Translated) == 0 && len(program.Code.Raw.JIT) > 0:
		return errors.New("perf leaves BPF instructions out of its recordings; " +
			"'hotbee record' keeps them, and 'prog dump jited' needs none")
	case !native && len(program.Code.Raw.Translated) == 0:
		return errors.New("the kernel gave no instructions, which " + hidden)
	case native && len(program.Code.Raw.JIT) == 0:
		return errors.New("it runs in the interpreter, or the kernel gave no machine code, which " + hidden)
	case native && p.Arch == isa.Unknown:
		return isa.ErrUnsupported
	}
	return nil
}

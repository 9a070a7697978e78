package bpfelf

import (
	"cmp"
	"debug/elf"
	"fmt"
	"slices"

	"github.com/cilium/ebpf/asm"
)

const instructionSize = asm.InstructionSize

// tileCode makes each instruction part of exactly one function, and gives each function a name of its own.
//
// cilium/ebpf places function, line and CO-RE records by counting the instructions of the functions before them.
// So they slip after any gap: padding, or the body of a weak function that lost when objects were linked.
// Each gap becomes a function that nothing calls, and their names are returned.
func tileCode(f *file) (fillers []string, err error) {
	functions := map[*section][]*symbol{}
	for _, s := range f.symbols {
		home := f.sectionOf(s)
		if home == nil || !home.isCode() || s.kind() == elf.STT_SECTION {
			continue
		}
		isLabel := s.kind() != elf.STT_FUNC && (s.Size == 0 || s.binding() == elf.STB_LOCAL)
		if isLabel || s.name == "" {
			s.Name = 0 // or cilium/ebpf would take a global label for a function
			continue
		}
		functions[home] = append(functions[home], s)
	}
	nameApart(f, functions)
	for _, code := range f.sections {
		gaps, err := findGaps(code, functions[code])
		if err != nil {
			return nil, err
		}
		for _, g := range gaps {
			name := fmt.Sprintf("hotbee.gap.%d", len(fillers))
			fillGap(f, code, g, name)
			fillers = append(fillers, name)
		}
	}
	return fillers, nil
}

// nameApart numbers static functions that share a name, as those of linked objects may. BTF keeps the true name.
func nameApart(f *file, functions map[*section][]*symbol) {
	uses := map[string]int{}
	var statics []*symbol
	for _, code := range f.sections {
		for _, s := range functions[code] {
			if s.binding() == elf.STB_LOCAL {
				statics = append(statics, s)
			} else {
				uses[s.name]++
			}
		}
	}
	for _, s := range statics {
		uses[s.name]++
		if use := uses[s.name]; use > 1 {
			f.renameSymbol(s, fmt.Sprintf("%s#%d", s.name, use))
		}
	}
}

type gap struct{ start, end uint64 }

func findGaps(code *section, functions []*symbol) ([]gap, error) {
	if !code.isCode() {
		return nil, nil
	}
	slices.SortStableFunc(functions, func(a, b *symbol) int { return cmp.Compare(a.Value, b.Value) })
	var gaps []gap
	var previous *symbol
	var end uint64
	for _, s := range functions {
		if previous != nil && s.Value == previous.Value && (s.Size == previous.Size || s.Size == 0) {
			*s = *previous // an alias
			continue
		}
		_, inside := within(code.data, s.Value, s.Size)
		if !inside || s.Size == 0 || s.Value%instructionSize != 0 || s.Size%instructionSize != 0 {
			return nil, fmt.Errorf("function %s is not made of whole instructions of section %s", s.name, code.name)
		}
		if s.Value < end {
			return nil, fmt.Errorf("functions %s and %s overlap", previous.name, s.name)
		}
		if s.Value > end {
			gaps = append(gaps, gap{end, s.Value})
		}
		previous, end = s, s.Value+s.Size
	}
	if len(functions) == 0 && len(code.data) >= instructionSize {
		gaps = append(gaps, gap{0, code.Size - code.Size%instructionSize})
	}
	return gaps, nil
}

// fillGap also wipes the gap, since what is left there need not be valid.
func fillGap(f *file, code *section, g gap, name string) {
	filler := f.addSymbol(elf.STT_FUNC, code)
	filler.Value, filler.Size = g.start, g.end-g.start
	f.renameSymbol(filler, name)
	for at := g.start; at < g.end; at += instructionSize {
		order.PutUint64(code.data[at:], uint64(asm.Return().OpCode))
	}
	inGap := func(r elf.Rel64) bool { return g.start <= r.Off && r.Off < g.end }
	for _, s := range f.sections {
		if s.Info == uint32(code.index) {
			s.relocations = slices.DeleteFunc(s.relocations, inGap)
		}
	}
}

// makeHiddenFunctionsStatic has the verifier check a hidden function with what its callers know, as libbpf does.
func makeHiddenFunctionsStatic(f *file, types *typeTable) {
	hidden := map[string]bool{}
	for _, s := range f.symbols {
		visibility := elf.ST_VISIBILITY(s.Other)
		if home := f.sectionOf(s); home != nil && home.name == ".text" {
			hidden[s.name] = visibility == elf.STV_HIDDEN || visibility == elf.STV_INTERNAL
		}
	}
	const static = 0
	for _, r := range types.types {
		if r.kind() == kindFunc && hidden[types.nameOf(r)] {
			r.setCount(static)
		}
	}
}

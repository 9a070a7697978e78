package elffile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
)

// Stubs returns the entries of the procedure linkage table, each named NAME@plt for the function that it reaches.
// An indirect function's stub gives only the address of a resolver, which nameAt names if it can.
func (f *File) Stubs(nameAt func(addr uint64) string) ([]Symbol, error) {
	if f.Type == elf.ET_REL {
		return nil, nil
	}
	targets, err := f.readStubTargets(nameAt)
	if err != nil {
		return nil, err
	}
	var stubs []Symbol
	nameBytes := 0
	for _, name := range []string{".plt", ".plt.sec", ".plt.got", ".iplt"} {
		section := f.Section(name)
		if section == nil || section.Flags&elf.SHF_EXECINSTR == 0 {
			continue
		}
		code, err := f.Data(section)
		if err != nil {
			return nil, err
		}
		add := func(offset, size int, target string) {
			nameBytes += len(target)
			if target != "" && offset+size <= len(code) && nameBytes <= maxStubNameBytes {
				stubs = append(stubs, Symbol{
					Name: target + "@plt", Addr: section.Addr + uint64(offset), Size: uint64(size),
					Kind: Stub, Binding: elf.STB_GLOBAL,
				})
			}
		}
		switch f.Machine {
		case elf.EM_X86_64, elf.EM_386:
			f.findX86Stubs(section, code, targets, add)
		case elf.EM_AARCH64:
			findARM64Stubs(section, code, targets, add)
		default:
			if layout, ok := stubLayouts[f.Machine]; ok && name == ".plt" {
				for i, target := range targets.inOrder {
					add(layout.header+i*layout.entry, layout.entry, target)
				}
			}
		}
	}
	return stubs, nil
}

// stubLayouts gives the sizes for machines whose stubs simply follow the order of their relocations.
var stubLayouts = map[elf.Machine]struct{ header, entry int }{
	elf.EM_ARM: {20, 12}, elf.EM_RISCV: {32, 16}, elf.EM_LOONGARCH: {32, 16}, elf.EM_S390: {32, 32},
}

// stubTargets names what the slots of the global offset table (GOT) will point to.
type stubTargets struct {
	bySlot  map[uint64]string
	inOrder []string // as the PLT's own relocations list them
}

const (
	maxStubTargets = 1 << 20
	// maxStubNameBytes bounds the copies that adding "@plt" makes of names, which may overlap in the file.
	maxStubNameBytes = 64 << 20
)

func (f *File) readStubTargets(nameAt func(uint64) string) (stubTargets, error) {
	targets := stubTargets{bySlot: map[uint64]string{}}
	var symbols rawTable
	if section := f.sectionOfType(elf.SHT_DYNSYM); section != nil {
		var err error
		symbols, err = f.readRawTable(section)
		if err != nil {
			return targets, err
		}
	}
	for _, name := range []string{".rela.dyn", ".rel.dyn", ".rela.plt", ".rel.plt"} {
		isPLT := name == ".rela.plt" || name == ".rel.plt"
		// Other relocations can run to many megabytes, and matter only to stubs without lazy binding.
		if !isPLT && f.Section(".plt.got") == nil && f.Section(".iplt") == nil {
			continue
		}
		relocations, err := f.relocations(f.Section(name))
		if err != nil {
			return targets, err
		}
		for r := range relocations {
			var target string
			switch {
			case r.symbol != 0:
				target = symbols.names.at(symbols.at(r.symbol).name)
			case r.addend != 0 && f.isIndirect(r):
				target = nameAt(r.addend)
				if target == "" {
					target = fmt.Sprintf("*ABS*+%#x", r.addend)
				}
			}
			if len(targets.bySlot) == maxStubTargets || len(targets.inOrder) == maxStubTargets {
				return targets, fmt.Errorf("over %d relocations name a symbol", maxStubTargets)
			}
			if target != "" {
				targets.bySlot[r.offset] = target
			}
			if isPLT {
				targets.inOrder = append(targets.inOrder, target)
			}
		}
	}
	return targets, nil
}

func (f *File) isIndirect(r relocation) bool {
	return f.Machine == elf.EM_X86_64 && r.kind == uint32(elf.R_X86_64_IRELATIVE) ||
		f.Machine == elf.EM_AARCH64 && r.kind == uint32(elf.R_AARCH64_IRELATIVE)
}

// stubAdder takes a stub that was found, by its offset in the section.
type stubAdder func(offset, size int, target string)

// findX86Stubs goes by the slot that each stub jumps through, since stubs need not follow the order of relocations.
func (f *File) findX86Stubs(section *Section, code []byte, targets stubTargets, add stubAdder) {
	const endBranch = "\xf3\x0f\x1e" // endbr64 and endbr32, but for their last byte
	size := 16
	// A stub without lazy binding is a jump of 6 bytes and a no-op of 2.
	if len(code) >= 8 && code[0] == 0xff && code[6] == 0x66 && code[7] == 0x90 {
		size = 8
	}
	var got uint64
	if s := f.findSection(func(s *Section) bool { return s.Name == ".got.plt" }); s != nil {
		got = s.Addr
	} else if s := f.Section(".got"); s != nil {
		got = s.Addr
	}
	for offset := 0; offset+size <= len(code); offset += size {
		stub := code[offset : offset+size]
		if size == 16 && bytes.HasPrefix(stub, []byte(endBranch)) {
			stub = stub[4:]
		}
		stub = bytes.TrimPrefix(stub, []byte{0xf2}) // bnd
		operand := binary.LittleEndian.Uint32(stub[2:])
		switch opcode := string(stub[:2]); {
		case opcode == "\xff\x25" && f.Machine == elf.EM_X86_64: // jmp *disp(%rip)
			next := section.Addr + uint64(offset+size-len(stub)+6)
			add(offset, size, targets.bySlot[next+uint64(int32(operand))])
		case opcode == "\xff\x25": // jmp *addr
			add(offset, size, targets.bySlot[uint64(operand)])
		case opcode == "\xff\xa3": // jmp *disp(%ebx)
			add(offset, size, targets.bySlot[uint64(uint32(got)+operand)])
		}
	}
}

// findARM64Stubs looks for "adrp x16, page; ldr x17, [x16, #offset]; ...; br x17", perhaps after "bti c".
func findARM64Stubs(section *Section, code []byte, targets stubTargets, add stubAdder) {
	const (
		btiC, brX17      = 0xd503245f, 0xd61f0220
		adrpMask, adrp16 = 0x9f00001f, 0x90000010
		ldrMask, ldr17   = 0xffc003ff, 0xf9400211
	)
	at := func(offset int) uint32 {
		if offset < 0 || offset+4 > len(code) {
			return 0
		}
		return binary.LittleEndian.Uint32(code[offset:])
	}
	for offset := 0; offset < len(code); offset += 4 {
		adrp, ldr := at(offset), at(offset+4)
		if adrp&adrpMask != adrp16 || ldr&ldrMask != ldr17 {
			continue
		}
		pages := int64(int32(adrp>>5<<13|adrp>>29&3<<11) >> 11)
		slot := (section.Addr+uint64(offset))&^0xfff + uint64(pages<<12) + uint64(ldr>>10&0xfff)*8
		switch {
		case at(offset-4) == btiC:
			add(offset-4, 24, targets.bySlot[slot])
		case at(offset+12) == brX17:
			add(offset, 16, targets.bySlot[slot])
		default: // it authenticates the target first
			add(offset, 24, targets.bySlot[slot])
		}
	}
}

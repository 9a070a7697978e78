// Package flow is what the decoders of hardware traces have in common: the basic blocks
// that they walk, the bytes that they read, and the steps that they produce.
package flow

import (
	"bytes"
	"slices"

	"hotbee/internal/format/isa"
)

// Block is a run of instructions of which only the last can branch.
type Block struct {
	// ID is for whoever made the block, to index tables of its own.
	ID         int
	Arch       isa.Arch
	Start, End uint64
	Last       isa.Inst
	// Branch is what the last instruction is when taken.
	Branch Branch
	// LoadsCR3 says that the last instruction changes x86's address space, which can end a trace.
	LoadsCR3 bool

	code []byte
	// offsets has one entry for each instruction, and one for the end.
	offsets []uint16
}

const maxBlockLength = 64

// MaxBlockSize is the most bytes of code that NewBlock looks at.
const MaxBlockSize = maxBlockLength * isa.MaxLen

// NewBlock decodes the block at the start of code, which runs at addr. It ends before
// bytes that are no instruction, and fails only if it would be empty.
func NewBlock(arch isa.Arch, code []byte, addr uint64) (*Block, error) {
	b := &Block{Arch: arch, Start: addr, End: addr, offsets: []uint16{0}}
	for b.Last.Class == isa.Other && !b.LoadsCR3 && b.Len() < maxBlockLength {
		rest := code[b.End-addr:]
		inst, err := arch.Decode(rest, b.End)
		if err != nil && b.Len() == 0 {
			return nil, err
		} else if err != nil {
			break
		}
		b.Last, b.End = inst, b.End+uint64(inst.Len)
		b.Branch = branchOf(arch, inst.Class, rest[:inst.Len])
		b.LoadsCR3 = arch != isa.ARM64 && loadsCR3(rest[:inst.Len])
		b.offsets = append(b.offsets, uint16(b.End-addr))
	}
	b.code = slices.Clone(code[:b.End-addr])
	return b, nil
}

// Len is the number of instructions.
func (b *Block) Len() int { return len(b.offsets) - 1 }

// Addr is the address of an instruction.
func (b *Block) Addr(index int) uint64 { return b.Start + uint64(b.offsets[index]) }

// Bytes is the code of an instruction.
func (b *Block) Bytes(index int) []byte { return b.code[b.offsets[index]:b.offsets[index+1]] }

// Index finds the instruction that starts at an address.
func (b *Block) Index(addr uint64) (int, bool) {
	if addr-b.Start >= b.End-b.Start {
		return 0, false
	}
	return slices.BinarySearch(b.offsets, uint16(addr-b.Start))
}

func x86Opcode(code []byte) []byte {
	for len(code) > 1 && (code[0]&0xf0 == 0x40 || code[0] == 0x66 || code[0] == 0xf2 || code[0] == 0xf3) {
		code = code[1:]
	}
	return code
}

func loadsCR3(code []byte) bool {
	code = x86Opcode(code)
	return len(code) == 3 && code[0] == 0x0f && code[1] == 0x22 && code[2]>>3&7 == 3
}

func branchOf(arch isa.Arch, class isa.Class, code []byte) Branch {
	switch class {
	case isa.Jump, isa.IndirectJump, isa.FarJump:
		return Taken
	case isa.CondJump:
		return Taken | Conditional
	case isa.Call, isa.IndirectCall:
		return Taken | Call
	case isa.Return:
		return Taken | Return
	case isa.FarCall:
		return Taken | Call | farKind(arch, code)
	case isa.FarReturn:
		return Taken | Return | farKind(arch, code)
	}
	return 0
}

// farKind tells system calls from software interrupts, and both from calls to another segment.
func farKind(arch isa.Arch, code []byte) Branch {
	if arch == isa.ARM64 {
		if isSVC := code[3] == 0xd4 && code[2]&0xe0 == 0 && code[0]&0x1f == 1; isSVC {
			return Syscall
		}
		return Interrupt
	}
	code = x86Opcode(code)
	switch {
	case len(code) == 2 && code[0] == 0x0f:
		return Syscall
	case bytes.IndexByte([]byte{0x9a, 0xff, 0xca, 0xcb}, code[0]) >= 0:
		return 0
	}
	return Interrupt
}

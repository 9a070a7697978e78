// Package bpfasm reads a loaded program's translated instructions: it spells them as the
// kernel does, and tells which helper each call was in the source, and on which map.
package bpfasm

import (
	"encoding/binary"

	"hotbee/internal/format/bpfprog"
)

// insn is one slot of BPF code (RFC 9669, section 3).
type insn struct {
	opcode   uint8
	dst, src uint8
	offset   int16
	imm      int32
}

// Instruction classes.
const (
	classLoad = iota
	classLoadReg
	classStore
	classStoreReg
	classALU32
	classJump
	classJump32
	classALU
)

// Operations of the arithmetic and jump classes.
const (
	opAdd  = 0x00
	opSub  = 0x10
	opMul  = 0x20
	opDiv  = 0x30
	opNeg  = 0x80
	opMod  = 0x90
	opMove = 0xb0
	opSwap = 0xd0

	opGoto    = 0x00
	opCall    = 0x80
	opExit    = 0x90
	opMayGoto = 0xe0
)

// Modes of the load and store classes.
const (
	modeAbsolute = 0x20
	modeIndirect = 0x40
	modeMemory   = 0x60
	modeSigned   = 0x80
	modeAtomic   = 0xc0
)

// Whole opcodes.
const (
	opcodeWide    = 0x18 // takes two slots
	opcodeCall    = classJump | opCall
	opcodeExit    = classJump | opExit
	opcodeMoveReg = classALU | opMove | fromRegister
	opcodeMoveImm = classALU | opMove
	opcodeLoad32  = classLoadReg | modeMemory
	opcodeLoad64  = classLoadReg | modeMemory | 0x18
	opcodeStore64 = classStoreReg | modeMemory | 0x18

	fromRegister = 0x08
)

// What the source register says of a call, and of a wide load.
const (
	callHelper     = 0
	callSubprogram = 1
	callKfunc      = 2

	wideMap      = 1
	wideMapValue = 2
	wideFunc     = 4
)

// Offsets that give a move between registers another meaning.
const (
	movePerCPU    = -1
	moveAddrSpace = 1
)

const framePointer = 10

func decode(code []byte, bigEndian bool) []insn {
	insns := make([]insn, len(code)/bpfprog.InsnSize)
	for i := range insns {
		insns[i] = decodeSlot(code[i*bpfprog.InsnSize:], bigEndian)
	}
	return insns
}

func decodeSlot(slot []byte, bigEndian bool) insn {
	if bigEndian {
		be := binary.BigEndian
		return insn{slot[0], slot[1] >> 4, slot[1] & 15, int16(be.Uint16(slot[2:])), int32(be.Uint32(slot[4:]))}
	}
	le := binary.LittleEndian
	return insn{slot[0], slot[1] & 15, slot[1] >> 4, int16(le.Uint16(slot[2:])), int32(le.Uint32(slot[4:]))}
}

func (in insn) class() uint8     { return in.opcode & 7 }
func (in insn) operation() uint8 { return in.opcode & 0xf0 }
func (in insn) mode() uint8      { return in.opcode & 0xe0 }
func (in insn) bits() int        { return [...]int{32, 16, 8, 64}[in.opcode>>3&3] }

func (in insn) slots() int {
	if in.opcode == opcodeWide {
		return 2
	}
	return 1
}

// callsKernel reports whether the instruction calls a helper or a kfunc.
func (in insn) callsKernel() bool { return in.opcode == opcodeCall && in.src != callSubprogram }

// helperNumber returns the helper's number where the verifier left it in place of an address,
// as it does for a tail call and for the helpers that the JIT inlines.
func (in insn) helperNumber() (int, bool) {
	callsHelper := in.opcode == opcodeCall && in.src == callHelper
	return int(in.imm), callsHelper && in.imm > 0 && int(in.imm) < len(helperNames) && jitHelpers[in.imm]
}

func (in insn) movesConstantToR0() bool {
	return in.operation() == opMove && in.opcode&fromRegister == 0 && in.dst == 0
}

// jump returns the distance of a jump within a function, and whether control can also fall through.
func (in insn) jump() (distance int, conditional, ok bool) {
	switch operation := in.operation(); {
	case in.class() != classJump && in.class() != classJump32, operation == opCall, operation == opExit:
		return 0, false, false
	case operation != opGoto:
		return int(in.offset), true, true
	case in.opcode&fromRegister != 0:
		return 0, false, false
	case in.class() == classJump32:
		return int(in.imm), false, true
	}
	return int(in.offset), false, true
}

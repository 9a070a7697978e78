package probeplan

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"hotbee/internal/format/cfi"
	"hotbee/internal/format/isa"
)

// DWARF's numbers for x86-64's frame and stack pointers.
const (
	dwarfRBP = 6
	dwarfRSP = 7
)

// How far below the canonical frame address (CFA) the slots that link a frame to its caller begin.
const (
	returnAddressDepth = 8
	savedFrameDepth    = 16
)

// keepsToFrame says whether an x86-64 instruction that is no branch neither reaches the return address nor moves
// to another stack. frameAddress gives the rule for the CFA at the instruction, and is called only if that matters.
func keepsToFrame(code []byte, frameAddress func() (cfi.Rule, bool)) bool {
	op, ok := isa.DecodeOperation(code)
	if !ok || op.Op == x86asm.ENTER {
		return false
	}
	if buildsFrame(op) {
		return true
	}
	if !isPop(op) && !slices.ContainsFunc(op.Operands, namesStack) {
		return true
	}

	cfa, ok := frameAddress()
	if !ok || cfa.Kind != cfi.InRegister || cfa.Register != dwarfRSP && cfa.Register != dwarfRBP {
		return false
	}
	if mayReplaceStack(op) {
		return false
	}
	if isPop(op) {
		// A pop into the stack forms its address after it has moved the stack pointer.
		intoStack := slices.ContainsFunc(op.Operands, isStackMemory)
		return cfa.Offset > returnAddressDepth && !intoStack && !op.HasPrefix
	}
	for _, operand := range op.Operands {
		if reachesLink(operand, op.MemoryBytes, cfa) {
			return false
		}
	}
	return true
}

// buildsFrame recognises what prologues and epilogues are made of.
func buildsFrame(op isa.Operation) bool {
	if op.HasPrefix {
		return false
	}
	switch op.Op {
	case x86asm.PUSH:
		_, isRegister := op.Operands[0].(x86asm.Reg)
		return isRegister
	case x86asm.ADD, x86asm.SUB:
		_, isConstant := op.Operands[1].(x86asm.Imm)
		return op.Operands[0] == x86asm.RSP && isConstant
	case x86asm.MOV:
		return op.Operands[0] == x86asm.RBP && op.Operands[1] == x86asm.RSP
	}
	return op.Op == x86asm.LEAVE
}

func isPop(op isa.Operation) bool {
	return op.Op == x86asm.POP || op.Op == x86asm.POPF || op.Op == x86asm.POPFQ
}

// mayReplaceStack says whether an instruction that names the stack can write to the stack pointer, or swap with it.
func mayReplaceStack(op isa.Operation) bool {
	switch op.Op {
	case x86asm.XCHG:
		return true
	case x86asm.XADD, x86asm.MULX: // these write two operands
		return slices.ContainsFunc(op.Operands, isStackPointer)
	}
	return len(op.Operands) > 0 && isStackPointer(op.Operands[0])
}

// reachesLink says whether an operand points at the slots that link the frame to its caller, or beyond them.
// Only the register that the CFA is based on is at a known distance from those. A bare register counts as
// a pointer to where it points, since a copy of it may be followed later.
func reachesLink(operand x86asm.Arg, size int, cfa cfi.Rule) bool {
	isAnchor, link := isStackPointer, cfa.Offset-returnAddressDepth
	if cfa.Register == dwarfRBP {
		isAnchor, link = isFramePointer, cfa.Offset-savedFrameDepth
	}
	memory, isMemory := operand.(x86asm.Mem)
	if !isMemory {
		return isAnchor(operand) && link <= 0
	}
	end := memory.Disp + int64(max(size, 1))
	return isAnchor(memory.Base) && end > link || isAnchor(memory.Index) && link <= 0
}

func namesStack(operand x86asm.Arg) bool {
	return isStackPointer(operand) || isFramePointer(operand) || isStackMemory(operand)
}

func isStackMemory(operand x86asm.Arg) bool {
	memory, ok := operand.(x86asm.Mem)
	return ok && (namesStack(memory.Base) || namesStack(memory.Index))
}

func isStackPointer(operand x86asm.Arg) bool {
	return operand == x86asm.RSP || operand == x86asm.ESP || operand == x86asm.SP || operand == x86asm.SPB
}

func isFramePointer(operand x86asm.Arg) bool {
	return operand == x86asm.RBP || operand == x86asm.EBP || operand == x86asm.BP || operand == x86asm.BPB
}

package bpfasm

import (
	"slices"
	"strings"

	"hotbee/internal/format/bpfprog"
)

// The verifier replaces some calls with a few instructions and leaves no mark. This file knows them by their shapes.

const (
	opcodeAddImm    = classALU | opAdd
	opcodeAddReg    = classALU | opAdd | fromRegister
	opcodeGoto      = classJump | opGoto
	opcodeIfEqual   = classJump | 0x10
	opcodeIfAtMost  = classJump | 0xb0
	opcodeAtomic64  = classStoreReg | modeAtomic | 0x18
	opAtLeast       = 0x30
	longestSequence = 24
)

// inlinedHelper returns the helper whose body the instructions start with, and its length, or 0.
// Where a program could have written the same instructions itself, the source line must name the helper.
func inlinedHelper(code []insn, source func() string) (helper string, length int) {
	code = code[:min(len(code), longestSequence)]
	if length := arrayLookup(code); length > 0 {
		return "bpf_map_lookup_elem", length
	}
	if length := loop(code); length > 0 {
		return "bpf_loop", length
	}
	// These read a variable of the current CPU.
	if len(code) >= 3 && code[0].movesConstantToR0() && code[1].isPerCPU() {
		switch code[2] {
		case insn{opcode: opcodeLoad32}:
			return "bpf_get_smp_processor_id", 3
		case insn{opcode: opcodeLoad64}:
			if mentions(source(), "bpf_get_current_task_btf") {
				return "bpf_get_current_task_btf", 3
			}
			return "bpf_get_current_task", 3
		}
	}
	for _, candidate := range ambiguous {
		if length := candidate.length(code); length > 0 && mentions(source(), candidate.helper) {
			return candidate.helper, length
		}
	}
	return "", 0
}

// arrayLookup matches a lookup in an array of any kind, or in an XSK map:
//
//	[r1 += values]; r0 = *(u32 *)(r2 +0); if r0 >= size goto miss; ...; r0 += r1; ...; goto +1; miss: r0 = 0
func arrayLookup(code []insn) int {
	load := 0
	if code[0].opcode == opcodeAddImm && code[0].dst == 1 {
		load = 1
	}
	if len(code) < load+2 || code[load] != (insn{opcode: opcodeLoad32, src: 2}) {
		return 0
	}
	check := code[load+1]
	distance, conditional, _ := check.jump()
	miss := load + 2 + distance
	if !conditional || check.operation() != opAtLeast || check.dst != 0 || distance < 3 || miss >= len(code) ||
		code[miss] != (insn{opcode: opcodeMoveImm}) || code[miss-1] != (insn{opcode: opcodeGoto, offset: 1}) ||
		!slices.Contains(code[load:miss], insn{opcode: opcodeAddReg, src: 1}) {
		return 0
	}
	return miss + 1
}

// loop matches bpf_loop, which opens by refusing too many rounds and jumping to its own end.
func loop(code []insn) int {
	const mostRounds, tooBig = 1 << 23, -7
	if len(code) < 3 || code[0] != (insn{opcode: opcodeIfAtMost, dst: 1, offset: 2, imm: mostRounds}) ||
		code[1].operation() != opMove || code[1].imm != tooBig || code[2].opcode != opcodeGoto {
		return 0
	}
	if length := 3 + int(code[2].offset); 3 < length && length <= len(code) {
		return length
	}
	return 0
}

var ambiguous = []struct {
	helper string
	length func(code []insn) int
}{
	{"bpf_jiffies64", func(code []insn) int {
		loadsAddress := len(code) >= 3 && code[0].opcode == opcodeWide && code[0].dst == 0
		return lengthIf(3, loadsAddress && code[2] == insn{opcode: opcodeLoad64})
	}},
	{"bpf_kptr_xchg", func(code []insn) int {
		return lengthIf(2, len(code) >= 2 && code[0] == insn{opcode: opcodeMoveReg, src: 2} &&
			code[1] == insn{opcode: opcodeAtomic64, dst: 1, imm: atomicExchange})
	}},
	{"bpf_cast_to_kern_ctx", returnsArgument},
	{"bpf_rdonly_cast", returnsArgument},
	{"bpf_core_cast", returnsArgument},
	// A trampoline keeps the number of arguments and the function's address below the context.
	{"bpf_get_func_ip", func(code []insn) int { return lengthIf(1, readsBelowContext(code[0])) }},
	{"bpf_get_func_arg_cnt", func(code []insn) int { return lengthIf(1, readsBelowContext(code[0])) }},
	{"bpf_get_func_arg", func(code []insn) int {
		const invalid = -22
		return lengthIf(slices.Index(code, insn{opcode: opcodeMoveImm, imm: invalid})+1, readsBelowContext(code[0]))
	}},
	{"bpf_get_func_ret", func(code []insn) int {
		return lengthIf(slices.Index(code, insn{opcode: opcodeMoveImm})+1, readsBelowContext(code[0]))
	}},
}

func returnsArgument(code []insn) int {
	return lengthIf(1, code[0] == insn{opcode: opcodeMoveReg, src: 1})
}

func readsBelowContext(in insn) bool {
	return in.opcode == opcodeLoad64 && in.dst == 0 && in.src == 1 && in.offset < 0
}

func lengthIf(length int, matches bool) int {
	if matches {
		return length
	}
	return 0
}

// lookupTail counts the instructions after a call that finish a hash map's lookup:
// the callee finds the element, and unless there is none they step to its value.
func lookupTail(callee string, after []insn) int {
	if !strings.HasPrefix(callee, "__htab_map_lookup_elem") || len(after) == 0 {
		return 0
	}
	check := after[0]
	testsForNull := check.opcode == opcodeIfEqual && check.dst == 0 && check.imm == 0
	if !testsForNull || check.offset < 0 || int(check.offset) >= len(after) {
		return 0
	}
	return 1 + int(check.offset)
}

// mentions reports whether a line of source has a name as a whole word.
func mentions(source, name string) bool {
	return slices.Contains(strings.FieldsFunc(source, func(r rune) bool { return !bpfprog.IsIdentifier(r) }), name)
}

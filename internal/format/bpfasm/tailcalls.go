package bpfasm

import (
	"slices"

	"hotbee/internal/format/bpfprog"
)

// MayTailCall says whether a subprogram makes a tail call, or calls subprograms while one of those
// does. Where the kernel withheld the instructions, it may.
func MayTailCall(f *bpfprog.Func) bool {
	insns := decode(f.Program.Raw.Translated, f.Program.BigEndian)
	if len(insns) == 0 {
		return true
	}
	isTailCall := func(in insn) bool {
		number, ok := in.helperNumber()
		return ok && helperNames[number] == "tail_call"
	}
	own, subprograms := insns[f.FirstInsn:f.EndInsn], insns[f.Program.Funcs[0].EndInsn:]
	isSubprogramCall := func(in insn) bool { return in.opcode == opcodeCall && in.src == callSubprogram }
	callsOthers := slices.ContainsFunc(own, isSubprogramCall)
	return slices.ContainsFunc(own, isTailCall) || callsOthers && slices.ContainsFunc(subprograms, isTailCall)
}

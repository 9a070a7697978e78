package bpfasm

import (
	"encoding/binary"
	"slices"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/isa"
)

// CallBaseSymbol is the kernel function from which translated instructions count the address of a helper.
const CallBaseSymbol = "__bpf_call_base"

// KernelTargets returns, in ascending order, the addresses outside a program of this machine that it
// calls or jumps to. A recording needs their names to spell the program. callBase is 0 if unknown.
func KernelTargets(program *annex.Program, arch isa.Arch, callBase uint64) []uint64 {
	var targets []uint64
	bigEndian := binary.NativeEndian.Uint16([]byte{0, 1}) == 1
	for code := program.Translated; len(code) >= bpfprog.InsnSize; code = code[bpfprog.InsnSize:] {
		if target := decodeSlot(code, bigEndian).kernelTarget(callBase); target != 0 {
			targets = append(targets, target)
		}
	}
	native := program.JIT
	for i, addr := range program.FuncAddrs[:min(len(program.FuncAddrs), len(program.FuncSizes))] {
		size := min(uint64(program.FuncSizes[i]), uint64(len(native)))
		for _, inst := range arch.Walk(native[:size], addr) {
			if addr != 0 && inst.Target != 0 && inst.Target-addr >= size && !slices.Contains(program.FuncAddrs, inst.Target) {
				targets = append(targets, inst.Target)
			}
		}
		native = native[size:]
	}
	slices.Sort(targets)
	return slices.Compact(targets)
}

// kernelTarget returns the address that a call to the kernel holds, or 0.
func (in insn) kernelTarget(callBase uint64) uint64 {
	if _, numbered := in.helperNumber(); !in.callsKernel() || numbered || in.imm == 0 || callBase == 0 {
		return 0
	}
	return callBase + uint64(in.imm)
}

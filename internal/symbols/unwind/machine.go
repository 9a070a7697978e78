package unwind

import (
	"math/bits"

	"hotbee/internal/format/cfi"
)

// machine is what unwinding needs to know of an architecture. Registers go by their DWARF numbers.
type machine struct {
	sp, fp, pc uint64
	// link holds the return address after a call. On x86-64 it is a column without a register.
	link uint64
	// fromPerf gives the DWARF number for each bit of perf's register mask (asm/perf_regs.h).
	fromPerf []uint8
	// codeMask strips the signature that pointer authentication puts in a return address.
	codeMask uint64
	// recordEndsFrame says that a frame record lies at the top of its frame, and so gives the caller's stack pointer.
	recordEndsFrame bool
	// sigreturn is the code that a signal handler returns to. syscallAt is the offset of its second instruction.
	sigreturn string
	syscallAt uint64

	// Rules for code without call frame information.
	byFramePointer, atEntry, atSigreturn *cfi.Row
}

const untracked = 0xff

var amd64 = machine{
	sp: 7, fp: 6, pc: 16, link: 16,
	fromPerf: []uint8{
		0, 3, 2, 1, 4, 5, 6, 7, 16, // ax bx cx dx si di bp sp ip
		untracked, untracked, untracked, untracked, untracked, untracked, untracked, // flags and segments
		8, 9, 10, 11, 12, 13, 14, 15,
	},
	codeMask:        1<<64 - 1,
	recordEndsFrame: true,
	sigreturn:       "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", // mov $15, %rax; syscall
	syscallAt:       7,
	byFramePointer:  savedAt(cfaAt(6, 16), 16, -16, 6, 16),
	atEntry:         savedAt(cfaAt(7, 8), 16, -8, 16),
	// The stack holds a ucontext, whose registers start at byte 40.
	atSigreturn: interrupted(savedAt(cfaAt(7, 0), 16, 40, 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16)),
}

var arm64 = machine{
	sp: 31, fp: 29, pc: 32, link: 30,
	fromPerf:       inOrder(33), // x0 to x30, sp, pc
	codeMask:       1<<48 - 1,
	sigreturn:      "\x68\x11\x80\xd2\x01\x00\x00\xd4", // mov x8, #139; svc #0
	syscallAt:      4,
	byFramePointer: savedAt(cfaAt(29, 16), 30, -16, 29, 30),
	atEntry:        savedAt(cfaAt(31, 0), 30, 0),
	// The stack holds a siginfo of 128 bytes and a ucontext, whose registers start at byte 184.
	atSigreturn: interrupted(savedAt(cfaAt(31, 0), 32, 128+184, inOrder(33)...)),
}

func inOrder(count uint8) []uint8 {
	numbers := make([]uint8, count)
	for i := range count {
		numbers[i] = i
	}
	return numbers
}

func cfaAt(register uint64, offset int64) cfi.Rule {
	return cfi.Rule{Kind: cfi.InRegister, Register: register, Offset: offset}
}

// savedAt makes the row of a frame that keeps the given registers in consecutive words, from CFA + offset.
func savedAt(cfa cfi.Rule, returnColumn uint64, offset int64, columns ...uint8) *cfi.Row {
	row := &cfi.Row{CFA: cfa, ReturnColumn: returnColumn}
	for i, column := range columns {
		row.Rules = append(row.Rules, cfi.Rule{Kind: cfi.AtOffset, Column: column, Offset: offset + 8*int64(i)})
	}
	return row
}

func interrupted(row *cfi.Row) *cfi.Row {
	row.IsSignalFrame = true
	return row
}

// load renumbers a sample's registers, which come in the order of the bits of mask.
func (m *machine) load(regs *cfi.Registers, mask uint64, values []uint64) {
	for _, value := range values {
		bit := bits.TrailingZeros64(mask)
		if bit >= len(m.fromPerf) {
			return
		}
		if number := m.fromPerf[bit]; number != untracked {
			regs.Set(uint64(number), value, true)
		}
		mask &= mask - 1
	}
}

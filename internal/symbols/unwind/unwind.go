// Package unwind recovers a user stack from the registers and the copy of the stack that
// --call-graph dwarf puts in a sample.
package unwind

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"hotbee/internal/format/cfi"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/symbols/binaries"
)

// Locate tells what the sampled process had at a runtime address. mapped is false if it had no code there.
// binary is nil for code without a usable file, such as a JIT compiler's.
type Locate func(addr uint64) (binary *binaries.Binary, fileOffset uint64, mapped bool)

// End says why a stack ends where it does.
type End uint8

// The ends of a stack.
const (
	// Whole is a stack that reaches a frame marked as the outermost, or a return address of 0.
	Whole End = iota
	// Cut is a stack deeper than the sample's copy of it, or than MaxFrames.
	Cut
	// Lost is a stack whose last frame tells nothing of its caller.
	Lost
)

// MaxFrames bounds a stack. The largest copy that the kernel makes has room for 8,191 return addresses.
const MaxFrames = 8192

const (
	cacheBits = 16
	abi64     = 2 // PERF_SAMPLE_REGS_ABI_64
)

// Unwinder unwinds the samples of one architecture. Goroutines may share it.
type Unwinder struct {
	machine *machine
	// cache holds the latest rule for each hash of an address, which needs no lock and bounds its memory.
	cache [1 << cacheBits]atomic.Pointer[rule]
}

// rule is how to leave the frame at one place in the code.
type rule struct {
	place
	row         *cfi.Row
	isOutermost bool
	// restoresSP says that the caller's stack pointer has a rule of its own, and is not the CFA.
	restoresSP bool
}

type place struct {
	binary     *binaries.Binary
	fileOffset uint64
	// isReturn says that fileOffset is the last byte of a call, and not an instruction about to run.
	isReturn bool
}

// New returns an unwinder for an architecture as uname or Go spells it.
func New(arch string) (*Unwinder, error) {
	switch arch {
	case "x86_64", "amd64":
		return &Unwinder{machine: &amd64}, nil
	case "aarch64", "arm64":
		return &Unwinder{machine: &arm64}, nil
	default:
		return nil, fmt.Errorf("stacks can be unwound for x86-64 and arm64, not for %q", arch)
	}
}

// Append appends a sample's user stack to dst in the form of the kernel's call chains: the sampled address,
// then for each caller an address that is one past a byte of its current instruction. mask is the event's
// Attr.RegsUser. A sample of a kernel thread adds nothing, and one of a 32-bit process only its own address.
func (u *Unwinder) Append(dst []uint64, sample *perfdata.Sample, mask uint64, locate Locate) ([]uint64, End) {
	m := u.machine
	var regs cfi.Registers
	m.load(&regs, mask, sample.UserRegs.Values)
	pc, ok := regs.Get(m.pc)
	if !ok {
		return dst, Whole
	}
	dst = append(dst, pc)
	sp, ok := regs.Get(m.sp)
	if !ok || sample.UserRegs.ABI != abi64 {
		return dst, Lost
	}
	stack := cfi.Stack{Addr: sp, Data: sample.UserStack}

	var at place
	at.binary, at.fileOffset, _ = locate(pc)
	current := u.ruleAt(at)
	for range MaxFrames - 1 {
		if current.isOutermost {
			return dst, Whole
		}
		sp, ok = m.step(&regs, &stack, current, sp)
		if !ok && stack.Overran {
			return dst, Cut
		} else if !ok {
			return dst, Lost
		}
		pc, _ = regs.Get(m.pc)
		if pc == 0 {
			return dst, Whole
		}
		addr := pc
		at.isReturn = !current.row.IsSignalFrame
		if at.isReturn {
			addr--
		}
		at.binary, at.fileOffset, ok = locate(addr)
		if !ok {
			return dst, Lost
		}
		// No call precedes the place that a signal handler returns to, or one that a signal interrupted.
		current = u.ruleAt(at)
		if current.row.IsSignalFrame {
			addr = pc
		}
		dst = append(dst, addr+1)
	}
	return dst, Cut
}

// step turns regs into the caller's. sp is the stack pointer, or where it is unknown a bound below it.
func (m *machine) step(regs *cfi.Registers, stack *cfi.Stack, r *rule, sp uint64) (callerSP uint64, ok bool) {
	row := r.row
	cfa, ok := row.FrameAddress(regs, stack)
	if _, spKnown := regs.Get(m.sp); !ok && !spKnown {
		cfa, ok = m.frameAddressByRecord(regs, row)
	}
	// Only a function that has called none can have an empty frame. That keeps every walk moving up the stack.
	if !ok || cfa < sp && !row.IsSignalFrame || cfa == sp && r.isReturn && !row.IsSignalFrame {
		return 0, false
	}
	byFramePointer := row == m.byFramePointer
	if byFramePointer && (cfa-16 < sp || cfa%8 != 0) {
		return 0, false
	}

	row.Restore(regs, cfa, stack)
	pc, ok := regs.Get(row.ReturnColumn)
	if !ok {
		return 0, false
	}
	if !row.IsSignalFrame {
		regs.Set(m.link, 0, false) // the call overwrote it
	}
	regs.Set(m.pc, pc&m.codeMask, true)
	if r.restoresSP {
		return regs.Get(m.sp)
	}
	regs.Set(m.sp, cfa, !byFramePointer || m.recordEndsFrame)
	return cfa, true
}

// frameAddressByRecord serves arm64, where a step by frame pointer loses the stack pointer: the frame
// pointer is the address of the saved frame pointer, whose distance from the CFA the row gives.
func (m *machine) frameAddressByRecord(regs *cfi.Registers, row *cfi.Row) (uint64, bool) {
	for _, saved := range row.Rules {
		if uint64(saved.Column) == m.fp && saved.Kind == cfi.AtOffset {
			fp, ok := regs.Get(m.fp)
			return fp - uint64(saved.Offset), ok
		}
	}
	return 0, false
}

func (u *Unwinder) ruleAt(at place) *rule {
	var size uint64 // tells binaries apart well enough for a hash
	if at.binary == nil {
		at.fileOffset = 0
	} else {
		size = at.binary.Size()
	}
	hash := at.fileOffset<<1 + size<<24
	if at.isReturn {
		hash++
	}
	const goldenRatio = 0x9e3779b97f4a7c15
	slot := &u.cache[hash*goldenRatio>>(64-cacheBits)]
	if cached := slot.Load(); cached != nil && cached.place == at {
		return cached
	}
	r := &rule{place: at, row: u.machine.rowAt(at)}
	for _, saved := range r.row.Rules {
		column := uint64(saved.Column)
		r.isOutermost = r.isOutermost || column == r.row.ReturnColumn && saved.Kind == cfi.Undefined
		r.restoresSP = r.restoresSP || column == u.machine.sp && saved.Kind != cfi.Undefined
	}
	r.isOutermost = r.isOutermost || startsGoStack(at)
	slot.Store(r)
	return r
}

// goStackBases are where Go's runtime starts a stack or moves to another. Its call frame
// information does not say so, and above them lie only stale return addresses.
var goStackBases = []string{
	"runtime.goexit", "runtime.mstart", "runtime.rt0_go", "runtime.clone", "runtime.morestack", "runtime.mcall",
	"runtime.systemstack", "runtime.asmcgocall", "runtime.cgocallback",
	"runtime.nanotime1", "runtime.walltime", "time.now",
}

func startsGoStack(at place) bool {
	if at.binary == nil || !at.isReturn || !at.binary.IsGo() {
		return false
	}
	symbol, _ := at.binary.Symbol(at.fileOffset)
	return slices.Contains(goStackBases, strings.TrimSuffix(symbol.Name, ".abi0"))
}

func (m *machine) rowAt(at place) *cfi.Row {
	if at.binary == nil {
		return m.byFramePointer
	}
	// arm64's vDSO and musl give their signal trampolines no call frame information, and Go a wrong one.
	if at.isReturn && m.isSigreturn(at.binary, at.fileOffset+1) ||
		!at.isReturn && (m.isSigreturn(at.binary, at.fileOffset) || m.isSigreturn(at.binary, at.fileOffset-m.syscallAt)) {
		return m.atSigreturn
	}
	if row, ok := at.binary.FrameRules(at.fileOffset); ok {
		return row
	}
	// Linkers for arm64, and lld, give none to the PLT. Its stubs leave the stack as the call left it.
	if !at.isReturn && at.binary.IsStub(at.fileOffset) {
		return m.atEntry
	}
	return m.byFramePointer
}

func (m *machine) isSigreturn(binary *binaries.Binary, fileOffset uint64) bool {
	code, err := binary.Code(fileOffset, uint64(len(m.sigreturn)))
	return err == nil && string(code) == m.sigreturn
}

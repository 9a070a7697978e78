package resolve

import (
	"cmp"
	"sync/atomic"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/symbols/unwind"
)

// StackCopies unwinds the copies of the user stack that --call-graph dwarf records.
type StackCopies struct {
	unwinder *unwind.Unwinder
	err      error // why there is no unwinder

	unwound, cut atomic.Uint64
}

// NewStackCopies prepares to unwind a file's stacks, if it has any.
func NewStackCopies(file *perfdata.File) *StackCopies {
	c := &StackCopies{}
	if !perfdata.CopiesStacks(file.Events) {
		return c
	}
	// A pipe from an old perf does not name its machine, but each machine has its own set of registers.
	byRegisters := map[uint64]string{0xff0fff: "x86_64", 1<<33 - 1: "aarch64"}
	arch := cmp.Or(file.Header.Arch, byRegisters[file.Events[0].Attr.RegsUser])
	c.unwinder, c.err = unwind.New(arch)
	return c
}

// Warnings describes the pass that has just ended.
func (c *StackCopies) Warnings() []profile.Notice {
	if c.err != nil {
		return []profile.Notice{{Kind: profile.NoUnwinder, Cause: c.err.Error()}}
	}
	unwound := c.unwound.Swap(0)
	cut := c.cut.Swap(0)
	if 20*cut > unwound {
		return []profile.Notice{{Kind: profile.CutStacks, Percent: 100 * float64(cut) / float64(unwound)}}
	}
	return nil
}

func (v *Resolver) appendUnwound(chain []uint64, s *perfdata.Sample) []uint64 {
	copies := v.machine.Copies
	chain, end := copies.unwinder.Append(chain, s, v.machine.File.Events[s.Event].Attr.RegsUser, v.binaryAt)
	copies.unwound.Add(1)
	if end == unwind.Cut {
		copies.cut.Add(1)
	}
	return chain
}

// binaryAt finds the current task's code at a runtime address. The binary is nil if it is not at hand.
func (v *Resolver) binaryAt(addr uint64) (binary *binaries.Binary, fileOffset uint64, mapped bool) {
	w := v.window(perfdata.ModeUser, addr)
	if w.source == unmappedUser || w.data {
		return nil, 0, false
	}
	return v.table.fileOf(w.source).Contents(), addr + w.bias, true
}

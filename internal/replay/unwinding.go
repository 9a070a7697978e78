package replay

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/symbols/unwind"
)

// stackCopies unwinds the copies of the user stack that --call-graph dwarf records.
type stackCopies struct {
	unwinder *unwind.Unwinder
	err      error // why there is no unwinder

	unwound, cut atomic.Uint64
}

// CopiesStacks reports whether the recording's user stacks are unwound from binaries.
func (r *Recording) CopiesStacks() bool {
	return slices.ContainsFunc(r.File.Events, func(e perfdata.Event) bool {
		const needed = perfdata.SampleRegsUser | perfdata.SampleStackUser | perfdata.SampleCallchain
		return e.Attr.SampleType&needed == needed
	})
}

func (c *stackCopies) prepare(r *Recording) {
	if !r.CopiesStacks() {
		return
	}
	// A pipe from an old perf does not name its machine, but each machine has its own set of registers.
	byRegisters := map[uint64]string{0xff0fff: "x86_64", 1<<33 - 1: "aarch64"}
	c.unwinder, c.err = unwind.New(cmp.Or(r.File.Header.Arch, byRegisters[r.File.Events[0].Attr.RegsUser]))
}

// warnings describes the pass that has just ended.
func (c *stackCopies) warnings() []string {
	if c.err != nil {
		return []string{fmt.Sprintf("stacks end where user code begins: %v", c.err)}
	}
	if unwound, cut := c.unwound.Swap(0), c.cut.Swap(0); 20*cut > unwound {
		return []string{fmt.Sprintf("%d%% of the stacks are deeper than the copy that was recorded, and lack their outer callers; "+
			"--call-graph dwarf,SIZE copies up to 65528 bytes", 100*cut/unwound)}
	}
	return nil
}

func (v *resolver) appendUnwound(chain []uint64, s *perfdata.Sample) []uint64 {
	copies := &v.r.copies
	chain, end := copies.unwinder.Append(chain, s, v.r.File.Events[s.Event].Attr.RegsUser, v.binaryAt)
	if copies.unwound.Add(1); end == unwind.Cut {
		copies.cut.Add(1)
	}
	return chain
}

// binaryAt finds the current task's code at a runtime address. The binary is nil if it is not at hand.
func (v *resolver) binaryAt(addr uint64) (binary *binaries.Binary, fileOffset uint64, mapped bool) {
	w := v.window(perfdata.ModeUser, addr)
	if w.source == unmappedUser || w.data {
		return nil, 0, false
	}
	return v.r.symbols.files[w.source-v.r.fileSource(0)].contents(), addr + w.bias, true
}

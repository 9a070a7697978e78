package bpfasm

import (
	"bytes"
	"slices"

	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/isa"
)

// The kernel says where in the native code each line record starts, and no more. Between two
// records the JIT keeps the order of instructions, so calls and conditional jumps can be paired
// with their native twins, and each pair pins down another boundary.

type nativeInsn struct {
	isa.Inst
	addr uint64
}

// layout relates one function's translated instructions to its native ones.
type layout struct {
	f      *bpfprog.Func
	native []nativeInsn
	// starts has, for each instruction and for the function's end, the index of its first native instruction, or unplaced.
	starts []int
	// calls maps the index of a call to its native twin.
	calls map[int]nativeInsn
}

const unplaced = -1

// span is a run of instructions between two known boundaries, and its native instructions.
type span struct{ first, end, nativeFirst, nativeEnd int }

func (c *Code) align(f *bpfprog.Func) *layout {
	l := &layout{f: f, calls: map[int]nativeInsn{}}
	for addr, inst := range c.Arch.Walk(f.JIT, f.Addr) {
		l.native = append(l.native, nativeInsn{inst, addr})
	}
	if len(c.insns) == 0 || len(l.native) == 0 || f.FirstInsn == f.EndInsn {
		return l
	}
	l.starts = slices.Repeat([]int{unplaced}, f.EndInsn-f.FirstInsn+1)
	l.starts[0], l.starts[len(l.starts)-1] = 0, len(l.native)
	for _, line := range f.Lines() {
		if index, ok := l.nativeIndex(line.Addr); ok && line.Addr != 0 {
			l.place(line.Insn, index)
		}
	}
	for _, s := range l.spans() {
		c.pairCalls(l, s)
	}
	for _, s := range l.spans() {
		c.pairJumps(l, s)
	}
	return l
}

func (l *layout) nativeIndex(addr uint64) (int, bool) {
	return slices.BinarySearchFunc(l.native, addr-l.f.Addr, func(n nativeInsn, offset uint64) int {
		return int(int64(n.addr - l.f.Addr - offset))
	})
}

// place records a boundary, unless a surer source has given one.
func (l *layout) place(index, nativeIndex int) {
	if at := index - l.f.FirstInsn; 0 <= at && at < len(l.starts) && l.starts[at] == unplaced {
		l.starts[at] = nativeIndex
	}
}

// spans cuts the function at its known boundaries, passing over any that is out of order.
func (l *layout) spans() []span {
	var spans []span
	current := span{first: l.f.FirstInsn}
	for at, start := range l.starts {
		if at > 0 && start >= current.nativeFirst {
			current.end, current.nativeEnd = l.f.FirstInsn+at, start
			spans = append(spans, current)
			current = span{first: current.end, nativeFirst: start}
		}
	}
	return spans
}

// twins returns the indexes of a span's instructions, translated and native, that are of one kind.
func (c *Code) twins(l *layout, s span, translated func(insn) bool, native func(isa.Class) bool) (ours, theirs []int) {
	for i := s.first; i < s.end; i += c.insns[i].slots() {
		if translated(c.insns[i]) {
			ours = append(ours, i)
		}
	}
	for i := s.nativeFirst; i < s.nativeEnd; i++ {
		if native(l.native[i].Class) {
			theirs = append(theirs, i)
		}
	}
	return ours, theirs
}

func (c *Code) pairCalls(l *layout, s span) {
	ours, theirs := c.twins(l, s, func(in insn) bool {
		_, numbered := in.helperNumber()
		return in.opcode == opcodeCall && !numbered
	}, isa.Class.IsCall)
	for i, index := range ours {
		// The JIT has calls of its own, such as the one to a tracer's trampoline.
		for len(theirs) > len(ours)-i && !c.goesTo(index, l.native[theirs[0]].Target) {
			theirs = theirs[1:]
		}
		if len(theirs) < len(ours)-i {
			return
		}
		l.calls[index] = l.native[theirs[0]]
		l.place(index+1, c.afterCall(l, theirs[0]))
		theirs = theirs[1:]
	}
}

// afterCall returns where the next BPF instruction starts. A JIT may end a call with one instruction
// more: arm64 moves the result, and x86 restores the register of a private stack.
func (c *Code) afterCall(l *layout, call int) int {
	const moveResult, popR9 = "\x07\x00\x00\x91", "\x41\x59"
	next := l.f.JIT[l.addr(call+1)-l.f.Addr:]
	movesResult := c.Arch == isa.ARM64 && bytes.HasPrefix(next, []byte(moveResult))
	restoresR9 := c.Arch == isa.AMD64 && bytes.HasPrefix(next, []byte(popR9))
	if movesResult || restoresR9 {
		return call + 2
	}
	return call + 1
}

// goesTo reports whether a call is known to go to an address.
func (c *Code) goesTo(index int, target uint64) bool {
	if f := c.callee(index); f != nil {
		return target-f.Addr <= landingPad
	}
	want := c.insns[index].kernelTarget(c.callBase)
	return want != 0 && target-want <= landingPad
}

func (c *Code) pairJumps(l *layout, s span) {
	ours, theirs := c.twins(l, s, func(in insn) bool {
		_, conditional, _ := in.jump()
		return conditional
	}, func(class isa.Class) bool { return class == isa.CondJump })
	// The JIT adds jumps to tail calls, guarded loads and some atomics, and then the order proves nothing.
	if len(ours) != len(theirs) {
		return
	}
	for i, index := range ours {
		l.place(index+1, theirs[i]+1)
		if target, ok := l.nativeIndex(l.native[theirs[i]].Target); ok {
			l.place(index+1+int(c.insns[index].offset), target)
		}
	}
}

func (l *layout) addr(nativeIndex int) uint64 {
	if nativeIndex == len(l.native) {
		return l.f.Addr + uint64(len(l.f.JIT))
	}
	return l.native[nativeIndex].addr
}

// estimate returns the address at which each instruction starts, and then the function's end.
// Within a span it shares the native instructions out by what each instruction usually takes.
func (c *Code) estimate(l *layout) []uint64 {
	addrs := make([]uint64, len(l.starts))
	for _, s := range l.spans() {
		whole := 0
		for i := s.first; i < s.end; i++ {
			whole += c.usualLength(l.f, i)
		}
		before := 0
		for i := s.first; i < s.end; i++ {
			share := (before*(s.nativeEnd-s.nativeFirst) + whole/2) / max(whole, 1)
			addrs[i-l.f.FirstInsn] = l.addr(s.nativeFirst + share)
			before += c.usualLength(l.f, i)
		}
		addrs[s.end-l.f.FirstInsn] = l.addr(s.nativeEnd)
	}
	return addrs
}

// usualLength is the number of native instructions that the JITs make of an instruction.
func (c *Code) usualLength(f *bpfprog.Func, index int) int {
	choose := func(x86, arm64 int) int {
		if c.Arch == isa.ARM64 {
			return arm64
		}
		return x86
	}
	in, prologue := c.insns[index], 0
	if index == f.FirstInsn {
		prologue = choose(6, 10)
	}
	number, numbered := in.helperNumber()
	_, conditional, _ := in.jump()
	length := 1
	switch arithmetic := in.class() == classALU || in.class() == classALU32; {
	case in.opcode == 0: // the second slot of a wide load
		length = choose(0, 2)
	case numbered && number == helperTailCall:
		length = choose(14, 18)
	case conditional, numbered:
		length = 2
	case in.opcode == opcodeExit:
		length = choose(3, 6)
	case arithmetic && (in.operation() == opDiv || in.operation() == opMod):
		length = choose(8, 2)
	}
	return prologue + length
}

// Block is a run of a function's instructions and exactly the native code that they became.
type Block struct {
	FirstInsn, EndInsn int
	Addr, End          uint64
}

// Blocks cuts a function as finely as is certain: at line records, calls and conditional jumps.
// It returns nil unless there are both translated instructions and native code.
func (c *Code) Blocks(f *bpfprog.Func) []Block {
	c.analyse()
	l := c.layouts[f.Index]
	var blocks []Block
	for _, s := range l.spans() {
		blocks = append(blocks, Block{s.first, s.end, l.addr(s.nativeFirst), l.addr(s.nativeEnd)})
	}
	return blocks
}

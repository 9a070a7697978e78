package instrument

import (
	"math/bits"
	"slices"

	"github.com/cilium/ebpf/asm"
)

// A probe needs two registers. It takes those that hold nothing of use, and failing that saves some on the
// stack. The verifier refuses to save a register that was never set, so that must be known too.

// registerSet has a bit for each of r0 to r9.
type registerSet uint16

const (
	allRegisters registerSet = 1<<10 - 1
	result       registerSet = 1 << asm.R0
	arguments    registerSet = 0b111110
)

func setOf(register asm.Register) registerSet { return 1 << (register & 15) & allRegisters }

func (s registerSet) count() int { return bits.OnesCount16(uint16(s)) }

// list is in ascending order. Low registers are the cheapest, since a function need not keep them for its caller.
func (s registerSet) list() (registers []asm.Register) {
	for ; s != 0; s &= s - 1 {
		registers = append(registers, asm.Register(bits.TrailingZeros16(uint16(s))))
	}
	return registers
}

// free has the registers that nothing can read before it sets them.
func (in *insn) free() registerSet { return allRegisters &^ (in.live & in.maybeSet) }

func (in *insn) savable() registerSet { return in.surelySet &^ in.free() }

// registers returns those that an instruction may read, and those that it sets or destroys.
func (in *insn) registers() (read, written registerSet) {
	dst := setOf(in.Dst)
	src := setOf(in.Src)
	operation := in.opcode & operationMask
	switch class := in.class(); {
	case in.opcode == opcodeCall:
		return arguments, result | arguments
	case in.opcode == opcodeExit:
		return result, 0
	case in.opcode == opcodeWide:
		return 0, dst
	case in.loadsPacket() && in.opcode&modeMask == modeIndirect:
		return setOf(asm.R6) | src, result | arguments
	case in.loadsPacket():
		return setOf(asm.R6), result | arguments
	case class == classLoadReg:
		return src, dst
	case class == classStore:
		return dst, 0
	case class == classStoreReg:
		return in.storeRegisters(dst, src)
	case in.isJump() && (!in.fallsThrough() || operation == opMayGoto):
		return 0, 0
	case in.opcode&fromRegister == 0 || !in.isJump() && (operation == opSwap || operation == opNeg):
		src = 0
	}
	switch {
	case in.isJump():
		return dst | src, 0
	case operation == opMove:
		return src, dst
	}
	return dst | src, dst
}

func (in *insn) storeRegisters(dst, src registerSet) (read, written registerSet) {
	const (
		fetch              = 0x01
		compareAndExchange = 0xf1
		loadAcquire        = 0x100
	)
	switch {
	case in.opcode&modeMask != modeAtomic:
	case in.imm == compareAndExchange:
		return dst | src | result, result
	case in.imm == loadAcquire:
		return src, dst
	case in.imm&fetch != 0:
		return dst | src, src
	}
	return dst | src, 0
}

// successors are within the function.
func (c *code) successors(index int) (next []int) {
	if c.insns[index].fallsThrough() && index+1 < len(c.insns) {
		if b := c.blocks[c.insns[index+1].block]; !b.entry || b.first != index+1 {
			next = append(next, index+1)
		}
	}
	if target := c.insns[index].target; target != noTarget {
		next = append(next, target)
	}
	return next
}

// traceRegisters fills in what is known of the registers before each instruction.
func (c *code) traceRegisters() {
	for i := range c.insns {
		c.insns[i].surelySet = allRegisters
	}
	// How many arguments a function has is not known, nor whether a call has a result.
	for _, b := range c.blocks {
		if b.entry {
			c.insns[b.first].maybeSet, c.insns[b.first].surelySet = arguments, 0
		}
	}
	for changed := true; changed; {
		changed = false
		for i := range c.insns {
			changed = c.passOn(i) || changed
		}
		for i := range slices.Backward(c.insns) {
			changed = c.lookAhead(i) || changed
		}
	}
}

func (c *code) passOn(index int) (changed bool) {
	in := &c.insns[index]
	_, written := in.registers()
	maybe, surely := in.maybeSet|written, in.surelySet|written
	if in.opcode == opcodeCall || in.loadsPacket() {
		maybe, surely = maybe&^arguments, surely&^written
	}
	for _, i := range c.successors(index) {
		next := &c.insns[i]
		changed = changed || maybe&^next.maybeSet != 0 || next.surelySet&^surely != 0
		next.maybeSet, next.surelySet = next.maybeSet|maybe, next.surelySet&surely
	}
	return changed
}

func (c *code) lookAhead(index int) (changed bool) {
	in := &c.insns[index]
	read, written := in.registers()
	live := read
	for _, i := range c.successors(index) {
		live |= c.insns[i].live &^ written
	}
	changed, in.live = live != in.live, live
	return changed
}

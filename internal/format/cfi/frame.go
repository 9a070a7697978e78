package cfi

import "encoding/binary"

// Registers holds values by DWARF register number, and knows which are missing.
type Registers struct {
	values [MaxRegisters]uint64
	known  uint64
}

// Get returns a register's value, if it is known.
func (r *Registers) Get(number uint64) (uint64, bool) {
	if number >= MaxRegisters {
		return 0, false
	}
	return r.values[number], r.known>>number&1 != 0
}

// Set gives a register below MaxRegisters a value, or makes it unknown.
func (r *Registers) Set(number, value uint64, known bool) {
	r.values[number] = value
	r.known &^= 1 << number
	if known {
		r.known |= 1 << number
	}
}

// Stack is a copy of the top of a 64-bit little-endian stack.
type Stack struct {
	Addr uint64
	Data []byte
	// Overran is set by a read of stack that lies beyond the copy.
	Overran bool
}

// usualStackSize tells an address further up the stack from a stray one.
const usualStackSize = 8 << 20

// Word returns the 8 bytes at an address, if the copy holds them.
func (s *Stack) Word(addr uint64) (uint64, bool) {
	offset := addr - s.Addr
	if len(s.Data) < 8 || offset > uint64(len(s.Data)-8) {
		s.Overran = s.Overran || offset < usualStackSize
		return 0, false
	}
	return binary.LittleEndian.Uint64(s.Data[offset:]), true
}

// FrameAddress returns the canonical frame address.
func (row *Row) FrameAddress(regs *Registers, stack *Stack) (uint64, bool) {
	switch row.CFA.Kind {
	case InRegister:
		base, ok := regs.Get(row.CFA.Register)
		return base + uint64(row.CFA.Offset), ok
	case IsExpression:
		e := evaluator{regs: regs, stack: stack}
		return e.evaluate(row.CFA.Expression)
	default:
		return 0, false
	}
}

// Restore turns a frame's registers into its caller's, all but the stack pointer and the program counter.
func (row *Row) Restore(regs *Registers, cfa uint64, stack *Stack) {
	callee := *regs
	for i := range row.Rules {
		rule := &row.Rules[i]
		var value uint64
		var known bool
		switch rule.Kind {
		case AtOffset:
			addr := cfa + uint64(rule.Offset)
			// GCC does not say when an epilogue has popped a register. Its slot is then
			// below the sampled stack pointer, and the register holds the caller's value.
			if addr < stack.Addr {
				continue
			}
			value, known = stack.Word(addr)
		case IsOffset:
			value, known = cfa+uint64(rule.Offset), true
		case InRegister:
			value, known = callee.Get(rule.Register)
		case AtExpression, IsExpression:
			e := evaluator{regs: &callee, stack: stack}
			e.push(cfa)
			value, known = e.evaluate(rule.Expression)
			if known && rule.Kind == AtExpression {
				value, known = stack.Word(value)
			}
		case Unchanged, Undefined:
		}
		regs.Set(uint64(rule.Column), value, known)
	}
}

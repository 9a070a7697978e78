package cfi

import (
	"errors"
	"fmt"
)

// MaxRegisters bounds the DWARF register numbers that are tracked. The general registers of x86-64 and
// arm64 lie below it, and nothing else leads to a caller.
const MaxRegisters = 33

// Row tells how to recover the caller's registers at one address.
type Row struct {
	// CFA gives the canonical frame address, the caller's stack pointer. It is InRegister or IsExpression.
	CFA Rule
	// Rules lists the registers that do not keep their value.
	Rules []Rule
	// ReturnColumn is the register whose rule gives the return address.
	ReturnColumn uint64
	// IsSignalFrame says that the caller was interrupted, so that its address is not a return address.
	IsSignalFrame bool
}

// Rule says where a value is.
type Rule struct {
	Kind       RuleKind
	Column     uint8 // the register that it recovers
	Register   uint64
	Offset     int64
	Expression []byte
}

// RuleKind is the form of a rule.
type RuleKind uint8

// The forms of rule. An expression for a register starts with the CFA on its stack.
const (
	Unchanged    RuleKind = iota
	Undefined             // lost; for the return address, this is the outermost frame
	AtOffset              // in memory at CFA + Offset
	IsOffset              // CFA + Offset itself
	InRegister            // Register + Offset
	AtExpression          // in memory where Expression says
	IsExpression          // the value of Expression
)

// Call frame instructions (DW_CFA_*). The first three hold an operand in their low six bits.
const (
	opAdvance          = 0x40
	opOffset           = 0x80
	opRestore          = 0xc0
	opNop              = 0x00
	opSetLocation      = 0x01
	opAdvance1         = 0x02
	opAdvance2         = 0x03
	opAdvance4         = 0x04
	opOffsetExtended   = 0x05
	opRestoreExtended  = 0x06
	opUndefined        = 0x07
	opSameValue        = 0x08
	opRegister         = 0x09
	opRememberState    = 0x0a
	opRestoreState     = 0x0b
	opCFA              = 0x0c
	opCFARegister      = 0x0d
	opCFAOffset        = 0x0e
	opCFAExpression    = 0x0f
	opExpression       = 0x10
	opOffsetSigned     = 0x11
	opCFASigned        = 0x12
	opCFAOffsetSigned  = 0x13
	opValueOffset      = 0x14
	opValueOffsetSign  = 0x15
	opValueExpression  = 0x16
	opNegateRAWithPC   = 0x2c
	opNegateRA         = 0x2d
	opArgumentsSize    = 0x2e
	opNegativeOffset   = 0x2f
	packedOperandMask  = 0x3f
	maxRememberedState = 64
	maxProgramSize     = 1 << 20
)

type state struct {
	cfa   Rule
	rules [MaxRegisters]Rule
}

// machine runs call frame instructions until it passes the target address.
type machine struct {
	section          *Section
	common           *common
	location, target uint64
	state, initial   state
	remembered       []state
}

func (m *machine) run(c cursor) error {
	if c.Len() > maxProgramSize {
		return errors.New("they are over the limit of 1 MB")
	}
	for c.Len() > 0 && m.location <= m.target {
		if err := m.step(&c); err != nil {
			return err
		}
	}
	return c.Err()
}

func (m *machine) step(c *cursor) error {
	op := c.U8()
	packed := uint64(op & packedOperandMask)
	if op > packedOperandMask {
		op &^= packedOperandMask
	}
	cfa, scale := &m.state.cfa, m.common.dataAlign
	switch op {
	case opNop, opNegateRA, opNegateRAWithPC: // the unwinder strips signatures from every return address
	case opArgumentsSize:
		c.Uvarint()
	case opAdvance:
		m.location += packed * m.common.codeAlign
	case opAdvance1, opAdvance2, opAdvance4:
		m.location += c.Uint(1<<(op-opAdvance1)) * m.common.codeAlign
	case opSetLocation:
		m.location, _ = m.section.pointer(c, m.common.encoding) // the entry's own start had this encoding

	case opCFA:
		*cfa = Rule{Kind: InRegister, Register: c.Uvarint(), Offset: int64(c.Uvarint())}
	case opCFASigned:
		*cfa = Rule{Kind: InRegister, Register: c.Uvarint(), Offset: c.SLEB128() * scale}
	case opCFARegister:
		cfa.Kind, cfa.Register = InRegister, c.Uvarint()
	case opCFAOffset:
		cfa.Offset = int64(c.Uvarint())
	case opCFAOffsetSigned:
		cfa.Offset = c.SLEB128() * scale
	case opCFAExpression:
		cfa.Kind, cfa.Expression = IsExpression, c.Bytes(c.Uvarint())

	case opOffset:
		m.set(packed, Rule{Kind: AtOffset, Offset: int64(c.Uvarint()) * scale})
	case opOffsetExtended:
		m.set(c.Uvarint(), Rule{Kind: AtOffset, Offset: int64(c.Uvarint()) * scale})
	case opOffsetSigned:
		m.set(c.Uvarint(), Rule{Kind: AtOffset, Offset: c.SLEB128() * scale})
	case opNegativeOffset:
		m.set(c.Uvarint(), Rule{Kind: AtOffset, Offset: -int64(c.Uvarint()) * scale})
	case opValueOffset:
		m.set(c.Uvarint(), Rule{Kind: IsOffset, Offset: int64(c.Uvarint()) * scale})
	case opValueOffsetSign:
		m.set(c.Uvarint(), Rule{Kind: IsOffset, Offset: c.SLEB128() * scale})
	case opRegister:
		m.set(c.Uvarint(), Rule{Kind: InRegister, Register: c.Uvarint()})
	case opExpression:
		m.set(c.Uvarint(), Rule{Kind: AtExpression, Expression: c.Bytes(c.Uvarint())})
	case opValueExpression:
		m.set(c.Uvarint(), Rule{Kind: IsExpression, Expression: c.Bytes(c.Uvarint())})
	case opUndefined:
		m.set(c.Uvarint(), Rule{Kind: Undefined})
	case opSameValue:
		m.set(c.Uvarint(), Rule{})
	case opRestore:
		m.restore(packed)
	case opRestoreExtended:
		m.restore(c.Uvarint())

	case opRememberState:
		if len(m.remembered) == maxRememberedState {
			return errors.New("too many states are remembered")
		}
		m.remembered = append(m.remembered, m.state)
	case opRestoreState:
		last := len(m.remembered) - 1
		if last < 0 {
			return errors.New("no state was remembered")
		}
		m.state, m.remembered = m.remembered[last], m.remembered[:last]
	default:
		return fmt.Errorf("unknown instruction %#x", op)
	}
	return nil
}

func (m *machine) set(column uint64, rule Rule) {
	if column < MaxRegisters {
		m.state.rules[column] = rule
	}
}

func (m *machine) restore(column uint64) {
	if column < MaxRegisters {
		m.state.rules[column] = m.initial.rules[column]
	}
}

func (m *machine) row() *Row {
	row := &Row{CFA: m.state.cfa, ReturnColumn: m.common.returnColumn, IsSignalFrame: m.common.isSignalFrame}
	for column, rule := range &m.state.rules {
		if rule.Kind != Unchanged {
			rule.Column = uint8(column)
			row.Rules = append(row.Rules, rule)
		}
	}
	return row
}

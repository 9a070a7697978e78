package cfi

import "hotbee/internal/format/wire"

// The operations (DW_OP_*) that DWARF 5 section 6.4.2 allows in call frame information.
const (
	exprDeref         = 0x06
	exprConst1u       = 0x08 // to const8s: sizes 1, 2, 4 and 8, each unsigned and then signed
	exprConst8s       = 0x0f
	exprConstUnsigned = 0x10
	exprConstSigned   = 0x11
	exprDup           = 0x12
	exprDrop          = 0x13
	exprOver          = 0x14
	exprPick          = 0x15
	exprSwap          = 0x16
	exprRotate        = 0x17
	exprAbs           = 0x19
	exprAnd           = 0x1a
	exprDivide        = 0x1b
	exprMinus         = 0x1c
	exprModulo        = 0x1d
	exprMultiply      = 0x1e
	exprNegate        = 0x1f
	exprNot           = 0x20
	exprOr            = 0x21
	exprPlus          = 0x22
	exprPlusConst     = 0x23
	exprShiftLeft     = 0x24
	exprShiftRight    = 0x25
	exprShiftSigned   = 0x26
	exprXor           = 0x27
	exprBranch        = 0x28
	exprEqual         = 0x29
	exprAtLeast       = 0x2a
	exprGreater       = 0x2b
	exprAtMost        = 0x2c
	exprLess          = 0x2d
	exprUnequal       = 0x2e
	exprSkip          = 0x2f
	exprLiteral0      = 0x30
	exprLiteral31     = 0x4f
	exprBase0         = 0x70
	exprBase31        = 0x8f
	exprBaseExtended  = 0x92
	exprDerefSize     = 0x94
	exprNop           = 0x96
)

// maxOperations ends an expression that loops.
const maxOperations = 256

// evaluator runs one expression. Its first failure sticks.
type evaluator struct {
	regs   *Registers
	stack  *Stack
	values [16]uint64
	depth  int
	failed bool
}

func (e *evaluator) push(value uint64) {
	if e.depth == len(e.values) {
		e.failed = true
		return
	}
	e.values[e.depth] = value
	e.depth++
}

func (e *evaluator) peek(below int) uint64 {
	if below >= e.depth {
		e.failed = true
		return 0
	}
	return e.values[e.depth-1-below]
}

func (e *evaluator) pop() uint64 {
	value := e.peek(0)
	e.depth = max(0, e.depth-1)
	return value
}

func (e *evaluator) need(value uint64, ok bool) uint64 {
	e.failed = e.failed || !ok
	return value
}

func (e *evaluator) evaluate(code []byte) (uint64, bool) {
	r := wire.NewReader(code, false)
	for count := 0; r.Len() > 0; count++ {
		if e.failed || count == maxOperations {
			return 0, false
		}
		op := r.U8()
		if op != exprSkip && op != exprBranch {
			e.operate(op, &r)
			continue
		}
		distance := int(int16(r.U16()))
		target := len(code) - r.Len() + distance
		if r.Err() != nil || target < 0 || target > len(code) {
			return 0, false
		}
		if op == exprSkip || e.pop() != 0 {
			r = wire.NewReader(code[target:], false)
		}
	}
	result := e.pop()
	return result, !e.failed && r.Err() == nil
}

func (e *evaluator) operate(op byte, r *wire.Reader) {
	switch {
	case op >= exprLiteral0 && op <= exprLiteral31:
		e.push(uint64(op - exprLiteral0))
	case op >= exprBase0 && op <= exprBase31:
		e.push(e.need(e.regs.Get(uint64(op-exprBase0))) + uint64(r.SLEB128()))
	case op >= exprConst1u && op <= exprConst8s:
		e.push(fixedSize(r, 1<<((op-exprConst1u)/2), op%2 == 1))
	default:
		e.operateByName(op, r)
	}
}

func (e *evaluator) operateByName(op byte, r *wire.Reader) {
	switch op {
	case exprNop:
	case exprBaseExtended:
		e.push(e.need(e.regs.Get(r.Uvarint())) + uint64(r.SLEB128()))
	case exprConstUnsigned:
		e.push(r.Uvarint())
	case exprConstSigned:
		e.push(uint64(r.SLEB128()))
	case exprDeref:
		e.push(e.need(e.stack.Word(e.pop())))
	case exprDerefSize:
		e.push(e.need(e.stack.Word(e.pop())) & (1<<(8*uint(r.U8())) - 1))
	case exprDup:
		e.push(e.peek(0))
	case exprOver:
		e.push(e.peek(1))
	case exprPick:
		e.push(e.peek(int(r.U8())))
	case exprDrop:
		e.pop()
	case exprSwap:
		top, second := e.pop(), e.pop()
		e.push(top)
		e.push(second)
	case exprRotate:
		top := e.pop()
		second := e.pop()
		third := e.pop()
		e.push(top)
		e.push(third)
		e.push(second)
	case exprAbs:
		value := int64(e.pop())
		e.push(uint64(max(value, -value)))
	case exprNegate:
		e.push(-e.pop())
	case exprNot:
		e.push(^e.pop())
	case exprPlusConst:
		e.push(e.pop() + r.Uvarint())
	default:
		right, left := e.pop(), e.pop()
		e.push(e.need(combine(op, left, right)))
	}
}

func combine(op byte, a, b uint64) (uint64, bool) {
	switch op {
	case exprAnd:
		return a & b, true
	case exprOr:
		return a | b, true
	case exprXor:
		return a ^ b, true
	case exprPlus:
		return a + b, true
	case exprMinus:
		return a - b, true
	case exprMultiply:
		return a * b, true
	case exprDivide, exprModulo:
		if b == 0 {
			return 0, false
		}
		if op == exprModulo {
			return a % b, true
		}
		return uint64(int64(a) / int64(b)), true
	case exprShiftLeft:
		return a << b, true
	case exprShiftRight:
		return a >> b, true
	case exprShiftSigned:
		return uint64(int64(a) >> b), true
	default:
		return compare(op, int64(a), int64(b))
	}
}

func compare(op byte, a, b int64) (uint64, bool) {
	var holds bool
	switch op {
	case exprEqual:
		holds = a == b
	case exprUnequal:
		holds = a != b
	case exprAtLeast:
		holds = a >= b
	case exprGreater:
		holds = a > b
	case exprAtMost:
		holds = a <= b
	case exprLess:
		holds = a < b
	default:
		return 0, false
	}
	if holds {
		return 1, true
	}
	return 0, true
}

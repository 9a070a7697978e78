// Package expression compiles --filter expressions straight to BPF instructions.
//
// The language is C's expressions over 64-bit numbers, and a superset of the kernel's
// tracepoint filters (Documentation/trace/events.rst), which perf passes on.
package expression

import (
	"fmt"
	"math"
	"strings"

	"github.com/cilium/ebpf/asm"

	"hotbee/internal/base/spelling"
	"hotbee/internal/compile/assembler"
)

// Compiled is a BPF function that takes the event's context and returns 1 to keep it.
type Compiled struct {
	Instructions asm.Instructions
	// Tables, unless empty, must be the one value of an array map that has the function's name.
	Tables []byte
}

// A value is computed into R0. The stack holds a scratch word, the left operands
// that wait for their right, and a piece of the string that is being compared.
const (
	context    = asm.R6
	scratch    = -8
	maxWaiting = 16
	bufferSize = 256
	buffer     = scratch - 8*maxWaiting - bufferSize
)

type generator struct {
	*assembler.Function
	*mistakes
	scope   *Scope
	name    string
	tables  []byte
	waiting int
}

// Compile makes a function of that name. A mistake in the source is an *Error.
func Compile(name, source string, scope *Scope) (*Compiled, error) {
	g := &generator{Function: assembler.New(name, source), mistakes: &mistakes{source: source}, scope: scope, name: name}
	root := g.parse()
	if g.first == nil {
		g.Emit(asm.Mov.Reg(context, asm.R1))
		g.truth(root)
		g.Emit(asm.Return())
	}
	if g.first != nil {
		return nil, g.first
	}
	instructions, err := g.Finish()
	return &Compiled{instructions, g.tables}, err
}

func (g *generator) lookup(n *node) *variable {
	v := g.scope.variables[n.text]
	if v == nil {
		hint := strings.TrimPrefix(spelling.Hint(n.text, g.scope.names), ";")
		if hint == "" {
			hint = " (a string needs quotes)"
		} else {
			hint = " (" + hint[1:] + ")"
		}
		fields := strings.Join(g.scope.names, ", ")
		g.fail(n.offset, fmt.Sprintf("there is no field %q%s; the fields are %s", n.text, hint, fields))
		return inContext(8, unsigned64).pointingTo(kernelMemory)
	}
	if v.unreadable {
		g.fail(n.offset, n.text+" is where a probe cannot read it; 'hotbee list -v' shows the places")
		return inContext(8, unsigned64).pointingTo(kernelMemory)
	}
	if n.kind != indexNode {
		return v
	}
	if v.elements == 0 {
		g.fail(n.offset, n.text+" is not an array of numbers")
		return inContext(8, unsigned64)
	} else if n.value >= uint64(v.elements) {
		g.fail(n.offset, fmt.Sprintf("%s has %d elements", n.text, v.elements))
	}
	return v.element(int(n.value))
}

func (n *node) isVariable() bool { return n.kind == nameNode || n.kind == indexNode }

// value computes a number into R0, and reports whether it has a sign. As in C, all but unsigned 64-bit ones have.
func (g *generator) value(n *node) (signed bool) {
	switch {
	case n.kind == numberNode:
		g.Constant(asm.R0, int64(n.value))
		return n.negative || n.value <= math.MaxInt64
	case n.isVariable():
		v := g.lookup(n)
		g.load(n, v)
		return v.typ != unsigned64
	case n.kind == castNode:
		g.value(n.left)
		g.convert(n.typ)
		return n.typ != unsigned64
	case n.kind == stringNode:
		g.fail(n.offset, "a string can only follow a field and ==, != or ~")
	case n.kind == cpusNode:
		g.fail(n.offset, "CPUS{} can only follow a field and &")
	case n.isCondition():
		g.truth(n)
	case n.kind == binaryNode:
		return g.arithmetic(n)
	case n.text == "-":
		signed = g.value(n.left)
		g.Emit(asm.Neg.Imm(asm.R0, 0))
		return signed
	default:
		signed = g.value(n.left)
		g.Emit(asm.Xor.Imm(asm.R0, -1))
		return signed
	}
	return true
}

func (g *generator) load(n *node, v *variable) {
	switch {
	case n.suffix != "":
		g.fail(n.offset, fmt.Sprintf("compare %s.%s with == or !=", n.text, n.suffix))
	case v.load != nil:
		v.load(g)
	case v.text != nil:
		g.fail(n.offset, n.text+" is a string: compare it with ==, != or ~ and a quoted string")
	case v.elements > 0:
		g.fail(n.offset, fmt.Sprintf("%s is an array: pick an element, as in %[1]s[0]", n.text))
	default:
		g.fail(n.offset, n.text+" is an array of varying length, which only a filter in C can read")
	}
}

// operands computes the left operand into R0 and the right into R1.
func (g *generator) operands(n *node) (leftSigned, rightSigned bool) {
	leftSigned = g.value(n.left)
	if n.right.kind == numberNode {
		g.Constant(asm.R1, int64(n.right.value))
		return leftSigned, n.right.negative || n.right.value <= math.MaxInt64
	}
	g.waiting++
	if g.waiting > maxWaiting {
		g.fail(n.offset, "the expression nests too deeply")
	}
	slot := int16(scratch - 8*g.waiting)
	g.Emit(asm.StoreMem(asm.RFP, slot, asm.R0, asm.DWord))
	rightSigned = g.value(n.right)
	g.waiting--
	g.Emit(asm.Mov.Reg(asm.R1, asm.R0), asm.LoadMem(asm.R0, asm.RFP, slot, asm.DWord))
	return leftSigned, rightSigned
}

var operations = map[string]asm.ALUOp{
	"|": asm.Or, "^": asm.Xor, "&": asm.And, "<<": asm.LSh, ">>": asm.RSh,
	"+": asm.Add, "-": asm.Sub, "*": asm.Mul, "/": asm.Div, "%": asm.Mod,
}

func (g *generator) arithmetic(n *node) (signed bool) {
	op := operations[n.text]
	divides, shifts := op == asm.Div || op == asm.Mod, op == asm.LSh || op == asm.RSh
	if n.right.kind == numberNode && divides && n.right.value == 0 {
		g.fail(n.right.offset, "this divides by zero")
	} else if n.right.kind == numberNode && shifts && n.right.value > 63 {
		g.fail(n.right.offset, "a shift is by 0 to 63 bits")
	}
	leftSigned, rightSigned := g.operands(n)
	signed = leftSigned && (rightSigned || shifts)
	switch {
	case signed && op == asm.RSh:
		g.Emit(asm.ArSh.Reg(asm.R0, asm.R1))
	case signed && divides:
		// BPF divides with a sign only from Linux 6.6. So divide the magnitudes; R2 and R3 are -1 for a negative operand.
		g.Emit(asm.Mov.Reg(asm.R2, asm.R0), asm.ArSh.Imm(asm.R2, 63), asm.Mov.Reg(asm.R3, asm.R1), asm.ArSh.Imm(asm.R3, 63))
		g.negateIf(asm.R0, asm.R2)
		g.negateIf(asm.R1, asm.R3)
		g.Emit(op.Reg(asm.R0, asm.R1))
		if op == asm.Div {
			g.Emit(asm.Xor.Reg(asm.R2, asm.R3))
		}
		g.negateIf(asm.R0, asm.R2)
	default:
		g.Emit(op.Reg(asm.R0, asm.R1))
	}
	return signed
}

func (g *generator) negateIf(number, allOnes asm.Register) {
	g.Emit(asm.Xor.Reg(number, allOnes), asm.Sub.Reg(number, allOnes))
}

// convert cuts R0 to a type and extends it again.
func (g *generator) convert(typ numberType) { g.Extend(typ.size, typ.signed) }

func (g *generator) half(upper bool) {
	if upper {
		g.Emit(asm.RSh.Imm(asm.R0, 32))
	} else {
		g.convert(unsigned32)
	}
}

// readKernel loads into R0 the number that R3 points to.
func (g *generator) readKernel(size int) {
	g.Address(asm.R1, asm.RFP, scratch)
	g.Emit(
		asm.Mov.Imm(asm.R2, int32(size)),
		asm.FnProbeReadKernel.Call(),
		asm.LoadMem(asm.R0, asm.RFP, scratch, assembler.AccessSizes[size]),
	)
}

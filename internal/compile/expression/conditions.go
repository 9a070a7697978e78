package expression

import (
	"fmt"
	"math"

	"github.com/cilium/ebpf/asm"

	"hotbee/internal/compile/assembler"
)

// comparison has an operator's jumps, and the operator that says the same with its operands swapped.
type comparison struct {
	unsigned, signed asm.JumpOp
	mirror           string
}

var comparisons = map[string]comparison{
	"==": {asm.JEq, asm.JEq, "=="}, "!=": {asm.JNE, asm.JNE, "!="},
	"<": {asm.JLT, asm.JSLT, ">"}, ">": {asm.JGT, asm.JSGT, "<"},
	"<=": {asm.JLE, asm.JSLE, ">="}, ">=": {asm.JGE, asm.JSGE, "<="},
}

func (n *node) isCondition() bool {
	if n.kind == unaryNode {
		return n.text == "!"
	}
	_, computes := operations[n.text]
	return n.kind == binaryNode && (!computes || n.text == "&" && n.right.kind == cpusNode)
}

// truth computes a condition into R0 as 0 or 1.
func (g *generator) truth(n *node) {
	yes := g.NewLabel()
	no := g.NewLabel()
	end := g.NewLabel()
	g.branch(n, yes, no)
	g.Mark(no)
	g.Emit(asm.Mov.Imm(asm.R0, 0))
	g.Goto(end)
	g.Mark(yes)
	g.Emit(asm.Mov.Imm(asm.R0, 1))
	g.Mark(end)
}

// branch jumps to one of two labels. It always has a jump to each, since the verifier refuses unreachable code.
func (g *generator) branch(n *node, yes, no assembler.Label) {
	switch {
	case !n.isCondition():
		g.value(n)
		g.If(asm.R0, asm.JNE, 0, yes)
		g.Goto(no)
	case n.text == "!":
		g.branch(n.left, no, yes)
	case n.text == "&&" || n.text == "||":
		second := g.NewLabel()
		if n.text == "&&" {
			g.branch(n.left, second, no)
		} else {
			g.branch(n.left, yes, second)
		}
		g.Mark(second)
		g.branch(n.right, yes, no)
	case n.text == "&":
		g.value(n.left)
		g.within(n.right.ranges, yes, no)
	default:
		g.compare(n, yes, no)
	}
}

func (g *generator) compare(n *node, yes, no assembler.Label) {
	if (n.left.kind == numberNode || n.left.kind == stringNode) && n.right.isVariable() && n.text != "~" {
		n = &node{kind: binaryNode, offset: n.offset, text: comparisons[n.text].mirror, left: n.right, right: n.left}
	}
	var v *variable
	if n.left.isVariable() {
		v = g.lookup(n.left)
	}
	isBareWord := n.right.kind == nameNode && g.scope.variables[n.right.text] == nil
	var signed bool
	switch {
	case n.left.suffix == "function":
		g.compareFunction(n, v, yes, no)
		return
	case n.text == "~" || n.right.kind == stringNode || isBareWord && v != nil && v.text != nil && v.load == nil:
		g.compareText(n, v, yes, no)
		return
	case v != nil && v.load != nil && n.right.kind == numberNode:
		signed = g.fieldAndLiteral(n.left, v, n.right)
	default:
		leftSigned, rightSigned := g.operands(n)
		signed = leftSigned && rightSigned
	}
	jump := comparisons[n.text].unsigned
	if signed {
		jump = comparisons[n.text].signed
	}
	g.IfRegister(asm.R0, jump, asm.R1, yes)
	g.Goto(no)
}

// fieldAndLiteral loads a field into R0 and a number into R1, both in the field's type, as perf compares them.
func (g *generator) fieldAndLiteral(field *node, v *variable, literal *node) (signed bool) {
	g.load(field, v)
	typ, number := v.typ, int64(literal.value)
	switch {
	case v.untyped && number == int64(int32(number)):
		// A register's type is unknown. A value just below 2^32 is far more often a small negative int than a count.
		const lowest = 0xffff0000
		unchanged := g.NewLabel()
		g.Emit(asm.Mov.Reg(asm.R1, asm.R0), asm.RSh.Imm(asm.R1, 16))
		g.If(asm.R1, asm.JNE, lowest>>16, unchanged)
		g.convert(numberType{4, true})
		g.Mark(unchanged)
	case literal.negative && !typ.signed:
		// perf refuses this. It is how one asks for dfd == -100, since system calls' arguments have no sign.
		typ = numberType{v.declaredSize, true}
		g.convert(typ)
	}
	unused := 64 - 8*typ.size
	tooLow := literal.negative && number<<unused>>unused != number
	tooHigh := !literal.negative && literal.value > math.MaxUint64>>unused
	if tooLow || tooHigh {
		g.fail(literal.offset, fmt.Sprintf("this number does not fit in %s, which has %d bits", field.text, 8*typ.size))
	}
	if typ.signed {
		number = number << unused >> unused
	}
	g.Constant(asm.R1, number)
	return typ.signed && (typ.size < 8 || literal.negative || number >= 0)
}

// within tests R0 against ranges that include both ends.
func (g *generator) within(ranges [][2]uint64, yes, no assembler.Label) {
	for _, span := range ranges {
		next := g.NewLabel()
		g.Constant(asm.R1, int64(span[0]))
		g.IfRegister(asm.R0, asm.JLT, asm.R1, next)
		g.Constant(asm.R1, int64(span[1]))
		g.IfRegister(asm.R0, asm.JLE, asm.R1, yes)
		g.Mark(next)
	}
	g.Goto(no)
}

// compareFunction compiles "call_site.function == kmalloc": whether an address lies in a kernel function.
func (g *generator) compareFunction(n *node, v *variable, yes, no assembler.Label) {
	if n.text != "==" && n.text != "!=" || v.load == nil || n.right.kind != nameNode && n.right.kind != stringNode {
		g.fail(n.offset, "write it as ADDRESS.function == NAME, or with !=")
		return
	}
	var start, end uint64
	found := false
	if g.scope.KernelFunction != nil {
		start, end, found = g.scope.KernelFunction(n.right.text)
	}
	if !found {
		g.fail(n.right.offset, fmt.Sprintf("/proc/kallsyms shows no function %q", n.right.text))
	}
	v.load(g)
	if n.text == "!=" {
		yes, no = no, yes
	}
	g.within([][2]uint64{{start, end - 1}}, yes, no)
}

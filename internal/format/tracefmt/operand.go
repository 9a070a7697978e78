package tracefmt

import "fmt"

// A print format is C. Each expression in it is compiled once into a closure over the
// record, with constants folded, so that printing a sample parses and allocates nothing.

// textFunc appends a string that depends on the record.
type textFunc func(dst, record []byte) []byte

// operand is a compiled expression. It has the functions for the ways it can be used.
// Closures may assume that every field lies within the record.
type operand struct {
	number   func(record []byte) uint64 // extended to 64 bits as typ says
	typ      cType
	constant bool

	text textFunc

	bytes       func(record []byte) []byte
	elementSize int

	// unknown is set for what only the kernel could evaluate, such as the name of an enum.
	// That is an error only once the value is needed.
	unknown error
}

var intType = cType{4, true}

func constantOf(n uint64, typ cType) operand {
	n = typ.convert(n)
	return operand{number: func([]byte) uint64 { return n }, typ: typ, constant: true}
}

func unknownOf(format, detail string) operand { return operand{unknown: fmt.Errorf(format, detail)} }

// computed makes a number from others, at compile time if they are all constant.
func computed(typ cType, number func(record []byte) uint64, inputs ...operand) operand {
	constant := true
	for _, input := range inputs {
		if input.unknown != nil {
			return input
		}
		if input.number == nil {
			return unknownOf("it does arithmetic on %s", "an array or string")
		}
		constant = constant && input.constant
	}
	if constant {
		return constantOf(number(nil), typ)
	}
	return operand{number: number, typ: typ}
}

func fieldOperand(field *Field) operand {
	if field.Layout == Scalar {
		typ := cType{field.Size, field.Signed}
		return operand{typ: typ, number: func(record []byte) uint64 {
			return typ.convert(field.number(record[field.Offset : field.Offset+field.Size]))
		}}
	}
	return arrayOperand(func(record []byte) []byte {
		value, _ := field.Bytes(record)
		return value
	}, cType{field.ElementSize, field.Signed})
}

func arrayOperand(bytes func(record []byte) []byte, element cType) operand {
	return operand{
		bytes: bytes, elementSize: element.size, typ: element,
		text: func(dst, record []byte) []byte { return append(dst, untilNUL(bytes(record))...) },
	}
}

// promoted is the type in which C computes with two operands.
func promoted(a, b cType) cType {
	if a.size < 4 {
		a = intType
	}
	if b.size < 4 {
		b = intType
	}
	switch {
	case a.size > b.size:
		return a
	case b.size > a.size:
		return b
	}
	return cType{a.size, a.signed && b.signed}
}

func truth(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

func unary(operator string, x operand) operand {
	typ := promoted(x.typ, x.typ)
	switch operator {
	case "-":
		return computed(typ, func(r []byte) uint64 { return typ.convert(-x.number(r)) }, x)
	case "~":
		return computed(typ, func(r []byte) uint64 { return typ.convert(^x.number(r)) }, x)
	case "!":
		return computed(intType, func(r []byte) uint64 { return truth(x.number(r) == 0) }, x)
	}
	return x
}

// precedence ranks C's binary operators; the tightest is highest.
var precedence = map[string]int{
	"||": 1, "&&": 2, "|": 3, "^": 4, "&": 5, "==": 6, "!=": 6, "<": 7, ">": 7, "<=": 7, ">=": 7,
	"<<": 8, ">>": 8, "+": 9, "-": 9, "*": 10, "/": 10, "%": 10,
}

func binaryOperand(operator string, x, y operand) operand {
	typ := promoted(x.typ, y.typ)
	result := typ
	switch operator {
	case "<<", ">>":
		typ = promoted(x.typ, x.typ)
		result = typ
	case "||", "&&", "==", "!=", "<", ">", "<=", ">=":
		result = intType
	}
	apply := arithmetic(operator, typ.signed)
	return computed(result, func(r []byte) uint64 {
		return result.convert(apply(typ.convert(x.number(r)), typ.convert(y.number(r))))
	}, x, y)
}

func arithmetic(operator string, signed bool) func(a, b uint64) uint64 {
	if signed {
		return arithmeticOn[int64](operator)
	}
	return arithmeticOn[uint64](operator)
}

// arithmeticOn gives 0 for a division by zero.
func arithmeticOn[T int64 | uint64](operator string) func(a, b uint64) uint64 {
	switch operator {
	case "||":
		return func(a, b uint64) uint64 { return truth(a != 0 || b != 0) }
	case "&&":
		return func(a, b uint64) uint64 { return truth(a != 0 && b != 0) }
	case "|":
		return func(a, b uint64) uint64 { return a | b }
	case "^":
		return func(a, b uint64) uint64 { return a ^ b }
	case "&":
		return func(a, b uint64) uint64 { return a & b }
	case "==":
		return func(a, b uint64) uint64 { return truth(a == b) }
	case "!=":
		return func(a, b uint64) uint64 { return truth(a != b) }
	case "<":
		return func(a, b uint64) uint64 { return truth(T(a) < T(b)) }
	case ">":
		return func(a, b uint64) uint64 { return truth(T(a) > T(b)) }
	case "<=":
		return func(a, b uint64) uint64 { return truth(T(a) <= T(b)) }
	case ">=":
		return func(a, b uint64) uint64 { return truth(T(a) >= T(b)) }
	case "<<":
		return func(a, b uint64) uint64 { return a << b }
	case ">>":
		return func(a, b uint64) uint64 { return uint64(T(a) >> b) }
	case "+":
		return func(a, b uint64) uint64 { return a + b }
	case "-":
		return func(a, b uint64) uint64 { return a - b }
	case "*":
		return func(a, b uint64) uint64 { return a * b }
	}
	return func(a, b uint64) uint64 {
		switch {
		case b == 0:
			return 0
		case operator == "/":
			return uint64(T(a) / T(b))
		}
		return uint64(T(a) % T(b))
	}
}

// conditional is C's ?: over numbers or over strings.
func (c *compiler) conditional(test, yes, no operand) operand {
	test = unary("!", unary("!", test))
	if test.unknown != nil {
		return test
	}
	if test.constant {
		if test.number(nil) != 0 {
			return yes
		}
		return no
	}
	if yes.text == nil && no.text == nil {
		typ := promoted(yes.typ, no.typ)
		return computed(typ, func(r []byte) uint64 {
			if test.number(r) != 0 {
				return typ.convert(yes.number(r))
			}
			return typ.convert(no.number(r))
		}, test, yes, no)
	}
	yes = c.asText(yes)
	if yes.unknown != nil {
		return yes
	}
	no = c.asText(no)
	if no.unknown != nil {
		return no
	}
	return operand{text: func(dst, r []byte) []byte {
		if test.number(r) != 0 {
			return yes.text(dst, r)
		}
		return no.text(dst, r)
	}}
}

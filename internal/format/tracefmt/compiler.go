package tracefmt

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// The kernel's longest print formats have some 20 KB and nest some 30 deep.
const (
	maxPrintLength = 1 << 18
	maxNesting     = 200
)

// compiler reads the C of a print format. Its first failure sticks and ends the tokens.
type compiler struct {
	format *Format
	tokens []string
	depth  int
	err    error
}

// compilePrint compiles `"format", argument, …`.
func compilePrint(f *Format) ([]piece, error) {
	if len(f.print) > maxPrintLength {
		return nil, errors.New("the print format is too long")
	}
	tokens, err := tokenize(f.print)
	if err != nil {
		return nil, err
	}
	c := &compiler{format: f, tokens: tokens}
	template := c.stringLiteral()
	var arguments []operand
	for c.accept(",") {
		arguments = append(arguments, c.expression())
	}
	if len(c.tokens) > 0 {
		c.unexpected()
	}
	if c.err != nil {
		return nil, c.err
	}
	return c.pieces(template, arguments)
}

func (c *compiler) peek() string {
	if len(c.tokens) == 0 {
		return ""
	}
	return c.tokens[0]
}

func (c *compiler) next() string {
	token := c.peek()
	c.tokens = c.tokens[min(1, len(c.tokens)):]
	return token
}

func (c *compiler) accept(token string) bool {
	found := c.peek() == token
	if found {
		c.next()
	}
	return found
}

func (c *compiler) expect(token string) {
	if !c.accept(token) {
		c.unexpected()
	}
}

func (c *compiler) unexpected() operand { return c.fail(fmt.Errorf("unexpected %q", c.peek())) }

func (c *compiler) fail(err error) operand {
	if c.err == nil {
		c.err, c.tokens = err, nil
	}
	return operand{unknown: c.err}
}

// stringLiteral joins adjacent literals, as C does.
func (c *compiler) stringLiteral() string {
	if !strings.HasPrefix(c.peek(), `"`) {
		c.unexpected()
	}
	var joined strings.Builder
	for strings.HasPrefix(c.peek(), `"`) {
		joined.WriteString(unquote(c.next()))
	}
	return joined.String()
}

func (c *compiler) nested(parse func() operand) operand {
	c.depth++
	if c.depth > maxNesting {
		return c.fail(errors.New("the print format nests too deeply"))
	}
	x := parse()
	c.depth--
	return x
}

func (c *compiler) expression() operand {
	test := c.binary(1)
	if !c.accept("?") {
		return test
	}
	yes := test
	if c.peek() != ":" {
		yes = c.nested(c.expression)
	}
	c.expect(":")
	return c.conditional(test, yes, c.nested(c.expression))
}

func (c *compiler) binary(loosest int) operand {
	x := c.nested(c.unary)
	for precedence[c.peek()] >= loosest {
		operator := c.next()
		x = binaryOperand(operator, x, c.binary(precedence[operator]+1))
	}
	return x
}

func (c *compiler) unary() operand {
	switch c.peek() {
	case "-", "+", "~", "!":
		return unary(c.next(), c.nested(c.unary))
	case "&":
		c.next()
		return c.address(c.nested(c.unary))
	}
	if name, ok := c.typeName(); ok {
		return c.cast(name, c.nested(c.unary))
	}
	x := c.primary()
	for c.accept("[") {
		x = c.element(x, c.expression())
		c.expect("]")
	}
	return x
}

// typeName takes a type in parentheses. Without the kernel's typedefs, one word is known
// for a type by an operand following it.
func (c *compiler) typeName() (string, bool) {
	if c.peek() != "(" {
		return "", false
	}
	end := 1
	for end < len(c.tokens) && isWordByte(c.tokens[end][0]) && !isDigit(c.tokens[end][0]) {
		end++
	}
	for end > 1 && end < len(c.tokens) && c.tokens[end] == "*" {
		end++
	}
	if end == 1 || end == len(c.tokens) || c.tokens[end] != ")" {
		return "", false
	}
	name := strings.Join(c.tokens[1:end], " ")
	_, known := integerType(name, c.format.origin.longSize)
	beforeOperand := end+1 < len(c.tokens) && (c.tokens[end+1] == "(" || isWordByte(c.tokens[end+1][0]))
	if !known && end == 2 && !beforeOperand {
		return "", false
	}
	c.tokens = c.tokens[end+1:]
	return name, true
}

// cast leaves alone arrays, and numbers cast to a type of unknown size.
func (c *compiler) cast(name string, x operand) operand {
	typ, known := integerType(name, c.format.origin.longSize)
	switch {
	case !known || x.number == nil:
		return x
	case name == "bool":
		return unary("!", unary("!", x))
	}
	return computed(typ, func(r []byte) uint64 { return typ.convert(x.number(r)) }, x)
}

func (c *compiler) primary() operand {
	switch token := c.peek(); {
	case token == "":
		return c.fail(errors.New("the print format ends too soon"))
	case c.accept("("):
		x := c.expression()
		c.expect(")")
		return x
	case token[0] == '"':
		literal := c.stringLiteral()
		return operand{text: func(dst, _ []byte) []byte { return append(dst, literal...) }}
	case token[0] == '\'' && len(unquote(token)) == 1:
		return constantOf(uint64(unquote(c.next())[0]), intType)
	case isDigit(token[0]):
		return c.integer(c.next())
	case isWordByte(token[0]):
		return c.word(c.next())
	}
	return c.unexpected()
}

// integer gives a literal the first type that holds it, as C does.
func (c *compiler) integer(token string) operand {
	digits := strings.TrimRight(token, "uUlL")
	suffix := strings.ToLower(token[len(digits):])
	n, err := strconv.ParseUint(digits, 0, 64)
	if err != nil {
		return c.fail(fmt.Errorf("bad number %q", token))
	}
	typ := cType{[]int{4, c.format.origin.longSize, 8}[min(strings.Count(suffix, "l"), 2)], !strings.Contains(suffix, "u")}
	if n > math.MaxUint32 || n > math.MaxInt32 && typ.signed && digits[0] != '0' {
		typ.size = 8
	}
	typ.signed = typ.signed && n>>(8*typ.size-1) == 0
	return constantOf(n, typ)
}

func (c *compiler) word(name string) operand {
	switch {
	case name == "REC":
		return c.member()
	case name == "sizeof":
		typeName, _ := c.typeName()
		if typ, known := integerType(typeName, c.format.origin.longSize); known {
			return constantOf(uint64(typ.size), cType{size: c.format.origin.longSize})
		}
		return c.fail(errors.New("it needs the size of a kernel type"))
	case c.accept("("):
		x := c.call(name)
		c.expect(")")
		return x
	case name == "true":
		return constantOf(1, intType)
	case name == "false" || name == "NULL":
		return constantOf(0, intType)
	case name == "vmemmap_base":
		// As in perf, a struct page then prints as its frame number, which identifies it as well.
		return constantOf(0, cType{size: c.format.origin.longSize})
	}
	if i := slices.Index(softirqs, name); i >= 0 {
		return constantOf(uint64(i), intType)
	}
	return unknownOf("it needs the kernel's %s", name)
}

// softirqs are enum names that kernels before 4.1 left in the formats of irq:softirq_*.
var softirqs = []string{
	"HI_SOFTIRQ", "TIMER_SOFTIRQ", "NET_TX_SOFTIRQ", "NET_RX_SOFTIRQ", "BLOCK_SOFTIRQ",
	"BLOCK_IOPOLL_SOFTIRQ", "TASKLET_SOFTIRQ", "SCHED_SOFTIRQ", "HRTIMER_SOFTIRQ", "RCU_SOFTIRQ",
}

// member reads what follows REC, which some macros wrap as "(REC)->field".
func (c *compiler) member() operand {
	if len(c.tokens) > 2 && c.tokens[0] == ")" && c.tokens[1] == "->" {
		c.tokens[0] = "->"
		c.tokens[1] = c.tokens[2]
		c.tokens[2] = ")"
	}
	c.expect("->")
	return c.field()
}

func (c *compiler) field() operand {
	name := c.next()
	field := c.format.Field(name)
	if field == nil {
		return c.fail(fmt.Errorf("it has no field %q", name))
	}
	x := fieldOperand(field)
	if field.Layout == Scalar {
		// %pI4 and its like take the field's address.
		x.bytes = func(record []byte) []byte { return record[field.Offset : field.Offset+field.Size] }
	}
	return x
}

func (c *compiler) address(x operand) operand {
	if x.bytes == nil {
		return unknownOf("it takes the address of %s", "something other than a field")
	}
	return arrayOperand(x.bytes, cType{size: 1})
}

// element gives 0 for an index beyond the array.
func (c *compiler) element(array, index operand) operand {
	if array.elementSize == 0 || index.number == nil {
		return unknownOf("it indexes %s", "something other than an array field")
	}
	size, bigEndian := uint64(array.elementSize), c.format.origin.bigEndian
	return operand{typ: array.typ, number: func(r []byte) uint64 {
		elements, i := array.bytes(r), index.number(r)
		if i >= uint64(len(elements))/size {
			return 0
		}
		return array.typ.convert(number(elements[i*size:][:size], bigEndian))
	}}
}

// asText takes a number for the address of one of the kernel's constant strings.
func (c *compiler) asText(x operand) operand {
	if x.text != nil || x.unknown != nil {
		return x
	}
	known := c.format.origin.strings
	return operand{text: func(dst, r []byte) []byte {
		address := x.number(r)
		if text, ok := known[address]; ok {
			return append(dst, text...)
		}
		return strconv.AppendUint(dst, address, 16)
	}}
}

package expression

import (
	"fmt"
	"strconv"
	"strings"

	"hotbee/internal/format/tracefmt"
)

type nodeKind int

const (
	numberNode nodeKind = iota
	stringNode
	nameNode   // text, with a suffix such as .ustring or not
	indexNode  // text[value]
	cpusNode   // CPUS{ranges}
	castNode   // (typ)left
	unaryNode  // text is the operator
	binaryNode // likewise
)

type node struct {
	kind         nodeKind
	offset       int
	text, suffix string
	value        uint64
	negative     bool // a number written with a minus
	typ          numberType
	ranges       [][2]uint64
	left, right  *node
}

// These keep the recursion shallow, and the program within what the verifier accepts.
const (
	maxSource  = 8192
	maxNesting = 64
)

// precedence is C's, with the glob operator beside ==.
var precedence = map[string]int{
	"||": 1, "&&": 2, "|": 3, "^": 4, "&": 5, "==": 6, "!=": 6, "~": 6, "<": 7, ">": 7, "<=": 7, ">=": 7,
	"<<": 8, ">>": 8, "+": 9, "-": 9, "*": 10, "/": 10, "%": 10,
}

type parser struct {
	*mistakes
	tokens []token
	depth  int
}

func (m *mistakes) parse() *node {
	if len(m.source) > maxSource {
		m.fail(0, fmt.Sprintf("an expression has at most %d characters; write the filter in C", maxSource))
	}
	p := &parser{mistakes: m, tokens: m.scan()}
	root := p.binary(1)
	if next := p.peek(); next.kind != endToken {
		p.fail(next.offset, "expected an operator such as && or ==, not "+next.String())
	}
	return root
}

func (p *parser) peek() token {
	if p.first != nil {
		return p.tokens[len(p.tokens)-1]
	}
	return p.tokens[0]
}

func (p *parser) next() token {
	t := p.peek()
	if t.kind != endToken {
		p.tokens = p.tokens[1:]
	}
	return t
}

func (p *parser) accept(operator string) bool {
	found := p.peek().is(operator)
	if found {
		p.next()
	}
	return found
}

func (p *parser) expect(operator string) {
	if !p.accept(operator) {
		p.fail(p.peek().offset, fmt.Sprintf("expected %q, not %s", operator, p.peek()))
	}
}

func (p *parser) binary(loosest int) *node {
	left := p.unary()
	for p.peek().kind == operatorToken && precedence[p.peek().text] >= loosest {
		operator := p.next()
		right := p.binary(precedence[operator.text] + 1)
		left = &node{kind: binaryNode, offset: operator.offset, text: operator.text, left: left, right: right}
	}
	return left
}

func (p *parser) unary() *node {
	defer func() { p.depth-- }()
	p.depth++
	if p.depth > maxNesting {
		p.fail(p.peek().offset, "the expression nests too deeply")
	}
	t := p.next()
	n := &node{kind: unaryNode, offset: t.offset, text: t.text}
	switch {
	case t.is("!"):
		// As in perf, and unlike in C, it negates a whole comparison: !flags & 4 is !(flags & 4).
		n.left = p.binary(precedence["&&"] + 1)
	case t.is("-") && p.peek().kind == numberToken:
		n.kind, n.value = numberNode, -p.number()
		n.negative = n.value != 0
	case t.is("-") || t.is("~"):
		n.left = p.unary()
	case t.is("("):
		return p.parenthesised(n)
	case t.kind == numberToken:
		n.kind, n.value = numberNode, p.valueOf(t)
	case t.kind == stringToken:
		n.kind = stringNode
	case t.kind == nameToken:
		p.name(n)
	default:
		p.fail(t.offset, "expected a field, a number or a quoted string, not "+t.String())
	}
	return n
}

func (p *parser) parenthesised(n *node) *node {
	var words []string
	for p.tokens[len(words)].kind == nameToken {
		words = append(words, p.tokens[len(words)].text)
	}
	if size, signed, ok := tracefmt.IntegerType(strings.Join(words, " ")); ok && p.tokens[len(words)].is(")") {
		p.tokens = p.tokens[len(words)+1:]
		n.kind = castNode
		n.typ = numberType{size, signed}
		n.left = p.unary()
		return n
	}
	inner := p.binary(1)
	p.expect(")")
	return inner
}

func (p *parser) name(n *node) {
	n.kind = nameNode
	switch {
	case n.text == "CPUS" && p.accept("{"):
		n.kind = cpusNode
		for more := true; more; more = p.accept(",") {
			first := p.number()
			last := first
			if p.accept("-") {
				last = p.number()
			}
			n.ranges = append(n.ranges, [2]uint64{first, last})
		}
		p.expect("}")
	case p.accept("["):
		n.kind, n.value = indexNode, p.number()
		p.expect("]")
	case p.accept("."):
		suffix := p.next()
		n.suffix = suffix.text
		if n.suffix != "ustring" && n.suffix != "function" {
			p.fail(suffix.offset, "only .ustring and .function can follow a field; to read a struct, write the filter in C")
		}
	}
}

func (p *parser) number() uint64 {
	t := p.next()
	if t.kind != numberToken {
		p.fail(t.offset, "expected a number, not "+t.String())
	}
	return p.valueOf(t)
}

func (p *parser) valueOf(t token) uint64 {
	value, err := strconv.ParseUint(strings.TrimRight(t.text, "uUlL"), 0, 64)
	if err != nil {
		p.fail(t.offset, t.String()+" is not a number of at most 64 bits")
	}
	return value
}

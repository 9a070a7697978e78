package tracefmt

import (
	"fmt"
	"math/bits"
	"strconv"
	"strings"
)

// call compiles the arguments of one of the macros of include/trace/stages/stage3_trace_output.h.
func (c *compiler) call(name string) operand {
	switch strings.Replace(strings.TrimSuffix(name, "_u64"), "_rel_", "_", 1) {
	case "__get_str", "__get_dynamic_array", "__get_sockaddr":
		return c.arrayField()
	case "__get_dynamic_array_len":
		array := c.arrayField()
		return operand{typ: cType{size: 4}, number: func(r []byte) uint64 { return uint64(len(array.bytes(r))) }}
	case "__get_bitmask":
		return c.bitmap(appendBitWords)
	case "__get_cpumask":
		return c.bitmap(appendBitList)
	case "__print_flags":
		return c.printFlags()
	case "__print_symbolic":
		return c.printSymbolic()
	case "__print_hex":
		return c.printHex(" ")
	case "__print_hex_str":
		return c.printHex("")
	case "__print_array":
		array := c.array()
		return c.printArray(array, c.numberArgument().number, c.numberArgument())
	case "__print_dynamic_array":
		return c.printArray(c.arrayField(), func([]byte) uint64 { return maxRecord }, c.numberArgument())
	case "__builtin_expect":
		x := c.expression()
		c.numberArgument()
		return x
	}
	return c.fail(fmt.Errorf("it calls the kernel's %s", name))
}

func (c *compiler) arrayField() operand { return c.needArray(c.field()) }

func (c *compiler) array() operand { return c.needArray(c.expression()) }

func (c *compiler) needArray(x operand) operand {
	if x.elementSize == 0 {
		return c.fail(x.whyNot("an array"))
	}
	return x
}

func (c *compiler) needNumber(x operand) operand {
	if x.number == nil {
		return c.fail(x.whyNot("a number"))
	}
	return x
}

func (x operand) whyNot(wanted string) error {
	if x.unknown != nil {
		return x.unknown
	}
	return fmt.Errorf("an argument is not %s", wanted)
}

func (c *compiler) numberArgument() operand {
	c.expect(",")
	return c.needNumber(c.expression())
}

type namedValue struct {
	value uint64
	name  string
}

// table reads `, {value, "name"}, …`. It leaves out entries whose value only the kernel knows,
// so that those print as numbers.
func (c *compiler) table() []namedValue {
	var entries []namedValue
	for c.accept(",") && c.peek() != ")" {
		c.expect("{")
		if c.accept("}") {
			continue
		}
		value := c.expression()
		c.expect(",")
		if strings.HasPrefix(c.peek(), `"`) {
			name := c.stringLiteral()
			if value.constant {
				entries = append(entries, namedValue{value.number(nil), name})
			}
		} else {
			c.expression() // a NULL that ends the table
		}
		c.expect("}")
	}
	return entries
}

func (c *compiler) printSymbolic() operand {
	x := c.needNumber(c.expression())
	names := map[uint64]string{}
	for _, entry := range c.table() {
		if _, earlier := names[entry.value]; !earlier {
			names[entry.value] = entry.name
		}
	}
	unsigned := cType{size: x.typ.size}
	return operand{text: func(dst, r []byte) []byte {
		n := x.number(r)
		if name, ok := names[n]; ok {
			return append(dst, name...)
		}
		return strconv.AppendUint(append(dst, "0x"...), unsigned.convert(n), 16)
	}}
}

func (c *compiler) printFlags() operand {
	x := c.needNumber(c.expression())
	c.expect(",")
	separator := c.stringLiteral()
	flags := c.table()
	unsigned := cType{size: x.typ.size}
	return operand{text: func(dst, r []byte) []byte {
		rest, before := unsigned.convert(x.number(r)), ""
		for i := 0; i < len(flags) && rest != 0; i++ {
			if mask := flags[i].value; mask != 0 && rest&mask == mask {
				dst = append(append(dst, before...), flags[i].name...)
				rest, before = rest&^mask, separator
			}
		}
		if rest != 0 {
			dst = strconv.AppendUint(append(append(dst, before...), "0x"...), rest, 16)
		}
		return dst
	}}
}

func (c *compiler) printHex(separator string) operand {
	array := c.array()
	length := c.numberArgument()
	return operand{text: func(dst, r []byte) []byte {
		data := array.bytes(r)
		return appendHex(dst, data[:min(uint64(len(data)), length.number(r))], separator)
	}}
}

func (c *compiler) printArray(array operand, count func(record []byte) uint64, elementSize operand) operand {
	if !elementSize.constant || !isWordSize(int(elementSize.number(nil))) {
		return c.fail(elementSize.whyNot("the size of a number"))
	}
	size, bigEndian := int(elementSize.number(nil)), c.format.origin.bigEndian
	return operand{text: func(dst, r []byte) []byte {
		data := array.bytes(r)
		dst = append(dst, '{')
		for i := range int(min(uint64(len(data)/size), count(r))) {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = strconv.AppendUint(append(dst, "0x"...), number(data[i*size:][:size], bigEndian), 16)
		}
		return append(dst, '}')
	}}
}

// bitmap is an array of the kernel's longs, with bit 0 the lowest of the first.
type bitmap struct {
	data   []byte
	origin *origin
}

// word returns the nth group of 32 bits.
func (b bitmap) word(n int) uint32 {
	if b.origin.bigEndian && b.origin.longSize == 8 && len(b.data)%8 == 0 {
		n ^= 1
	}
	return uint32(number(b.data[4*n:][:4], b.origin.bigEndian))
}

func (c *compiler) bitmap(appendBits func(dst []byte, b bitmap) []byte) operand {
	array, from := c.arrayField(), c.format.origin
	return operand{text: func(dst, r []byte) []byte { return appendBits(dst, bitmap{array.bytes(r), from}) }}
}

// appendBitWords prints "00000000,0000000f".
func appendBitWords(dst []byte, b bitmap) []byte {
	for n := len(b.data)/4 - 1; n >= 0; n-- {
		word := b.word(n)
		dst = append(dst, "0000000"[:min(bits.LeadingZeros32(word)/4, 7)]...)
		dst = strconv.AppendUint(dst, uint64(word), 16)
		if n > 0 {
			dst = append(dst, ',')
		}
	}
	return dst
}

// appendBitList prints "0-3,8".
func appendBitList(dst []byte, b bitmap) []byte {
	start, count := len(dst), len(b.data)/4*32
	isSet := func(bit int) bool { return bit < count && b.word(bit/32)>>(bit%32)&1 != 0 }
	for bit := 0; bit < count; bit++ {
		if !isSet(bit) {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = strconv.AppendInt(dst, int64(bit), 10)
		if isSet(bit + 1) {
			for isSet(bit + 1) {
				bit++
			}
			dst = strconv.AppendInt(append(dst, '-'), int64(bit), 10)
		}
	}
	return dst
}

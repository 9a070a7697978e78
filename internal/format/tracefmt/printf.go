package tracefmt

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Printer appends some of a sample's text.
type Printer func(dst, record []byte, symbols Symbolizer) []byte

// piece is a stretch of a print format: literal text, or one conversion.
type piece struct {
	literal    string
	conversion Printer
}

func (p piece) append(dst, record []byte, symbols Symbolizer) []byte {
	if p.conversion != nil {
		return p.conversion(dst, record, symbols)
	}
	return append(dst, p.literal...)
}

// maxWidth keeps a width that comes from a record from filling memory.
const maxWidth = 1024

// directive is one % conversion of printf.
type directive struct {
	left, zero, alternate bool
	sign                  string // what stands before a number that is not negative
	// width and precision are nil where they are not given.
	width, precision func(record []byte) uint64
	size             int // of the argument in bytes
}

// template is what remains of a format string and of its arguments.
type template struct {
	*compiler
	rest      string
	arguments []operand
}

func (c *compiler) pieces(text string, arguments []operand) ([]piece, error) {
	t := &template{compiler: c, rest: text, arguments: arguments}
	var pieces []piece
	for t.rest != "" && c.err == nil {
		literal, rest, found := strings.Cut(t.rest, "%")
		t.rest = rest
		if found && t.take("%") != "" {
			literal, found = literal+"%", false
		}
		if literal != "" {
			pieces = append(pieces, piece{literal: literal})
		}
		if found {
			pieces = append(pieces, piece{conversion: t.directive()})
		}
	}
	return pieces, c.err
}

// take removes and returns the first character if it is one of those given.
func (t *template) take(characters string) string {
	if t.rest == "" || strings.IndexByte(characters, t.rest[0]) < 0 {
		return ""
	}
	first := t.rest[:1]
	t.rest = t.rest[1:]
	return first
}

// takeAll removes and returns the leading characters that are among those given.
func (t *template) takeAll(characters string) string {
	rest := strings.TrimLeft(t.rest, characters)
	taken := t.rest[:len(t.rest)-len(rest)]
	t.rest = rest
	return taken
}

func (t *template) argument() operand {
	if len(t.arguments) == 0 {
		return t.fail(errors.New("the print format has too few arguments"))
	}
	x := t.arguments[0]
	t.arguments = t.arguments[1:]
	if x.unknown != nil {
		return t.fail(x.unknown)
	}
	return x
}

// count reads a width or a precision.
func (t *template) count() func(record []byte) uint64 {
	if t.take("*") != "" {
		return t.needNumber(t.argument()).number
	}
	if n, err := strconv.ParseUint(t.takeAll("0123456789"), 10, 31); err == nil {
		return constantOf(n, intType).number
	}
	return nil
}

func (t *template) directive() Printer {
	flags := t.takeAll("-0#+ ")
	has := func(flag string) bool { return strings.Contains(flags, flag) }
	d := &directive{left: has("-"), zero: has("0") && !has("-"), alternate: has("#"), width: t.count(), size: 4}
	if has("+") {
		d.sign = "+"
	} else if has(" ") {
		d.sign = " "
	}
	if t.take(".") != "" {
		d.precision = t.count()
		if d.precision == nil {
			d.precision = constantOf(0, intType).number
		}
	}
	switch t.takeAll("hlLzZtj") {
	case "hh":
		d.size = 1
	case "h":
		d.size = 2
	case "l", "z", "Z", "t":
		d.size = t.format.origin.longSize
	case "ll", "L", "j":
		d.size = 8
	}
	switch verb := t.take("diuxXoscp"); verb {
	case "":
		t.fail(fmt.Errorf("unknown conversion at %q", t.rest))
		return nil
	case "s":
		return d.padded(d.text(t.asText(t.argument()).text))
	case "c":
		x := t.needNumber(t.argument())
		return d.padded(func(dst, r []byte, _ Symbolizer) []byte {
			if character := byte(x.number(r)); character != 0 {
				return append(dst, character)
			}
			return dst
		})
	case "p":
		return t.pointer(d)
	default:
		return d.padded(d.integer(verb[0], t.needNumber(t.argument()).number))
	}
}

func (d *directive) text(text textFunc) Printer {
	return func(dst, r []byte, _ Symbolizer) []byte {
		start := len(dst)
		dst = text(dst, r)
		if d.precision != nil {
			dst = dst[:start+int(min(uint64(len(dst)-start), d.precision(r)))]
		}
		return dst
	}
}

func (d *directive) integer(verb byte, number func(record []byte) uint64) Printer {
	typ := cType{size: d.size}
	base := 10
	prefix := ""
	switch verb {
	case 'd', 'i':
		typ.signed = true
	case 'x', 'X':
		base, prefix = 16, "0"+string(verb)
	case 'o':
		base, prefix = 8, "0"
	}
	return func(dst, r []byte, _ Symbolizer) []byte {
		start, n := len(dst), typ.convert(number(r))
		switch {
		case typ.signed && int64(n) < 0:
			dst, n = append(dst, '-'), -n
		case typ.signed:
			dst = append(dst, d.sign...)
		case d.alternate && n != 0:
			dst = append(dst, prefix...)
		}
		digits := len(dst)
		dst = strconv.AppendUint(dst, n, base)
		if verb == 'X' {
			toUpper(dst[digits:])
		}
		if d.precision != nil {
			return insert(dst, digits, '0', bounded(d.precision(r))-(len(dst)-digits))
		}
		if d.zero && d.width != nil {
			return insert(dst, digits, '0', bounded(d.width(r))-(len(dst)-start))
		}
		return dst
	}
}

func (d *directive) padded(inner Printer) Printer {
	if d.width == nil {
		return inner
	}
	return func(dst, r []byte, symbols Symbolizer) []byte {
		start, width := len(dst), bounded(d.width(r))
		dst = inner(dst, r, symbols)
		if d.left || width < 0 {
			return insert(dst, len(dst), ' ', max(width, -width)-(len(dst)-start))
		}
		return insert(dst, start, ' ', width-(len(dst)-start))
	}
}

func bounded(width uint64) int { return max(-maxWidth, min(int(int32(width)), maxWidth)) }

// insert puts count copies of a byte at an index. A count below 1 changes nothing.
func insert(text []byte, at int, filler byte, count int) []byte {
	if count <= 0 {
		return text
	}
	end := len(text)
	text = append(text, make([]byte, count)...)
	copy(text[at+count:], text[at:end])
	for i := range count {
		text[at+i] = filler
	}
	return text
}

func toUpper(digits []byte) {
	for i, digit := range digits {
		if digit >= 'a' {
			digits[i] -= 'a' - 'A'
		}
	}
}

package btfvalue

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// printer appends one value. What it prints is ASCII without control characters, whatever the bytes and names.
type printer struct {
	out  []byte
	data []byte
	json bool
}

// AppendJSON spells a value of Size bytes on one line. Plain bytes are spelled as bpftool does: ["0x01","0x02"].
func (t *Type) AppendJSON(dst, data []byte) []byte {
	if t.root != nil {
		p := printer{dst, data, true}
		p.value(t.root, 0)
		return p.out
	}
	dst = append(dst, '[')
	for i, b := range data {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, '"', '0', 'x', hexDigits[b>>4], hexDigits[b&15], '"')
	}
	return append(dst, ']')
}

const hexDigits = "0123456789abcdef"

// AppendText spells a value of Size bytes on one line, for people: {pid: 12, comm: "sh"}, or plain bytes as 0c 00.
func (t *Type) AppendText(dst, data []byte) []byte {
	if t.root != nil {
		p := printer{dst, data, false}
		p.value(t.root, 0)
		return p.out
	}
	for i, b := range data {
		if i > 0 {
			dst = append(dst, ' ')
		}
		dst = append(dst, hexDigits[b>>4], hexDigits[b&15])
	}
	return dst
}

// AppendLines is AppendText, but gives each field of a struct a line of its own, which starts with indent.
func (t *Type) AppendLines(dst, data []byte, indent string) []byte {
	if t.root == nil || len(t.root.members) == 0 {
		return t.AppendText(dst, data)
	}
	p := printer{append(dst, '{'), data, false}
	for _, m := range t.root.members {
		p.out = append(append(append(p.out, '\n'), indent...), "  "...)
		p.member(m, 0)
	}
	return append(append(append(p.out, '\n'), indent...), '}')
}

func (p *printer) value(n *node, offset int) {
	switch n.kind {
	case kindStruct:
		p.out = append(p.out, '{')
		for i, m := range n.members {
			p.separate(i)
			p.member(m, offset)
		}
		p.out = append(p.out, '}')
	case kindString, kindArray:
		if text := bytes.TrimRight(p.data[offset/8:][:n.bits/8], "\x00"); n.kind == kindString && isText(text) {
			p.quote(string(text))
			return
		}
		p.out = append(p.out, '[')
		for i := range n.count {
			p.separate(i)
			p.value(n.element, offset+i*n.element.bits)
		}
		p.out = append(p.out, ']')
	default:
		p.scalar(n, offset)
	}
}

func (p *printer) separate(index int) {
	if index > 0 {
		p.punctuate(',')
	}
}

func (p *printer) punctuate(mark byte) {
	p.out = append(p.out, mark)
	if !p.json {
		p.out = append(p.out, ' ')
	}
}

func (p *printer) member(m member, base int) {
	p.name(m.name)
	p.punctuate(':')
	p.value(m.node, base+m.offset)
}

func (p *printer) scalar(n *node, offset int) {
	if n.bits > wordBits {
		p.name("0x" + wide(p.data, offset, n.bits).Text(16))
		return
	}
	value := word(p.data, offset, n.bits)
	float := math.Float64frombits(value)
	if n.bits == 32 {
		float = float64(math.Float32frombits(uint32(value)))
	}
	switch name, named := n.enumName(value); {
	case named:
		p.name(name)
	case n.kind == kindBool && value <= 1:
		p.out = strconv.AppendBool(p.out, value == 1)
	case n.kind == kindSigned:
		p.out = strconv.AppendInt(p.out, int64(value<<(wordBits-n.bits))>>(wordBits-n.bits), 10)
	case n.kind == kindFloat && !math.IsNaN(float) && !math.IsInf(float, 0):
		p.out = strconv.AppendFloat(p.out, float, 'g', -1, n.bits)
	case n.kind == kindPointer, n.kind == kindFloat: // JSON has no NaN, so it gets the bits
		p.name("0x" + strconv.FormatUint(value, 16))
	default:
		p.out = strconv.AppendUint(p.out, value, 10)
	}
}

// name prints a word that only JSON needs to quote.
func (p *printer) name(name string) {
	if p.json || !isPlain(name) {
		p.quote(name)
	} else {
		p.out = append(p.out, name...)
	}
}

func isPlain(text string) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

// isText lets through what follows a first NUL, if that is text too: it tells two keys apart.
func isText(data []byte) bool {
	if !utf8.Valid(data) || len(data) > 0 && data[0] == 0 {
		return false
	}
	return !bytes.ContainsFunc(data, func(r rune) bool { return r < ' ' && r != 0 && r != '\t' && r != '\n' && r != '\r' })
}

func (p *printer) quote(text string) {
	if !p.json {
		p.out = strconv.AppendQuoteToASCII(p.out, text)
		return
	}
	p.out = append(p.out, '"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			p.out = append(p.out, '\\', byte(r))
		case ' ' <= r && r <= '~':
			p.out = append(p.out, byte(r))
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				p.out = fmt.Appendf(p.out, `\u%04x`, unit)
			}
		}
	}
	p.out = append(p.out, '"')
}

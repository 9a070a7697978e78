package vmlinux

import (
	"fmt"
	"strings"

	"github.com/cilium/ebpf/btf"
)

// BTF gives offsets but no attributes. So a struct is packed where C would put a member
// later than the kernel has it, and padded where C would put it earlier. All sizes here are in bits.

// layout is how C sees a type as the header declares it.
type layout struct {
	size, alignment uint64
	packed          bool
}

func (g *generator) layoutOf(t btf.Type) layout {
	t = btf.UnderlyingType(t)
	if known, ok := g.layouts[t]; ok {
		return known
	}
	defer g.leave()
	bytes, err := btf.Sizeof(t)
	if err != nil {
		g.fail(err)
	}
	if !g.enter() {
		return layout{alignment: 8}
	}
	l := layout{size: 8 * uint64(bytes), alignment: max(8*uint64(bytes), 8)}
	if array, ok := t.(*btf.Array); ok {
		l.alignment = g.layoutOf(array.Type).alignment
	} else if _, members, ok := composite(t); ok {
		l.alignment = 8
		for _, member := range members {
			l.alignment = max(l.alignment, g.layoutOf(member.Type).alignment)
			l.packed = l.packed || g.place(member, uint64(member.Offset), false) != uint64(member.Offset)
		}
		l.packed = l.packed || l.size%l.alignment != 0
		if l.packed {
			l.alignment = 8
		}
	}
	g.layouts[t] = l
	return l
}

// place is the offset that C gives a member which follows others that end at end.
func (g *generator) place(member btf.Member, end uint64, packed bool) uint64 {
	l, width := g.layoutOf(member.Type), uint64(member.BitfieldSize)
	switch {
	case width > 0 && (packed || end%l.alignment+width <= l.size):
		return end
	case packed:
		return roundUp(end, 8)
	}
	return roundUp(end, l.alignment)
}

func roundUp(n, multiple uint64) uint64 { return (n + multiple - 1) / multiple * multiple }

// body spells the definition of a struct or union.
func (g *generator) body(t btf.Type, head, indent string) string {
	keyword, members, _ := composite(t)
	l, inner := g.layoutOf(t), indent+"\t"
	var text strings.Builder
	text.WriteString(head + " {\n")
	end := uint64(0)
	for _, member := range members {
		offset := uint64(member.Offset)
		if keyword == "struct" && g.place(member, end, l.packed) != offset {
			g.pad(&text, end, offset, inner)
		}
		text.WriteString(inner + g.member(member, inner) + ";\n")
		if member.BitfieldSize > 0 {
			end = max(end, offset+uint64(member.BitfieldSize))
		} else {
			end = max(end, offset+g.layoutOf(member.Type).size)
		}
	}
	if roundUp(end, l.alignment) < l.size {
		if keyword == "union" {
			end = 0
		}
		g.pad(&text, end, l.size, inner)
	}
	text.WriteString(indent + "}")
	if l.packed {
		text.WriteString(" __attribute__((packed))")
	}
	return text.String()
}

func (g *generator) member(member btf.Member, indent string) string {
	defer g.leave()
	if !g.enter() {
		return ""
	}
	if keyword, _, ok := composite(btf.UnderlyingType(member.Type)); ok && member.Name == "" {
		// The kernel embeds named structs by -fms-extensions. Plain C would drop such a member, so spell it out.
		return g.body(btf.UnderlyingType(member.Type), keyword, indent)
	}
	text := g.declaration(member.Type, g.identifier(member.Name), indent)
	if member.BitfieldSize > 0 {
		text += fmt.Sprintf(": %d", member.BitfieldSize)
	}
	return text
}

// pad fills a gap with bits up to a whole byte, then bytes, then bits.
func (g *generator) pad(text *strings.Builder, from, to uint64, indent string) {
	for from < to {
		bits := min(8-from%8, to-from)
		if bits < 8 {
			fmt.Fprintf(text, "%sunsigned char: %d;\n", indent, bits)
		} else {
			bits = (to - from) &^ 7
			g.pads++
			fmt.Fprintf(text, "%sunsigned char __hole%d[%d];\n", indent, g.pads, bits/8)
		}
		from += bits
	}
}

package isa

import (
	"encoding/binary"
	"fmt"
	"iter"
	"strings"
)

// Walk yields the address and outline of each instruction of a function, in order. Bytes that are
// no instruction come one at a time, as Other. An indirect branch has a Target too, where the
// instructions just before it load a constant address. An Unknown instruction set yields nothing.
func (a Arch) Walk(code []byte, addr uint64) iter.Seq2[uint64, Inst] {
	return func(yield func(uint64, Inst) bool) {
		var registers constants
		for offset := 0; offset < len(code) && a != Unknown; {
			at := addr + uint64(offset)
			inst, err := a.Decode(code[offset:], at)
			if err != nil {
				inst = Inst{Len: 1}
			} else if a == ARM64 {
				if target, ok := registers.step(binary.LittleEndian.Uint32(code[offset:])); ok {
					inst.Target = target
				}
			}
			if !yield(at, inst) {
				return
			}
			offset += int(inst.Len)
		}
	}
}

// Line is an instruction of a listing.
type Line struct {
	Inst
	Addr  uint64
	Bytes []byte
	Text  string
}

// Disassemble lists a function. Unless name returns "", what it says of a branch's target follows in angle brackets.
func (a Arch) Disassemble(code []byte, addr uint64, name func(target uint64) string) []Line {
	var lines []Line
	for at, inst := range a.Walk(code, addr) {
		line := Line{Inst: inst, Addr: at, Bytes: code[at-addr:][:inst.Len]}
		line.Text = a.Text(line.Bytes, at)
		if inst.Target != 0 && name != nil {
			if symbol := name(inst.Target); symbol != "" {
				line.Text += " <" + symbol + ">"
			}
		}
		lines = append(lines, line)
	}
	return lines
}

// WithOffset names a place in a function as objdump does: main+0x1c.
func WithOffset(name string, offset uint64) string {
	if offset == 0 {
		return name
	}
	return fmt.Sprintf("%s+%#x", name, offset)
}

// Text spells the instruction at the start of code in objdump's syntax, with one space after
// the mnemonic. One that it does not know is spelled as data: ".byte 0x0f,0x0b" or ".inst 0x04a03000".
func (a Arch) Text(code []byte, addr uint64) string {
	inst, err := a.Decode(code, addr)
	switch {
	case err != nil:
		return asBytes(code[:min(len(code), 1)])
	case a == ARM64:
		return arm64Text(code, addr)
	}
	return x86Text(code[:inst.Len], addr, a == AMD64)
}

func asBytes(code []byte) string {
	spelled := make([]string, len(code))
	for i, b := range code {
		spelled[i] = fmt.Sprintf("%#02x", b)
	}
	return ".byte " + strings.Join(spelled, ",")
}

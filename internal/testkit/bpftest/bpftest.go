// Package bpftest gives tests BPF programs: made up line by line, or copied from the running kernel.
package bpftest

import (
	"encoding/binary"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfprog"
)

// Func is a function of a made-up program.
type Func struct {
	Name  string
	Lines []Line
}

// Line is a line record, with one BPF instruction and the native code given.
type Line struct {
	File   string
	Number int
	Text   string
	Native string
}

// FuncSpacing is the distance from one made-up function to the next.
const FuncSpacing = 0x100

// Build makes up a program whose first function is at addr.
func Build(order binary.AppendByteOrder, id uint32, addr uint64, funcs ...Func) (*annex.Program, *bpfprog.BTF) {
	p := &annex.Program{ID: id, Type: 6, Tag: []byte("01234567"), BTFID: id, FuncInfoSize: 8, LineInfoSize: 16}
	words := func(dst []byte, values ...int) []byte {
		for _, value := range values {
			dst = order.AppendUint32(dst, uint32(value))
		}
		return dst
	}
	var types []byte
	names := "\x00"
	intern := func(text string) int {
		names += text + "\x00"
		return len(names) - len(text) - 1
	}
	const kindFunc, opcodeMove = 12, 0xb7
	for i, f := range funcs {
		start, base := len(p.JIT), addr+uint64(i)*FuncSpacing
		types = words(types, intern(f.Name), kindFunc<<24, 0)
		p.FuncInfo = words(p.FuncInfo, len(p.Translated)/bpfprog.InsnSize, i+1)
		for _, line := range f.Lines {
			insn := len(p.Translated) / bpfprog.InsnSize
			p.LineInfo = words(p.LineInfo, insn, intern(line.File), intern(line.Text), line.Number<<10)
			p.LineAddrs = append(p.LineAddrs, base+uint64(len(p.JIT)-start))
			p.Translated = words(append(p.Translated, opcodeMove, 0, 0, 0), line.Number)
			p.JIT = append(p.JIT, line.Native...)
		}
		p.FuncAddrs, p.FuncSizes = append(p.FuncAddrs, base), append(p.FuncSizes, uint32(len(p.JIT)-start))
	}
	const (
		magic      = 0xeb9f
		version    = 1
		headerSize = 24
	)
	header := words(append(order.AppendUint16(nil, magic), version, 0), headerSize, 0, len(types), len(types), len(names))
	parsed, err := bpfprog.ParseBTF(id, append(append(header, types...), names...))
	if err != nil {
		panic(err)
	}
	return p, parsed
}

package bpfasm

import (
	"sort"
	"strconv"
	"sync"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/isa"
)

// Symbols names the addresses of the kernel that a program ran on.
type Symbols interface {
	Lookup(addr uint64) (annex.Symbol, bool)
	Address(name string) (uint64, bool)
}

// Code is a program together with what gives its operands names. It is safe for concurrent use.
type Code struct {
	Program *bpfprog.Program
	Arch    isa.Arch

	maps     map[uint32]annex.Map
	symbols  Symbols
	callBase uint64
	insns    []insn

	analysis sync.Once
	layouts  []*layout // by function
	sites    []Site
}

// New does little work: call sites are found when they are first asked for. symbols may be nil.
func New(program *bpfprog.Program, maps []annex.Map, arch isa.Arch, symbols Symbols) *Code {
	c := &Code{
		Program: program, Arch: arch, symbols: symbols,
		maps:  make(map[uint32]annex.Map, len(maps)),
		insns: decode(program.Raw.Translated, program.BigEndian),
	}
	for _, m := range maps {
		c.maps[m.ID] = m
	}
	if symbols != nil {
		c.callBase, _ = symbols.Address(CallBaseSymbol)
	}
	return c
}

func (c *Code) analyse() {
	c.analysis.Do(func() {
		for _, f := range c.Program.Funcs {
			layout := c.align(f)
			c.layouts = append(c.layouts, layout)
			c.sites = append(c.sites, c.findSites(f, layout)...)
		}
		c.traceMaps()
	})
}

// Native lists a function's machine code, with the targets of calls and jumps named.
func (c *Code) Native(f *bpfprog.Func) []isa.Line {
	return c.Arch.Disassemble(f.JIT, f.Addr, func(target uint64) string {
		// Without its address, a function's branches are right only among themselves.
		if f.Addr == 0 && target >= uint64(f.Size) {
			return ""
		}
		if target-f.Addr < uint64(f.Size) {
			return isa.WithOffset(f.Label(), target-f.Addr)
		}
		return c.describe(target)
	})
}

func (c *Code) describe(addr uint64) string {
	for _, f := range c.Program.Funcs {
		if f.Addr != 0 && addr-f.Addr < uint64(f.Size) {
			return isa.WithOffset(f.Label(), addr-f.Addr)
		}
	}
	if c.symbols != nil {
		if symbol, ok := c.symbols.Lookup(addr); ok {
			return isa.WithOffset(symbol.Name, addr-symbol.Start)
		}
	}
	return ""
}

// landingPad is the size of the endbr64 or bti that opens a function, which a direct call may skip.
const landingPad = 4

// kernelFunction names the function that starts at an address.
func (c *Code) kernelFunction(addr uint64) string {
	if c.symbols == nil || addr == 0 {
		return ""
	}
	if symbol, ok := c.symbols.Lookup(addr); ok && addr-symbol.Start <= landingPad {
		return symbol.Name
	}
	return ""
}

func (c *Code) mapName(id uint32) string {
	if name := c.maps[id].Name; name != "" {
		return name
	}
	return "map " + strconv.FormatUint(uint64(id), 10)
}

// callee returns the subprogram that an instruction calls or takes the address of, or nil.
func (c *Code) callee(index int) *bpfprog.Func {
	in, funcs := c.insns[index], c.Program.Funcs
	switch {
	case in.opcode == opcodeWide && in.src == wideFunc:
		return c.funcStartingAt(index + 1 + int(in.imm))
	case in.opcode != opcodeCall || in.src != callSubprogram:
		return nil
	// The distance is cut to 16 bits. A compiled program also has the subprogram's number.
	case in.imm > 0 && int(in.imm) < len(funcs) && int16(funcs[in.imm].FirstInsn-index-1) == in.offset:
		return funcs[in.imm]
	}
	return c.funcStartingAt(index + 1 + int(in.offset))
}

func (c *Code) funcStartingAt(index int) *bpfprog.Func {
	if f := c.Program.FuncOfInsn(index); f.FirstInsn == index {
		return f
	}
	return nil
}

// sourceAt returns the text of the source line that an instruction came from, or "".
func sourceAt(f *bpfprog.Func, index int) string {
	lines := f.Lines()
	if after := sort.Search(len(lines), func(i int) bool { return lines[i].Insn > index }); after > 0 {
		return lines[after-1].Text
	}
	return ""
}

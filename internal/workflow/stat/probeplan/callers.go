package probeplan

import (
	"debug/elf"
	"encoding/binary"
	"iter"
	"slices"
	"strings"

	"hotbee/internal/capture/percall"
	"hotbee/internal/format/isa"
)

// Callees are functions that escape: those of this binary by address, and those reached through its PLT by symbol.
type Callees struct {
	Addrs   []uint64
	Symbols []string
}

// AddCallers plans a landing after each direct call that can end up in one of the callees, up to a
// limit. The probes ask for the others when they meet them.
func (p *Plan) AddCallers(callees Callees, limit int) {
	wanted := map[uint64]bool{}
	for _, addr := range callees.Addrs {
		wanted[addr] = true
	}
	isWanted := func(target uint64) bool {
		offset, ok := p.binary.Offset(target)
		if !ok || wanted[target] || !p.binary.IsStub(offset) {
			return wanted[target]
		}
		symbol, _ := p.binary.Symbol(offset)
		return slices.Contains(callees.Symbols, strings.TrimSuffix(symbol.Name, "@plt"))
	}
	// A function that jumps to a callee passes its own callers on.
	const mostJumps = 3
	for round, grew := 0, true; grew && round <= mostJumps; round++ {
		grew = false
		for addr, offset := range p.branchesTo(isWanted) {
			b := p.bodyAt(offset)
			if b == nil {
				continue
			}
			switch index, ok := b.indexOf(addr); {
			case !ok:
			case b.instructions[index].Class != isa.Call:
				grew = grew || !wanted[b.addr]
				wanted[b.addr] = true
			case limit > 0:
				next := offset + uint64(b.instructions[index].Len)
				isNew := p.sites[next] == nil
				if _, ok := p.AddLanding(next, p.language(offset) != 0); ok && isNew {
					limit--
				}
			}
		}
	}
}

// branchesTo yields the address and the file offset of whatever looks like a call or a long jump to a wanted place.
func (p *Plan) branchesTo(isWanted func(target uint64) bool) iter.Seq2[uint64, uint64] {
	return func(yield func(addr, offset uint64) bool) {
		for _, segment := range p.binary.File().Segments {
			if segment.Type != elf.PT_LOAD || segment.Flags&elf.PF_X == 0 {
				continue
			}
			code, _ := p.binary.Code(segment.Offset, segment.FileSize) // then the probes ask
			for at := range max(len(code)-4, 0) {
				if !p.mayBeLongBranch(code, at) {
					continue
				}
				addr := segment.Addr + uint64(at)
				inst, err := p.arch.Decode(code[at:], addr)
				if err == nil && isWanted(inst.Target) && !yield(addr, segment.Offset+uint64(at)) {
					return
				}
			}
		}
	}
}

// mayBeLongBranch looks only at the opcode: x86's call and jmp with 32 bits of distance, or arm64's bl and b.
func (p *Plan) mayBeLongBranch(code []byte, at int) bool {
	if p.arch == isa.AMD64 {
		return code[at]&0xfe == 0xe8
	}
	return at%4 == 0 && binary.LittleEndian.Uint32(code[at:])&0x7c000000 == 0x14000000
}

// AddLanding plans a probe on a return address, if it is one for certain.
func (p *Plan) AddLanding(offset uint64, inGo bool) (percall.Site, bool) {
	b := p.bodyAt(offset)
	if b == nil {
		return percall.Site{}, false
	}
	index, ok := b.indexOf(p.binary.Address(offset))
	if !ok || index == 0 || !b.instructions[index-1].Class.IsCall() || !canProbe(p.arch, b.instructions[index]) {
		return percall.Site{}, false
	}
	roles := percall.Landing
	if inGo {
		roles |= percall.InGo
	}
	return *p.mark(b.instructions[index], roles), true
}

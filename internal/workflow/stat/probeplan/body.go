package probeplan

import (
	"cmp"
	"encoding/binary"
	"slices"

	"hotbee/internal/format/cfi"
	"hotbee/internal/format/isa"
)

type instruction struct {
	isa.Inst
	addr, offset uint64
	code         []byte
}

// body is the instructions of a function or of a fragment that a compiler split off one.
type body struct {
	addr, size   uint64
	instructions []instruction // by address
	// complete says that they are all there are. Otherwise they are those that direct branches reach.
	complete bool
}

func (b *body) holds(addr uint64) bool { return addr-b.addr < b.size }

func (b *body) indexOf(addr uint64) (int, bool) {
	return slices.BinarySearchFunc(b.instructions, addr, func(in instruction, addr uint64) int {
		return cmp.Compare(in.addr, addr)
	})
}

func (b *body) isJumpedTo(addr uint64) bool {
	return slices.ContainsFunc(b.instructions, func(in instruction) bool {
		return in.Class.IsDirect() && in.Target == addr
	})
}

// bodyAt decodes the function around a file offset, or returns nil if nothing bounds it.
func (p *Plan) bodyAt(offset uint64) *body {
	const largest = 16 << 20
	start, size, ok := p.binary.Extent(offset)
	if !ok || size == 0 || size > largest || p.binary.IsStub(offset) {
		return nil
	}
	if known, ok := p.bodies[start]; ok {
		return known
	}
	code, err := p.binary.Code(start, size)
	if err != nil {
		return nil
	}
	p.bodies[start] = decodeBody(p.arch, code, p.binary.Address(start), start)
	return p.bodies[start]
}

// decodeBody must never take data, or the middle of an instruction, for an instruction: a probe there
// would change the program. What direct branches reach is certain. The rest can be reached only through
// a jump table or by an exception, and is believed only if one of those is possible and everything fits.
func decodeBody(arch isa.Arch, code []byte, addr, offset uint64) *body {
	d := bodyDecoder{arch: arch, code: code, addr: addr, offset: offset}
	reached, hasHiddenPaths := d.follow()
	reached.dropOverlaps()
	if !hasHiddenPaths {
		return reached
	}
	if swept, fits := d.sweep(); fits {
		return swept
	}
	reached.complete = false
	return reached
}

// bodyDecoder holds a function's code, with its address and its file offset.
type bodyDecoder struct {
	arch         isa.Arch
	code         []byte
	addr, offset uint64
}

func (d *bodyDecoder) at(position uint64) (instruction, bool) {
	code := d.code[position:]
	inst, err := d.arch.Decode(code, d.addr+position)
	if err != nil {
		return instruction{}, false
	}
	return instruction{Inst: inst, addr: d.addr + position, offset: d.offset + position, code: code[:inst.Len]}, true
}

// follow decodes what direct branches reach from the start.
func (d *bodyDecoder) follow() (reached *body, hasHiddenPaths bool) {
	reached = &body{addr: d.addr, size: uint64(len(d.code)), complete: true}
	seen := map[uint64]bool{}
	for pending := []uint64{0}; len(pending) > 0; {
		position := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if position >= reached.size || seen[position] {
			continue
		}
		seen[position] = true
		in, ok := d.at(position)
		if !ok {
			reached.complete = false
			continue
		}
		reached.instructions = append(reached.instructions, in)
		hasHiddenPaths = hasHiddenPaths || in.Class.IsCall() || in.Class == isa.IndirectJump
		if in.Class == isa.Jump || in.Class == isa.CondJump {
			pending = append(pending, in.Target-d.addr)
		}
		if in.Class != isa.Jump && in.Class != isa.IndirectJump && in.Class != isa.Return {
			pending = append(pending, position+uint64(in.Len))
		}
	}
	slices.SortFunc(reached.instructions, func(a, b instruction) int { return cmp.Compare(a.addr, b.addr) })
	return reached, hasHiddenPaths
}

// dropOverlaps is for code that jumps into the middle of an instruction, to skip its prefix.
func (b *body) dropOverlaps() {
	var end uint64
	b.instructions = slices.DeleteFunc(b.instructions, func(in instruction) bool {
		isInside := in.addr < end
		if isInside {
			b.complete = false
		}
		end = max(end, in.addr+uint64(in.Len))
		return isInside
	})
}

// sweep decodes from the first byte to the last. That fits if every branch inside lands on an instruction.
func (d *bodyDecoder) sweep() (swept *body, fits bool) {
	swept = &body{addr: d.addr, size: uint64(len(d.code)), complete: true}
	for position := uint64(0); position < swept.size; {
		in, ok := d.at(position)
		if !ok {
			return nil, false
		}
		swept.instructions = append(swept.instructions, in)
		position += uint64(in.Len)
	}
	for _, in := range swept.instructions {
		if !in.Class.IsDirect() || !swept.holds(in.Target) {
			continue
		}
		if _, aligned := swept.indexOf(in.Target); !aligned {
			return nil, false
		}
	}
	return swept, true
}

// canProbe rules out what the kernel refuses, or what some kernels emulate wrongly, as they do vector
// instructions whose opcode is that of a jump. A refusal at exec time would pass in silence.
func canProbe(arch isa.Arch, in instruction) bool {
	if in.Class == isa.FarCall || in.Class == isa.FarReturn || in.Class == isa.FarJump || in.Class == isa.Wait {
		return false
	}
	if arch == isa.ARM64 {
		word := binary.LittleEndian.Uint32(in.code)
		isAuthenticatedBranch := word&0xfe000800 == 0xd6000800 || word&0xffc0001f == 0x5500001f
		isExclusive, isSystemWrite := word&0x3f800000 == 0x08000000, word&0xfff00000 == 0xd5100000
		return !isAuthenticatedBranch && !isExclusive && !isSystemWrite && word != 0xd503203f // yield
	}
	for _, b := range in.code {
		switch b {
		case 0x26, 0x2e, 0x36, 0x3e, 0xf0: // segments, lock
			return false
		case 0xc4, 0xc5, 0x62, 0xd5: // VEX, EVEX, REX2
			return false
		case 0xf4, 0xcc:
			return false
		case 0x66:
			if in.Class != isa.Other {
				return false
			}
		case 0x64, 0x65, 0x67, 0xf2, 0xf3:
		default:
			return true
		}
	}
	return true
}

// isSwitch says whether an indirect jump stays in its function, by the code that compilers put before
// such a jump, or because the function's stack frame is still there.
func (p *Plan) isSwitch(b *body, index int) bool {
	in, before := b.instructions[index], b.instructions[max(index-1, 0)].code
	stackPointer, pushed := uint64(31), int64(0)
	if p.arch == isa.AMD64 {
		stackPointer, pushed = dwarfRSP, returnAddressDepth
		const notrack = 0x3e
		addsRegisters := len(before) == 3 && before[0]&0xf8 == 0x48 && before[1] == 0x01 && before[2] >= 0xc0
		if in.code[0] == notrack || addsRegisters {
			return true
		}
	} else if binary.LittleEndian.Uint32(before)&0xff000000 == 0x8b000000 { // add
		return true
	}
	cfa, ok := p.frameAddress(in)
	return ok && (cfa.Kind != cfi.InRegister || cfa.Register != stackPointer || cfa.Offset != pushed)
}

// frameAddress is the rule that gives the caller's stack pointer at an instruction.
func (p *Plan) frameAddress(in instruction) (cfi.Rule, bool) {
	row, ok := p.binary.FrameRules(in.offset)
	if !ok {
		return cfi.Rule{}, false
	}
	return row.CFA, true
}

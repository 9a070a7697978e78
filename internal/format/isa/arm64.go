package isa

import "encoding/binary"

const arm64Len = 4

// field takes the bits from high down to low, as the Arm manual numbers them.
func field(word uint32, high, low uint) uint32 { return word >> low & (1<<(high-low+1) - 1) }

func signedField(word uint32, high, low uint) int64 {
	return int64(int32(word<<(31-high)) >> (31 - high + low))
}

// decodeARM64 follows "Branches, Exception Generating and System instructions" in the Arm manual's encoding index.
func decodeARM64(code []byte, addr uint64) (Inst, error) {
	if len(code) < arm64Len {
		return Inst{}, ErrTruncated
	}
	word := binary.LittleEndian.Uint32(code)
	inst := Inst{Len: arm64Len}
	if word&0x1c000000 != 0x14000000 {
		return inst, nil
	}
	direct := func(class Class, high, low uint) {
		inst.Class, inst.Target = class, addr+uint64(signedField(word, high, low)*arm64Len)
	}
	switch {
	case word&0xfc000000 == 0x14000000: // b
		direct(Jump, 25, 0)
	case word&0xfc000000 == 0x94000000: // bl
		direct(Call, 25, 0)
	case word&0xff000000 == 0x54000000, word&0x7e000000 == 0x34000000: // b.cond, bc.cond, cbz, cbnz
		direct(CondJump, 23, 5)
	case word&0x7e000000 == 0x36000000: // tbz, tbnz
		direct(CondJump, 18, 5)
	case word&0x7e000000 == 0x74000000: // cb<cond>
		direct(CondJump, 13, 5)
	case word&0xfe000000 == 0xd6000000: // to a register, with or without authentication
		byOperation := [8]Class{0: IndirectJump, 1: IndirectCall, 2: Return, 4: FarReturn, 5: FarReturn}
		inst.Class = byOperation[field(word, 23, 21)]
	case word&0xffc0001f == 0x5500001f: // retaasppc, retabsppc
		inst.Class = Return
	case word&0xffe0001c == 0xd4000000, word&0xffe0001f == 0xd4200000: // svc, hvc, smc, brk
		inst.Class = FarCall
	case word&0xfffff0ff == 0xd50330df:
		inst.Class = Barrier
	case word&0xffffffdf == 0xd503205f, word&0xffffffc0 == 0xd5031000: // wfe, wfi, wfet, wfit
		inst.Class = Wait
	}
	return inst, nil
}

// constants follows the registers that movz, movn and movk fill. The BPF JIT builds
// the address of a function that is too far for bl that way, just before the call.
type constants struct {
	known  uint32
	values [32]uint64
}

// step takes in one instruction, and returns its target if it branches to a register of known value.
func (c *constants) step(word uint32) (target uint64, ok bool) {
	if word&0xff9ffc1f == 0xd61f0000 { // br, blr, ret
		rn := field(word, 9, 5)
		target, ok = c.values[rn], c.known>>rn&1 != 0
	}
	if word&0x1f800000 != 0x12800000 {
		c.known = 0
		return target, ok
	}
	rd, shift := field(word, 4, 0), 16*field(word, 22, 21)
	part := uint64(field(word, 20, 5)) << shift
	value := &c.values[rd]
	switch field(word, 30, 29) {
	case 0:
		*value, c.known = ^part, c.known|1<<rd
	case 2:
		*value, c.known = part, c.known|1<<rd
	default:
		*value = *value&^(0xffff<<shift) | part
	}
	if word>>31 == 0 {
		*value = uint64(uint32(*value))
	}
	return 0, false
}

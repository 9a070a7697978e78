package isa

import "golang.org/x/arch/x86/x86asm"

func x86Text(code []byte, addr uint64, long bool) string {
	mode := 32
	if long {
		mode = 64
	}
	inst, err := x86asm.Decode(code, mode)
	if err != nil || inst.Op == 0 || inst.Len != len(code) {
		return asBytes(code)
	}
	return x86asm.GNUSyntax(inst, addr, nil)
}

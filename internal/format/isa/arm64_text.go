package isa

import (
	"encoding/binary"
	"fmt"

	"golang.org/x/arch/arm64/arm64asm"
)

func arm64Text(code []byte, _ uint64) string {
	inst, err := arm64asm.Decode(code)
	if err != nil {
		return fmt.Sprintf(".inst %#08x", binary.LittleEndian.Uint32(code))
	}
	return arm64asm.GNUSyntax(inst)
}

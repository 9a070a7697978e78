package instrument_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"hotbee/internal/compile/instrument"
)

func jumpBy(distance int16) asm.Instruction {
	jump := asm.JEq.Imm(asm.R1, 0, "")
	jump.Offset = distance
	return jump
}

func TestWhatCannotBeInstrumentedSaysWhy(t *testing.T) {
	exit := asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()}
	manyBlocks := slices.Repeat(asm.Instructions{jumpBy(0)}, 3000)
	for want, code := range map[string]asm.Instructions{
		"no longer fits in 16 bits": slices.Concat(asm.Instructions{jumpBy(3000)}, manyBlocks, exit),
		"jumps to no instruction":   slices.Concat(asm.Instructions{jumpBy(1), asm.LoadImm(asm.R0, 1, asm.DWord)}, exit),
		"jump table":                {{OpCode: asm.OpCode(0x0d)}},
	} {
		spec := &ebpf.CollectionSpec{
			Maps:     map[string]*ebpf.MapSpec{},
			Programs: map[string]*ebpf.ProgramSpec{"entry": {Instructions: code}},
		}
		if _, _, err := instrument.Collection(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

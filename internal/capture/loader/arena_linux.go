package loader

import (
	"fmt"
	"maps"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"hotbee/internal/format/bpfelf"
)

// refuseArenaPointers names the cause, where the verifier would blame the program:
// cilium/ebpf clears the field that makes a move an address cast.
func refuseArenaPointers(spec *ebpf.CollectionSpec) error {
	for _, name := range slices.Sorted(maps.Keys(spec.Programs)) {
		if slices.ContainsFunc(spec.Programs[name].Instructions, usesArena) {
			return fmt.Errorf("%s uses pointers into an arena, which hotbee cannot load; "+
				"load it as usual, and profile it with 'hotbee record'", spec.Programs[name].Name)
		}
	}
	return nil
}

func usesArena(instruction asm.Instruction) bool {
	isCast := instruction.OpCode == asm.Mov.Op(asm.RegSource) && instruction.Offset == 1
	return isCast || instruction.Reference() == bpfelf.ArenaSection
}

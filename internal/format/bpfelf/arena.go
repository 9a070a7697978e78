package bpfelf

import (
	"errors"
	"maps"
	"slices"

	"github.com/cilium/ebpf"
)

// arenaSection holds the globals that live in an arena.
const arenaSection = ".addr_space.1"

// ArenaOf names a spec's arena, or is "". libbpf allows only one.
// If it has globals, their bytes are its one entry, as for a section of variables.
func ArenaOf(spec *ebpf.CollectionSpec) string {
	for _, name := range slices.Sorted(maps.Keys(spec.Maps)) {
		if spec.Maps[name].Type == ebpf.Arena {
			return name
		}
	}
	return ""
}

func moveGlobalsToArena(spec *ebpf.CollectionSpec) error {
	globals := spec.Maps[arenaSection]
	if globals == nil {
		return nil
	}
	arena := ArenaOf(spec)
	if arena == "" {
		return errors.New("it has globals in an arena, but no map of type BPF_MAP_TYPE_ARENA")
	}
	spec.Maps[arena].Contents = globals.Contents
	delete(spec.Maps, arenaSection)
	redirect(spec, map[string]string{arenaSection: arena})
	return nil
}

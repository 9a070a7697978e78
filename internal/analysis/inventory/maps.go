package inventory

import (
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/btfvalue"
)

// Map is a map of the running kernel.
type Map struct {
	annex.Map // with its full name, where BTF has it
	// Memory is the bytes that the kernel charges for it, or 0 if unknown.
	Memory uint64
	Frozen bool
	// Programs are the IDs of those that use it.
	Programs []uint32
}

// KeepMaps narrows a list to the maps that have an ID or a name. A section such as ".bss" needs no object's name
// before it.
func KeepMaps(maps []Map, name string) ([]Map, error) {
	var names []string
	for _, m := range maps {
		names = append(names, m.Name)
	}
	const kernelLimit = 15
	maps = slices.DeleteFunc(maps, func(m Map) bool {
		return name != strconv.FormatUint(uint64(m.ID), 10) && !(&btfvalue.DumpedMap{Name: m.Name}).Matches(name) &&
			(len(name) != kernelLimit || !strings.HasPrefix(m.Name, name))
	})
	if len(maps) == 0 {
		return nil, notFound("map", "loaded", name, names)
	}
	return maps, nil
}

// Contents is a map whose entries can be read.
type Contents struct {
	Map
	Key, Value *btfvalue.Type
	// CPUs numbers the values of a per-CPU map's entry. It is nil for other maps.
	CPUs []int
	// Read calls visit for each entry. The slices are reused.
	Read func(visit func(key []byte, values [][]byte) error) error
}

package inventory

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/cilium/ebpf"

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
	// TailCalls names the programs of a program array by their IDs. It may be nil.
	TailCalls map[uint32]string
	// Read calls visit for each entry. The slices are reused.
	Read func(visit func(key []byte, values [][]byte) error) error
}

// SkipZero has Read leave out what a new map holds anyway: the zero entries of an array. A key in a hash map
// means something whatever its value, and globals may start otherwise.
func (c *Contents) SkipZero() {
	kind := ebpf.MapType(c.Type)
	isSection := c.MaxEntries == 1 && strings.Contains(c.Name, ".")
	if kind != ebpf.Array && kind != ebpf.PerCPUArray || isSection {
		return
	}
	read := c.Read
	zero := make([]byte, c.ValueSize)
	isSet := func(value []byte) bool { return !bytes.Equal(value, zero) }
	c.Read = func(visit func(key []byte, values [][]byte) error) error {
		return read(func(key []byte, values [][]byte) error {
			if !slices.ContainsFunc(values, isSet) {
				return nil
			}
			return visit(key, values)
		})
	}
}

package inspect

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/cilium/ebpf/btf"
	"golang.org/x/sys/unix"

	"hotbee/internal/analysis/inventory"
	"hotbee/internal/capture/bpfinfo"
	"hotbee/internal/capture/host"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/btfvalue"
)

// Maps returns the maps of a name, an ID or the path of a pin, or for "" all of them.
func Maps(name string) ([]inventory.Map, error) {
	name, err := resolvePin(name, "map")
	if err != nil {
		return nil, err
	}
	var maps []inventory.Map
	err = visitOpen(bpfinfo.Maps, name, func(fd int) error {
		described, err := bpfinfo.Map(fd)
		if err != nil {
			return err
		}
		fields := fdInfo(fd)
		memory, _ := strconv.ParseUint(fields["memlock"], 10, 64) // 0 is unknown
		maps = append(maps, inventory.Map{Map: *described, Memory: memory, Frozen: fields["frozen"] == "1"})
		return nil
	})
	if err == nil {
		err = findUsers(maps)
	}
	if err != nil || name == "" {
		return maps, err
	}
	return inventory.KeepMaps(maps, name)
}

// findUsers adds the programs that use each map. Their BTF, or the map's, has its full name.
func findUsers(maps []inventory.Map) error {
	types, byID := btfCache{}, map[uint32]*inventory.Map{}
	complete := func(m *inventory.Map, btfID uint32) {
		if len(m.Name) == unix.BPF_OBJ_NAME_LEN-1 {
			m.Name = types.get(btfID).MapName(m.Name)
		}
	}
	for i := range maps {
		byID[maps[i].ID] = &maps[i]
		complete(&maps[i], maps[i].BTFID)
	}
	return visitOpen(bpfinfo.Programs, "", func(fd int) error {
		program, err := bpfinfo.Program(fd)
		if err != nil {
			return err
		}
		for _, id := range program.MapIDs {
			if m := byID[id]; m != nil {
				m.Programs = append(m.Programs, program.ID)
				complete(m, program.BTFID)
			}
		}
		return nil
	})
}

// Dump hands over each map of each name, to be read by its BTF types or, if untyped is set, as bytes.
// It stops at the first failure, and finds a wrong name before it hands over any.
func Dump(names []string, untyped bool, show func(*inventory.Contents) error) error {
	var maps []inventory.Map
	for _, name := range names {
		if name == "" {
			return errors.New("the name of a map cannot be empty")
		}
		found, err := Maps(name)
		if err != nil {
			return err
		}
		maps = append(maps, found...)
	}
	for _, m := range maps {
		if err := dump(m, untyped, show); err != nil {
			return explain(m, err)
		}
	}
	return nil
}

func dump(m inventory.Map, untyped bool, show func(*inventory.Contents) error) error {
	fd, err := bpfinfo.Maps.Open(m.ID)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	reader, contents := bpfinfo.EntryReader{FD: fd}, &inventory.Contents{Map: m}
	if err = bpfinfo.Query(fd, &reader.Info); err == nil && bpfinfo.IsPerCPU(m.Type) {
		contents.CPUs, err = host.PossibleCPUs()
		reader.CPUs = len(contents.CPUs)
	}
	if err != nil {
		return err
	}
	var key, value btf.Type
	if !untyped {
		key, value = typesOf(&reader.Info)
	}
	contents.Key, contents.Value, contents.Read = btfvalue.New(key, m.KeySize), btfvalue.New(value, m.ValueSize), reader.Read
	return show(contents)
}

func explain(m inventory.Map, err error) error {
	switch {
	case errors.Is(err, bpfinfo.ErrUnreadable) && (m.Type == unix.BPF_MAP_TYPE_QUEUE || m.Type == unix.BPF_MAP_TYPE_STACK || m.Type == bpfprog.MapRingbuf):
		err = errors.New("reading its entries would take them from their consumer")
	}
	return fmt.Errorf("cannot dump %s (%s map %d): %w", m.Name, bpfprog.MapTypeName(m.Type), m.ID, err)
}

// typesOf returns the types that a map was declared with, or that its kind implies. Either may be nil.
func typesOf(info *bpfinfo.MapInfo) (key, value btf.Type) {
	index := &btf.Int{Name: "__u32", Size: 4}
	switch info.Type {
	case unix.BPF_MAP_TYPE_PROG_ARRAY, unix.BPF_MAP_TYPE_ARRAY_OF_MAPS, unix.BPF_MAP_TYPE_DEVMAP, unix.BPF_MAP_TYPE_CPUMAP:
		key, value = index, index
	case unix.BPF_MAP_TYPE_HASH_OF_MAPS:
		value = index
	}
	if info.BTFID == 0 {
		return key, value
	}
	object, err := bpfinfo.BTFByID(info.BTFID)
	if err != nil {
		return key, value
	}
	spec, err := btf.LoadSpecFromReader(bytes.NewReader(object.Data))
	if err != nil {
		return key, value
	}
	declared := func(id uint32, otherwise btf.Type) btf.Type {
		if typ, err := spec.TypeByID(btf.TypeID(id)); id != 0 && err == nil {
			return typ
		}
		return otherwise
	}
	if info.Type == unix.BPF_MAP_TYPE_ARRAY { // a section of globals has no type for its key
		key = index
	}
	return declared(info.KeyType, key), declared(info.ValueType, value)
}

package holders

import (
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"

	"hotbee/internal/capture/bpfinfo"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/wire"
)

// scanMaps finds the programs that maps hold.
func (s *scan) scanMaps() {
	for id, err := range bpfinfo.Maps.IDs(0) {
		if err != nil || s.ctx.Err() != nil {
			return
		}
		info, _ := describe[bpfinfo.MapInfo](bpfinfo.Maps, id)
		read := s.mapReader(&info)
		if read == nil {
			continue
		}
		if m, err := ebpf.NewMapFromID(ebpf.MapID(id)); err == nil {
			read(m)
			m.Close()
		}
	}
}

// mapReader returns nil for a map that can hold none of the scan's programs.
func (s *scan) mapReader(info *bpfinfo.MapInfo) func(*ebpf.Map) {
	switch ebpf.MapType(info.Type) {
	case ebpf.ProgramArray:
		return func(m *ebpf.Map) { s.readSlots(m, info, "tail_call", 0) }
	case ebpf.DevMap, ebpf.DevMapHash:
		if s.wants(ebpf.XDP) {
			return func(m *ebpf.Map) { s.readSlots(m, info, "xdp_devmap", 4) }
		}
	case ebpf.CPUMap:
		if s.wants(ebpf.XDP) {
			return func(m *ebpf.Map) { s.readSlots(m, info, "xdp_cpumap", 4) }
		}
	case ebpf.SockMap, ebpf.SockHash:
		if hooks := s.wanted(socketMapHooks); hooks != nil {
			return func(m *ebpf.Map) { s.members[info.ID] = s.query(hooks, m.FD(), uint64(info.ID), mapName(info)) }
		}
	case ebpf.StructOpsMap:
		if s.wants(ebpf.StructOps) {
			return func(m *ebpf.Map) { s.readStructOps(m, info) }
		}
	}
	return nil
}

// mapName is the kernel's, of at most 15 characters: these kinds of map have no BTF to complete it from.
func mapName(info *bpfinfo.MapInfo) string {
	return cmp.Or(wire.Text(info.Name[:]), fmt.Sprintf("map %d", info.ID))
}

func (s *scan) addMember(mapID, program uint32, hook, target string) {
	if s.table[program] != nil {
		s.members[mapID] = append(s.members[mapID], program)
		s.attach(program, annex.Attachment{Hook: hook, Target: target})
	}
}

// readSlots reads a map whose values have a program's ID at an offset.
func (s *scan) readSlots(m *ebpf.Map, info *bpfinfo.MapInfo, hook string, idAt uint32) {
	if info.ValueSize < idAt+4 {
		return
	}
	name := mapName(info)
	var key uint32
	value := make([]byte, info.ValueSize)
	for entries := m.Iterate(); s.ctx.Err() == nil && entries.Next(&key, value); {
		s.addMember(info.ID, binary.NativeEndian.Uint32(value[idAt:]), hook, fmt.Sprintf("%s[%d]", name, key))
	}
}

// readStructOps reads the kernel's struct back. In it, program IDs stand in for function pointers.
func (s *scan) readStructOps(m *ebpf.Map, info *bpfinfo.MapInfo) {
	wrapper, ok := s.names.typeIn(info.VmlinuxBTFID, info.VmlinuxValueType).(*btf.Struct)
	value := make([]byte, info.ValueSize)
	if !ok || len(wrapper.Members) == 0 || m.Lookup(uint32(0), value) != nil {
		return
	}
	data := wrapper.Members[len(wrapper.Members)-1]
	operations, ok := btf.As[*btf.Struct](data.Type)
	if !ok {
		return
	}
	for _, member := range operations.Members {
		pointer, ok := btf.As[*btf.Pointer](member.Type)
		at := int((data.Offset + member.Offset).Bytes())
		if !ok || at+8 > len(value) {
			continue
		}
		if _, ok := btf.As[*btf.FuncProto](pointer.Target); ok {
			s.addMember(info.ID, uint32(binary.NativeEndian.Uint64(value[at:])), "struct_ops", operations.Name+"."+member.Name)
		}
	}
}

package bpfprog

import (
	"encoding/binary"
	"fmt"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/wire"
)

// perf keeps programs and BTF in two header features. Each is a 32-bit count and then that many entries.

// ParsePerfPrograms decodes the BPF_PROG_INFO feature. After damage it returns the programs before it too.
func ParsePerfPrograms(feature []byte, bigEndian bool) ([]*annex.Program, error) {
	r := wire.NewReader(feature, bigEndian)
	var programs []*annex.Program
	for range r.Count(uint64(r.U32()), 16) {
		infoSize := r.U32()
		dataSize := r.U32()
		present := r.U64()
		padded := make([]byte, binary.Size(Info{}))
		copy(padded, r.Bytes(uint64(infoSize)))
		data := r.Bytes(uint64(dataSize))
		var info Info
		if _, err := binary.Decode(padded, byteOrder(bigEndian), &info); err != nil || r.Err() != nil {
			break
		}
		var arrays [InfoArrays][]byte
		total := uint64(0)
		for i, array := range info.Arrays() {
			if present&(1<<i) == 0 || array.Size == 0 {
				continue
			}
			contents := wire.NewReader(data, bigEndian)
			contents.Bytes(*array.At)
			total += array.Size
			arrays[i] = contents.Bytes(array.Size)
			if contents.Err() != nil || total > uint64(len(data)) {
				return programs, fmt.Errorf("BPF program %d: %w", info.ID, wire.ErrShort)
			}
		}
		programs = append(programs, info.Program(arrays, bigEndian))
	}
	if r.Err() != nil {
		return programs, fmt.Errorf("list of BPF programs: %w", r.Err())
	}
	return programs, nil
}

// perfInfoSize ends with the tags. perf refuses an info longer than its own, and every perf that has the feature
// has these.
const perfInfoSize = 192

// AppendPerfProgram encodes one entry of the BPF_PROG_INFO feature, with the arrays that perf keeps.
func AppendPerfProgram(dst []byte, p *annex.Program) []byte {
	le := binary.LittleEndian
	info := Info{
		Type: p.Type, ID: p.ID, LoadTime: p.LoadTime, UID: p.UID, Ifindex: p.Ifindex, BTFID: p.BTFID,
		JITLen: uint32(len(p.JIT)), FuncAddrCount: uint32(len(p.FuncAddrs)), FuncSizeCount: uint32(len(p.FuncSizes)),
		FuncInfoSize: p.FuncInfoSize, FuncInfoCount: uint32(len(p.FuncInfo)) / max(p.FuncInfoSize, 1),
		LineInfoSize: p.LineInfoSize, LineInfoCount: uint32(len(p.LineInfo)) / max(p.LineInfoSize, 1),
		LineAddrSize: 8, LineAddrCount: uint32(len(p.LineAddrs)), FuncTagCount: uint32(len(p.FuncTags) / tagSize),
	}
	copy(info.Tag[:], p.Tag)
	copy(info.Name[:len(info.Name)-1], p.Name)
	if p.GPLCompatible {
		info.Flags = gplFlag(false)
	}
	contents := [InfoArrays][]byte{
		arrayJIT: p.JIT, arrayFuncInfo: p.FuncInfo, arrayLineInfo: p.LineInfo, arrayFuncTags: p.FuncTags,
		arrayFuncAddrs: encode(p.FuncAddrs), arrayFuncSizes: encode(p.FuncSizes), arrayLineAddrs: encode(p.LineAddrs),
	}
	var data []byte
	var present uint64
	for i, array := range info.Arrays() {
		if i != arrayTranslated && i != arrayMapIDs {
			present |= 1 << i
			*array.At = uint64(len(data))
			data = append(append(data, contents[i][:array.Size]...), make([]byte, -array.Size&7)...)
		}
	}
	dst = le.AppendUint64(le.AppendUint32(le.AppendUint32(dst, perfInfoSize), uint32(len(data))), present)
	return append(append(dst, encode(info)[:perfInfoSize]...), data...)
}

func encode[T Info | []uint32 | []uint64](value T) []byte {
	// Append fails only on types without a fixed size.
	encoded, _ := binary.Append(nil, binary.LittleEndian, value)
	return encoded
}

// ParsePerfBTF decodes the BPF_BTF feature. After damage it returns the objects before it too.
func ParsePerfBTF(feature []byte, bigEndian bool) ([]*annex.BTF, error) {
	r := wire.NewReader(feature, bigEndian)
	var objects []*annex.BTF
	for range r.Count(uint64(r.U32()), 8) {
		object := &annex.BTF{ID: r.U32(), Data: r.Bytes(uint64(r.U32()))}
		if r.Err() != nil {
			break
		}
		objects = append(objects, object)
	}
	if r.Err() != nil {
		return objects, fmt.Errorf("list of BTF objects: %w", r.Err())
	}
	return objects, nil
}

// AppendPerfBTF encodes one entry of the BPF_BTF feature.
func AppendPerfBTF(dst []byte, object *annex.BTF) []byte {
	le := binary.LittleEndian
	return append(le.AppendUint32(le.AppendUint32(dst, object.ID), uint32(len(object.Data))), object.Data...)
}

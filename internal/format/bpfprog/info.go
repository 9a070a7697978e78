package bpfprog

import (
	"encoding/binary"
	"slices"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/wire"
)

// Info is struct bpf_prog_info as of Linux 5.18, field for field, so that it can be
// handed to the kernel. The uint64 array fields are pointers there and offsets in perf.data.
type Info struct {
	Type, ID              uint32
	Tag                   [tagSize]byte
	JITLen, TranslatedLen uint32
	JIT, Translated       uint64
	LoadTime              uint64
	UID, MapIDCount       uint32
	MapIDs                uint64
	Name                  [16]byte
	Ifindex, Flags        uint32
	NetnsDev, NetnsInode  uint64
	FuncAddrCount         uint32
	FuncSizeCount         uint32
	FuncAddrs, FuncSizes  uint64
	BTFID, FuncInfoSize   uint32
	FuncInfo              uint64
	FuncInfoCount         uint32
	LineInfoCount         uint32
	LineInfo, LineAddrs   uint64
	LineAddrCount         uint32
	LineInfoSize          uint32
	LineAddrSize          uint32
	FuncTagCount          uint32
	FuncTags              uint64
	RunTime, RunCount     uint64
	RecursionMisses       uint64
	VerifiedInsns         uint32
	AttachBTFObjID        uint32
	AttachBTFID, _        uint32
}

// InfoArray is where one of Info's arrays is, and how many bytes it has.
type InfoArray struct {
	At   *uint64
	Size uint64
}

// The arrays, in the order of perf's bit mask.
const (
	arrayJIT = iota
	arrayTranslated
	arrayMapIDs
	arrayFuncAddrs
	arrayFuncSizes
	arrayFuncInfo
	arrayLineInfo
	arrayLineAddrs
	arrayFuncTags
	// InfoArrays is their number.
	InfoArrays
)

// Arrays lists the arrays that the counts describe.
func (i *Info) Arrays() [InfoArrays]InfoArray {
	size := func(count, each uint32) uint64 { return uint64(count) * uint64(each) }
	return [...]InfoArray{
		arrayJIT:        {&i.JIT, size(i.JITLen, 1)},
		arrayTranslated: {&i.Translated, size(i.TranslatedLen, 1)},
		arrayMapIDs:     {&i.MapIDs, size(i.MapIDCount, 4)},
		arrayFuncAddrs:  {&i.FuncAddrs, size(i.FuncAddrCount, 8)},
		arrayFuncSizes:  {&i.FuncSizes, size(i.FuncSizeCount, 4)},
		arrayFuncInfo:   {&i.FuncInfo, size(i.FuncInfoCount, i.FuncInfoSize)},
		arrayLineInfo:   {&i.LineInfo, size(i.LineInfoCount, i.LineInfoSize)},
		arrayLineAddrs:  {&i.LineAddrs, size(i.LineAddrCount, 8)},
		arrayFuncTags:   {&i.FuncTags, size(i.FuncTagCount, tagSize)},
	}
}

// Program joins the info with the contents of its arrays, in the order of Arrays. It keeps those slices.
func (i *Info) Program(arrays [InfoArrays][]byte, bigEndian bool) *annex.Program {
	return &annex.Program{
		ID: i.ID, Type: i.Type, Name: wire.Text(i.Name[:]), Tag: slices.Clone(i.Tag[:]), LoadTime: i.LoadTime, UID: i.UID,
		GPLCompatible: i.Flags&gplFlag(bigEndian) != 0, Ifindex: i.Ifindex, BTFID: i.BTFID,
		AttachBTFObjID: i.AttachBTFObjID, AttachBTFID: i.AttachBTFID, VerifiedInsns: i.VerifiedInsns,
		FuncInfoSize: i.FuncInfoSize, LineInfoSize: i.LineInfoSize,
		JIT:        arrays[arrayJIT],
		Translated: arrays[arrayTranslated],
		MapIDs:     numbers(arrays[arrayMapIDs], bigEndian, (*wire.Reader).U32),
		FuncAddrs:  numbers(arrays[arrayFuncAddrs], bigEndian, (*wire.Reader).U64),
		FuncSizes:  numbers(arrays[arrayFuncSizes], bigEndian, (*wire.Reader).U32),
		FuncInfo:   arrays[arrayFuncInfo],
		LineInfo:   arrays[arrayLineInfo],
		LineAddrs:  numbers(arrays[arrayLineAddrs], bigEndian, (*wire.Reader).U64),
		FuncTags:   arrays[arrayFuncTags],
	}
}

func gplFlag(bigEndian bool) uint32 {
	if bigEndian {
		return 1 << 31
	}
	return 1
}

func numbers[N uint32 | uint64](data []byte, bigEndian bool, next func(*wire.Reader) N) []N {
	var list []N
	for r := wire.NewReader(data, bigEndian); r.Len() > 0; {
		list = append(list, next(&r))
	}
	return list
}

func byteOrder(bigEndian bool) binary.ByteOrder {
	if bigEndian {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

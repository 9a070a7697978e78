// Package perfdata turns the bytes of perf.data files into values and back.
//
// The authorities are include/uapi/linux/perf_event.h for what the kernel writes and
// tools/perf/Documentation/perf.data-file-format.txt for the rest. Files of either
// byte order are read; what is written is little-endian.
package perfdata

import (
	"encoding/binary"
	"math/bits"

	"hotbee/internal/format/wire"
)

var le = binary.LittleEndian

// Attr is struct perf_event_attr.
type Attr struct {
	Type             uint32 // one of the PMU constants, or a number from sysfs
	Config           uint64
	SamplePeriod     uint64 // a frequency in Hz under FlagFreq
	SampleType       SampleType
	ReadFormat       ReadFormat
	Flags            AttrFlags
	Wakeup           uint32 // events, or bytes under FlagWatermark
	BreakpointType   uint32
	Config1          uint64
	Config2          uint64
	BranchSampleType uint64
	RegsUser         uint64
	StackUser        uint32
	ClockID          int32
	RegsIntr         uint64
	AuxWatermark     uint32
	MaxStack         uint16
	AuxSampleSize    uint32
	AuxAction        uint32
	SigData          uint64
	Config3          uint64
}

// The PMUs that every kernel numbers alike.
const (
	PMUHardware = iota
	PMUSoftware
	PMUTracepoint
	PMUCache
	PMURaw
	PMUBreakpoint
)

// The configs of PMUSoftware that hotbee treats specially.
const (
	SoftwareCPUClock  = 0
	SoftwareTaskClock = 1
	SoftwareDummy     = 9
	SoftwareBPFOutput = 10
)

// SampleType says which fields a sample has.
type SampleType uint64

// The PERF_SAMPLE_* bits.
const (
	SampleIP SampleType = 1 << iota
	SampleTID
	SampleTime
	SampleAddr
	SampleRead
	SampleCallchain
	SampleID
	SampleCPU
	SamplePeriod
	SampleStreamID
	SampleRaw
	SampleBranchStack
	SampleRegsUser
	SampleStackUser
	SampleWeight
	SampleDataSrc
	SampleIdentifier
	SampleTransaction
	SampleRegsIntr
	SamplePhysAddr
	SampleAux
	SampleCgroup
	SampleDataPageSize
	SampleCodePageSize
	SampleWeightStruct
)

// ReadFormat says which fields a counter reading has.
type ReadFormat uint64

// The PERF_FORMAT_* bits.
const (
	ReadTimeEnabled ReadFormat = 1 << iota
	ReadTimeRunning
	ReadID
	ReadGroup
	ReadLost
)

// AttrFlags is the bit field of perf_event_attr.
type AttrFlags uint64

// The flags, named as in the kernel.
const (
	FlagDisabled AttrFlags = 1 << iota
	FlagInherit
	FlagPinned
	FlagExclusive
	FlagExcludeUser
	FlagExcludeKernel
	FlagExcludeHV
	FlagExcludeIdle
	FlagMmap
	FlagComm
	FlagFreq
	FlagInheritStat
	FlagEnableOnExec
	FlagTask
	FlagWatermark
	flagPreciseLow
	flagPreciseHigh
	FlagMmapData
	FlagSampleIDAll
	FlagExcludeHost
	FlagExcludeGuest
	FlagExcludeCallchainKernel
	FlagExcludeCallchainUser
	FlagMmap2
	FlagCommExec
	FlagUseClockID
	FlagContextSwitch
	FlagWriteBackward
	FlagNamespaces
	FlagKsymbol
	FlagBPFEvent
	FlagAuxOutput
	FlagCgroup
	FlagTextPoke
	FlagBuildID
	FlagInheritThread
	FlagRemoveOnExec
	FlagSigtrap
	FlagDeferCallchain
)

// The bits of BranchSampleType that change a sample's layout or meaning.
const (
	BranchCallStack = 1 << 11
	BranchHWIndex   = 1 << 17
	BranchCounters  = 1 << 19
)

// Has reports whether any of the flags is set.
func (a *Attr) Has(flags AttrFlags) bool { return a.Flags&flags != 0 }

// Precise is precise_ip, from 0 to 3.
func (a *Attr) Precise() int { return int(a.Flags/flagPreciseLow) & 3 }

// SetPrecise sets precise_ip.
func (a *Attr) SetPrecise(level int) {
	a.Flags = a.Flags&^(flagPreciseLow|flagPreciseHigh) | AttrFlags(level&3)*flagPreciseLow
}

// IsDummy reports whether the event only carries side-band records and never samples.
func (a *Attr) IsDummy() bool { return a.Type == PMUSoftware && a.Config == SoftwareDummy }

// IsClock reports whether a timer drives the event. Its periods are then nanoseconds.
func (a *Attr) IsClock() bool { return a.Type == PMUSoftware && a.Config <= SoftwareTaskClock }

// attrSizes are the sizes that perf_event_attr has had.
var attrSizes = []int{64, 72, 80, 96, 104, 112, 120, 128, 136}

const fullAttrSize = 136

// Size is the shortest of the kernel's sizes that holds every set field.
// Older kernels and older perfs refuse longer ones.
func (a *Attr) Size() int {
	full := a.Append(nil, fullAttrSize)
	used := len(full)
	for used > 0 && full[used-1] == 0 {
		used--
	}
	for _, size := range attrSizes {
		if size >= used {
			return size
		}
	}
	return fullAttrSize
}

// Append encodes the attr in size bytes, which must be at least Size.
func (a *Attr) Append(dst []byte, size int) []byte {
	b := make([]byte, 0, max(size, fullAttrSize))
	b = appendU32s(b, a.Type, uint32(size))
	b = appendU64s(b, a.Config, a.SamplePeriod, uint64(a.SampleType), uint64(a.ReadFormat), uint64(a.Flags))
	b = appendU32s(b, a.Wakeup, a.BreakpointType)
	b = appendU64s(b, a.Config1, a.Config2, a.BranchSampleType, a.RegsUser)
	b = appendU32s(b, a.StackUser, uint32(a.ClockID))
	b = appendU64s(b, a.RegsIntr)
	b = appendU32s(b, a.AuxWatermark, uint32(a.MaxStack), a.AuxSampleSize, a.AuxAction)
	b = appendU64s(b, a.SigData, a.Config3)
	return append(dst, b[:size]...)
}

// parseAttr reads an attr of any age. It also reports whether fields newer than Attr's are set.
func parseAttr(data []byte, bigEndian bool) (attr Attr, hasNewer bool) {
	var full [fullAttrSize]byte
	for _, b := range data[copy(full[:], data):] {
		hasNewer = hasNewer || b != 0
	}
	r := wire.NewReader(full[:], bigEndian)
	attr.Type = r.U32()
	r.U32()
	attr.Config = r.U64()
	attr.SamplePeriod = r.U64()
	attr.SampleType = SampleType(r.U64())
	attr.ReadFormat = ReadFormat(r.U64())
	attr.Flags = AttrFlags(r.U64())
	if bigEndian {
		// There a C bit field fills from the top bit down, while a field's own bits keep their order.
		attr.Flags = AttrFlags(bits.Reverse64(uint64(attr.Flags)))
		attr.SetPrecise(attr.Precise()>>1 | attr.Precise()&1<<1)
	}
	attr.Wakeup = r.U32()
	attr.BreakpointType = r.U32()
	attr.Config1 = r.U64()
	attr.Config2 = r.U64()
	attr.BranchSampleType = r.U64()
	attr.RegsUser = r.U64()
	attr.StackUser = r.U32()
	attr.ClockID = int32(r.U32())
	attr.RegsIntr = r.U64()
	attr.AuxWatermark = r.U32()
	attr.MaxStack = r.U16()
	r.U16()
	attr.AuxSampleSize, attr.AuxAction = r.U32(), r.U32()
	attr.SigData, attr.Config3 = r.U64(), r.U64()
	return attr, hasNewer
}

func appendU32s(dst []byte, numbers ...uint32) []byte {
	for _, n := range numbers {
		dst = le.AppendUint32(dst, n)
	}
	return dst
}

func appendU64s(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = le.AppendUint64(dst, n)
	}
	return dst
}

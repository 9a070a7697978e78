package perfdata

import (
	"errors"
	"fmt"

	"hotbee/internal/format/wire"
)

// TraceKind is the hardware that filled a recording's AUX rings.
type TraceKind uint32

// The kinds that hotbee decodes.
const (
	TraceIntelPT   TraceKind = 1
	TraceCoreSight TraceKind = 3
)

func (k TraceKind) String() string {
	names := []string{1: "Intel PT", "Intel BTS", "CoreSight", "Arm SPE", "s390 CPU-M", "HiSilicon PTT", "PowerPC VPA DTL"}
	if k == 0 || uint64(k) >= uint64(len(names)) {
		return fmt.Sprintf("type %d", uint32(k))
	}
	return names[k]
}

// AuxtraceInfo describes the trace hardware. It comes before any AUXTRACE record.
// The field of its Kind is set, if hotbee knows that kind.
type AuxtraceInfo struct {
	Kind      TraceKind
	IntelPT   *IntelPTInfo
	CoreSight *CoreSightInfo
}

// IntelPTInfo is what decoding Intel PT needs. The fields named Bit and Bits are masks of the event's config.
type IntelPTInfo struct {
	PMUType uint32
	// Clock has no Cycles, Mask or Short here.
	Clock                TimeConv
	TSCBit, NoRetCompBit uint64
	// Switches says how context switches were recorded: 0 not, 1 by tracepoint, 2 by SWITCH, 3 by SWITCH_CPU_WIDE records.
	Switches         uint64
	Snapshot, PerCPU bool
	MTCBit           uint64
	MTCPeriodBits    uint64
	// The time stamp counter ticks TSCRatioN/TSCRatioD times for each tick of the crystal clock: CPUID leaf 0x15.
	TSCRatioN, TSCRatioD uint64
	CYCBit               uint64
	MaxNonTurboRatio     uint64
	// Filter is the address filter as the kernel took it.
	Filter     string
	EventTrace bool
}

// CoreSightInfo is what decoding CoreSight needs.
type CoreSightInfo struct {
	// Version is 1, or 2 where AUX_OUTPUT_HW_ID records give the trace IDs. The oldest files have 0.
	Version  uint64
	PMUType  uint32
	Snapshot bool
	Units    []TraceUnit
}

// TraceUnitKind is the architecture of a CPU's trace unit, as the magic number that perf gives it.
type TraceUnitKind uint64

// The architectures.
const (
	UnitETMv3 TraceUnitKind = 0x3030303030303030
	UnitETMv4 TraceUnitKind = 0x4040404040404040
	UnitETE   TraceUnitKind = 0x5050505050505050
)

// TraceUnit has the registers of one CPU's trace unit, without the TRC that starts their names.
// Of an ETMv3, only Config and TraceID mean anything.
type TraceUnit struct {
	Kind                   TraceUnitKind
	CPU                    int32
	Config, TraceID        uint64
	IDR0, IDR1, IDR2, IDR8 uint64
	AuthStatus             uint64
	DevArch                uint64 // only of an ETE
	// TimestampSource is sysfs's ts_source: 1 for the virtual counter, which TIME_CONV converts, and all ones if unknown.
	TimestampSource uint64
}

// registers lists the unit's values in the order of the record.
func (u *TraceUnit) registers() []*uint64 {
	all := []*uint64{&u.Config, &u.TraceID, &u.IDR0, &u.IDR1, &u.IDR2, &u.IDR8, &u.AuthStatus}
	switch u.Kind {
	case UnitETMv3:
		return all[:4]
	case UnitETE:
		all = append(all, &u.DevArch)
	}
	return append(all, &u.TimestampSource)
}

// AuxtraceInfo decodes an AUXTRACE_INFO record.
func (d *Decoder) AuxtraceInfo(record Record) (AuxtraceInfo, error) {
	r := d.reader(record.Body)
	info := AuxtraceInfo{Kind: TraceKind(r.U32())}
	r.U32()
	var err error
	switch info.Kind {
	case TraceIntelPT:
		info.IntelPT = readIntelPTInfo(&r)
	case TraceCoreSight:
		info.CoreSight, err = readCoreSightInfo(&r)
	}
	return info, malformed(record, errors.Join(r.Err(), err))
}

func readIntelPTInfo(r *wire.Reader) *IntelPTInfo {
	pt := &IntelPTInfo{
		PMUType: uint32(r.U64()), Clock: TimeConv{Shift: r.U64(), Mult: r.U64(), Zero: r.U64(), HasZero: r.U64() != 0},
		TSCBit: r.U64(), NoRetCompBit: r.U64(), Switches: r.U64(), Snapshot: r.U64() != 0, PerCPU: r.U64() != 0,
	}
	// Each release of perf added some.
	var filterLength uint64
	for _, field := range []*uint64{
		&pt.MTCBit, &pt.MTCPeriodBits, &pt.TSCRatioN, &pt.TSCRatioD, &pt.CYCBit, &pt.MaxNonTurboRatio, &filterLength,
	} {
		if r.Len() >= 8 {
			*field = r.U64()
		}
	}
	if filterLength > 0 {
		pt.Filter = wire.Text(r.Bytes(min(filterLength, MaxRecordSize)&^7 + 8))
	}
	pt.EventTrace = r.Len() >= 8 && r.U64() != 0
	return pt
}

func readCoreSightInfo(r *wire.Reader) (*CoreSightInfo, error) {
	cs := &CoreSightInfo{Version: r.U64()}
	typeAndCount := r.U64()
	cs.PMUType, cs.Snapshot = uint32(typeAndCount>>32), r.U64() != 0
	for range r.Count(uint64(uint32(typeAndCount)), 16) {
		unit := TraceUnit{Kind: TraceUnitKind(r.U64()), CPU: int32(r.U64()), TimestampSource: ^uint64(0)}
		if unit.Kind != UnitETMv3 && unit.Kind != UnitETMv4 && unit.Kind != UnitETE && r.Err() == nil {
			return cs, fmt.Errorf("%#x is no kind of trace unit", uint64(unit.Kind))
		}
		registers := unit.registers()
		count := uint64(min(len(registers), 7))
		if cs.Version > 0 {
			count = r.U64()
		}
		values := r.U64s(nil, count)
		for i := range min(len(values), len(registers)) {
			*registers[i] = values[i]
		}
		cs.Units = append(cs.Units, unit)
	}
	return cs, nil
}

// Append encodes an AUXTRACE_INFO record.
func (pt *IntelPTInfo) Append(dst []byte) []byte {
	return appendRecord(dst, RecordAuxtraceInfo, 0, func(b []byte) []byte {
		b = appendU64s(b, uint64(TraceIntelPT), uint64(pt.PMUType))
		b = appendU64s(b, pt.Clock.Shift, pt.Clock.Mult, pt.Clock.Zero, oneIf(pt.Clock.HasZero))
		b = appendU64s(b, pt.TSCBit, pt.NoRetCompBit, pt.Switches, oneIf(pt.Snapshot), oneIf(pt.PerCPU))
		b = appendU64s(b, pt.MTCBit, pt.MTCPeriodBits, pt.TSCRatioN, pt.TSCRatioD, pt.CYCBit, pt.MaxNonTurboRatio)
		b = appendU64s(b, uint64(len(pt.Filter)))
		if pt.Filter != "" {
			b = appendText(b, pt.Filter, 8)
		}
		return appendU64s(b, oneIf(pt.EventTrace))
	})
}

// Append encodes an AUXTRACE_INFO record, whose Version must not be 0.
func (cs *CoreSightInfo) Append(dst []byte) []byte {
	return appendRecord(dst, RecordAuxtraceInfo, 0, func(b []byte) []byte {
		typeAndCount := uint64(cs.PMUType)<<32 | uint64(len(cs.Units))
		b = appendU64s(b, uint64(TraceCoreSight), cs.Version, typeAndCount, oneIf(cs.Snapshot))
		for _, unit := range cs.Units {
			registers := unit.registers()
			b = appendU64s(b, uint64(unit.Kind), uint64(unit.CPU), uint64(len(registers)))
			for _, register := range registers {
				b = appendU64s(b, *register)
			}
		}
		return b
	})
}

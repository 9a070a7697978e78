package perfdata

import (
	"iter"
	"math/bits"
	"strconv"
)

// RecordType is the first field of every record.
type RecordType uint32

// The records that the kernel writes.
const (
	RecordMmap RecordType = iota + 1
	RecordLost
	RecordComm
	RecordExit
	RecordThrottle
	RecordUnthrottle
	RecordFork
	RecordRead
	RecordSample
	RecordMmap2
	RecordAux
	RecordItraceStart
	RecordLostSamples
	RecordSwitch
	RecordSwitchCPUWide
	RecordNamespaces
	RecordKsymbol
	RecordBPFEvent
	RecordCgroup
	RecordTextPoke
	RecordAuxOutputHWID
	RecordCallchainDeferred
)

// The records that a recorder adds. They have no sample ID.
const (
	RecordAttr      RecordType = iota + 64
	RecordEventType            // retired by perf, and the carrier of hotbee's annexes
	RecordTracingData
	RecordBuildID
	RecordFinishedRound
	RecordIDIndex
	RecordAuxtraceInfo
	RecordAuxtrace
	RecordAuxtraceError
	RecordThreadMap
	RecordCPUMap
	RecordStatConfig
	RecordStat
	RecordStatRound
	RecordEventUpdate
	RecordTimeConv
	RecordFeature
	RecordCompressed
	RecordFinishedInit
	RecordCompressed2
	RecordBPFMetadata
)

var recordNames = [...]string{
	RecordMmap: "MMAP", "LOST", "COMM", "EXIT", "THROTTLE", "UNTHROTTLE", "FORK", "READ", "SAMPLE", "MMAP2",
	"AUX", "ITRACE_START", "LOST_SAMPLES", "SWITCH", "SWITCH_CPU_WIDE", "NAMESPACES", "KSYMBOL", "BPF_EVENT",
	"CGROUP", "TEXT_POKE", "AUX_OUTPUT_HW_ID", "CALLCHAIN_DEFERRED",
	RecordAttr: "ATTR", "EVENT_TYPE", "TRACING_DATA", "BUILD_ID", "FINISHED_ROUND", "ID_INDEX", "AUXTRACE_INFO",
	"AUXTRACE", "AUXTRACE_ERROR", "THREAD_MAP", "CPU_MAP", "STAT_CONFIG", "STAT", "STAT_ROUND", "EVENT_UPDATE",
	"TIME_CONV", "FEATURE", "COMPRESSED", "FINISHED_INIT", "COMPRESSED2", "BPF_METADATA",
}

// Known reports whether this version knows the type.
func (t RecordType) Known() bool { return uint64(t) < uint64(len(recordNames)) && recordNames[t] != "" }

// String is perf's name for the type.
func (t RecordType) String() string {
	if t.Known() {
		return recordNames[t]
	}
	return "UNKNOWN_" + strconv.FormatUint(uint64(t), 10)
}

// Misc is the flag field of a record's header. What the high bits mean depends on the type.
type Misc uint16

// The processor modes, which Mode extracts, and the flags.
const (
	ModeKernel      Misc = 1
	ModeUser        Misc = 2
	ModeHypervisor  Misc = 3
	ModeGuestKernel Misc = 4
	ModeGuestUser   Misc = 5

	MiscMmapData      Misc = 1 << 13
	MiscCommExec      Misc = 1 << 13
	MiscForkExec      Misc = 1 << 13 // a fork made up from /proc, whose mappings follow
	MiscSwitchOut     Misc = 1 << 13
	MiscExactIP       Misc = 1 << 14
	MiscSwitchPreempt Misc = 1 << 14
	MiscMmapBuildID   Misc = 1 << 14
	MiscBuildIDSize   Misc = 1 << 15
	MiscLostToFilter  Misc = 1 << 15 // LOST_SAMPLES that a filter dropped on purpose
)

// Mode is the processor mode.
func (m Misc) Mode() Misc { return m & 7 }

// The bounds of a record's size, header included.
const (
	HeaderSize    = 8
	MaxRecordSize = 1<<16 - 1
)

// Record is one record, still encoded. Body aliases the block that holds it.
type Record struct {
	Type RecordType
	Misc Misc
	Body []byte
}

// Append encodes the record as it is.
func (r Record) Append(dst []byte) []byte {
	return append(appendHeader(dst, r.Type, r.Misc, HeaderSize+len(r.Body)), r.Body...)
}

// Records walks whole little-endian records, as a ring buffer or an Append method
// gives them, with the offset of each. It stops at one that does not fit.
func Records(data []byte) iter.Seq2[int, Record] { return records(data, false) }

func records(data []byte, bigEndian bool) iter.Seq2[int, Record] {
	return func(yield func(int, Record) bool) {
		for at := 0; len(data)-at >= HeaderSize; {
			kind, misc, size := parseHeader(data[at:], bigEndian)
			if size < HeaderSize || size > len(data)-at {
				return
			}
			if !yield(at, Record{kind, misc, data[at+HeaderSize : at+size : at+size]}) {
				return
			}
			at += size
		}
	}
}

func parseHeader(data []byte, bigEndian bool) (RecordType, Misc, int) {
	word := le.Uint64(data)
	if bigEndian {
		word = bits.ReverseBytes64(word)
		return RecordType(word >> 32), Misc(word >> 16), int(uint16(word))
	}
	return RecordType(word), Misc(word >> 32), int(word >> 48)
}

func appendHeader(dst []byte, kind RecordType, misc Misc, size int) []byte {
	return le.AppendUint64(dst, uint64(kind)|uint64(misc)<<32|uint64(uint16(size))<<48)
}

// appendRecord wraps what body appends in a header.
func appendRecord(dst []byte, kind RecordType, misc Misc, body func([]byte) []byte) []byte {
	start := len(dst)
	dst = body(appendHeader(dst, kind, misc, 0))
	le.PutUint16(dst[start+6:], uint16(len(dst)-start))
	return dst
}

// appendText adds a string, at least one NUL, and more up to a multiple of align bytes.
func appendText(dst []byte, text string, align int) []byte {
	return append(append(dst, text...), make([]byte, align-len(text)%align)...)
}

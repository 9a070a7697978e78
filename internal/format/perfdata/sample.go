package perfdata

import (
	"encoding/binary"
	"math/bits"

	"hotbee/internal/format/wire"
)

// Sample is a SAMPLE record. Decoding into it again reuses its slices, and its byte
// slices alias the record: copy what must last.
type Sample struct {
	Origin
	Misc         Misc
	IP           uint64
	Addr         uint64
	Period       uint64 // the attr's own, where samples carry none
	TimeEnabled  uint64
	TimeRunning  uint64
	Counters     []Counter
	Callchain    []uint64 // innermost first, with Context markers
	Raw          []byte
	Branches     []Branch // newest first
	BranchIndex  uint64
	UserRegs     Regs
	UserStack    []byte
	Weight       uint64
	DataSrc      uint64
	Transaction  uint64
	IntrRegs     Regs
	PhysAddr     uint64
	Cgroup       uint64
	DataPageSize uint64
	CodePageSize uint64
	Aux          []byte
}

// Counter is the running total of one event at the time of a sample.
type Counter struct{ Value, ID, Lost uint64 }

// Branch is one entry of a branch stack. Flags is struct perf_branch_entry's bit field.
type Branch struct{ From, To, Flags uint64 }

// Regs are the registers that an attr's mask selects, lowest bit first. ABI is 0 if there are none.
type Regs struct {
	ABI    uint64
	Values []uint64
}

// The markers in a callchain that say whose addresses follow.
const (
	ContextHypervisor   = 1<<64 - 32
	ContextKernel       = 1<<64 - 128
	ContextUser         = 1<<64 - 512
	ContextUserDeferred = 1<<64 - 640 // a cookie follows, which a CALLCHAIN_DEFERRED record repeats
	ContextGuest        = 1<<64 - 2048
	ContextGuestKernel  = 1<<64 - 2176
	ContextGuestUser    = 1<<64 - 2560
	ContextMax          = 1<<64 - 4095 // every entry from here up is a marker
)

// headFields are those of a fixed size, with which a sample starts.
const headFields = originFields | SampleIP | SampleAddr | SamplePeriod

// sampleHead decodes the headFields, and returns the rest. It runs for every sample, so it checks one length for all.
func (d *Decoder) sampleHead(record *Record, s *Sample) (rest []byte, err error) {
	event, err := d.sampleEvent(record.Body)
	if err != nil {
		return nil, malformed(*record, err)
	}
	attr := &d.Events[event].Attr
	fields := attr.SampleType
	rest = record.Body
	if len(rest) < 8*words(fields&headFields) {
		return nil, malformed(*record, wire.ErrShort)
	}
	at := 0
	word := func(field SampleType, otherwise uint64) uint64 {
		if fields&field == 0 {
			return otherwise
		}
		at += 8
		if d.BigEndian {
			return binary.BigEndian.Uint64(rest[at-8:])
		}
		return le.Uint64(rest[at-8:])
	}
	const unknown = 1<<64 - 1
	s.Event = event
	s.Misc = record.Misc
	s.ID = word(SampleIdentifier, 0)
	s.IP = word(SampleIP, 0)
	s.Pid, s.Tid = d.halves(word(SampleTID, unknown))
	s.Time = word(SampleTime, 0)
	s.Addr = word(SampleAddr, 0)
	s.ID = word(SampleID, s.ID)
	s.StreamID = word(SampleStreamID, 0)
	s.CPU, _ = d.halves(word(SampleCPU, unknown))
	s.Period = word(SamplePeriod, attr.SamplePeriod)
	return rest[at:], nil
}

// halves takes apart two 32-bit fields that were read as one word.
func (d *Decoder) halves(word uint64) (first, second int32) {
	if d.BigEndian {
		return int32(word >> 32), int32(word)
	}
	return int32(word), int32(word >> 32)
}

// Sample decodes a SAMPLE record into s. Fields newer than this version, which come last, are left unread.
func (d *Decoder) Sample(record Record, s *Sample) error { return d.sample(&record, s, true) }

// SampleWithoutCallchain is Sample, but only checks the callchain's length.
func (d *Decoder) SampleWithoutCallchain(record Record, s *Sample) error {
	return d.sample(&record, s, false)
}

func (d *Decoder) sample(record *Record, s *Sample, withCallchain bool) error {
	rest, err := d.sampleHead(record, s)
	if err != nil {
		return err
	}
	r := d.reader(rest)
	attr := &d.Events[s.Event].Attr
	fields := attr.SampleType
	s.Counters = s.Counters[:0]
	s.Callchain = s.Callchain[:0]
	s.Branches = s.Branches[:0]
	s.Raw = nil
	s.UserStack = nil
	s.Aux = nil
	if fields&SampleRead != 0 {
		s.readCounters(&r, attr.ReadFormat)
	}
	if depth := optional(&r, fields&SampleCallchain); withCallchain {
		s.Callchain = r.U64s(s.Callchain, depth)
	} else {
		r.Bytes(8 * uint64(r.Count(depth, 8)))
	}
	if fields&SampleRaw != 0 {
		s.Raw = r.Bytes(uint64(r.U32()))
	}
	if fields&SampleBranchStack != 0 {
		s.readBranches(&r, attr.BranchSampleType, d.BigEndian)
	}
	s.UserRegs.read(&r, fields&SampleRegsUser, attr.RegsUser)
	if size := optional(&r, fields&SampleStackUser); size != 0 {
		dump := d.reader(r.Bytes(size))
		s.UserStack = dump.Bytes(r.U64())
		if dump.Err() != nil {
			return malformed(*record, dump.Err())
		}
	}
	s.Weight = optional(&r, fields&(SampleWeight|SampleWeightStruct))
	s.DataSrc = optional(&r, fields&SampleDataSrc)
	s.Transaction = optional(&r, fields&SampleTransaction)
	s.IntrRegs.read(&r, fields&SampleRegsIntr, attr.RegsIntr)
	s.PhysAddr = optional(&r, fields&SamplePhysAddr)
	s.Cgroup = optional(&r, fields&SampleCgroup)
	s.DataPageSize = optional(&r, fields&SampleDataPageSize)
	s.CodePageSize = optional(&r, fields&SampleCodePageSize)
	if fields&SampleAux != 0 {
		s.Aux = r.Bytes(r.U64())
	}
	if r.Err() != nil {
		return malformed(*record, r.Err())
	}
	return nil
}

func (s *Sample) readCounters(r *wire.Reader, format ReadFormat) {
	first := r.U64()
	s.TimeEnabled, s.TimeRunning = optional(r, format&ReadTimeEnabled), optional(r, format&ReadTimeRunning)
	if format&ReadGroup == 0 {
		s.Counters = append(s.Counters, Counter{first, optional(r, format&ReadID), optional(r, format&ReadLost)})
		return
	}
	for range r.Count(first, 8) {
		s.Counters = append(s.Counters, Counter{r.U64(), optional(r, format&ReadID), optional(r, format&ReadLost)})
	}
}

func (s *Sample) readBranches(r *wire.Reader, kind uint64, bigEndian bool) {
	count := r.U64()
	s.BranchIndex = optional(r, kind&BranchHWIndex)
	for range r.Count(count, 24) {
		branch := Branch{r.U64(), r.U64(), r.U64()}
		if bigEndian {
			branch.Flags = littleEndianBranchFlags(branch.Flags)
		}
		s.Branches = append(s.Branches, branch)
	}
	if kind&BranchCounters != 0 {
		r.Bytes(8 * uint64(len(s.Branches)))
	}
}

// littleEndianBranchFlags moves each field of the bit field from the top of the word to the bottom.
func littleEndianBranchFlags(flags uint64) (moved uint64) {
	at := 0
	for _, width := range [...]int{1, 1, 1, 1, 16, 4, 2, 4, 3} {
		moved |= flags << at >> (64 - width) << at
		at += width
	}
	return moved
}

func (regs *Regs) read(r *wire.Reader, present SampleType, mask uint64) {
	regs.Values = regs.Values[:0]
	regs.ABI = optional(r, present)
	if regs.ABI != 0 {
		regs.Values = r.U64s(regs.Values, uint64(bits.OnesCount64(mask)))
	}
}

// Append encodes the sample as an event with this attr would write it.
// Raw is padded, as the kernel pads it, to keep what follows aligned.
func (s *Sample) Append(dst []byte, attr *Attr) []byte {
	fields := attr.SampleType
	return appendRecord(dst, RecordSample, s.Misc, func(b []byte) []byte {
		b = appendIf(b, fields&SampleIdentifier, s.ID)
		b = appendIf(b, fields&SampleIP, s.IP)
		b = appendIf(b, fields&SampleTID, pair(s.Pid, s.Tid))
		b = appendIf(b, fields&SampleTime, s.Time)
		b = appendIf(b, fields&SampleAddr, s.Addr)
		b = appendIf(b, fields&SampleID, s.ID)
		b = appendIf(b, fields&SampleStreamID, s.StreamID)
		b = appendIf(b, fields&SampleCPU, pair(s.CPU, 0))
		b = appendIf(b, fields&SamplePeriod, s.Period)
		if fields&SampleRead != 0 {
			b = s.appendCounters(b, attr.ReadFormat)
		}
		if fields&SampleCallchain != 0 {
			b = appendU64s(appendU64s(b, uint64(len(s.Callchain))), s.Callchain...)
		}
		if fields&SampleRaw != 0 {
			padding := -(4 + len(s.Raw)) & 7
			b = append(append(appendU32s(b, uint32(len(s.Raw)+padding)), s.Raw...), make([]byte, padding)...)
		}
		if fields&SampleBranchStack != 0 {
			b = s.appendBranches(b, attr.BranchSampleType)
		}
		return s.appendTail(b, fields)
	})
}

func (s *Sample) appendCounters(b []byte, format ReadFormat) []byte {
	first := uint64(len(s.Counters))
	if format&ReadGroup == 0 {
		first = s.Counters[0].Value
	}
	b = appendIf(appendU64s(b, first), format&ReadTimeEnabled, s.TimeEnabled)
	b = appendIf(b, format&ReadTimeRunning, s.TimeRunning)
	for _, counter := range s.Counters {
		b = appendIf(b, format&ReadGroup, counter.Value)
		b = appendIf(appendIf(b, format&ReadID, counter.ID), format&ReadLost, counter.Lost)
	}
	return b
}

func (s *Sample) appendBranches(b []byte, kind uint64) []byte {
	b = appendIf(appendU64s(b, uint64(len(s.Branches))), kind&BranchHWIndex, s.BranchIndex)
	for _, branch := range s.Branches {
		b = appendU64s(b, branch.From, branch.To, branch.Flags)
	}
	for range s.Branches {
		b = appendIf(b, kind&BranchCounters, 0)
	}
	return b
}

func (s *Sample) appendTail(b []byte, fields SampleType) []byte {
	if fields&SampleRegsUser != 0 {
		b = appendU64s(appendU64s(b, s.UserRegs.ABI), s.UserRegs.Values...)
	}
	size := len(s.UserStack)
	if fields&SampleStackUser != 0 {
		b = append(append(appendU64s(b, uint64(size+-size&7)), s.UserStack...), make([]byte, -size&7)...)
		b = appendIf(b, uint64(size), uint64(size))
	}
	b = appendIf(b, fields&(SampleWeight|SampleWeightStruct), s.Weight)
	b = appendIf(b, fields&SampleDataSrc, s.DataSrc)
	b = appendIf(b, fields&SampleTransaction, s.Transaction)
	if fields&SampleRegsIntr != 0 {
		b = appendU64s(appendU64s(b, s.IntrRegs.ABI), s.IntrRegs.Values...)
	}
	b = appendIf(b, fields&SamplePhysAddr, s.PhysAddr)
	b = appendIf(b, fields&SampleCgroup, s.Cgroup)
	b = appendIf(b, fields&SampleDataPageSize, s.DataPageSize)
	b = appendIf(b, fields&SampleCodePageSize, s.CodePageSize)
	if fields&SampleAux != 0 {
		b = append(appendU64s(b, uint64(len(s.Aux))), s.Aux...)
	}
	return b
}

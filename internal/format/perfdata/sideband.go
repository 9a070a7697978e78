package perfdata

import (
	"slices"

	"hotbee/internal/format/wire"
)

// This file has the kernel records that describe what samples refer to. Decoded
// values own their memory. Append takes the attr that decides the origin's layout,
// which for a made-up record with the ID 0 is that of the file's first event.

// decode reads the fields that stand before a record's origin.
func decode[T any](d *Decoder, record Record, fields func(Origin, *wire.Reader) T) (T, error) {
	origin, r, err := d.split(record)
	value := fields(origin, &r)
	if err == nil {
		err = malformed(record, r.Err())
	}
	return value, err
}

// Mmap is an MMAP or MMAP2 record. The kernel and its modules have the pid -1.
type Mmap struct {
	Origin        Origin
	Misc          Misc
	Pid, Tid      int32
	Start, Length uint64
	FileOffset    uint64
	Major, Minor  uint32
	Inode         uint64
	Generation    uint64
	BuildID       []byte // in place of the four fields before it
	Prot, Flags   uint32
	Path          string
}

// DeletedSuffix ends the kernel's path for a file that has lost its name, in a mapping as in /proc.
const DeletedSuffix = " (deleted)"

// MaxBuildID is the room that a recording has for a build ID.
const MaxBuildID = 20

// Mmap decodes an MMAP or MMAP2 record.
func (d *Decoder) Mmap(record Record) (Mmap, error) {
	return decode(d, record, func(origin Origin, r *wire.Reader) Mmap {
		m := Mmap{Origin: origin, Misc: record.Misc, Pid: int32(r.U32()), Tid: int32(r.U32())}
		m.Start = r.U64()
		m.Length = r.U64()
		m.FileOffset = r.U64()
		if record.Type == RecordMmap2 {
			if record.Misc&MiscMmapBuildID == 0 {
				m.Major = r.U32()
				m.Minor = r.U32()
				m.Inode = r.U64()
				m.Generation = r.U64()
			} else if field := r.Bytes(4 + MaxBuildID); field != nil {
				m.BuildID = slices.Clone(field[4 : 4+min(field[0], MaxBuildID)])
			}
			m.Prot, m.Flags = r.U32(), r.U32()
		}
		m.Path = wire.Text(r.Rest())
		return m
	})
}

// Append encodes an MMAP2 record.
func (m *Mmap) Append(dst []byte, attr *Attr) []byte {
	misc := m.Misc &^ MiscMmapBuildID
	if len(m.BuildID) > 0 {
		misc |= MiscMmapBuildID
	}
	return appendRecord(dst, RecordMmap2, misc, func(b []byte) []byte {
		b = appendU64s(b, pair(m.Pid, m.Tid), m.Start, m.Length, m.FileOffset)
		if len(m.BuildID) > 0 {
			var field [4 + MaxBuildID]byte
			field[0] = byte(copy(field[4:], m.BuildID))
			b = append(b, field[:]...)
		} else {
			b = appendU64s(appendU32s(b, m.Major, m.Minor), m.Inode, m.Generation)
		}
		return m.Origin.append(appendText(appendU32s(b, m.Prot, m.Flags), m.Path, 8), attr)
	})
}

// Comm names a thread from its time on.
type Comm struct {
	Origin   Origin
	Pid, Tid int32
	Name     string
	Exec     bool
}

// Comm decodes a COMM record.
func (d *Decoder) Comm(record Record) (Comm, error) {
	return decode(d, record, func(origin Origin, r *wire.Reader) Comm {
		return Comm{origin, int32(r.U32()), int32(r.U32()), wire.Text(r.Rest()), record.Misc&MiscCommExec != 0}
	})
}

// Append encodes a COMM record.
func (c *Comm) Append(dst []byte, attr *Attr) []byte {
	var misc Misc
	if c.Exec {
		misc = MiscCommExec
	}
	return appendRecord(dst, RecordComm, misc, func(b []byte) []byte {
		return c.Origin.append(appendText(appendU64s(b, pair(c.Pid, c.Tid)), c.Name, 8), attr)
	})
}

// Task is a FORK or an EXIT record.
type Task struct {
	Origin         Origin
	Misc           Misc
	Exit           bool
	Pid, ParentPid int32
	Tid, ParentTid int32
	Time           uint64
}

// Task decodes a FORK or an EXIT record.
func (d *Decoder) Task(record Record) (Task, error) {
	return decode(d, record, func(origin Origin, r *wire.Reader) Task {
		return Task{origin, record.Misc, record.Type == RecordExit,
			int32(r.U32()), int32(r.U32()), int32(r.U32()), int32(r.U32()), r.U64()}
	})
}

// Append encodes a FORK or an EXIT record.
func (t *Task) Append(dst []byte, attr *Attr) []byte {
	kind := RecordFork
	if t.Exit {
		kind = RecordExit
	}
	return appendRecord(dst, kind, t.Misc, func(b []byte) []byte {
		return t.Origin.append(appendU64s(b, pair(t.Pid, t.ParentPid), pair(t.Tid, t.ParentTid), t.Time), attr)
	})
}

// Lost is a LOST record, which counts the records that did not fit in a ring,
// or a LOST_SAMPLES record, which counts samples and has no ID of its own.
type Lost struct {
	Origin      Origin
	SamplesOnly bool
	ID          uint64
	Count       uint64
}

// Lost decodes a LOST or a LOST_SAMPLES record.
func (d *Decoder) Lost(record Record) (Lost, error) {
	return decode(d, record, func(origin Origin, r *wire.Reader) Lost {
		if record.Type == RecordLostSamples {
			return Lost{origin, true, origin.ID, r.U64()}
		}
		return Lost{origin, false, r.U64(), r.U64()}
	})
}

// Append encodes a LOST or a LOST_SAMPLES record.
func (l *Lost) Append(dst []byte, attr *Attr) []byte {
	kind, fields := RecordLost, []uint64{l.ID, l.Count}
	if l.SamplesOnly {
		kind, fields = RecordLostSamples, fields[1:]
	}
	return appendRecord(dst, kind, 0, func(b []byte) []byte { return l.Origin.append(appendU64s(b, fields...), attr) })
}

// Ksymbol announces or withdraws code that the kernel made at run time.
type Ksymbol struct {
	Origin     Origin
	Addr       uint64
	Length     uint32
	Kind       uint16
	Unregister bool
	Name       string
}

// The kinds of Ksymbol.
const (
	KsymbolBPF       = 1
	KsymbolOutOfLine = 2 // ftrace trampolines and kprobe pages
)

// Ksymbol decodes a KSYMBOL record.
func (d *Decoder) Ksymbol(record Record) (Ksymbol, error) {
	return decode(d, record, func(origin Origin, r *wire.Reader) Ksymbol {
		return Ksymbol{origin, r.U64(), r.U32(), r.U16(), r.U16()&1 != 0, wire.Text(r.Rest())}
	})
}

// Append encodes a KSYMBOL record.
func (k *Ksymbol) Append(dst []byte, attr *Attr) []byte {
	kindAndFlags := uint32(k.Kind)
	if k.Unregister {
		kindAndFlags |= 1 << 16
	}
	return appendRecord(dst, RecordKsymbol, 0, func(b []byte) []byte {
		return k.Origin.append(appendText(appendU32s(appendU64s(b, k.Addr), k.Length, kindAndFlags), k.Name, 8), attr)
	})
}

// BPFEvent says that a program was loaded or unloaded.
type BPFEvent struct {
	Origin Origin
	Kind   uint16
	Flags  uint16
	ID     uint32
	Tag    [8]byte
}

// The kinds of BPFEvent.
const (
	BPFLoad   = 1
	BPFUnload = 2
)

// BPFEvent decodes a BPF_EVENT record.
func (d *Decoder) BPFEvent(record Record) (BPFEvent, error) {
	return decode(d, record, func(origin Origin, r *wire.Reader) BPFEvent {
		e := BPFEvent{Origin: origin, Kind: r.U16(), Flags: r.U16(), ID: r.U32()}
		copy(e.Tag[:], r.Bytes(8))
		return e
	})
}

// Append encodes a BPF_EVENT record.
func (e *BPFEvent) Append(dst []byte, attr *Attr) []byte {
	return appendRecord(dst, RecordBPFEvent, 0, func(b []byte) []byte {
		b = appendU32s(b, uint32(e.Kind)|uint32(e.Flags)<<16, e.ID)
		return e.Origin.append(append(b, e.Tag[:]...), attr)
	})
}

// Cgroup gives the path of the cgroup whose ID samples carry.
type Cgroup struct {
	Origin Origin
	ID     uint64
	Path   string
}

// Cgroup decodes a CGROUP record.
func (d *Decoder) Cgroup(record Record) (Cgroup, error) {
	return decode(d, record, func(origin Origin, r *wire.Reader) Cgroup {
		return Cgroup{origin, r.U64(), wire.Text(r.Rest())}
	})
}

// Append encodes a CGROUP record.
func (c *Cgroup) Append(dst []byte, attr *Attr) []byte {
	return appendRecord(dst, RecordCgroup, 0, func(b []byte) []byte {
		return c.Origin.append(appendText(appendU64s(b, c.ID), c.Path, 8), attr)
	})
}

// Switch says that a task left a CPU or came onto it. Only a CPU-wide record names the other task.
type Switch struct {
	Origin             Origin
	Out, Preempted     bool
	OtherPid, OtherTid int32
}

// Switch decodes a SWITCH or a SWITCH_CPU_WIDE record.
func (d *Decoder) Switch(record Record) (Switch, error) {
	return decode(d, record, func(origin Origin, r *wire.Reader) Switch {
		s := Switch{origin, record.Misc&MiscSwitchOut != 0, record.Misc&MiscSwitchPreempt != 0, -1, -1}
		if record.Type == RecordSwitchCPUWide {
			s.OtherPid, s.OtherTid = int32(r.U32()), int32(r.U32())
		}
		return s
	})
}

// DeferredCallchain is the user half of the callchains that end in its cookie.
type DeferredCallchain struct {
	Cookie    uint64
	Callchain []uint64
}

// DeferredCallchain decodes a CALLCHAIN_DEFERRED record.
func (d *Decoder) DeferredCallchain(record Record) (DeferredCallchain, error) {
	return decode(d, record, func(_ Origin, r *wire.Reader) DeferredCallchain {
		return DeferredCallchain{r.U64(), r.U64s(nil, r.U64())}
	})
}

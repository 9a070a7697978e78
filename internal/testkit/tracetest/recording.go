package tracetest

import (
	"encoding/binary"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/coresight"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/testkit/bpftest"
	"hotbee/internal/testkit/story"
)

// Recording is a story whose event is a hardware trace. Its time stamp counter ticks in nanoseconds.
type Recording struct {
	*story.Story
	// Snapshot mode has no AUX records.
	snapshot bool
	heads    map[Ring]uint64
}

// Ring is an AUX ring, with -1 for the CPU or for the thread.
type Ring struct {
	Index    uint32
	CPU, Tid int32
}

const pmuType, tscBit = 8, 1 << 10

var clock = perfdata.TimeConv{Mult: 1, HasZero: true}

func newRecording(snapshot bool) *Recording {
	r := &Recording{story.New(), snapshot, map[Ring]uint64{}}
	r.Attr.Type = pmuType
	r.Attr.Config = 0
	r.Attr.SamplePeriod = 1
	r.Attr.SampleType &^= perfdata.SampleCallchain
	r.Records = clock.Append(r.Records)
	return r
}

// NewIntelPT starts a recording of Intel PT, with or without TSC packets.
func NewIntelPT(times, snapshot bool) *Recording {
	r := newRecording(snapshot)
	if times {
		r.Attr.Config = tscBit
	}
	info := perfdata.IntelPTInfo{
		PMUType: pmuType, Clock: clock, TSCBit: tscBit, NoRetCompBit: 1 << 11, PerCPU: true, Snapshot: snapshot,
	}
	r.Records = info.Append(r.Records)
	return r
}

// NewCoreSight starts a recording of CPUs that are alike. Each has the trace ID 0x10 more than its number.
func NewCoreSight(config coresight.Config, cpus int32) *Recording {
	r, info := newRecording(false), perfdata.CoreSightInfo{Version: 1, PMUType: pmuType}
	for cpu := range cpus {
		unit := perfdata.TraceUnit{
			Kind: perfdata.UnitETMv4, CPU: cpu, Config: config.ConfigR, TraceID: 0x10 + uint64(cpu),
			IDR0: config.IDR0, IDR1: 0x4100f433, IDR2: config.IDR2, IDR8: config.IDR8, TimestampSource: 1,
		}
		if config.ETE {
			unit.Kind, unit.DevArch = perfdata.UnitETE, 0x47715a13
		}
		info.Units = append(info.Units, unit)
	}
	r.Header.Arch, r.Records = "aarch64", info.Append(r.Records)
	return r
}

// Save appends trace that was written to a ring by a time, with the flags of its AUX record.
func (r *Recording) Save(ring Ring, time, flags uint64, data []byte) {
	if !r.snapshot {
		origin := perfdata.Origin{Pid: ring.Tid, Tid: ring.Tid, CPU: ring.CPU, Time: time}
		r.Add(&perfdata.Aux{Origin: origin, Offset: r.heads[ring], Size: uint64(len(data)), Flags: flags})
	}
	header := perfdata.Auxtrace{Offset: r.heads[ring], Reference: time, Ring: ring.Index, Tid: ring.Tid, CPU: ring.CPU}
	r.Records = header.Append(r.Records, data)
	r.heads[ring] += uint64(len(data))
}

// LoadBPF announces a BPF program and keeps its code. It returns what announces its unload.
func (r *Recording) LoadBPF(id uint32, addr, time uint64, funcs ...bpftest.Func) (unload func(time uint64)) {
	raw, btf := bpftest.Build(binary.LittleEndian, id, addr, funcs...)
	r.Annex(&annex.BTF{ID: id, Data: btf.Data})
	r.Annex(raw)
	announce := func(time uint64, kind uint16) {
		for i, f := range funcs {
			r.Add(&perfdata.Ksymbol{
				Origin: story.At(1, time), Addr: raw.FuncAddrs[i], Length: raw.FuncSizes[i], Kind: perfdata.KsymbolBPF,
				Unregister: kind == perfdata.BPFUnload, Name: (&bpfprog.Func{Tag: "00000000000000aa", Name: f.Name}).Symbol(),
			})
		}
		r.Add(&perfdata.BPFEvent{Origin: story.At(1, time), Kind: kind, ID: id})
	}
	announce(time, perfdata.BPFLoad)
	return func(time uint64) { announce(time, perfdata.BPFUnload) }
}

// AsBPF is the program as one BPF function of one line.
func (p *Program) AsBPF(name string) bpftest.Func {
	line := bpftest.Line{File: "prog.c", Number: 1, Text: name + "();", Native: string(p.Code)}
	return bpftest.Func{Name: name, Lines: []bpftest.Line{line}}
}

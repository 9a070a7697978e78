// Package story scripts recordings for tests, record by record, in orders that a real kernel gives only rarely.
package story

import (
	"encoding/binary"
	"testing"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/format/tracefmt"
)

// KernelStart is where a story's kernel is, and JITStart where its programs may go.
const (
	KernelStart = 0xffffffff81000000
	JITStart    = 0xffffffffc0000000
)

// Period is the period of every sample that does not give one.
const Period = 1000

// Story is a recording of one clock event with stacks. Records are written in the order of the calls.
type Story struct {
	Attr    perfdata.Attr
	Header  perfdata.Header
	Records []byte
	symbols map[string]uint64
	finish  annex.Finish

	tracepoint *tracefmt.Format
}

// New starts a recording of hotbee's, on an x86-64 machine.
func New() *Story {
	s := &Story{symbols: map[string]uint64{}, Header: perfdata.Header{Arch: "x86_64"}, Attr: perfdata.Attr{
		Type: perfdata.PMUSoftware, Config: perfdata.SoftwareCPUClock, SamplePeriod: Period, Flags: perfdata.FlagSampleIDAll,
		SampleType: perfdata.SampleIP | perfdata.SampleTID | perfdata.SampleTime | perfdata.SampleCPU |
			perfdata.SamplePeriod | perfdata.SampleCallchain,
	}}
	s.begin(&annex.Start{LossesApart: true})
	return s
}

// begin starts the records afresh.
func (s *Story) begin(start *annex.Start) {
	s.Records = annex.Append(nil, start)
	s.Add(&perfdata.Mmap{
		Misc: perfdata.ModeKernel, Pid: -1,
		Start: KernelStart, Length: 1 << 24, FileOffset: KernelStart, Path: annex.KernelPath + "_text",
	})
}

// Add appends a kernel record.
func (s *Story) Add(record interface {
	Append(dst []byte, attr *perfdata.Attr) []byte
},
) {
	s.Records = record.Append(s.Records, &s.Attr)
}

// Annex appends one of hotbee's records.
func (s *Story) Annex(value annex.Annex) { s.Records = annex.Append(s.Records, value) }

// At is the origin of what a single-threaded process does at a time.
func At(pid int32, time uint64) perfdata.Origin {
	return perfdata.Origin{Pid: pid, Tid: pid, Time: time}
}

const kernelFunctionSize = 0x100

// Kernel returns an address inside a kernel function, which it makes up on first use.
func (s *Story) Kernel(name string) uint64 {
	const size = kernelFunctionSize
	if s.symbols[name] == 0 {
		s.symbols[name] = KernelStart + size*uint64(len(s.symbols)+1)
		symbol := annex.Symbol{Start: s.symbols[name], Size: size, Name: name}
		s.Annex(&annex.Symbols{Path: annex.KernelPath, Symbols: []annex.Symbol{symbol}})
	}
	return s.symbols[name] + size/2
}

// Exec names a process.
func (s *Story) Exec(pid int32, time uint64, name string) {
	s.Add(&perfdata.Comm{Origin: At(pid, time), Pid: pid, Tid: pid, Name: name, Exec: true})
}

// Map maps 4 KB of a file, all of which is one function.
func (s *Story) Map(pid int32, time, start uint64, path, function string) {
	s.Add(&perfdata.Mmap{
		Origin: At(pid, time), Misc: perfdata.ModeUser, Pid: pid, Tid: pid,
		Start: start, Length: 4096, Path: path,
	})
	s.Annex(&annex.Symbols{Path: path, Symbols: []annex.Symbol{{Size: 4096, Name: function}}})
}

// Sample appends a sample of a stack, innermost first, with the kernel's addresses before the user's.
func (s *Story) Sample(pid int32, time uint64, stack ...uint64) {
	sample := perfdata.Sample{Origin: At(pid, time), Misc: perfdata.ModeUser, IP: stack[0], Period: Period}
	if stack[0] >= KernelStart {
		sample.Misc = perfdata.ModeKernel
	}
	context := uint64(0)
	for _, addr := range stack {
		wanted := uint64(perfdata.ContextUser)
		if addr >= KernelStart {
			wanted = perfdata.ContextKernel
		}
		if context != wanted {
			context, sample.Callchain = wanted, append(sample.Callchain, wanted)
		}
		sample.Callchain = append(sample.Callchain, addr)
	}
	s.Add(&sample)
}

// Program is a BPF program of one function in the file prog.c. Line n has the LineSize bytes from Line(n) on.
type Program struct {
	ID    uint32
	Name  string
	Type  uint32
	Addr  uint64
	Lines []string
}

// LineSize is the native code that each line of a Program has.
const LineSize = 16

// Line is the address at which a line starts. The first has the number 1.
func (p *Program) Line(number int) uint64 { return p.Addr + LineSize*uint64(number-1) }

func (p *Program) size() uint32 { return LineSize * uint32(len(p.Lines)) }

// Announce appends the kernel's records of a load or an unload.
func (s *Story) Announce(p *Program, pid int32, time uint64, kind uint16) {
	// As for real programs with subprograms, the symbol's tag is not the program's.
	symbol := (&bpfprog.Func{Tag: "00000000000000aa", Name: p.Name}).Symbol()
	s.Add(&perfdata.Ksymbol{
		Origin:     At(pid, time),
		Addr:       p.Addr,
		Length:     p.size(),
		Kind:       perfdata.KsymbolBPF,
		Unregister: kind == perfdata.BPFUnload,
		Name:       symbol,
	})
	s.Add(&perfdata.BPFEvent{Origin: At(pid, time), Kind: kind, ID: p.ID, Tag: [8]byte{byte(p.ID)}})
}

// Load announces a program and keeps its code.
func (s *Story) Load(p *Program, pid int32, time uint64) {
	s.Announce(p, pid, time, perfdata.BPFLoad)
	s.Keep(p)
}

// Keep appends a program's code and BTF.
func (s *Story) Keep(p *Program) {
	words := func(dst []byte, values ...int) []byte {
		for _, value := range values {
			dst = binary.LittleEndian.AppendUint32(dst, uint32(value))
		}
		return dst
	}
	const file, name = 1, len("\x00prog.c\x00")
	strings := "\x00prog.c\x00" + p.Name + "\x00"
	raw := &annex.Program{
		ID:           p.ID,
		Type:         p.Type,
		Name:         p.Name[:min(15, len(p.Name))],
		Tag:          []byte{byte(p.ID), 0, 0, 0, 0, 0, 0, 0},
		BTFID:        p.ID,
		JIT:          make([]byte, p.size()),
		Translated:   make([]byte, bpfprog.InsnSize*len(p.Lines)),
		FuncAddrs:    []uint64{p.Addr},
		FuncSizes:    []uint32{p.size()},
		FuncInfoSize: 8,
		FuncInfo:     words(nil, 0, 1),
		LineInfoSize: 16,
	}
	for i, text := range p.Lines {
		raw.LineInfo = words(raw.LineInfo, i, file, len(strings), (i+1)<<10)
		raw.LineAddrs = append(raw.LineAddrs, p.Line(i+1))
		strings += text + "\x00"
	}
	const (
		magicAndVersion = 0x1eb9f
		headerSize      = 24
		kindFunc        = 12 << 24
	)
	btf := words(nil, magicAndVersion, headerSize, 0, 12, 12, len(strings), name, kindFunc, 0)
	s.Annex(&annex.BTF{ID: p.ID, Data: append(btf, strings...)})
	s.Annex(raw)
}

// Bytes finishes the recording.
func (s *Story) Bytes(t testing.TB) []byte {
	t.Helper()
	var file perfdata.Memory
	events, features := s.describe()
	w, err := perfdata.NewFileWriter(&file, events)
	if err != nil {
		t.Fatal(err)
	}
	w.Write(s.Records)
	w.Write(annex.Append(nil, &s.finish))
	if err := w.Finish(features, nil); err != nil {
		t.Fatal(err)
	}
	return file.Data
}

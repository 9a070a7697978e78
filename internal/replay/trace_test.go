package replay_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hotbee/internal/format/coresight"
	"hotbee/internal/format/intelpt"
	"hotbee/internal/format/isa"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/replay/hwtrace"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/testkit/story"
	"hotbee/internal/testkit/tracetest"
)

// followed gathers a trace's events.
type followed struct {
	addrs, times []uint64
	// functions and threads count instructions.
	functions map[string]uint64
	threads   map[string]uint64
	faults    []string
	warnings  []profile.Notice
	out       []byte
}

func (f *followed) Append(out []byte, _ *replay.Event) ([]byte, error) { return out, nil }
func (f *followed) Output() *[]byte                                    { return &f.out }
func (f *followed) Branch(*replay.TraceStep)                           {}

func (f *followed) Note(v *replay.TraceStep) {
	f.faults = append(f.faults, fmt.Sprint(v.Note.Fault, " ", v.Note.Cause))
}

func (f *followed) Instructions(v *replay.TraceStep, first, end int, _ uint64) {
	for _, frame := range v.Code.Frames[first:end] {
		f.addrs, f.times = append(f.addrs, frame.Addr), append(f.times, v.Time)
		f.functions[frame.Function.Name]++
	}
	f.threads[fmt.Sprintf("%d on %d", v.Tid, v.CPU)] += uint64(end - first)
}

func follow(t testing.TB, r *replay.Recording) *followed {
	t.Helper()
	f := &followed{functions: map[string]uint64{}, threads: map[string]uint64{}}
	var err error
	query := replay.Query{Itrace: &replay.Itrace{Instructions: true, Errors: true}}
	f.warnings, err = r.StreamTrace(io.Discard, query, nil, f)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// check wants exactly these addresses, and a fault that starts with each of the texts.
func (f *followed) check(t *testing.T, want []uint64, faults ...string) {
	t.Helper()
	if diff := tracetest.Difference(f.addrs, want); diff != "" {
		t.Error(diff)
	}
	if !slices.EqualFunc(f.faults, faults, strings.HasPrefix) {
		t.Errorf("faults %q, want %q", f.faults, faults)
	}
}

var cpu0 = tracetest.Ring{CPU: 0, Tid: -1}

// tracedRun makes up a program and traces a run that starts at a time, or has no times for 0.
func tracedRun(seed uint64, arch isa.Arch, addr, time uint64) (p *tracetest.Program, trace []byte, addrs []uint64) {
	random := tracetest.Seeded(seed)
	p = tracetest.NewProgram(random, arch, addr)
	tracing := tracetest.Tracing{Syncs: 200, Interrupts: 300, Counter: time}
	if arch == isa.ARM64 {
		trace, addrs = tracetest.CoreSight{Tracing: tracing, Tid: int32(seed)}.Trace(random, p.Run(random, 2000))
	} else {
		trace, addrs = tracetest.IntelPT{Tracing: tracing}.Trace(random, p.Run(random, 2000))
	}
	return p, trace, addrs
}

func TestTraceOfTwoProgramsAtOneAddress(t *testing.T) {
	for _, arch := range []isa.Arch{isa.AMD64, isa.ARM64} {
		for _, hasTimes := range []uint64{0, 1} {
			t.Run(fmt.Sprint(arch, hasTimes), func(t *testing.T) {
				r, flags := tracetest.NewIntelPT(hasTimes == 1, false), uint64(0)
				if arch == isa.ARM64 {
					config := tracetest.CoreSight{Tracing: tracetest.Tracing{Counter: hasTimes}}.Config()
					r, flags = tracetest.NewCoreSight(config, 1), perfdata.AuxCoreSightRaw
				}
				first, firstTrace, firstAddrs := tracedRun(1, arch, story.JITStart, hasTimes*1e6)
				second, secondTrace, secondAddrs := tracedRun(2, arch, story.JITStart, hasTimes*3e6)
				unload := r.LoadBPF(1, story.JITStart, 1000, first.AsBPF("first"))
				if hasTimes == 0 {
					r.Save(cpu0, 1.5e6, flags, firstTrace)
					firstTrace = nil
				}
				unload(2e6)
				r.LoadBPF(2, story.JITStart, 2.5e6, second.AsBPF("second"))
				r.Save(cpu0, 4e6, flags, slices.Concat(firstTrace, secondTrace))

				recording := open(t, r.Bytes(t))
				got := follow(t, recording)
				got.check(t, slices.Concat(firstAddrs, secondAddrs))
				want := map[string]uint64{"first": uint64(len(firstAddrs)), "second": uint64(len(secondAddrs))}
				expect(t, got.functions, want)
				if guessed := warned(got.warnings, "took the place of other code"); guessed != (hasTimes == 0) {
					t.Errorf("warnings %v", got.warnings)
				}
				counted, p := map[string]uint64{}, profileOf(t, recording, replay.Query{Stacks: true})
				for _, s := range p.Samples {
					counted[p.Locations[s.Stack[0]].Function.Name] += s.Count
				}
				expect(t, counted, want)
			})
		}
	}
}

func TestTraceOfAProgramLoadedSinceTheLastTimestamp(t *testing.T) {
	p, trace, want := tracedRun(1, isa.AMD64, story.JITStart, 1e6)
	for loaded, faults := range map[uint64][]string{1e6 + 2: nil, 5e6: {"5 no code: the recording knows of nothing"}} {
		r := tracetest.NewIntelPT(true, false)
		r.LoadBPF(1, story.JITStart, loaded, p.AsBPF("late"))
		r.Save(cpu0, 4e6, 0, trace)
		if faults != nil {
			follow(t, open(t, r.Bytes(t))).check(t, nil, faults...)
		} else {
			follow(t, open(t, r.Bytes(t))).check(t, want)
		}
	}
}

func TestTraceInPieces(t *testing.T) {
	p, trace, want := tracedRun(1, isa.AMD64, story.JITStart, 1e6)
	start := func(snapshot bool) *tracetest.Recording {
		r := tracetest.NewIntelPT(true, snapshot)
		r.LoadBPF(1, story.JITStart, 1, p.AsBPF("prog"))
		return r
	}
	t.Run("packets cross padded records", func(t *testing.T) {
		r := start(false)
		for i, piece := range tracetest.Cut(tracetest.Seeded(1), trace) {
			r.Save(cpu0, 2e6+uint64(i), 0, piece)
		}
		follow(t, open(t, r.Bytes(t))).check(t, want)
	})
	t.Run("snapshots overlap", func(t *testing.T) {
		r, third := start(true), len(trace)/3
		r.Save(cpu0, 2e6, 0, trace[:third|1])
		r.Save(cpu0, 3e6, 0, trace[:2*third])
		r.Save(cpu0, 4e6, 0, trace[third:])
		follow(t, open(t, r.Bytes(t))).check(t, want)
	})
	t.Run("the ring was full", func(t *testing.T) {
		r := start(false)
		r.Save(cpu0, 2e6, perfdata.AuxTruncated, slices.Concat(trace, []byte{0x19}))
		r.Save(cpu0, 3e6, perfdata.AuxTruncated, slices.Concat(trace[len(trace)-9:], trace))
		recording := open(t, r.Bytes(t))
		follow(t, recording).check(t, slices.Concat(want, want), "8 trace data was lost", "8 trace data was lost")
		warnings := profileOf(t, recording, replay.Query{}).Warnings
		if !warned(warnings, "could not be followed in 2 places") {
			t.Errorf("warnings %v", warnings)
		}
	})
}

func TestTraceOfThreadsThatTakeTurns(t *testing.T) {
	r, folder := tracetest.NewIntelPT(true, false), t.TempDir()
	want := map[string]uint64{}
	var traces [2][]byte
	// Each process has other code at one address, and both CPUs run at the same time.
	for i := range int32(4) {
		pid := 10 + i
		cpu := i % 2
		time := 1e6 * uint64(1+i/2)
		p, trace, addrs := tracedRun(uint64(pid), isa.AMD64, 0x400000, time)
		file := elfFile(0, p.Code)
		r.Add(&perfdata.Mmap{
			Origin: story.At(pid, 1), Misc: perfdata.ModeUser, Pid: pid, Tid: pid, Start: p.Base, Length: 4096,
			FileOffset: uint64(len(file) - len(p.Code)), Path: tracetest.WriteFile(t, folder, fmt.Sprint(pid), file),
		})
		r.Add(&perfdata.ItraceStart{
			Origin: perfdata.Origin{Pid: pid, Tid: pid, CPU: cpu, Time: time - 10}, Pid: pid, Tid: pid,
		})
		traces[cpu], want[fmt.Sprintf("%d on %d", pid, cpu)] = append(traces[cpu], trace...), uint64(len(addrs))
	}
	r.Save(cpu0, 4e6, 0, traces[0])
	r.Save(tracetest.Ring{Index: 1, CPU: 1, Tid: -1}, 4e6, 0, traces[1])
	got := follow(t, open(t, r.Bytes(t)))
	expect(t, got.threads, want)
	if !slices.IsSorted(got.times) || len(got.faults) > 0 {
		t.Errorf("out of order, or with the faults %q", got.faults)
	}
}

func TestTraceOfCPUsThatShareASink(t *testing.T) {
	config := tracetest.CoreSight{Tracing: tracetest.Tracing{Counter: 1}}.Config()
	r, want := tracetest.NewCoreSight(config, 2), map[string]uint64{}
	var pieces [2][][]byte
	for cpu := range pieces {
		p, trace, addrs := tracedRun(uint64(20+cpu), isa.ARM64, story.JITStart+4096*uint64(cpu), 1e6)
		r.LoadBPF(uint32(1+cpu), p.Base, 1, p.AsBPF("prog"))
		pieces[cpu], want[fmt.Sprintf("%d on %d", 20+cpu, cpu)] = slices.Collect(slices.Chunk(trace, 7)), uint64(len(addrs))
	}
	// The kernel's word on a trace ID overrides the recorder's.
	r.Add(&perfdata.AuxHardwareID{Origin: perfdata.Origin{CPU: 1}, ID: 0x22})
	var f coresight.Formatter
	for i := range max(len(pieces[0]), len(pieces[1])) {
		for cpu, id := range []uint8{0x10, 0x22} {
			if i < len(pieces[cpu]) {
				f.Write(id, pieces[cpu][i])
			}
		}
	}
	f.Write(0x33, []byte{1, 2, 3})
	for i, frames := range slices.Collect(slices.Chunk(f.Flush(), 20*coresight.FrameSize)) {
		r.Save(cpu0, 2e6+uint64(i), 0, frames)
	}
	got := follow(t, open(t, r.Bytes(t)))
	expect(t, got.threads, want)
	if !slices.IsSorted(got.times) || len(got.faults) > 0 || !warned(got.warnings, "ID 0x33") {
		t.Errorf("out of order, or with the faults %q and the warnings %v", got.faults, got.warnings)
	}
}

func TestTraceAcrossABarrier(t *testing.T) {
	p, trace, want := tracedRun(1, isa.ARM64, story.JITStart, 0)
	var f coresight.Formatter
	f.Write(0x10, trace)
	frames := f.Flush()
	r := tracetest.NewCoreSight(tracetest.CoreSight{}.Config(), 1)
	r.LoadBPF(1, p.Base, 1, p.AsBPF("prog"))
	barrier := bytes.Repeat([]byte{0xff, 0xff, 0xff, 0x7f}, 4)
	r.Save(cpu0, 2e6, 0, slices.Concat(frames, barrier, frames[len(frames)-16:], frames))
	follow(t, open(t, r.Bytes(t))).check(t, slices.Concat(want, want), "8 trace data was lost")
}

// elfFile has one segment, which ends the file.
func elfFile(addr uint64, code []byte) []byte {
	const headers = 64 + 56
	file, _ := binary.Append(nil, binary.LittleEndian, elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Type: uint16(elf.ET_CORE), Machine: uint16(elf.EM_X86_64), Version: 1,
		Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: 1,
	})
	size := uint64(len(code))
	file, _ = binary.Append(file, binary.LittleEndian, elf.Prog64{
		Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_X), Off: headers, Vaddr: addr, Filesz: size, Memsz: size,
	})
	return append(file, code...)
}

func TestTraceThroughAKernelThatChanges(t *testing.T) {
	const start, trampoline = story.KernelStart + 0x1000, story.JITStart
	// A jump label skips the second nop while it is on.
	// The copy of the text is from the end, when a jump to a trampoline has taken its place.
	nop, jump := []byte{0x0f, 0x1f, 0x44, 0x00, 0x00}, []byte{0xe9, 1, 0, 0, 0}
	divert := binary.LittleEndian.AppendUint32([]byte{0xe9}, trampoline-(start+6))
	text := slices.Concat([]byte{0x90}, divert, []byte{0x90, 0xc3})
	r := tracetest.NewIntelPT(true, false)
	r.Add(&perfdata.TextPoke{Origin: story.At(1, 2000), Addr: start + 1, Old: nop, New: jump})
	r.Add(&perfdata.Ksymbol{
		Origin: story.At(1, 3500), Addr: trampoline, Length: 2, Kind: perfdata.KsymbolOutOfLine, Name: "ftrace_trampoline",
	})
	r.Add(&perfdata.TextPoke{Origin: story.At(1, 3600), Addr: trampoline, New: []byte{0x90, 0xc3}})
	r.Add(&perfdata.TextPoke{Origin: story.At(1, 4000), Addr: start + 1, Old: jump, New: divert})
	var e intelpt.Encoder
	for _, time := range []uint64{1000, 3000, 5000} {
		e.Put(
			intelpt.Packet{Kind: intelpt.PSB},
			intelpt.Packet{Kind: intelpt.TSC, Value: time},
			intelpt.Packet{Kind: intelpt.PSBEnd},
		)
		e.Address(intelpt.PGE, start)
		e.Put(intelpt.Packet{Kind: intelpt.PGD})
	}
	r.Save(cpu0, 6000, 0, e.Data)
	want := []uint64{
		start, start + 1, start + 6, start + 7,
		start, start + 1, start + 7,
		start, start + 1, trampoline, trampoline + 1,
	}

	folder := t.TempDir()
	saved := filepath.Join(folder, "kcore_dir")
	if err := os.Mkdir(saved, 0o700); err != nil {
		t.Fatal(err)
	}
	data := tracetest.WriteFile(t, folder, "data", r.Bytes(t))
	image := tracetest.WriteFile(t, saved, "kcore", elfFile(start, text))
	symbols := fmt.Appendf(nil, "%x T _text\n%x T patched\n%x T next\n",
		uint64(story.KernelStart), uint64(start), uint64(start+8))
	tracetest.WriteFile(t, saved, "kallsyms", symbols)
	followFile := func(path string, options binaries.Options) *followed {
		recording, err := replay.Open(path, replay.Options{Symbols: options})
		if err != nil {
			t.Fatal(err)
		}
		defer recording.Close()
		return follow(t, recording)
	}
	got := followFile(folder, binaries.Options{})
	got.check(t, want)
	expect(t, got.functions, map[string]uint64{"patched": 9, "ftrace_trampoline": 2})
	followFile(data, binaries.Options{Vmlinux: image}).check(t, want)
	followFile(data, binaries.Options{}).check(t, nil, "5 no code for the kernel: record with --kcore")
}

func TestTraceOfOtherHardwareIsNotPassedOverInSilence(t *testing.T) {
	s := story.New()
	const armSPE = 4
	s.Records = perfdata.Record{Type: perfdata.RecordAuxtraceInfo, Body: []byte{armSPE, 7: 0}}.Append(s.Records)
	s.Records = new(perfdata.Auxtrace).Append(s.Records, make([]byte, 8))
	if warnings := profileOf(t, open(t, s.Bytes(t)), replay.Query{}).Warnings; !warned(warnings, "Arm SPE") {
		t.Errorf("warnings %v", warnings)
	}
}

func TestParseItrace(t *testing.T) {
	for spec, want := range map[string]replay.Itrace{
		"i1i":      {Instructions: true, Period: 1, Unit: hwtrace.Instructions},
		"i10usg4e": {Instructions: true, Period: 10_000, Callers: 4, Errors: true},
		"i5tZ":     {Instructions: true, Period: 5, Unit: hwtrace.Ticks, Timeless: true},
		"cre-os7x": {Period: 100_000, Calls: true, Returns: true, Errors: true, Skip: 7, Ignored: "x"},
	} {
		if got, err := replay.ParseItrace(spec); err != nil || *got != want {
			t.Errorf("%s: got %+v, %v", spec, got, err)
		}
	}
	for _, spec := range []string{"z", "i99999999999999999999", "g0", "1"} {
		if _, err := replay.ParseItrace(spec); err == nil {
			t.Errorf("%s was accepted", spec)
		}
	}
}

func FuzzTrace(f *testing.F) {
	for _, arch := range []isa.Arch{isa.AMD64, isa.ARM64} {
		p, trace, _ := tracedRun(1, arch, story.JITStart, 1e6)
		r := tracetest.NewIntelPT(true, false)
		trace = trace[:200]
		if arch == isa.ARM64 {
			var frames coresight.Formatter
			frames.Write(0x10, trace)
			r, trace = tracetest.NewCoreSight(tracetest.CoreSight{}.Config(), 2), frames.Flush()
		}
		r.LoadBPF(1, p.Base, 1, p.AsBPF("prog"))
		r.Add(&perfdata.TextPoke{Origin: story.At(1, 5), Addr: p.Base, Old: p.Code[:8], New: p.Code[:8]})
		r.Add(&perfdata.ItraceStart{Origin: story.At(1, 5), Pid: 1, Tid: 1})
		r.Save(cpu0, 2e6, 0, trace[:96])
		r.Save(cpu0, 3e6, perfdata.AuxTruncated, trace[96:])
		f.Add(r.Bytes(f))
	}
	nowhere := binaries.Options{SymFS: f.TempDir(), BuildIDDir: f.TempDir()}
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := replay.OpenBytes("fuzz", data, replay.Options{Symbols: nowhere})
		if err != nil || !r.HasTrace() {
			return
		}
		defer r.Close()
		follow(t, r)
		itrace := &replay.Itrace{Instructions: true, Period: 7, Branches: true, Callers: 4}
		_, _ = r.Profile(replay.Query{Stacks: true, Buckets: 4, Itrace: itrace})
		lister, err := r.NewPacketLister()
		for block, damage := range r.File.Blocks(0) {
			if err == nil && damage == nil {
				err = lister.List(0, block.Payload, func(replay.TracePacket) {})
			}
		}
	})
}

package coresight_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"hotbee/internal/format/coresight"
	"hotbee/internal/format/flow"
	"hotbee/internal/format/isa"
	"hotbee/internal/testkit/tracetest"
)

const base = 0xffff80000801ff00

func decode(config coresight.Config, p *tracetest.Program, pieces ...[]byte) tracetest.Decoded {
	return tracetest.Decode(coresight.NewDecoder(flow.SourceOf(pieces...), config, p))
}

func TestFramesKeepSourcesApart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var f coresight.Formatter
		want := map[uint8][]byte{}
		for range rapid.IntRange(1, 30).Draw(t, "runs") {
			id := rapid.SampledFrom([]uint8{1, 0x10, 0x6f}).Draw(t, "id")
			data := rapid.SliceOfN(rapid.Byte(), 1, 20).Draw(t, "data")
			f.Write(id, data)
			want[id] = append(want[id], data...)
		}
		frames := f.Flush()
		for id := range want {
			source := coresight.NewDeformatter(bytes.NewReader(frames), coresight.NoID, id)
			if got, _ := io.ReadAll(source); !bytes.Equal(got, want[id]) {
				t.Fatalf("source %#x: got % x, want % x", id, got, want[id])
			}
		}
	})
}

func TestFollowsEveryWayOfTracing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := tracetest.Seeded(rapid.Uint64().Draw(t, "seed"))
		p := tracetest.NewProgram(random, isa.ARM64, base)
		cpu := tracetest.CoreSight{
			Tracing:    tracetest.DrawTracing(t, p),
			Tid:        7,
			ETE:        rapid.Bool().Draw(t, "ETE"),
			Speculates: rapid.Bool().Draw(t, "speculates"),
		}
		cpu.Overflows = rapid.SampledFrom([]int{0, 100}).Draw(t, "overflows")
		cpu.Counter = rapid.Uint64Max(1<<63).Draw(t, "counter")
		trace, want := cpu.Trace(random, p.Run(random, 3000))
		config := cpu.Config()
		config.Nanoseconds = func(timestamp uint64) uint64 { return timestamp }
		got := decode(config, p, tracetest.Cut(random, trace)...)
		if diff := tracetest.Difference(got.Addrs, want); diff != "" {
			t.Fatal(diff, got.Faults)
		}
		if slices.ContainsFunc(got.Faults, func(f flow.Fault) bool { return f != flow.FaultOverflow }) {
			t.Fatalf("faults %v", got.Faults)
		}
		if last := got.Steps[len(got.Steps)-1]; last.Tid != 7 || last.Time < cpu.Counter || last.Time > cpu.Counter+1e6 {
			t.Fatalf("the last step is in %+v", last.Scene)
		}
	})
}

// story tells steps briefly, by the numbers of instructions.
func story(steps []flow.Step) string {
	var words []string
	for _, step := range steps {
		for i := range int(step.Count) {
			words = append(words, fmt.Sprint((step.Block.Addr(i)-base)/4))
		}
		if step.Branch != 0 {
			words = append(words, "("+strings.ReplaceAll(step.Branch.String(), "  ", " ")+")")
		}
		if step.Note != nil {
			words = append(words, fmt.Sprintf("[%d]", step.Note.Fault))
		}
	}
	return strings.Join(words, " ")
}

func TestRareEvents(t *testing.T) {
	const (
		nop        = 0xd503201f
		ret        = 0xd65f03c0
		eret       = 0xd69f03e0
		svc        = 0xd4000001
		isb        = 0xd5033fdf
		wfi        = 0xd503207f
		skipIfZero = 0xb4000040
		callFar    = 0x94001000
	)
	type encoder = *coresight.Encoder
	goTo := func(e encoder, number uint64) { e.Address(coresight.Address, base+4*number) }
	for name, c := range map[string]struct {
		code  []uint32
		trace func(encoder)
		want  string
		idr2  uint64
	}{
		"system call and back": {
			code: []uint32{svc, ret, eret},
			want: "0 (syscall) 2 (iret) 1 (tr end return)",
			trace: func(e encoder) {
				e.Exception(coresight.ExceptionCall, base+4, false)
				goTo(e, 2)
				e.Atoms(true)
				goTo(e, 1)
				e.Atoms(true)
			},
		},
		"interrupt at a branch's target": {
			code: []uint32{ret, nop, eret},
			want: "0 (return) (hw int) 2 (tr end iret)",
			trace: func(e encoder) {
				e.Atoms(true)
				e.Exception(coresight.ExceptionIRQ, base+4, true)
				goTo(e, 2)
				e.Atoms(true)
			},
		},
		"barrier has an atom": {
			code:  []uint32{isb, wfi, ret},
			want:  "0 1 2 (tr end return)",
			trace: func(e encoder) { e.Atoms(true, true) },
		},
		"wait may have one too": {
			code:  []uint32{isb, wfi, ret},
			want:  "0 1 2 (tr end return)",
			idr2:  1 << 31,
			trace: func(e encoder) { e.Atoms(true, true, true) },
		},
		"broadcast of a target": {
			code: []uint32{skipIfZero, nop, ret},
			want: "0 (jcc) 2 (tr end return)",
			trace: func(e encoder) {
				e.Atoms(true)
				goTo(e, 2)
				e.Atoms(true)
			},
		},
		"padding between pieces": {
			code: []uint32{ret},
			want: "0 (tr end return)",
			trace: func(e encoder) {
				e.Atoms(true)
				e.Raw(0x70, 0, 0, 0)
				e.Sync()
			},
		},
		"missing code is one fault": {
			code: []uint32{callFar, ret},
			want: "0 (call) [5] (tr strt) 1 (tr end return)",
			trace: func(e encoder) {
				e.Atoms(true, false, true)
				goTo(e, 0x2000)
				e.Atoms(true)
				goTo(e, 1)
				e.Atoms(true)
			},
		},
		"mismatch takes its path back": {
			code: []uint32{skipIfZero, nop, ret},
			want: "[6] (tr strt) 2 (tr end return)",
			trace: func(e encoder) {
				e.Atoms(false, true, true)
				goTo(e, 0)
				e.Atoms(true)
				e.Sync()
				goTo(e, 2)
				e.Atoms(true)
			},
		},
		"bad packet": {
			code: []uint32{skipIfZero, nop, ret},
			want: "[3] (tr strt) 2 (tr end return)",
			trace: func(e encoder) {
				e.Atoms(false)
				e.Raw(0x08)
				e.Sync()
				goTo(e, 2)
				e.Atoms(true)
			},
		},
		"path left out": {
			code: []uint32{nop, ret},
			want: "[9] (tr strt) 1 (tr end return)",
			trace: func(e encoder) {
				e.Raw(0xac, 5)
				goTo(e, 1)
				e.Atoms(true)
			},
		},
		"32-bit code": {
			code: []uint32{ret},
			want: "[9]",
			trace: func(e encoder) {
				e.Raw(0x81, 0x20)
				e.Atoms(true)
			},
		},
	} {
		config := coresight.Config{IDR2: 0x488 | c.idr2}
		e := coresight.NewEncoder(config)
		e.Sync()
		e.AddressContext(base, 1, 1)
		c.trace(e)
		code, _ := binary.Append(nil, binary.LittleEndian, c.code)
		got := story(decode(config, &tracetest.Program{Base: base, Code: code}, e.Data).Steps)
		got = strings.TrimPrefix(got, "(tr strt) ")
		if got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func FuzzDecoder(f *testing.F) {
	random := tracetest.Seeded(1)
	p := tracetest.NewProgram(random, isa.ARM64, base)
	for _, cpu := range []tracetest.CoreSight{
		{Tracing: tracetest.Tracing{Syncs: 20, Interrupts: 50, Overflows: 50, Counter: 1, CompressReturns: true}},
		{Tracing: tracetest.Tracing{Hidden: p.Funcs[4], HiddenEnd: p.Funcs[6]}, ETE: true, Speculates: true},
	} {
		trace, _ := cpu.Trace(random, p.Run(random, 200))
		f.Add(trace, p.Code, 77, cpu.Config().ConfigR, cpu.Config().IDR8, false)
		f.Add(format(trace), p.Code, 77, cpu.Config().ConfigR, cpu.Config().IDR8, true)
	}
	f.Fuzz(func(t *testing.T, trace, code []byte, cut int, configR, idr8 uint64, framed bool) {
		if framed {
			trace, _ = io.ReadAll(coresight.NewDeformatter(bytes.NewReader(trace), coresight.NoID, traceID))
		}
		config := coresight.Config{ConfigR: configR, IDR0: configR >> 16, IDR2: 0x488 ^ configR>>32, IDR8: idr8, ETE: true}
		config.Nanoseconds = func(timestamp uint64) uint64 { return timestamp }
		var packet coresight.Packet
		for parser, rest := (coresight.Parser{Config: &config}), trace; ; {
			size, err := parser.Parse(rest, &packet)
			rest = rest[size:]
			if err != nil || packet.String() == "" {
				break
			}
		}
		at := int(uint(cut) % uint(len(trace)+1))
		for _, addr := range decode(config, &tracetest.Program{Base: base, Code: code}, trace[:at], trace[at:]).Addrs {
			if addr-base >= uint64(len(code)) {
				t.Fatalf("%#x is not in the code", addr)
			}
		}
	})
}

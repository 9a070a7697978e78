package intelpt_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"hotbee/internal/format/flow"
	. "hotbee/internal/format/intelpt"
	"hotbee/internal/format/isa"
	"hotbee/internal/testkit/tracetest"
)

const base = 0xffffffffc000ff00

func decode(p *tracetest.Program, pieces ...[]byte) tracetest.Decoded {
	return tracetest.Decode(NewDecoder(flow.SourceOf(pieces...), Config{}, p))
}

func TestFollowsEveryWayOfTracing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := tracetest.Seeded(rapid.Uint64().Draw(t, "seed"))
		p := tracetest.NewProgram(random, isa.AMD64, base)
		cpu := tracetest.IntelPT{
			Tracing:   tracetest.DrawTracing(t, p),
			LongTNT:   rapid.Bool().Draw(t, "long"),
			DeferTIPs: rapid.Bool().Draw(t, "defer"),
			Cycles:    rapid.Bool().Draw(t, "cycles"),
		}
		cpu.Overflows = rapid.SampledFrom([]int{0, 5}).Draw(t, "overflows")
		trace, want := cpu.Trace(random, p.Run(random, 3000))
		got := decode(p, tracetest.Cut(random, trace)...)
		if diff := tracetest.Difference(got.Addrs, want); diff != "" {
			t.Fatal(diff, got.Faults)
		}
		if slices.ContainsFunc(got.Faults, func(f flow.Fault) bool { return f != flow.FaultOverflow }) {
			t.Fatalf("faults %v", got.Faults)
		}
	})
}

// The simulated CPU is worth testing with only if an independent decoder reads it alike.
func TestLibiptFollowsTheSimulatedCPU(t *testing.T) {
	reference, folder := libipt(t), t.TempDir()
	for seed := range uint64(8) {
		random := tracetest.Seeded(seed)
		p := tracetest.NewProgram(random, isa.AMD64, base)
		cpu := tracetest.IntelPT{LongTNT: seed&1 != 0, DeferTIPs: seed&2 != 0, Cycles: true}
		cpu.Tracing = tracetest.Tracing{Syncs: 300, Interrupts: 100, CompressReturns: true}
		if seed&4 != 0 {
			cpu.Hidden, cpu.HiddenEnd = p.Funcs[4], p.Funcs[6]
		}
		trace, want := cpu.Trace(random, p.Run(random, 5000))
		tracePath := tracetest.WriteFile(t, folder, "trace", trace)
		codePath := tracetest.WriteFile(t, folder, "code", p.Code)
		got := reference("flow", tracePath, codePath, fmt.Sprint(p.Base))
		if diff := tracetest.Difference(tracetest.ParseAddresses(t, got), want); diff != "" {
			t.Errorf("seed %d: %s", seed, diff)
		}
	}
}

func TestDamageCostsOnlyItsOwnPart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := tracetest.Seeded(rapid.Uint64().Draw(t, "seed"))
		p := tracetest.NewProgram(random, isa.AMD64, base)
		cpu := tracetest.IntelPT{Tracing: tracetest.Tracing{CompressReturns: true}}
		var traces [3][]byte
		var wants [3][]uint64
		for i := range traces {
			traces[i], wants[i] = cpu.Trace(random, p.Run(random, 1000))
		}
		// Bytes that are no packet take the place of some packets.
		at := 0
		for stop := rapid.IntRange(1, len(traces[1])-10).Draw(t, "at"); at < stop; {
			_, size, _ := new(Parser).Parse(traces[1][at:])
			at += size
		}
		copy(traces[1][at:], bytes.Repeat([]byte{0xc9}, 8))
		got := decode(p, slices.Concat(traces[:]...))
		kept := len(got.Addrs) - len(wants[0]) - len(wants[2])
		if diff := tracetest.Difference(got.Addrs, slices.Concat(wants[0], wants[1][:max(0, kept)], wants[2])); diff != "" {
			t.Fatal(diff)
		}
		if !slices.Equal(got.Faults, []flow.Fault{flow.FaultBadPacket}) {
			t.Fatalf("faults %v", got.Faults)
		}
	})
}

// story tells steps briefly, by offsets in the code.
func story(steps []flow.Step) string {
	var words []string
	for _, step := range steps {
		for i := range int(step.Count) {
			words = append(words, fmt.Sprintf("%x", step.Block.Addr(i)-0x1000))
		}
		if step.Branch != 0 {
			words = append(words, "("+strings.ReplaceAll(step.Branch.String(), "  ", " ")+")")
		}
		if note := step.Note; note != nil && note.Kind != flow.NoteSync {
			words = append(words, fmt.Sprintf("[%d %d %d]", note.Kind, note.Fault, note.Value))
		}
	}
	return strings.Join(words, " ")
}

func TestRareEvents(t *testing.T) {
	at := func(kind Kind, offset uint64) Packet { return Packet{Kind: kind, Extra: Full, Value: 0x1000 + offset} }
	tnt := func(bits uint64, count uint16) Packet { return Packet{Kind: TNT, Value: bits, Extra: count} }
	off := Packet{Kind: PGD}
	psb := Packet{Kind: PSB}
	psbEnd := Packet{Kind: PSBEnd}
	for name, c := range map[string]struct {
		code    string
		packets []Packet
		want    string
	}{
		"system call": {
			code:    "\x90\x0f\x05\x90",
			packets: []Packet{off, at(PGE, 3), at(FUP, 4), off},
			want:    "0 1 (tr end syscall) (tr strt) 3 (tr end async)",
		},
		"interrupt and return": {
			code:    "\x90\x90\xc3\x48\xcf",
			packets: []Packet{at(FUP, 1), at(TIP, 3), at(TIP, 1), off},
			want:    "0 (hw int) 3 (iret) 1 2 (tr end return)",
		},
		"transaction that aborts": {
			code: "\x90\x90\x90\xc3",
			packets: []Packet{
				{Kind: ModeTSX, Value: InTransaction}, at(FUP, 1), {Kind: ModeTSX, Value: Aborted}, at(FUP, 2), at(TIP, 3), off,
			},
			want: "0 1 (tx abrt) 3 (tr end return)",
		},
		"far jump to 32 bits": {
			code:    "\xff\x28\x40\xc3",
			packets: []Packet{{Kind: ModeExec, Value: Mode32}, at(TIP, 2), off},
			want:    "0 (jmp) 2 3 (tr end return)",
		},
		"ptwrite": {
			code:    "\x90\xf3\x0f\xae\xe0\xc3",
			packets: []Packet{{Kind: PTW, Value: 7, HasFUP: true}, at(FUP, 1), off},
			want:    "[3 0 7] 0 1 5 (tr end return)",
		},
		"sleep": {
			code:    "\x90\xf4\xc3",
			packets: []Packet{{Kind: MWait}, {Kind: PwrE}, {Kind: ExStop, HasFUP: true}, at(FUP, 2), {Kind: PwrX}, off},
			want:    "0 1 2 (tr end return)",
		},
		"PEBS block": {
			code: "\x90\x75\x00\xc3",
			packets: []Packet{
				{Kind: BBP, Extra: 1}, {Kind: BIP, Value: 9}, {Kind: BEP, HasFUP: true}, at(FUP, 1), tnt(0, 1), off,
			},
			want: "0 1 3 (tr end return)",
		},
		"other address space": {
			code:    "\x0f\x22\xd8\xc3",
			packets: []Packet{off},
			want:    "0 (tr end)",
		},
		"branch out of the filter": {
			code:    "\x75\x10",
			packets: []Packet{at(PGD, 0x12)},
			want:    "0 (tr end jcc)",
		},
		"call to the next is no call": {
			code:    "\xe8\x01\x00\x00\x00\xc3\xe8\x00\x00\x00\x00\xc3",
			packets: []Packet{tnt(1, 1), off},
			want:    "0 (call) 6 (call) b (return) 5 (tr end return)",
		},
		"PSB just before the start": {
			code:    "\xc3",
			packets: []Packet{off, psb, at(FUP, 0), psbEnd, at(PGE, 0), off},
			want:    "0 (tr end return) (tr strt) 0 (tr end return)",
		},
		"overflow while off": {
			code:    "\xc3",
			packets: []Packet{off, {Kind: OVF}, at(PGE, 0), off},
			want:    "0 (tr end return) [0 7 0] (tr strt) 0 (tr end return)",
		},
		"missing code is one fault": {
			code:    "\xe8\x00\x10\x00\x00\xc3",
			packets: []Packet{tnt(5, 3), at(TIP, 0x2000), at(TIP, 0x3000), at(TIP, 5), off},
			want:    "0 (call) [0 5 0] (tr strt) 5 (tr end return)",
		},
		"mismatch takes its path back": {
			code:    "\x90\x75\x00\xff\xe0\xc3",
			packets: []Packet{tnt(3, 2), tnt(1, 1), at(TIP, 5), psb, at(FUP, 5), psbEnd, off},
			want:    "[0 6 0] (tr strt) 5 (tr end return)",
		},
		"virtual machine": {
			code:    "\x0f\x01\xc3\xc3",
			packets: []Packet{{Kind: PIP, Extra: 1}, at(TIP, 3), tnt(1, 1), at(FUP, 9), {Kind: PIP}, at(TIP, 3), off},
			want:    "0 (iret) [0 9 0] (tr strt) 3 (tr end return)",
		},
		"endless loop": {
			code:    "\xeb\xfe",
			packets: []Packet{tnt(1, 1)},
			want:    "[0 10 0]",
		},
		"end without a verdict": {
			code:    "\x75\x00\x90\xc3",
			packets: []Packet{tnt(0, 1)},
			want:    "0",
		},
	} {
		var e Encoder
		e.Put(psb, at(FUP, 0), psbEnd)
		e.Put(c.packets...)
		got := story(decode(&tracetest.Program{Base: 0x1000, Code: []byte(c.code)}, e.Data).Steps)
		got = strings.TrimPrefix(got, "(tr strt) ")
		if got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func unscaled(counter uint64) uint64 { return counter }

func TestTime(t *testing.T) {
	// The crystal ticks once in 100 of the counter, and an MTC comes every 8 of its ticks.
	// The core runs at twice the counter's rate.
	config := Config{Nanoseconds: unscaled, MTCPeriod: 3, TSCRatioN: 200, TSCRatioD: 2, NominalRatio: 10}
	const high = 3 << 56
	var e Encoder
	e.Put(
		Packet{Kind: PSB},
		Packet{Kind: TSC, Value: 1_000_030},
		Packet{Kind: TMA, Value: 0xfff5, Extra: 30},
		Packet{Kind: CBR, Value: 20},
		Packet{Kind: PSBEnd},
	)
	want := []uint64{1_000_030, 1_000_080, 1_000_300, 1_001_100, 1_001_600, 1_001_900, 1_003_900, 1_003_900, 1_003_950}
	for _, timing := range []Packet{
		{}, {Kind: CYC, Value: 100},
		{Kind: MTC, Value: 0xff}, {Kind: MTC, Value: 0x00}, // the payload wraps
		{Kind: CYC, Value: 1000}, {Kind: MTC, Value: 0x01},
		{Kind: CYC, Value: 4000}, {Kind: MTC, Value: 0x02}, // cycles overshoot, and time does not go back
		{Kind: TSC, Value: 1_003_950},
	} {
		e.Put(timing)
		e.Address(PGE, 0x1000)
		e.Put(Packet{Kind: PGD})
	}
	given := false
	source := func() (flow.Piece, bool) {
		given = !given
		return flow.Piece{Data: bytes.NewReader(e.Data), Reference: high + 2_000_000}, given
	}
	var got []uint64
	decoder := NewDecoder(source, config, &tracetest.Program{Base: 0x1000, Code: []byte{0xc3}})
	for _, step := range decoder.Next() {
		if step.Count > 0 {
			got = append(got, step.Time-high)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %d, want %d", got, want)
	}
}

func FuzzDecoder(f *testing.F) {
	random := tracetest.Seeded(1)
	p := tracetest.NewProgram(random, isa.AMD64, base)
	for _, cpu := range []tracetest.IntelPT{
		{
			Tracing: tracetest.Tracing{Syncs: 50, Interrupts: 50, Overflows: 5, Counter: 1, CompressReturns: true},
			Cycles:  true,
		},
		{Tracing: tracetest.Tracing{Hidden: p.Funcs[4], HiddenEnd: p.Funcs[6]}, LongTNT: true, DeferTIPs: true},
	} {
		trace, _ := cpu.Trace(random, p.Run(random, 200))
		f.Add(trace, p.Code, 77)
	}
	f.Fuzz(func(t *testing.T, trace, code []byte, cut int) {
		if len(trace) > 2048 {
			return
		}
		for parser, rest := new(Parser), trace; ; {
			packet, size, err := parser.Parse(rest)
			rest = rest[size:]
			if err != nil || packet.String() == "" {
				break
			}
		}
		machine, at := &tracetest.Program{Base: base, Code: code}, int(uint(cut)%uint(len(trace)+1))
		config := Config{Nanoseconds: unscaled, TSCRatioN: 3, TSCRatioD: 2, NominalRatio: 20}
		for _, addr := range tracetest.Decode(NewDecoder(flow.SourceOf(trace[:at], trace[at:]), config, machine)).Addrs {
			if addr-base >= uint64(len(code)) {
				t.Fatalf("%#x is not in the code", addr)
			}
		}
	})
}

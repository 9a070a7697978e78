package bpfprog_test

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/cilium/ebpf/btf"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/testkit/bpftest"
)

func twoFunctions(order binary.AppendByteOrder) (*annex.Program, *bpfprog.BTF) {
	return bpftest.Build(order, 7, 0x1000,
		bpftest.Func{Name: "entry_with_a_long_name", Lines: []bpftest.Line{
			{File: "a.c", Number: 10, Text: "first", Native: "\x90\x90"},
			{File: "a.c", Native: "\x90"},
			{File: "b.h", Number: 3, Text: "third", Native: "\xc3"},
		}},
		bpftest.Func{Name: "helper", Lines: []bpftest.Line{{File: "a.c", Number: 4, Text: "fourth", Native: "\x90\xc3"}}},
	)
}

func TestFunctionsAndLinesInEitherByteOrder(t *testing.T) {
	for _, order := range []binary.AppendByteOrder{binary.LittleEndian, binary.BigEndian} {
		raw, types := twoFunctions(order)
		p, err := bpfprog.Parse(raw, types, order == binary.BigEndian)
		if err != nil {
			t.Fatal(err)
		}
		entry, helper := p.Funcs[0], p.Funcs[1]
		named := p.Name == "entry_with_a_long_name" && helper.Name == "helper"
		if !named || string(helper.JIT) != "\x90\xc3" || helper.FirstInsn != 3 || helper.EndInsn != 4 {
			t.Errorf("%v: got %q and %+v", order, p.Name, helper)
		}
		for offset, want := range []string{"first", "first", "", "third"} {
			if line := entry.LineAt(entry.Addr + uint64(offset)); line == nil || line.Text != want {
				t.Errorf("%v: offset %d is %+v, want %q", order, offset, line, want)
			}
		}
		before, after := entry.LineAt(entry.Addr-1), entry.LineAt(entry.Addr+4)
		if before != nil || after != nil {
			t.Errorf("%v: addresses outside the function have the lines %+v and %+v", order, before, after)
		}
	}
}

func TestInconsistentProgramsAreRefused(t *testing.T) {
	for want, damage := range map[string]func(*annex.Program){
		"claim 4294967297 bytes":   func(p *annex.Program) { p.FuncSizes[0] = 1<<32 - 1 },
		"in the middle of one":     func(p *annex.Program) { p.Translated = p.Translated[1:] },
		"records are too short":    func(p *annex.Program) { p.LineInfoSize = 0 },
		"outside its instructions": func(p *annex.Program) { p.FuncInfo[8] = 200 },
		"more than 4096 functions": func(p *annex.Program) { p.FuncSizes = make([]uint32, 5000) },
	} {
		raw, types := twoFunctions(binary.LittleEndian)
		damage(raw)
		if _, err := bpfprog.Parse(raw, types, false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// kptr_restrict leaves only lengths, names and line records.
func TestHiddenCodeKeepsItsSource(t *testing.T) {
	raw, types := twoFunctions(binary.LittleEndian)
	raw.JIT = nil
	raw.Translated = nil
	raw.FuncAddrs = nil
	raw.FuncSizes = nil
	raw.LineAddrs = nil
	p, err := bpfprog.Parse(raw, types, false)
	if err != nil {
		t.Fatal(err)
	}
	if len(p.Funcs) != 2 || len(p.Funcs[0].Lines()) != 3 || len(p.Funcs[1].Lines()) != 1 || p.Funcs[0].LineAt(0) != nil {
		t.Errorf("got %+v", p.Funcs)
	}
}

func TestScrambledLinesAreNotUsed(t *testing.T) {
	for _, shift := range []byte{0, 2} {
		raw, types := twoFunctions(binary.LittleEndian)
		for record := 1; record < 4; record++ {
			raw.LineInfo[16*record] += shift
		}
		p, err := bpfprog.Parse(raw, types, false)
		if want := shift != 0; err != nil || p.LinesScrambled() != want || (p.Funcs[0].Lines() == nil) != want {
			t.Errorf("shifted by %d: got %+v, %v", shift, p.Funcs[0].Lines(), err)
		}
	}
}

func TestSplitSymbol(t *testing.T) {
	for symbol, want := range map[string]string{
		"bpf_prog_0123456789abcdef_do_it": "0123456789abcdef do_it", "bpf_prog_0123456789abcdef": "0123456789abcdef ",
		"bpf_prog_test_run_xdp_live_batch": "", "bpf_prog_0123456789abcdef0": "", "bpf_prog_": "",
	} {
		if tag, name, ok := bpfprog.SplitSymbol(symbol); ok != (want != "") || ok && tag+" "+name != want {
			t.Errorf("%s: got %q, %q, %v", symbol, tag, name, ok)
		}
	}
}

func TestNamesOfMapsAndGlobals(t *testing.T) {
	number := &btf.Int{Name: "int", Size: 4}
	variable := func(name string) *btf.Var { return &btf.Var{Name: name, Type: number} }
	builder, err := btf.NewBuilder([]btf.Type{
		variable("flows_by_source_address"), variable("counts_by_proto_v4"), variable("counts_by_proto_v6"),
		&btf.Datasec{Name: ".bss", Size: 12, Vars: []btf.VarSecinfo{
			{Type: variable("total"), Size: 4},
			{Type: variable("limits"), Offset: 4, Size: 8},
		}},
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	data, err := builder.Marshal(nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	types, err := bpfprog.ParseBTF(1, data)
	if err != nil {
		t.Fatal(err)
	}
	_, onlySource := bpftest.Build(binary.LittleEndian, 1, 0x1000, bpftest.Func{Name: "f", Lines: []bpftest.Line{
		{File: "a.c", Number: 1, Text: "lookup(&flows_by_source_port, &flows_by_source_port); flows_by_source_count++;"},
	}})
	got := []string{
		types.MapName("flows_by_source"), types.MapName("counts_by_proto"), types.MapName("flows"),
		onlySource.MapName("flows_by_source"),
		types.Variable("prog.bss", 0), types.Variable(".bss", 8), types.Variable(".bss", 12), types.Variable(".data", 0),
	}
	want := []string{
		"flows_by_source_address", "counts_by_proto", "flows", "flows_by_source_port", "total", "limits+4", "", "",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestPerfFeaturesRoundTrip(t *testing.T) {
	records := func(t *rapid.T, size int) []byte {
		count := size * rapid.IntRange(0, 4).Draw(t, "records")
		return rapid.SliceOfN(rapid.Byte(), count, count).Draw(t, "bytes")
	}
	programs := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) *annex.Program {
		return &annex.Program{
			ID: rapid.Uint32().Draw(t, "id"), Type: rapid.Uint32().Draw(t, "type"), BTFID: rapid.Uint32().Draw(t, "btf"),
			Name: rapid.StringMatching(`\w{0,15}`).Draw(t, "name"), Tag: rapid.SliceOfN(rapid.Byte(), 8, 8).Draw(t, "tag"),
			GPLCompatible: rapid.Bool().Draw(t, "gpl"), LoadTime: rapid.Uint64().Draw(t, "time"),
			JIT: records(t, 3), FuncTags: records(t, 8),
			FuncInfoSize: 8, FuncInfo: records(t, 8),
			LineInfoSize: 16, LineInfo: records(t, 16),
			FuncAddrs: rapid.SliceOf(rapid.Uint64()).Draw(t, "addrs"), FuncSizes: rapid.SliceOf(rapid.Uint32()).Draw(t, "sizes"),
			LineAddrs: rapid.SliceOf(rapid.Uint64()).Draw(t, "lines"),
		}
	}), 1, 4)
	rapid.Check(t, func(t *rapid.T) {
		want := programs.Draw(t, "programs")
		feature := binary.LittleEndian.AppendUint32(nil, uint32(len(want)))
		objects := append([]byte(nil), feature...)
		var wantBTF []*annex.BTF
		for _, p := range want {
			wantBTF = append(wantBTF, &annex.BTF{ID: p.BTFID, Data: p.JIT})
			feature, objects = bpfprog.AppendPerfProgram(feature, p), bpfprog.AppendPerfBTF(objects, wantBTF[len(wantBTF)-1])
		}
		got, err := bpfprog.ParsePerfPrograms(feature, false)
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
		gotBTF, err := bpfprog.ParsePerfBTF(objects, false)
		if diff := cmp.Diff(wantBTF, gotBTF, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
		// A feature that is cut short says so, and gives what came before.
		got, err = bpfprog.ParsePerfPrograms(feature[:rapid.IntRange(0, len(feature)-1).Draw(t, "cut")], false)
		if err == nil || len(got) >= len(want) || !cmp.Equal(want[:len(got)], got, cmpopts.EquateEmpty()) {
			t.Fatalf("got %d of %d programs, and %v", len(got), len(want), err)
		}
	})
}

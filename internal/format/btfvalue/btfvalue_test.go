package btfvalue_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/cilium/ebpf/btf"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"hotbee/internal/format/btfvalue"
)

var (
	char  = &btf.Int{Name: "char", Size: 1, Encoding: btf.Signed}
	u8    = &btf.Typedef{Name: "__u8", Type: &btf.Int{Name: "unsigned char", Size: 1}}
	u16   = &btf.Int{Name: "__u16", Size: 2}
	u64   = &btf.Int{Name: "__u64", Size: 8}
	s32   = &btf.Int{Name: "int", Size: 4, Encoding: btf.Signed}
	state = &btf.Enum{Name: "state", Size: 4, Signed: true, Values: []btf.EnumValue{
		{Name: "OPEN", Value: 1},
		{Name: "BROKEN", Value: math.MaxUint64},
	}}
	flow = &btf.Struct{Name: "flow", Size: 32, Members: []btf.Member{
		{Name: "comm", Type: &btf.Array{Type: &btf.Const{Type: char}, Nelems: 6}},
		{Name: "ports", Type: &btf.Array{Type: u16, Nelems: 1}, Offset: 48},
		{Name: "state", Type: state, Offset: 64},
		{Name: "small", Type: s32, Offset: 96, BitfieldSize: 3},
		{Name: "rest", Type: u64, Offset: 99, BitfieldSize: 29},
		{Offset: 128, Type: &btf.Union{Size: 8, Members: []btf.Member{
			{Name: "all", Type: u64},
			{Name: "low", Type: &btf.Array{Type: u8, Nelems: 2}},
		}}},
		{Name: "next", Type: &btf.Pointer{Target: &btf.Void{}}, Offset: 192},
	}}
)

const flowBytes = "sh\x00\x00\x00\x00" + // comm
	"\x50\x00" + // ports
	"\xff\xff\xff\xff" + // state
	"\x2e\x00\x00\x00" + // small and rest
	"AB\x00\x00\x00\x00\x00\x80" + // the union
	"\x10\x00\x00\x00\x00\x00\x00\x00" // next

func TestSpellings(t *testing.T) {
	name := &btf.Array{Type: char, Nelems: 4}
	for _, test := range []struct {
		typ              btf.Type
		data, text, json string
	}{
		{
			flow, flowBytes,
			`{comm: "sh", ports: [80], state: BROKEN, small: -2, rest: 5, all: 9223372036854792769, low: [65, 66], next: 0x10}`,
			`{"comm":"sh","ports":[80],"state":"BROKEN","small":-2,"rest":5,` +
				`"all":9223372036854792769,"low":[65,66],"next":"0x10"}`,
		},
		{state, "\x07\x00\x00\x00", "7", "7"},
		{name, "full", `"full"`, `"full"`},
		{name, "a\x00b\x00", `"a\x00b"`, `"a\u0000b"`},
		{name, "\u202e\"", `"\u202e\""`, `"\u202e\""`},
		{name, "\x1b[2\xff", "[27, 91, 50, -1]", "[27,91,50,-1]"},
		{&btf.Int{Size: 1, Encoding: btf.Bool}, "\x01", "true", "true"},
		{
			&btf.Int{Size: 16}, "\x01" + strings.Repeat("\x00", 14) + "\xf0",
			"0xf0000000000000000000000000000001", `"0xf0000000000000000000000000000001"`,
		},
		{&btf.Float{Size: 4}, "\x00\x00\xc0\x3f", "1.5", "1.5"},
		{&btf.Float{Size: 4}, "\x00\x00\x80\x7f", "0x7f800000", `"0x7f800000"`},
		{
			&btf.Datasec{Size: 2, Vars: []btf.VarSecinfo{
				{Type: &btf.Var{Name: "n", Type: u8}},
				{Type: &btf.Var{Name: "n", Type: u8}, Offset: 1},
			}},
			"\x01\x02", "{n: 1, n#2: 2}", `{"n":1,"n#2":2}`,
		},
		{nil, "\x01\xab", "01 ab", `["0x01","0xab"]`},
		{u64, "\x01\xab", "01 ab", `["0x01","0xab"]`}, // a type of the wrong size
	} {
		typ, data := btfvalue.New(test.typ, uint32(len(test.data))), []byte(test.data)
		text := string(typ.AppendText(nil, data))
		spelled := string(typ.AppendJSON(nil, data))
		if text != test.text || spelled != test.json {
			t.Errorf("% x:\n got %s and %s\nwant %s and %s", data, text, spelled, test.text, test.json)
		}
		if back, err := typ.Encode([]byte(test.json)); err != nil || !bytes.Equal(back, data) {
			t.Errorf("%s encodes to % x, %v; want % x", test.json, back, err, data)
		}
	}
}

func TestErrorsNameTheField(t *testing.T) {
	for text, want := range map[string]string{
		`{"ports": [65536]}`:       "ports[0]: 65536 does not fit in 16 bits of __u16 (0 to 65535)",
		`{"ports": [1, 2]}`:        "ports: 2 elements do not fit in 1",
		`{"ports": 1}`:             "ports: array needs a list, not 1",
		`{"small": 4}`:             "small: 4 does not fit in 3 bits of int (-4 to 3)",
		`{"rest": -1}`:             "rest: -1 does not fit in 29 bits of __u64 (0 to 536870911)",
		`{"all": 1.5}`:             "all: __u64 needs a whole number, not 1.5",
		`{"all": null}`:            "all: __u64 needs a whole number, not null",
		`{"all": 1, "low": [2]}`:   "low[0]: it disagrees with another member of its union; give only one",
		`{"comm": "seventy"}`:      `comm: the 7 bytes of "seventy" do not fit in 6`,
		`{"state": "OPNE"}`:        `state: state has no value "OPNE"; did you mean "OPEN"?`,
		`{"prots": [1]}`:           `flow has no field "prots"; did you mean "ports"?`,
		`["0x01"]`:                 `flow needs an object, not ["0x01"]`,
		`{"ports": [1]} trailing `: `{"ports": [1]} trailing is not JSON`,
	} {
		if _, err := btfvalue.New(flow, 32).Encode([]byte(text)); err == nil || err.Error() != want {
			t.Errorf("%s:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestUnsoundTypesAreBytes(t *testing.T) {
	loop := &btf.Struct{Size: 8}
	loop.Members = []btf.Member{{Name: "self", Type: loop}}
	var bomb btf.Type = u64
	for range 50 {
		bomb = &btf.Union{Size: 8, Members: []btf.Member{{Name: "a", Type: bomb}, {Name: "b", Type: bomb}}}
	}
	empties := &btf.Array{Type: &btf.Struct{}, Nelems: math.MaxUint32}
	for i, typ := range []btf.Type{
		loop, bomb, &btf.Void{}, &btf.Struct{Size: 8, Members: []btf.Member{{Name: "beyond", Type: u64, Offset: 8}}},
		&btf.Struct{Size: 8, Members: []btf.Member{{Name: "endless", Type: empties}}},
	} {
		if btfvalue.New(typ, 8).IsTyped() {
			t.Errorf("type %d is taken for sound", i)
		}
	}
}

// drawType makes up a type without padding.
func drawType(t *rapid.T, depth int) (btf.Type, uint32) {
	switch choice := rapid.IntRange(0, 2+3*min(depth, 1)).Draw(t, "kind"); choice {
	case 0, 1:
		typ := rapid.SampledFrom([]btf.Type{
			char, u8, u16, u64, s32, state, &btf.Float{Size: 4}, &btf.Float{Size: 8}, &btf.Pointer{Target: u8},
			&btf.Int{Size: 1, Encoding: btf.Bool}, &btf.Int{Size: 16, Encoding: btf.Signed}, &btf.Array{Type: char, Nelems: 3},
		}).Draw(t, "scalar")
		size, _ := btf.Sizeof(typ) // all have one
		return typ, uint32(size)
	case 2:
		cut := btf.Bits(rapid.IntRange(1, 32).Draw(t, "bits"))
		low := btf.Member{Name: "low", Type: s32, BitfieldSize: cut}
		high := btf.Member{Name: "high", Type: u64, Offset: cut, BitfieldSize: 64 - cut}
		return &btf.Struct{Size: 8, Members: []btf.Member{low, high}}, 8
	case 3:
		element, size := drawType(t, depth-1)
		count := rapid.Uint32Range(0, 4).Draw(t, "count")
		return &btf.Array{Type: element, Nelems: count}, count * size
	default:
		var members []btf.Member
		var end uint32
		for i := range rapid.IntRange(0, 3).Draw(t, "members") {
			member, size := drawType(t, depth-1)
			offset := end * uint32(5-choice)
			members = append(members, btf.Member{Name: fmt.Sprint("m", i), Type: member, Offset: btf.Bits(8 * offset)})
			end = max(end, offset+size)
		}
		if choice == 5 {
			return &btf.Union{Size: end, Members: members}, end
		}
		return &btf.Struct{Size: end, Members: members}, end
	}
}

func TestEncodeUndoesJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		declared, size := drawType(t, 3)
		typ, data := btfvalue.New(declared, size), rapid.SliceOfN(rapid.Byte(), int(size), int(size)).Draw(t, "data")
		spelled := typ.AppendJSON(nil, data)
		back, err := typ.Encode(spelled)
		if !typ.IsTyped() || !json.Valid(spelled) || err != nil || !bytes.Equal(back, data) {
			t.Fatalf("% x is %s, which encodes to % x, %v", data, spelled, back, err)
		}
		if text := typ.AppendText(spelled, data); bytes.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Fatalf("%q is not plain ASCII", text)
		}
	})
}

func encodeDump(text string, cpus int) ([]btfvalue.Entry, error) {
	maps, err := btfvalue.ParseDump([]byte(text))
	if err != nil || len(maps) == 0 {
		return nil, err
	}
	return maps[len(maps)-1].Encode(btfvalue.New(u8, 1), btfvalue.New(flow, 32), cpus)
}

func TestDumps(t *testing.T) {
	value, zero := append([]byte("x"), make([]byte, 31)...), make([]byte, 32)
	got, err := encodeDump(`[] {"name": "m", "entries": [
		{"key": 1, "value": {"comm": "x"}},
		{"key": ["0x02"], "values": [{"cpu": 1, "value": {"comm": "x"}}, {"cpu": 9, "value": {}}]}]}`, 2)
	want := []btfvalue.Entry{
		{Key: []byte{1}, Values: [][]byte{value, value}},
		{Key: []byte{2}, Values: [][]byte{zero, value}},
	}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(btfvalue.Entry{})); err != nil || diff != "" {
		t.Error(err, diff)
	}
	for text, want := range map[string]string{
		" ":                           "it is empty",
		"[\n{,}]":                     "line 2 is not JSON",
		`[{"name": "m"`:               "cut short",
		`[{"key": 1, "other": 2}]`:    "not what 'hotbee map dump --json' prints",
		`{"name":"m","entries":[{}]}`: `map m, entry 1: it has no "key"`,

		`{"name":"m","entries":[{"key":1,"value":{}},` +
			`{"key":2,"value":{"all":-1}}]}`: "map m, entry 2: value.all: -1 does not fit",

		`{"name":"m","entries":[{"key":1,"values":[{"cpu":2,"value":{"all":1}}]}]}`:    "CPU 2, and this machine has 2",
		`{"name":"m","entries":[{"key":1,"values":[{"cpu":0,"value":{"all":"no"}}]}]}`: "values[0].value.all: ",
	} {
		if _, err := encodeDump(text, 2); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestDumpedNames(t *testing.T) {
	for names, want := range map[[2]string]bool{
		{"flows", "flows"}: true, {"flows", "flows_v6"}: false, {"flows_by_source", "flows_by_source_address"}: true,
		{"filter.bss", ".bss"}: true, {".rodata.bss", ".bss"}: false, {"filter.rodata", ".data"}: false,
	} {
		if got := (&btfvalue.DumpedMap{Name: names[0]}).Matches(names[1]); got != want {
			t.Errorf("%q: got %v", names, got)
		}
	}
}

func FuzzDump(f *testing.F) {
	typ := btfvalue.New(flow, 32)
	value := string(typ.AppendJSON(nil, []byte(flowBytes)))
	f.Add(`[{"name":"m","entries":[{"key":1,"values":[{"cpu":0,"value":` + value + `}]}]}]`)
	f.Fuzz(func(t *testing.T, text string) {
		entries, _ := encodeDump(text, 2) // most input is refused
		for _, entry := range entries {
			again, err := typ.Encode(typ.AppendJSON(nil, entry.Values[0]))
			if err != nil || !bytes.Equal(again, entry.Values[0]) {
				t.Fatalf("% x comes back as % x, %v", entry.Values[0], again, err)
			}
		}
	})
}

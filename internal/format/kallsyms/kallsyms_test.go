package kallsyms

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"hotbee/internal/format/annex"
)

const list = `0000000000000000 A fixed_percpu_data
ffffffff81000000 T _stext
ffffffff81000000 T startup
ffffffff81000100 t __do_sys_getpid
ffffffff81000100 T __x64_sys_getpid
ffffffff81000140 t $x
ffffffff81000200 W weak_function
ffffffff81003000 T _etext
ffffffff81003000 t after_the_end
ffffffff82000000 D jiffies
ffffffff83000000 T _sinittext
ffffffff83000040 T _einittext
ffffffffc0200010 t dummy_last	[dummy]
ffffffffc0200000 t jiffies	[dummy]
ffffffffc0300000 d dummy_data	[dummy]
ffffffffc0100000 t veth_xmit	[veth]
ffffffffc0100800 t bpf_prog_0123456789abcdef_drop	[bpf]
`

func parse(t testing.TB, text string) *Table {
	table, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func TestLookup(t *testing.T) {
	table := parse(t, list)
	for addr, want := range map[uint64]annex.Symbol{
		0x10:               {},
		0xffffffff80ffffff: {},
		0xffffffff81000000: {Start: 0xffffffff81000000, Size: 0x100, Name: "startup"},
		0xffffffff810001ff: {Start: 0xffffffff81000100, Size: 0x100, Name: "__x64_sys_getpid"},
		0xffffffff81002fff: {Start: 0xffffffff81000200, Size: 0x2e00, Name: "weak_function"},
		0xffffffff81003000: {},
		0xffffffff82000000: {},
		0xffffffff83000040: {},
		0xffffffffc01007ff: {Start: 0xffffffffc0100000, Size: 0x800, Name: "veth_xmit", Module: "veth"},
		0xffffffffc0100800: {},
		0xffffffffc0200020: {Start: 0xffffffffc0200010, Size: 0x1ff0, Name: "dummy_last", Module: "dummy"},
		0xffffffffc0202000: {},
		0xffffffffffffffff: {},
	} {
		if got, ok := table.Lookup(addr); got != want || ok != (want.Name != "") {
			t.Errorf("%#x: got %+v, want %+v", addr, got, want)
		}
	}
	wantBPF := []annex.Symbol{{Start: 0xffffffffc0100800, Name: "bpf_prog_0123456789abcdef_drop", Module: "bpf"}}
	if diff := cmp.Diff(wantBPF, table.BPF()); diff != "" {
		t.Error(diff)
	}
}

func TestAddress(t *testing.T) {
	table := parse(t, list)
	for name, want := range map[string]uint64{
		"jiffies":   0xffffffff82000000,
		"_stext":    0xffffffff81000000,
		"veth_xmit": 0xffffffffc0100000,
		"veth":      0,
		"":          0,
	} {
		if got, ok := table.Address(name); got != want || ok != (want != 0) {
			t.Errorf("%q: got %#x, %v", name, got, ok)
		}
	}
}

func TestRelocatedDropsModules(t *testing.T) {
	table := parse(t, list).Relocated(0x1000000)
	if got, _ := table.Lookup(0xffffffff82000100); got.Name != "__x64_sys_getpid" {
		t.Errorf("got %+v", got)
	}
	if _, ok := table.Address("veth_xmit"); ok {
		t.Error("a module was moved with the kernel")
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]error{
		"0000000000000000 T _stext\n0000000000000000 t f\t[m]\n": ErrHidden, "": ErrEmpty, "ffff D data\n": ErrEmpty,
	} {
		if _, err := Parse([]byte(text)); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", text, err, want)
		}
	}
	if _, err := Parse([]byte("ffff T f\nroot:x:0:0\n")); err == nil || !strings.Contains(err.Error(), "line 2") {
		t.Errorf("got %v", err)
	}
}

func TestAnyOrderFindsTheLastSymbolListedAtOrBelow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		addrs := rapid.SliceOfN(rapid.Uint64Range(1, 40), 1, 30).Draw(t, "addrs")
		addr := rapid.Uint64Range(0, 50).Draw(t, "addr")
		var text []byte
		var want annex.Symbol
		for i, start := range addrs {
			text = fmt.Appendf(text, "%08x t f%d\n", start, i)
			if start <= addr && start >= want.Start {
				want = annex.Symbol{Start: start, Name: fmt.Sprint("f", i)}
			}
		}
		table, err := Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := table.Lookup(addr); got.Name != want.Name {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(list), uint64(0xffffffff81000120))
	f.Fuzz(func(t *testing.T, text []byte, addr uint64) {
		if table, err := Parse(text); err == nil {
			if s, ok := table.Relocated(addr >> 40).Lookup(addr); ok && (addr < s.Start || addr-s.Start >= s.Size) {
				t.Errorf("%#x is not in %+v", addr, s)
			}
		}
	})
}

func BenchmarkParse(b *testing.B) {
	text, _ := os.ReadFile("/proc/kallsyms")
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if _, err := Parse(text); err != nil {
			b.Skip(err)
		}
	}
}

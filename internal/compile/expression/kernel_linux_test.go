package expression

import (
	"encoding/binary"
	"fmt"
	"os"
	"path"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"github.com/cilium/ebpf"
	"pgregory.net/rapid"

	"hotbee/internal/testkit"
)

// hit is a record of sampleFormat.
type hit struct {
	a          int64
	b          uint64
	c          int32
	d          uint8
	name, path string // an empty path is a NULL
}

// keeps has the kernel verify an expression and run it on a hit.
func keeps(t rapid.TB, scope *Scope, source string, h hit) bool {
	t.Helper()
	compiled, err := Compile("test", source, scope)
	if err != nil {
		t.Fatal(err)
	}
	spec := &ebpf.CollectionSpec{Programs: map[string]*ebpf.ProgramSpec{
		"test": {Type: ebpf.RawTracepoint, Instructions: compiled.Instructions, License: "Dual MIT/GPL"},
	}}
	if tables := compiled.Tables; len(tables) > 0 {
		spec.Maps = map[string]*ebpf.MapSpec{"test": {
			Type: ebpf.Array, KeySize: 4, ValueSize: uint32(len(tables)), MaxEntries: 1,
			Contents: []ebpf.MapKV{{Key: uint32(0), Value: tables}},
		}}
	}
	collection, err := ebpf.NewCollection(spec)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	defer collection.Close()

	record, order := make([]byte, 96), binary.LittleEndian
	order.PutUint64(record[8:], uint64(h.a))
	order.PutUint64(record[16:], h.b)
	order.PutUint32(record[24:], uint32(h.c))
	copy(record[28:], []byte{h.d, 0xfd, 0xff})
	order.PutUint64(record[32:], 0xffffff9c)
	if h.path != "" {
		var pins runtime.Pinner
		defer pins.Unpin()
		text := append([]byte(h.path), 0)
		pins.Pin(&text[0])
		order.PutUint64(record[40:], uint64(uintptr(unsafe.Pointer(&text[0]))))
	}
	order.PutUint32(record[48:], 443<<16|80)
	order.PutUint32(record[52:], uint32(len(h.name)+1)<<16|64)
	copy(record[56:], "fullXXXX")
	copy(record[64:], h.name)
	verdict, err := collection.Programs["test"].Run(&ebpf.RunOptions{Context: record})
	if err != nil || verdict > 1 {
		t.Fatalf("%s: verdict %d, %v", source, verdict, err)
	}
	return verdict == 1
}

func TestGuestMeanings(t *testing.T) {
	testkit.NeedRoot(t)
	h := hit{a: -7, b: 0x1010, c: -1, d: 6, name: "bash", path: "/" + strings.Repeat("deep/", 120) + "x.conf"}
	comm := strings.TrimSpace(string(testkit.ReadFile(t, "/proc/self/comm")))
	for source, want := range map[string]bool{
		"a < 0 && b > 0 && odd == -3 && ports[1] == 443":          true,
		"c == 0xffffffff && c == -1 && 5 < d":                     true,
		"dfd == -100 && dfd == 0xffffff9c && (int)dfd < 0":        true,
		"a > b && a / 2 == -3 && a % 2 == -1 && a >> 1 == -4":     true,
		"d & 2 && !d & 1 && !d == 5 && (d & 4) == 4":              true,
		"d == 1 || d == 6 && a == 0":                              false,
		"d & CPUS{1,5-6} && !(d & CPUS{7-9})":                     true,
		"b.function == known && !(a.function == known)":           true,
		`name == bash && name != 'bas' && "bash" == name`:         true,
		`name == "ba*" || name ~ "!ba*" || name ~ "ba"`:           false,
		`name ~ "*" && name ~ "bash" && name ~ "[]a-c]a\s?"`:      true,
		`tag == "full" && tag ~ "*ll"`:                            true,
		`path ~ "*/x.conf" && path.ustring ~ "/deep/*"`:           true,
		fmt.Sprintf("comm == %q && uid == 0 && tid > 0", comm):    true,
		fmt.Sprintf("COMM ~ '*%s' && common_pid > 0", comm[1:]):   true,
		fmt.Sprintf("gid == %d && cpu < 1 << 16", os.Getgid()):    true,
		`path ~ "*a*" || path ~ "*b*" || path ~ "*z*" || a == 99`: false,
	} {
		if got := keeps(t, sampleScope(t), source, h); got != want {
			t.Errorf("%s gave %v", source, got)
		}
	}
	if keeps(t, sampleScope(t), `path == "" || path != "x" || path ~ "*"`, hit{}) {
		t.Error("a NULL matched")
	}
}

// worked is an expression with its value as Go computes it.
type worked struct {
	source string
	value  uint64
	signed bool
}

func drawWorked(t *rapid.T, h hit, depth int) worked {
	if depth == 0 {
		literal := rapid.Int64().Draw(t, "literal")
		return rapid.SampledFrom([]worked{
			{"a", uint64(h.a), true}, {"b", h.b, false}, {"c", uint64(h.c), true}, {"d", uint64(h.d), true},
			{"(u16)a", uint64(uint16(h.a)), true}, {"(int)b", uint64(int32(h.b)), true},
			{"~b", ^h.b, false}, {"-c", uint64(-int64(h.c)), true},
			{fmt.Sprintf("(long)%d", literal), uint64(literal), true},
		}).Draw(t, "leaf")
	}
	x, y := drawWorked(t, h, rapid.IntRange(0, depth-1).Draw(t, "left")), drawWorked(t, h, depth-1)
	signed := x.signed && y.signed
	less := signed && int64(x.value) < int64(y.value) || !signed && x.value < y.value
	truths := map[string]bool{
		"<": less, ">=": !less, "==": x.value == y.value, ">": !less && x.value != y.value,
		"&&": x.value != 0 && y.value != 0, "||": x.value != 0 || y.value != 0,
	}
	values := map[string]uint64{
		"+": x.value + y.value, "-": x.value - y.value, "*": x.value * y.value, "^": x.value ^ y.value,
		"/": 0, "%": x.value,
	}
	if y.value != 0 && signed {
		values["/"], values["%"] = uint64(int64(x.value)/int64(y.value)), uint64(int64(x.value)%int64(y.value))
	} else if y.value != 0 {
		values["/"], values["%"] = x.value/y.value, x.value%y.value
	}
	operator := rapid.SampledFrom(strings.Fields("+ - * ^ / % < >= == > && ||")).Draw(t, "operator")
	result := worked{"(" + x.source + " " + operator + " " + y.source + ")", values[operator], signed}
	if holds, isTruth := truths[operator]; isTruth {
		result.signed = true
		if holds {
			result.value = 1
		}
	}
	return result
}

func TestArithmeticIsThatOfGo(t *testing.T) {
	testkit.NeedRoot(t)
	scope := sampleScope(t)
	rapid.Check(t, func(t *rapid.T) {
		h := hit{
			a: rapid.Int64().Draw(t, "a"),
			b: rapid.Uint64().Draw(t, "b"),
			c: rapid.Int32().Draw(t, "c"),
			d: rapid.Uint8().Draw(t, "d"),
		}
		w := drawWorked(t, h, 4)
		if source := fmt.Sprintf("%s == %#x && %[1]s != %#[3]x", w.source, w.value, w.value^1); !keeps(t, scope, source, h) {
			t.Fatalf("%s does not hold", source)
		}
	})
}

func TestGlobsAreThoseOfGo(t *testing.T) {
	testkit.NeedRoot(t)
	scope := sampleScope(t)
	rapid.Check(t, func(t *rapid.T) {
		piece := rapid.SampledFrom([]string{"a", "b", "*", "*", "?", "[a-b]", "[!a]", `\*`})
		pieces := rapid.SliceOfN(piece, 0, 5).Draw(t, "pattern")
		pattern := strings.Join(pieces, "")
		name := rapid.StringOfN(rapid.SampledFrom([]rune("ab*")), 0, 5, -1).Draw(t, "name")
		want, _ := path.Match(strings.ReplaceAll(pattern, "[!", "[^"), name)
		if got := keeps(t, scope, `name ~ "`+pattern+`"`, hit{name: name}); got != want {
			t.Fatalf("%q ~ %q gave %v", name, pattern, got)
		}
	})
}

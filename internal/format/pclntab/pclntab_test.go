package pclntab

import (
	"debug/gosym"
	"encoding/binary"
	"os"
	"slices"
	"testing"

	"hotbee/internal/format/elffile"
	"hotbee/internal/testkit"
)

// TestMatchesGosym reads this test's own binary, or the one of another Go release that HOTBEE_GO_BINARY names.
func TestMatchesGosym(t *testing.T) {
	testkit.NeedLinux(t)
	path := os.Getenv("HOTBEE_GO_BINARY")
	if path == "" {
		path = "/proc/self/exe"
	}
	file, err := elffile.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	table, err := Read(file)
	if err != nil || table == nil {
		t.Fatalf("got %v, %v", table, err)
	}
	data, _ := file.Data(file.Section(".gopclntab"))
	reference, err := gosym.NewTable(nil, gosym.NewLineTable(data, table.textStart))
	if err != nil {
		t.Fatal(err)
	}
	// Linked C code, such as the race detector's, brings entries that hold no address.
	want := slices.DeleteFunc(slices.Clone(reference.Funcs), func(f gosym.Func) bool { return f.End == f.Entry })
	functions := slices.Collect(table.Functions())
	if len(functions) != len(want) || len(functions) < 500 {
		t.Fatalf("got %d functions, want %d", len(functions), len(want))
	}
	for i, got := range functions {
		if f := want[i]; got != (Function{f.Name, f.Entry, f.End - f.Entry}) {
			t.Fatalf("got %+v, want %s at %#x", got, f.Name, f.Entry)
		}
		for addr := got.Addr + got.Size/2; addr < got.Addr+got.Size; addr += 61 {
			wantFile, wantLine, _ := reference.PCToLine(addr)
			if file, line, ok := table.Line(addr); ok != (wantLine > 0) || ok && (file != wantFile || line != wantLine) {
				t.Fatalf("%#x: got %s:%d, want %s:%d", addr, file, line, wantFile, wantLine)
			}
		}
	}
	if table.markCount == 0 {
		t.Error("no function was long enough for marks")
	}
}

// small is a table of one function, main.f at 0x1000, whose first four bytes are line 7 of f.go.
func small() []byte {
	data := []byte("\xf1\xff\xff\xff\x00\x00\x01\x04")
	data, _ = binary.Append(data, binary.LittleEndian, []uint32{1, 1, 0x1000, 40, 47, 51, 56, 63})
	data = append(data, "main.f\x00"+"\x00\x00\x00\x00"+"f.go\x00"+"\x00\x02\x04\x00\x10\x04\x00"...)
	data, _ = binary.Append(data, binary.LittleEndian, []uint32{0, 12, 16, 0, 0, 0, 0, 0, 1, 4, 0, 0})
	return data
}

func TestEveryTruncationIsSafe(t *testing.T) {
	data := small()
	for length := range len(data) + 1 {
		var line int
		if table, err := Parse(data[:length], false, 0); err == nil {
			_, line, _ = table.Line(0x1003)
			if _, _, ok := table.Line(0x1004); ok {
				t.Errorf("%d bytes give a line beyond the steps", length)
			}
		}
		if length == len(data) && line != 7 {
			t.Errorf("the whole table gives line %d", line)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(small())
	f.Fuzz(func(t *testing.T, data []byte) {
		table, err := Parse(data, false, 0x1000)
		if err != nil {
			return
		}
		for function := range table.Functions() {
			if file, _, ok := table.Line(function.Addr); ok && file == "" {
				t.Errorf("%+v has a line without a file", function)
			}
		}
	})
}

package bpftest

import (
	"os"
	"sync"
	"testing"

	"hotbee/internal/capture/bpfinfo"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/kallsyms"
)

// Must ends the test on an error: bpftest.Must(os.Open(path))(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// Copy takes a loaded program from the kernel, with its BTF, which may be nil, and its maps.
func Copy(t testing.TB, fd int) (*annex.Program, *bpfprog.BTF, []annex.Map) {
	t.Helper()
	raw := Must(bpfinfo.Program(fd))(t)
	var types *bpfprog.BTF
	if raw.BTFID != 0 {
		types = Must(bpfprog.ParseBTF(raw.BTFID, Must(bpfinfo.BTFByID(raw.BTFID))(t).Data))(t)
	}
	var maps []annex.Map
	for _, id := range raw.MapIDs {
		m := Must(bpfinfo.MapByID(id))(t)
		m.Name = types.MapName(m.Name)
		maps = append(maps, *m)
	}
	return raw, types, maps
}

var readKallsyms = sync.OnceValues(func() (*kallsyms.Table, error) {
	text, err := os.ReadFile("/proc/kallsyms")
	if err != nil {
		return nil, err
	}
	return kallsyms.Parse(text)
})

// KernelSymbols returns the running kernel's symbols as they were at the first call.
func KernelSymbols(t testing.TB) *kallsyms.Table {
	t.Helper()
	return Must(readKallsyms())(t)
}

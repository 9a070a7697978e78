package bpfasm_test

import (
	"errors"
	"os"
	"sync"
	"testing"

	"github.com/cilium/ebpf"

	"hotbee/internal/capture/bpfinfo"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfasm"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/isa"
	"hotbee/internal/format/kallsyms"
	"hotbee/internal/testkit"
)

const callsSource = "testdata/calls.bpf.c"

var readKallsyms = sync.OnceValues(func() (*kallsyms.Table, error) {
	text, err := os.ReadFile("/proc/kallsyms")
	if err != nil {
		return nil, err
	}
	return kallsyms.Parse(text)
})

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// loadCalls loads calls.bpf.c, less the program whose kfuncs an old kernel lacks.
func loadCalls(t *testing.T) map[string]*ebpf.Program {
	t.Helper()
	testkit.NeedRoot(t)
	spec := must(ebpf.LoadCollectionSpec(testkit.CompileBPF(t, callsSource)))(t)
	collection, err := ebpf.NewCollection(spec)
	if errors.Is(err, ebpf.ErrNotSupported) {
		delete(spec.Programs, "kfuncs")
		collection, err = ebpf.NewCollection(spec)
	}
	t.Cleanup(must(collection, err)(t).Close)
	return collection.Programs
}

// capture copies a program from the kernel. edit may take away what some recordings lack.
func capture(t *testing.T, loaded *ebpf.Program, edit func(*annex.Program)) *bpfasm.Code {
	t.Helper()
	raw := must(bpfinfo.Program(loaded.FD()))(t)
	var types *bpfprog.BTF
	if raw.BTFID != 0 {
		types = must(bpfprog.ParseBTF(raw.BTFID, must(bpfinfo.BTFByID(raw.BTFID))(t).Data))(t)
	}
	var maps []annex.Map
	for _, id := range raw.MapIDs {
		m := must(bpfinfo.MapByID(id))(t)
		m.Name = types.MapName(m.Name)
		maps = append(maps, *m)
	}
	if edit != nil {
		edit(raw)
	}
	return bpfasm.New(must(bpfprog.Parse(raw, types, false))(t), maps, isa.Host(), must(readKallsyms())(t))
}

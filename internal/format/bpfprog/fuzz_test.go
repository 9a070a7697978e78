package bpfprog_test

import (
	"encoding/binary"
	"testing"

	"hotbee/internal/format/bpfprog"
)

// The fuzz target in analysis/annotate takes programs further, through instructions and call sites to text.

func FuzzPerfFeatures(f *testing.F) {
	raw, types := twoFunctions(binary.LittleEndian)
	f.Add(bpfprog.AppendPerfProgram([]byte{1, 0, 0, 0}, raw), types.Data, false)
	f.Fuzz(func(t *testing.T, feature, data []byte, bigEndian bool) {
		types, _ := bpfprog.ParseBTF(1, data) // programs are read without it if it is damaged
		types.MapName("flows_by_source")
		types.Variable(".bss", 4)
		if objects, _ := bpfprog.ParsePerfBTF(feature, bigEndian); len(objects) > len(feature)/8 {
			t.Fatalf("%d objects in %d bytes", len(objects), len(feature))
		}
		programs, _ := bpfprog.ParsePerfPrograms(feature, bigEndian) // those before the damage count
		for _, raw := range programs {
			p, err := bpfprog.Parse(raw, types, bigEndian)
			if err != nil {
				continue
			}
			native := 0
			for _, f := range p.Funcs {
				native += len(f.JIT)
				if f.FirstInsn > f.EndInsn || f.Label() == "" {
					t.Fatalf("got %+v", f)
				}
				for _, line := range f.Lines() {
					f.LineAt(line.Addr)
				}
			}
			if native > len(feature) {
				t.Fatalf("%d bytes of code in %d", native, len(feature))
			}
			bpfprog.AppendPerfProgram(nil, raw)
		}
	})
}

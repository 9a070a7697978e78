package annotate_test

import (
	"encoding/binary"
	"io"
	"testing"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfasm"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/isa"
	"hotbee/internal/profile"
	"hotbee/internal/testkit/bpftest"
	"hotbee/internal/view/jsonview"
	"hotbee/internal/view/term"
	"hotbee/internal/view/text"
)

// everywhere has a helper at every address, so that any call leads into the analysis of maps and locks.
type everywhere struct{}

func (everywhere) Address(string) (uint64, bool) { return 0x1000, true }

func (everywhere) Lookup(addr uint64) (annex.Symbol, bool) {
	names := [...]string{
		"__htab_map_lookup_elem", "htab_map_update_elem", "bpf_for_each_hash_elem", "bpf_spin_lock",
		"bpf_spin_unlock", "bpf_ringbuf_submit", "bpf_ktime_get_ns",
	}
	return annex.Symbol{Start: addr, Size: 1, Name: names[addr%uint64(len(names))]}, true
}

// FuzzBPFInfo takes a program's bytes all the way: perf's feature, BTF, instructions, call sites, annotation and both
// views.
func FuzzBPFInfo(f *testing.F) {
	raw, types := bpftest.Build(binary.LittleEndian, 1, 0x10000, filter...)
	feature := bpfprog.AppendPerfProgram([]byte{1, 0, 0, 0}, raw)
	f.Add(feature, types.Data, raw.Translated, false)
	for _, translated := range []string{
		// a map, a call, the tail of a lookup; a subprogram's call
		"\x18\x11\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00" +
			"\x85\x00\x00\x00\x06\x00\x00\x00\x15\x00\x01\x00\x00\x00\x00\x00" +
			"\x07\x00\x00\x00\x18\x00\x00\x00\x85\x10\x00\x00\x01\x00\x00\x00" +
			"\x95\x00\x00\x00\x00\x00\x00\x00",
		// an array's lookup
		"\x07\x01\x00\x00\x30\x01\x00\x00\x61\x20\x00\x00\x00\x00\x00\x00" +
			"\x35\x00\x03\x00\x08\x00\x00\x00\x67\x00\x00\x00\x03\x00\x00\x00" +
			"\x0f\x10\x00\x00\x00\x00\x00\x00\x05\x00\x01\x00\x00\x00\x00\x00" +
			"\xb7\x00\x00\x00\x00\x00\x00\x00\x7b\x0a\xf8\xff\x00\x00\x00\x00",
		// a loop
		"\xb5\x01\x02\x00\x00\x00\x80\x00\xb7\x00\x00\x00\xf9\xff\xff\xff" +
			"\x05\x00\x01\x00\x00\x00\x00\x00\x85\x00\x00\x00\x0c\x00\x00\x00" +
			"\x18\x42\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00" +
			"\x85\x00\x00\x00\x01\x00\x00\x00\x55\x00\xfa\xff\x00\x00\x00\x00",
	} {
		f.Add(feature, types.Data, []byte(translated), false)
		f.Add(feature, []byte{}, []byte(translated), true)
	}
	f.Fuzz(func(t *testing.T, feature, data, translated []byte, arm64 bool) {
		types, _ := bpfprog.ParseBTF(1, data)                    // a program is read without it if it is damaged
		programs, _ := bpfprog.ParsePerfPrograms(feature, false) // those before the damage count
		if len(programs) == 0 {
			return
		}
		raw := programs[0]
		raw.Translated = translated[:len(translated)&^7]
		raw.MapIDs = []uint32{1, 2}
		w := newWorld()
		w.Kernel = everywhere{}
		if arm64 {
			w.Header.Arch = "aarch64"
		}
		bpfasm.KernelTargets(raw, isa.ParseArch(w.Header.Arch), 0x1000)
		if code, err := bpfprog.Parse(raw, types, false); err == nil {
			maps := []annex.Map{{ID: 1, Name: "outer", Type: 12}, {ID: 2, Type: bpfprog.MapRingbuf}}
			annotateAnything(t, w, w.addProgram(code, maps))
		}
	})
}

func annotateAnything(t *testing.T, w *world, functions []*profile.Function) {
	for _, f := range functions {
		w.sample(1, w.at(f, f.Size/2))
		w.sample(1, w.inKernel("bpf_spin_unlock", profile.Role{EnablesInterrupts: true}), w.at(f, f.Size/3))
	}
	annotator := w.annotator(annotate.Options{Instructions: true})
	for _, entry := range annotator.Entries {
		annotator.Helper(entry)
	}
	result, err := annotator.Program(w.Loads)
	if err != nil || result.Total.Count != w.Events[0].Samples {
		t.Fatalf("got %+v and %v for %d samples", result, err, w.Events[0].Samples)
	}
	results := []*annotate.Result{result}
	if placed, err := annotator.Name(w.Programs[0].Name + "+0x4"); err == nil {
		results = append(results, placed)
	}
	for _, result := range results {
		for _, inCodeOrder := range []bool{false, true} {
			options := text.AnnotateOptions{BPF: true, Native: true, CodeOrder: inCodeOrder}
			if err := text.Annotate(io.Discard, term.Style{Width: 80}, result, options); err != nil {
				t.Fatal(err)
			}
		}
		if err := jsonview.Annotate(io.Discard, result, result, nil); err != nil {
			t.Fatal(err)
		}
	}
}

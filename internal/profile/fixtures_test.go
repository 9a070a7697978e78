package profile_test

import (
	"encoding/binary"
	"testing"

	"hotbee/internal/format/bpfprog"
	"hotbee/internal/profile"
	"hotbee/internal/testkit/bpftest"
)

// builtTag is the tag of every program that bpftest builds.
const builtTag = "3031323334353637"

var (
	kernel  = &profile.Object{Name: "[kernel.kallsyms]", Path: "[kernel.kallsyms]", Kind: profile.KindKernel}
	server  = &profile.Object{Name: "server", Path: "/bin/server", Kind: profile.KindUser}
	bpfCode = &profile.Object{Name: "bpf", Kind: profile.KindBPF}
)

// function has one line, with so many bytes of native code.
func function(name string, size int) bpftest.Func {
	line := bpftest.Line{File: "prog.c", Number: 1, Text: name + "();", Native: string(make([]byte, size))}
	return bpftest.Func{Name: name, Lines: []bpftest.Line{line}}
}

// keptLoad is a load with its code, at addresses of its own.
func keptLoad(t *testing.T, id uint32, funcs ...bpftest.Func) *profile.Load {
	t.Helper()
	raw, types := bpftest.Build(binary.LittleEndian, id, uint64(id)<<16, funcs...)
	code, err := bpfprog.Parse(raw, types, false)
	if err != nil {
		t.Fatal(err)
	}
	load := missedLoad(id, funcs[0].Name)
	load.Code = code
	return load
}

func missedLoad(id uint32, name string) *profile.Load {
	load := profile.NewLoad(id)
	load.Name = name
	load.Tag = builtTag
	return load
}

// inlining is the source of a program that some functions were inlined into.
func inlining(names ...string) *profile.ProgramSource {
	source := &profile.ProgramSource{Inlined: map[int][]profile.InlinedCall{}}
	for insn, name := range names {
		source.Inlined[insn] = []profile.InlinedCall{{Name: name}}
	}
	return source
}

func subprogram(load *profile.Load, index int) *profile.Function {
	code := load.Code.Funcs[index]
	return &profile.Function{
		Name: code.Name, Symbol: code.Symbol(), Signature: load.Distinct(index),
		Object: bpfCode, Load: load, Subprogram: index,
	}
}

func inKernel(name string, role profile.Role) *profile.Function {
	return &profile.Function{Name: name, Symbol: name, Object: kernel, Role: role}
}

// sampleOf is a profile of a timer's one sample. The stack is innermost first.
func sampleOf(stack ...*profile.Function) (*profile.Profile, *profile.Sample) {
	p := &profile.Profile{Events: []profile.Event{{Name: "cpu-clock", Maskable: true}}, Functions: stack}
	sample := profile.Sample{Count: 1, Period: 1}
	for i, f := range stack {
		p.Locations = append(p.Locations, profile.Location{Function: f})
		sample.Stack = append(sample.Stack, profile.LocationID(i))
	}
	p.Samples = []profile.Sample{sample}
	return p, &p.Samples[0]
}

func idsOf(loads []*profile.Load) (ids []uint32) {
	for _, load := range loads {
		ids = append(ids, load.ID)
	}
	return ids
}

package cost_test

import (
	"encoding/binary"
	"strings"
	"testing"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfasm"
	"hotbee/internal/testkit/bpftest"
	"hotbee/internal/testkit/story"
)

// The lines of loadCaller's program, besides updates and unlocks.
const (
	takesMap = "map = &flows;"
	readsCPU = "cpu = bpf_get_smp_processor_id();"
)

// loadCaller loads a program whose instructions are real calls of helpers: one that the kernel runs under another
// name, one that it runs under its own, and one that the JIT writes out in place.
func (s *scene) loadCaller() *story.Code {
	code := &story.Code{ID: 1, Addr: addressOf(1), Funcs: []bpftest.Func{{Name: "caller", Lines: []bpftest.Line{
		line("prog.c", 1, takesMap),
		line("prog.c", 1, takesMap), // the instruction takes two slots
		line("prog.c", 2, updates),
		line("prog.c", 3, unlocks),
		line("prog.c", 4, readsCPU),
	}}}}
	raw, types := bpftest.Build(binary.LittleEndian, code.ID, code.Addr, code.Funcs...)
	const (
		loadMap1    = "\x18\x11\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
		callKernel  = "\x85\x00\x00\x00\x00\x00\x10\x00"
		callHelper8 = "\x85\x00\x00\x00\x08\x00\x00\x00"
		nativeCall  = 0xe8
		hashMap     = 1
	)
	raw.Translated = []byte(loadMap1 + callKernel + callKernel + callHelper8)
	raw.MapIDs = []uint32{1}
	for text, callee := range map[string]string{updates: "htab_map_update_elem", unlocks: "bpf_spin_unlock"} {
		call := raw.JIT[code.At(text)-code.Addr:]
		call[0] = nativeCall
		binary.LittleEndian.PutUint32(call[1:], uint32(s.Kernel(callee)&^0xff-after(code, text)))
	}
	s.Annex(&annex.BTF{ID: code.ID, Data: types.Data})
	s.Annex(&annex.Map{ID: 1, Name: "flows", Type: hashMap})
	s.Annex(raw)
	return code
}

func pathOf(a *cost.Account, entry cost.Entry) string {
	var names []string
	for step := range a.Path(entry) {
		switch {
		case step.Frame < 0:
			names = append(names, "("+step.Name+")")
		case a.Profile.FunctionAt(entry.Sample, step.Frame).Label() == step.Name:
			names = append(names, step.Name)
		default:
			names = append(names, step.Name+" at another's frame")
		}
	}
	return strings.Join(names, " > ")
}

func TestAHelperHasOneName(t *testing.T) {
	const thunk = "__x86_return_thunk"
	for _, c := range []struct {
		line string
		// kernel is what the line called, innermost first.
		kernel          []string
		helper, mapUsed string
		path            string
	}{
		{line: takesMap, path: "caller"},
		// The call has yet to run.
		{line: updates, path: "caller"},
		{
			updates, []string{"memcpy", thunk, "htab_map_update_elem"},
			"bpf_map_update_elem", "flows", "caller > (bpf_map_update_elem) > htab_map_update_elem > memcpy",
		},
		{updates, []string{thunk}, "bpf_map_update_elem", "flows", "caller > (bpf_map_update_elem)"},
		// No instruction says which map the lock is in.
		{
			unlocks, []string{"memcpy", "bpf_spin_unlock"},
			"bpf_spin_unlock", bpfasm.UnknownMap, "caller > bpf_spin_unlock > memcpy",
		},
		{unlocks, []string{thunk}, "bpf_spin_unlock", bpfasm.UnknownMap, "caller > (bpf_spin_unlock)"},
		{readsCPU, nil, "bpf_get_smp_processor_id", "", "caller > (bpf_get_smp_processor_id)"},
		// The program returns through a thunk too, and that is its own code.
		{line: takesMap, kernel: []string{thunk}, path: "caller"},
	} {
		s := newScene()
		code := s.loadCaller()
		var stack []uint64
		for _, name := range c.kernel {
			stack = append(stack, s.Kernel(name))
		}
		s.sample(1, append(stack, code.At(c.line)+1, s.Kernel("bpf_trace_run2"))...)
		a := cost.Main(s.profile(t))

		what := c.line + " " + strings.Join(c.kernel, " ")
		callee := a.Helper(a.Entries[0])
		expect(t, what, [2]string{callee.Label(), callee.Map}, [2]string{c.helper, c.mapUsed})
		expect(t, what, pathOf(a, a.Entries[0]), c.path)
		var helpers []cost.Helper
		if c.helper != "" {
			helpers = []cost.Helper{{Name: c.helper, Map: c.mapUsed, Weight: samples(1)}}
		}
		expect(t, what, a.Programs[0].Breakdown().Written.HotLines()[0].Helpers(), helpers)
	}
}

func TestAHelperSumsAllThatRanForIt(t *testing.T) {
	s := newScene()
	code := s.loadCaller()
	s.sample(1, s.Kernel("htab_map_update_elem"), after(code, updates))
	s.sample(2, s.Kernel("htab_update_slowly"), after(code, updates)) // it left by a jump
	s.sample(4, code.At(updates))
	line := cost.Main(s.profile(t)).Programs[0].Breakdown().Written.HotLines()[0]
	expect(t, "the line", costs(line.Part), "4/7/7")
	expect(t, "helpers", line.Helpers(), []cost.Helper{{Name: "bpf_map_update_elem", Map: "flows", Weight: samples(3)}})
}

func TestTimeUnderALockIsNotTheUnlocks(t *testing.T) {
	s := newScene()
	code := s.loadCaller()
	s.sample(3, s.Kernel("bpf_spin_unlock"), after(code, unlocks))
	a := cost.Main(s.profile(t))
	expect(t, "the helper", a.Helper(a.Entries[0]).Label(), "[interrupts off before bpf_spin_unlock]")
	line := a.Programs[0].Breakdown().Written.HotLines()[0]
	expect(t, "under the lock", line.UnderLock, samples(3))
	expect(t, "mostly", line.IsMostlyUnderLock(), true)
	expect(t, "helpers", line.Helpers(), nil)
}

func TestAHelpersOwnLockIsTheHelpers(t *testing.T) {
	s := newScene()
	code := s.loadCaller()
	s.sample(3, s.Kernel("_raw_spin_unlock_irqrestore"), s.Kernel("htab_map_update_elem"), after(code, updates))
	s.sample(1, s.Kernel("htab_map_update_elem"), after(code, updates))
	line := cost.Main(s.profile(t)).Programs[0].Breakdown().Written.HotLines()[0]
	expect(t, "under the program's lock", line.UnderLock, samples(0))
	expect(t, "the line, deferred", line.Deferred, samples(3))
	expect(t, "the call, deferred", line.Calls[0].Deferred, samples(3))
	expect(t, "the call", line.Calls[0].Own, samples(4))
}

func TestAPathPassesThroughCallbacksAndInlinedCalls(t *testing.T) {
	filter := newFilter(1)
	s := newScene(filter)
	s.sample(1, filter.At(mixesAgain), s.Kernel("__x86_indirect_thunk_rax"), s.Kernel("bpf_loop"), after(filter, loops))
	a := cost.Main(s.profile(t))
	expect(t, "as compiled", pathOf(a, a.Entries[0]), "filter > bpf_loop > parse")
	a = a.WithInlinedFrames()
	expect(t, "as written", pathOf(a, a.Entries[0]), "filter > bpf_loop > parse > mix")
}

package annotate

import (
	"fmt"
	"slices"

	"hotbee/internal/format/bpfasm"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/isa"
	"hotbee/internal/profile"
)

func (a *Annotator) annotateBPF(name string, targets []target) (*Result, error) {
	result := a.newResult(name)
	var passedOver []*profile.Program
	for _, t := range targets {
		switch {
		case !t.hasCode() && t.weight.Count > 0:
			result.note(fmt.Sprintf("program %d also has this name and has samples, but the recording lacks its code", t.loads[0].ID))
		case !t.hasCode():
		case t.weight.Count == 0 && len(result.Functions) > 0:
			passedOver = append(passedOver, t.loads...)
		default:
			a.addTarget(result, t)
		}
	}
	if len(result.Functions) == 0 {
		return nil, missingCode(targets[0].loads[0])
	}
	if result.Name = result.Functions[0].Name; len(passedOver) > 0 {
		result.note(fmt.Sprintf("other programs with this name have no samples. To see one, give its ID: %s", listIDs(passedOver)))
	}
	a.explainSamples(result)
	return result, nil
}

func missingCode(program *profile.Program) error {
	if program.ID == 0 {
		return fmt.Errorf("the recording has only the name of %s: the kernel gives out no code for classic BPF, and any other program's only to root", program.Name)
	}
	return fmt.Errorf("the recording lacks the code of %s (program %d), which was gone or hidden when the recorder asked; "+
		"'hotbee record' as root keeps every program", program.Name, program.ID)
}

func (a *Annotator) addTarget(result *Result, t target) {
	code := a.sites.Code(t.loads[0])
	listings := make([]*listing, len(code.Program.Funcs))
	for i, f := range code.Program.Funcs {
		if t.function == wholeProgram || t.function == i {
			listings[i] = a.listBPF(code, f, t.loads)
		}
	}
	var count tally
	for _, load := range t.loads {
		for _, s := range a.charged[load] {
			if a.countBPF(&count, s, listings); len(count.counted) > 0 {
				result.Total.Add(s.Sample)
			}
		}
	}
	for i, l := range listings {
		if l == nil {
			continue
		}
		if result.Event.Maskable {
			markMasked(l, code, code.Program.Funcs[i])
		}
		result.Functions = append(result.Functions, l.finish(t.loads[0].Source.Lines))
	}
	if len(t.loads) > 1 {
		result.note(fmt.Sprintf("the same code was loaded %d times, and its samples are summed. To see one load, give its ID: %s",
			len(t.loads), listIDs(t.loads)))
	}
	a.explainCode(result, code)
}

func (a *Annotator) listBPF(code *bpfasm.Code, f *bpfprog.Func, loads []*profile.Program) *listing {
	l := newListing(&Function{Name: f.Label(), Symbol: f.Symbol(), Program: loads[0], Loads: loads, Addr: f.Addr, Size: uint64(f.Size)})
	records, spans := f.Lines(), recordSpans
	if !slices.ContainsFunc(records, func(record bpfprog.Line) bool { return record.Number > 0 }) {
		records, spans = nil, code.Blocks
	}
	cuts := spans(f)
	if len(cuts) == 0 {
		cuts = []bpfasm.Block{{FirstInsn: f.FirstInsn, EndInsn: f.EndInsn, Addr: f.Addr, End: f.Addr + l.Size}}
	}
	for i, cut := range cuts {
		var source profile.SourceLine
		var inlined []profile.InlinedCall
		if i < len(records) {
			source = profile.SourceLine{File: records[i].File, Line: records[i].Number, Text: records[i].Text}
			inlined = loads[0].Source.InlinedAt(records[i].Insn)
		}
		l.addBlock(source, inlined, cut.Addr, cut.End)
	}
	if !a.options.Instructions && l.HasSource {
		return l
	}
	l.addNative(code.Native(f))
	next := 0
	for _, insn := range code.Insns(f) {
		for next+1 < len(cuts) && insn.Index >= cuts[next+1].FirstInsn {
			next++
		}
		l.Blocks[next].BPF = append(l.Blocks[next].BPF, insn)
	}
	return l
}

// recordSpans cuts a function at its line records. Where their addresses are hidden, no span has native code.
func recordSpans(f *bpfprog.Func) []bpfasm.Block {
	records := f.Lines()
	spans := make([]bpfasm.Block, len(records))
	end, endInsn := f.Addr+uint64(f.Size), f.EndInsn
	if records[0].Addr == 0 {
		end = f.Addr
	}
	for i, record := range slices.Backward(records) {
		addr := min(max(record.Addr, f.Addr), end)
		if i == 0 {
			addr = f.Addr
		}
		spans[i] = bpfasm.Block{FirstInsn: record.Insn, EndInsn: endInsn, Addr: addr, End: end}
		end, endInsn = addr, record.Insn
	}
	return spans
}

// countBPF counts a sample in each frame of its program, from the innermost out to where the program was entered.
func (a *Annotator) countBPF(count *tally, s chargedSample, listings []*listing) {
	p := a.profile
	count.start(s.Sample, s.charge.Deferred)
	for i := s.charge.Frame; i < len(s.Stack); i++ {
		location := &p.Locations[s.Stack[i]]
		f := location.Function
		if f.Program != s.charge.Program {
			// A helper may stand between a callback and the function that passed it.
			if f.Program != nil || f.Role.Interrupt || f.Role.Hook != "" || f.Object.Kind == profile.KindUser {
				return
			}
			continue
		}
		if l := listings[f.Subprogram]; l != nil {
			addr := l.Addr + location.Addr - f.Start
			if i == s.charge.Frame && p.UnlockedBy(s.Sample, s.charge) != nil {
				count.interruptsOff(l, addr, p.HelperName(s.Sample, s.charge))
			} else {
				count.frame(l, addr, i == 0, a.callAt(s.Stack, i))
			}
		}
		if f.Subprogram == 0 {
			return
		}
	}
}

// callAt describes what a frame had called. It has no Name for a sample in the frame's own code.
func (a *Annotator) callAt(stack []profile.LocationID, frame int) Call {
	var call Call
	if frame > 0 {
		callee := a.profile.Locations[stack[frame-1]].Function
		call.Name, call.Kind = callee.Name, callee.Object.Kind
	}
	site := a.sites.At(stack, frame)
	if site == nil {
		return call
	}
	if call.Helper = site.Helper; site.Map != bpfasm.UnknownMap {
		call.Map = site.Map
	}
	if frame == 0 {
		call.Name, call.Kind, call.Inlined = site.Helper, profile.KindBPF, true
	}
	return call
}

func (a *Annotator) explainCode(result *Result, code *bpfasm.Code) {
	program := code.Program
	entry := program.Funcs[0]
	switch {
	case len(program.Raw.LineInfo) > 0 && program.BTF == nil:
		result.note("the recording lacks this program's BTF, and so its source")
	case program.LinesScrambled():
		result.note("the kernel gave wrong lines for this program, so none are shown. It does that to programs with subprograms " +
			"when net.core.bpf_jit_harden blinds their constants")
	case len(entry.Lines()) > 0 && entry.Lines()[0].Addr == 0:
		result.note("samples cannot be placed on lines: the program ran in the interpreter, or kernel.kptr_restrict hid its addresses")
	case len(entry.Lines()) == 0:
		result.note("this program was loaded without line information. Build it with 'clang -g', and keep its .BTF and .BTF.ext sections, to see its source")
	}
	if !a.options.Instructions && len(entry.Lines()) > 0 {
		return
	}
	if len(program.Raw.Translated) == 0 {
		result.note("the recording has no BPF instructions, which perf leaves out and 'hotbee record' keeps")
	}
	switch {
	case len(entry.JIT) == 0:
		result.note("the recording has no native code for this program: it ran in the interpreter, or kptr_restrict or bpf_jit_harden hid the code")
	case code.Arch == isa.Unknown:
		result.note(fmt.Sprintf("native code is shown for x86-64 and arm64, and this recording is from %q", a.profile.Header.Arch))
	}
}

func (a *Annotator) explainSamples(result *Result) {
	event := result.Event
	switch {
	case result.Total.Count > 0 && !event.HasStacks:
		result.note("the recording has no stacks, so time in helpers and subprograms is missing from the lines that called them. Record with -g")
	case result.Total.Count > 0:
	case event.NoKernel:
		result.note(result.Name + " has no samples: " + event.Name + " leaves out the kernel, where BPF runs. Record as root")
	case a.weights[result.Functions[0].Program].Count > 0:
		result.note(result.Name + " has no samples, though its program has")
	case !a.profile.SystemWide:
		result.note(result.Name + " has no samples. It may run in the context of other tasks, which 'hotbee record -a' samples too")
	default:
		result.note(result.Name + " has no samples")
	}
	if result.Total.Count == 0 && event.Maskable && !event.NoKernel {
		result.note(event.Name + " cannot sample a program that runs with interrupts off, as on most scheduler hooks")
	}
}

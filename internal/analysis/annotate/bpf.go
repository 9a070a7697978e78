package annotate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/format/bpfasm"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/isa"
	"hotbee/internal/profile"
)

func (a Annotator) annotateBPF(targets []target) (*Result, error) {
	result := &Result{Event: a.Event}
	var passedOver []*profile.Load
	for _, t := range targets {
		switch {
		case !t.hasCode() && t.weight.Count > 0:
			result.note(profile.Notice{Kind: profile.NamesakeWithoutCode, Names: idsOf(t.loads)})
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
	result.Name = result.Functions[0].Name
	if len(passedOver) > 0 {
		result.note(profile.Notice{Kind: profile.IdleNamesakes, Names: idsOf(passedOver)})
	}
	a.explainSamples(result)
	return result, nil
}

func idsOf(loads []*profile.Load) (ids []string) {
	for _, load := range loads {
		ids = append(ids, strconv.FormatUint(uint64(load.ID), 10))
	}
	return ids
}

func missingCode(load *profile.Load) error {
	if load.ID == 0 {
		return fmt.Errorf("the recording has only the name of %s: the kernel gives out no code for classic BPF, "+
			"and any other program's only to root", load.Name)
	}
	return fmt.Errorf("the recording lacks the code of %s (program %d), which was gone or hidden when the recorder "+
		"asked; 'hotbee record' as root keeps every program", load.Name, load.ID)
}

func (a Annotator) addTarget(result *Result, t target) {
	code := a.Code(t.loads[0])
	var hosts []*host
	for _, f := range code.Program.Funcs {
		hosts = append(hosts, a.cutBPF(code, f, t))
	}
	breakdown := a.Breakdown(t.loads, cost.Detail{Describe: func(location *profile.Location) cost.Place {
		return placeInBPF(location, hosts, t.focus)
	}})
	for _, function := range breakdown.Compiled.Functions {
		// Without BTF, a profile makes up names that the code does not have.
		if at := function.Subprogram; at < len(hosts) && code.Program.Funcs[at].Name == "" {
			hosts[at].key = function.Name
		}
	}
	s := a.newSheet(t.focus, hosts, breakdown)
	if a.Event.Maskable {
		for i, h := range hosts {
			markMasked(h, code, code.Program.Funcs[i])
		}
	}
	for _, l := range s.listings {
		result.Functions = append(result.Functions, l.finish(t.loads[0].Source.Lines))
	}
	result.Total = result.Total.Plus(breakdown.Weight)
	if len(t.loads) > 1 {
		result.note(profile.Notice{Kind: profile.LoadsSummed, Names: idsOf(t.loads)})
	}
	a.explainCode(result, t.loads[0])
}

func placeInBPF(location *profile.Location, hosts []*host, on focus) cost.Place {
	at := cost.Place{Source: location.Source, Inlined: location.Inlined}
	f := location.Function
	if f.Code() == nil {
		// A load whose code was missed has only the names of its functions.
		at.Outside = !slices.ContainsFunc(hosts, func(h *host) bool { return h.isNamed && h.key == f.Label() }) && !on.whole
		return at
	}
	h := hosts[f.Subprogram]
	at.Outside = h.depth(on, location.Inlined) == 0
	_, at.Sums = h.blockOf(location)
	return at
}

func (a Annotator) cutBPF(code *bpfasm.Code, f *bpfprog.Func, t target) *host {
	load := t.loads[0]
	h := &host{isNamed: t.focus.whole || slices.Contains(t.focus.subprograms, f.Index)}
	h.Function = Function{
		Name: f.Label(), Label: cmp.Or(load.Distinct(f.Index), f.Label()), Symbol: f.Symbol(),
		Load: load, Loads: t.loads, Addr: f.Addr, Size: uint64(f.Size),
	}
	h.key = h.Label
	if f.Name == "" {
		h.key += "#" + strconv.Itoa(f.Index)
	}
	records := f.Lines()
	var cuts []bpfasm.Block
	if slices.ContainsFunc(records, func(record bpfprog.Line) bool { return record.Number > 0 }) {
		cuts = recordSpans(f)
	} else {
		records = nil
		cuts = code.Blocks(f)
	}
	if len(cuts) == 0 {
		cuts = []bpfasm.Block{{FirstInsn: f.FirstInsn, EndInsn: f.EndInsn, Addr: f.Addr, End: f.Addr + h.Size}}
	}
	for i, cut := range cuts {
		var source profile.SourceLine
		var inlined []profile.InlinedCall
		if i < len(records) {
			source = profile.SourceLine{File: records[i].File, Line: records[i].Number, Text: records[i].Text}
			inlined = load.Source.InlinedAt(records[i].Insn)
		}
		h.addBlock(source, inlined, cut.Addr, cut.End)
	}
	if a.options.Instructions || !h.HasSource {
		a.addNative(h, isa.ParseArch(a.Profile.ArchOf(load)), code.Native(f))
		h.addBPF(code.Insns(f), cuts)
	}
	return h
}

func (h *host) addBPF(insns []bpfasm.Insn, cuts []bpfasm.Block) {
	next := 0
	for _, insn := range insns {
		for next+1 < len(cuts) && insn.Index >= cuts[next+1].FirstInsn {
			next++
		}
		h.Blocks[next].BPF = append(h.Blocks[next].BPF, insn)
	}
}

// recordSpans cuts a function at its line records. Where their addresses are hidden, no span has native code.
func recordSpans(f *bpfprog.Func) []bpfasm.Block {
	records := f.Lines()
	spans := make([]bpfasm.Block, len(records))
	end := f.Addr + uint64(f.Size)
	endInsn := f.EndInsn
	if records[0].Addr == 0 {
		end = f.Addr
	}
	for i, record := range slices.Backward(records) {
		addr := min(max(record.Addr, f.Addr), end)
		if i == 0 {
			addr = f.Addr
		}
		spans[i] = bpfasm.Block{FirstInsn: record.Insn, EndInsn: endInsn, Addr: addr, End: end}
		end = addr
		endInsn = record.Insn
	}
	return spans
}

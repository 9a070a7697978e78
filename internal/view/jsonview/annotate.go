package jsonview

import (
	"encoding/hex"
	"io"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/profile"
)

type annotation struct {
	Name            string              `json:"name"`
	Event           *string             `json:"event"`
	Samples         uint64              `json:"samples"`
	Period          uint64              `json:"period"`
	Position        *annotatedPosition  `json:"position"`
	Functions       []annotatedFunction `json:"functions"`
	SourceFunctions []annotatedFunction `json:"source_functions"`
	Notes           []string            `json:"notes"`
	Warnings        []string            `json:"warnings"`
	Notices         []notice            `json:"notices"`
}

type annotatedCost struct {
	Self        uint64 `json:"self"`
	Total       uint64 `json:"total"`
	SelfPeriod  uint64 `json:"self_period"`
	TotalPeriod uint64 `json:"total_period"`
}

type annotatedFunction struct {
	Name      string   `json:"name"`
	Signature *string  `json:"signature"`
	Inlined   bool     `json:"inlined"`
	Symbol    string   `json:"symbol"`
	Prog      *string  `json:"prog"`
	ProgIDs   []uint32 `json:"prog_ids"`
	DSO       *string  `json:"dso"`
	Addr      *Address `json:"addr"`
	Size      *uint64  `json:"size"`
	annotatedCost
	Own       uint64          `json:"own"`
	OwnPeriod uint64          `json:"own_period"`
	Lines     []annotatedLine `json:"lines"`
}

type annotatedSource struct {
	File *string `json:"file"`
	Line *int    `json:"line"`
	Text *string `json:"text"`
}

type annotatedLine struct {
	Kind string `json:"kind"`
	annotatedSource
	annotatedCost
	Deferred uint64            `json:"deferred"`
	Masked   bool              `json:"masked"`
	Calls    []annotatedCall   `json:"calls"`
	BPF      []annotatedInsn   `json:"bpf"`
	Native   []annotatedNative `json:"native"`
}

type annotatedCall struct {
	Name        string  `json:"name"`
	Kind        string  `json:"kind"`
	Helper      *string `json:"helper"`
	Map         *string `json:"map"`
	Inlined     bool    `json:"inlined"`
	Expanded    bool    `json:"expanded"`
	Total       uint64  `json:"total"`
	TotalPeriod uint64  `json:"total_period"`
	Deferred    uint64  `json:"deferred"`
}

type annotatedInsn struct {
	Index int     `json:"index"`
	Bytes string  `json:"bytes"`
	Text  string  `json:"text"`
	Note  *string `json:"note"`
}

type annotatedNative struct {
	Addr  Address `json:"addr"`
	Bytes string  `json:"bytes"`
	Text  string  `json:"text"`
	annotatedCost
}

type annotatedPosition struct {
	Offset Address `json:"offset"`
	Addr   Address `json:"addr"`
	annotatedSource
	Caller *annotatedSource `json:"caller"`
}

// Annotate prints functions with the cost of each line and instruction, both as they were compiled and as they
// were written. For a function that was only inlined, the two are the same. warnings are the profile's.
func Annotate(w io.Writer, compiled, written *annotate.Result, warnings []profile.Notice) error {
	document := annotation{
		Name:            compiled.Name,
		Event:           Known(compiled.Event.Name),
		Samples:         compiled.Total.Count,
		Period:          compiled.Total.Period,
		Functions:       mapList(compiled.Functions, annotateFunction),
		SourceFunctions: mapList(written.Functions, annotateFunction),
		Notes:           Sentences(compiled.Notes),
		Warnings:        Sentences(warnings),
		Notices:         notices(warnings, compiled.Notes),
	}
	if at := compiled.Position; at != nil {
		document.Position = &annotatedPosition{
			Offset: Address(at.Offset), Addr: Address(at.Addr), annotatedSource: annotateSource(at.Line),
		}
		if at.Caller != nil {
			document.Position.Caller = new(annotateSource(at.Caller))
		}
	}
	return Write(w, document)
}

func annotateCost(cost annotate.Cost) annotatedCost {
	return annotatedCost{cost.Self.Count, cost.Total.Count, cost.Self.Period, cost.Total.Period}
}

func annotateSource(line *annotate.Line) annotatedSource {
	return annotatedSource{Known(line.File), Known(line.Number), Known(line.Text)}
}

func annotateFunction(f *annotate.Function) annotatedFunction {
	function := annotatedFunction{
		Name: f.Name, Symbol: f.Symbol, ProgIDs: []uint32{}, Addr: Known(Address(f.Addr)), Size: Known(f.Size),
		Inlined: f.Inlined, annotatedCost: annotateCost(f.Cost), Own: f.Own.Count, OwnPeriod: f.Own.Period,
	}
	if f.Label != f.Name {
		function.Signature = &f.Label
	}
	if f.Load != nil {
		function.Prog = &f.Load.Name
	} else {
		function.DSO = &f.Object.Path
	}
	for _, load := range f.Loads {
		function.ProgIDs = append(function.ProgIDs, load.ID)
	}
	for _, line := range f.Lines {
		function.Lines = append(function.Lines, annotateLine(line))
	}
	return function
}

var annotatedLineKinds = [...]string{
	annotate.Source:        "source",
	annotate.NoSource:      "no_source",
	annotate.InterruptsOff: "interrupts_off",
}

func annotateLine(line *annotate.Line) annotatedLine {
	out := annotatedLine{
		Kind: annotatedLineKinds[line.Kind], annotatedSource: annotateSource(line), annotatedCost: annotateCost(line.Cost),
		Deferred: line.Deferred.Count, Masked: line.Masked,
		Calls: []annotatedCall{}, BPF: []annotatedInsn{}, Native: []annotatedNative{},
	}
	for _, call := range line.Calls {
		out.Calls = append(out.Calls, annotatedCall{
			call.Name, call.Kind.String(), Known(call.Helper), knownMap(call.Map), call.Inlined, call.Expanded,
			call.Count, call.Period, call.Deferred.Count,
		})
	}
	for _, block := range line.Blocks {
		for _, insn := range block.BPF {
			out.BPF = append(out.BPF, annotatedInsn{insn.Index, hex.EncodeToString(insn.Bytes), insn.Text, Known(insn.Note)})
		}
		for _, native := range block.Native {
			out.Native = append(out.Native, annotatedNative{
				Address(native.Addr), hex.EncodeToString(native.Bytes), native.Text, annotateCost(native.Cost),
			})
		}
	}
	return out
}

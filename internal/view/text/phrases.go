package text

import (
	"fmt"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/analysis/report"
	"hotbee/internal/format/bpfasm"
	"hotbee/internal/profile"
	"hotbee/internal/view/term"
)

// The interactive views word things as the printed ones do. All of these return clean text.

// Headline sums up an overview.
func Headline(p *profile.Profile, o *report.Overview) string { return headline(p, o) }

// ProgramIDs is a program's ID, or the number of its loads.
func ProgramIDs(loads []*profile.Program) string { return programIDs(loads) }

// Origin says which program or binary a function is part of.
func Origin(f *annotate.Function) string { return term.Clean(annotatedOrigin(f)) }

// BPFInstruction spells a BPF instruction after its index.
func BPFInstruction(insn bpfasm.Insn) string { return spellInsn(insn, false) }

// NativeInstruction spells a machine instruction after its offset in a function.
func NativeInstruction(f *annotate.Function, native *annotate.Native) string {
	return spellNative(native.Addr-f.Addr, native.Bytes, native.Text, false)
}

// Call names what a line called, both as it ran and as it was written.
func Call(call *annotate.Call) string {
	name, written := call.Name, call.Helper
	if call.Map != "" {
		written += "(" + call.Map + ")"
	}
	switch {
	case call.Expanded:
		name += ", inlined; counted at its own lines"
	case call.Inlined:
		name = written + ", inlined"
	case call.Helper == call.Name:
		name = written
	case written != "":
		name += ", for " + written
	}
	if call.Deferred.Count > 0 {
		name += fmt.Sprintf(" (%s of it with interrupts off)", term.Percent(call.Deferred.Percent(call.Period)))
	}
	return term.Clean(name)
}

package text

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/analysis/cost"
	"hotbee/internal/format/bpfasm"
	"hotbee/internal/profile"
	"hotbee/internal/view/term"
)

// The interactive views and the page word things as the printed ones do.

// ProgramIDs is a program's ID, or the number of its loads.
func ProgramIDs(loads []*profile.Load) string {
	switch {
	case len(loads) > 1:
		return term.Plural(len(loads), "load")
	case loads[0].ID == 0:
		return ""
	}
	return strconv.FormatUint(uint64(loads[0].ID), 10)
}

// ProgramKind is what a load is attached to, or else its type.
func ProgramKind(load *profile.Load) string { return cmp.Or(load.Attach(), load.Type) }

// CountedMark follows the name of what has its cost from the kernel's counts, and not from samples.
func CountedMark(usage cost.Usage) string {
	if usage.Basis == cost.Counted {
		return "  [counted]"
	}
	return ""
}

// RunCells spells runs and the time of one. What is unknown is blank.
func RunCells(counts cost.Counts) (runs, perRun string) {
	if counts.Known {
		runs = term.Count(counts.Runs)
	}
	if ns, known := counts.PerRun(); known {
		perRun = term.Duration(ns)
	}
	return runs, perRun
}

// Tally spells a weight in a unit: "4,000 samples".
func Tally(unit profile.Unit, weight profile.Weight) string {
	return term.Plural(unit.Of(weight), unit.Full)
}

// AmountOf says, in clean text, how much of an event there is.
func AmountOf(event *profile.Event, weight profile.Weight) string {
	unit := event.Unit()
	if unit.IsExact() {
		return Tally(unit, weight)
	}
	if event.Elapsed != profile.NotElapsed {
		return term.Duration(float64(weight.Period)) + " in " + Tally(unit, weight) + " of " + term.Clean(event.Name)
	}
	return Tally(unit, weight) + " of " + term.Clean(event.Name)
}

// AmountTitle heads a column of AmountCell.
func AmountTitle(event *profile.Event) string {
	if event.InNanoseconds() {
		return event.TimeTitle()
	}
	return event.Unit().Title()
}

// AmountCell is the time that samples stand for, or else a number of the event's unit.
func AmountCell(event *profile.Event, weight profile.Weight) string {
	if event.InNanoseconds() {
		return term.Duration(float64(weight.Period))
	}
	return term.Count(event.Unit().Of(weight))
}

// noShare stands where counted time is no part of what was sampled.
const noShare = "-"

const underLockPrefix = "[deferred] interrupts were off before: "

// LinePlace is file.c:57, or the function for code without a line.
func LinePlace(line *cost.Line) string { return cmp.Or(line.Source.String(), line.Function.Name) }

// NotableHelpers are those that take a tenth of a line's time or more, the costliest first.
func NotableHelpers(line *cost.Line) []cost.Helper {
	return slices.DeleteFunc(line.Helpers(), func(helper cost.Helper) bool {
		return 10*helper.Weight.Period < line.Own.Period
	})
}

// HelperOnMap names a helper, and the map that it worked on.
func HelperOnMap(helper cost.Helper) string {
	if helper.Map == "" {
		return helper.Name
	}
	return helper.Name + " on " + helper.Map
}

// Origin says, in clean text, which program or binary a function is part of.
func Origin(f *annotate.Function) string {
	within := "in "
	if f.Inlined {
		within = "inlined in "
	}
	if f.Load == nil {
		return term.Clean(within + f.Object.Path)
	}
	origin := strings.TrimSpace(f.Load.Type + " program " + strconv.FormatUint(uint64(f.Load.ID), 10))
	if f.Symbol != f.Load.Code.Funcs[0].Symbol() {
		origin = within + f.Load.Name + ", " + origin
	}
	return term.Clean(origin)
}

// BPFInstruction spells a BPF instruction after its index, in clean text.
func BPFInstruction(insn bpfasm.Insn) string { return spellInsn(insn, false) }

// NativeInstruction spells a machine instruction after its offset in a function, in clean text.
func NativeInstruction(native *annotate.Native) string {
	return spellNative(native.Offset, native.Bytes, native.Text, false)
}

// Calls returns what a line called, the costliest first. A helper has one entry for each map, however many
// kernel functions ran for it: the costliest of those stands for all.
func Calls(line *annotate.Line) []annotate.Call {
	var calls []annotate.Call
	for _, call := range line.Calls {
		at := slices.IndexFunc(calls, func(other annotate.Call) bool {
			return isHelper(&call) && isHelper(&other) && other.Helper == call.Helper && other.Map == call.Map
		})
		if at < 0 {
			calls = append(calls, call)
			continue
		}
		calls[at].Weight = calls[at].Plus(call.Weight)
		calls[at].Series = calls[at].Series.Plus(call.Series)
		calls[at].Deferred = calls[at].Deferred.Plus(call.Deferred)
	}
	slices.SortStableFunc(calls, func(x, y annotate.Call) int { return cmp.Compare(y.Period, x.Period) })
	return calls
}

// isHelper is false for a callback, which a helper that was written out in place calls directly.
func isHelper(call *annotate.Call) bool {
	return call.Helper != "" && (call.Kind != profile.KindBPF || call.Inlined)
}

// Call names, in clean text, what a line called: first as it was written, then as it ran.
func Call(call *annotate.Call) string {
	name := call.Label()
	if call.Map != "" && call.Map != bpfasm.UnknownMap {
		name += "(" + call.Map + ")"
	}
	switch {
	case call.Apart:
		name += ", inlined; counted at its own lines"
	case call.Expanded || call.Inlined:
		name += ", inlined"
	case call.Name != call.Label() && isHelper(call):
		name += ", as " + call.Name
	case call.Name != call.Label():
		name = call.Name + ", through " + name
	}
	if call.Deferred.Count > 0 {
		name += fmt.Sprintf(" (%s of it with interrupts off)", term.Percent(call.Deferred.Percent(call.Period)))
	}
	return term.Clean(name)
}

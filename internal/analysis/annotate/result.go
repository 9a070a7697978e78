// Package annotate sets a function's source, BPF instructions and native code side by side with their cost.
package annotate

import (
	"hotbee/internal/analysis/cost"
	"hotbee/internal/format/bpfasm"
	"hotbee/internal/format/isa"
	"hotbee/internal/profile"
)

// Result is one or more functions, annotated. Its text is as recorded: views must clean or escape it.
type Result struct {
	// Name is the program or function that was asked for, or chosen.
	Name  string
	Event profile.Event
	// Total is the samples in these functions and their callees, each counted once. Shares are of this.
	Total profile.Weight
	// Functions are in the order of each program's code, and the hottest program is first. Unless the
	// options say AsCompiled, each function that was inlined has a place of its own.
	Functions []*Function
	// Position is set if the name had an offset.
	Position *Position
	// Notes are about this result. The profile's warnings are not among them.
	Notes []profile.Notice
}

// Cost is a part's own samples, and those with its callees.
type Cost = cost.Sum

// Function is a function of a BPF program, of a user binary or of the kernel.
type Function struct {
	Cost
	// Own is Self with the helpers that it called.
	Own profile.Weight
	// Series, here and in the parts below, is the total in each of the options' Buckets. OwnSeries is Own.
	Series, OwnSeries cost.Series
	// Name is bare, and Label tells the function from its overloads.
	Name, Label string
	// Inlined says that the compiler inlined it. It then has no Symbol, Addr or Size.
	Inlined bool
	Symbol  string // as perf spells it
	// Load is nil outside BPF. Where the same code was loaded several times, its samples
	// are summed: Load is then the hottest, and Loads lists them all.
	Load  *profile.Load
	Loads []*profile.Load
	// Object is set outside BPF.
	Object *profile.Object
	// Addr is a runtime address in BPF and kernel code, and an ELF address in user code.
	Addr, Size uint64
	// HasSource is false if no line is known. All code is then under one line of the kind NoSource.
	HasSource bool
	// lacksText says that it is kernel code whose lines have only numbers.
	lacksText bool
	// Lines are in source order: the function's own file, then each file that code was inlined from, then NoSource.
	// Where the source file is at hand, lines without code fill the gaps.
	// The totals add up to the function's, unless it is recursive.
	Lines []*Line
	// Blocks are those of all lines, in the order of the code.
	Blocks []*Block
}

// ShowsCodeOf says whether a line's instructions are to stand in for its text, even if none were asked for.
func (f *Function) ShowsCodeOf(line *Line) bool { return f.lacksText && line.Total.Count > 0 }

// LineKind tells lines of source from the rows that stand among them.
type LineKind uint8

// The kinds of line.
const (
	// Source is a line of a file.
	Source LineKind = iota
	// NoSource holds the code that the compiler gave no line.
	NoSource
	// InterruptsOff holds the samples that fell due while the program had interrupts off. It stands before
	// the line that turned them back on, has no code, and its Text names it. No one line is to blame.
	InterruptsOff
)

// Line is a line of source with all the code that came from it.
type Line struct {
	Cost
	Series cost.Series
	Kind   LineKind
	File   string // "" if unknown
	Number int    // 0 unless the kind is Source
	Text   string // "" if unknown
	// Masked says that code of this line runs with interrupts off, where this event cannot sample.
	Masked bool
	// Deferred is the part of Total that was spent with interrupts off, before the place where it was sampled.
	Deferred profile.Weight
	Calls    []Call // the costliest first
	Blocks   []*Block
}

// Call is the cost of a function that a line called.
type Call struct {
	profile.Weight
	cost.Callee
	Series cost.Series
	// Apart marks a function that the compiler inlined, whose samples are not in this line's Total. They count
	// at its own lines, which stand in the same listing.
	Apart    bool
	Deferred profile.Weight
}

// Block is a run of consecutive instructions that came from one line.
type Block struct {
	Cost
	Line      *Line
	Addr, End uint64
	// Inlined has the calls that the compiler inlined around the block, innermost first, where DWARF was at hand.
	Inlined []profile.InlinedCall
	// BPF and Native are filled in on request, as far as the recording has them.
	BPF    []bpfasm.Insn
	Native []Native

	source profile.SourceLine
}

// Native is a machine instruction.
type Native struct {
	isa.Line
	Cost
	Series cost.Series
	// Offset is from the start of the function that has the symbol.
	Offset uint64
}

// Position is the answer to NAME+0x8a. It lies in the result's first function.
type Position struct {
	Offset uint64
	Line   *Line
	// Addr is where the instruction at the offset starts.
	Addr uint64
	// Caller is the line of the call that returns to the offset, or nil. In a stack trace, that is the line meant.
	Caller *Line
}

// Package annotate sets a function's source, BPF instructions and native code side by side with their cost.
package annotate

import (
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
	// Functions are in the order of each program's code, and the hottest program is first.
	Functions []*Function
	// Position is set if the name had an offset.
	Position *Position
	// Notes are sentences about this result, without a full stop. The profile's warnings are not among them.
	Notes []string
}

// Cost is a part's own samples, and those with its callees.
type Cost struct{ Self, Total profile.Weight }

// Function is a BPF function or a function of a user binary.
type Function struct {
	Cost
	Name   string
	Symbol string // as perf spells it
	// Program is nil for user code. Where the same code was loaded several times, its samples
	// are summed: Program is then the hottest load, and Loads lists them all.
	Program *profile.Program
	Loads   []*profile.Program
	// Object is set for user code.
	Object *profile.Object
	// Addr is a runtime address in BPF code, and an ELF address in user code.
	Addr, Size uint64
	// HasSource is false if no line is known. All code is then under one line of the kind NoSource.
	HasSource bool
	// Lines are in source order: the function's own file, then each file that code was inlined from, then NoSource.
	// Where the source file is at hand, lines without code fill the gaps. The totals add up to the function's, unless it is recursive.
	Lines []*Line
	// Blocks are those of all lines, in the order of the code.
	Blocks []*Block
}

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
	// Name is the function that ran, such as htab_map_update_elem. For an inlined helper it is the helper.
	Name string
	Kind profile.Kind
	// Helper and Map are as in the source, such as bpf_map_update_elem and its map. Either may be "".
	Helper, Map string
	// Inlined marks samples in the program's own code, which also count as the line's Self.
	Inlined bool
	// Expanded marks a function that the compiler inlined. Its samples count at its own lines, and not in this line's Total.
	Expanded bool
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
}

// Native is a machine instruction.
type Native struct {
	isa.Line
	Cost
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

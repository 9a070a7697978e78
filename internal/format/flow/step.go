package flow

import "hotbee/internal/format/isa"

// Step is some instructions that ran one after the other, and then perhaps a branch. Or else it is a Note.
type Step struct {
	Scene
	// The first Count instructions of Block ran. Block may be nil if none did.
	Block *Block
	Count int32
	// Branch is 0 if control fell through. From or To is 0 where the trace does not tell.
	Branch   Branch
	From, To uint64
	Note     *Note
}

// Scene is when and in which thread something ran.
type Scene struct {
	// Time is in nanoseconds, and 0 if unknown. Moment places the step among the recording's records.
	Time, Moment uint64
	Pid, Tid     int32
}

// Branch describes a change of flow by perf's flags.
type Branch uint16

// The flags. Taken is in every Branch but 0.
const (
	Taken Branch = 1 << iota
	Call
	Return
	Conditional
	Syscall
	// Async marks a branch that no instruction made. From is then the instruction that did not get to run.
	Async
	Interrupt
	Abort
	// Begin and End say that tracing went on or off here.
	Begin
	End
)

// HardwareInterrupt is the branch to the handler of an interrupt or a fault.
const HardwareInterrupt = Taken | Call | Async | Interrupt

var branchNames = map[Branch]string{
	0: "jmp", Call: "call", Return: "return", Conditional: "jcc", Call | Interrupt: "int", Return | Interrupt: "iret",
	Call | Syscall: "syscall", Return | Syscall: "sysret",
	Async: "async", Call | Async | Interrupt: "hw int", Async | Abort: "tx abrt",
}

// String is perf's name for the branch.
func (b Branch) String() string {
	kind := b &^ (Taken | Begin | End)
	switch {
	case b == 0:
		return ""
	case b&Begin != 0:
		return "tr strt"
	case b&End != 0 && kind == 0:
		return "tr end"
	case b&End != 0:
		return "tr end  " + branchNames[kind]
	}
	return branchNames[kind]
}

// Note is something in a trace other than instructions. Its step's From is the address at which it came, or 0.
type Note struct {
	Kind  NoteKind
	Value uint64
	// Fault and Cause are set for a NoteFault.
	Fault Fault
	Cause string
}

// NoteKind says what a Note's Value is.
type NoteKind uint8

// The kinds of note.
const (
	NoteFault   NoteKind = iota
	NoteSync             // the offset of a PSB packet
	NoteRatio            // the ratio of the core's clock to the bus's
	NotePTWrite          // the operand of a ptwrite instruction
)

// Fault is why a part of a trace could not be followed. The numbers are perf's codes.
type Fault uint8

// The faults.
const (
	FaultBadPacket   Fault = 3
	FaultNoCode      Fault = 5
	FaultMismatch    Fault = 6
	FaultOverflow    Fault = 7
	FaultLost        Fault = 8
	FaultUnsupported Fault = 9
	FaultEndlessLoop Fault = 10
)

// Machine is the traced machine, as far as a decoder needs it.
type Machine interface {
	// Enter moves to a time, or 0 if the trace has none, and to the thread that the trace names, or -1.
	Enter(time uint64, tid int32) Scene
	// Block returns the code at an address in the scene last entered. A trace's times lag, so where there
	// is no code yet it may ask for the next time that the trace gives, which is 0 if that is unknown.
	Block(arch isa.Arch, addr uint64, nextTime func() uint64) (*Block, error)
}

// Decoder follows one trace.
type Decoder interface {
	// Next returns some steps, which are valid until the next call, or none at the end of the trace.
	Next() []Step
}

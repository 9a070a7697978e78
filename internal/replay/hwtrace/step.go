package hwtrace

import (
	"hotbee/internal/format/flow"
	"hotbee/internal/replay/resolve"
)

// Step is a step of a hardware trace, resolved. It is valid only during the call that receives it.
type Step struct {
	*flow.Step
	// Code is the step's block. It is nil if no instruction ran.
	Code *Block
	CPU  int32

	stream *stream
	thread *thread
}

// Sink receives the events that an Itrace asks for, in the order of time.
type Sink interface {
	// Instructions receives the step's instructions from first up to end.
	// Each is a sample that stands for period of them.
	Instructions(step *Step, first, end int, period uint64)
	Branch(step *Step)
	Note(step *Step)
}

// enter makes the step's thread and time the context of the resolver's lookups.
func (v *Step) enter() *resolve.Task { return v.stream.resolver.Enter(v.Pid, v.Tid, v.Moment) }

// Comm is the thread's name.
func (v *Step) Comm() string { return v.enter().Comm }

// Resolve looks up an address, such as a branch's target, in the step's process and time.
func (v *Step) Resolve(addr uint64) resolve.Frame {
	if v.Code != nil && v.Code.Addr(int(v.Count)-1) == addr {
		return v.Code.Frames[v.Count-1]
	}
	v.enter()
	return v.stream.resolver.Frame(v.stream.modeOf(addr), addr)
}

// NominalClock is the core's clock at which the time stamp counter runs: as a ratio to the bus's, and in MHz.
// Either is 0 if it is unknown.
func (v *Step) NominalClock() (ratio, megahertz uint64) {
	x := v.stream.index
	if x.info.IntelPT == nil {
		return 0, 0
	}
	ticksPerMillisecond := x.clock.Counter(x.clock.Zero + 1e6)
	return x.info.IntelPT.MaxNonTurboRatio, (ticksPerMillisecond + 500) / 1000
}

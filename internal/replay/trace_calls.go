package replay

import (
	"slices"

	"hotbee/internal/format/flow"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
)

// tracedThread follows a thread's calls and returns. It knows only the calls that the trace has shown.
type tracedThread struct {
	tid   int32
	calls []tracedCall
}

type tracedCall struct {
	// returnTo is the address after the call, or that of the instruction which an interrupt put off.
	returnTo    uint64
	interrupted bool
	// chain numbers the stack up to this call, for a pass that sums by stack. It is 0 until that needs it.
	chain int32
}

// maxCalls bounds a stack that returns never unwind, as after longjmp.
const maxCalls = 2 * maxCallers

func (t *tracer) threadOf(tid, cpu int32) *tracedThread {
	// Each CPU has an idle thread of its own, and they share their ID.
	key := [2]int32{tid, -1}
	if tid <= 0 {
		key[1] = cpu
	}
	if t.threads[key] == nil {
		if len(t.threads) == maxCachedTasks {
			clear(t.threads)
		}
		t.threads[key] = &tracedThread{tid: tid}
	}
	return t.threads[key]
}

// before takes in a call, and a start of tracing, so that a branch's event has the depth of the function that it enters.
func (t *tracedThread) before(v *TraceStep) {
	switch {
	case v.Branch&flow.Begin != 0:
		t.unwindTo(v.To)
	case v.Branch&flow.Call == 0:
	case v.Branch&flow.Async != 0:
		t.push(tracedCall{returnTo: v.From, interrupted: true})
	case v.Code != nil && v.To != v.Code.End:
		t.push(tracedCall{returnTo: v.Code.End})
	}
}

// after takes in a return. One that matches no call still ends the newest, as that of a retpoline does.
func (t *tracedThread) after(v *TraceStep) {
	if v.Branch&flow.Return != 0 && !t.unwindTo(v.To) && v.Branch&flow.End == 0 && len(t.calls) > 0 {
		t.calls = t.calls[:len(t.calls)-1]
	}
}

func (t *tracedThread) push(call tracedCall) {
	if len(t.calls) == maxCalls {
		t.calls = slices.Delete(t.calls, 0, maxCalls/2)
	}
	t.calls = append(t.calls, call)
}

func (t *tracedThread) unwindTo(addr uint64) bool {
	for i, call := range slices.Backward(t.calls) {
		if call.returnTo == addr {
			t.calls = t.calls[:i]
			return true
		}
	}
	return false
}

// Depth is the number of calls that the thread is in. A call's own branch counts it already, and a return's still does.
func (v *TraceStep) Depth() int { return len(v.thread.calls) }

// AppendCallers adds at most limit callers, innermost first.
func (v *TraceStep) AppendCallers(frames []Frame, limit int) []Frame {
	t, calls := v.stream.tracer, v.thread.calls
	t.enter(v.Pid, v.Tid, v.Moment)
	for _, call := range slices.Backward(calls[max(0, len(calls)-limit):]) {
		id, _ := t.locate(t.modeOf(call.returnTo), call.returnTo, !call.interrupted)
		frames = append(frames, Frame{Addr: call.returnTo, Exact: t.place.addr, IsCaller: t.place.caller, ID: id, Location: &t.located[id].Location})
	}
	return frames
}

// Charge attributes an instruction of the step to a program, through the calls that led to it.
func (v *TraceStep) Charge(leaf Frame) profile.Charge {
	frames := []Frame{leaf}
	if leaf.Function.Program == nil && v.stream.modeOf(leaf.Addr) == perfdata.ModeKernel {
		frames = v.AppendCallers(frames, maxCallers)
	}
	return profile.ChargeStack(len(frames), func(i int) *profile.Function { return frames[i].Function })
}

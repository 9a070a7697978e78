package hwtrace

import (
	"slices"

	"hotbee/internal/format/flow"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/replay/resolve"
)

// thread follows a thread's calls and returns. It knows only the calls that the trace has shown.
type thread struct {
	tid   int32
	calls []openCall
}

type openCall struct {
	// returnTo is the address after the call, or that of the instruction which an interrupt put off.
	returnTo    uint64
	interrupted bool
	// mark is the sink's. See Step.CallMark.
	mark int32
}

// maxThreads keeps memory flat on a host with endless short tasks.
const maxThreads = 1 << 14

// maxCalls bounds a stack that returns never unwind, as after longjmp.
const maxCalls = 2 * maxCallers

func (t *Tracer) threadOf(tid, cpu int32) *thread {
	// Each CPU has an idle thread of its own, and they share their ID.
	key := [2]int32{tid, -1}
	if tid <= 0 {
		key[1] = cpu
	}
	if t.threads[key] == nil {
		if len(t.threads) == maxThreads {
			clear(t.threads)
		}
		t.threads[key] = &thread{tid: tid}
	}
	return t.threads[key]
}

// before takes in a call, and a start of tracing, so that a branch's event has the depth of the function
// that it enters.
func (t *thread) before(v *Step) {
	switch {
	case v.Branch&flow.Begin != 0:
		t.unwindTo(v.To)
	case v.Branch&flow.Call == 0:
	case v.Branch&flow.Async != 0:
		t.push(openCall{returnTo: v.From, interrupted: true})
	case v.Code != nil && v.To != v.Code.End:
		t.push(openCall{returnTo: v.Code.End})
	}
}

// after takes in a return. One that matches no call still ends the newest, as that of a retpoline does.
func (t *thread) after(v *Step) {
	if v.Branch&flow.Return != 0 && !t.unwindTo(v.To) && v.Branch&flow.End == 0 && len(t.calls) > 0 {
		t.calls = t.calls[:len(t.calls)-1]
	}
}

func (t *thread) push(call openCall) {
	if len(t.calls) == maxCalls {
		t.calls = slices.Delete(t.calls, 0, maxCalls/2)
	}
	t.calls = append(t.calls, call)
}

func (t *thread) unwindTo(addr uint64) bool {
	for i, call := range slices.Backward(t.calls) {
		if call.returnTo == addr {
			t.calls = t.calls[:i]
			return true
		}
	}
	return false
}

// CallMark is a number that a sink may keep with the newest call, for as long as the thread is in it.
// It starts as 0. The depth must not be 0.
func (v *Step) CallMark() *int32 { return &v.thread.calls[len(v.thread.calls)-1].mark }

// Depth is the number of calls that the thread is in.
// A call's own branch counts it already, and a return's still does.
func (v *Step) Depth() int { return len(v.thread.calls) }

// AppendCallers adds at most limit callers, innermost first.
func (v *Step) AppendCallers(frames []resolve.Frame, limit int) []resolve.Frame {
	t, calls := v.stream.Tracer, v.thread.calls
	v.enter()
	for _, call := range slices.Backward(calls[max(0, len(calls)-limit):]) {
		mode := t.modeOf(call.returnTo)
		if call.interrupted {
			frames = append(frames, t.resolver.Frame(mode, call.returnTo))
		} else {
			frames = append(frames, t.resolver.CallerFrame(mode, call.returnTo))
		}
	}
	return frames
}

// Charge attributes an instruction of the step to a program, through the calls that led to it.
func (v *Step) Charge(leaf resolve.Frame) profile.Charge {
	frames := []resolve.Frame{leaf}
	if leaf.Function.Load == nil && v.stream.modeOf(leaf.Addr) == perfdata.ModeKernel {
		frames = v.AppendCallers(frames, maxCallers)
	}
	return profile.ChargeStack(len(frames), func(i int) *profile.Function { return frames[i].Function })
}

package profile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"hotbee/internal/format/perfdata"
)

// WallEvent names the sum of a clock's samples and of the waits. No file has it.
const WallEvent = "wall-time"

// Elapsed says what an event's periods are nanoseconds of, where that is not CPU time.
type Elapsed uint8

// The kinds of elapsed time.
const (
	NotElapsed Elapsed = iota
	OffCPU
	Wall
	ByFilter // whatever a filter in C measured
)

// InNanoseconds reports whether periods are a time of any kind.
func (e *Event) InNanoseconds() bool { return e.IsTime || e.Elapsed != NotElapsed }

// HasWaits reports whether some samples are of threads that did not run.
func (e *Event) HasWaits() bool { return e.Elapsed == OffCPU || e.Elapsed == Wall }

// TimeTitle heads a column of periods that are InNanoseconds.
func (e *Event) TimeTitle() string {
	return [...]string{NotElapsed: "CPU time", OffCPU: "Waited", Wall: "Wall time", ByFilter: "Time"}[e.Elapsed]
}

// ValueType is what pprof and OTLP call the periods.
func (e *Event) ValueType() (kind, unit string) {
	switch {
	case e.IsTime:
		return "cpu", "nanoseconds"
	case e.InNanoseconds():
		return e.Name, "nanoseconds"
	}
	return e.Name, "count"
}

// State is what a thread did in a sample.
type State uint8

// The states.
const (
	Running State = iota
	Sleeping
	Uninterruptible
	Runnable
	Waiting // in any of those ways: perf does not record which
)

var stateNames = [...]string{"running", "sleeping", "uninterruptible", "runnable", "waiting"}

// String is the state's name in flags, tables and JSON.
func (s State) String() string { return stateNames[s] }

// Phrase is its name in sentences.
func (s State) Phrase() string {
	if s == Runnable {
		return "waiting for a CPU"
	}
	return s.String()
}

// Frame is the name of the frame that tops a wait's stack in a flame graph. It is "" for Running.
func (s State) Frame() string {
	if s == Running {
		return ""
	}
	return "[" + s.Phrase() + "]"
}

// ParseState reads a state's name.
func ParseState(name string) (State, error) {
	known := stateNames[:Waiting]
	at := slices.Index(known, name)
	if at < 0 {
		return 0, fmt.Errorf("unknown state %q; the states are %s", name, strings.Join(known, ", "))
	}
	return State(at), nil
}

// StateOf takes a sample and its event.
func StateOf(event *perfdata.Event, sample *perfdata.Sample) State {
	if !event.IsOffCPU() {
		return Running
	}
	switch sample.Weight {
	case perfdata.WaitSleeping:
		return Sleeping
	case perfdata.WaitUninterruptible:
		return Uninterruptible
	case perfdata.WaitRunnable:
		return Runnable
	}
	return Waiting
}

// IsWaitHook reports whether a program's name is that of one of hotbee's hooks on the scheduler.
func IsWaitHook(program string) bool { return strings.HasPrefix(program, "hotbee_waits_") }

var errNoWaits = errors.New("the recording has no waits; record with --off-cpu")

// wallEvent joins the waits with the first clock. Its sums are left 0.
func (p *Profile) wallEvent() (Event, error) {
	waits := slices.IndexFunc(p.Events, func(e Event) bool { return e.Elapsed == OffCPU })
	clock := slices.IndexFunc(p.Events, func(e Event) bool { return e.IsTime })
	switch {
	case waits < 0:
		return Event{}, errNoWaits
	case clock < 0:
		return Event{}, errors.New(WallEvent + " adds the waits to the samples of a clock, and the recording has none; " +
			"record with --off-cpu -e cpu-clock")
	case p.Events[clock].NoKernel:
		return Event{}, errors.New(WallEvent + " would lack the time in the kernel, which " + p.Events[clock].Name +
			" left out")
	}
	parts := []int32{int32(clock), int32(waits)}
	return Event{Name: WallEvent, Elapsed: Wall, HasStacks: p.Events[waits].HasStacks, Parts: parts}, nil
}

// Only returns the profile of one event, which may be WallEvent. If any states are given, it has only those.
func (p *Profile) Only(name string, states []State) (*Profile, error) {
	event, err := p.FindEvent(name)
	if name == WallEvent {
		event, err = p.wallEvent()
	} else if err != nil && name == perfdata.OffCPUEvent {
		err = errNoWaits
	}
	if err != nil {
		return nil, err
	}
	only := *p
	only.Samples = nil
	only.Events = []Event{event}
	if event.Elapsed != Wall && len(event.Parts) > 0 {
		only.Events = nil
		for _, part := range event.Parts {
			only.Events = append(only.Events, p.Events[part])
		}
	}
	for i := range only.Events {
		only.Events[i].Samples, only.Events[i].Period = 0, 0
	}
	for _, s := range p.Samples {
		part := slices.Index(event.Parts, s.Event)
		if part < 0 || !passes(states, p.Threads[s.Thread].State) {
			continue
		}
		s.Event = int32(min(part, len(only.Events)-1))
		only.Events[s.Event].Samples += s.Count
		only.Events[s.Event].Period += s.Period
		only.Samples = append(only.Samples, s)
	}
	return &only, nil
}

var (
	systemLibrary = regexp.MustCompile(`^(\[vdso]|(ld|libc|libpthread|librt|libstdc\+\+|libc\+\+)[.-])`)
	// languageRuntime has the functions of Go's and Rust's libraries, which are linked into the program.
	languageRuntime = regexp.MustCompile(`^(runtime[./]|syscall\.|internal/|golang\.org/x/sys/|<?(std|core)::)`)
)

// Waiters has the frame of each sample that is held to have caused it: the innermost of user code that is no part
// of the C library or of a language's runtime. Failing that it is the innermost of user code, or of any.
func (p *Profile) Waiters() func(*Sample) int {
	isOwn := make([]bool, len(p.Functions))
	for i, f := range p.Functions {
		isOwn[i] = f.Object.Kind == KindUser && !systemLibrary.MatchString(f.Object.Name) &&
			!languageRuntime.MatchString(f.Name)
	}
	return func(s *Sample) int {
		frame := slices.IndexFunc(s.Stack, func(id LocationID) bool { return isOwn[p.Locations[id].Function.Index] })
		if frame >= 0 {
			return frame
		}
		inUser := func(id LocationID) bool { return p.Locations[id].Function.Object.Kind == KindUser }
		return max(slices.IndexFunc(s.Stack, inUser), 0)
	}
}

// ChargedToWaiters returns the profile with each wait's stack cut off at the frame that Waiters gives, so that
// the wait is that function's own cost. Some of its Samples may then agree in all fields.
func (p *Profile) ChargedToWaiters() *Profile {
	waiter := p.Waiters()
	charged := *p
	charged.Samples = slices.Clone(p.Samples)
	for i := range charged.Samples {
		if s := &charged.Samples[i]; p.Threads[s.Thread].State != Running {
			s.Stack = s.Stack[waiter(s):]
		}
	}
	return &charged
}

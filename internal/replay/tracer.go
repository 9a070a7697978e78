package replay

import (
	"cmp"
	"fmt"
	"slices"

	"hotbee/internal/format/flow"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/symbols/timeline"
)

// TraceStep is a step of a hardware trace, resolved. It is valid only during the call that receives it.
type TraceStep struct {
	*flow.Step
	// Code is the step's block. It is nil if no instruction ran.
	Code *Block
	CPU  int32

	stream *traceStream
	thread *tracedThread
}

// TraceSink receives the events that an Itrace asks for, in the order of time.
type TraceSink interface {
	// Instructions receives the step's instructions from first up to end. Each is a sample that stands for period of them.
	Instructions(step *TraceStep, first, end int, period uint64)
	Branch(step *TraceStep)
	Note(step *TraceStep)
}

// tracer decodes all of a recording's streams, on one goroutine.
type tracer struct {
	*resolver
	index     *traceIndex
	options   *Itrace
	selection selection
	text      kernelText
	streams   []*traceStream
	// blocks is indexed by flow.Block.ID.
	blocks []*Block
	known  map[blockKey]*flow.Block

	threads  map[[2]int32]*tracedThread
	step     TraceStep
	skipped  uint64
	faults   []faultTally
	warnings []string
}

// faultTally counts the faults of one kind, and keeps the first.
type faultTally struct {
	flow.Note
	addr  uint64
	count uint64
}

func (r *Recording) newTracer(locations *locationTable, options *Itrace, chosen selection) (*tracer, error) {
	index, err := r.traceIndex()
	if err != nil {
		return nil, err
	}
	t := &tracer{
		resolver: newResolver(locations), index: index, options: options, selection: chosen, text: r.openKernelText(),
		known: map[blockKey]*flow.Block{}, threads: map[[2]int32]*tracedThread{}, warnings: index.malformed.warnings(),
	}
	switch info := &index.info; {
	case info.IntelPT != nil:
		t.openIntelPT(info.IntelPT)
	case info.CoreSight != nil:
		t.openCoreSight()
	case info.Kind == 0:
		t.warn("the recording holds a hardware trace, but not the AUXTRACE_INFO record that says how to decode it")
	default:
		t.warn(fmt.Sprintf("the recording holds a hardware trace of %v, which hotbee does not decode; it reads Intel PT and CoreSight", info.Kind))
	}
	if options.Ignored != "" {
		t.warn(fmt.Sprintf("hotbee does not act on the --itrace letters %q", options.Ignored))
	}
	return t, nil
}

func (t *tracer) warn(warning string) {
	if !slices.Contains(t.warnings, warning) && len(t.warnings) < maxWarnings {
		t.warnings = append(t.warnings, warning)
	}
}

// finish returns what a reader must know. faultsShown says that each fault was an event already.
func (t *tracer) finish(faultsShown bool) []string {
	t.text.close()
	for _, f := range t.faults {
		where := ""
		if f.addr != 0 {
			where = fmt.Sprintf(" at %#x", f.addr)
		}
		if !faultsShown {
			t.warn(fmt.Sprintf("the trace could not be followed in %s, first%s: %s", counted(f.count, "place", "places"), where, f.Cause))
		}
	}
	if len(t.streams) > 0 && len(t.blocks) == 0 && len(t.faults) == 0 {
		t.warn("the trace holds no instructions: it has no synchronization point, or the traced code never ran")
	}
	return t.warnings
}

// runUntil hands over the steps before a moment, or some of them, and reports whether there are more.
func (t *tracer) runUntil(limit timeline.Moment, sink TraceSink) bool {
	var first *traceStream
	second := timeline.Forever
	for _, s := range t.streams {
		if len(s.steps) == 0 && s.decoder != nil {
			if s.steps = s.decoder.Next(); len(s.steps) == 0 {
				s.decoder = nil
			}
		}
		switch {
		case len(s.steps) == 0:
		case first == nil:
			first = s
		case s.steps[0].Moment < first.steps[0].Moment:
			first, second = s, first.steps[0].Moment
		default:
			second = min(second, s.steps[0].Moment)
		}
	}
	if first == nil || limit != timeline.Forever && first.steps[0].Moment >= limit {
		return false
	}
	if limit != timeline.Forever {
		second = min(second, limit-1)
	}
	for ; len(first.steps) > 0 && first.steps[0].Moment <= second; first.steps = first.steps[1:] {
		t.take(first, &first.steps[0], sink)
	}
	return true
}

func (t *tracer) take(s *traceStream, step *flow.Step, sink TraceSink) {
	v := &t.step
	if v.stream != s || v.thread.tid != step.Tid {
		v.stream, v.CPU, v.thread = s, s.cpu, t.threadOf(step.Tid, s.cpu)
	}
	v.Step, v.Code = step, nil
	wanted := len(t.selection.cpus)+len(t.selection.times) == 0 || t.selection.keeps(&perfdata.Origin{CPU: s.cpu, Time: step.Time})
	if step.Count > 0 {
		if v.Code = t.blocks[step.Block.ID]; t.options.Instructions && wanted {
			t.sample(s, v, sink)
		}
	}
	if step.Branch&flow.Begin != 0 && s.tick != 0 {
		// A period that ended while tracing was off gives no sample, or entry points would get most of them.
		s.tick = t.tickOf(v)
	}
	if step.Branch != 0 {
		v.thread.before(v)
		if wanted && t.wantsBranch(step.Branch) && t.skip(1) == 0 {
			sink.Branch(v)
		}
		v.thread.after(v)
	}
	if step.Note != nil && wanted {
		t.note(v, sink)
	}
}

func (t *tracer) wantsBranch(branch flow.Branch) bool {
	options := t.options
	return options.Branches || options.Calls && branch&(flow.Call|flow.Async|flow.End) != 0 || options.Returns && branch&(flow.Return|flow.Begin) != 0
}

// skip returns how many of the next events are still to be left out.
func (t *tracer) skip(count int) int {
	skipped := min(uint64(count), t.options.Skip-t.skipped)
	t.skipped += skipped
	return int(skipped)
}

func (t *tracer) sample(s *traceStream, v *TraceStep, sink TraceSink) {
	count, options := int(v.Count), t.options
	switch {
	case options.Exact():
		if first := t.skip(count); first < count {
			sink.Instructions(v, first, count, 1)
		}
	case options.Unit == Instructions || !s.hasTimes:
		for next := options.Period - s.sinceSample; next <= uint64(count); next += options.Period {
			if t.skip(1) == 0 {
				sink.Instructions(v, int(next-1), int(next), options.Period)
			}
		}
		s.sinceSample = (s.sinceSample + uint64(count)) % options.Period
	default:
		if s.sinceSample += uint64(count); t.tickOf(v) != s.tick {
			if t.skip(1) == 0 {
				sink.Instructions(v, count-1, count, s.sinceSample)
			}
			s.sinceSample, s.tick = 0, t.tickOf(v)
		}
	}
}

// tickOf numbers the periods of time from 1.
func (t *tracer) tickOf(v *TraceStep) uint64 {
	now := v.Time
	if t.options.Unit == Ticks {
		now = t.index.clock.Counter(now)
	}
	return now/max(t.options.Period, 1) + 1
}

func (t *tracer) note(v *TraceStep, sink TraceSink) {
	note, wanted := v.Note, t.options.Power
	switch note.Kind {
	case flow.NotePTWrite:
		wanted = t.options.PTWrites
	case flow.NoteFault:
		if wanted = t.options.Errors; note.Fault != flow.FaultNoCode {
			v.thread.calls = v.thread.calls[:0]
		}
		// Code goes missing for many reasons, and each has its own remedy.
		const maxTallies = 8
		at := slices.IndexFunc(t.faults, func(f faultTally) bool {
			return f.Fault == note.Fault && (f.Fault != flow.FaultNoCode || f.Cause == note.Cause || len(t.faults) >= maxTallies)
		})
		if at < 0 {
			at, t.faults = len(t.faults), append(t.faults, faultTally{Note: *note, addr: v.From})
		}
		t.faults[at].count++
	}
	if wanted {
		sink.Note(v)
	}
}

// Comm is the thread's name.
func (v *TraceStep) Comm() string { return v.stream.enter(v.Pid, v.Tid, v.Moment).Comm }

// Resolve looks up an address, such as a branch's target, in the step's process and time.
func (v *TraceStep) Resolve(addr uint64) Frame {
	if v.Code != nil && v.Code.Addr(int(v.Count)-1) == addr {
		return v.Code.Frames[v.Count-1]
	}
	v.stream.enter(v.Pid, v.Tid, v.Moment)
	return v.stream.frame(v.stream.modeOf(addr), addr)
}

// NominalClock is the core's clock at which the time stamp counter runs: as a ratio to the bus's, and in MHz. Either is 0 if it is unknown.
func (v *TraceStep) NominalClock() (ratio, megahertz uint64) {
	x := v.stream.index
	if x.info.IntelPT == nil {
		return 0, 0
	}
	return x.info.IntelPT.MaxNonTurboRatio, (x.clock.Counter(x.clock.Zero+1e6) + 500) / 1000
}

// TraceEvents describes the events that a query makes of the trace: instructions and then branches.
// They are numbered after the file's own.
func (r *Recording) TraceEvents(q *Query) ([]perfdata.Event, error) {
	index, err := r.traceIndex()
	if err != nil {
		return nil, err
	}
	traced := index.attr()
	const instructions, branches = 1, 4
	fields := perfdata.SampleIP | perfdata.SampleTID | perfdata.SamplePeriod | traced.SampleType&(perfdata.SampleTime|perfdata.SampleCPU)
	events := []perfdata.Event{
		{Attr: perfdata.Attr{Config: instructions, SampleType: fields}},
		{Attr: perfdata.Attr{Config: branches, SampleType: fields | perfdata.SampleAddr}},
	}
	if q.itrace().Callers > 0 {
		events[0].Attr.SampleType |= perfdata.SampleCallchain
	}
	for i := range events {
		events[i].Attr.Flags = traced.Flags & (perfdata.FlagExcludeKernel | perfdata.FlagExcludeUser)
		events[i].Name = events[i].Attr.Name()
	}
	return events, nil
}

// ScriptItrace is what perf script makes of the recording's trace when it is not told.
func (r *Recording) ScriptItrace() *Itrace {
	index, err := r.traceIndex()
	return &Itrace{Branches: err == nil && index.info.CoreSight != nil, Calls: true, Errors: true, Power: true, PTWrites: true}
}

// addTraceTimes widens the span of the samples to that of the trace, as far as the records around it tell.
func (r *Recording) addTraceTimes(times *timeIndex) {
	if !r.HasTrace() || !r.timed {
		return
	}
	x, err := r.traceIndex()
	if err != nil {
		return // decoding reports it
	}
	for _, written := range x.writtenOn {
		for i := range written {
			times.first, times.last = min(times.first, written[i].at), max(times.last, written[i].at)
		}
	}
	for _, turns := range x.running {
		if len(turns) > 0 && turns[0].since != 0 {
			times.first = min(times.first, turns[0].since)
		}
	}
}

// itrace is what a query makes of a trace. Unless it says otherwise, that is an exact count of instructions.
func (q *Query) itrace() *Itrace {
	return cmp.Or(q.Itrace, &Itrace{Instructions: true, Callers: defaultCallers})
}

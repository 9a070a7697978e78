// Package hwtrace follows a recording's Intel PT or CoreSight trace through the code that was mapped at the time.
//
// An Index holds what the records around the trace say. A Tracer decodes it, and hands each Step to a Sink.
package hwtrace

import (
	"slices"

	"hotbee/internal/format/flow"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/replay/records"
	"hotbee/internal/replay/resolve"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/symbols/kernelspace"
	"hotbee/internal/symbols/timeline"
)

// Setup is what a tracer needs besides the trace.
type Setup struct {
	// Resolver becomes the tracer's own.
	Resolver *resolve.Resolver
	// Kernel and Symbols lead to the kernel's code.
	Kernel    kernelspace.Image
	Symbols   binaries.Options
	Options   *Itrace
	Selection records.Selection
}

// Tracer decodes all of a recording's streams, on one goroutine.
type Tracer struct {
	resolver  *resolve.Resolver
	index     *Index
	options   *Itrace
	selection records.Selection
	// kernelAddr is an address in the kernel's image, or 0.
	kernelAddr uint64
	text       kernelText
	streams    []*stream
	// blocks is indexed by flow.Block.ID.
	blocks []*Block
	known  map[blockKey]*flow.Block

	threads  map[[2]int32]*thread
	step     Step
	skipped  uint64
	faults   []faultTally
	warnings []profile.Notice
}

// faultTally counts the faults of one kind, and keeps the first.
type faultTally struct {
	flow.Note
	addr  uint64
	count uint64
}

// NewTracer starts a pass over the trace. Finish ends it.
func NewTracer(index *Index, setup Setup) *Tracer {
	t := &Tracer{
		resolver:   setup.Resolver,
		index:      index,
		options:    setup.Options,
		selection:  setup.Selection,
		kernelAddr: setup.Kernel.RefAddr,
		text:       openKernelText(index.file.File, setup.Kernel, setup.Symbols),
		known:      map[blockKey]*flow.Block{},
		threads:    map[[2]int32]*thread{},
		warnings:   index.malformed.Warnings(),
	}
	switch info := &index.info; {
	case info.IntelPT != nil:
		t.openIntelPT(info.IntelPT)
	case info.CoreSight != nil:
		t.openCoreSight()
	case info.Kind == 0:
		t.warn(profile.Notice{Kind: profile.TraceWithoutInfo})
	default:
		t.warn(profile.Notice{Kind: profile.TraceUnsupported, Names: []string{info.Kind.String()}})
	}
	if t.options.Ignored != "" {
		t.warn(profile.Notice{Kind: profile.TraceLettersIgnored, Names: []string{t.options.Ignored}})
	}
	return t
}

func (t *Tracer) warn(warning profile.Notice) {
	if len(t.warnings) < records.MaxWarnings {
		t.warnings = profile.AddNotice(t.warnings, warning)
	}
}

// Finish returns what a reader must know. faultsShown says that each fault was an event already.
func (t *Tracer) Finish(faultsShown bool) []profile.Notice {
	t.text.close()
	for _, f := range t.faults {
		if !faultsShown {
			t.warn(profile.Notice{Kind: profile.TraceFaults, Count: f.count, Offset: f.addr, Cause: f.Cause})
		}
	}
	if len(t.streams) > 0 && len(t.blocks) == 0 && len(t.faults) == 0 {
		t.warn(profile.Notice{Kind: profile.TraceEmpty})
	}
	return t.warnings
}

// RunUntil hands over the steps before a moment, or some of them, and reports whether there are more.
func (t *Tracer) RunUntil(limit timeline.Moment, sink Sink) bool {
	var first *stream
	second := timeline.Forever
	for _, s := range t.streams {
		if len(s.steps) == 0 && s.decoder != nil {
			s.steps = s.decoder.Next()
			if len(s.steps) == 0 {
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

func (t *Tracer) take(s *stream, step *flow.Step, sink Sink) {
	v := &t.step
	if v.stream != s || v.thread.tid != step.Tid {
		v.stream = s
		v.CPU = s.cpu
		v.thread = t.threadOf(step.Tid, s.cpu)
	}
	v.Step, v.Code = step, nil
	wanted := t.selection.KeepsAll() || t.selection.Keeps(&perfdata.Origin{CPU: s.cpu, Time: step.Time})
	if step.Count > 0 {
		v.Code = t.blocks[step.Block.ID]
		if t.options.Instructions && wanted {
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

func (t *Tracer) wantsBranch(branch flow.Branch) bool {
	const calls, returns = flow.Call | flow.Async | flow.End, flow.Return | flow.Begin
	options := t.options
	return options.Branches || options.Calls && branch&calls != 0 || options.Returns && branch&returns != 0
}

// skip returns how many of the next events are still to be left out.
func (t *Tracer) skip(count int) int {
	skipped := min(uint64(count), t.options.Skip-t.skipped)
	t.skipped += skipped
	return int(skipped)
}

func (t *Tracer) sample(s *stream, v *Step, sink Sink) {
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
		s.sinceSample += uint64(count)
		if t.tickOf(v) != s.tick {
			if t.skip(1) == 0 {
				sink.Instructions(v, count-1, count, s.sinceSample)
			}
			s.sinceSample, s.tick = 0, t.tickOf(v)
		}
	}
}

// tickOf numbers the periods of time from 1.
func (t *Tracer) tickOf(v *Step) uint64 {
	now := v.Time
	if t.options.Unit == Ticks {
		now = t.index.clock.Counter(now)
	}
	return now/max(t.options.Period, 1) + 1
}

func (t *Tracer) note(v *Step, sink Sink) {
	note, wanted := v.Note, t.options.Power
	switch note.Kind {
	case flow.NotePTWrite:
		wanted = t.options.PTWrites
	case flow.NoteFault:
		wanted = t.options.Errors
		if note.Fault != flow.FaultNoCode {
			v.thread.calls = v.thread.calls[:0]
		}
		t.tally(note, v.From)
	}
	if wanted {
		sink.Note(v)
	}
}

func (t *Tracer) tally(note *flow.Note, addr uint64) {
	// Code goes missing for many reasons, and each has its own remedy.
	const maxTallies = 8
	byCause := note.Fault == flow.FaultNoCode && len(t.faults) < maxTallies
	at := slices.IndexFunc(t.faults, func(f faultTally) bool {
		return f.Fault == note.Fault && (!byCause || f.Cause == note.Cause)
	})
	if at < 0 {
		at = len(t.faults)
		t.faults = append(t.faults, faultTally{Note: *note, addr: addr})
	}
	t.faults[at].count++
}

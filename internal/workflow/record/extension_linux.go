package record

import (
	"slices"

	"hotbee/internal/capture/clock"
	"hotbee/internal/capture/event"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/view/sentence"
)

// Extension adds to a recording. Every hook may be nil, and no two ever run at once. They are listed in the
// order in which they are called. An error before Started leaves no recording; a later one ends it properly.
type Extension struct {
	// ParseEvent is offered each -e first. It returns no events to decline.
	ParseEvent func(spec string, plan *Plan) ([]*Event, error)
	// Plan sees every event with its attr complete, and may change them or Add more.
	Plan func(*Plan) error
	// Opened sees the events' descriptors. They are still disabled, and the workload has not yet exec'd.
	Opened func(*Plan) error
	// Begin is called at the start of each window, for what every window needs.
	Begin func(*Stream) error
	// Program is called once for each program that is kept, while fd holds it. To hold it longer, dup fd.
	// preloaded says that it was there before the recording.
	Program func(s *Stream, program *annex.Program, fd int, preloaded bool) error
	// BPFEvent is called for each load, after Program, and each unload. The origin is the task that caused it,
	// or has the time 0 if the program was there before the recording.
	BPFEvent func(*Stream, perfdata.BPFEvent) error
	// AtWork is called, under Options.OnlyAtWork, for each program that comes into a window.
	AtWork func(s *Stream, id uint32) error
	// Ksymbol is called for each piece of code that the kernel makes or withdraws.
	Ksymbol func(*Stream, perfdata.Ksymbol) error
	// Started is called when sampling is on and the workload runs. Under Options.Delay, that may be never.
	Started func(*Stream) error
	// Tick is called four times a second, whenever a ring or a descriptor in Plan.Wake asks for it, and before End.
	// That can be hundreds of times a second. It is skipped while the disk is too far behind.
	Tick func(*Stream) error
	// End is called at the end of each window. Before the last, the events have been disabled.
	End func(s *Stream, last bool) error
	// Summary returns lines for the user.
	Summary func() []string
	// Remarks returns what the user should know at the end, and the recording need not keep.
	Remarks func() []profile.Notice
	// Close is always called, even if the recording never started. The events are still open.
	Close func()
}

// Plan is a recording that is being set up.
type Plan struct {
	Options *Options
	Catalog *event.Catalog // valid until Opened returns
	Events  []*Event

	// Pid and Executable are the held workload's, or zero.
	Pid        int
	Executable string
	// SystemWide says that every task on CPUs is sampled. Otherwise Tids are, which belong to Pids,
	// and under Inherit all that they start.
	SystemWide bool
	Pids, Tids []int
	Inherit    bool
	CPUs       []int

	// Tracking are the flags that ask for side-band records about the target.
	Tracking perfdata.AttrFlags
	// Clock is that of all events. What is timed by clock.Now or by BPF fits only clock.Monotonic.
	Clock clock.Source
	// PerfClock puts all events on perf's own clock, as hardware traces need, in place of Clock.
	PerfClock bool
	// Features are added to the header. Set them by the time Opened returns.
	Features perfdata.Features
	// Wake are descriptors that cause a Tick when they become readable. Set them by the time Opened returns.
	Wake []int

	session *Session
}

// Event is an event of the recording.
// One that has a Tracepoint passes for that tracepoint in the file, whatever is opened.
type Event struct {
	event.Event
	// Spec is the index in Options.Events of the -e that named it, or -1.
	Spec int
	// EveryTask opens it once on each CPU, for all tasks, whatever the target is.
	// It is enabled before the workload's exec.
	EveryTask bool
	// External puts it in the header without opening it. Its extension writes its samples, under the ID in IDs[0].
	External bool
	// Prepare is called for each descriptor before it is enabled, also on a CPU that comes online later.
	Prepare func(Descriptor) error
	// Switch is called right after the descriptors are enabled, which without a delay is before the workload runs,
	// and right before they are disabled.
	Switch func(on bool) error

	// Weigh gives the period of each sample, which the attr must have a field for. It may change the raw data in place.
	Weigh func(*perfdata.Sample) uint64
	// WeighsTime says that it gives nanoseconds.
	WeighsTime bool

	// Descriptors and IDs are set by the time of Opened.
	Descriptors []Descriptor
	IDs         []uint64

	handle perfevent.Handle
}

// Descriptor is an event on one task and CPU.
type Descriptor = perfevent.Descriptor

// Add completes the attrs of more events as the options ask, and appends them.
func (p *Plan) Add(events ...*Event) error {
	for _, e := range events {
		e.Spec = -1
	}
	p.Events = append(p.Events, events...)
	return p.configure(events)
}

// Note tells the user, and every reader of the recording, what it lacks. A notice is only ever noted once.
func (p *Plan) Note(notice profile.Notice) { p.session.stream.Note(notice) }

// Stream is where the pump puts records. It may be used only during a hook.
type Stream struct {
	session   *Session
	batch     []byte
	keep      []uint64
	open      bool  // a window has begun
	repeating bool  // the batch has only records of earlier windows
	gained    int64 // bytes since the window's preamble
	prolonged bool  // no round may end in this pass
}

// Records adds whole records. Samples and losses among them are counted.
func (s *Stream) Records(records []byte) {
	if held := s.session.programs.atWork; held != nil {
		s.batch = held.filter(s.batch, records, true)
	} else {
		s.batch = append(s.batch, records...)
	}
	s.session.observe(records, false)
}

// KeepProgram puts a program in the window, under Options.OnlyAtWork.
func (s *Stream) KeepProgram(id uint32) { s.session.programs.atWork.keepProgram(id) }

// Annex adds an annex.
func (s *Stream) Annex(a annex.Annex) {
	if loss, ok := a.(*annex.Loss); ok {
		s.session.summary.Lost += loss.Samples
		s.session.summary.LostMappings += loss.Mappings
		s.session.summary.LostProgramEvents += loss.ProgramEvents
	}
	s.batch = annex.Append(s.batch, a)
}

// Plain adds a record and the payload that follows it, such as AUXTRACE. It is not compressed,
// and the stream keeps the slice.
func (s *Stream) Plain(data []byte) {
	s.send()
	s.gained += int64(len(data))
	s.session.inRound = true
	s.session.sink.writePlain(data)
}

// KeepKernel puts the names of kernel addresses in the window, sampled or not.
func (s *Stream) KeepKernel(addrs ...uint64) { s.keep = append(s.keep, addrs...) }

// KernelAddress is that of one of the kernel's symbols, or 0 if it is unknown. It is slow.
func (s *Stream) KernelAddress(name string) (addr uint64) {
	if table := s.session.kernel.table; table != nil {
		addr, _ = table.Address(name)
	}
	return addr
}

// ProlongRound, in a Tick, keeps that pass from ending a round.
// perf takes no record that is older than those of the round before the last.
func (s *Stream) ProlongRound() { s.prolonged = true }

// Note is Plan.Note.
func (s *Stream) Note(notice profile.Notice) {
	summary := &s.session.summary
	if slices.ContainsFunc(summary.Notes, notice.Equal) {
		return
	}
	summary.Notes = append(summary.Notes, notice)
	s.session.notify(notice)
	if s.open {
		s.writeNote(notice)
	}
}

// writeNote stores the sentence, so that a reader of any age can show it.
func (s *Stream) writeNote(notice profile.Notice) { s.Annex(&annex.Note{Text: sentence.Of(notice)}) }

// Attr is that of the first event, which decides the layout of made-up records.
func (s *Stream) Attr() *perfdata.Attr { return &s.session.decoder.Events[0].Attr }

// send hands the batch to the sink.
func (s *Stream) send() {
	if len(s.batch)+len(s.keep) > 0 {
		s.gained += int64(len(s.batch))
		s.batch = s.session.sink.write(s.batch, s.keep, s.repeating)
		s.keep = nil
	}
}

// sendIfLarge keeps batches small enough to be reused.
func (s *Stream) sendIfLarge() {
	if len(s.batch) >= batchSize/4 {
		s.send()
	}
}

// each calls one hook of every extension, up to the first error.
func each[Arg any](extensions []*Extension, hook func(*Extension) func(Arg) error, arg Arg) error {
	for _, extension := range extensions {
		if call := hook(extension); call != nil {
			if err := call(arg); err != nil {
				return err
			}
		}
	}
	return nil
}

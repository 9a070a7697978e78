package script

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strings"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/format/flow"
	"hotbee/internal/format/isa"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/view/srctrace"
)

// WriteSourceTrace prints the source lines of a hardware trace, run by run. files gives the text of user code.
func WriteSourceTrace(
	w io.Writer, r *replay.Recording, options Options, view srctrace.Options, files annotate.Files,
) ([]profile.Notice, error) {
	if err := options.Filter.CheckPrograms(r.Loads()); err != nil {
		return nil, err
	}
	s := &sourceTracer{
		filter: &options.Filter, loads: options.Filter.ChooseLoads(r.Loads()), view: srctrace.New(view),
		threads: map[[2]int32]*threadRuns{}, counts: map[*profile.Load]int{}, sourceTexts: newSourceTexts(files),
	}
	query := options.Query
	query.UserLines = true
	query.Itrace = &replay.Itrace{Instructions: true, Branches: true, Errors: true}
	if options.Query.Itrace != nil {
		query.Itrace.Timeless = options.Query.Itrace.Timeless
	}
	warnings, err := r.StreamTrace(w, query, nil, s)
	s.out = s.out[:0]
	byKey := func(a, b [2]int32) int { return slices.Compare(a[:], b[:]) }
	for _, key := range slices.SortedFunc(maps.Keys(s.threads), byKey) {
		s.endRuns(s.threads[key], 0)
	}
	if err == nil && len(s.out) > 0 {
		_, err = w.Write(s.out)
	}
	if s.faults > 0 {
		warnings = append(warnings, profile.Notice{Kind: profile.TracePartlyFollowed, Cause: s.firstFault})
	}
	if !s.shown && err == nil {
		warnings = append(warnings, profile.Notice{Kind: profile.TraceWithoutSource})
	}
	return warnings, cmp.Or(err, s.err)
}

// sourceTracer cuts a trace into the runs of BPF programs.
// Runs on several CPUs overlap, so each is printed when it ends.
type sourceTracer struct {
	filter *profile.Filter
	view   *srctrace.Printer
	*sourceTexts
	out     []byte
	err     error
	threads map[[2]int32]*threadRuns
	current *threadRuns
	loads   profile.LoadSet
	counts  map[*profile.Load]int

	shown      bool
	faults     int
	firstFault string
}

// threadRuns is the runs that a thread is in: an interrupt can start one inside another.
type threadRuns struct {
	key  [2]int32
	runs []*openRun
	// again says that control jumped backwards to the next instruction.
	again bool
}

type openRun struct {
	srctrace.Run
	program *profile.Load
	// depth is that of the thread's calls in the entry function.
	depth  int
	wanted bool
}

// maxRunSteps is the most that is held of one run. What goes beyond is printed in parts.
const maxRunSteps = 1 << 16

// Output implements replay.TracePrinter.
func (s *sourceTracer) Output() *[]byte { return &s.out }

// Append implements replay.Printer. Samples have no place in this view.
func (s *sourceTracer) Append(out []byte, _ *replay.Event) ([]byte, error) { return out, nil }

func (s *sourceTracer) thread(v *replay.TraceStep) *threadRuns {
	key := [2]int32{v.Tid, -1}
	if v.Tid <= 0 {
		key[1] = v.CPU
	}
	if s.current != nil && s.current.key == key {
		return s.current
	}
	if s.current != nil && len(s.current.runs) == 0 {
		delete(s.threads, s.current.key)
	}
	s.current = s.threads[key]
	if s.current == nil {
		s.current = &threadRuns{key: key}
		s.threads[key] = s.current
	}
	return s.current
}

func (t *threadRuns) top() *openRun {
	if len(t.runs) == 0 {
		return nil
	}
	return t.runs[len(t.runs)-1]
}

// endRuns prints and closes all but the oldest keep runs.
func (s *sourceTracer) endRuns(t *threadRuns, keep int) {
	for ; len(t.runs) > keep; t.runs = t.runs[:len(t.runs)-1] {
		s.print(t.top())
	}
}

func (s *sourceTracer) print(run *openRun) {
	if len(run.Steps) > 0 {
		var err error
		s.out, err = s.view.Append(s.out, &run.Run)
		s.err = cmp.Or(s.err, err)
		s.shown = true
	}
}

func (s *sourceTracer) startRun(v *replay.TraceStep, t *threadRuns, program *profile.Load, fromEntry bool) {
	// A run that is no shallower than this one has ended unseen. Deeper nesting than the kernel allows is the same.
	const maxNesting = 8
	for top := t.top(); top != nil; top = t.top() {
		isCaller := top.program != nil && top.depth < v.Depth()
		if isCaller && len(t.runs) < maxNesting {
			break
		}
		s.endRuns(t, len(t.runs)-1)
	}
	run := &openRun{program: program, depth: v.Depth()}
	run.Thread = &profile.Thread{Pid: v.Pid, Tid: v.Tid, Comm: v.Comm()}
	run.CPU = v.CPU
	run.Time = v.Time
	run.wanted = s.filter.KeepsThread(run.Thread) && s.loads.Keeps(program)
	if program != nil {
		run.Program = program.Name
		run.Continued = !fromEntry
		if fromEntry {
			s.counts[program]++
			run.Number = s.counts[program]
		}
	}
	t.runs = append(t.runs, run)
}

// Instructions implements replay.TraceSink.
func (s *sourceTracer) Instructions(v *replay.TraceStep, first, end int, _ uint64) {
	t := s.thread(v)
	for i := first; i < end; i++ {
		frame := &v.Code.Frames[i]
		top := t.top()
		function := frame.Function
		switch program := function.Load; {
		case program != nil && function.Subprogram == 0 && frame.Exact == function.Start &&
			(top == nil || !t.again || top.program != program):
			s.startRun(v, t, program, true)
		case program != nil && (top == nil || top.program == nil):
			s.startRun(v, t, program, false)
		case program != nil:
		case frame.Source.Line == 0 || top != nil && top.program != nil:
			continue
		case top == nil:
			s.startRun(v, t, nil, false)
		}
		// Line 0 marks code that the compiler could give no line.
		hasLines := frame.Source.File != "" || function.Code() != nil && len(function.Code().Lines()) > 0
		if frame.Source.Line != 0 || !hasLines {
			s.add(v, t, function, srctrace.Step{Function: function.Name, Line: s.withText(frame)})
			t.again = false
		}
	}
}

func (s *sourceTracer) add(v *replay.TraceStep, t *threadRuns, function *profile.Function, step srctrace.Step) {
	run := t.top()
	if !run.wanted || function != nil && !s.filter.KeepsFunction(function) {
		return
	}
	if len(run.Steps) >= maxRunSteps {
		s.print(run)
		run.Steps = run.Steps[:0]
		run.Continued = true
		run.Time = v.Time
	}
	step.Depth = max(0, v.Depth()-run.depth)
	run.Add(step, t.again)
}

// Branch implements replay.TraceSink.
func (s *sourceTracer) Branch(v *replay.TraceStep) {
	t := s.thread(v)
	run := t.top()
	if run == nil || v.Code == nil || v.Branch&flow.Async != 0 {
		return
	}
	from := v.Code.Frames[v.Count-1].Function
	isJump := v.Code.Last.Class.IsDirect() && v.Branch&flow.Call == 0
	if isJump && v.From-v.To <= v.Code.Frames[v.Count-1].Exact-from.Start {
		t.again = true
		return
	}
	if from.Load == nil || run.program == nil {
		return
	}
	to := v.Resolve(v.To).Function
	switch {
	case to.Load != nil && v.Branch&flow.Return == 0:
	case v.Branch&flow.Call != 0 && to.Symbol != "":
		s.add(v, t, to, srctrace.Step{Function: to.Name})
	case v.Branch&flow.Call != 0, from.Subprogram != 0:
	case v.Code.Last.Class == isa.Return || v.Code.Last.Class == isa.Jump && !isIndirectThunk(to):
		// The entry function returns, perhaps through a thunk.
		s.endRuns(t, len(t.runs)-1)
	}
}

// isIndirectThunk recognizes the retpoline through which a tail call jumps.
func isIndirectThunk(function *profile.Function) bool {
	return strings.Contains(function.Symbol, "indirect_thunk") || strings.Contains(function.Symbol, "indirect_its_thunk")
}

// Note implements replay.TraceSink.
func (s *sourceTracer) Note(v *replay.TraceStep) {
	s.faults++
	if s.faults == 1 {
		s.firstFault = v.Note.Cause
	}
	t := s.thread(v)
	if t.top() == nil {
		return
	}
	s.add(v, t, nil, srctrace.Step{Note: v.Note.Cause})
	// Control comes back from code that is missing. After any other fault, the run may be another.
	if v.Note.Fault != flow.FaultNoCode {
		s.endRuns(t, 0)
	}
}

package replay

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/replay/records"
	"hotbee/internal/replay/resolve"
)

// Event is one record, resolved. It is valid only during the call that receives it.
type Event struct {
	Record perfdata.Record
	Origin perfdata.Origin
	Comm   string
	// Sample and what follows are set only for samples.
	Sample *perfdata.Sample
	Leaf   Frame
	// Chain is the callchain as recorded, innermost first, if the query asked for stacks.
	Chain []Frame

	resolver *resolve.Resolver
}

// Frame is a runtime address and what it means.
type Frame = resolve.Frame

// Resolve looks up another address, such as a branch's target, in the event's task and time.
func (e *Event) Resolve(addr uint64) Frame {
	return e.resolver.Frame(e.resolver.ModeAt(addr), addr)
}

// Charge attributes a sample. It finds programs among the callers only if the query asked for stacks.
func (e *Event) Charge() profile.Charge {
	frames := e.Chain
	// A precise event's chain is from a moment later, when the program may have returned.
	if len(e.Chain) == 0 || e.Leaf.Function.Load != nil {
		frames = []Frame{e.Leaf}
	}
	charge := profile.ChargeStack(len(frames), func(i int) *profile.Function { return frames[i].Function })
	if charge.Load != nil && frames[charge.Frame].InHarness() {
		return profile.Charge{Hook: profile.HookTestRun, Frame: charge.Frame}
	}
	return charge
}

// Printer renders events. Each core has its own.
type Printer interface {
	Append(out []byte, event *Event) ([]byte, error)
}

// Stream renders the samples, and the kernel records of the types in also, on all cores, and
// writes them in the order of time. It returns the warnings that a reader must see.
// A recording that is followed gets new printers whenever more of it has arrived.
func (r *Recording) Stream(
	w io.Writer, q Query, also []perfdata.RecordType, newPrinter func() Printer,
) ([]profile.Notice, error) {
	chosen, err := r.selection(&q)
	if err != nil {
		return nil, err
	}
	s := r.newStreamer(w, &q, chosen, newPrinter)
	var disorder []profile.Notice
	if r.IsFollowed() {
		disorder, err = s.follow(also)
	} else {
		budget := r.file.NewBudget()
		writeErr := s.print(budget, func(emit func([]timedRecord) bool) { disorder, err = r.sorted(also, budget, emit) })
		err = errors.Join(err, writeErr)
	}
	return append(r.passWarnings(&s.malformed), disorder...), err
}

// streamer is the state of one Stream.
type streamer struct {
	r          *Recording
	w          io.Writer
	query      *Query
	selection  records.Selection
	newPrinter func() Printer
	cores      int
	idle       chan *renderJob
	// deltas are used only where there is one core.
	deltas    counterDeltas
	malformed records.Faults
}

func (r *Recording) newStreamer(w io.Writer, q *Query, chosen records.Selection, newPrinter func() Printer) *streamer {
	s := &streamer{r: r, w: w, query: q, selection: chosen, newPrinter: newPrinter, deltas: counterDeltas{}}
	s.cores = r.cores()
	if q.InOrder {
		s.cores = 1
	}
	// These keep the cores busy while the next block is read and sorted.
	const spareJobs = 12
	s.idle = make(chan *renderJob, 2*s.cores+spareJobs)
	for range cap(s.idle) {
		s.idle <- &renderJob{done: make(chan struct{}, 1)}
	}
	return s
}

// print renders and writes the records that a source emits, with a new table of locations and new printers.
func (s *streamer) print(budget *records.Budget, source func(emit func([]timedRecord) bool)) (writeErr error) {
	var (
		locations = s.r.newLocationTable(s.query, budget)
		jobs      = make(chan *renderJob, cap(s.idle))
		inOrder   = make(chan *renderJob, cap(s.idle))
		failed    atomic.Bool
		running   sync.WaitGroup
		renderers []*renderer
	)
	for range s.cores {
		v := s.r.newRenderer(locations, s.newPrinter(), s.query.Stacks, s.selection)
		v.deltas = s.deltas
		renderers = append(renderers, v)
		running.Go(func() {
			for job := range jobs {
				v.render(job)
				job.done <- struct{}{}
			}
		})
	}
	running.Go(func() {
		for job := range inOrder {
			<-job.done
			if writeErr == nil {
				_, writeErr = s.w.Write(job.out)
				failed.Store(writeErr != nil)
			}
			s.idle <- job
		}
	})
	source(func(due []timedRecord) bool {
		for len(due) > 0 {
			job := <-s.idle
			due = job.fill(due)
			inOrder <- job
			jobs <- job
		}
		return !failed.Load()
	})
	close(jobs)
	close(inOrder)
	running.Wait()
	for _, v := range renderers {
		s.malformed.Merge(v.malformed)
	}
	return writeErr
}

// renderJob owns copies of its records, so that their blocks can be used again at once.
type renderJob struct {
	records []timedRecord
	// bodies holds the largest record. Of smaller ones it takes so few that their text stays in a core's cache.
	bodies [perfdata.MaxRecordSize]byte
	out    []byte
	done   chan struct{}
}

// fill takes the records that fit, and returns the rest.
func (job *renderJob) fill(due []timedRecord) []timedRecord {
	job.records = job.records[:0]
	const usual = 24 << 10
	free := job.bodies[:max(usual, len(due[0].Body))]
	for len(due) > 0 && len(due[0].Body) <= len(free) {
		record := due[0]
		size := copy(free, record.Body)
		record.Body = free[:size:size]
		job.records = append(job.records, record)
		free = free[size:]
		due = due[1:]
	}
	return due
}

// renderer resolves and prints records on one core.
type renderer struct {
	file      *perfdata.File
	resolver  *resolve.Resolver
	printer   Printer
	stacks    bool
	selection records.Selection
	deltas    counterDeltas
	sample    perfdata.Sample
	event     Event
	malformed records.Faults
}

func (r *Recording) newRenderer(
	table *resolve.Table, printer Printer, stacks bool, chosen records.Selection,
) *renderer {
	return &renderer{
		file:      r.File,
		resolver:  table.NewResolver(),
		printer:   printer,
		stacks:    stacks,
		selection: chosen,
		deltas:    counterDeltas{},
	}
}

func (v *renderer) render(job *renderJob) {
	job.out = job.out[:0]
	for i := range job.records {
		record := &job.records[i]
		var err error
		if record.Type == perfdata.RecordSample {
			err = v.file.Sample(record.Record, &v.sample)
			if err == nil {
				v.deltas.each(v.file, &v.sample, func() {
					job.out, err = v.print(job.out, record, &v.sample.Origin, &v.sample)
				})
			}
		} else {
			var origin perfdata.Origin
			origin, err = v.file.Origin(record.Record)
			if err == nil {
				job.out, err = v.print(job.out, record, &origin, nil)
			}
		}
		if err != nil {
			v.malformed.Add(record.offset, err)
		}
	}
}

func (v *renderer) print(out []byte, record *timedRecord, origin *perfdata.Origin, s *perfdata.Sample) ([]byte, error) {
	if !v.selection.Keeps(origin) {
		return out, nil
	}
	e := &v.event
	e.Record = record.Record
	e.Origin = *origin
	e.Comm = v.resolver.Enter(origin.Pid, origin.Tid, record.at).Comm
	e.Sample = s
	e.Chain = e.Chain[:0]
	e.resolver = v.resolver
	if s != nil {
		e.Leaf = v.resolver.Frame(s.Misc.Mode(), s.IP)
		if v.stacks {
			e.Chain = v.resolver.Chain(s, e.Chain)
		}
	}
	return v.printer.Append(out, e)
}

package replay

import (
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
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

	resolver *resolver
}

// Frame is a runtime address and what it means.
type Frame struct {
	Addr uint64
	// Exact is the address in the function's own terms, and IsCaller says that it is a return address less one.
	// They differ from the location's where the query asks for whole functions.
	Exact    uint64
	IsCaller bool
	ID       profile.LocationID
	*profile.Location
}

// Resolve looks up another address, such as a branch's target, in the event's task and time.
func (e *Event) Resolve(addr uint64) Frame {
	mode := perfdata.ModeUser
	if in, _ := e.resolver.r.kernel.at(addr, e.resolver.at); in != nil && (in.start != 0 || int64(addr) < 0) {
		mode = perfdata.ModeKernel
	}
	return e.resolver.frame(mode, addr)
}

// Charge attributes a sample. It finds programs among the callers only if the query asked for stacks.
func (e *Event) Charge() profile.Charge {
	if len(e.Chain) == 0 {
		return profile.ChargeStack(1, func(int) *profile.Function { return e.Leaf.Function })
	}
	return profile.ChargeStack(len(e.Chain), func(i int) *profile.Function { return e.Chain[i].Function })
}

func (v *resolver) frame(mode perfdata.Misc, addr uint64) Frame {
	id, _ := v.locate(mode, addr, false)
	return Frame{addr, v.place.addr, false, id, &v.located[id].Location}
}

// Printer renders events. Each core has its own.
type Printer interface {
	Append(out []byte, event *Event) ([]byte, error)
}

// Stream renders the samples, and the kernel records of the types in also, on all cores, and
// writes them in the order of time. It returns the warnings that a reader must see.
func (r *Recording) Stream(w io.Writer, q Query, also []perfdata.RecordType, newPrinter func() Printer) ([]string, error) {
	chosen, err := r.selection(&q)
	if err != nil {
		return nil, err
	}
	cores := runtime.GOMAXPROCS(0)
	if r.samplesHave(perfdata.SampleRead) {
		cores = 1
	}
	var (
		locations = newLocationTable(r, &q)
		jobs      = make(chan *renderJob, cores)
		inOrder   = make(chan *renderJob, 2*cores)
		idle      = make(chan *renderJob, 2*cores+2)
		failed    atomic.Bool
		writeErr  error
		running   sync.WaitGroup
		renderers []*renderer
	)
	for range cores {
		v := &renderer{resolver: newResolver(locations), printer: newPrinter(), stacks: q.Stacks, selection: chosen, deltas: counterDeltas{}}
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
			if <-job.done; writeErr == nil {
				_, writeErr = w.Write(job.out)
				failed.Store(writeErr != nil)
			}
			idle <- job
		}
	})
	for range cap(idle) {
		idle <- &renderJob{done: make(chan struct{}, 1)}
	}
	err = r.sorted(also, func(records []timedRecord) bool {
		for len(records) > 0 {
			job := <-idle
			records = job.fill(records)
			inOrder <- job
			jobs <- job
		}
		return !failed.Load()
	})
	close(jobs)
	close(inOrder)
	running.Wait()
	var malformed faults
	for _, v := range renderers {
		malformed.merge(v.malformed)
	}
	return r.passWarnings(&malformed), errors.Join(err, writeErr)
}

// renderJob owns copies of its records, so that their blocks can be used again at once.
type renderJob struct {
	records []timedRecord
	// bodies holds the largest record, and is small enough that the text stays in a core's cache.
	bodies [perfdata.MaxRecordSize]byte
	out    []byte
	done   chan struct{}
}

// fill takes the records that fit, and returns the rest.
func (job *renderJob) fill(records []timedRecord) []timedRecord {
	job.records = job.records[:0]
	for free := job.bodies[:]; len(records) > 0 && len(records[0].Body) <= len(free); records = records[1:] {
		record := records[0]
		size := copy(free, record.Body)
		record.Body, free = free[:size:size], free[size:]
		job.records = append(job.records, record)
	}
	return records
}

// renderer resolves and prints records on one core.
type renderer struct {
	*resolver
	printer   Printer
	stacks    bool
	selection selection
	deltas    counterDeltas
	sample    perfdata.Sample
	event     Event
	malformed faults
}

func (v *renderer) render(job *renderJob) {
	job.out = job.out[:0]
	for i := range job.records {
		record := &job.records[i]
		var err error
		if record.Type == perfdata.RecordSample {
			if err = v.r.File.Sample(record.Record, &v.sample); err == nil {
				v.deltas.each(v.r.File, &v.sample, func() { job.out, err = v.print(job.out, record, &v.sample.Origin, &v.sample) })
			}
		} else {
			var origin perfdata.Origin
			if origin, err = v.r.File.Origin(record.Record); err == nil {
				job.out, err = v.print(job.out, record, &origin, nil)
			}
		}
		if err != nil {
			v.malformed.add(record.offset, err)
		}
	}
}

func (v *renderer) print(out []byte, record *timedRecord, origin *perfdata.Origin, sample *perfdata.Sample) ([]byte, error) {
	if !v.selection.keeps(origin) {
		return out, nil
	}
	e := &v.event
	e.Record, e.Origin, e.Sample, e.Chain, e.resolver = record.Record, *origin, sample, e.Chain[:0], v.resolver
	e.Comm = v.enter(origin.Pid, origin.Tid, record.at).Comm
	if sample != nil {
		e.Leaf = v.frame(sample.Misc.Mode(), sample.IP)
		if v.stacks {
			v.resolveChain(sample)
			e.Chain = slices.Grow(e.Chain, len(v.frames))[:len(v.frames)]
			for i, id := range v.frames {
				at, frame := &v.spots[i], &e.Chain[i]
				frame.Addr, frame.Exact, frame.IsCaller, frame.ID = at.runtimeAddr, at.addr, at.caller, id
				frame.Location = &v.located[id].Location
			}
		}
	}
	return v.printer.Append(out, e)
}

package replay

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sort"
	"sync"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/replay/records"
	"hotbee/internal/replay/resolve"
	"hotbee/internal/symbols/timeline"
)

// Profile resolves the samples and sums them.
func (r *Recording) Profile(q Query) (*profile.Profile, error) {
	b, err := r.newBuilder(&q)
	if err != nil {
		return nil, err
	}
	if err := b.takeSamples(); err != nil {
		return nil, err
	}
	p, err := b.finish()
	const large = 1 << 18
	if err == nil && len(p.Samples) > large && (!q.WholeFunctions || len(p.Outputs) > 0) {
		// The tables of such a pass are a third of its memory, which the caller's work can now have.
		runtime.GC()
	}
	return p, err
}

var errStopped = errors.New("the reading was stopped")

func (b *builder) takeSamples() error {
	var workers []func(*perfdata.Block)
	for range b.r.cores() {
		workers = append(workers, b.newWorker().takeBlock)
	}
	file := *b.r.file
	if wanted := b.query.AboutSamples; wanted != 0 && !b.r.hasSeveralEvents() {
		file.SkippedBlocks = int(max(b.r.Counts[perfdata.RecordSample]/wanted, 1) - 1)
	}
	goesOn := true
	if watch := b.query.Watch; watch != nil {
		file.Progress = func(done, total int64) { goesOn = goesOn && watch(done, total) }
	}
	err := file.ShareBlocks(workers, func() bool { return goesOn && !b.sums.budget.IsSpent() })
	if err == nil && !goesOn {
		return errStopped
	}
	return err
}

func (r *Recording) hasSeveralEvents() bool {
	isDummy := func(event profile.Event) bool { return event.Dummy }
	return len(slices.DeleteFunc(r.Events(), isDummy)) > 1
}

// Bench is nil unless 'hotbee bench' made the recording.
func (r *Recording) Bench() *annex.Bench { return r.scanned.Bench }

// IsDriven reports whether hotbee ran and timed what is recorded: a benchmark's commands, or test runs.
func (r *Recording) IsDriven() bool { return r.Bench() != nil || len(r.scanned.TestRuns) > 0 }

func (r *Recording) isRunner(pid int32, comm string) bool {
	return comm == annex.RunnerName || r.scanned.Start != nil && pid == r.scanned.Start.Pid
}

// builder is what the workers of one pass share.
type builder struct {
	r         *Recording
	query     *Query
	selection records.Selection
	locations *resolve.Table
	sums      *sumTable
	outputs   *outputTable
	workers   []*worker
	// The buckets of time start at origin.
	origin, bucketWidth uint64

	mutex     sync.Mutex
	threads   []profile.Thread
	threadIDs map[profile.Thread]profile.ThreadID
}

func (r *Recording) newBuilder(q *Query) (*builder, error) {
	chosen, err := r.selection(q)
	if err != nil {
		return nil, err
	}
	budget := r.file.NewBudget()
	b := &builder{
		r: r, query: q, selection: chosen, locations: r.newLocationTable(q, budget),
		sums: newSumTable(r.cores(), budget), threadIDs: map[profile.Thread]profile.ThreadID{},
		outputs: r.newOutputTable(q.Fields, budget),
	}
	if q.Buckets > 0 && r.file.SamplesHave(perfdata.SampleTime) {
		first, last := r.sampledSpan()
		b.origin = first
		b.bucketWidth = (last-first)/uint64(q.Buckets) + 1
	}
	if q.BucketWidth != 0 {
		return b, b.useBucketWidth()
	}
	return b, nil
}

func (b *builder) useBucketWidth() (err error) {
	if !b.r.file.SamplesHave(perfdata.SampleTime) {
		return fmt.Errorf("the samples of %s have no times", b.r.Name)
	}
	b.bucketWidth = b.query.BucketWidth
	b.origin, b.query.Buckets, err = b.query.bucketsOver(b.r.sampledSpan())
	return err
}

// threadCost is roughly what a thread takes, here and in the resolvers.
const threadCost = 200

func (b *builder) threadID(thread profile.Thread) profile.ThreadID {
	if !b.query.Threads {
		thread.Pid, thread.Tid = -1, -1
	}
	thread.Host = b.r.File.Header.Hostname
	b.mutex.Lock()
	defer b.mutex.Unlock()
	id, known := b.threadIDs[thread]
	if !known {
		id = profile.ThreadID(len(b.threads))
		b.threadIDs[thread] = id
		b.threads = append(b.threads, thread)
		b.sums.budget.Spend(threadCost)
	}
	return id
}

// worker takes samples on one core.
type worker struct {
	*builder
	resolver    *resolve.Resolver
	sample      perfdata.Sample
	deltas      counterDeltas
	batch       sumBatch
	leaves      *leafSums // nil for a small recording
	scratch     []byte
	first, last uint64
	malformed   records.Faults
}

func (b *builder) newWorker() *worker {
	w := &worker{builder: b, resolver: b.locations.NewResolver(), deltas: counterDeltas{}, first: math.MaxUint64}
	if b.r.Counts[perfdata.RecordSample] > uint64(len(w.leaves)) {
		w.leaves = new(leafSums)
	}
	b.workers = append(b.workers, w)
	return w
}

func (w *worker) takeBlock(block *perfdata.Block) {
	r, s := w.r, &w.sample
	decode := r.File.SampleWithoutCallchain
	if w.query.Stacks || w.query.OnlyCharges {
		decode = r.File.Sample
	}
	for at, record := range block.Records() {
		if record.Type != perfdata.RecordSample {
			continue
		}
		if err := decode(record, s); err != nil {
			w.malformed.Add(block.FileOffset(at), err)
			continue
		}
		moment := timeline.MomentOf(r.file.Timed, s.Time, block.Position+uint64(at))
		if len(s.Counters) == 0 {
			w.take(s, moment, 1)
		} else {
			w.deltas.each(r.File, s, func() { w.take(s, moment, 1) })
		}
	}
}

// take adds a sample that stands for count of them.
func (w *worker) take(s *perfdata.Sample, at timeline.Moment, count uint64) {
	if !w.selection.Keeps(&s.Origin) {
		return
	}
	task := w.resolver.Enter(s.Pid, s.Tid, at)
	if w.query.WithoutRunner && w.r.isRunner(s.Pid, task.Comm) {
		return
	}
	state := profile.Running
	if events := w.r.File.Events; s.Event < len(events) { // a hardware trace adds events of its own
		state = profile.StateOf(&events[s.Event], s)
	}
	if task.Thread < 0 || task.Cgroup != s.Cgroup || task.State != state {
		cgroup := w.r.scanned.Cgroups[s.Cgroup]
		thread := profile.Thread{Pid: s.Pid, Tid: s.Tid, Comm: task.Comm, Cgroup: cgroup, State: state}
		task.Cgroup, task.State = s.Cgroup, state
		task.Thread = int32(w.threadID(thread))
	}
	key := sumKey{event: int32(s.Event), thread: profile.ThreadID(task.Thread), cpu: -1}
	if len(w.query.Fields) > 0 {
		key.output = w.outputs.idOf(s, &w.scratch)
	}
	if w.query.CPUs {
		key.cpu = s.CPU
	}
	if s.Time != 0 {
		w.first, w.last = min(w.first, s.Time), max(w.last, s.Time)
		if w.bucketWidth != 0 && s.Time > w.origin {
			key.bucket = int32(min((s.Time-w.origin)/w.bucketWidth, uint64(w.query.Buckets-1)))
		}
	}
	if edges := w.query.Edges; len(edges) > 0 {
		key.bucket = int32(sort.Search(len(edges)-1, func(i int) bool { return edges[i+1] > s.Time }))
	}
	if w.query.CountOnly {
		s.Misc, s.IP = perfdata.ModeHypervisor, 0
	}
	var stack []profile.LocationID
	if w.query.OnlyCharges {
		stack = w.resolver.ChargedStack(s)
	} else {
		stack = w.resolver.Stack(s, w.query.Stacks && !w.query.CountOnly)
	}
	weight := profile.Weight{Count: count, Period: s.Period}
	if len(stack) == 1 && w.leaves != nil {
		w.leaves.add(w, key, stack[0], weight)
		return
	}
	needed := len(stack)
	if needed > records.FewestFrames && w.sums.budget.IsTight() {
		needed = max(records.FewestFrames, w.resolver.DepthOfBPF(stack))
	}
	w.batch.addInner(w.sums, key, stack, needed, weight)
}

// sampledWithoutCode counts the loads that are in some stack, and whose code the recording lacks.
func sampledWithoutCode(p *profile.Profile) uint64 {
	missed := map[*profile.Load]bool{}
	for i := range p.Locations {
		if load := p.Locations[i].Function.Load; load != nil && load.Code == nil {
			missed[load] = true
		}
	}
	return uint64(len(missed))
}

func (b *builder) finish() (*profile.Profile, error) {
	r := b.r
	p := &profile.Profile{
		Header: r.File.Header, Loads: r.Loads(), Programs: r.scanned.Programs, Kernel: r.Kernel(),
		Counted: r.scanned.Counted, TestRuns: r.scanned.TestRuns, OnlySomeCPUs: len(b.selection.CPUs) > 0,
		SampleRecords: r.Counts[perfdata.RecordSample], Losses: r.Losses(),
		Start: math.MaxUint64, BucketWidth: b.bucketWidth,
	}
	for _, span := range b.selection.Times {
		p.OnlyTimes = append(p.OnlyTimes, profile.Span{Start: span.From, End: span.To})
	}
	if start := r.scanned.Start; start != nil {
		p.ByHotbee = true
		p.SystemWide = start.SystemWide
		p.WorkloadPid = start.Pid
	}
	if bench := r.Bench(); bench != nil {
		p.BenchProgramIDs = bench.ProgramIDs
	}
	traceEvents, traceWarnings, err := b.takeTrace()
	if err != nil {
		return nil, err
	}
	p.Threads = b.threads
	var malformed records.Faults
	for _, w := range b.workers {
		if w.leaves != nil {
			w.leaves.flush(w)
		}
		w.batch.flush(b.sums)
		malformed.Merge(w.malformed)
		p.Start, p.End = min(p.Start, w.first), max(p.End, w.last)
	}
	if b.sums.budget.IsSpent() {
		return nil, records.CannotRead(r.Name, b.sums.budget.Refusal(spentOnStacks))
	}
	p.Start = min(p.Start, p.End)
	if b.bucketWidth != 0 {
		p.Start = b.origin
	}
	b.locations.Fill(p)
	p.Samples = b.sums.samples()
	p.Events = append(r.Events(), traceEvents...)
	for i := range p.Events {
		p.Events[i].ByFramePointers = p.Events[i].ByFramePointers && b.query.Stacks
	}
	for i := range p.Samples {
		s := &p.Samples[i]
		p.Events[s.Event].Samples += s.Count
		p.Events[s.Event].Period += s.Period
	}
	p.Losses.Incomplete = p.Losses.Incomplete || malformed.Count > 0
	p.Warnings = append(r.passWarnings(&malformed), traceWarnings...)
	b.outputs.fill(p)
	needsCode := !b.query.OnlyNames || b.query.UserLines
	if missed := sampledWithoutCode(p); missed > 0 && needsCode && !r.scanned.TellsOfAllMissedCode() {
		p.Warnings = append(p.Warnings, profile.Notice{Kind: profile.MissedCode, Count: missed})
	}
	if cut := b.sums.cut.Load(); cut > 0 {
		notice := profile.Notice{Kind: profile.StacksOverBudget, Count: cut, Limit: records.FewestFrames}
		p.Warnings = append(p.Warnings, notice)
	}
	return p, nil
}

// Events describes the file's events, without their sums.
func (r *Recording) Events() []profile.Event {
	var events []profile.Event
	for i := range r.File.Events {
		event := r.describeEvent(&r.File.Events[i])
		if format := r.Format(i); format != nil && r.File.Events[i].Attr.SampleType&perfdata.SampleRaw != 0 {
			event.HasOutput = true
			for _, field := range format.Fields {
				event.Fields = append(event.Fields, field.Name)
			}
		}
		events = append(events, event)
	}
	return events
}

func (r *Recording) describeEvent(event *perfdata.Event) profile.Event {
	attr := &event.Attr
	// Only x86 is sure to deliver a counter's overflow as a non-maskable interrupt.
	arch := r.File.Header.Arch
	isCounter := attr.Type != perfdata.PMUSoftware && attr.SampleType&perfdata.SampleRaw == 0
	maskableCounter := isCounter && (arch == "aarch64" || arch == "arm64")
	return profile.Event{
		Name: event.Name, IsTime: attr.IsClock(), Maskable: attr.IsClock() || maskableCounter,
		HasStacks: attr.SampleType&perfdata.SampleCallchain != 0, NoKernel: attr.Has(perfdata.FlagExcludeKernel),
		ByFramePointers: attr.SampleType&perfdata.SampleCallchain != 0 && !attr.Has(perfdata.FlagExcludeCallchainUser),
		Dummy:           attr.IsDummy() || r.isTraced(attr), Elapsed: r.elapsedIn(event),
	}
}

func (r *Recording) elapsedIn(event *perfdata.Event) profile.Elapsed {
	switch start := r.scanned.Start; {
	case event.IsOffCPU():
		return profile.OffCPU
	case start != nil && slices.Contains(start.TimedEvents, event.Name):
		return profile.ByFilter
	}
	return profile.NotElapsed
}

// Package scan is the first pass over a recording. It reads everything but the samples,
// and builds from it what was where, and when.
package scan

import (
	"errors"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/format/tracefmt"
	"hotbee/internal/profile"
	"hotbee/internal/replay/records"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/symbols/kernelspace"
	"hotbee/internal/symbols/names"
	"hotbee/internal/symbols/timeline"
)

// Result is what a recording's side-band records say.
type Result struct {
	// Counts has the number of records of each type, with compressed ones expanded.
	Counts map[perfdata.RecordType]uint64
	// Start is nil unless hotbee made the recording.
	Start *annex.Start
	// End is when hotbee finished it, or 0.
	End uint64

	Times    *Times
	Tasks    *timeline.Timeline
	Kernel   *kernelspace.Space
	Loads    *kernelspace.Loads
	Programs []*profile.Program
	Names    *names.Sources
	// Cgroups has paths by ID, and Deferred the user halves of callchains by cookie.
	Cgroups  map[uint64]string
	Deferred map[uint64][]uint64

	// Counted and TestRuns are as in a profile.
	Counted  profile.Span
	TestRuns []*annex.TestRun
	// Intervals are those in which runs were counted.
	Intervals []profile.Span
	// Bench is nil unless 'hotbee bench' made the recording.
	Bench *annex.Bench

	Losses   profile.Losses
	Warnings []profile.Notice

	file *records.File
	// annexes keeps the kinds that only some commands decode.
	annexes []annex.Encoded
	formats *tracefmt.TracingData
}

// scanner is the state of the pass.
type scanner struct {
	*Result
	kernel    *kernelspace.Builder
	assembler annex.Assembler
	budget    *records.Budget
	repeats
	samples uint64
	// hasLateEvent says that an event was described after some samples.
	hasLateEvent bool

	finished                   bool
	notes                      []string
	programsLeftOut, chainsCut uint64
	lost                       lossTally
	newerAnnexes, newerFormat  int
	malformed                  records.Faults
	programProblems            []error
	// symbolBatches counts the marks with which hotbee ends each batch of symbols in a pipe.
	symbolBatches int
}

// Read makes the pass, and sets file.Timed. The caller closes the result's Names.
func Read(file *records.File, symbols binaries.Options) (*Result, error) {
	s := newScanner(file, symbols)
	err := file.Scan(s.visitWithTimes)
	file.EndProgress()
	if err == nil && s.hasLateEvent {
		s.Times, err = readTimes(file)
	}
	if err != nil {
		return nil, err
	}
	if len(file.Damage) > 0 && len(s.Counts) == 0 && s.samples == 0 {
		return nil, file.Damage[0]
	}
	file.Timed = allHaveTimes(file.Events)
	s.repeats = repeats{}
	// The tasks come first: they list the files to name, and who loaded programs.
	s.Tasks.Settle(file.Timed, timeline.Forever)
	s.prepareNames()
	s.joinKernel()
	s.conclude()
	return s.Result, nil
}

func newScanner(file *records.File, symbols binaries.Options) *scanner {
	result := &Result{
		Counts:   map[perfdata.RecordType]uint64{},
		Times:    newTimes(file),
		Tasks:    timeline.New(),
		Names:    names.New(symbols),
		Cgroups:  map[uint64]string{},
		Deferred: map[uint64][]uint64{},
		file:     file,
	}
	return &scanner{Result: result, kernel: kernelspace.NewBuilder(), budget: file.NewBudget(), repeats: newRepeats()}
}

func allHaveTimes(events []perfdata.Event) bool {
	for _, event := range events {
		if event.Attr.SampleType&perfdata.SampleTime == 0 && !event.Attr.IsDummy() {
			return false
		}
	}
	return events[0].Attr.Has(perfdata.FlagSampleIDAll)
}

func (s *scanner) prepareNames() {
	s.nameTracepoints()
	s.Names.Prepare(names.Recorded{
		Header:      &s.file.Header,
		Kernel:      s.kernel.Image.Ref(&s.file.Header),
		Tasks:       s.Tasks,
		ByHotbee:    s.Start != nil,
		IsMonotonic: s.file.Timed && perfdata.IsMonotonic(s.file.Events),
	})
}

// joinKernel makes the kernel's addresses and the loads anew, from all that the records have said.
func (s *scanner) joinKernel() {
	kernel, loads, problems := s.kernel.Build(kernelspace.Recorded{
		File:      s.file.File,
		Timed:     s.file.Timed,
		ByHotbee:  s.Start != nil,
		Tasks:     s.Tasks,
		Transient: s.Names.Transient,
	})
	s.Kernel, s.Loads = kernel, loads

	for _, add := range []func() error{s.addRecordedSources, s.addRunCounts, s.addTestRuns, s.addBench} {
		if err := add(); err != nil {
			problems = append(problems, err)
		}
	}
	// Sources come first: a program takes that of any of its loads.
	s.Programs = profile.JoinLoads(loads.All)
	s.programProblems = problems
}

func (s *scanner) conclude() {
	if s.samples > 0 {
		s.Counts[perfdata.RecordSample] = s.samples
	}
	s.countLosses()
	s.Warnings = s.describe(s.programProblems)
}

func (s *scanner) visit(block *perfdata.Block, at int, record perfdata.Record) error {
	if at == 0 {
		s.file.ReportProgress(block)
	}
	if record.Type == perfdata.RecordSample {
		s.samples++
		return nil
	}
	s.Counts[record.Type]++
	err := s.take(record, block.Position+uint64(at))
	if errors.Is(err, annex.ErrNewer) {
		s.newerFormat++
	} else if err != nil {
		s.malformed.Add(block.FileOffset(at), err)
	}
	if s.budget.IsSpent() {
		return s.budget.Refusal("mappings, tasks and programs")
	}
	return nil
}

// take files a record away, and spends the memory that this takes.
func (s *scanner) take(record perfdata.Record, position uint64) (err error) {
	d := &s.file.Decoder
	keptWhole := false
	switch record.Type {
	case perfdata.RecordMmap, perfdata.RecordMmap2:
		_, err = records.Keep(d.Mmap, record, func(m *perfdata.Mmap) { s.takeMmap(m, position) })
	case perfdata.RecordComm:
		_, err = records.Keep(d.Comm, record, func(c *perfdata.Comm) { s.budget.Spend(s.Tasks.AddComm(c, position)) })
	case perfdata.RecordFork:
		_, err = records.Keep(d.Task, record, func(f *perfdata.Task) { s.budget.Spend(s.Tasks.AddFork(f, position)) })
	case perfdata.RecordKsymbol:
		keptWhole, err = records.Keep(d.Ksymbol, record, func(k *perfdata.Ksymbol) { s.kernel.AddKsymbol(k, position) })
	case perfdata.RecordBPFEvent:
		keptWhole, err = records.Keep(d.BPFEvent, record, func(e *perfdata.BPFEvent) { s.kernel.AddEvent(e, position) })
	case perfdata.RecordCgroup:
		keptWhole, err = records.Keep(d.Cgroup, record, func(c *perfdata.Cgroup) { s.Cgroups[c.ID] = c.Path })
	case perfdata.RecordCallchainDeferred:
		_, err = records.Keep(d.DeferredCallchain, record, s.takeDeferred)
	case perfdata.RecordThrottle:
		s.Losses.Throttles++
	case perfdata.RecordLost, perfdata.RecordLostSamples:
		_, err = records.Keep(d.Lost, record, func(lost *perfdata.Lost) { s.takeLost(lost, record.Misc) })
	case perfdata.RecordEventType:
		if annex.Is(record) {
			err = s.takeAnnex(record)
		}
	}
	if keptWhole {
		s.budget.Spend(recordCost + len(record.Body))
	}
	return err
}

func (s *scanner) takeMmap(m *perfdata.Mmap, position uint64) {
	switch m.Misc.Mode() {
	case perfdata.ModeKernel:
		s.kernel.AddMmap(m, position)
		s.budget.Spend(2*recordCost + len(m.Path))
		s.preloadKernel()
	case perfdata.ModeGuestKernel, perfdata.ModeGuestUser:
	default:
		s.budget.Spend(s.Tasks.AddMmap(m, position))
	}
}

// preloadKernel gives a core that this pass leaves idle the reading of the kernel's symbols.
func (s *scanner) preloadKernel() {
	const worthwhile = 16 << 20
	if s.Start == nil && s.kernel.Image.RefSymbol != "" && s.file.Size() >= worthwhile {
		s.Names.PreloadKernel(s.kernel.Image.Ref(&s.file.Header))
	}
}

func (s *scanner) takeAnnex(record perfdata.Record) error {
	encoded, done, err := s.assembler.Add(record)
	if !done {
		return err
	}
	if encoded.Kind != annex.KindProgram && encoded.Kind != annex.KindBTF {
		s.budget.Spend(recordCost + len(encoded.Payload))
	}
	switch encoded.Kind {
	case annex.KindStart:
		return keepAnnex(encoded, func(start *annex.Start) { s.Start = start })
	case annex.KindFinish:
		s.finished = true
		return keepAnnex(encoded, func(finish *annex.Finish) { s.End = finish.Time })
	case annex.KindFeature:
		return keepAnnex(encoded, func(f *annex.Feature) {
			if _, inHeader := s.file.Features[perfdata.Feature(f.Number)]; !inHeader {
				s.file.SetFeature(perfdata.Feature(f.Number), f.Data)
			}
		})
	case annex.KindProgram:
		return keepAnnex(encoded, s.takeProgram)
	case annex.KindBTF:
		return keepAnnex(encoded, s.takeBTF)
	case annex.KindMap:
		return keepAnnex(encoded, s.kernel.AddMap)
	case annex.KindHolders:
		return keepAnnex(encoded, func(holders *annex.Holders) {
			s.budget.Spend(entryCost * (len(holders.Owners) + len(holders.Attachments)))
			s.kernel.AddHolders(holders)
		})
	case annex.KindSymbols:
		return keepAnnex(encoded, func(symbols *annex.Symbols) {
			s.budget.Spend(entryCost * len(symbols.Symbols))
			s.Names.AddEmbedded(symbols)
			if endsBatch(symbols) {
				s.symbolBatches++
			}
			if symbols.Since != 0 {
				s.Tasks.AddRewrite(symbols.Path, symbols.Inode, symbols.Since)
			}
		})
	case annex.KindNote:
		return keepAnnex(encoded, func(note *annex.Note) { s.notes = append(s.notes, note.Text) })
	case annex.KindLoss:
		return keepAnnex(encoded, s.takeLoss)
	default:
		if encoded.Kind.Known() {
			s.annexes = append(s.annexes, encoded)
		} else {
			s.newerAnnexes++
		}
	}
	return nil
}

func keepAnnex[T any, P AnnexPointer[T]](encoded annex.Encoded, keep func(P)) error {
	value := P(new(T))
	err := encoded.Decode(value)
	if err == nil {
		keep(value)
	}
	return err
}

func (s *scanner) unfinished() bool { return s.file.Unfinished || s.Start != nil && !s.finished }

package replay

import (
	"errors"
	"fmt"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/symbols/timeline"
)

// scanner is the first pass over a recording.
type scanner struct {
	*Recording
	assembler annex.Assembler
	// budget is the memory that side-band records may still take. Only a compression bomb uses it up.
	budget  int64
	samples uint64

	finished                  bool
	notes                     []string
	lostRecords, lostSamples  uint64
	newerAnnexes, newerFormat int
	malformed                 faults
}

// faults counts records that could not be decoded, and keeps the first.
type faults struct {
	count  int
	offset int64
	first  error
}

func (f *faults) add(offset int64, err error) { f.merge(faults{1, offset, err}) }

func (f *faults) merge(other faults) {
	if f.count == 0 || other.count > 0 && other.offset < f.offset {
		f.offset, f.first = other.offset, other.first
	}
	f.count += other.count
}

func (f *faults) warnings() []string {
	if f.count == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s damaged and skipped, the first at offset %d: %v", counted(f.count, "record was", "records were"), f.offset, f.first)}
}

// recordOverhead is roughly what keeping a record costs beyond its bytes.
const recordOverhead = 400

// memoryBudget is the most that one pass may keep: far more than a real file of this size needs.
func (r *Recording) memoryBudget() int64 { return 192<<20 + 64*r.File.Size() }

func (r *Recording) scan() error {
	s := scanner{Recording: r, budget: r.memoryBudget()}
	err := r.File.Scan(s.visit)
	if r.endProgress(); err != nil {
		return err
	}
	if s.samples > 0 {
		r.Counts[perfdata.RecordSample] = s.samples
	}
	if len(r.File.Damage) > 0 && len(r.Counts) == 0 {
		return r.File.Damage[0]
	}
	r.timed = r.File.Events[0].Attr.Has(perfdata.FlagSampleIDAll)
	for _, event := range r.File.Events {
		r.timed = r.timed && (event.Attr.SampleType&perfdata.SampleTime != 0 || event.Attr.IsDummy())
	}
	r.tasks.Settle(r.timed, timeline.Forever)
	r.nameTracepoints()
	r.symbols.prepare(r)
	r.copies.prepare(r)
	problems := r.programs.settle(r)
	sources, err := r.ProgramSources()
	if err != nil {
		problems = append(problems, err)
	}
	for _, program := range r.programs.sorted {
		program.Source = sources[program.ID]
	}
	r.kernel.settle(r)
	s.countLosses()
	r.warnings = s.describe(problems)
	return nil
}

func (s *scanner) visit(block *perfdata.Block, at int, record perfdata.Record) error {
	if at == 0 {
		s.progress(block)
	}
	if record.Type == perfdata.RecordSample {
		s.samples++
		return nil
	}
	s.Counts[record.Type]++
	kept, err := s.take(record, block.Position+uint64(at))
	if errors.Is(err, annex.ErrNewer) {
		s.newerFormat++
	} else if err != nil {
		s.malformed.add(block.FileOffset(at), err)
	}
	if kept {
		if s.budget -= int64(len(record.Body)) + recordOverhead; s.budget < 0 {
			return errors.New("it expands to more mappings, tasks and programs than a real recording of its size holds")
		}
	}
	return nil
}

// take files a record away, and reports whether that takes memory.
func (s *scanner) take(record perfdata.Record, position uint64) (kept bool, err error) {
	d := &s.File.Decoder
	switch record.Type {
	case perfdata.RecordMmap, perfdata.RecordMmap2:
		return use(d.Mmap, record, func(m *perfdata.Mmap) {
			if m.Misc.Mode() == perfdata.ModeKernel {
				s.kernel.addMmap(m, position)
				s.symbols.preloadKernel(s.Recording)
			} else if mode := m.Misc.Mode(); mode != perfdata.ModeGuestKernel && mode != perfdata.ModeGuestUser {
				s.tasks.AddMmap(m, position)
			}
		})
	case perfdata.RecordComm:
		return use(d.Comm, record, func(c *perfdata.Comm) { s.tasks.AddComm(c, position) })
	case perfdata.RecordFork:
		return use(d.Task, record, func(fork *perfdata.Task) { s.tasks.AddFork(fork, position) })
	case perfdata.RecordKsymbol:
		return use(d.Ksymbol, record, func(k *perfdata.Ksymbol) { s.programs.addKsymbol(k, position) })
	case perfdata.RecordBPFEvent:
		return use(d.BPFEvent, record, func(e *perfdata.BPFEvent) { s.programs.addEvent(e, position) })
	case perfdata.RecordCgroup:
		return use(d.Cgroup, record, func(c *perfdata.Cgroup) { s.cgroups[c.ID] = c.Path })
	case perfdata.RecordCallchainDeferred:
		return use(d.DeferredCallchain, record, func(c *perfdata.DeferredCallchain) { s.deferred[c.Cookie] = c.Callchain })
	case perfdata.RecordThrottle:
		s.losses.Throttles++
	case perfdata.RecordLost, perfdata.RecordLostSamples:
		_, err = use(d.Lost, record, func(lost *perfdata.Lost) {
			if !lost.SamplesOnly {
				s.lostRecords += lost.Count
			} else if record.Misc&perfdata.MiscLostToFilter == 0 {
				s.lostSamples += lost.Count
			}
		})
	case perfdata.RecordEventType:
		if annex.Is(record) {
			return true, s.takeAnnex(record)
		}
	}
	return false, err
}

func use[T any](decode func(perfdata.Record) (T, error), record perfdata.Record, keep func(*T)) (bool, error) {
	value, err := decode(record)
	if err == nil {
		keep(&value)
	}
	return err == nil, err
}

func (s *scanner) takeAnnex(record perfdata.Record) error {
	encoded, done, err := s.assembler.Add(record)
	if !done {
		return err
	}
	switch encoded.Kind {
	case annex.KindStart:
		return useAnnex(encoded, func(start *annex.Start) { s.start = start })
	case annex.KindFinish:
		s.finished = true
	case annex.KindFeature:
		return useAnnex(encoded, func(f *annex.Feature) {
			if _, inHeader := s.File.Features[perfdata.Feature(f.Number)]; !inHeader {
				s.File.SetFeature(perfdata.Feature(f.Number), f.Data)
			}
		})
	case annex.KindProgram:
		return useAnnex(encoded, s.programs.addProgram)
	case annex.KindBTF:
		return useAnnex(encoded, s.programs.addBTF)
	case annex.KindMap:
		return useAnnex(encoded, s.programs.addMap)
	case annex.KindHolders:
		return useAnnex(encoded, s.programs.addHolders)
	case annex.KindSymbols:
		return useAnnex(encoded, s.symbols.addEmbedded)
	case annex.KindNote:
		return useAnnex(encoded, func(note *annex.Note) { s.notes = append(s.notes, note.Text) })
	case annex.KindLoss:
		return useAnnex(encoded, func(loss *annex.Loss) {
			s.losses.Samples += loss.Samples
			s.losses.ProgramEvents += loss.ProgramEvents
		})
	default:
		if encoded.Kind.Known() {
			s.annexes = append(s.annexes, encoded)
		} else {
			s.newerAnnexes++
		}
	}
	return nil
}

func useAnnex[T any, P interface {
	*T
	annex.Annex
}](encoded annex.Encoded, keep func(P)) error {
	value := P(new(T))
	err := encoded.Decode(value)
	if err == nil {
		keep(value)
	}
	return err
}

func (s *scanner) countLosses() {
	lost := s.lostRecords + s.lostSamples
	for _, event := range s.File.Events {
		if event.Attr.ReadFormat&perfdata.ReadLost != 0 {
			// The recorder then ends with LOST_SAMPLES totals that repeat what LOST records said.
			lost = max(s.lostRecords, s.lostSamples)
		}
	}
	s.losses.Samples += lost
	s.losses.Programs = s.programs.missed()
	s.losses.Incomplete = s.unfinished() || len(s.File.Damage) > 0 || s.malformed.count > 0
}

func (s *scanner) unfinished() bool { return s.File.Unfinished || s.start != nil && !s.finished }

package record

import (
	"time"

	"hotbee/internal/capture/perfevent"
	"hotbee/internal/capture/runstats"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
)

const (
	// tickInterval bounds what a killed recorder loses.
	tickInterval = 250 * time.Millisecond
	// leisurelyInterval stands in for it under Options.OnlyAtWork, except for emptying the rings.
	leisurelyInterval = 5 * time.Second
	// programInterval is how long new programs gather before they are copied. It spares a
	// workload that loads thousands a second as many wake-ups, and delays an unload by as much.
	programInterval = 10 * time.Millisecond
	// Under Options.OnlyAtWork a load wakes the pump at once, since a loader such as tc is gone a millisecond later.
	// Once a burst has used up loadCredit, loads are read only once in loadInterval.
	loadInterval = 50 * time.Millisecond
	loadCredit   = 200 * loadInterval
	// shortestRound is far longer than a record takes from its timestamp to its ring.
	shortestRound = 20 * time.Millisecond
)

// pump is the state of the goroutine that empties the rings.
type pump struct {
	// When sampling started or is to start, and when each kind of work was last done.
	startedAt, windowAt, tickAt, secondAt, roundAt, programsAt time.Time
	// loadsPaidAt is when the passes that read loads will have had a loadInterval each.
	loadsPaidAt time.Time

	sampling       bool // the delay is over
	inRound        bool // records have been written since the last FINISHED_ROUND
	owesRound      bool // a pipe's reader holds the last round's records back until another ends
	loadRecords    []byte
	announcedLost  uint64 // by the LOST records of the samples' rings
	lostAtRotation uint64 // of the tracker's records
	// clockOffset turns CLOCK_MONOTONIC into the events' clock.
	clockOffset uint64
}

func (s *Session) run() {
	s.windowAt = s.startedAt
	s.tickAt = time.Now()
	s.secondAt = s.tickAt
	for {
		s.wait()
		s.startIfDue()
		if s.shouldStop() {
			break
		}
		pressure := s.sink.pressure()
		s.pass(pressure)
		if now := time.Now(); now.Sub(s.tickAt) >= tickInterval && pressure < noRoom {
			s.tickAt = now
			s.tick(now)
		}
		if pressure == room {
			s.rotateIfDue()
		}
	}
	s.finish()
}

func (s *Session) shouldStop() bool {
	return s.stopping.Load() || s.sink.failed() ||
		s.options.Duration > 0 && time.Since(s.startedAt) >= s.options.Duration ||
		!s.plan.samplesWorkload() && s.events.targetEnded()
}

// wait sleeps until there may be something to do.
func (s *Session) wait() {
	if s.sink.pressure() != room {
		// The rings stay full, and would end every sleep at once.
		s.poller.Sleep(programInterval)
		return
	}
	timeout := tickInterval - time.Since(s.tickAt)
	if !s.sampling {
		timeout = min(timeout, time.Until(s.startedAt))
	}
	if s.options.Duration > 0 {
		timeout = min(timeout, s.options.Duration-time.Since(s.startedAt))
	}
	if every := s.options.Windows.Every; every > 0 {
		timeout = min(timeout, every-time.Since(s.windowAt))
	}
	s.poller.WatchRings(s.events.Rings)
	if owed := time.Until(s.loadsPaidAt); owed > loadCredit {
		timeout = min(timeout, owed-loadCredit)
	} else {
		s.poller.WatchRings(&s.loads.Rings)
	}
	s.poller.WatchUntilHangUp(s.plan.Wake)
	if gathering := programInterval - time.Since(s.programsAt); gathering > 0 {
		timeout = min(timeout, gathering)
	} else if s.programs.watcher != nil {
		s.poller.WatchFD(s.programs.watcher.FD())
	}
	s.poller.Sleep(timeout)
}

// pass moves what the kernel has into the stream. Under pressure samples give way first, and then the rest.
func (s *Session) pass(pressure pressure) {
	stream := s.stream
	now := time.Now()
	if pressure == room {
		s.drainSamples()
	}
	// Mappings and programs come after samples, so that a window has all that its samples hit.
	if pressure < noRoom {
		s.drainTracker()
	}
	if s.takePrograms(pressure < noRoom) {
		s.programsAt = now
	}
	if held := s.programs.atWork; held != nil {
		held.keepSampled()
	}
	if pressure == room {
		stream.prolonged = false
		s.fail(each(s.options.Extensions, func(e *Extension) func(*Stream) error { return e.Tick }, stream))
		s.history.settle(now)
		if (s.inRound || s.owesRound) && !stream.prolonged && now.Sub(s.roundAt) >= shortestRound {
			stream.batch = perfdata.Record{Type: perfdata.RecordFinishedRound}.Append(stream.batch)
			s.owesRound = s.inRound && s.sink.pipe != nil
			s.inRound = false
			s.roundAt = now
		}
	}
	stream.sendIfLarge()
}

const (
	// programsPerPass lets the pump see to its other rings under a steady flow of programs.
	programsPerPass = 1024
	// programsPerBatch is less than the new programs that a count of runs can hold until it hears who loaded them.
	programsPerBatch = runstats.MaxHeld / 2
)

// takePrograms takes the caught programs and the reports of their loads in turns. It reports whether any was caught.
func (s *Session) takePrograms(hasRoom bool) (some bool) {
	for range programsPerPass / programsPerBatch {
		caught := s.programs.takeCaught(hasRoom, programsPerBatch)
		if hasRoom && s.drainLoads() {
			s.programs.reconcile()
		}
		if !caught {
			break
		}
		some = true
	}
	return some
}

func (s *Session) drainSamples() {
	stream := s.stream
	for ring := range s.events.Rings.All {
		records := s.drain(ring)
		s.weigh(records)
		if held := s.programs.atWork; held != nil {
			held.unseen = append(held.unseen, records...)
		}
		s.observe(records, false)
		stream.sendIfLarge()
	}
}

func (s *Session) drainTracker() {
	stream := s.stream
	for ring := range s.events.Rings.Apart {
		s.observe(s.drain(ring), true)
		stream.sendIfLarge()
	}
}

// drain returns the records that it has added to the stream.
func (s *Session) drain(ring *perfevent.Ring) []byte {
	stream := s.stream
	start := len(stream.batch)
	stream.batch = ring.Drain(stream.batch)
	if len(s.aliases) > 0 {
		applyAliases(stream.batch[start:], s.aliases)
	}
	return stream.batch[start:]
}

// drainLoads reports whether any record was lost.
func (s *Session) drainLoads() bool {
	var lost uint64
	s.loadRecords, lost = s.loads.Drain(s.loadRecords[:0], s.stream.Attr())
	s.stream.Records(s.loadRecords)
	if s.options.OnlyAtWork && len(s.loadRecords) > 0 {
		owed := min(max(time.Until(s.loadsPaidAt), 0), loadCredit)
		s.loadsPaidAt = time.Now().Add(owed + loadInterval)
	}
	if lost > 0 {
		s.stream.Annex(&annex.Loss{ProgramEvents: lost})
	}
	return lost > 0
}

// observe learns from records that have entered the stream.
func (s *Session) observe(records []byte, fromTracker bool) {
	s.inRound = s.inRound || len(records) > 0
	var symbols []perfdata.Ksymbol
	var programEvents []perfdata.BPFEvent
	for _, record := range perfdata.Records(records) {
		switch record.Type {
		case perfdata.RecordSample:
			s.summary.Samples++
		case perfdata.RecordThrottle:
			s.summary.Throttled++
		case perfdata.RecordLost, perfdata.RecordLostSamples:
			loss, _ := s.decoder.Lost(record)
			s.countLoss(loss, fromTracker)
		case perfdata.RecordAux:
			if aux, _ := s.decoder.Aux(record); aux.HasGap() {
				s.summary.TraceGaps++
			}
		case perfdata.RecordKsymbol:
			s.history.add(record)
			symbol, _ := s.decoder.Ksymbol(record)
			symbols = append(symbols, symbol)
		case perfdata.RecordBPFEvent:
			s.history.add(record)
			event, _ := s.decoder.BPFEvent(record)
			programEvents = append(programEvents, event)
		case perfdata.RecordComm, perfdata.RecordMmap, perfdata.RecordMmap2, perfdata.RecordFork, perfdata.RecordExit:
			if s.options.Windows.enabled() {
				s.history.add(record)
			}
		default:
		}
	}
	// Keeping a program may send the batch that records is part of, so it comes last.
	for _, event := range programEvents {
		s.programs.reported(event)
	}
	for _, extension := range s.options.Extensions {
		if extension.Ksymbol == nil {
			continue
		}
		for _, symbol := range symbols {
			s.fail(extension.Ksymbol(s.stream, symbol))
		}
	}
}

func (s *Session) countLoss(loss perfdata.Lost, fromTracker bool) {
	if fromTracker {
		// The LOST record stays for perf's sake, and does not say what it counts.
		s.stream.Annex(&annex.Loss{Mappings: loss.Count, Announced: loss.Count})
		return
	}
	s.summary.Lost += loss.Count
	if !loss.SamplesOnly {
		s.announcedLost += loss.Count
	}
}

// tick does what is due a few times a second.
func (s *Session) tick(now time.Time) {
	if !s.loads.Active() {
		s.programs.reconcile()
	}
	// What runs all day looks seldom for new modules and CPUs, and its windows are in no file that a kill could cut.
	if s.options.OnlyAtWork && now.Sub(s.secondAt) < leisurelyInterval {
		return
	}
	s.followModules()
	if now.Sub(s.secondAt) >= time.Second {
		s.secondAt = now
		s.followCPUs()
	}
	s.stream.send()
	s.sink.flush()
}

func (s *Session) rotateIfDue() {
	select {
	case delivered := <-s.rotations:
		if len(s.rotations) > 0 {
			s.poller.Wake()
		}
		s.pass(room) // the request may have come after the last pass
		s.rotate(delivered)
	default:
		windows := &s.options.Windows
		isOld := windows.Every != 0 && time.Since(s.windowAt) >= windows.Every
		isFull := windows.Bytes != 0 && s.stream.gained+int64(len(s.stream.batch)) >= windows.Bytes
		if isOld || isFull {
			s.rotate(nil)
		}
	}
}

// rotate ends a window, and starts the next with all that its samples may need from earlier ones.
func (s *Session) rotate(delivered chan struct{}) {
	s.windowAt = time.Now()
	s.endWindow(false, delivered)
	s.beginWindow()
	s.stream.send()

	s.stream.repeating = true
	s.programs.repeat()
	if lost := s.lostByTracker(); lost > s.lostAtRotation {
		s.lostAtRotation = lost
		s.history.dropEnded()
	}
	if held := s.programs.atWork; held != nil {
		s.stream.batch = held.filter(s.stream.batch, s.history.appendTo(nil), false)
	} else {
		s.stream.batch = s.history.appendTo(s.stream.batch)
	}
	s.stream.send()
	s.stream.repeating = false

	s.stream.gained = 0
	s.sink.publish()
}

// lostByTracker counts the lost records that may have told of mappings and tasks.
func (s *Session) lostByTracker() uint64 {
	if s.events.tracksApart() {
		return s.summary.LostMappings
	}
	return s.announcedLost
}

func (s *Session) beginWindow() {
	stream := s.stream
	seesAllTasks := s.plan.SystemWide && len(s.options.Target.Cgroups) == 0
	s.sink.begin(&annex.Start{
		Time: s.now(), SystemWide: seesAllTasks, Pid: int32(s.plan.Pid), LossesApart: s.events.tracksApart(),
		TimedEvents: s.plan.timedEvents(),
	})
	stream.open = true
	for _, notice := range s.summary.Notes {
		stream.writeNote(notice)
	}
	stream.batch = s.kernel.appendMappings(stream.batch, stream.Attr())
	if s.kernel.callBase != 0 {
		stream.KeepKernel(s.kernel.callBase)
	}
	s.fail(each(s.options.Extensions, func(e *Extension) func(*Stream) error { return e.Begin }, stream))
}

func (s *Session) endWindow(last bool, delivered chan struct{}) {
	if !s.loads.Active() {
		s.programs.reconcile()
	}
	s.followModules()
	for _, extension := range s.options.Extensions {
		if extension.End != nil {
			s.fail(extension.End(s.stream, last))
		}
	}
	s.stream.send()
	s.stream.open = false
	s.sink.end(s.now(), delivered)
}

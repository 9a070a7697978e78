package record

import (
	"time"

	"golang.org/x/sys/unix"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
)

const (
	// tickInterval bounds what a killed recorder loses.
	tickInterval = 250 * time.Millisecond
	// programInterval is how long new programs gather before they are copied. It spares a
	// workload that loads thousands a second as many wake-ups, and delays an unload by as much.
	programInterval = 10 * time.Millisecond
	// shortestRound is far longer than a record takes from its timestamp to its ring.
	shortestRound = 20 * time.Millisecond
)

// pump is the state of the goroutine that empties the rings.
type pump struct {
	startedAt, windowAt      time.Time
	tickAt, secondAt         time.Time
	roundAt, programsAt      time.Time
	inRound                  bool
	polls                    []unix.PollFd
	loadRecords              []byte
	toldLost, lostAtRotation uint64
	// clockOffset turns CLOCK_MONOTONIC into the events' clock.
	clockOffset uint64
}

func (s *Session) run() {
	s.windowAt, s.tickAt, s.secondAt = s.startedAt, s.startedAt, s.startedAt
	for s.wait(); !s.shouldStop(); s.wait() {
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
	s.fail(s.events.switchAll(false))
	s.events.disable()
	s.summary.Duration = time.Since(s.startedAt)
	for s.programs.takeCaught(true) && time.Since(s.startedAt) < s.summary.Duration+tickInterval {
	}
	s.pass(room)
	if untold := s.events.lost(); untold > s.toldLost {
		s.stream.Annex(&annex.Loss{Samples: untold - s.toldLost})
	}
	if untold := s.loads.untoldLost(); untold > 0 {
		s.stream.Annex(&annex.Loss{ProgramEvents: untold})
	}
	s.endWindow(true, nil)
	for _, extension := range s.options.Extensions {
		if extension.Summary != nil {
			s.summary.Lines = append(s.summary.Lines, extension.Summary()...)
		}
	}
	s.close()
	s.fail(s.sink.finish(&s.summary))
	s.closeCompanions()
	close(s.done)
}

func (s *Session) shouldStop() bool {
	return s.stopping.Load() || s.sink.failed() ||
		s.options.Duration > 0 && time.Since(s.startedAt) >= s.options.Duration ||
		!s.plan.samplesWorkload() && s.events.targetEnded()
}

// wait sleeps until there may be something to do.
func (s *Session) wait() {
	timeout, pressure := tickInterval-time.Since(s.tickAt), s.sink.pressure()
	if s.options.Duration > 0 {
		timeout = min(timeout, s.options.Duration-time.Since(s.startedAt))
	}
	if every := s.options.Windows.Every; every > 0 {
		timeout = min(timeout, every-time.Since(s.windowAt))
	}
	fds := append(s.polls[:0], unix.PollFd{Fd: int32(s.bell.fd), Events: unix.POLLIN})
	if pressure == room {
		fds = s.loads.rings.appendPoll(s.events.rings.appendPoll(fds))
		for _, fd := range s.plan.Wake {
			fds = append(fds, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
		}
		if gathering := programInterval - time.Since(s.programsAt); gathering > 0 {
			timeout = min(timeout, gathering)
		} else if s.programs.watcher != nil {
			fds = append(fds, unix.PollFd{Fd: int32(s.programs.watcher.FD()), Events: unix.POLLIN})
		}
	} else {
		timeout = programInterval
	}
	limit := unix.NsecToTimespec(max(timeout, 0).Nanoseconds())
	if _, err := unix.Ppoll(fds, &limit, nil); err == nil && pressure == room {
		woken := s.loads.rings.polled(s.events.rings.polled(fds[1:]))
		for i := range s.plan.Wake {
			if woken[i].Revents&^unix.POLLIN != 0 {
				s.plan.Wake[i] = -1
			}
		}
	}
	if s.polls = fds; fds[0].Revents != 0 {
		s.bell.silence()
	}
}

// pass moves what the kernel has into the stream. Under pressure samples give way first, and then programs.
func (s *Session) pass(pressure pressure) {
	stream, now := s.stream, time.Now()
	if pressure == room {
		for _, ring := range s.events.rings.rings {
			start := len(stream.batch)
			if stream.batch = ring.Drain(stream.batch); len(s.aliases) > 0 {
				applyAliases(stream.batch[start:], s.aliases)
			}
			s.observe(stream.batch[start:])
			stream.sendIfLarge()
		}
	}
	// Programs come after samples, so that a window has every program that its samples hit.
	if s.programs.takeCaught(pressure < noRoom) {
		s.programsAt = now
	}
	if pressure < noRoom && s.drainLoads() {
		s.programs.reconcile()
	}
	if pressure == room {
		s.fail(each(s.options.Extensions, func(e *Extension) func(*Stream) error { return e.Tick }, stream))
		s.history.settle(now)
		if s.inRound && now.Sub(s.roundAt) >= shortestRound {
			stream.batch = perfdata.Record{Type: perfdata.RecordFinishedRound}.Append(stream.batch)
			s.inRound, s.roundAt = false, now
		}
	}
	stream.sendIfLarge()
}

// drainLoads reports whether any record was lost.
func (s *Session) drainLoads() bool {
	var lost uint64
	s.loadRecords, lost = s.loads.drain(s.loadRecords[:0], s.stream.Attr())
	s.stream.Records(s.loadRecords)
	if lost > 0 {
		s.stream.Annex(&annex.Loss{ProgramEvents: lost})
	}
	return lost > 0
}

// observe learns from records that have entered the stream.
func (s *Session) observe(records []byte) {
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
			if s.summary.Lost += loss.Count; !loss.SamplesOnly {
				s.toldLost += loss.Count
			}
		case perfdata.RecordAux:
			if aux, _ := s.decoder.Aux(record); aux.Flags&perfdata.AuxTruncated != 0 {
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
		for i := 0; i < len(symbols) && extension.Ksymbol != nil; i++ {
			s.fail(extension.Ksymbol(s.stream, symbols[i]))
		}
	}
}

// tick does what is due a few times a second.
func (s *Session) tick(now time.Time) {
	if !s.loads.active() {
		s.programs.reconcile()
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
	windows := &s.options.Windows
	var delivered chan struct{}
	select {
	case delivered = <-s.rotations:
		if len(s.rotations) > 0 {
			s.bell.ring()
		}
		s.pass(room) // the request may have come after the last pass
	default:
		if (windows.Every == 0 || time.Since(s.windowAt) < windows.Every) && (windows.Bytes == 0 || s.stream.gained+int64(len(s.stream.batch)) < windows.Bytes) {
			return
		}
	}
	s.windowAt = time.Now()
	s.endWindow(false, delivered)
	s.beginWindow()
	s.stream.send()
	s.stream.repeating = true
	s.programs.repeat()
	if s.summary.Lost > s.lostAtRotation {
		s.lostAtRotation = s.summary.Lost
		s.history.dropEnded()
	}
	s.stream.batch = s.history.appendTo(s.stream.batch)
	s.stream.send()
	s.stream.gained, s.stream.repeating = 0, false
	s.sink.publish()
}

func (s *Session) beginWindow() {
	stream := s.stream
	s.sink.begin(&annex.Start{Time: s.now(), SystemWide: s.plan.SystemWide, Pid: int32(s.plan.Pid)})
	stream.open = true
	for _, text := range s.summary.Notes {
		stream.Annex(&annex.Note{Text: text})
	}
	stream.batch = s.kernel.appendMappings(stream.batch, stream.Attr())
	if s.kernel.callBase != 0 {
		stream.KeepKernel(s.kernel.callBase)
	}
	s.fail(each(s.options.Extensions, func(e *Extension) func(*Stream) error { return e.Begin }, stream))
}

func (s *Session) endWindow(last bool, delivered chan struct{}) {
	if !s.loads.active() {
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

package record

import (
	"time"

	"hotbee/internal/format/annex"
	"hotbee/internal/profile"
)

// finish is the pump's last work.
func (s *Session) finish() {
	// Filters stop before the events, so that each sample that they count as kept has a ring to go to.
	s.fail(s.events.switchAll(false))
	// The events stop before the last pass, so that it leaves nothing in the rings.
	s.events.Disable()
	if s.sampling {
		s.summary.Duration = time.Since(s.startedAt)
	} else {
		s.stream.Note(profile.Notice{Kind: profile.EndedInDelay})
	}

	// The watcher's queue may hold more programs than one pass takes. The deadline is for a loader that never stops.
	deadline := time.Now().Add(tickInterval)
	for s.takePrograms(true) && time.Now().Before(deadline) {
	}
	s.pass(room)
	// This follows the last pass, so that no loss is counted both here and by a LOST record.
	s.writeUnannouncedLosses()
	s.endWindow(true, nil)
	for _, extension := range s.options.Extensions {
		if extension.Summary != nil {
			s.summary.Lines = append(s.summary.Lines, extension.Summary()...)
		}
		if extension.Remarks != nil {
			s.summary.Remarks = append(s.summary.Remarks, extension.Remarks()...)
		}
	}
	// The kernel's objects go before the wait for the sink, so that a slow disk keeps no program or probe alive.
	s.releaseKernel()
	s.fail(s.sink.finish(&s.summary))
	s.closeCompanions()
	close(s.done)
}

// writeUnannouncedLosses counts what was dropped in the last moments.
// The kernel writes a LOST record only ahead of a later record, and none has come.
func (s *Session) writeUnannouncedLosses() {
	// Some kernels also count the periods that a late timer skipped, which no ring or recorder is to blame for.
	if lost := s.events.Lost(); lost > s.announcedLost && s.events.Rings.WereFull() {
		s.stream.Annex(&annex.Loss{Samples: lost - s.announcedLost})
	}
	if lost := s.events.tracker.handle.Lost(); lost > s.summary.LostMappings && s.events.tracksApart() {
		s.stream.Annex(&annex.Loss{Mappings: lost - s.summary.LostMappings})
	}
	if lost := s.loads.UnannouncedLost(); lost > 0 {
		s.stream.Annex(&annex.Loss{ProgramEvents: lost})
	}
}

// abandon undoes a start that failed at any step.
func (s *Session) abandon() {
	if s.workload != nil {
		s.workload.Abandon()
	}
	if s.sink != nil {
		s.sink.abandon()
	}
	s.releaseKernel()
	s.closeCompanions()
}

func (s *Session) releaseKernel() {
	// Extensions go first, since they are promised that the events are still open.
	for _, extension := range s.options.Extensions {
		if extension.Close != nil {
			extension.Close()
		}
	}
	s.programs.close()
	s.loads.Close()
	if s.events != nil {
		s.events.Close()
		s.events.closeCgroups()
	}
	if s.poller != nil {
		s.poller.Close()
	}
}

// closeCompanions comes after the sink has ended, which may yet have to give them their names.
func (s *Session) closeCompanions() {
	for _, file := range s.companions {
		_ = file.Close()
	}
}

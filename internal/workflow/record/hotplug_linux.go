package record

import (
	"encoding/binary"
	"strconv"

	"hotbee/internal/capture/perfevent"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
)

// When a CPU goes offline the kernel stops the events that cover the whole of it, for good.
// Those of tasks carry on. So whenever a CPU has come back, or is new, the former are opened again.

// followCPUs covers the CPUs that have come online.
func (s *Session) followCPUs() {
	cpus := s.loads.UncoveredCPUs()
	if len(cpus) == 0 {
		return
	}
	s.programs.restartWatcher()
	for _, cpu := range cpus {
		err := s.loads.AddCPU(cpu)
		if err == nil {
			err = s.reopenEvents(cpu)
		}
		names := []string{strconv.Itoa(cpu)}
		if err != nil {
			s.stream.Note(profile.Notice{Kind: profile.CPUNotCovered, Names: names, Cause: err.Error()})
		} else if s.plan.SystemWide {
			s.stream.Note(profile.Notice{Kind: profile.CPUCoveredLate, Names: names})
		}
	}
	s.programs.reconcile()
}

func (s *Session) reopenEvents(cpu int) error {
	set := s.events
	var opened []int
	for _, e := range set.all {
		if e.External || !set.onWholeCPUs(e) || !set.covers(e, cpu) || len(e.IDs) == 0 {
			continue
		}
		d, err := set.OpenAt(&e.handle, perfevent.Place{Tid: perfevent.Any, CPU: cpu})
		if err != nil {
			return err
		}
		if e.Attr.SampleType&perfdata.SampleIdentifier != 0 {
			s.aliases[d.ID] = e.IDs[0]
		}
		opened = append(opened, d.FD)
	}
	// Only now, so that a group starts with all its members.
	for _, fd := range opened {
		if err := perfevent.Enable(fd); err != nil {
			return err
		}
	}
	return nil
}

// applyAliases gives the records of events that were opened late an ID that the header lists.
func applyAliases(records []byte, aliases map[uint64]uint64) {
	for _, record := range perfdata.Records(records) {
		field := record.Body
		if record.Type != perfdata.RecordSample {
			field = field[len(field)-8:]
		}
		if id, ok := aliases[binary.LittleEndian.Uint64(field)]; ok {
			binary.LittleEndian.PutUint64(field, id)
		}
	}
}

package record

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"

	"hotbee/internal/base/cpulist"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/format/perfdata"
)

// When a CPU goes offline the kernel stops the events that cover the whole of it, for good.
// Those of tasks carry on. So whenever a CPU has come back, or is new, the former are opened again.

// offlineCPUs are plugged in and could come online.
func offlineCPUs(online []int) []int {
	text, _ := os.ReadFile("/sys/devices/system/cpu/present")
	present, _ := cpulist.Parse(strings.TrimSpace(string(text)))
	return slices.DeleteFunc(present, func(cpu int) bool { return slices.Contains(online, cpu) })
}

// followCPUs covers the CPUs that have come online.
func (s *Session) followCPUs() {
	cpus := s.loads.uncoveredCPUs()
	if len(cpus) == 0 {
		return
	}
	s.programs.restartWatcher()
	for _, cpu := range cpus {
		err := s.loads.openCPU(cpu)
		if err == nil {
			err = s.reopenEvents(cpu)
		}
		if err != nil {
			s.stream.Note(fmt.Sprintf("CPU %d came online during the recording and is not covered: %v", cpu, err))
		} else if s.plan.SystemWide {
			s.stream.Note(fmt.Sprintf("CPU %d came online during the recording, and up to two seconds of its samples are missing", cpu))
		}
	}
	s.programs.reconcile()
}

func (s *Session) reopenEvents(cpu int) error {
	set := s.events
	var opened []int
	for i, e := range set.all {
		if e.External || !set.onWholeCPUs(e) || !set.covers(e, cpu) || len(e.IDs) == 0 {
			continue
		}
		// The old descriptor stays open, for its count of losses, but must not lead a group again.
		for j := range e.Descriptors {
			if e.Descriptors[j].CPU == cpu {
				e.Descriptors[j].CPU = perfevent.Any
			}
		}
		d, err := set.openAt(i, place{perfevent.Any, cpu})
		if err != nil {
			return err
		}
		if e.Attr.SampleType&perfdata.SampleIdentifier != 0 {
			s.aliases[d.ID] = e.IDs[0]
		}
		opened = append(opened, d.FD)
	}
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

package event

import (
	"errors"
	"slices"

	"hotbee/internal/format/perfdata"
)

// ErrWaits is for a command that was given the event of waits, and cannot time them.
var ErrWaits = errors.New(perfdata.OffCPUEvent + " is only for 'hotbee record'")

// Waits is the event whose samples are the stays of threads off the CPU. No counter is opened for it.
func Waits() Event {
	attr := perfdata.Attr{Type: perfdata.PMUSoftware, Config: perfdata.SoftwareBPFOutput, SamplePeriod: 1}
	return Event{Name: perfdata.OffCPUEvent, Attr: attr, IsWaits: true}
}

// NamesWaits reports whether a list has that event.
func NamesWaits(list string) bool {
	groups, _ := splitList(list)
	return slices.ContainsFunc(groups, func(group spelledGroup) bool {
		return slices.ContainsFunc(group.events, func(s spelled) bool { return s.head == perfdata.OffCPUEvent })
	})
}

// needsNoCounter reports whether hotbee measures an event of that name itself.
func needsNoCounter(name string) bool {
	return slices.Contains(toolEvents, name) || name == perfdata.OffCPUEvent
}

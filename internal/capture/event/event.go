// Package event turns events, spelled as perf spells them, into perf_event_attr values.
// It opens nothing: what a name means comes from a Catalog of sysfs and tracefs.
package event

import (
	"fmt"
	"slices"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/format/tracefmt"
)

// The default event, and what stands in for it on a machine without a PMU.
const (
	Default  = "cycles"
	Fallback = "cpu-clock"
)

// toolEvents are times that stat takes itself, and no counter does.
var toolEvents = []string{"duration_time", "user_time", "system_time"}

// ToolEvents lists those times.
func ToolEvents() []string { return slices.Clone(toolEvents) }

// CheckSampled refuses an event that can only be counted.
func (e *Event) CheckSampled() error {
	if e.IsTool {
		return fmt.Errorf("%s has no samples; 'hotbee stat -e %[1]s' prints it", e.Name)
	}
	return nil
}

// Event is one thing to count or sample.
type Event struct {
	Name string // as perf shows it
	// Attr holds only what the spelling decides: type, configs, modifiers, and a period
	// or frequency if a term gave one. The rest is for whoever opens the event.
	Attr perfdata.Attr

	// A group is its leader and the members that follow it, so lists of events can be joined.
	Member    bool
	GroupName string // on a leader, if the group was given one
	Weak      bool   // :W, open the group's events apart if they do not fit together

	MaxPrecise bool // :P, use the highest precision that the PMU accepts
	SampleRead bool // :S, each sample carries the group's counts
	LevelsSet  bool // :u, :k or :h chose the privilege levels, so no fallback may narrow them
	SidesSet   bool // :H or :G chose between the host and its guests, likewise

	CallGraph string // the call-graph term: "fp", "dwarf", "lbr", "no", or "" to follow the command line
	NoInherit bool   // the no-inherit term: do not follow child processes

	PMU   *PMU     // nil unless the event belongs to one PMU in sysfs
	CPUs  []int    // the only CPUs that have the event, or nil for all
	Terms []string // the PMU's terms that the user or an alias set
	Sink  string   // the @name term, which picks a CoreSight sink
	Scale float64  // multiply counts by this to get Unit; 0 for plain counts
	Unit  string

	Tracepoint *tracefmt.Format

	IsTool  bool // one of toolEvents, which has no Attr
	IsWaits bool // see Waits

	// Only ParseWithFilters gives these two. Their Attr has no type yet.
	Probe *Probe
	File  string // a .c or .o of filters, whose sections name the real events
}

// HasTerm reports whether a PMU's term was set, so that a default must not replace it.
func (e *Event) HasTerm(name string) bool { return slices.Contains(e.Terms, name) }

// KeepToUserMode leaves out what the modifier :u does.
func (e *Event) KeepToUserMode() { e.Attr.Flags |= perfdata.FlagExcludeKernel | perfdata.FlagExcludeHV }

// Groups splits a list into its groups. An event that stands alone is a group of one.
func Groups(events []Event) [][]Event {
	var groups [][]Event
	for len(events) > 0 {
		n := 1
		for n < len(events) && events[n].Member {
			n++
		}
		groups = append(groups, events[:n:n])
		events = events[n:]
	}
	return groups
}

package hwtrace

import (
	"slices"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/symbols/timeline"
)

// Attr is that of the event that was traced.
func (x *Index) Attr() *perfdata.Attr {
	var pmu uint32
	if x.info.IntelPT != nil {
		pmu = x.info.IntelPT.PMUType
	} else if x.info.CoreSight != nil {
		pmu = x.info.CoreSight.PMUType
	}
	events := x.file.Events
	traced := slices.IndexFunc(events, func(e perfdata.Event) bool { return e.Attr.Type == pmu })
	return &events[max(0, traced)].Attr
}

// IsCoreSight reports whether the trace is Arm's.
func (x *Index) IsCoreSight() bool { return x.info.CoreSight != nil }

// Events describes the events that are made of the trace: instructions and then branches.
func (x *Index) Events(options *Itrace) []perfdata.Event {
	const instructions, branches = 1, 4
	traced := x.Attr()
	fields := perfdata.SampleIP | perfdata.SampleTID | perfdata.SamplePeriod
	fields |= traced.SampleType & (perfdata.SampleTime | perfdata.SampleCPU)
	events := []perfdata.Event{
		{Attr: perfdata.Attr{Config: instructions, SampleType: fields}},
		{Attr: perfdata.Attr{Config: branches, SampleType: fields | perfdata.SampleAddr}},
	}
	if options.Callers > 0 {
		events[0].Attr.SampleType |= perfdata.SampleCallchain
	}
	for i := range events {
		events[i].Attr.Flags = traced.Flags & (perfdata.FlagExcludeKernel | perfdata.FlagExcludeUser)
		events[i].Name = events[i].Attr.Name()
	}
	return events
}

// Span is the trace's first and last moment, as far as the records around it tell.
// Without such records, first is Forever and last is 0.
func (x *Index) Span() (first, last timeline.Moment) {
	first = timeline.Forever
	for _, written := range x.writtenOn {
		for i := range written {
			first = min(first, written[i].at)
			last = max(last, written[i].at)
		}
	}
	for _, turns := range x.running {
		if len(turns) > 0 && turns[0].since != 0 {
			first = min(first, turns[0].since)
		}
	}
	return first, last
}

package stat

import (
	"slices"

	"hotbee/internal/analysis/counts"
	"hotbee/internal/capture/counter"
	"hotbee/internal/capture/event"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/workflow/filtering"
)

const (
	hardwareEvents = "cycles,instructions,branches,branch-misses"
	plainEvents    = "task-clock,context-switches,cpu-migrations,page-faults," + hardwareEvents
	softwareEvents = "task-clock,page-faults,context-switches"
)

// detailedEvents are what each -d adds.
var detailedEvents = []string{
	"L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
	"L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
	"L1-dcache-prefetches,L1-dcache-prefetch-misses",
}

// resolveEvents returns the events that were asked for, or else the given ones.
func (s *Session) resolveEvents(catalog *event.Catalog, defaults string) ([]filtering.Event, error) {
	request := s.options.Events
	if len(request.Events) == 0 && !s.options.NoDefaults {
		request.Events = []string{defaults}
	}
	details := detailedEvents[:min(s.options.Detail, len(detailedEvents))]
	request.Events = slices.Concat(request.Events, details)
	if len(request.Events) == 0 {
		return nil, nil
	}
	if tasks := slices.Concat(s.options.Pids, s.options.Tids); len(tasks) > 0 {
		request.Scope.Pid = procfs.RunningThread(tasks[0])
	} else if s.workload != nil {
		request.Scope.Executable = s.workload.Path
	}
	events, err := filtering.Resolve(request, catalog)
	for i := range events {
		e := &events[i].Event
		if e.IsWaits {
			return nil, event.ErrWaits
		}
		if s.options.UserOnly && !e.LevelsSet {
			e.KeepToUserMode()
			e.LevelsSet = true
		}
	}
	return events, err
}

func describe(c *counter.Counter) counts.Event {
	const levels = perfdata.FlagExcludeUser | perfdata.FlagExcludeKernel
	const pmuBits = 32 // on a hybrid CPU, the upper half of the config names the kind of core
	e := counts.Event{
		Name:        c.Name,
		Scale:       c.Scale,
		Unit:        c.Unit,
		Unsupported: c.Unsupported != nil,
		Levels:      uint64(c.Attr.Flags & levels),
	}
	switch {
	case c.IsTool:
		e.Generic = c.Name
	case c.Attr.Type == perfdata.PMUHardware || c.Attr.Type == perfdata.PMUCache:
		e.Generic = c.Attr.GenericName()
		e.Levels |= c.Attr.Config >> pmuBits << pmuBits
	case c.Attr.Type == perfdata.PMUSoftware && c.Attr.Config <= perfdata.SoftwareTaskClock:
		e.Generic = "task-clock"
		e.IsTime = true
	}
	return e
}

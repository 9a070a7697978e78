package stat

import (
	"errors"
	"fmt"
	"slices"

	"hotbee/internal/capture/counter"
	"hotbee/internal/capture/event"
	"hotbee/internal/capture/filter"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/workflow/filtering"
)

// source is one event, and what counts it: perf events, a BPF filter, or a filter on perf events.
type source struct {
	*counter.Counter
	filter *filter.Filter
}

// sources are the open events. The zero value has none.
type sources struct {
	list    []source
	perf    *counter.Set
	filters *filter.Set
}

// isHook says whether BPF alone counts an event, with no perf event beside it.
func isHook(e filtering.Event) bool { return e.Filter != nil && e.Filter.IsHook() }

// open opens the events that were asked for, or else the defaults. adjust may change or refuse each.
func (s *sources) open(session *Session, defaults string, scope counter.Scope, adjust func(*filtering.Event) error) error {
	catalog := event.HostCatalog()
	defer catalog.Close()
	events, err := session.resolveEvents(catalog, defaults)
	if err != nil {
		return err
	}
	var perfEvents []event.Event
	for i := range events {
		if err := adjust(&events[i]); err != nil {
			return err
		}
		if !isHook(events[i]) {
			perfEvents = append(perfEvents, events[i].Event)
		}
	}
	if s.perf, err = counter.Open(perfEvents, scope); err != nil {
		return err
	}
	if s.perf.Narrowed != nil {
		session.warn("only user mode is counted: " + s.perf.Narrowed.Error())
	}
	opened := s.perf.Counters
	for _, e := range events {
		if isHook(e) {
			s.list = append(s.list, source{&counter.Counter{Event: e.Event}, e.Filter})
		} else {
			s.list, opened = append(s.list, source{opened[0], e.Filter}), opened[1:]
		}
	}
	return s.loadFilters(session, catalog)
}

// countEachHit makes an event that has a filter overflow each time, since only then does the filter run.
func countEachHit(e *filtering.Event) error {
	if e.Filter == nil || isHook(*e) {
		return nil
	}
	if e.Attr.Type != perfdata.PMUBreakpoint && (e.Attr.Type != perfdata.PMUSoftware || e.Attr.Config <= perfdata.SoftwareTaskClock) {
		return fmt.Errorf("a filter sees only samples of %s, so it cannot count it; use 'hotbee record'", e.Name)
	}
	e.Attr.SamplePeriod, e.Attr.Flags = 1, e.Attr.Flags&^perfdata.FlagFreq
	return nil
}

func (s *sources) allFilters() (filters []*filter.Filter) {
	for _, e := range s.list {
		if e.filter != nil {
			filters = append(filters, e.filter)
		}
	}
	return filters
}

func (s *sources) loadFilters(session *Session, catalog *event.Catalog) (err error) {
	if len(s.allFilters()) == 0 {
		return nil
	}
	options := &session.options
	target := filter.Target{Inherit: !options.NoInherit, CPUs: options.CPUs}
	if target.Tids, err = session.threads(); err != nil {
		return err
	}
	target.AllTasks, target.FromExec = target.Tids == nil, options.targetsCommand()
	for _, tid := range target.Tids {
		if pid, err := procfs.ProcessOf(tid); err == nil && !slices.Contains(target.Pids, pid) {
			target.Pids = append(target.Pids, pid)
		}
	}
	if s.filters, err = filter.Load(s.allFilters(), filter.Options{Catalog: catalog, Target: target}); err != nil {
		return err
	}
	for _, e := range s.list {
		for at, fd := range e.FDs {
			if e.filter != nil {
				err = errors.Join(err, e.filter.Prepare(fd, at.CPU))
			}
		}
	}
	return err
}

func (s *sources) switchFilters(on bool) error {
	if s.filters == nil {
		return nil
	}
	return s.filters.Switch(on)
}

// filterResults says what each filter saw and kept, and what none could see.
func (s *sources) filterResults() (lines, warnings []string, err error) {
	if s.filters == nil {
		return nil, nil, nil
	}
	return filtering.Results(s.filters, s.allFilters())
}

func (s *sources) close() {
	if s.perf != nil {
		s.perf.Close()
	}
	if s.filters != nil {
		s.filters.Close()
	}
	*s = sources{}
}

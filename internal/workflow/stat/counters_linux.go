package stat

import (
	"errors"
	"fmt"
	"slices"

	"hotbee/internal/capture/counter"
	"hotbee/internal/capture/event"
	"hotbee/internal/capture/filter"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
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

func needsCounter(e filtering.Event) bool { return !isHook(e) && !e.IsTool }

// adjustFunc may change an event, or refuse it.
type adjustFunc func(*filtering.Event) error

// open opens the events that were asked for, or else the defaults.
func (s *sources) open(session *Session, defaults string, scope perfevent.Scope, adjust adjustFunc) error {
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
		if events[i].IsTool && events[i].Filter != nil {
			return fmt.Errorf("%s cannot have a filter; give it an -e of its own", events[i].Name)
		}
		if needsCounter(events[i]) {
			perfEvents = append(perfEvents, events[i].Event)
		}
	}
	s.perf, err = counter.Open(&perfevent.Opener{Log: session.options.Verbose}, perfEvents, scope)
	if err != nil {
		return err
	}
	if reason := s.perf.Narrowed(); reason != nil {
		session.warn(profile.Notice{Kind: profile.CountedInUserMode, Cause: reason.Error()})
	}
	opened := s.perf.Counters
	for _, e := range events {
		if !needsCounter(e) {
			s.list = append(s.list, source{&counter.Counter{Event: e.Event}, e.Filter})
		} else {
			s.list = append(s.list, source{opened[0], e.Filter})
			opened = opened[1:]
		}
	}
	return s.loadFilters(session, catalog)
}

// countEachHit makes an event that has a filter overflow each time, since only then does the filter run.
func countEachHit(e *filtering.Event) error {
	if e.Filter == nil || isHook(*e) {
		return nil
	}
	isSoftwareCount := e.Attr.Type == perfdata.PMUSoftware && e.Attr.Config > perfdata.SoftwareTaskClock
	if !isSoftwareCount && e.Attr.Type != perfdata.PMUBreakpoint {
		return fmt.Errorf("a filter sees only samples of %s, so it cannot count it; use 'hotbee record'", e.Name)
	}
	e.Attr.SamplePeriod = 1
	e.Attr.Flags &^= perfdata.FlagFreq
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

func (s *sources) loadFilters(session *Session, catalog *event.Catalog) error {
	if len(s.allFilters()) == 0 {
		return nil
	}
	tids, err := session.threads()
	if err != nil {
		return err
	}
	options := &session.options
	target := filter.Target{
		AllTasks: tids == nil,
		Tids:     tids,
		CPUs:     options.CPUs,
		Inherit:  !options.NoInherit,
		FromExec: options.targetsCommand(),
	}
	for _, tid := range tids {
		if pid, err := procfs.ProcessOf(tid); err == nil && !slices.Contains(target.Pids, pid) {
			target.Pids = append(target.Pids, pid)
		}
	}
	s.filters, err = filter.Load(s.allFilters(), filter.Options{Catalog: catalog, Target: target})
	if err != nil {
		return err
	}
	for _, e := range s.list {
		if e.filter == nil {
			continue
		}
		for _, d := range e.Descriptors() {
			err = errors.Join(err, e.filter.Prepare(d.FD, d.CPU))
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
func (s *sources) filterResults() (lines []string, warnings []profile.Notice, err error) {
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

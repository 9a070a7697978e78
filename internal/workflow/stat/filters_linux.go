package stat

import (
	"fmt"

	"hotbee/internal/capture/counter"
	"hotbee/internal/capture/event"
	"hotbee/internal/capture/filter"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/workflow/filtering"
)

// isHook says whether BPF alone counts an event, with no perf event beside it.
func isHook(e filtering.Event) bool { return e.Filter != nil && e.Filter.IsHook() }

func filtersOf(events []filtering.Event) (filters []*filter.Filter) {
	for _, e := range events {
		if e.Filter != nil {
			filters = append(filters, e.Filter)
		}
	}
	return filters
}

func (p *plain) loadFilters(catalog *event.Catalog, scope counter.Scope) (err error) {
	for i := range p.events {
		e := &p.events[i]
		isOneByOne := e.Attr.Type == perfdata.PMUBreakpoint || e.Attr.Type == perfdata.PMUSoftware && e.Attr.Config > perfdata.SoftwareTaskClock
		switch {
		case e.Filter == nil:
		case p.session.options.PerThread:
			return fmt.Errorf("%s is counted by BPF, for all threads together, so it cannot go with --per-thread", e.Name)
		case isHook(*e):
		case isOneByOne:
			// A filter runs when its event overflows.
			e.Attr.SamplePeriod, e.Attr.Flags = 1, e.Attr.Flags&^perfdata.FlagFreq
		default:
			return fmt.Errorf("a filter sees only samples of %s, so it cannot count it; use 'hotbee record'", e.Name)
		}
	}
	filters := filtersOf(p.events)
	if len(filters) == 0 {
		return nil
	}
	target := filter.Target{Inherit: scope.Inherit, FromExec: scope.OnExec, CPUs: p.session.options.CPUs}
	processes := map[int]bool{}
	for _, at := range scope.Places {
		if target.AllTasks = at.Tid == perfevent.Any; target.AllTasks {
			break
		}
		target.Tids = append(target.Tids, at.Tid)
		if pid, err := procfs.ProcessOf(at.Tid); err == nil && !processes[pid] {
			target.Pids, processes[pid] = append(target.Pids, pid), true
		}
	}
	p.filters, err = filter.Load(filters, filter.Options{Catalog: catalog, Target: target})
	return err
}

func (p *plain) connectFilters() error {
	for i, e := range p.events {
		for at, fd := range p.counters[i].FDs {
			if e.Filter == nil {
				break
			}
			if err := e.Filter.Prepare(fd, at.CPU); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *plain) switchFilters(on bool) error {
	if p.filters == nil {
		return nil
	}
	return p.filters.Switch(on)
}

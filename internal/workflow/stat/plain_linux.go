package stat

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"hotbee/internal/analysis/counts"
	"hotbee/internal/capture/counter"
	"hotbee/internal/capture/event"
	"hotbee/internal/capture/filter"
	"hotbee/internal/capture/host"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/workflow/filtering"
)

// plain counts a target as a whole.
type plain struct {
	session  *Session
	events   []filtering.Event
	counters []*counter.Counter // one for each event; a hook's is not open
	set      *counter.Set
	filters  *filter.Set
	name     string
	comms    map[int]string
	reported readings
	final    readings
}

// readings has each counter's places.
type readings []map[counter.Place]counter.Reading

func (p *plain) open() error {
	scope, err := p.scope()
	if err != nil {
		return err
	}
	defaults := plainEvents
	if scope.Places[0].Tid == perfevent.Any {
		defaults = strings.Replace(plainEvents, "task-clock", "cpu-clock", 1)
	}
	catalog := event.HostCatalog()
	defer catalog.Close()
	if p.events, err = p.session.resolveEvents(catalog, defaults); err != nil {
		return err
	}
	if err := p.loadFilters(catalog, scope); err != nil {
		return err
	}
	var opened []event.Event
	for _, e := range p.events {
		if !isHook(e) {
			opened = append(opened, e.Event)
		}
	}
	if p.set, err = counter.Open(opened, scope); err != nil {
		return err
	}
	next := p.set.Counters
	for _, e := range p.events {
		if isHook(e) {
			p.counters = append(p.counters, &counter.Counter{Event: e.Event})
		} else {
			p.counters, next = append(p.counters, next[0]), next[1:]
		}
	}
	if err := p.connectFilters(); err != nil {
		return err
	}
	if p.set.Narrowed != nil {
		p.session.warn("only user mode is counted: " + p.set.Narrowed.Error())
	}
	return nil
}

func (p *plain) scope() (scope counter.Scope, err error) {
	options := &p.session.options
	scope.Inherit = !options.NoInherit
	tids := slices.Clone(options.Tids)
	switch {
	case options.targetsCommand():
		p.name, scope.OnExec, tids = strings.Join(options.Command, " "), true, []int{p.session.workload.Pid}
	case len(options.Pids) > 0:
		p.name = "process " + joinNumbers(options.Pids)
	case len(options.Tids) > 0:
		p.name = "thread " + joinNumbers(options.Tids)
	default:
		cpus, err := host.OnlineCPUs()
		if p.name = "the whole host"; len(options.CPUs) > 0 {
			if i := slices.IndexFunc(options.CPUs, func(cpu int) bool { return !slices.Contains(cpus, cpu) }); i >= 0 && err == nil {
				return scope, fmt.Errorf("CPU %d is not online; these are: %s", options.CPUs[i], host.FormatCPUList(cpus))
			}
			p.name, cpus = "CPU "+host.FormatCPUList(options.CPUs), options.CPUs
		}
		scope.Places = counter.OnCPUs(cpus)
		return scope, err
	}
	for _, pid := range options.Pids {
		threads, err := procfs.Threads(pid)
		if err != nil {
			return scope, err
		}
		tids = append(tids, threads...)
	}
	p.comms = map[int]string{}
	for _, tid := range slices.Compact(slices.Sorted(slices.Values(tids))) {
		scope.Places = append(scope.Places, counter.Place{Tid: tid, CPU: perfevent.Any})
		p.comms[tid] = procfs.Fields(fmt.Sprintf("/proc/%d/status", tid))["Name"]
	}
	if len(tids) == 0 {
		return scope, fmt.Errorf("%s ended before it could be counted", p.name)
	}
	return scope, nil
}

func joinNumbers(numbers []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", ",")
}

func (p *plain) start() error { return errors.Join(p.set.Start(), p.switchFilters(true)) }

func (p *plain) work(context.Context) <-chan func() { return nil }

func (p *plain) stop() (err error) {
	if err = p.switchFilters(false); err == nil {
		p.final, err = p.read()
	}
	return err
}

func (p *plain) read() (readings, error) {
	if p.final != nil {
		return p.final, nil
	}
	all := make(readings, len(p.counters))
	for i, c := range p.counters {
		all[i] = map[counter.Place]counter.Reading{}
		if f := p.events[i].Filter; f != nil {
			hits, err := f.Counts()
			if err != nil {
				return nil, err
			}
			elapsed := uint64(p.session.elapsed())
			all[i][counter.Place{}] = counter.Reading{Count: hits.Kept, Enabled: elapsed, Running: elapsed}
			continue
		}
		for at := range c.FDs {
			reading, err := c.Read(at)
			if err != nil {
				return nil, err
			}
			all[i][at] = reading
		}
	}
	return all, nil
}

func (p *plain) total() (result *counts.Result, err error) {
	if result = p.result(p.final, nil); p.filters != nil {
		result.Targets[0].Notes, result.Warnings, err = filtering.Results(p.filters, filtersOf(p.events))
	}
	return result, err
}

func (p *plain) interval() (*counts.Result, error) {
	now, err := p.read()
	if err != nil {
		return nil, err
	}
	earlier := p.reported
	p.reported = now
	return p.result(now, earlier), nil
}

func (p *plain) result(now, earlier readings) *counts.Result {
	result := &counts.Result{Mode: counts.Plain}
	for _, c := range p.counters {
		result.Events = append(result.Events, describe(c))
	}
	sum := func(target counts.Target) counts.Target {
		target.Counters = make([]counts.Counter, len(now))
		for i, places := range now {
			c := &target.Counters[i]
			for at, reading := range places {
				if earlier != nil {
					reading = reading.Since(earlier[i][at])
				}
				if target.Tid == 0 || target.Tid == at.Tid {
					c.Total += reading.Estimate()
					c.Enabled += time.Duration(reading.Enabled)
					c.Running += time.Duration(reading.Running)
					// A thread that slept throughout counted nothing, which is known.
					c.Known = c.Running > 0 || c.Enabled == 0
				}
			}
		}
		return target
	}
	whole := sum(counts.Target{Name: p.name})
	if p.session.options.PerThread {
		for _, tid := range slices.Sorted(maps.Keys(p.comms)) {
			whole.Threads = append(whole.Threads, sum(counts.Target{Name: p.comms[tid], Tid: tid}))
		}
	}
	result.Targets = []counts.Target{whole}
	return result
}

func (p *plain) close() {
	if p.set != nil {
		p.set.Close()
	}
	if p.filters != nil {
		p.filters.Close()
	}
}

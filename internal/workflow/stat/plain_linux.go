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
	"hotbee/internal/base/cpulist"
	"hotbee/internal/capture/counter"
	"hotbee/internal/capture/host"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/workflow/filtering"
)

// plain counts a target as a whole.
type plain struct {
	session  *Session
	sources  sources
	name     string
	comms    map[int]string
	reported readings
	final    readings
}

// readings has each counter's places.
type readings []map[perfevent.Place]perfevent.Reading

func (p *plain) open() error {
	scope, err := p.scope()
	if err != nil {
		return err
	}
	defaults := plainEvents
	if slices.Contains(scope.Tids, perfevent.Any) {
		defaults = strings.Replace(plainEvents, "task-clock", "cpu-clock", 1)
	}
	return p.sources.open(p.session, defaults, scope, func(e *filtering.Event) error {
		if e.Filter != nil && p.session.options.PerThread {
			return fmt.Errorf("%s is counted by BPF, for all threads together, so it cannot go with --per-thread", e.Name)
		}
		return countEachHit(e)
	})
}

func (p *plain) scope() (perfevent.Scope, error) {
	options := &p.session.options
	switch {
	case options.targetsCommand():
		p.name = strings.Join(options.Command, " ")
	case len(options.Pids) > 0:
		p.name = "process " + joinNumbers(options.Pids)
	case len(options.Tids) > 0:
		p.name = "thread " + joinNumbers(options.Tids)
	default:
		return p.scopeOfCPUs(options.CPUs)
	}
	tids, err := p.session.threads()
	p.comms = map[int]string{}
	for _, tid := range tids {
		p.comms[tid] = procfs.ThreadName(tid)
	}
	scope := counter.OnThreads(tids)
	scope.Inherit = !options.NoInherit
	scope.OnExec = options.targetsCommand() && options.Delay == 0
	return scope, err
}

func (p *plain) scopeOfCPUs(asked []int) (perfevent.Scope, error) {
	online, err := host.OnlineCPUs()
	if err != nil {
		return perfevent.Scope{}, err
	}
	if len(asked) == 0 {
		p.name = "the whole host"
		return counter.OnCPUs(online), nil
	}
	for _, cpu := range asked {
		if !slices.Contains(online, cpu) {
			return perfevent.Scope{}, fmt.Errorf("CPU %d is not online; these are: %s", cpu, cpulist.Format(online))
		}
	}
	p.name = "CPU " + cpulist.Format(asked)
	return counter.OnCPUs(asked), nil
}

func joinNumbers(numbers []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", ",")
}

func (p *plain) start() error {
	return errors.Join(p.sources.perf.Start(), p.sources.switchFilters(true))
}

func (p *plain) work(context.Context) <-chan func() { return nil }

func (p *plain) stop() (err error) {
	if err := p.sources.switchFilters(false); err != nil {
		return err
	}
	p.final, err = p.read()
	return err
}

func (p *plain) read() (readings, error) {
	if p.final != nil {
		return p.final, nil
	}
	var all readings
	for _, c := range p.sources.list {
		places, err := p.readSource(c)
		if err != nil {
			return nil, err
		}
		all = append(all, places)
	}
	return all, nil
}

func (p *plain) readSource(c source) (map[perfevent.Place]perfevent.Reading, error) {
	if c.filter == nil {
		return c.Read()
	}
	hits, err := c.filter.Counts()
	if err != nil {
		return nil, err
	}
	// A filter counts for all places together, and is never multiplexed.
	elapsed := uint64(p.session.elapsed())
	return map[perfevent.Place]perfevent.Reading{{}: {Count: hits.Kept, Enabled: elapsed, Running: elapsed}}, nil
}

func (p *plain) total() (*counts.Result, error) {
	result := p.result(p.final, nil)
	lines, warnings, err := p.sources.filterResults()
	result.Targets[0].Filtered = lines
	result.Warnings = warnings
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
	for _, c := range p.sources.list {
		result.Events = append(result.Events, describe(c.Counter))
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

func (p *plain) close() { p.sources.close() }

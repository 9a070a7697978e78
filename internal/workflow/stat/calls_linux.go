package stat

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"hotbee/internal/analysis/counts"
	"hotbee/internal/capture/counter"
	"hotbee/internal/capture/host"
	"hotbee/internal/capture/percall"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/profile"
	"hotbee/internal/workflow/filtering"
)

// calls is what measuring functions and measuring BPF programs share.
type calls struct {
	session  *Session
	sources  sources
	meter    *percall.Meter
	reported counts.Result
	// calibrated says that the bias of probes on functions is known.
	calibrated bool
}

// noteCalibration takes the outcome of one, and returns it if counting cannot go on.
func (c *calls) noteCalibration(outcome error) error {
	c.calibrated = outcome == nil
	if errors.Is(outcome, percall.ErrUncalibrated) {
		c.session.warn(profile.Notice{Kind: profile.Uncalibrated, Cause: outcome.Error()})
		return nil
	}
	return outcome
}

// openCounters opens the events on every CPU. By default they are the hardware's, where it has any.
func (c *calls) openCounters() error {
	cpus, err := host.OnlineCPUs()
	if err != nil {
		return err
	}
	scope := counter.OnCPUs(cpus)
	if err := c.sources.open(c.session, hardwareEvents, scope, canCountPerCall); err != nil {
		return err
	}
	isMissing := func(e source) bool { return e.Unsupported != nil }
	wereAskedFor := len(c.session.options.Events.Events) > 0
	if i := slices.IndexFunc(c.sources.list, isMissing); i >= 0 && wereAskedFor {
		name := c.sources.list[i].Name
		return fmt.Errorf("cannot count %s: %s; try -e %s", name, perfevent.NotOnThisMachine, softwareEvents)
	}
	c.sources.list = slices.DeleteFunc(c.sources.list, isMissing)
	if len(c.sources.list) == 0 {
		if err := c.sources.open(c.session, softwareEvents, scope, canCountPerCall); err != nil {
			return err
		}
	}
	return c.sources.perf.Start()
}

func canCountPerCall(e *filtering.Event) error {
	switch {
	case e.IsTool:
		return fmt.Errorf("%s is for plain counting; calls have their wall time, and -e task-clock", e.Name)
	case e.Filter != nil && !isHook(*e):
		return fmt.Errorf("%s cannot have a filter with --func or --prog; tracepoints and probes can", e.Name)
	case e.PMU != nil && e.PMU.Uncore:
		return fmt.Errorf("%s counts for a whole processor package, so it cannot be told apart by call", e.Name)
	}
	return nil
}

func (c *calls) openMeter(config percall.Config) (err error) {
	config.PerThread = c.session.options.PerThread
	for _, e := range c.sources.list {
		described := percall.Event{
			FDs:          map[int]int{},
			MayMultiplex: !perfevent.IsSoftware(&e.Attr),
			IsClock:      describe(e.Counter).IsTime,
		}
		if e.filter != nil {
			described.MayMultiplex = false
			described.Array, described.Offset = e.filter.KeptByCPU()
		}
		for _, d := range e.Descriptors() {
			described.FDs[d.CPU] = d.FD
		}
		config.Events = append(config.Events, described)
	}
	c.meter, err = percall.New(config)
	return err
}

func (c *calls) events() []counts.Event {
	events := []counts.Event{{Name: counts.Wall, Generic: counts.Wall, IsTime: true}}
	for _, e := range c.sources.list {
		events = append(events, describe(e.Counter))
	}
	return events
}

// newTarget gives a target its counters, with their bias if it is known.
func (c *calls) newTarget(target counts.Target, bias *percall.Counts) counts.Target {
	target.Counters = make([]counts.Counter, len(c.events()))
	for i := range target.Counters {
		if bias != nil {
			target.Counters[i].Bias = &bias[i]
		}
	}
	return target
}

// fill adds what the kernel has tallied to targets that are in the order of their numbers.
func (c *calls) fill(result *counts.Result) error {
	tallies, lost, err := c.meter.Read()
	if err != nil {
		return fmt.Errorf("cannot read the counts: %w", err)
	}
	if lost > 0 {
		result.Warnings = append(result.Warnings, profile.Notice{Kind: profile.CallsUncounted, Count: lost})
	}
	for _, tally := range tallies {
		target := &result.Targets[tally.Func]
		part := c.convert(tally)
		target.Add(&part)
		if c.session.options.PerThread {
			target.Threads = append(target.Threads, part)
		}
	}
	_, missed, err := c.sources.filterResults()
	result.Warnings = append(result.Warnings, missed...)
	return errors.Join(err, c.noteMultiplexing(result))
}

func (c *calls) convert(tally *percall.Tally) counts.Target {
	target := counts.Target{Name: tally.Comm, Tid: tally.Tid, HasCalls: true, HasReturns: true, Totals: tally.Totals}
	// A call is taken off on the CPU where it ends, which may have been read before the one where it began.
	target.Unwatched = uint64(max(int64(tally.Unwatched), 0))
	for _, summary := range tally.Counters {
		target.Counters = append(target.Counters, counts.Counter{Summary: summary, Known: summary.Measured > 0})
	}
	for _, call := range tally.Slowest {
		target.Slowest = append(target.Slowest, counts.Call{
			Tid:    call.Tid,
			Ended:  time.Duration(call.Ended - c.session.began),
			Counts: call.Counts[:len(tally.Counters)],
		})
	}
	target.Slowest = counts.Slowest(target.Slowest)
	return target
}

func (c *calls) noteMultiplexing(result *counts.Result) error {
	notice := profile.Notice{Kind: profile.Multiplexed}
	for i, e := range c.sources.list {
		readings, err := e.Read()
		if err != nil {
			return err
		}
		var times counts.Counter
		for _, reading := range readings {
			times.Enabled += time.Duration(reading.Enabled)
			times.Running += time.Duration(reading.Running)
		}
		for _, target := range result.Targets {
			target.Counters[1+i].Enabled, target.Counters[1+i].Running = times.Enabled, times.Running
		}
		if share := times.RunningPercent(); share < 100 {
			notice.Names = append(notice.Names, e.Name)
			notice.Shares = append(notice.Shares, share)
		}
	}
	if len(notice.Shares) == 0 {
		return nil
	}
	if !c.meter.CanScale {
		notice.Kind = profile.MultiplexedUnscaled
	}
	result.Warnings = append(result.Warnings, notice)
	return nil
}

func (c *calls) sinceReported(total *counts.Result, err error) (*counts.Result, error) {
	if err != nil {
		return nil, err
	}
	interval := total.Since(&c.reported)
	c.reported = *total
	return interval, nil
}

func (c *calls) enable(on bool) error {
	if c.meter == nil {
		return nil
	}
	return errors.Join(c.sources.switchFilters(on), c.meter.Enable(on))
}

func (c *calls) close() {
	if c.meter != nil {
		c.meter.Close()
	}
	c.meter = nil
	c.sources.close()
}

// Package runcounts adds the kernel's counts of BPF runs to a recording.
//
// All programs are polled, and the workload's own are held for a last reading.
package runcounts

import (
	"errors"
	"fmt"
	"slices"

	"hotbee/internal/capture/clock"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/capture/runstats"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/workflow/record"
)

type counter struct {
	plan     *record.Plan
	poller   *runstats.Poller
	schedule *runstats.Schedule
	counted  map[uint32]bool
	// held are the workload's programs, and polledAt is the end of the last interval.
	held     map[uint32]bool
	polledAt uint64
}

// Add has a recording count the runs of all programs for as long as it lasts.
func Add(options *record.Options) { add(options) }

func add(options *record.Options) *counter {
	// A test of a few seconds needs more samples than usual to tell a small function's change from noise.
	wholeCPUs := options.Target.AllCPUs || len(options.Target.CPUs) > 0
	if options.Frequency == 0 && len(options.Command.Args) > 0 && !wholeCPUs {
		options.Frequency = 2 * record.DefaultFrequency
	}
	c := &counter{counted: map[uint32]bool{}, held: map[uint32]bool{}}
	options.Extensions = append(options.Extensions, &record.Extension{
		Opened:   c.open,
		Program:  c.found,
		BPFEvent: c.reported,
		Started:  c.start,
		Tick:     c.tick,
		End:      c.end,
		Summary:  c.summary,
		Remarks:  c.remarks,
		Close:    c.close,
	})
	return c
}

func (c *counter) open(plan *record.Plan) (err error) {
	if plan.PerfClock {
		return errors.New("--bpf-stats cannot be combined with a hardware trace, which is on another clock")
	}
	if plan.Clock != clock.Monotonic {
		return errors.New("--bpf-stats times its counts by the monotonic clock, so -k cannot name another")
	}
	c.poller, err = runstats.NewPoller()
	if err != nil {
		return err
	}
	c.schedule, err = runstats.NewSchedule()
	if err != nil {
		return err
	}
	c.plan = plan
	plan.Wake = append(plan.Wake, c.schedule.FD())
	return nil
}

// found has every new program wait, since only the report of its load says who loaded it.
func (c *counter) found(_ *record.Stream, raw *annex.Program, fd int, preloaded bool) error {
	if preloaded {
		c.poller.Watch(raw.ID)
		return nil
	}
	c.poller.WatchNew(raw, fd)
	return nil
}

func (c *counter) reported(_ *record.Stream, event perfdata.BPFEvent) error {
	switch {
	case event.Kind == perfdata.BPFUnload:
		c.poller.Forget(event.ID)
		delete(c.held, event.ID)
	case c.isWorkload(int(event.Origin.Pid)):
		c.poller.Hold(event.ID)
		c.held[event.ID] = true
	default:
		c.poller.Release(event.ID)
	}
	return nil
}

// isWorkload reports whether a process is a recorded one or descends from one.
func (c *counter) isWorkload(pid int) bool {
	if c.plan.Pid == 0 && len(c.plan.Pids) == 0 {
		return false
	}
	return procfs.MayDescendFrom(pid, append([]int{c.plan.Pid}, c.plan.Pids...)...)
}

func (c *counter) start(*record.Stream) error { return c.schedule.Start(c.poller.Begin()) }

func (c *counter) tick(stream *record.Stream) error {
	if !c.schedule.Due() {
		return nil
	}
	return c.poll(stream)
}

func (c *counter) end(stream *record.Stream, _ bool) error {
	if !c.schedule.Started() {
		return nil
	}
	return c.poll(stream)
}

// poll leaves idle programs out, since it may run twenty times a second.
func (c *counter) poll(stream *record.Stream) error {
	stats, _ := c.poller.Poll() // the runs that it could not read come with a later poll
	stats.Programs = slices.DeleteFunc(stats.Programs, func(runs annex.ProgramRuns) bool { return runs.Runs == 0 })
	for _, runs := range stats.Programs {
		c.counted[runs.ID] = true
	}
	stream.Annex(stats)
	c.polledAt = stats.End
	return c.schedule.Polled(stats.End)
}

func (c *counter) summary() []string {
	return []string{fmt.Sprintf("BPF programs with counted runs: %d", len(c.counted))}
}

func (c *counter) remarks() []profile.Notice {
	evicted := c.poller.Evicted()
	if evicted == 0 {
		return nil
	}
	return []profile.Notice{{Kind: profile.LastCountsMissing, Count: uint64(evicted), Limit: runstats.MaxHeld}}
}

func (c *counter) close() {
	if c.schedule != nil {
		c.schedule.Close()
	}
	if c.poller != nil {
		c.poller.Close()
	}
}

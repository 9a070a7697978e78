// Package runcounts adds the kernel's counts of BPF runs to a recording.
//
// Counts can be read only while a program lives, and the kernel announces an unload when it is
// too late. So they are polled, and the workload's own programs are held for a last reading.
package runcounts

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/bpfinfo"
	"hotbee/internal/capture/clock"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/capture/runstats"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/workflow/record"
)

const (
	// maxHeld bounds the programs, with their maps, that are kept from being freed.
	maxHeld = 64
	// Polls are frequent at first, so that a short recording has slices to compare, and rarer later.
	shortestInterval, longestInterval = 50 * time.Millisecond, time.Second
	// pollShare bounds the CPU time of polling, on a host with many programs, to one part in this many.
	pollShare = 100
)

type poller struct {
	plan     *record.Plan
	stats    io.Closer
	timer    int
	programs map[uint32]*program
	held     []*program
	// startedAt and polledAt are on the events' clock. Both are 0 until sampling is on.
	startedAt, polledAt uint64
	dueAt               uint64
	counted             map[uint32]bool
	released            int
}

type program struct {
	id    uint32
	fd    int // -1 unless it is held, or waits to hear who loaded it
	last  annex.Timing
	since uint64 // when it was loaded, until its first poll
	ranAt uint64
}

// Add has a recording count the runs of all programs for as long as it lasts.
func Add(options *record.Options) {
	// A test of a few seconds needs more samples than usual to tell a small function's change from noise.
	if target := options.Target; options.Frequency == 0 && len(options.Command.Args) > 0 && !target.AllCPUs && len(target.CPUs) == 0 {
		options.Frequency = 2 * record.DefaultFrequency
	}
	p := &poller{timer: -1, programs: map[uint32]*program{}, counted: map[uint32]bool{}}
	options.Extensions = append(options.Extensions, &record.Extension{
		Opened: p.open, Program: p.found, BPFEvent: p.reported, Started: p.start, Tick: p.tick, Summary: p.summary, Close: p.close,
		End: func(stream *record.Stream, _ bool) error { return p.poll(stream) },
	})
}

func (p *poller) open(plan *record.Plan) (err error) {
	if plan.PerfClock {
		return errors.New("--bpf-stats cannot be combined with a hardware trace, which is on another clock")
	}
	if p.stats, err = runstats.Enable(); err != nil {
		return err
	}
	if p.timer, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK); err != nil {
		return fmt.Errorf("cannot create a timer: %w", err)
	}
	p.plan, plan.Wake = plan, append(plan.Wake, p.timer)
	return nil
}

func (p *poller) found(_ *record.Stream, raw *annex.Program, fd int, preloaded bool) error {
	found := &program{id: raw.ID, fd: -1}
	p.programs[raw.ID] = found
	if preloaded {
		return nil
	}
	var sinceBoot unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &sinceBoot) // this clock always exists
	found.since = clock.Now() - (uint64(sinceBoot.Nano()) - raw.LoadTime)
	if held, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0); err == nil {
		p.makeRoom()
		found.fd, p.held = held, append(p.held, found)
	}
	return nil
}

// makeRoom lets go of the program that has been idle longest. It is still polled for as long as it lives.
func (p *poller) makeRoom() {
	if len(p.held) < maxHeld {
		return
	}
	idlest := p.held[0]
	for _, candidate := range p.held {
		if candidate.ranAt < idlest.ranAt {
			idlest = candidate
		}
	}
	p.release(idlest)
	p.released++
}

func (p *poller) release(held *program) {
	if held.fd >= 0 {
		unix.Close(held.fd)
		held.fd, p.held = -1, slices.DeleteFunc(p.held, func(other *program) bool { return other == held })
	}
}

func (p *poller) reported(_ *record.Stream, event perfdata.BPFEvent) error {
	switch known := p.programs[event.ID]; {
	case known == nil:
	case event.Kind == perfdata.BPFUnload:
		p.release(known)
		delete(p.programs, event.ID)
	case known.fd >= 0 && !p.isWorkload(int(event.Origin.Pid)):
		p.release(known)
	}
	return nil
}

// isWorkload reports whether a process is a recorded one or descends from one.
// One that has already gone gets the benefit of the doubt.
func (p *poller) isWorkload(pid int) bool {
	if p.plan.Pid == 0 && len(p.plan.Pids) == 0 {
		return false
	}
	for pid > 0 {
		if pid == p.plan.Pid || slices.Contains(p.plan.Pids, pid) {
			return true
		}
		parent, err := strconv.Atoi(procfs.Fields(fmt.Sprintf("/proc/%d/status", pid))["PPid"])
		if err != nil {
			return true
		}
		pid = parent
	}
	return false
}

// start takes the counts that programs had before sampling began.
func (p *poller) start(*record.Stream) error {
	for _, known := range p.programs {
		if known.since == 0 {
			known.last, _ = known.read()
		}
	}
	p.startedAt = clock.Now()
	p.polledAt = p.startedAt
	return p.schedule(0)
}

func (p *poller) schedule(cost time.Duration) error {
	const pollsPerDoubling = 64
	interval := min(max(time.Duration(p.polledAt-p.startedAt)/pollsPerDoubling, shortestInterval), longestInterval)
	p.dueAt = p.polledAt + uint64(max(interval, min(pollShare*cost, longestInterval)))
	if err := unix.TimerfdSettime(p.timer, unix.TFD_TIMER_ABSTIME, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(p.dueAt))}, nil); err != nil {
		return fmt.Errorf("cannot set a timer: %w", err)
	}
	return nil
}

func (p *poller) tick(stream *record.Stream) error {
	if p.startedAt == 0 || clock.Now() < p.dueAt {
		return nil
	}
	return p.poll(stream)
}

func (p *poller) poll(stream *record.Stream) error {
	if p.startedAt == 0 {
		return nil
	}
	stats := &annex.RunStats{Start: p.polledAt, End: clock.Now()}
	// The workload's programs are read first, and so closest to the time that is written down.
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(p.programs))) {
		known := p.programs[id]
		now, ok := known.read()
		if ok && now.Runs > known.last.Runs {
			runs := annex.ProgramRuns{ID: id, Runs: now.Runs - known.last.Runs, Time: now.Time - known.last.Time}
			if known.since < stats.Start {
				runs.Since = known.since
			}
			stats.Programs, known.last, known.ranAt, p.counted[id] = append(stats.Programs, runs), now, stats.End, true
		}
		known.since = 0
	}
	stream.Annex(stats)
	p.polledAt = stats.End
	return p.schedule(time.Duration(clock.Now() - stats.End))
}

// read fails for a program that is gone.
func (known *program) read() (annex.Timing, bool) {
	fd := known.fd
	if fd < 0 {
		var err error
		if fd, err = bpfinfo.Programs.Open(known.id); err != nil {
			return annex.Timing{}, false
		}
		defer unix.Close(fd)
	}
	info, err := bpfinfo.Info(fd)
	return annex.Timing{Runs: info.RunCount, Time: info.RunTime}, err == nil
}

func (p *poller) summary() []string {
	lines := []string{fmt.Sprintf("BPF programs with counted runs: %d", len(p.counted))}
	if p.released > 0 {
		lines = append(lines, fmt.Sprintf("at most %d programs are held, so the last counts of %d others may be missing; their samples are then left out of a diff too", maxHeld, p.released))
	}
	return lines
}

func (p *poller) close() {
	for _, held := range p.held {
		unix.Close(held.fd)
	}
	if p.timer >= 0 {
		unix.Close(p.timer)
	}
	if p.stats != nil {
		p.stats.Close()
	}
}

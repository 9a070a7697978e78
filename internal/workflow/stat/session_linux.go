// Package stat counts events: of a whole workload, per call of a function, or per run of a BPF program.
package stat

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"hotbee/internal/analysis/counts"
	"hotbee/internal/base/signals"
	"hotbee/internal/capture/clock"
	"hotbee/internal/capture/launch"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/profile"
	"hotbee/internal/workflow/filtering"
)

// Options say what to count. Without Funcs and Programs, it is the target as a whole.
type Options struct {
	// Command is the target, unless tasks or CPUs are named. Then it only decides for how long to count.
	Command    []string
	Stdout     *os.File // of the command; nil for this process's
	Pids, Tids []int
	AllCPUs    bool
	CPUs       []int
	NoInherit  bool

	Funcs, Programs []string
	Events          filtering.Request
	// NoDefaults counts nothing unless Events asks for it. Detail adds events of the caches, in up to three steps.
	NoDefaults bool
	Detail     int
	UserOnly   bool
	PerThread  bool
	// ReturnProbes is the user's word that the target does not mind changed return addresses.
	ReturnProbes bool

	// Delay puts off the counting, and the Duration and the intervals with it.
	Delay, Duration, Interval time.Duration
	// MaxIntervals ends the counting, but not the command.
	MaxIntervals int
	OnInterval   func(*counts.Result) error
	// Verbose hears of each attempt to open an event. It may be nil.
	Verbose func(message string)
}

func (o *Options) targetsCommand() bool {
	return len(o.Pids)+len(o.Tids)+len(o.CPUs)+len(o.Programs) == 0 && !o.AllCPUs
}

// instrument is one way of counting. Its methods are called from one goroutine.
type instrument interface {
	// open prepares everything, so that start is quick. It is followed by close even if it fails.
	open() error
	start() error
	// work is what needs doing while it counts, for the caller to run. The channel may be nil.
	work(ctx context.Context) <-chan func()
	stop() error
	// total returns all counts since the start, and interval those since its own last call.
	total() (*counts.Result, error)
	interval() (*counts.Result, error)
	close()
}

// Session is a measurement under way.
type Session struct {
	options    Options
	workload   *launch.Workload
	instrument instrument
	warnings   []profile.Notice
	began      uint64        // by clock.Now
	reported   time.Duration // the end of the last interval
	intervals  int           // reported so far
	// isCountedOut says that Options.MaxIntervals ended the counting.
	isCountedOut bool
	heldFor      time.Duration // the CPU time that the workload's process took before its exec
	// What other children took, such as the compiler of a filter.
	earlierUser, earlierSystem time.Duration
}

// Start opens the counters and probes. The command waits for Wait.
func Start(ctx context.Context, options Options) (*Session, error) {
	s, err := start(options)
	if err != nil && len(options.Command) > 0 {
		return nil, signals.Explain(ctx.Done(), err)
	}
	return s, err
}

func start(options Options) (_ *Session, err error) {
	s := &Session{options: options}
	for _, id := range slices.Concat(options.Pids, options.Tids) {
		if !procfs.IsAlive(id) {
			return nil, fmt.Errorf("there is no process or thread %d", id)
		}
	}
	if len(options.Command) > 0 {
		s.workload, err = launch.Hold(launch.Command{Args: options.Command, Stdout: options.Stdout})
		if err != nil {
			return nil, err
		}
	}
	switch {
	case len(options.Funcs) > 0:
		s.instrument = &functions{calls: calls{session: s}}
	case len(options.Programs) > 0:
		s.instrument = &programs{calls: calls{session: s}}
	default:
		s.instrument = &plain{session: s}
	}
	s.warnOfDescendants()
	err = s.instrument.open()
	if errors.Is(err, errInKernel) {
		s.instrument.close()
		s.instrument = &kernelFunctions{calls: calls{session: s}}
		err = s.instrument.open()
	}
	if err == nil && options.Delay == 0 {
		err = s.begin()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Session) begin() error {
	s.began = clock.Now()
	return s.instrument.start()
}

// warnOfDescendants is for those that are older than the counters and probes, and so do not inherit them.
func (s *Session) warnOfDescendants() {
	if s.options.NoInherit {
		return
	}
	notice := profile.Notice{Kind: profile.ChildrenLeftOut}
	for _, pid := range procfs.OtherDescendants(s.options.Pids) {
		notice.Names = append(notice.Names, strconv.Itoa(pid))
	}
	if len(notice.Names) > 0 {
		s.warn(notice)
	}
}

// Wait counts until the target ends, the duration is over or the context is cancelled. Only
// the duration ends a command: hotbee passes no signal on.
func (s *Session) Wait(ctx context.Context) (*counts.Result, error) {
	working, stopWork := context.WithCancel(ctx)
	defer stopWork()
	work := s.instrument.work(working)
	if s.workload != nil {
		if ctx.Err() != nil {
			return nil, signals.ErrEarly
		}
		// These are read before the release, so that they hold nothing of the command.
		s.earlierUser, s.earlierSystem = launch.ReapedTimes()
		s.heldFor = clock.ProcessCPU(s.workload.Pid)
		if err := s.workload.Release(); err != nil {
			return nil, signals.Explain(ctx.Done(), err)
		}
	}
	if s.options.Delay > 0 {
		delayIsOver, err := s.await(ctx, work, s.options.Delay, 0)
		if err := errors.Join(err, s.begin()); err != nil {
			return nil, err
		}
		if !delayIsOver {
			return s.finishUnmeasured(ctx)
		}
	}
	timedOut, err := s.await(ctx, work, s.options.Duration, s.options.Interval)
	if err != nil {
		return nil, err
	}
	return s.finish(ctx, timedOut)
}

// await does the instrument's work and reports intervals, until the limit or an earlier end. Either time may be 0.
// It reports whether the limit was reached.
func (s *Session) await(ctx context.Context, work <-chan func(), limit, interval time.Duration) (bool, error) {
	var exited <-chan struct{}
	if s.workload != nil {
		exited = s.workload.Exited()
	}
	var deadline, intervals, checks <-chan time.Time
	if limit > 0 {
		deadline = time.After(limit)
	}
	if interval > 0 {
		intervals = time.Tick(interval)
	}
	tasks := slices.Concat(s.options.Pids, s.options.Tids)
	if len(tasks) > 0 {
		checks = time.Tick(20 * time.Millisecond)
	}
	for {
		select {
		case job := <-work:
			job()
		case <-intervals:
			// finish reports the last one, so that the intervals add up to the total.
			if s.intervals+1 == s.options.MaxIntervals {
				s.isCountedOut = true
				return false, nil
			}
			if err := s.report(s.elapsed()); err != nil {
				return false, err
			}
		case <-checks:
			if !slices.ContainsFunc(tasks, procfs.IsAlive) {
				return false, nil
			}
		case <-deadline:
			return true, nil
		case <-exited:
			return false, nil
		case <-ctx.Done():
			return false, nil
		}
	}
}

func (s *Session) finish(ctx context.Context, timedOut bool) (*counts.Result, error) {
	end := s.elapsed()
	if err := s.instrument.stop(); err != nil {
		return nil, err
	}
	if s.options.Interval > 0 {
		if err := s.report(end); err != nil {
			return nil, err
		}
	}
	result, err := s.instrument.total()
	if err != nil {
		return nil, err
	}
	if s.workload != nil && s.isCountedOut {
		s.awaitCommand(ctx)
	}
	if s.workload != nil {
		result.Command = s.endCommand(timedOut)
	}
	result.End = end
	result.SetToolTimes()
	for _, warning := range result.Warnings {
		s.warn(warning)
	}
	result.Warnings = s.warnings
	return result, nil
}

// finishUnmeasured is for a target that ended during the delay. Its counts are unknown, and not 0.
func (s *Session) finishUnmeasured(ctx context.Context) (*counts.Result, error) {
	s.warn(profile.Notice{Kind: profile.EndedInDelay})
	s.options.Interval = 0
	result, err := s.finish(ctx, false)
	if err == nil {
		result.Forget()
	}
	return result, err
}

func (s *Session) report(now time.Duration) error {
	result, err := s.instrument.interval()
	if err != nil {
		return err
	}
	result.IsInterval = true
	result.Start, result.End = s.reported, now
	result.SetToolTimes()
	s.reported = now
	s.intervals++
	return s.options.OnInterval(result)
}

// awaitCommand lets the command run to its end, as perf does after the last interval.
func (s *Session) awaitCommand(ctx context.Context) {
	select {
	case <-s.workload.Exited():
	case <-ctx.Done():
	}
}

func (s *Session) endCommand(timedOut bool) *counts.Command {
	tasks := slices.Concat(s.options.Pids, s.options.Tids)
	isClock := len(tasks) > 0 && !slices.ContainsFunc(tasks, procfs.IsAlive) // it only timed tasks that have ended
	terminates := timedOut || isClock
	patience := 200 * time.Millisecond // Ctrl-C has reached the command too
	if terminates {
		s.workload.Terminate()
		patience = 2 * time.Second
	}
	select {
	case <-s.workload.Exited():
	case <-time.After(patience):
		names := []string{s.options.Command[0], strconv.Itoa(s.workload.Pid)}
		s.warn(profile.Notice{Kind: profile.StillRunning, Names: names})
		return nil
	}
	command := &counts.Command{Status: s.workload.Wait()}
	if terminates && command.Status == launch.StatusTerminated {
		command.Status = 0
	}
	if !s.options.targetsCommand() {
		return command // it was only a clock, and its time is not the target's
	}
	if s.options.Delay > 0 || s.isCountedOut {
		return command // its CPU times are known only for its whole life, of which a part was counted
	}
	user, system := launch.ReapedTimes()
	user -= s.earlierUser
	system -= s.earlierSystem
	// The time before the exec is known only as a sum, so it is taken from both in proportion.
	ownShare := max(1-float64(s.heldFor)/float64(max(user+system, 1)), 0)
	command.IsTarget = true
	command.User = time.Duration(float64(user) * ownShare)
	command.System = time.Duration(float64(system) * ownShare)
	return command
}

// Close removes the probes, which on older kernels takes a while. A command that was started runs on.
func (s *Session) Close() {
	if s.workload != nil {
		s.workload.Abandon()
	}
	s.instrument.close()
}

// threads lists the target's threads as they are now. It is nil if the target is every task.
func (s *Session) threads() ([]int, error) {
	if s.options.targetsCommand() {
		return []int{s.workload.Pid}, nil
	}
	tids := slices.Clone(s.options.Tids)
	for _, pid := range s.options.Pids {
		threads, err := procfs.Threads(pid)
		if err != nil || len(threads) == 0 {
			return nil, fmt.Errorf("process %d ended before it could be counted", pid)
		}
		tids = append(tids, threads...)
	}
	return slices.Compact(slices.Sorted(slices.Values(tids))), nil
}

func (s *Session) warn(notice profile.Notice) { s.warnings = profile.AddNotice(s.warnings, notice) }

func (s *Session) elapsed() time.Duration { return clock.Since(s.began) }

// every sends a job at each period, until the context ends.
func every(ctx context.Context, period time.Duration, jobs chan<- func(), job func()) {
	for ticks := time.Tick(period); ctx.Err() == nil; <-ticks {
		send(ctx, jobs, job)
	}
}

func send(ctx context.Context, jobs chan<- func(), job func()) {
	select {
	case jobs <- job:
	case <-ctx.Done():
	}
}

package runstats

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/clock"
)

const (
	// Polls are frequent at first, so that a short recording has slices to compare, and rarer later.
	shortestInterval = 50 * time.Millisecond
	longestInterval  = time.Second
	pollsPerDoubling = 64
	// pollShare bounds the CPU time of polling, on a host with many programs, to one part in this many.
	pollShare = 100
)

// Schedule says when a recording polls.
type Schedule struct {
	timer            int
	startedAt, dueAt uint64
}

// NewSchedule returns one on which nothing is due until Start.
func NewSchedule() (*Schedule, error) {
	timer, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("cannot create a timer: %w", err)
	}
	return &Schedule{timer: timer}, nil
}

// FD is readable while a poll is due.
func (s *Schedule) FD() int { return s.timer }

// Start plans the first poll after a moment that Poller.Begin gave.
func (s *Schedule) Start(at uint64) error {
	s.startedAt = at
	return s.plan(at + uint64(shortestInterval))
}

// Started reports whether Start has been called.
func (s *Schedule) Started() bool { return s.startedAt != 0 }

// Due reports whether it is time to poll.
func (s *Schedule) Due() bool { return s.Started() && clock.Now() >= s.dueAt }

// Polled plans the next poll, after one that began at a moment and has just ended.
func (s *Schedule) Polled(at uint64) error {
	age := time.Duration(at - s.startedAt)
	return s.plan(at + uint64(nextInterval(age, clock.Since(at))))
}

func nextInterval(age, cost time.Duration) time.Duration {
	wanted := max(shortestInterval, age/pollsPerDoubling, pollShare*cost)
	return min(wanted, longestInterval)
}

func (s *Schedule) plan(dueAt uint64) error {
	s.dueAt = dueAt
	setting := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(dueAt))}
	if err := unix.TimerfdSettime(s.timer, unix.TFD_TIMER_ABSTIME, &setting, nil); err != nil {
		return fmt.Errorf("cannot set a timer: %w", err)
	}
	return nil
}

// Close frees the timer.
func (s *Schedule) Close() { unix.Close(s.timer) }

package testrun

import (
	"math/rand/v2"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/perfevent"
	"hotbee/internal/format/perfdata"
)

// Sampler switches a recording's events off while runs are timed. Any goroutine may use it.
type Sampler struct {
	lock   sync.Mutex
	events []sampledEvent
}

type sampledEvent struct {
	fd int
	// frequency is that of a timer, and 0 for other events.
	frequency uint64
}

// Add takes an open event, which stays the caller's.
func (s *Sampler) Add(fd int, attr *perfdata.Attr) {
	event := sampledEvent{fd: fd}
	if attr.IsClock() && attr.Has(perfdata.FlagFreq) {
		event.frequency = attr.SamplePeriod
	}
	s.lock.Lock()
	defer s.lock.Unlock()
	s.events = append(s.events, event)
}

// Forget must be called before the events are closed, as their descriptors may then be reused.
func (s *Sampler) Forget() {
	s.lock.Lock()
	defer s.lock.Unlock()
	s.events = nil
}

// Resume switches sampling on.
func (s *Sampler) Resume() {
	s.lock.Lock()
	defer s.lock.Unlock()
	for _, event := range s.events {
		event.detune()
		_ = perfevent.Enable(event.fd) // it cannot fail on an open event
	}
}

// Pause switches sampling off.
func (s *Sampler) Pause() {
	s.lock.Lock()
	defer s.lock.Unlock()
	for _, event := range s.events {
		_ = perfevent.Disable(event.fd) // it cannot fail on an open event
	}
}

// detune gives a timer another rate for each round. At a steady one it can fall into step with a program whose runs
// all take the same time, and then hits some lines a fifth too often. The kernel varies a counter's period itself.
func (e sampledEvent) detune() {
	if e.frequency == 0 {
		return
	}
	const spread = 0.3
	frequency := float64(e.frequency) * (1 + spread*(rand.Float64()-0.5))
	// The kernel has turned the timer's frequency into a period. After a failure the rate merely stays.
	period := uint64(float64(time.Second) / frequency)
	_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(e.fd), unix.PERF_EVENT_IOC_PERIOD, uintptr(unsafe.Pointer(&period)))
}

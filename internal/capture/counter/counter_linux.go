// Package counter opens perf events that count and do not sample.
package counter

import (
	"slices"

	"hotbee/internal/capture/event"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/format/perfdata"
)

// Counter is one event in all its places.
type Counter struct {
	event.Event
	// Unsupported is why this machine cannot count it, or nil.
	Unsupported error

	handle perfevent.Handle
}

// Set is open counters.
type Set struct {
	Counters []*Counter

	events perfevent.Set
}

// OnCPUs is the scope of whole CPUs.
func OnCPUs(cpus []int) perfevent.Scope {
	return perfevent.Scope{Tids: []int{perfevent.Any}, CPUs: cpus}
}

// OnThreads is the scope of threads, wherever they run.
func OnThreads(tids []int) perfevent.Scope {
	return perfevent.Scope{Tids: tids, CPUs: []int{perfevent.Any}}
}

// Open opens each event in each place. An event that the machine lacks is no error: its Counter says so.
func Open(opener *perfevent.Opener, events []event.Event, scope perfevent.Scope) (*Set, error) {
	s := &Set{events: perfevent.Set{Opener: opener}}
	for _, e := range events {
		c := &Counter{Event: e}
		c.Attr.ReadFormat = perfdata.ReadTimeEnabled | perfdata.ReadTimeRunning
		c.handle.Event = &c.Event
		err := s.events.Open(&c.handle, c.narrow(scope))
		if perfevent.IsUnsupported(err) && len(c.Descriptors()) == 0 {
			c.Unsupported = err
		} else if err != nil {
			s.Close()
			return nil, err
		}
		s.Counters = append(s.Counters, c)
	}
	return s, nil
}

// narrow keeps a scope to the CPUs that have the event. An uncore event knows no threads, and has CPUs of its own.
func (c *Counter) narrow(scope perfevent.Scope) perfevent.Scope {
	if c.PMU != nil && c.PMU.Uncore {
		return OnCPUs(c.CPUs)
	}
	if c.CPUs != nil {
		scope.CPUs = slices.DeleteFunc(slices.Clone(scope.CPUs), func(cpu int) bool {
			return cpu != perfevent.Any && !slices.Contains(c.CPUs, cpu)
		})
	}
	return scope
}

// Narrowed says why some events count in user mode only, or is nil.
func (s *Set) Narrowed() error { return s.events.Narrowed }

// Start starts the counters that do not wait for an exec.
func (s *Set) Start() error { return s.events.Enable() }

// Close releases the counters.
func (s *Set) Close() { s.events.Close() }

// Descriptors has one for each place where the event counts.
func (c *Counter) Descriptors() []perfevent.Descriptor { return c.handle.Descriptors }

// Read reads the counter in each place. A pinned event that lost its PMU reads as never having run.
func (c *Counter) Read() (map[perfevent.Place]perfevent.Reading, error) {
	readings := make(map[perfevent.Place]perfevent.Reading, len(c.Descriptors()))
	for _, d := range c.Descriptors() {
		reading, err := c.handle.Read(d)
		if err != nil {
			return nil, err
		}
		readings[d.Place] = reading
	}
	return readings, nil
}

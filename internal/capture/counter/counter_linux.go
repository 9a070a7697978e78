// Package counter opens perf events that count and do not sample.
package counter

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/event"
	"hotbee/internal/capture/host"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/format/perfdata"
)

// Place is a thread on any CPU, or any thread on one CPU. The other field is perfevent.Any.
type Place struct{ Tid, CPU int }

// Scope is where and from when events count.
type Scope struct {
	Places  []Place
	Inherit bool // also the threads and processes that those start
	OnExec  bool // from the threads' next exec, and not from Start
}

// Counter is one event in all its places.
type Counter struct {
	event.Event
	FDs map[Place]int
	// Unsupported is why this machine cannot count it, or nil.
	Unsupported error
}

// Set is open counters.
type Set struct {
	Counters []*Counter
	// Narrowed says why some events count in user mode only, or is nil.
	Narrowed error
	scope    Scope
	opener   perfevent.Opener
}

// Open opens each event in each place. Places whose thread has ended are passed over.
func Open(events []event.Event, scope Scope) (*Set, error) {
	s := &Set{scope: scope}
	var leader *Counter
	for _, e := range events {
		c := &Counter{Event: e, FDs: map[Place]int{}}
		s.Counters = append(s.Counters, c)
		if !c.Member || leader == nil || leader.Unsupported != nil {
			c.Member, leader = false, c
		}
		if err := s.open(c, leader); err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

func (s *Set) placesOf(c *Counter) []Place {
	if c.PMU != nil && c.PMU.Uncore {
		return OnCPUs(c.CPUs)
	}
	return slices.DeleteFunc(slices.Clone(s.scope.Places), func(at Place) bool {
		return at.CPU != perfevent.Any && c.CPUs != nil && !slices.Contains(c.CPUs, at.CPU)
	})
}

// OnCPUs makes the places of whole CPUs.
func OnCPUs(cpus []int) (places []Place) {
	for _, cpu := range cpus {
		places = append(places, Place{perfevent.Any, cpu})
	}
	return places
}

func (s *Set) open(c, leader *Counter) error {
	c.Attr.ReadFormat = perfdata.ReadTimeEnabled | perfdata.ReadTimeRunning
	for _, at := range s.placesOf(c) {
		fd, err := s.openAt(c, leader, at)
		if err != nil && c.Member && len(c.FDs) == 0 && (c.Weak || leader.Weak) {
			c.Member = false
			fd, err = s.openAt(c, leader, at)
		}
		if isDenied(err) && len(c.FDs) == 0 && !c.LevelsSet && at.Tid != perfevent.Any && c.Tracepoint == nil {
			fd, err = s.openUserOnly(c, leader, at, err)
		}
		switch {
		case err == nil:
			c.FDs[at] = fd
		case errors.Is(err, unix.ESRCH):
		case isDenied(err):
			return host.Explain(err, operation(c, at))
		case errors.Is(err, unix.EMFILE):
			return fmt.Errorf("cannot count %s: each thread or CPU needs a descriptor for each event; raise 'ulimit -n'", c.Name)
		case len(c.FDs) == 0 && isUnsupported(err):
			c.Unsupported = err
			return nil
		default:
			return fmt.Errorf("cannot count %s: %w", c.Name, err)
		}
	}
	return nil
}

func (s *Set) openAt(c, leader *Counter, at Place) (int, error) {
	request := perfevent.Request{Name: c.Name, Attr: &c.Attr, Tid: at.Tid, CPU: at.CPU, Group: perfevent.Any}
	isTask := at.Tid != perfevent.Any
	if isTask && s.scope.Inherit && !c.NoInherit {
		c.Attr.Flags |= perfdata.FlagInherit
	}
	if c.Member {
		var ok bool
		if request.Group, ok = leader.FDs[at]; !ok {
			return -1, unix.ESRCH
		}
	} else if c.Attr.Flags |= perfdata.FlagDisabled; isTask && s.scope.OnExec {
		c.Attr.Flags |= perfdata.FlagEnableOnExec
	}
	return s.opener.Open(request)
}

func (s *Set) openUserOnly(c, leader *Counter, at Place, refusal error) (int, error) {
	narrowed := *c
	KeepToUserMode(&narrowed.Event)
	fd, err := s.openAt(&narrowed, leader, at)
	if isDenied(err) {
		return fd, refusal
	}
	if !strings.HasSuffix(c.Name, "/") && !strings.Contains(c.Name, ":") {
		narrowed.Name += ":"
	}
	narrowed.Name += "u"
	*c, s.Narrowed = narrowed, host.Explain(refusal, host.SampleKernel)
	return fd, err
}

// KeepToUserMode is the modifier :u.
func KeepToUserMode(e *event.Event) {
	e.Attr.Flags |= perfdata.FlagExcludeKernel | perfdata.FlagExcludeHV
}

func isDenied(err error) bool { return errors.Is(err, unix.EACCES) || errors.Is(err, unix.EPERM) }

func isUnsupported(err error) bool {
	return slices.ContainsFunc([]error{unix.ENOENT, unix.ENODEV, unix.EOPNOTSUPP, unix.ENXIO, unix.EINVAL}, func(kind error) bool { return errors.Is(err, kind) })
}

func operation(c *Counter, at Place) host.Operation {
	switch {
	case at.Tid == perfevent.Any:
		return host.SampleCPUs
	case errors.Is(unix.Kill(at.Tid, 0), unix.EPERM):
		return host.SampleOthers
	case c.Tracepoint != nil, c.LevelsSet && !c.Attr.Has(perfdata.FlagExcludeKernel):
		return host.SampleKernel
	}
	return host.SampleUser
}

// Start starts the counters that do not wait for an exec.
func (s *Set) Start() error {
	for _, c := range s.Counters {
		for _, fd := range c.FDs {
			if c.Member || c.Attr.Has(perfdata.FlagEnableOnExec) {
				break
			}
			if err := perfevent.Enable(fd); err != nil {
				return fmt.Errorf("cannot start %s: %w", c.Name, err)
			}
		}
	}
	return nil
}

// Close releases the counters.
func (s *Set) Close() {
	for _, c := range s.Counters {
		for _, fd := range c.FDs {
			unix.Close(fd)
		}
		clear(c.FDs)
	}
}

// Reading is a count, and for how long it was wanted and for how long the PMU had room for it.
type Reading struct{ Count, Enabled, Running uint64 }

// Read reads a counter in one place. A pinned event that lost its PMU reads as never having run.
func (c *Counter) Read(at Place) (Reading, error) {
	var raw [24]byte
	if _, err := unix.Read(c.FDs[at], raw[:]); err != nil {
		return Reading{}, fmt.Errorf("cannot read %s: %w", c.Name, err)
	}
	order := binary.NativeEndian
	return Reading{order.Uint64(raw[:]), order.Uint64(raw[8:]), order.Uint64(raw[16:])}, nil
}

// Since returns what was added after an earlier reading.
func (r Reading) Since(earlier Reading) Reading {
	if r.Enabled < earlier.Enabled {
		return Reading{}
	}
	return Reading{r.Count - earlier.Count, r.Enabled - earlier.Enabled, r.Running - earlier.Running}
}

// Estimate is the count scaled up to the whole time that it was enabled.
func (r Reading) Estimate() uint64 {
	if r.Running == 0 || r.Running >= r.Enabled {
		return r.Count
	}
	return uint64(float64(r.Count)*float64(r.Enabled)/float64(r.Running) + 0.5)
}

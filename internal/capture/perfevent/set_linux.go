package perfevent

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/event"
	"hotbee/internal/format/perfdata"
)

// Set is events that are opened one after another, and closed together. Its zero value counts, on the running kernel.
type Set struct {
	Opener *Opener
	// Rings, if set, take the events' records. The set closes them.
	Rings *Rings

	// Narrowed says why some events see user mode only, or is nil.
	Narrowed error
	// LacksRegisters says that the kernel's lockdown kept the interrupted registers out of some samples.
	LacksRegisters bool

	handles []*Handle
	leader  *Handle // of the group that is being opened, or nil if it has none yet
}

// Scope is where an event is opened: once for each of Tids on each of CPUs. Either may be just Any.
type Scope struct {
	Tids, CPUs []int
	// OfflineCPUs are opened too, where the kernel allows it.
	OfflineCPUs []int
	// These two apply only to threads.
	Inherit bool // also the threads and processes that they start
	OnExec  bool // from their next exec, and not from Enable
}

// Place is a thread and a CPU. Either may be Any.
type Place struct{ Tid, CPU int }

// Descriptor is an event in one place.
type Descriptor struct {
	Place
	FD int
	// ID is the number by which records name it. A counter has none.
	ID uint64
	// Ring is set if it was mapped through FD. That holds for the first event, so an AUX event goes first.
	Ring *Ring
}

// Handle is one event of a Set, in all its places.
type Handle struct {
	// Event is changed to what was opened: its attr, its name and whether it is in a group.
	Event *event.Event
	// Prepare, if set, is called for each descriptor before it is enabled.
	Prepare func(Descriptor) error
	// Apart gives it rings of its own, so that its records and the others' cannot crowd each other out.
	Apart bool
	// Cgroup is as in a Request. It must stay open while places are added.
	Cgroup *os.File

	Descriptors []Descriptor

	leader *Handle // nil unless it is a member
	fdAt   map[Place]int
	ended  int // so many of the first descriptors are known to have lost their tasks
}

// Open opens an event, disabled. Threads that have ended are passed over. A member joins the group of the
// events that were opened before it. The set may be used further after an error. No event with a ring may run yet.
func (s *Set) Open(h *Handle, scope Scope) error {
	e := h.Event
	h.fdAt = map[Place]int{}
	s.handles = append(s.handles, h)
	if !e.Member {
		s.leader = nil
	}
	h.leader = s.leader
	e.Member = h.leader != nil
	scope.setFlags(e)
	for _, cpu := range slices.Concat(scope.CPUs, scope.OfflineCPUs) {
		for _, tid := range scope.Tids {
			_, err := s.openAt(h, Place{tid, cpu}, true)
			if err != nil && !errors.Is(err, unix.ESRCH) && !slices.Contains(scope.OfflineCPUs, cpu) {
				return err
			}
		}
	}
	if !e.Member {
		s.leader = h
	}
	return nil
}

func (scope *Scope) setFlags(e *event.Event) {
	onThreads := !slices.Contains(scope.Tids, Any)
	if onThreads && scope.Inherit && !e.NoInherit {
		e.Attr.Flags |= perfdata.FlagInherit
	}
	if e.Member || len(scope.CPUs)+len(scope.OfflineCPUs) == 0 {
		return // a member starts with its leader
	}
	e.Attr.Flags |= perfdata.FlagDisabled
	if onThreads && scope.OnExec {
		e.Attr.Flags |= perfdata.FlagEnableOnExec
	}
}

// OpenAt adds a place to an event that Open has seen. An earlier descriptor in
// that place stays open, for its count of losses, but leads no new member.
func (s *Set) OpenAt(h *Handle, at Place) (Descriptor, error) { return s.openAt(h, at, false) }

func (s *Set) openAt(h *Handle, at Place, ringsUnused bool) (Descriptor, error) {
	name := h.Event.Name // as the user spelled it, before any fallback
	fd, err := s.openWithFallbacks(h, at)
	if err != nil {
		return Descriptor{}, s.explain(name, h.Event, at, err)
	}
	d := Descriptor{Place: at, FD: fd}
	if s.Rings != nil {
		if err := s.Rings.join(&d, h.Apart, ringsUnused); err != nil {
			unix.Close(fd)
			return Descriptor{}, fmt.Errorf("%s: %w", h.Event.Name, err)
		}
	}
	h.Descriptors = append(h.Descriptors, d)
	h.fdAt[at] = fd
	if h.Prepare != nil {
		return d, h.Prepare(d)
	}
	return d, nil
}

// Enable starts all events that do not start by themselves.
func (s *Set) Enable() error {
	for _, h := range s.handles {
		if err := h.Enable(); err != nil {
			return err
		}
	}
	return nil
}

// Disable stops all events.
func (s *Set) Disable() {
	for _, h := range s.handles {
		for _, d := range h.Descriptors {
			_ = Disable(d.FD) // it fails only where the task or the CPU is gone
		}
	}
}

// Lost adds up Handle.Lost for the events that are not Apart.
func (s *Set) Lost() (total uint64) {
	for _, h := range s.handles {
		if !h.Apart {
			total += h.Lost()
		}
	}
	return total
}

// Lost counts the records that found their ring full, where the kernel tells: from Linux 6.0.
func (h *Handle) Lost() (total uint64) {
	format := h.Event.Attr.ReadFormat
	if format&perfdata.ReadLost == 0 || format&perfdata.ReadGroup != 0 {
		return 0
	}
	for _, d := range h.Descriptors {
		reading, _ := h.Read(d)
		total += reading.Lost
	}
	return total
}

// Close releases the rings and the descriptors. It may be called again.
func (s *Set) Close() {
	if s.Rings != nil {
		s.Rings.close()
	}
	for _, h := range s.handles {
		for _, d := range h.Descriptors {
			unix.Close(d.FD)
		}
		h.Descriptors = nil
	}
	s.handles, s.leader = nil, nil
}

// Enable starts the event, unless it starts with its leader or with an exec.
func (h *Handle) Enable() error {
	if h.Event.Member || h.Event.Attr.Has(perfdata.FlagEnableOnExec) {
		return nil
	}
	for _, d := range h.Descriptors {
		if err := Enable(d.FD); err != nil {
			return fmt.Errorf("cannot start %s: %w", h.Event.Name, err)
		}
	}
	return nil
}

// Read reads one of the event's descriptors. Its read format must not have ReadGroup.
func (h *Handle) Read(d Descriptor) (Reading, error) {
	reading, err := read(d.FD, h.Event.Attr.ReadFormat)
	if err != nil {
		return Reading{}, fmt.Errorf("cannot read %s: %w", h.Event.Name, err)
	}
	return reading, nil
}

// TasksEnded reports whether every thread that an event with rings follows has exited.
func (h *Handle) TasksEnded() bool {
	for ; h.ended < len(h.Descriptors); h.ended++ {
		// With no events asked for, only a hang-up is reported.
		polled := []unix.PollFd{{Fd: int32(h.Descriptors[h.ended].FD)}}
		if hungUp, _ := unix.Poll(polled, 0); hungUp <= 0 {
			return false
		}
	}
	return true
}

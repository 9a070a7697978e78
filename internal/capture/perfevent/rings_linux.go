package perfevent

import (
	"errors"
	"fmt"
	"slices"
)

// DefaultRingBytes is what kernel.perf_event_mlock_kb grants everyone for each CPU.
const DefaultRingBytes = 512 << 10

// SmallestRingPages is as far as a ring shrinks.
const SmallestRingPages = 8

// Rings has a ring for each CPU, or each thread, which all events there share.
type Rings struct {
	Pages int // a power of two
	// MayShrink lets the size give way to the limit on locked memory.
	MayShrink bool

	list []*sharedRing
}

type sharedRing struct {
	*Ring
	at Place
	// fds all wake a poller. Those before watched have hung up, and would wake it for ever.
	fds     []int
	watched int
}

// All yields the rings in the order in which they were mapped.
func (r *Rings) All(yield func(*Ring) bool) {
	for _, ring := range r.list {
		if !yield(ring.Ring) {
			return
		}
	}
}

// join sends a descriptor's records to the ring of its place, and sets its ID and Ring.
func (r *Rings) join(d *Descriptor) (err error) {
	d.ID, err = idOf(d.FD)
	if err != nil {
		return err
	}
	at := d.Place
	if at.CPU != Any {
		at.Tid = Any
	}
	if i := slices.IndexFunc(r.list, func(ring *sharedRing) bool { return ring.at == at }); i >= 0 {
		return r.list[i].share(d.FD)
	}
	ring, err := MapRing(d.FD, r.Pages)
	for r.MayShrink && r.Pages > SmallestRingPages && errors.Is(err, ErrLockedMemory) {
		r.Pages /= 2
		ring, err = MapRing(d.FD, r.Pages)
	}
	if err != nil {
		return err
	}
	r.list = append(r.list, &sharedRing{Ring: ring, at: at, fds: []int{d.FD}})
	d.Ring = ring
	return nil
}

func (r *sharedRing) share(fd int) error {
	if err := redirect(fd, r.fds[0]); err != nil {
		return fmt.Errorf("cannot share a ring buffer with the other events: %w", err)
	}
	r.fds = append(r.fds, fd)
	return nil
}

func (r *Rings) close() {
	for _, ring := range r.list {
		ring.Close()
	}
	r.list = nil
}

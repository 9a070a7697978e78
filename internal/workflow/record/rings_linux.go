package record

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/host"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/format/perfdata"
)

// The default sizes of a ring. The first is what kernel.perf_event_mlock_kb grants everyone.
const (
	ringBytes      = 512 << 10
	largeRingBytes = 4 << 20
)

// ringSet has a ring for each CPU, or each thread, which all events there share.
type ringSet struct {
	pages  int
	shrink bool // the size is ours, and may give way to the limit on locked memory
	rings  []*sharedRing
}

type sharedRing struct {
	*perfevent.Ring
	at place
	// fds all wake a poller. Those before watched have hung up, and would wake it for ever.
	fds     []int
	watched int
}

func newRingSet(p *Plan) ringSet {
	size := ringBytes
	dense := slices.ContainsFunc(p.Events, func(e *Event) bool {
		return e.Attr.StackUser > 0 || !e.Attr.IsDummy() && !e.Attr.Has(perfdata.FlagFreq) && e.Attr.SamplePeriod == 1
	})
	if dense && host.Current().Has(host.CapIPCLock) {
		size = largeRingBytes
	}
	return ringSet{pages: cmp.Or(p.Options.RingPages, size/os.Getpagesize()), shrink: p.Options.RingPages == 0}
}

// join sends an event's records to the ring of its place. It returns the ring if it had to be mapped.
func (set *ringSet) join(fd int, at place) (*perfevent.Ring, error) {
	if at.cpu != perfevent.Any {
		at.tid = perfevent.Any
	}
	if i := slices.IndexFunc(set.rings, func(r *sharedRing) bool { return r.at == at }); i >= 0 {
		ring := set.rings[i]
		if err := perfevent.Redirect(fd, ring.fds[0]); err != nil {
			return nil, fmt.Errorf("cannot share a ring buffer with the other events: %w", err)
		}
		ring.fds = append(ring.fds, fd)
		return nil, nil
	}
	ring, err := perfevent.MapRing(fd, set.pages)
	for set.shrink && set.pages > 8 && errors.Is(err, perfevent.ErrLockedMemory) {
		set.pages /= 2
		ring, err = perfevent.MapRing(fd, set.pages)
	}
	if err == nil {
		set.rings = append(set.rings, &sharedRing{Ring: ring, at: at, fds: []int{fd}})
	}
	return ring, err
}

// appendPoll adds an entry for each ring, in order.
func (set *ringSet) appendPoll(fds []unix.PollFd) []unix.PollFd {
	for _, ring := range set.rings {
		fd := -1
		if ring.watched < len(ring.fds) {
			fd = ring.fds[ring.watched]
		}
		fds = append(fds, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
	}
	return fds
}

// polled takes the results for what appendPoll added, and returns the entries after them.
func (set *ringSet) polled(fds []unix.PollFd) []unix.PollFd {
	for i, ring := range set.rings {
		if fds[i].Revents&^unix.POLLIN != 0 {
			ring.watched++
		}
	}
	return fds[len(set.rings):]
}

func (set *ringSet) close() {
	for _, ring := range set.rings {
		ring.Close()
	}
}

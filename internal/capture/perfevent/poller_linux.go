package perfevent

import (
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Poller sleeps until a ring fills, a descriptor becomes readable or it is woken.
// What it is to watch is named anew before each Sleep. Only Wake may be called from other goroutines.
type Poller struct {
	mutex sync.Mutex // keeps Wake from writing to a number that Close has given up
	bell  int

	polls   []unix.PollFd // the bell, and then an entry for each of watched
	watched []watched
}

// watched is what to change when a descriptor hangs up, after which it would end every sleep at once.
type watched struct {
	ring *sharedRing
	fd   *int
}

// NewPoller makes a Poller that watches nothing.
func NewPoller() (*Poller, error) {
	bell, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("cannot create an eventfd: %w", err)
	}
	return &Poller{bell: bell, polls: []unix.PollFd{{Fd: int32(bell), Events: unix.POLLIN}}}, nil
}

// WatchRings ends the next sleep when one of the rings reaches its watermark.
func (p *Poller) WatchRings(rings *Rings) {
	for _, ring := range rings.list {
		if ring.watched < len(ring.fds) {
			p.watch(ring.fds[ring.watched], watched{ring: ring})
		}
	}
}

// WatchFD ends the next sleep when fd is readable, or has hung up.
func (p *Poller) WatchFD(fd int) { p.watch(fd, watched{}) }

// WatchUntilHangUp is WatchFD for each of fds. Sleep replaces one that has hung up with -1, which is ignored.
func (p *Poller) WatchUntilHangUp(fds []int) {
	for i := range fds {
		p.watch(fds[i], watched{fd: &fds[i]})
	}
}

func (p *Poller) watch(fd int, owner watched) {
	p.polls = append(p.polls, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
	p.watched = append(p.watched, owner)
}

// Sleep may also return early for no reason.
func (p *Poller) Sleep(timeout time.Duration) {
	limit := unix.NsecToTimespec(max(timeout, 0).Nanoseconds())
	p.polls[0].Revents = 0
	_, _ = unix.Ppoll(p.polls, &limit, nil) // a failure, such as EINTR, reports no events
	for i, owner := range p.watched {
		hungUp := p.polls[1+i].Revents&^unix.POLLIN != 0
		if hungUp && owner.ring != nil {
			owner.ring.watched++
		} else if hungUp && owner.fd != nil {
			*owner.fd = -1
		}
	}
	if p.polls[0].Revents != 0 {
		var count [8]byte
		_, _ = unix.Read(p.bell, count[:])
	}
	p.polls = p.polls[:1]
	p.watched = p.watched[:0]
}

// Wake ends the present sleep, or else the next. It may be called after Close.
func (p *Poller) Wake() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	_, _ = unix.Write(p.bell, []byte{1, 0, 0, 0, 0, 0, 0, 0})
}

// Close releases the Poller.
func (p *Poller) Close() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	unix.Close(p.bell)
	p.bell = -1
}

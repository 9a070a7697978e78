package auxtrace

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/host"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/format/perfdata"
)

// Machine is what only real trace hardware can answer. Tests simulate it.
type Machine interface {
	// Map maps the AUX area that an event's control page describes. One that is not writable is overwritten in a circle.
	Map(fd int, control *unix.PerfEventMmapPage, writable bool) ([]byte, error)
	SetFilter(fd int, filter string) error
	// Clock tells how Counter, which also stamps the trace, turns into perf's clock.
	Clock(control *unix.PerfEventMmapPage) perfdata.TimeConv
	Counter() uint64
	PicksTraceIDs() bool
}

// Host is the running machine.
type Host struct{}

// Map implements Machine.
func (Host) Map(fd int, control *unix.PerfEventMmapPage, writable bool) ([]byte, error) {
	protection := unix.PROT_READ
	if writable {
		protection |= unix.PROT_WRITE
	}
	return unix.Mmap(fd, int64(control.Aux_offset), int(control.Aux_size), protection, unix.MAP_SHARED)
}

// SetFilter implements Machine.
func (Host) SetFilter(fd int, filter string) error {
	return unix.IoctlSetString(fd, unix.PERF_EVENT_IOC_SET_FILTER, filter)
}

// Clock implements Machine.
func (Host) Clock(control *unix.PerfEventMmapPage) perfdata.TimeConv {
	const hasZero, short = 1 << 4, 1 << 5 // cap_user_time_zero and cap_user_time_short
	for {
		sequence := atomic.LoadUint32(&control.Lock)
		page := *control
		if sequence%2 == 0 && atomic.LoadUint32(&control.Lock) == sequence {
			return perfdata.TimeConv{
				Shift:   uint64(page.Time_shift),
				Mult:    uint64(page.Time_mult),
				Zero:    page.Time_zero,
				Cycles:  page.Time_cycles,
				Mask:    page.Time_mask,
				HasZero: page.Capabilities&hasZero != 0,
				Short:   page.Capabilities&short != 0,
			}
		}
	}
}

// Counter implements Machine.
func (Host) Counter() uint64 { return readCounter() }

// PicksTraceIDs implements Machine.
func (Host) PicksTraceIDs() bool { return host.Current().KernelAtLeast(6, 3) }

// Ring is an AUX ring.
type Ring struct {
	control *unix.PerfEventMmapPage
	data    []byte
	// snapped is where the head was at the last snapshot.
	snapped uint64
}

// MapRing adds an AUX area of size bytes, a power of two, behind the ring of an event.
func MapRing(machine Machine, fd int, records *perfevent.Ring, size int, snapshot bool) (*Ring, error) {
	control := records.Control
	control.Aux_offset, control.Aux_size = control.Data_offset+control.Data_size, uint64(size)
	data, err := machine.Map(fd, control, !snapshot)
	switch {
	case err == nil:
		return &Ring{control: control, data: data}, nil
	case errors.Is(err, unix.EPERM):
		err = perfevent.ErrLockedMemory
	case errors.Is(err, unix.ENOMEM):
		err = errors.New("there is not enough memory, or no path from the trace unit to a sink; " +
			"try a smaller -m ,SIZE or another @sink")
	}
	return nil, fmt.Errorf("cannot map a trace buffer of %d kB: %w", size>>10, err)
}

// between returns the bytes from one position in the ring's whole history to another, in two parts.
func (r *Ring) between(start, end uint64) (first, second []byte) {
	size := uint64(len(r.data))
	from := start % size
	to := from + end - start
	return r.data[from:min(to, size)], r.data[:max(to, size)-size]
}

// Drain appends an AUXTRACE record with the new trace, if there is any, and gives its room back to the hardware.
func (r *Ring) Drain(dst []byte, record perfdata.Auxtrace) []byte {
	head, tail := atomic.LoadUint64(&r.control.Aux_head), r.control.Aux_tail
	if head == tail {
		return dst
	}
	record.Offset = head - min(head-tail, uint64(len(r.data)))
	first, second := r.between(record.Offset, head)
	dst = record.Append(dst, first, second)
	atomic.StoreUint64(&r.control.Aux_tail, head)
	return dst
}

// Snapshot appends an AUXTRACE record with the newest size bytes, unless nothing is new. Tracing must be off.
func (r *Ring) Snapshot(dst []byte, record perfdata.Auxtrace, size int) []byte {
	head := atomic.LoadUint64(&r.control.Aux_head)
	if head == r.snapped {
		return dst
	}
	r.snapped = head
	// Intel PT's head starts again at 0 with each lap.
	// The ring began as zeros, so anything beyond the head is from an earlier one.
	whole := uint64(len(r.data))
	isWritten := func(b byte) bool { return b != 0 }
	if head < whole && slices.ContainsFunc(r.data[max(head, whole-4096):], isWritten) {
		head += whole
	}
	record.Offset = head - min(head, uint64(min(size, len(r.data))))
	first, second := r.between(record.Offset, head)
	return record.Append(dst, first, second)
}

// Close unmaps the ring.
func (r *Ring) Close() { _ = unix.Munmap(r.data) }

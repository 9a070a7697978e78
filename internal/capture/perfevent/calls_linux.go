// Package perfevent opens perf events and reads their counts and rings. It has the only perf_event_open.
//
// An Opener gets one descriptor, in whatever form this kernel and PMU accept. A Set opens whole events
// through it, for sampling or for counting: on each thread and CPU, in their groups, and within the user's privileges.
package perfevent

import (
	"encoding/binary"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"hotbee/internal/format/perfdata"
)

// Any stands for every task or every CPU, and for no group.
const Any = -1

// ownThread is the calling thread, in place of a thread's ID.
const ownThread = 0

// OpenFunc is perf_event_open. Tests replace it to answer as other kernels do.
type OpenFunc func(attr *perfdata.Attr, tid, cpu, group int) (fd int, err error)

// runningKernel is an OpenFunc. Its error is a bare errno.
func runningKernel(attr *perfdata.Attr, tid, cpu, group int) (int, error) {
	return openWithFlags(attr, tid, cpu, group, 0)
}

// inCgroup is runningKernel for the tasks of a cgroup, whose folder takes the place of the thread.
func inCgroup(folder *os.File) OpenFunc {
	return func(attr *perfdata.Attr, _, cpu, group int) (int, error) {
		return openWithFlags(attr, int(folder.Fd()), cpu, group, unix.PERF_FLAG_PID_CGROUP)
	}
}

func openWithFlags(attr *perfdata.Attr, tid, cpu, group int, flags uintptr) (int, error) {
	encoded := attr.Append(nil, attr.Size())
	fd, _, errno := unix.Syscall6(unix.SYS_PERF_EVENT_OPEN, uintptr(unsafe.Pointer(&encoded[0])),
		uintptr(tid), uintptr(cpu), uintptr(group), unix.PERF_FLAG_FD_CLOEXEC|flags, 0)
	if errno != 0 {
		return -1, errno
	}
	return int(fd), nil
}

// idOf is the number by which records name the event.
func idOf(fd int) (uint64, error) {
	var id uint64
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.PERF_EVENT_IOC_ID, uintptr(unsafe.Pointer(&id)))
	if errno != 0 {
		return 0, errno
	}
	return id, nil
}

// Enable starts an event, and the copies that children inherited.
func Enable(fd int) error { return unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_ENABLE, 0) }

// Disable stops an event, and the copies that children inherited.
func Disable(fd int) error { return unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_DISABLE, 0) }

// redirect sends an event's records to the ring of another on the same CPU.
func redirect(fd, ringFD int) error {
	return unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_OUTPUT, ringFD)
}

// Reading is what a descriptor tells of itself. Fields that its read format lacks are 0.
type Reading struct {
	Count            uint64
	Enabled, Running uint64 // for how long it was wanted, and for how long the PMU had room for it
	Lost             uint64 // records that found the ring full, announced by a LOST record or not
}

// read takes a format without ReadGroup. A pinned event that lost its PMU reads as nothing.
func read(fd int, format perfdata.ReadFormat) (Reading, error) {
	var raw [5 * 8]byte
	if _, err := unix.Read(fd, raw[:]); err != nil {
		return Reading{}, err
	}
	rest := raw[8:]
	optional := func(field perfdata.ReadFormat) uint64 {
		if format&field == 0 {
			return 0
		}
		value := binary.NativeEndian.Uint64(rest)
		rest = rest[8:]
		return value
	}
	reading := Reading{Count: binary.NativeEndian.Uint64(raw[:])}
	reading.Enabled = optional(perfdata.ReadTimeEnabled)
	reading.Running = optional(perfdata.ReadTimeRunning)
	optional(perfdata.ReadID)
	reading.Lost = optional(perfdata.ReadLost)
	return reading, nil
}

// Since returns what was added after an earlier reading.
func (r Reading) Since(earlier Reading) Reading {
	if r.Enabled < earlier.Enabled {
		return Reading{}
	}
	return Reading{
		Count:   r.Count - earlier.Count,
		Enabled: r.Enabled - earlier.Enabled,
		Running: r.Running - earlier.Running,
		Lost:    r.Lost - earlier.Lost,
	}
}

// Estimate is the count scaled up to the whole time that it was enabled.
func (r Reading) Estimate() uint64 {
	if r.Running == 0 || r.Running >= r.Enabled {
		return r.Count
	}
	return uint64(float64(r.Count)*float64(r.Enabled)/float64(r.Running) + 0.5)
}

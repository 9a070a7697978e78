// Package perfevent opens perf events, on old kernels with fewer features, and reads their rings.
package perfevent

import (
	"encoding/binary"
	"unsafe"

	"golang.org/x/sys/unix"

	"hotbee/internal/format/perfdata"
)

// Any stands for every task or every CPU, and for no group.
const Any = -1

// OpenFunc is perf_event_open. Tests replace it to answer as other kernels do.
type OpenFunc func(attr *perfdata.Attr, tid, cpu, group int) (fd int, err error)

// Open is the running kernel's perf_event_open. Its error is a bare errno.
func Open(attr *perfdata.Attr, tid, cpu, group int) (int, error) {
	encoded := attr.Append(nil, attr.Size())
	fd, _, errno := unix.Syscall6(unix.SYS_PERF_EVENT_OPEN, uintptr(unsafe.Pointer(&encoded[0])),
		uintptr(tid), uintptr(cpu), uintptr(group), unix.PERF_FLAG_FD_CLOEXEC, 0)
	if errno != 0 {
		return -1, errno
	}
	return int(fd), nil
}

// ID is the number by which records name the event.
func ID(fd int) (uint64, error) {
	var id uint64
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.PERF_EVENT_IOC_ID, uintptr(unsafe.Pointer(&id))); errno != 0 {
		return 0, errno
	}
	return id, nil
}

// Enable starts an event, and the copies that children inherited.
func Enable(fd int) error { return unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_ENABLE, 0) }

// Disable stops an event, and the copies that children inherited.
func Disable(fd int) error { return unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_DISABLE, 0) }

// Redirect sends an event's records to the ring of another on the same CPU.
func Redirect(fd, ringFD int) error {
	return unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_OUTPUT, ringFD)
}

// Lost counts the records of an event that found the ring full, announced by a LOST record or not.
// It is 0 where the attr lacks ReadLost, which came with Linux 6.0.
func Lost(fd int, attr *perfdata.Attr) uint64 {
	if attr.ReadFormat&perfdata.ReadLost == 0 || attr.ReadFormat&perfdata.ReadGroup != 0 {
		return 0
	}
	var reading [5 * 8]byte
	n, err := unix.Read(fd, reading[:])
	if err != nil || n < 16 {
		return 0
	}
	return binary.NativeEndian.Uint64(reading[n-8:])
}

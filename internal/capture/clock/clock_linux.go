// Package clock reads the kernel's clocks. Moments are nanoseconds on CLOCK_MONOTONIC, as in the records of events.
package clock

import (
	"time"

	"golang.org/x/sys/unix"
)

// ID is the kernel's number for the clock that Now reads.
const ID = unix.CLOCK_MONOTONIC

// Now is the present moment. Events use this clock, unless a hardware trace needs perf's own.
func Now() uint64 { return uint64(read(ID)) }

// Since is the time that has passed since a moment that Now gave.
func Since(moment uint64) time.Duration { return time.Duration(Now() - moment) }

// Age is the time that has passed since a reading of CLOCK_BOOTTIME, such as a BPF program's load time.
func Age(bootTime uint64) time.Duration { return read(unix.CLOCK_BOOTTIME) - time.Duration(bootTime) }

// OwnThreadCPU is the CPU time of the calling thread. The caller locks its goroutine to that thread.
func OwnThreadCPU() time.Duration { return read(unix.CLOCK_THREAD_CPUTIME_ID) }

// ThreadCPU is the CPU time of a thread of this process, or 0 if it has ended.
func ThreadCPU(tid int) time.Duration { return read(cpuClock(tid) | perThread) }

// ProcessCPU is the CPU time of all threads of a process, or 0 if it has been reaped.
func ProcessCPU(pid int) time.Duration { return read(cpuClock(pid)) }

// The low bits of a CPU clock's ID, from the kernel's posix-timers_types.h.
const (
	schedulerTime = 2
	perThread     = 4
)

// cpuClock is clock_getcpuclockid.
func cpuClock(id int) int32 { return ^int32(id)<<3 | schedulerTime }

func read(id int32) time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(id, &now) // only the clock of a task that has gone can fail, and reads 0
	return time.Duration(now.Nano())
}

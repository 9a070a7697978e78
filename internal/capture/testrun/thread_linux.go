package testrun

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// Thread makes test runs and nothing else, so that sampling it samples them.
type Thread struct{ ID int }

// OnOwnThread runs a job on a thread that ends with it, since the thread may have left the host's network.
func OnOwnThread(job func(Thread) error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		done <- job(Thread{ID: unix.Gettid()})
	}()
	return <-done
}

// LeaveNetwork moves the thread to an empty network namespace, where a test run cannot send packets.
// Only the thread's own job may call it.
func (Thread) LeaveNetwork() error { return unix.Unshare(unix.CLONE_NEWNET) }

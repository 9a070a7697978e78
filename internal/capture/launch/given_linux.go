package launch

import (
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

// given is what this process started with and may change, and a workload should start with too.
// Go itself restores the limit on open files, and base/signals leaves an ignored hang-up alone.
// Go's runtime replaces the handling of SIGPIPE, SIGQUIT, SIGTERM and others before any code here can look.
var given = readSettings()

type settings struct {
	ignoresInterrupt bool
	lockedMemory     *unix.Rlimit // which is lifted to load BPF before Linux 5.11
}

func readSettings() settings {
	s := settings{ignoresInterrupt: signal.Ignored(os.Interrupt)}
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) == nil {
		s.lockedMemory = &limit
	}
	return s
}

func (s settings) restoreLimits(pid int) {
	if s.lockedMemory != nil {
		_ = unix.Prlimit(pid, unix.RLIMIT_MEMLOCK, s.lockedMemory, nil) // lowering fails only if the process is gone
	}
}

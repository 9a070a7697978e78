// Package runstats has the kernel count and time the runs of BPF programs, and polls those counts.
package runstats

import (
	"errors"
	"io"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"hotbee/internal/capture/host"
)

// ErrTooOld is the answer of a kernel that has only the sysctl, which hotbee leaves alone.
var ErrTooOld = errors.New("cannot count the runs of BPF programs: BPF_ENABLE_STATS came with Linux 5.8")

// Enable switches the statistics on until the result is closed or this process ends. They add
// some tens of nanoseconds to each run of each program.
func Enable() (io.Closer, error) {
	stats, err := ebpf.EnableStats(unix.BPF_STATS_RUN_TIME)
	if errors.Is(err, unix.EINVAL) {
		return nil, ErrTooOld
	}
	return stats, host.Explain(err, host.CountBPFRuns)
}

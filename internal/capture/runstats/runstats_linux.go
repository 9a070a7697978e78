// Package runstats has the kernel count and time the runs of every BPF program.
package runstats

import (
	"errors"
	"io"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"hotbee/internal/capture/host"
)

// Enable switches the statistics on until the result is closed or this process ends. They add
// some tens of nanoseconds to each run of each program. bpfinfo.Info reads them.
func Enable() (io.Closer, error) {
	stats, err := ebpf.EnableStats(unix.BPF_STATS_RUN_TIME)
	if errors.Is(err, unix.EINVAL) {
		return nil, errors.New("cannot count the runs of BPF programs: BPF_ENABLE_STATS came with Linux 5.8")
	}
	return stats, host.Explain(err, host.CountBPFRuns)
}

package procfs

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/host"
	"hotbee/internal/format/perfdata"
)

// HostHeader describes this machine, as a recording's header does.
func HostHeader() perfdata.Header {
	var name unix.Utsname
	_ = unix.Uname(&name) // it fails only for a bad pointer
	cpu := Fields("/proc/cpuinfo")
	header := perfdata.Header{
		Hostname:  unix.ByteSliceToString(name.Nodename[:]),
		OSRelease: unix.ByteSliceToString(name.Release[:]),
		Arch:      unix.ByteSliceToString(name.Machine[:]),
		CPUDesc:   cpu["model name"],
	}
	if cpu["vendor_id"] != "" {
		header.CPUID = strings.Join([]string{cpu["vendor_id"], cpu["cpu family"], cpu["model"], cpu["stepping"]}, ",")
	}
	memory := strings.TrimSuffix(Fields("/proc/meminfo")["MemTotal"], " kB")
	header.MemoryKB, _ = strconv.ParseUint(memory, 10, 64)
	if online, err := host.OnlineCPUs(); err == nil && len(online) > 0 {
		present := slices.Concat(online, host.OfflineCPUs(online))
		header.CPUs = uint32(slices.Max(present) + 1)
		header.CPUsOnline = uint32(len(online))
	}
	return header
}

// InPIDNamespace reports whether this process sees other pids than the host does.
func InPIDNamespace() bool {
	const initial = "pid:[4026531836]" // PROC_PID_INIT_INO
	namespace, err := os.Readlink("/proc/self/ns/pid")
	return err == nil && namespace != initial
}

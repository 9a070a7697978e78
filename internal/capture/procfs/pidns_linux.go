package procfs

import "golang.org/x/sys/unix"

// NestedPidNamespace names this process's PID namespace as bpf_get_ns_current_pid_tgid takes it.
// nested is false in the initial one, where BPF's numbers for tasks are the user's too.
func NestedPidNamespace() (device, inode uint64, nested bool) {
	const initial = 0xeffffffc // PROC_PID_INIT_INO
	var stat unix.Stat_t
	if err := unix.Stat("/proc/self/ns/pid", &stat); err != nil || stat.Ino == initial {
		return 0, 0, false
	}
	// The helper takes the device as the kernel encodes it inside.
	device = uint64(unix.Major(stat.Dev))<<20 | uint64(unix.Minor(stat.Dev))
	return device, stat.Ino, true
}

package procfs

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

// ProcessesOf lists the processes whose folders in /proc belong to a user, which is how perf's -u finds them.
func ProcessesOf(uid uint32) ([]int, error) {
	pids, err := Processes()
	return slices.DeleteFunc(pids, func(pid int) bool {
		var folder unix.Stat_t
		return unix.Stat(fmt.Sprintf("/proc/%d", pid), &folder) != nil || folder.Uid != uid
	}), err
}

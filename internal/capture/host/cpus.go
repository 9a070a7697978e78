// Package host reads what the running system is and what it allows, and words
// the kernel's refusals so that a user can act on them.
package host

import (
	"fmt"
	"os"
	"slices"

	"hotbee/internal/base/cpulist"
)

// OnlineCPUs lists the CPUs that can run tasks now. Their numbers may have gaps.
func OnlineCPUs() ([]int, error) { return readCPUList("online") }

// OfflineCPUs lists the CPUs that are plugged in but not among online, and so could join them.
func OfflineCPUs(online []int) []int {
	present, _ := readCPUList("present")
	return slices.DeleteFunc(present, func(cpu int) bool { return slices.Contains(online, cpu) })
}

// PossibleCPUs lists the CPUs that could ever come online. Per-CPU maps have a slot for each.
func PossibleCPUs() ([]int, error) { return readCPUList("possible") }

func readCPUList(name string) ([]int, error) {
	list, err := os.ReadFile("/sys/devices/system/cpu/" + name)
	if err != nil {
		return nil, fmt.Errorf("cannot list the %s CPUs (is /sys mounted?): %w", name, err)
	}
	return cpulist.Parse(string(list))
}

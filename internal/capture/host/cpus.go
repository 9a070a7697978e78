// Package host reads what the running system is and what it allows, and words
// the kernel's refusals so that a user can act on them.
package host

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// maxCPU is far above any kernel's NR_CPUS, and keeps "0-4000000000" from filling memory.
const maxCPU = 1 << 16

// ParseCPUList reads a list such as "0-3,8" into sorted, distinct numbers. An empty list is valid.
func ParseCPUList(list string) ([]int, error) {
	list = strings.TrimSpace(list)
	if list == "" {
		return nil, nil
	}
	var cpus []int
	for part := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 32)
		last, lastErr := strconv.ParseUint(to, 10, 32)
		if firstErr != nil || lastErr != nil || first > last || last >= maxCPU {
			return nil, fmt.Errorf("bad CPU list %q: %q is neither a CPU nor a range such as 0-3", list, part)
		}
		for cpu := first; cpu <= last; cpu++ {
			cpus = append(cpus, int(cpu))
		}
	}
	slices.Sort(cpus)
	return slices.Compact(cpus), nil
}

// FormatCPUList writes sorted CPUs as the kernel does: "0-3,8".
func FormatCPUList(cpus []int) string {
	var parts []string
	for len(cpus) > 0 {
		n := 1
		for n < len(cpus) && cpus[n] == cpus[0]+n {
			n++
		}
		part := strconv.Itoa(cpus[0])
		if n > 1 {
			part += "-" + strconv.Itoa(cpus[n-1])
		}
		parts, cpus = append(parts, part), cpus[n:]
	}
	return strings.Join(parts, ",")
}

// OnlineCPUs lists the CPUs that can run tasks now. Their numbers may have gaps.
func OnlineCPUs() ([]int, error) { return readCPUList("online") }

// PossibleCPUs lists the CPUs that could ever come online. Per-CPU maps have a slot for each.
func PossibleCPUs() ([]int, error) { return readCPUList("possible") }

func readCPUList(name string) ([]int, error) {
	list, err := os.ReadFile("/sys/devices/system/cpu/" + name)
	if err != nil {
		return nil, fmt.Errorf("cannot list the %s CPUs (is /sys mounted?): %w", name, err)
	}
	return ParseCPUList(string(list))
}

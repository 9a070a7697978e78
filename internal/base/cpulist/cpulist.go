// Package cpulist reads and writes lists of numbers in the notation that the kernel has for CPUs: "0-3,8".
package cpulist

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxCPU is far above any kernel's NR_CPUS, and keeps "0-4000000000" from filling memory.
const maxCPU = 1 << 16

// Parse reads a list such as "0-3,8" into sorted, distinct numbers. An empty list is valid.
func Parse(list string) ([]int, error) {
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

// Format writes sorted CPUs as the kernel does: "0-3,8".
func Format(cpus []int) string {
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
		parts = append(parts, part)
		cpus = cpus[n:]
	}
	return strings.Join(parts, ",")
}

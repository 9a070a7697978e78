package procfs

import (
	"fmt"
	"os"
)

// CountThreads is the number of threads on the whole host, or 0 if that is hidden.
func CountThreads() int {
	text, _ := os.ReadFile("/proc/loadavg")
	var load float64
	var running, all int
	_, _ = fmt.Sscanf(string(text), "%f %f %f %d/%d", &load, &load, &load, &running, &all)
	return all
}

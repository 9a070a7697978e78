package hugepages

import (
	"os"
	"regexp"
	"strconv"
	"testing"

	"hotbee/internal/testkit"
)

func TestPreferAdvisesMemoryWithoutTouchingIt(t *testing.T) {
	if _, err := os.Stat("/sys/kernel/mm/transparent_hugepage"); err != nil {
		t.Skip("this kernel has no transparent huge pages")
	}
	const kilobytes = 256 << 10
	Prefer(kilobytes << 10)
	mapping := regexp.MustCompile(`(?ms)^Size: +(\d+) kB.*?^Rss: +(\d+) kB.*?^VmFlags:([^\n]*)`)
	isAdvised := regexp.MustCompile(`\bhg\b`)
	var advised, resident int
	for _, fields := range mapping.FindAllStringSubmatch(string(testkit.ReadFile(t, "/proc/self/smaps")), -1) {
		if isAdvised.MatchString(fields[3]) {
			size, _ := strconv.Atoi(fields[1])
			used, _ := strconv.Atoi(fields[2])
			advised += size
			resident += used
		}
	}
	if advised < kilobytes || resident > kilobytes/4 {
		t.Errorf("%d kB are advised, and %d kB of those are resident", advised, resident)
	}
}

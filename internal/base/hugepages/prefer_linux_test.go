package hugepages

import (
	"os"
	"regexp"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"hotbee/internal/testkit"
)

func TestPreferAdvisesMemoryWithoutTouchingIt(t *testing.T) {
	if _, err := os.Stat("/sys/kernel/mm/transparent_hugepage"); err != nil {
		t.Skip("this kernel has no transparent huge pages")
	}
	const kilobytes = 256 << 10
	limited := regexp.MustCompile(`(?m)^Max (address space|data size) +\d`)
	if limited.Match(testkit.ReadFile(t, "/proc/self/limits")) {
		t.Skip("this process has a limit on its addresses")
	}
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
	if advised < kilobytes-os.Getpagesize()>>10 || resident > kilobytes/4 {
		t.Errorf("%d kB are advised, and %d kB of those are resident", advised, resident)
	}
}

func TestNothingIsReservedUnderALimit(t *testing.T) {
	var before unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_AS, &before); err != nil {
		t.Fatal(err)
	}
	if err := unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: min(1<<46, before.Max), Max: before.Max}); err != nil {
		t.Fatal(err)
	}
	spares := canSpare(1 << 20)
	if err := unix.Setrlimit(unix.RLIMIT_AS, &before); err != nil || spares {
		t.Errorf("it would reserve addresses: %v; restoring the limit: %v", spares, err)
	}
}

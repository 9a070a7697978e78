package clock

import (
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Source is a clock that events can be on, by the kernel's number.
type Source int32

// Monotonic is the clock that Now reads.
const Monotonic Source = ID

var sources = map[string]Source{
	"monotonic":     Monotonic,
	"mono":          Monotonic,
	"monotonic_raw": unix.CLOCK_MONOTONIC_RAW,
	"raw":           unix.CLOCK_MONOTONIC_RAW,
	"realtime":      unix.CLOCK_REALTIME,
	"real":          unix.CLOCK_REALTIME,
	"boottime":      unix.CLOCK_BOOTTIME,
	"boot":          unix.CLOCK_BOOTTIME,
	"tai":           unix.CLOCK_TAI,
}

// Named finds a clock by any of perf's spellings: mono, CLOCK_MONOTONIC or 1.
func Named(spelling string) (Source, error) {
	wanted := strings.TrimPrefix(strings.ToLower(spelling), "clock_")
	for name, source := range sources {
		if wanted == name || spelling == strconv.Itoa(int(source)) {
			return source, nil
		}
	}
	return 0, fmt.Errorf("the clocks are monotonic, monotonic_raw, realtime, boottime and tai, not %q", spelling)
}

// Now is the present moment on this clock.
func (s Source) Now() uint64 { return uint64(read(int32(s))) }

// IsSafeInNMI reports whether perf_event_set_clock accepts the clock for every PMU.
func (s Source) IsSafeInNMI() bool { return s == Monotonic || s == unix.CLOCK_MONOTONIC_RAW }

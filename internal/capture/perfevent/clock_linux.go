package perfevent

import (
	"runtime"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/clock"
	"hotbee/internal/format/perfdata"
)

// UseClock puts an event's times on a clock that this process can read too.
func UseClock(attr *perfdata.Attr, source clock.Source) {
	attr.Flags |= perfdata.FlagUseClockID
	attr.ClockID = int32(source)
}

// hasChosenClock reports whether an event is on another clock than the usual one, and so on one that the user chose.
func hasChosenClock(attr *perfdata.Attr) bool {
	return attr.Has(perfdata.FlagUseClockID) && clock.Source(attr.ClockID) != clock.Monotonic
}

// OwnClockOffset is what turns clock.Now into perf's own clock, or 0 if that cannot be told.
// No system call reads that clock, so this has the kernel stamp a record: that of the ring's own mapping.
func OwnClockOffset() uint64 {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	attr := perfdata.Attr{
		Type:       perfdata.PMUSoftware,
		Config:     perfdata.SoftwareDummy,
		SampleType: perfdata.SampleTime,
		Flags:      perfdata.FlagMmap | perfdata.FlagMmapData | perfdata.FlagSampleIDAll | perfdata.FlagExcludeKernel,
	}
	fd, err := Open(&attr, ownThread, Any, Any)
	if err != nil {
		return 0
	}
	defer unix.Close(fd)
	ring, err := MapRing(fd, 1)
	if err != nil {
		return 0
	}
	defer ring.Close()
	now := clock.Now()
	decoder := perfdata.NewDecoder([]perfdata.Event{{Attr: attr}})
	for _, record := range perfdata.Records(ring.Drain(nil)) {
		if origin, err := decoder.Origin(record); err == nil {
			return origin.Time - now
		}
	}
	return 0
}

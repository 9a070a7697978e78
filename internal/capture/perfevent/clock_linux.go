package perfevent

import (
	"runtime"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/clock"
	"hotbee/internal/format/perfdata"
)

// UseMonotonicClock puts an event's times on the clock that clock.Now reads.
func UseMonotonicClock(attr *perfdata.Attr) {
	attr.Flags |= perfdata.FlagUseClockID
	attr.ClockID = clock.ID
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

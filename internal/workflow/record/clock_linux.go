package record

import (
	"runtime"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/clock"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/format/perfdata"
)

// now is the time on the events' clock.
func (s *Session) now() uint64 { return clock.Now() + s.clockOffset }

// perfClockOffset is what turns CLOCK_MONOTONIC into perf's own clock, or 0 if that cannot be told.
// No system call reads that clock, so this has the kernel stamp a record: that of the ring's own mapping.
func perfClockOffset() uint64 {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	attr := perfdata.Attr{
		Type: perfdata.PMUSoftware, Config: perfdata.SoftwareDummy, SampleType: perfdata.SampleTime,
		Flags: perfdata.FlagMmap | perfdata.FlagMmapData | perfdata.FlagSampleIDAll | perfdata.FlagExcludeKernel,
	}
	fd, err := perfevent.Open(&attr, 0, perfevent.Any, perfevent.Any)
	if err != nil {
		return 0
	}
	defer unix.Close(fd)
	ring, err := perfevent.MapRing(fd, 1)
	if err != nil {
		return 0
	}
	defer ring.Close()
	now, decoder := clock.Now(), perfdata.NewDecoder([]perfdata.Event{{Attr: attr}})
	for _, record := range perfdata.Records(ring.Drain(nil)) {
		if origin, err := decoder.Origin(record); err == nil {
			return origin.Time - now
		}
	}
	return 0
}

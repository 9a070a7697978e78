package record

import (
	"os"
	"slices"

	"hotbee/internal/capture/host"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/capture/watcher"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
)

// largeRingBytes is the default size of a ring for dense samples, where that much memory may be locked.
const largeRingBytes = 4 << 20

// sizeRings shares the memory that may be locked among all rings, before any is mapped.
func (s *Session) sizeRings() *perfevent.Rings {
	rings := s.wantedRings()
	limits, isLimited := s.host.LockLimits()
	if !isLimited {
		return rings
	}
	count, trackerCount := s.countRings()
	if !s.events.tracksApart() {
		trackerCount = 0
	}
	budget := limits.Beside(s.watcherPages()) - s.loads.LockedPages() - trackerCount*s.tracer.lockedPages()
	if rings.MayShrink {
		rings.Fit(count, trackerCount, perfevent.SmallestRingPages(), budget) // if not, mapping says why
		return rings
	}
	// A size that was asked for gives way only if the samples alone would fit.
	asked := rings.Pages
	if count*(asked+1) <= budget && !rings.Fit(count, trackerCount, asked, budget) {
		rings = s.wantedRings()
		rings.Fit(count, trackerCount, max(1, asked/2), budget)
		s.notify(profile.Notice{Kind: profile.RingsShrunk, Count: uint64(rings.Pages)})
	}
	return rings
}

func (s *Session) wantedRings() *perfevent.Rings {
	usual := perfevent.DefaultRingBytes / os.Getpagesize()
	rings := &perfevent.Rings{Pages: s.options.RingPages}
	if rings.Pages == 0 {
		rings.Pages, rings.MayShrink = usual, true
		if slices.ContainsFunc(s.plan.Events, (*Event).isDense) && s.host.Has(host.CapIPCLock) {
			rings.Pages = largeRingBytes / os.Getpagesize()
		}
	}
	rings.ApartPages = max(rings.Pages/4, min(rings.Pages, usual))
	return rings
}

// isDense reports whether an event's samples are large, or come at every occurrence.
func (e *Event) isDense() bool {
	samplesEach := !e.Attr.IsDummy() && !e.Attr.Has(perfdata.FlagFreq) && e.Attr.SamplePeriod == 1
	return !e.External && (samplesEach || e.Attr.StackUser > 0)
}

// countRings gives the most rings that the samples and the tracker can need.
func (s *Session) countRings() (samples, tracker int) {
	p := s.plan
	online, _ := s.host.OnlineCPUs() // the plan has read them before
	cpus := len(online)
	if !p.SystemWide {
		cpus += len(s.host.OfflineCPUs(online))
	}
	if p.SystemWide || !p.Options.Target.PerThread {
		if chosen := p.Options.Target.CPUs; len(chosen) > 0 {
			return min(cpus, len(chosen)), cpus
		}
		return cpus, cpus
	}
	samples = len(p.Tids)
	isSoftware := func(e *Event) bool { return perfevent.IsSoftware(&e.Attr) }
	if slices.ContainsFunc(p.Events, isSoftware) && len(p.Events) > 1 && !s.host.KernelAtLeast(6, 2) {
		samples *= 2 // they may not share a ring with the others
	}
	if slices.ContainsFunc(p.Events, func(e *Event) bool { return e.EveryTask }) {
		samples += cpus
	}
	return samples, len(p.Tids)
}

func (s *Session) watcherPages() int {
	if !s.loads.Active() || !s.options.catchesPrograms() || !s.host.Has(host.CapSysAdmin) {
		return 0
	}
	online, _ := s.host.OnlineCPUs()
	return watcher.LockedPages(len(online))
}

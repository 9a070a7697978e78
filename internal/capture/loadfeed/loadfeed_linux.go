// Package loadfeed reports the code that any process loads into the kernel or unloads. It has rings of
// its own, so that a flood of samples cannot push these records out.
package loadfeed

import (
	"fmt"
	"os"
	"slices"

	"hotbee/internal/capture/clock"
	"hotbee/internal/capture/event"
	"hotbee/internal/capture/host"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/perfdata"
)

// Flags ask any event for the records that a Feed gives.
const Flags = perfdata.FlagKsymbol | perfdata.FlagBPFEvent

// Options describe a Feed.
type Options struct {
	Opener *perfevent.Opener
	Host   *host.State
	Clock  clock.Source
	// PerfClock puts its times on perf's own clock, in place of Clock.
	PerfClock bool
	// SkipPrograms leaves only the code that is no program, such as trampolines.
	SkipPrograms bool
	// Sparing shares a few megabytes among all CPUs, for a reader that can mend a loss.
	Sparing bool
	// Prompt wakes a poller at each record, and not only when a ring is half full.
	Prompt bool
}

// Feed is an event on each CPU. Its zero value has none, and reports nothing.
type Feed struct {
	// Rings fill as code comes and goes.
	Rings perfevent.Rings

	event        event.Event
	handle       perfevent.Handle
	set          perfevent.Set
	decoder      *perfdata.Decoder
	witnesses    map[int]*witness // by CPU
	skipPrograms bool
	raw          []byte

	announcedLost uint64 // by LOST records
	reportedLost  uint64 // to the caller
}

// witness tells whether a CPU's events still run: their time stands still once it has been offline.
type witness struct {
	perfevent.Descriptor
	enabled uint64
}

// Open needs the privilege to watch whole CPUs.
func Open(options Options) (*Feed, error) {
	cpus, err := options.Host.OnlineCPUs()
	if err != nil {
		return nil, err
	}
	attr := perfdata.Attr{
		Type:       perfdata.PMUSoftware,
		Config:     perfdata.SoftwareDummy,
		ReadFormat: perfdata.ReadTimeEnabled | perfdata.ReadLost,
		SampleType: perfdata.SampleTID | perfdata.SampleTime | perfdata.SampleCPU,
		Flags:      perfdata.FlagSampleIDAll | perfdata.FlagExcludeKernel | Flags,
	}
	if options.Prompt {
		attr.Flags |= perfdata.FlagWatermark
		attr.Wakeup = 1
	}
	if !options.PerfClock {
		perfevent.UseClock(&attr, options.Clock)
	}
	f := &Feed{
		Rings:        perfevent.Rings{Pages: ringPages(options, len(cpus)), MayShrink: true},
		event:        event.Event{Name: "BPF loads", Attr: attr},
		decoder:      perfdata.NewDecoder([]perfdata.Event{{Attr: attr}}),
		witnesses:    map[int]*witness{},
		skipPrograms: options.SkipPrograms,
	}
	f.set = perfevent.Set{Opener: options.Opener, Rings: &f.Rings}
	f.handle = perfevent.Handle{Event: &f.event, Prepare: f.addWitness}
	if err := f.set.Open(&f.handle, perfevent.Scope{Tids: []int{perfevent.Any}, CPUs: cpus}); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func ringPages(options Options, cpus int) int {
	const sparingBytes, leastBytes = 2 << 20, 32 << 10
	bytes := perfevent.DefaultRingBytes
	for options.Sparing && bytes > leastBytes && bytes*cpus > sparingBytes {
		bytes /= 2
	}
	pages := max(bytes/os.Getpagesize(), 1)
	if options.Host.Has(host.CapIPCLock) {
		return pages
	}
	return min(pages, perfevent.SmallestRingPages()) // the rest of the user's allowance is for the samples
}

func (f *Feed) addWitness(d perfevent.Descriptor) error {
	f.witnesses[d.CPU] = &witness{Descriptor: d}
	return nil
}

// Active is false for the zero Feed, and before Linux 5.1.
func (f *Feed) Active() bool { return f.event.Attr.Has(perfdata.FlagBPFEvent) }

// LockedPages is the memory that the rings take.
func (f *Feed) LockedPages() int { return len(f.witnesses) * (1 + f.Rings.Pages) }

// Enable starts the feed.
func (f *Feed) Enable() error {
	// A CPU that is added later starts at once: enabling a dead event would restart its time.
	f.event.Attr.Flags &^= perfdata.FlagDisabled
	for _, d := range f.handle.Descriptors {
		if err := perfevent.Enable(d.FD); err != nil {
			return fmt.Errorf("cannot watch for BPF programs: %w", err)
		}
	}
	return nil
}

// UncoveredCPUs are online, and have no event that ran since the last call.
func (f *Feed) UncoveredCPUs() []int {
	if len(f.witnesses) == 0 {
		return nil
	}
	online, _ := host.OnlineCPUs()
	return slices.DeleteFunc(online, f.hasRunOn)
}

func (f *Feed) hasRunOn(cpu int) bool {
	w := f.witnesses[cpu]
	if w == nil {
		return false
	}
	reading, err := f.handle.Read(w.Descriptor)
	if err != nil || reading.Enabled <= w.enabled {
		return false
	}
	w.enabled = reading.Enabled
	return true
}

// AddCPU covers a CPU that has come online.
func (f *Feed) AddCPU(cpu int) error {
	_, err := f.set.OpenAt(&f.handle, perfevent.Place{Tid: perfevent.Any, CPU: cpu})
	return err
}

// Drain appends the waiting records in the layout of attr, and counts those that were lost.
func (f *Feed) Drain(dst []byte, attr *perfdata.Attr) (records []byte, lost uint64) {
	f.raw = f.raw[:0]
	for ring := range f.Rings.All {
		f.raw = ring.Drain(f.raw)
	}
	for _, record := range perfdata.Records(f.raw) {
		switch record.Type {
		case perfdata.RecordKsymbol:
			symbol, err := f.decoder.Ksymbol(record)
			_, _, isProgram := bpfprog.SplitSymbol(symbol.Name)
			if err == nil && (!isProgram || !f.skipPrograms) {
				dst = symbol.Append(dst, attr)
			}
		case perfdata.RecordBPFEvent:
			if change, err := f.decoder.BPFEvent(record); err == nil && !f.skipPrograms {
				dst = change.Append(dst, attr)
			}
		case perfdata.RecordLost:
			if loss, err := f.decoder.Lost(record); err == nil {
				f.announcedLost += loss.Count
			}
		default:
		}
	}
	return dst, f.newlyLost(f.announcedLost)
}

// UnannouncedLost counts the losses that no LOST record has followed yet.
func (f *Feed) UnannouncedLost() uint64 { return f.newlyLost(f.set.Lost()) }

func (f *Feed) newlyLost(total uint64) uint64 {
	more := max(total, f.reportedLost) - f.reportedLost
	f.reportedLost += more
	return more
}

// Close releases the events.
func (f *Feed) Close() { f.set.Close() }

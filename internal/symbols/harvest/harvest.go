// Package harvest finds, while a recording is being made, the symbols that its samples
// need, so that the recording can carry them and be read without any binary.
package harvest

import (
	"slices"
	"time"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/symbols/buildcache"
	"hotbee/internal/symbols/timeline"
)

// KernelLookup names an address in the running kernel or one of its modules.
type KernelLookup func(addr uint64) (annex.Symbol, bool)

// Harvester watches the records that go into one recording. One goroutine uses it at a time.
type Harvester struct {
	// Cache, if not nil, is offered the binaries that readers will need.
	Cache *buildcache.Filler

	decoder *perfdata.Decoder
	lookup  KernelLookup
	finder  *binaries.Finder
	tasks   *timeline.Timeline
	sample  perfdata.Sample
	records uint64

	// kernelSeen is true for the addresses of samples, and false for those that only need a name.
	kernelSeen    map[uint64]bool
	kernelPending []uint64
	kernelKept    map[annex.Symbol]struct{}
	readCode      CodeReader // may be nil
	codePending   []uint64
	codeKept      map[annex.Symbol]bool

	// An address waits for one more flush, since the record that maps it may still be in another CPU's ring.
	fresh, ripe batch
	latest      timeline.Moment
	files       map[fileKey]*file
	buildIDs    map[string][]byte
	open        int
	flushes     int

	versions map[versionKey]*version
	now      func() timeline.Moment
	started  time.Time
	// restarted is the latest moment of the recording's earlier files.
	restarted timeline.Moment
}

// batch is what was seen between two flushes.
type batch struct {
	// addrs has the first and last time of each address, either of which may find another mapping there.
	addrs  map[userAddr][2]timeline.Moment
	exited []int32
	until  timeline.Moment
}

type userAddr struct {
	addr uint64
	pid  int64
}

// New returns a harvester for records of the decoder's events. now reads their clock.
func New(decoder *perfdata.Decoder, kernel KernelLookup, now func() timeline.Moment) *Harvester {
	finder := binaries.NewFinder(binaries.Options{Live: true})
	h := &Harvester{decoder: decoder, lookup: kernel, finder: finder, tasks: timeline.New()}
	h.files, h.fresh.addrs = map[fileKey]*file{}, map[userAddr][2]timeline.Moment{}
	h.versions = map[versionKey]*version{}
	h.now, h.started = now, time.Now()
	h.Restart()
	return h
}

// Restart begins a new file of the same recording, which needs its own copy of each symbol. Flush with final first.
func (h *Harvester) Restart() {
	h.kernelSeen, h.kernelKept = map[uint64]bool{}, map[annex.Symbol]struct{}{}
	h.codeKept = map[annex.Symbol]bool{}
	h.buildIDs = map[string][]byte{}
	h.restarted = h.latest
	for _, f := range h.files {
		f.kept, f.announced = nil, false
	}
}

// Observe takes note of a record. It does not keep the record's memory, and passes over malformed ones.
func (h *Harvester) Observe(record perfdata.Record) {
	h.records++
	switch record.Type {
	case perfdata.RecordSample:
		if h.decoder.Sample(record, &h.sample) == nil {
			h.observeSample(&h.sample)
		}
	case perfdata.RecordMmap, perfdata.RecordMmap2:
		if m, err := h.decoder.Mmap(record); err == nil && m.Misc.Mode() != perfdata.ModeKernel {
			h.tasks.AddMmap(&m, h.records)
			h.latest = max(h.latest, m.Origin.Time)
			if m.Origin.Time != 0 {
				h.hold(&m)
			}
		}
	case perfdata.RecordComm:
		if comm, err := h.decoder.Comm(record); err == nil && comm.Exec {
			h.tasks.AddComm(&comm, h.records)
		}
	case perfdata.RecordFork, perfdata.RecordExit:
		task, err := h.decoder.Task(record)
		if err != nil || task.Pid != task.Tid {
			return
		}
		h.latest = max(h.latest, task.Origin.Time)
		if task.Exit {
			h.fresh.exited = append(h.fresh.exited, task.Pid)
		} else {
			h.tasks.AddFork(&task, h.records)
		}
	}
}

func (h *Harvester) observeSample(s *perfdata.Sample) {
	h.latest = max(h.latest, s.Time)
	h.observeAddr(s, s.Misc.Mode() == perfdata.ModeKernel, s.IP)
	inKernel, caller := false, false
	for _, addr := range s.Callchain {
		if addr >= perfdata.ContextMax {
			inKernel, caller = addr == perfdata.ContextKernel, false
			continue
		}
		if caller {
			h.observeAddr(s, inKernel, addr-1)
		}
		// In the kernel, a caller may also be an interrupted instruction.
		if (!caller || inKernel) && addr != s.IP {
			h.observeAddr(s, inKernel, addr)
		}
		caller = true
	}
}

func (h *Harvester) observeAddr(s *perfdata.Sample, inKernel bool, addr uint64) {
	if inKernel {
		h.observeKernel(addr)
		return
	}
	key := userAddr{addr, int64(s.Pid)}
	noteTime(h.fresh.addrs, key, s.Time)
}

// noteTime widens the first and last time of a key.
func noteTime[Key comparable](all map[Key][2]timeline.Moment, key Key, at timeline.Moment) {
	times, known := all[key]
	if !known {
		times[0] = at
	}
	all[key] = [2]timeline.Moment{min(times[0], at), max(times[1], at)}
}

// KeepKernel asks for the symbols at kernel addresses, such as those that a program calls.
func (h *Harvester) KeepKernel(addrs ...uint64) {
	for _, addr := range addrs {
		if _, seen := h.kernelSeen[addr]; !seen {
			h.kernelSeen[addr] = false
			h.kernelPending = append(h.kernelPending, addr)
		}
	}
}

// ForgetKernel has kernel addresses looked up again, as they must be after a module came or went.
func (h *Harvester) ForgetKernel() { clear(h.kernelSeen) }

// maxKernelSeen keeps memory flat while JIT code appears at ever new addresses.
const maxKernelSeen = 1 << 17

// Flush returns the symbols that have not been returned before. Call it after draining all rings,
// a few times a second; those of user code come one flush late, unless the flush is final.
func (h *Harvester) Flush(final bool) []*annex.Symbols {
	kernel := &annex.Symbols{Path: annex.KernelPath, Code: h.collectCode()}
	for _, addr := range h.kernelPending {
		symbol, found := h.lookup(addr)
		if _, kept := h.kernelKept[symbol]; found && !kept {
			h.kernelKept[symbol] = struct{}{}
			kernel.Symbols = append(kernel.Symbols, symbol)
		}
	}
	h.kernelPending = h.kernelPending[:0]
	if len(h.kernelSeen) > maxKernelSeen {
		h.ForgetKernel()
	}

	h.flushes++
	h.fresh.until = h.latest + 1
	h.ripen()
	if final {
		h.ripen()
	}
	all := h.collect(final)
	if len(kernel.Symbols)+len(kernel.Code) > 0 {
		all = append(all, kernel)
	}
	return all
}

// ripen resolves the batch that has waited, and lets the fresh one wait.
func (h *Harvester) ripen() {
	h.tasks.Settle(true, h.ripe.until)
	sampled := map[*timeline.Space]struct{}{}
	for key, times := range h.ripe.addrs {
		for _, at := range slices.Compact(times[:]) {
			space := h.tasks.TaskAt(int32(key.pid), int32(key.pid), at).Space
			sampled[space] = struct{}{}
			mapping, _ := space.At(key.addr, at)
			if mapping != nil && !mapping.File.JIT {
				h.keep(mapping.File, key.addr+mapping.Bias)
			}
			if mapping != nil && mapping.MayBeGenerated {
				h.keepGenerated(space, key.addr, at)
			}
		}
	}
	if h.Cache != nil && perfdata.CopiesStacks(h.decoder.Events) {
		for space := range sampled {
			h.offerAll(space)
		}
	}
	for _, pid := range h.ripe.exited {
		h.tasks.Forget(pid)
	}
	h.ripe, h.fresh = h.fresh, batch{addrs: map[userAddr][2]timeline.Moment{}, until: h.fresh.until}
}

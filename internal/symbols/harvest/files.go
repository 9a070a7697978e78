package harvest

import (
	"cmp"
	"slices"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/symbols/timeline"
)

type fileKey struct {
	path, buildID string
	inode         timeline.Inode
}

// file is a user binary, or a JIT compiler's code.
type file struct {
	ref      binaries.Ref
	jit      bool
	binary   *binaries.Binary      // nil while closed
	perfMap  *binaries.PerfMapFile // nil until it is found
	lastUsed int                   // the number of the flush
	// failedIn is the process through which the binary could not be found, at flush failedAt.
	// A later one may be luckier, since a container's files are reached only through a live process.
	failed   bool
	failedIn int32
	failedAt int

	kept      map[uint64]struct{} // the starts of the symbols that were returned
	found     []annex.Symbol
	wanted    bool
	announced bool
	jitAddrs  map[uint64]struct{}
}

const (
	// A binary stays open for this many flushes after its last use, so that its symbols take memory only while it runs.
	idleFlushes = 40
	// maxHeld bounds the binaries that are opened before any sample needs them.
	maxHeld = 128
)

func (h *Harvester) file(path string, buildID []byte, inode timeline.Inode, pid int32, addr uint64) *file {
	key := fileKey{path, string(buildID), inode}
	f := h.files[key]
	if f == nil {
		f = &file{ref: binaries.Ref{Path: path, BuildID: buildID}}
		h.files[key] = f
	}
	f.ref.Pid = pid
	f.ref.Addr = addr
	f.lastUsed = h.flushes
	return f
}

// hold opens a binary as soon as it is mapped, since a test may delete it before its samples are resolved.
func (h *Harvester) hold(m *perfdata.Mmap) {
	if m.Misc&perfdata.MiscMmapData == 0 && !binaries.IsAnonymous(m.Path) && h.open < maxHeld {
		h.openBinary(h.file(m.Path, m.BuildID, timeline.InodeOf(m), m.Pid, m.Start))
	}
}

func (h *Harvester) openBinary(f *file) bool {
	if f.binary == nil && (!f.failed || f.failedIn != f.ref.Pid && f.failedAt != h.flushes) {
		binary, err := h.finder.Open(f.ref)
		f.failed = err != nil
		f.failedIn = f.ref.Pid
		f.failedAt = h.flushes
		if !f.failed {
			f.binary = binary
			h.open++
		}
	}
	return f.binary != nil
}

func (h *Harvester) keep(mapped *timeline.File, offset uint64) {
	f := h.file(mapped.Path, mapped.BuildID, mapped.Inode, mapped.Pid, mapped.Addr)
	f.jit = mapped.JIT
	if f.jit {
		if f.jitAddrs == nil {
			f.jitAddrs = map[uint64]struct{}{}
		}
		f.jitAddrs[offset] = struct{}{}
	} else if h.openBinary(f) {
		symbol, found := f.binary.Symbol(offset)
		if !found {
			// Readers look there too, since a signal handler returns to the very start of a trampoline.
			symbol, found = f.binary.Symbol(offset + 1)
		}
		f.add(symbol, found)
	}
}

func (f *file) add(symbol annex.Symbol, found bool) {
	f.wanted = true
	if _, kept := f.kept[symbol.Start]; found && !kept {
		if f.kept == nil {
			f.kept = map[uint64]struct{}{}
		}
		f.kept[symbol.Start] = struct{}{}
		f.found = append(f.found, symbol)
	}
}

// collect returns what was found since the last time, and closes idle binaries.
func (h *Harvester) collect(final bool) []*annex.Symbols {
	var all []*annex.Symbols
	for key, f := range h.files {
		idle := h.flushes-f.lastUsed > idleFlushes
		if f.jit && f.perfMap == nil {
			// Held open, a container's map outlives the container. Many programs write none.
			f.perfMap, _ = h.finder.OpenPerfMap(f.ref.Pid)
		}
		if f.perfMap != nil && (final || idle) {
			f.readPerfMap()
		}
		// An empty annex tells readers that the binary had nothing more to give.
		if len(f.found) > 0 || f.wanted && !f.announced {
			all = append(all, &annex.Symbols{
				Path: f.ref.Path, BuildID: f.ref.BuildID, Symbols: f.found,
				Inode: key.inode.Number, Generation: key.inode.Generation,
			})
			f.found, f.announced = nil, true
			h.noteBuildID(f)
		}
		f.wanted = false
		if idle {
			h.closeBinary(f)
			delete(h.files, key)
		}
	}
	slices.SortFunc(all, func(a, b *annex.Symbols) int { return cmp.Compare(a.Path, b.Path) })
	return all
}

// readPerfMap comes late, because a JIT compiler writes its map as it goes.
func (f *file) readPerfMap() {
	if len(f.jitAddrs) == 0 {
		return
	}
	if symbols, err := f.perfMap.Read(); err == nil {
		for addr := range f.jitAddrs {
			f.add(symbols.Symbol(addr))
		}
	}
	f.jitAddrs = nil
}

func (h *Harvester) noteBuildID(f *file) {
	if f.binary != nil && len(f.binary.BuildID()) > 0 {
		h.buildIDs[f.ref.Path] = f.binary.BuildID()
	}
}

// BuildIDs lists the user binaries that have samples, for the header. Call it after the final flush.
func (h *Harvester) BuildIDs() []perfdata.BuildID {
	var ids []perfdata.BuildID
	for path, id := range h.buildIDs {
		ids = append(ids, perfdata.BuildID{Mode: perfdata.ModeUser, Path: path, ID: id})
	}
	slices.SortFunc(ids, func(a, b perfdata.BuildID) int { return cmp.Compare(a.Path, b.Path) })
	return ids
}

func (h *Harvester) closeBinary(f *file) {
	// Nothing was written, so closing cannot lose anything.
	if f.perfMap != nil {
		_ = f.perfMap.Close()
		f.perfMap = nil
	}
	if f.binary != nil {
		_ = f.binary.Close()
		f.binary = nil
		h.open--
	}
}

// Close releases the binaries.
func (h *Harvester) Close() {
	for _, f := range h.files {
		h.closeBinary(f)
	}
}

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
	key      fileKey
	ref      binaries.Ref
	binary   *binaries.Binary // nil while closed
	jit      *generated       // nil for a binary
	lastUsed int              // the number of the flush
	// failedIn is the process through which the binary could not be found, at flush failedAt.
	// A later one may be luckier, since a container's files are reached only through a live process.
	failed   bool
	failedIn int32
	failedAt int

	// contents are set for a binary without a build ID, and loaded says that its symbols are of those.
	contents
	loaded bool
	// superseded says that the file has other contents by now, so that opening it is of no use.
	superseded bool

	kept      map[annex.Symbol]struct{} // those that were returned
	found     []annex.Symbol
	wanted    bool
	announced bool
}

const (
	// A binary stays open for this many flushes after its last use, so that its symbols take memory only while it runs.
	idleFlushes = 40
	// maxHeld bounds the binaries that are opened before any sample needs them.
	maxHeld = 128
)

func (h *Harvester) file(key fileKey, pid int32, addr uint64) *file {
	f := h.files[key]
	if f == nil {
		f = &file{key: key, ref: binaries.Ref{Path: key.path, BuildID: []byte(key.buildID)}}
		h.files[key] = f
	}
	f.ref.Pid = pid
	f.ref.Addr = addr
	f.lastUsed = h.flushes
	return f
}

// hold opens a binary as soon as it is mapped, since a test may delete it before its samples are resolved.
func (h *Harvester) hold(m *perfdata.Mmap) {
	if m.Misc&perfdata.MiscMmapData != 0 || binaries.IsAnonymous(m.Path) {
		return
	}
	key := fileKey{m.Path, string(m.BuildID), timeline.InodeOf(m)}
	f := h.file(h.versionAt(key, timeline.Forever), m.Pid, m.Start)
	if f.binary != nil {
		h.recheck(f)
	} else if h.open < maxHeld {
		h.openBinary(f)
	}
}

func (h *Harvester) openBinary(f *file) bool {
	if f.binary == nil && !f.superseded && (!f.failed || f.failedIn != f.ref.Pid && f.failedAt != h.flushes) {
		h.look(f)
	}
	return f.binary != nil
}

// look opens whatever is at a file's path now.
func (h *Harvester) look(f *file) {
	binary, err := h.finder.Open(f.ref)
	f.failed = err != nil
	f.failedIn = f.ref.Pid
	f.failedAt = h.flushes
	if !f.failed {
		h.adopt(f, binary)
	}
}

func (h *Harvester) keep(mapped *timeline.File, offset uint64) {
	key := fileKey{mapped.Path, string(mapped.BuildID), mapped.Inode}
	f := h.file(key, mapped.Pid, mapped.Addr)
	if !h.openBinary(f) && f.superseded {
		// The rewrite may have come to light only now, and yet have preceded the mapping.
		f = h.file(h.versionAt(key, mapped.FirstMapped), mapped.Pid, mapped.Addr)
	}
	if h.openBinary(f) && h.loadSymbols(f) {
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
	if _, kept := f.kept[symbol]; found && !kept {
		if f.kept == nil {
			f.kept = map[annex.Symbol]struct{}{}
		}
		f.kept[symbol] = struct{}{}
		f.found = append(f.found, symbol)
	}
}

// collect returns what was found since the last time, and closes idle binaries.
func (h *Harvester) collect(final bool) []*annex.Symbols {
	var all []*annex.Symbols
	for key, f := range h.files {
		idle := h.flushes-f.lastUsed > idleFlushes
		if f.jit != nil {
			h.collectGenerated(f, final || idle)
		}
		// An empty annex tells readers that the binary had nothing more to give.
		if len(f.found) > 0 || f.wanted && !f.announced {
			all = append(all, h.describe(f))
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

func (h *Harvester) describe(f *file) *annex.Symbols {
	symbols := &annex.Symbols{
		Path: f.ref.Path, BuildID: f.ref.BuildID, Symbols: f.found,
		Inode: f.key.inode.Number, Generation: f.key.inode.Generation, Since: h.sinceInWindow(f),
	}
	if f.info != nil {
		symbols.FileSize, symbols.Modified = uint64(f.info.Size()), f.info.ModTime().UnixNano()
		symbols.Checksum = f.checksum
	}
	return symbols
}

func (h *Harvester) noteBuildID(f *file) {
	if f.binary != nil && len(f.binary.BuildID()) > 0 {
		h.buildIDs[f.ref.Path] = f.binary.BuildID()
		h.offer(f)
	}
}

func (h *Harvester) offer(f *file) {
	if h.Cache != nil {
		h.Cache.Offer(f.ref.Path, f.binary.Path(), f.binary.BuildID())
	}
}

// offerAll serves copied stacks, which a reader may unwind through any of a process's binaries.
func (h *Harvester) offerAll(space *timeline.Space) {
	for mapped := range space.Binaries() {
		f := h.file(fileKey{mapped.Path, string(mapped.BuildID), mapped.Inode}, mapped.Pid, mapped.Addr)
		if h.openBinary(f) {
			h.offer(f)
		}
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
	if f.jit != nil {
		f.jit.files.Close()
	}
	if f.binary != nil {
		_ = f.binary.Close() // nothing was written
		f.binary, f.loaded = nil, false
		h.open--
	}
}

// Close releases the binaries.
func (h *Harvester) Close() {
	for _, f := range h.files {
		h.closeBinary(f)
	}
}

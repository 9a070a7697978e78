package replay

import (
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/replay/timeline"
)

// resolver turns one goroutine's samples into locations. Its caches make the common case a few comparisons.
type resolver struct {
	r     *Recording
	table *locationTable

	at      timeline.Moment
	task    *taskState
	tasks   map[[2]int32]*taskState
	kernel  windowCache
	cache   []cachedLocation
	entries int
	// located is indexed by LocationID, and has the locations that this resolver has met.
	located []*located

	// frames is the stack last resolved, and addrs its runtime addresses as recorded.
	frames []profile.LocationID
	addrs  []uint64
	// chainMode is the mode of the first frame.
	chainMode perfdata.Misc
	chain     []uint64
}

// taskState is a thread as it is during a span of moments.
type taskState struct {
	timeline.Task
	pid, tid int32
	user     windowCache
	// thread is the profile's ID for the task while it is in cgroup, or -1.
	thread int32
	cgroup uint64
}

// windowCache remembers the last few mappings that addresses fell into.
type windowCache struct {
	windows [4]window
	last    uint8
	oldest  uint8
}

type window struct {
	timeline.Window
	source sourceID
	data   bool
	bias   uint64
}

// cachedLocation is a slot of an open-addressed table. A slot is free while its tag is 0.
type cachedLocation struct {
	addr uint64
	tag  uint32 // the source and whether the place is a caller, plus one
	id   uint32 // the LocationID above its traits
}

// maxCachedTasks keeps memory flat on a host with endless short tasks.
const maxCachedTasks = 1 << 14

func newResolver(table *locationTable) *resolver {
	return &resolver{r: table.r, table: table, tasks: map[[2]int32]*taskState{}, cache: make([]cachedLocation, 1<<10)}
}

// enter makes a task at a moment the context of the lookups that follow.
func (v *resolver) enter(pid, tid int32, at timeline.Moment) *taskState {
	v.at = at
	task := v.task
	if task == nil || task.tid != tid || task.pid != pid {
		if task = v.tasks[[2]int32{pid, tid}]; task == nil {
			if len(v.tasks) == maxCachedTasks {
				clear(v.tasks)
			}
			task = &taskState{}
			v.tasks[[2]int32{pid, tid}] = task
		}
		v.task = task
	}
	if !task.Same.Holds(0, at) {
		*task = taskState{Task: v.r.tasks.TaskAt(pid, tid, at), pid: pid, tid: tid, thread: -1}
	}
	return task
}

func (v *resolver) window(mode perfdata.Misc, addr uint64) *window {
	cache := &v.task.user
	if mode == perfdata.ModeKernel {
		cache = &v.kernel
	}
	if w := &cache.windows[cache.last%4]; w.Holds(addr, v.at) {
		return w
	}
	for i := range cache.windows {
		if w := &cache.windows[i]; w.Holds(addr, v.at) {
			cache.last = uint8(i)
			return w
		}
	}
	cache.last, cache.oldest = cache.oldest, (cache.oldest+1)%4
	w := &cache.windows[cache.last]
	if mode == perfdata.ModeKernel {
		in, same := v.r.kernel.at(addr, v.at)
		if *w = (window{Window: same, source: unmappedKernel}); in != nil {
			w.source = firstRegion + sourceID(in.index)
		}
		return w
	}
	mapping, same := v.task.Space.At(addr, v.at)
	if *w = (window{Window: same, source: unmappedUser}); mapping != nil {
		w.source, w.data, w.bias = v.r.fileSource(mapping.File.Index), mapping.Data, mapping.Bias
	}
	return w
}

// locate resolves a runtime address. A caller's is a return address, which belongs to the instruction before it.
func (v *resolver) locate(mode perfdata.Misc, addr uint64, caller bool) (profile.LocationID, traits) {
	tag := uint32(1)
	if caller && addr != 0 {
		addr, tag = addr-1, 2
	}
	source := unmappedGuest
	if mode == perfdata.ModeKernel || mode == perfdata.ModeUser {
		w := v.window(mode, addr)
		source, addr = w.source, addr+w.bias
	}
	return v.locateIn(source, addr, tag)
}

// locateIn takes an address in the source's own terms, and the tag 2 for a caller or else 1.
func (v *resolver) locateIn(source sourceID, addr uint64, tag uint32) (profile.LocationID, traits) {
	tag += uint32(source) << 1
	slot := findSlot(v.cache, addr, tag)
	if slot.tag == 0 {
		slot = v.remember(source, place{addr, tag&1 == 0}, tag)
	}
	return profile.LocationID(slot.id >> traitBits), traits(slot.id & (1<<traitBits - 1))
}

func findSlot(cache []cachedLocation, addr uint64, tag uint32) *cachedLocation {
	const golden = 0x9e3779b97f4a7c15
	for i := (addr + uint64(tag)<<40) * golden >> 32; ; i++ {
		if slot := &cache[i&uint64(len(cache)-1)]; slot.tag == tag && slot.addr == addr || slot.tag == 0 {
			return slot
		}
	}
}

func (v *resolver) remember(source sourceID, at place, tag uint32) *cachedLocation {
	if v.entries++; 2*v.entries > len(v.cache) {
		old := v.cache
		v.cache = make([]cachedLocation, 2*len(old))
		for _, slot := range old {
			if slot.tag != 0 {
				*findSlot(v.cache, slot.addr, slot.tag) = slot
			}
		}
	}
	l := v.table.locate(source, at)
	if missing := int(l.id) + 1 - len(v.located); missing > 0 {
		v.located = append(v.located, make([]*located, missing)...)
	}
	v.located[l.id] = l
	slot := findSlot(v.cache, at.addr, tag)
	*slot = cachedLocation{at.addr, tag, uint32(l.id)<<traitBits | uint32(l.traits)}
	return slot
}

// resolveChain resolves a sample's callchain into frames and addrs.
func (v *resolver) resolveChain(s *perfdata.Sample) {
	v.frames, v.addrs, v.chainMode = v.frames[:0], v.addrs[:0], 0
	mode, caller := perfdata.ModeUser, false
	for _, addr := range v.fullChain(s) {
		if addr >= perfdata.ContextMax {
			mode, caller = modeOf(addr), false
			continue
		}
		if len(v.frames) == 0 {
			v.chainMode = mode
		}
		id, found := v.locate(mode, addr, caller)
		if found&runsClassic != 0 && len(v.frames) > 0 {
			v.nameClassic(id)
		}
		v.frames, v.addrs, caller = append(v.frames, id), append(v.addrs, addr), found&trapEntry == 0
	}
}

// nameClassic names the last frame after its caller, if nothing else is known of it.
func (v *resolver) nameClassic(caller profile.LocationID) {
	last := len(v.frames) - 1
	if v.located[v.frames[last]].Function.Symbol == "" && v.window(perfdata.ModeKernel, v.addrs[last]).source == unmappedKernel {
		v.frames[last], _ = v.locateIn(classicFilters, uint64(classicKindOf(v.located[caller].Function.Symbol)), 1)
	}
}

func modeOf(context uint64) perfdata.Misc {
	switch context {
	case perfdata.ContextKernel:
		return perfdata.ModeKernel
	case perfdata.ContextUser:
		return perfdata.ModeUser
	}
	return perfdata.ModeHypervisor
}

// resolveStack returns the sampled instruction and its callers. The slice is valid until the next call.
func (v *resolver) resolveStack(s *perfdata.Sample, withCallers bool) []profile.LocationID {
	if v.frames = v.frames[:0]; withCallers {
		v.resolveChain(s)
	}
	mode := s.Misc.Mode()
	startsAtLeaf := len(v.frames) > 0 && v.chainMode == mode
	if startsAtLeaf && (v.addrs[0] == s.IP || s.IP == 0) {
		return v.frames
	}
	leaf, _ := v.locate(mode, s.IP, false)
	// A precise event's chain starts where the interrupt arrived, a little after the sampled instruction.
	if !startsAtLeaf {
		v.frames = append(v.frames, 0)
		copy(v.frames[1:], v.frames)
	}
	v.frames[0] = leaf
	return v.frames
}

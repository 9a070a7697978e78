package replay

import (
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/symbols/timeline"
)

// resolver turns one goroutine's samples into locations. Its caches make the common case a few comparisons.
type resolver struct {
	r *Recording

	at     timeline.Moment
	task   *taskState
	tasks  map[[2]int32]*taskState
	kernel windowCache
	locationCache
	// place is that of the address last located.
	place place

	// frames is the stack last resolved, and spots has the exact address of each frame.
	frames []profile.LocationID
	spots  []spot
	// chainMode is the mode of the first frame.
	chainMode perfdata.Misc
	chain     []uint64
}

// spot is a runtime address as it was recorded, and its place.
type spot struct {
	runtimeAddr uint64
	place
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

// maxCachedTasks keeps memory flat on a host with endless short tasks.
const maxCachedTasks = 1 << 14

func newResolver(table *locationTable) *resolver {
	return &resolver{r: table.r, tasks: map[[2]int32]*taskState{}, locationCache: newLocationCache(table)}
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
	if caller = caller && addr != 0; caller {
		addr--
	}
	source := unmappedGuest
	if mode == perfdata.ModeKernel || mode == perfdata.ModeUser {
		w := v.window(mode, addr)
		source, addr = w.source, addr+w.bias
	}
	v.place = place{addr, caller}
	return v.locateIn(source, v.place)
}

// resolveChain resolves a sample's callchain into frames and spots.
func (v *resolver) resolveChain(s *perfdata.Sample) {
	v.frames, v.spots, v.chainMode = v.frames[:0], v.spots[:0], 0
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
		v.frames, v.spots, caller = append(v.frames, id), append(v.spots, spot{addr, v.place}), found&trapEntry == 0
	}
}

// nameClassic names the last frame after its caller, if nothing else is known of it.
func (v *resolver) nameClassic(caller profile.LocationID) {
	last := len(v.frames) - 1
	if v.located[v.frames[last]].Function.Symbol == "" && v.window(perfdata.ModeKernel, v.spots[last].runtimeAddr).source == unmappedKernel {
		v.frames[last], _ = v.locateIn(classicFilters, place{addr: uint64(classicKindOf(v.located[caller].Function.Symbol))})
		v.spots[last].addr = v.located[v.frames[last]].Addr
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
	if startsAtLeaf && (v.spots[0].runtimeAddr == s.IP || s.IP == 0) {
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

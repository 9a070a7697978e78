// Package resolve turns the addresses of samples into locations.
//
// A pass has one Table, which symbolizes each distinct address once, and one Resolver for each goroutine.
package resolve

import (
	"slices"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/symbols/kernelspace"
	"hotbee/internal/symbols/names"
	"hotbee/internal/symbols/timeline"
)

// Machine is what a recording says about the machine that its addresses are from. Resolving changes none of it.
type Machine struct {
	File   *perfdata.File
	Tasks  *timeline.Timeline
	Kernel *kernelspace.Space
	Loads  []*profile.Load
	Names  *names.Sources
	// Deferred has the user halves of callchains, by cookie.
	Deferred map[uint64][]uint64
	Copies   *StackCopies
}

// Resolver turns one goroutine's samples into locations. Its caches make the common case a few comparisons.
type Resolver struct {
	machine *Machine

	at    timeline.Moment
	task  *Task
	tasks map[[2]int32]*Task
	// recent spares most lookups in tasks.
	recent [16]*Task
	kernel windowCache
	locationCache
	generated map[generatedKey]generatedCode
	// place is that of the address last located.
	place place

	// frames is the stack last resolved, and spots has the exact address of each frame.
	frames []profile.LocationID
	spots  []spot
	// chainMode is the mode of the first frame.
	chainMode perfdata.Misc
	chain     []uint64
	// outer goes by thread, since in the order of time their samples take turns.
	outer [16]*outerFrames
}

// spot is a runtime address as it was recorded, and its place.
type spot struct {
	runtimeAddr uint64
	place
}

// Task is a thread as it is during a span of moments.
type Task struct {
	timeline.Task
	pid, tid int32
	user     windowCache
	// These are the caller's to keep: the profile's ID for the task while it is in that cgroup and state.
	// Thread starts as -1.
	Thread int32
	Cgroup uint64
	State  profile.State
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
	// mayBeGenerated says that an address here may be another function's at another moment.
	mayBeGenerated bool
	bias           uint64
}

// maxCachedTasks keeps memory flat on a host with endless short tasks.
const maxCachedTasks = 1 << 14

// NewResolver returns a resolver for one goroutine.
func (t *Table) NewResolver() *Resolver {
	return &Resolver{machine: t.machine, tasks: map[[2]int32]*Task{}, locationCache: newLocationCache(t)}
}

// Enter makes a task at a moment the context of the lookups that follow.
func (v *Resolver) Enter(pid, tid int32, at timeline.Moment) *Task {
	v.at = at
	recent := &v.recent[uint32(tid)%uint32(len(v.recent))]
	task := *recent
	if task == nil || task.tid != tid || task.pid != pid {
		task = v.tasks[[2]int32{pid, tid}]
		if task == nil {
			if len(v.tasks) == maxCachedTasks {
				clear(v.tasks)
			}
			task = &Task{}
			v.tasks[[2]int32{pid, tid}] = task
		}
		*recent = task
	}
	v.task = task
	if !task.Same.Holds(0, at) {
		*task = Task{Task: v.machine.Tasks.TaskAt(pid, tid, at), pid: pid, tid: tid, Thread: -1}
	}
	return task
}

func (v *Resolver) window(mode perfdata.Misc, addr uint64) *window {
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
	cache.last = cache.oldest
	cache.oldest = (cache.oldest + 1) % 4
	w := &cache.windows[cache.last]
	if mode == perfdata.ModeKernel {
		region, same := v.machine.Kernel.At(addr, v.at)
		*w = window{Window: same, source: unmappedKernel}
		if region != nil {
			w.source = firstRegion + sourceID(region.Index)
		}
		return w
	}
	mapping, same := v.task.Space.At(addr, v.at)
	*w = window{Window: same, source: unmappedUser}
	if mapping != nil {
		w.source = v.table.firstFile + sourceID(mapping.File.Index)
		w.data = mapping.Data
		w.bias = mapping.Bias
		w.mayBeGenerated = mapping.MayBeGenerated
	}
	return w
}

// locate resolves a runtime address. A caller's is a return address, which belongs to the instruction before it.
func (v *Resolver) locate(mode perfdata.Misc, addr uint64, caller bool) (profile.LocationID, traits) {
	caller = caller && addr != 0
	if caller {
		addr--
	}
	source := unmappedGuest
	if mode == perfdata.ModeKernel || mode == perfdata.ModeUser {
		w := v.window(mode, addr)
		if w.mayBeGenerated {
			return v.locateGenerated(w, place{addr: addr, caller: caller}), 0
		}
		source, addr = w.source, addr+w.bias
	}
	v.place = place{addr: addr, caller: caller}
	return v.locateIn(source, v.place)
}

// resolveChain resolves a sample's callchain into frames and spots. The spots of user callers need allSpots.
func (v *Resolver) resolveChain(s *perfdata.Sample, allSpots bool) {
	v.frames = v.frames[:0]
	v.spots = v.spots[:0]
	v.chainMode = 0
	mode, caller := perfdata.ModeUser, false
	chain := v.fullChain(s)
	mayShare := true
	for i, addr := range chain {
		if mayShare && caller && mode == perfdata.ModeUser {
			if v.takeUserCallers(chain[i:], allSpots) {
				return
			}
			mayShare = false
		}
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
		v.frames = append(v.frames, id)
		v.spots = append(v.spots, spot{addr, v.place})
		caller = found&trapEntry == 0
	}
}

// nameClassic names the last frame after its caller, if nothing else is known of it.
func (v *Resolver) nameClassic(caller profile.LocationID) {
	last := len(v.frames) - 1
	if v.located[v.frames[last]].Function.Symbol != "" {
		return
	}
	if v.window(perfdata.ModeKernel, v.spots[last].runtimeAddr).source != unmappedKernel {
		return
	}
	kind := classicKindOf(v.located[caller].Function.Symbol)
	v.frames[last], _ = v.locateIn(classicFilters, place{addr: uint64(kind)})
	v.spots[last].addr = v.located[v.frames[last]].Addr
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

// Stack returns the sampled instruction and its callers. The slice is valid until the next call.
func (v *Resolver) Stack(s *perfdata.Sample, withCallers bool) []profile.LocationID {
	v.frames = v.frames[:0]
	if withCallers {
		v.resolveChain(s, false)
	}
	mode := s.Misc.Mode()
	startsAtLeaf := len(v.frames) > 0 && v.chainMode == mode
	if startsAtLeaf && (v.spots[0].runtimeAddr == s.IP || s.IP == 0) {
		return v.frames
	}
	leaf, _ := v.locate(mode, s.IP, false)
	if startsAtLeaf && s.Misc&perfdata.MiscExactIP != 0 {
		return v.reconcile(leaf)
	}
	if !startsAtLeaf {
		v.frames = append(v.frames, 0)
		copy(v.frames[1:], v.frames)
	}
	v.frames[0] = leaf
	return v.frames
}

// ChargedStack is the part of Stack that decides which program or hook a sample is charged to, if any.
func (v *Resolver) ChargedStack(s *perfdata.Sample) []profile.LocationID {
	// User code calls no program but through the kernel. A sample without an address is where its chain starts.
	stack := v.Stack(s, s.Misc.Mode() != perfdata.ModeUser || s.IP == 0)
	return stack[:max(v.DepthOfBPF(stack), 1)]
}

// DepthOfBPF is how many of a stack's innermost frames decide which program or hook it is charged to.
func (v *Resolver) DepthOfBPF(stack []profile.LocationID) int {
	for i, id := range slices.Backward(stack) {
		if f := v.located[id].Function; f.Load != nil || f.Role.Hook != "" {
			return i + 1
		}
	}
	return 0
}

package resolve

import (
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
	"hotbee/internal/symbols/timeline"
)

// outerFrames are the user callers in the chain of a thread that was resolved last. Its next mostly has the same
// outermost ones, which then need no lookup. They stand at the end of the arrays, so that those stay in place.
type outerFrames struct {
	space *timeline.Space
	// same holds the moments at which all addresses of the space mean the same.
	same timeline.Window
	// first is where the known frames start.
	first  int
	addrs  [mostOuter]uint64
	frames [mostOuter]profile.LocationID
	spots  [mostOuter]spot
}

// mostOuter is more than the kernel walks by default.
const mostOuter = 128

func (v *Resolver) outerOfTask() *outerFrames {
	slot := &v.outer[uint32(v.task.tid)%uint32(len(v.outer))]
	if *slot == nil {
		*slot = &outerFrames{first: mostOuter}
	}
	return *slot
}

// takeUserCallers resolves the rest of a chain, from a return address in user code on.
// It reports false, and adds no frames, if that is too long or has a marker.
func (v *Resolver) takeUserCallers(callers []uint64, withSpots bool) bool {
	if len(callers) > mostOuter {
		return false
	}
	o := v.outerOfTask()
	if space := v.task.Space; space != o.space || !o.same.Holds(0, v.at) {
		o.space, o.same = space, space.Unchanged(v.at)
		o.first = mostOuter
	}
	first := mostOuter - len(callers)
	known := mostOuter
	for known > max(first, o.first) && o.addrs[known-1] == callers[known-1-first] {
		known--
	}
	fresh := callers[:known-first]
	o.first = known
	for i, addr := range fresh {
		if addr >= perfdata.ContextMax {
			return false
		}
		o.addrs[first+i] = addr
		o.frames[first+i], _ = v.locate(perfdata.ModeUser, addr, true)
		o.spots[first+i] = spot{addr, v.place}
	}
	o.first = first
	v.frames = append(v.frames, o.frames[first:]...)
	if withSpots {
		v.spots = append(v.spots, o.spots[first:]...)
	}
	return true
}

package html

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/base/prefixtree"
	"hotbee/internal/profile"
)

// stackSet has the distinct paths of frames from the root, and the samples of each.
type stackSet struct {
	// paths have their index in stacks as their ID.
	paths  []prefixtree.Path
	stacks []stack
	// entries and stackOf go together.
	entries []cost.Entry
	stackOf []uint32
}

// stack is what the samples of one path have in common.
type stack struct {
	buckets bucketSet
	// count is the samples, or for waits what a timer would have taken. It need only tell the rare from the rest.
	count uint32
	// joined is the stack that stands for it, which is itself until an equal one is found.
	joined uint32
	// firstWeight is an index among the weights of all paths.
	firstWeight uint32
	// isWait says that the last frame is a state.
	isWait bool
}

func (s *stack) addCount(count uint64) { s.count = uint32(min(uint64(s.count)+count, math.MaxUint32)) }

// newStackSet takes a path for each entry. It needs their threads only if the paths of waits end in their states.
func newStackSet(added *prefixtree.Set, entries []cost.Entry, threads []profile.Thread) *stackSet {
	paths, stackOf := added.Finish()
	set := &stackSet{paths: paths, stacks: make([]stack, len(paths)), entries: entries, stackOf: stackOf}
	for i, entry := range entries {
		s := &set.stacks[stackOf[i]]
		s.joined = stackOf[i]
		s.buckets.add(entry.Bucket)
		s.isWait = threads != nil && threads[entry.Thread].State != profile.Running
		if s.isWait {
			const nanosecondsPerSample = 1_000_000
			s.addCount(entry.Period / nanosecondsPerSample)
		} else {
			s.addCount(entry.Count)
		}
	}
	return set
}

// merge sorts the paths and joins equal ones.
func (set *stackSet) merge() {
	prefixtree.Sort(set.paths)
	merged := set.paths[:0]
	for _, path := range set.paths {
		if len(path.Added()) > 0 {
			merged = append(merged, path)
			continue
		}
		kept := merged[len(merged)-1].ID
		from, to := &set.stacks[path.ID], &set.stacks[kept]
		from.joined = kept
		to.buckets.addAll(from.buckets)
		to.addCount(uint64(from.count))
	}
	set.paths = merged
}

// standIn returns the stack that has a path, among those that were joined with one.
func (set *stackSet) standIn(id uint32) *stack {
	for set.stacks[id].joined != id {
		id = set.stacks[id].joined
	}
	return &set.stacks[id]
}

// foldRare cuts each light stack where it leaves a crowd of its neighbours, and keeps only its leaf from there on.
// The paths must be merged, before and after.
func (set *stackSet) foldRare(crowd int, omitted uint32) {
	reach := max(crowd/2, 1)
	keeps := make([]int32, len(set.paths))
	for i := reach; i < len(set.paths); i++ {
		shared := int32(set.paths[i].Shared)
		if reach > 1 {
			shared = int32(set.paths[i].Labels.Common(set.paths[i-reach].Labels))
		}
		keeps[i-reach] = max(keeps[i-reach], shared)
		keeps[i] = shared
	}
	gap := prefixtree.Labels{}.With(omitted)
	for i := range set.paths {
		path := &set.paths[i]
		if s := &set.stacks[path.ID]; int(s.count) <= crowd {
			path.Labels = fold(path.Labels, int(keeps[i]), gap, s.isWait)
		}
	}
}

// fold puts a gap between the start of a stack, which has its root at least, and its leaf. A wait keeps its state too.
func fold(frames prefixtree.Labels, keep int, gap prefixtree.Labels, isWait bool) prefixtree.Labels {
	if keep == 0 {
		_, keep = binary.Uvarint(frames)
	}
	leaf := frames.StartAt(len(frames) - 1)
	if isWait {
		leaf = frames.StartAt(leaf - 1)
	}
	if keep >= leaf {
		return frames
	}
	if last := frames.StartAt(keep - 1); bytes.Equal(frames[last:keep], gap) {
		keep = last
	}
	return slices.Replace(frames, keep, leaf, gap...)
}

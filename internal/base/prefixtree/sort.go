package prefixtree

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync"
)

// Path is a way from a root, such as the frames of a stack.
type Path struct {
	Labels []uint32
	// ID is the caller's.
	ID uint32
	// Shared is how many labels it has in common with the path before. Sort sets it.
	Shared uint32

	key uint64
}

// sorter is for millions of paths, with long prefixes in common and all over memory. So it is a quicksort that packs
// the next few labels into each path's key, and reads them once.
type sorter struct {
	labelBits, labelsPerKey int
	running                 sync.WaitGroup
}

// Sort puts paths in the order of their labels, which must be below a limit.
func Sort(paths []Path, labelLimit int) {
	if len(paths) == 0 {
		return
	}
	s := &sorter{labelBits: max(bits.Len(uint(labelLimit)), 1)}
	s.labelsPerKey = 64 / s.labelBits
	s.sortFrom(paths, 0, 0)
	s.running.Wait()
}

// sortFrom takes paths that agree in the labels before a depth. shared is what the first will share with the one before.
func (s *sorter) sortFrom(paths []Path, depth int, shared uint32) {
	for len(paths) > 1 {
		differ, goesOn := s.setKeys(paths, depth)
		if differ {
			s.sortByKey(paths)
			s.sortEqualKeys(paths, depth, shared)
			return
		}
		if !goesOn {
			break
		}
		depth += s.labelsPerKey
	}
	for i := range paths {
		paths[i].Shared = uint32(len(paths[i].Labels))
	}
	paths[0].Shared = shared
}

// setKeys gives each key the labels from a depth on, each plus one, and 0 beyond the last.
func (s *sorter) setKeys(paths []Path, depth int) (differ, goesOn bool) {
	const batchSize = 32
	for i := range paths {
		if i%batchSize == 0 {
			warm(paths[i:min(i+batchSize, len(paths))], depth)
		}
		path := &paths[i]
		next := path.Labels[depth:min(depth+s.labelsPerKey, len(path.Labels))]
		var key uint64
		for _, label := range next {
			key = key<<s.labelBits | uint64(label+1)
		}
		path.key = key << (s.labelBits * (s.labelsPerKey - len(next)))
		differ = differ || path.key != paths[0].key
	}
	return differ, s.isFull(paths[0].key)
}

// warm reads a label of each path, in a loop simple enough for the processor to overlap its cache misses.
func warm(paths []Path, depth int) {
	for i := range paths {
		if labels := paths[i].Labels; len(labels) > 0 {
			paths[i].key = uint64(labels[min(depth+1, len(labels)-1)])
		}
	}
}

func (s *sorter) isFull(key uint64) bool { return key&(1<<s.labelBits-1) != 0 }

// sortEqualKeys takes paths that are sorted by their keys at a depth.
func (s *sorter) sortEqualKeys(paths []Path, depth int, shared uint32) {
	const worthACore = 1 << 13
	unusedBits := 64 - s.labelBits*s.labelsPerKey
	for len(paths) > 0 {
		key := paths[0].key
		end := slices.IndexFunc(paths, func(path Path) bool { return path.key != key })
		var nextShared uint32
		if end < 0 {
			end = len(paths)
		} else {
			equalBits := bits.LeadingZeros64(key^paths[end].key) - unusedBits
			nextShared = uint32(depth + equalBits/s.labelBits)
		}
		equal, from := paths[:end], depth
		if s.isFull(key) {
			from += s.labelsPerKey
		}
		if len(equal) >= worthACore {
			first := shared
			s.running.Go(func() { s.sortFrom(equal, from, first) })
		} else {
			s.sortFrom(equal, from, shared)
		}
		paths, shared = paths[end:], nextShared
	}
}

func (s *sorter) sortByKey(paths []Path) {
	for len(paths) > 1 {
		less, greater := partition(paths)
		s.sortByKey(less)
		paths = greater
	}
}

// partition goes by the key of a random path, so that no order is slow. Those with that key lie between the two parts.
func partition(paths []Path) (less, greater []Path) {
	pivot := paths[rand.N(len(paths))].key
	low, high := 0, len(paths)
	for i := 0; i < high; {
		switch key := paths[i].key; {
		case key < pivot:
			paths[low], paths[i] = paths[i], paths[low]
			low++
			i++
		case key > pivot:
			high--
			paths[high], paths[i] = paths[i], paths[high]
		default:
			i++
		}
	}
	return paths[:low], paths[high:]
}

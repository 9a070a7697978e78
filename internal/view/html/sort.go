package html

import (
	"cmp"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync"
)

// stackSorter sorts by frames, and then by bucket. There can be millions of stacks, with long prefixes in common and
// all over memory. So it is a quicksort that packs the next few frames into each stack's key, and reads them once.
type stackSorter struct {
	frameBits, framesPerKey int
	running                 sync.WaitGroup
}

// sortStacks takes frames below a limit.
func sortStacks(stacks []stack, frameLimit int) {
	s := &stackSorter{frameBits: max(bits.Len(uint(frameLimit)), 1)}
	s.framesPerKey = 64 / s.frameBits
	s.sortFrom(stacks, 0)
	s.running.Wait()
}

// sortFrom takes stacks that agree in the frames before a depth.
func (s *stackSorter) sortFrom(stacks []stack, depth int) {
	if len(stacks) < 2 {
		return
	}
	goesOn := false
	for i := range stacks {
		stacks[i].key = s.keyAt(stacks[i].frames, depth)
		goesOn = goesOn || len(stacks[i].frames) > depth
	}
	if goesOn {
		s.sortByKey(stacks, depth)
	} else {
		slices.SortFunc(stacks, func(a, b stack) int { return cmp.Compare(a.bucket, b.bucket) })
	}
}

// keyAt has each frame plus one, and 0 beyond the last.
func (s *stackSorter) keyAt(frames []int32, depth int) (key uint64) {
	for i := depth; i < depth+s.framesPerKey; i++ {
		key <<= s.frameBits
		if i < len(frames) {
			key |= uint64(frames[i] + 1)
		}
	}
	return key
}

func (s *stackSorter) sortByKey(stacks []stack, depth int) {
	const worthACore = 1 << 13
	for len(stacks) > 1 {
		less, equal, greater := partition(stacks)
		if len(less) >= worthACore {
			s.running.Go(func() { s.sortByKey(less, depth) })
		} else {
			s.sortByKey(less, depth)
		}
		if len(equal) >= worthACore {
			s.running.Go(func() { s.sortFrom(equal, depth+s.framesPerKey) })
		} else {
			s.sortFrom(equal, depth+s.framesPerKey)
		}
		stacks = greater
	}
}

// partition goes by the key of a random stack, so that no order is slow.
func partition(stacks []stack) (less, equal, greater []stack) {
	pivot := stacks[rand.N(len(stacks))].key
	low, high := 0, len(stacks)
	for i := 0; i < high; {
		switch key := stacks[i].key; {
		case key < pivot:
			stacks[low], stacks[i] = stacks[i], stacks[low]
			low++
			i++
		case key > pivot:
			high--
			stacks[high], stacks[i] = stacks[i], stacks[high]
		default:
			i++
		}
	}
	return stacks[:low], stacks[low:high], stacks[high:]
}

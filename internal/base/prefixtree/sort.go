package prefixtree

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync"
)

// Path is a way from a root, such as the frames of a stack.
type Path struct {
	Labels Labels
	// ID is the caller's.
	ID uint32
	// Shared is the size of the labels that it has in common with the path before. Sort sets it.
	Shared uint32

	key key
}

// key has a path's next few bytes, and in its last byte how many they are.
type key uint64

const keySize = 7

func keyOf(next Labels) key {
	if len(next) > keySize {
		return key(binary.BigEndian.Uint64(next)&^0xff | keySize)
	}
	var padded [keySize + 1]byte
	padded[keySize] = byte(copy(padded[:], next))
	return key(binary.BigEndian.Uint64(padded[:]))
}

func (k key) size() int { return int(k & 0xff) }

func (k key) common(other key) int {
	return min(bits.LeadingZeros64(uint64(k^other))/8, k.size(), other.size())
}

// sorter is for millions of paths, with long prefixes in common and all over memory. So it is a quicksort that takes
// the next few labels into each path's key, and reads them once.
type sorter struct{ running sync.WaitGroup }

// Sort puts paths in an order in which those of each prefix are together, the shortest first.
func Sort(paths []Path) {
	if len(paths) == 0 {
		return
	}
	var s sorter
	s.sortFrom(paths, 0, 0)
	s.running.Wait()
}

// sortFrom takes paths that agree in the bytes before a depth. shared is for the one that will be first.
func (s *sorter) sortFrom(paths []Path, depth int, shared uint32) {
	for ; len(paths) > 1; depth += keySize {
		if differ := setKeys(paths, depth); differ {
			sortByKey(paths)
			s.sortEqualKeys(paths, depth, shared)
			return
		}
		if paths[0].key.size() < keySize {
			break
		}
	}
	for i := range paths {
		paths[i].Shared = uint32(len(paths[i].Labels))
	}
	paths[0].Shared = shared
}

func setKeys(paths []Path, depth int) (differ bool) {
	var differences key
	first := keyOf(paths[0].Labels[depth:])
	for i := range paths {
		paths[i].key = keyOf(paths[i].Labels[depth:])
		differences |= paths[i].key ^ first
	}
	return differences != 0
}

// sortEqualKeys takes paths that are sorted by their keys at a depth.
func (s *sorter) sortEqualKeys(paths []Path, depth int, shared uint32) {
	const worthACore = 1 << 13
	for len(paths) > 0 {
		first := paths[0]
		end := slices.IndexFunc(paths, func(path Path) bool { return path.key != first.key })
		var nextShared uint32
		if end < 0 {
			end = len(paths)
		} else {
			nextShared = uint32(first.Labels.StartAt(depth + first.key.common(paths[end].key)))
		}
		equal, from := paths[:end], depth+first.key.size()
		if len(equal) >= worthACore {
			ofFirst := shared
			s.running.Go(func() { s.sortFrom(equal, from, ofFirst) })
		} else {
			s.sortFrom(equal, from, shared)
		}
		paths, shared = paths[end:], nextShared
	}
}

func sortByKey(paths []Path) {
	for len(paths) > 1 {
		less, greater := partition(paths)
		sortByKey(less)
		paths = greater
	}
}

// partition goes by the key of a random path, so that no order is slow. Those with that key lie between the two parts.
func partition(paths []Path) (less, greater []Path) {
	pivot := paths[rand.N(len(paths))].key
	low, high := 0, len(paths)
	for i := 0; i < high; {
		switch next := paths[i].key; {
		case next < pivot:
			paths[low], paths[i] = paths[i], paths[low]
			low++
			i++
		case next > pivot:
			high--
			paths[high], paths[i] = paths[i], paths[high]
		default:
			i++
		}
	}
	return paths[:low], paths[high:]
}

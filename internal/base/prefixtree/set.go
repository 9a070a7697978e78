package prefixtree

import (
	"bytes"
	"hash/maphash"
	"slices"
)

var seed = maphash.MakeSeed()

// Set keeps each distinct path once. The zero value is empty.
type Set struct {
	arena Arena
	kept  [][]Labels // in chunks, so that growing copies little
	count uint32
	slots []slot // open-addressed
	// numbers has the index in kept of each path that was added, but for those that are waiting.
	numbers []uint32

	// Paths wait in a batch, so that their cache misses can overlap.
	waiting []waitingPath
	labels  Labels
	// warmth only keeps the reads of warm from being optimized away.
	warmth byte
}

type slot struct {
	hash   uint32
	number uint32 // plus one
}

type waitingPath struct{ hash, start, end uint32 }

const (
	batchSize     = 64
	pathsPerChunk = 1024
)

// Expect makes room for so many paths to be added.
func (s *Set) Expect(paths int) { s.numbers = slices.Grow(s.numbers, paths) }

// Add copies a path.
func (s *Set) Add(labels []uint32) {
	start := len(s.labels)
	s.labels = s.labels.With(labels...)
	hash := maphash.Bytes(seed, s.labels[start:])
	s.waiting = append(s.waiting, waitingPath{uint32(hash), uint32(start), uint32(len(s.labels))})
	if len(s.waiting) == batchSize {
		s.flush()
	}
}

// Finish empties the set. It returns the distinct paths, with their indexes as IDs, and the ID of each that was added.
func (s *Set) Finish() (paths []Path, ids []uint32) {
	s.flush()
	paths = make([]Path, s.count)
	for id := range s.count {
		paths[id] = Path{Labels: s.path(id), ID: id}
	}
	ids = s.numbers
	*s = Set{}
	return paths, ids
}

func (s *Set) flush() {
	if 4*(int(s.count)+batchSize) > 3*len(s.slots) {
		s.grow()
	}
	s.warm()
	for _, path := range s.waiting {
		labels := s.labels[path.start:path.end]
		at := s.find(path.hash, labels)
		if at.number == 0 {
			s.keep(labels)
			*at = slot{path.hash, s.count}
		}
		s.numbers = append(s.numbers, at.number-1)
	}
	s.waiting, s.labels = s.waiting[:0], s.labels[:0]
}

func (s *Set) path(number uint32) Labels { return s.kept[number/pathsPerChunk][number%pathsPerChunk] }

func (s *Set) keep(labels Labels) {
	if s.count%pathsPerChunk == 0 {
		s.kept = append(s.kept, make([]Labels, 0, pathsPerChunk))
	}
	last := len(s.kept) - 1
	s.kept[last] = append(s.kept[last], s.arena.Keep(labels))
	s.count++
}

// warm reads what the batch is likely to need, in loops that do nothing else.
func (s *Set) warm() {
	var slots [batchSize]slot
	for i, path := range s.waiting {
		slots[i] = s.slots[path.hash&uint32(len(s.slots)-1)]
	}
	likely := make([]uint32, 0, batchSize)
	for i, path := range s.waiting {
		if slots[i].hash == path.hash && slots[i].number != 0 {
			likely = append(likely, slots[i].number-1)
		}
	}
	for _, number := range likely {
		if labels := s.path(number); len(labels) > 0 {
			s.warmth += labels[0] + labels[len(labels)-1]
		}
	}
}

// find returns the slot of a path, or the empty one that it would get.
func (s *Set) find(hash uint32, labels Labels) *slot {
	mask := uint32(len(s.slots) - 1)
	for i := hash & mask; ; i = (i + 1) & mask {
		at := &s.slots[i]
		if at.number == 0 || at.hash == hash && bytes.Equal(s.path(at.number-1), labels) {
			return at
		}
	}
}

func (s *Set) grow() {
	old := s.slots
	s.slots = make([]slot, max(4*batchSize, 2*len(old)))
	mask := uint32(len(s.slots) - 1)
	for _, known := range old {
		if known.number == 0 {
			continue
		}
		i := known.hash & mask
		for s.slots[i].number != 0 {
			i = (i + 1) & mask
		}
		s.slots[i] = known
	}
}

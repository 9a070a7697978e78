package prefixtree

import (
	"encoding/binary"
	"iter"
	"slices"
)

// Labels are numbers as varints, end to end. That takes less than half the memory, and so less time.
type Labels []byte

// continues is set in each byte of a label but its last.
const continues = 0x80

// With appends some labels.
func (l Labels) With(labels ...uint32) Labels {
	end := len(l)
	l = slices.Grow(l, binary.MaxVarintLen32*len(labels))
	l = l[:cap(l)]
	for _, label := range labels {
		if label >= continues*continues {
			end += binary.PutUvarint(l[end:], uint64(label))
			continue
		}
		// Whether it takes one byte or two is too hard to predict for a branch.
		hasTwo := (continues - 1 - label) >> 31
		l[end] = byte(label | hasTwo*continues)
		l[end+1] = byte(label / continues)
		end += 1 + int(hasTwo)
	}
	return l[:end]
}

// All yields the labels.
func (l Labels) All() iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for rest := l; len(rest) > 0; {
			label, size := binary.Uvarint(rest)
			if !yield(uint32(label)) {
				return
			}
			rest = rest[size:]
		}
	}
}

// Count is the number of labels.
func (l Labels) Count() int {
	count := len(l)
	for _, b := range l {
		count -= int(b / continues)
	}
	return count
}

// StartAt returns the index at which the label of a byte starts.
func (l Labels) StartAt(index int) int {
	for index > 0 && l[index-1] >= continues {
		index--
	}
	return index
}

// Common is the size of the labels that both start with.
func (l Labels) Common(other Labels) (size int) {
	for size < len(l) && size < len(other) && l[size] == other[size] {
		size++
	}
	return l.StartAt(size)
}

// Arena has the labels of many paths, end to end.
type Arena struct{ free Labels }

// Keep returns a copy.
func (a *Arena) Keep(labels Labels) Labels {
	const chunk = 32 << 10
	if len(a.free) < len(labels) {
		a.free = make(Labels, max(chunk, len(labels)))
	}
	kept := a.free[:len(labels):len(labels)]
	a.free = a.free[len(labels):]
	copy(kept, labels)
	return kept
}

package cost

import (
	"sync"

	"hotbee/internal/profile"
)

// functionSet has one of 128 bits for each of some functions. Where two sets have no bit in common, they have
// no function either.
type functionSet [2]uint64

func (s *functionSet) add(function int32) { s[function>>6&1] |= 1 << (function & 63) }

func (s functionSet) meets(other functionSet) bool { return s[0]&other[0]|s[1]&other[1] != 0 }

// stackIndex lets a search for some functions pass over most stacks that lack them.
type stackIndex struct {
	functionOf []int32       // by location
	inEntry    []functionSet // by entry
}

func lazyStackIndex(a *Account) func() *stackIndex {
	return sync.OnceValue(func() *stackIndex { return newStackIndex(a.Profile, a.Entries) })
}

func newStackIndex(p *profile.Profile, entries []Entry) *stackIndex {
	index := &stackIndex{functionOf: make([]int32, len(p.Locations)), inEntry: make([]functionSet, len(entries))}
	for id := range p.Locations {
		index.functionOf[id] = int32(p.Locations[id].Function.Index)
	}
	for i, entry := range entries {
		for _, id := range entry.Stack {
			index.inEntry[i].add(index.functionOf[id])
		}
	}
	return index
}

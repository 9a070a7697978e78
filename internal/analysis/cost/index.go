package cost

import (
	"cmp"
	"iter"
	"slices"

	"hotbee/internal/profile"
)

// functionSet has a bit for each of some functions. Where two sets have no bit in common, they have no function either.
type functionSet uint64

// stackIndex lets a search for some functions pass over most stacks that lack them.
type stackIndex struct {
	ofFunction []functionSet // by Function.Index
	functionOf []int32       // by location
	inEntry    []functionSet // by entry
}

func (a *Account) newStackIndex() *stackIndex {
	p := a.Profile
	index := &stackIndex{
		ofFunction: shareOutBits(p.Functions, a.SelfByFunction()),
		functionOf: make([]int32, len(p.Locations)),
		inEntry:    make([]functionSet, len(a.Entries)),
	}
	for id := range p.Locations {
		index.functionOf[id] = int32(p.Locations[id].Function.Index)
	}
	for i, entry := range a.Entries {
		var set functionSet
		for _, id := range entry.Stack {
			set |= index.ofFunction[index.functionOf[id]]
		}
		index.inEntry[i] = set
	}
	return index
}

// entriesWith yields those that may have some of the functions.
func (a *Account) entriesWith(wanted functionSet) iter.Seq[Entry] {
	index := a.stacks()
	return func(yield func(Entry) bool) {
		const batchSize = 64
		batch := make([]Entry, 0, batchSize)
		for next := 0; next < len(a.Entries); batch = batch[:0] {
			for ; next < len(a.Entries) && len(batch) < batchSize; next++ {
				if index.inEntry[next]&wanted != 0 {
					batch = append(batch, a.Entries[next])
				}
			}
			fetchStacks(batch)
			for _, entry := range batch {
				if !yield(entry) {
					return
				}
			}
		}
	}
}

// fetchStacks brings stacks into the cache. In a loop that does nothing else, the processor waits for many at once.
//
//go:noinline
func fetchStacks(entries []Entry) (unused profile.LocationID) {
	for _, entry := range entries {
		unused += entry.Stack[0] + entry.Stack[len(entry.Stack)-1]
	}
	return unused
}

// shareOutBits gives bits of their own to the hottest user functions, which are those that most searches are for.
// The others share one. The kernel's functions take turns at the rest, since a stack has few of them or none.
func shareOutBits(functions []*profile.Function, self []profile.Weight) []functionSet {
	const userBits = 24
	const kernelBits = 64 - userBits
	hotterFirst := func(x, y *profile.Function) int { return cmp.Compare(self[y.Index].Period, self[x.Index].Period) }
	sets := make([]functionSet, len(functions))
	var users, others int
	for _, function := range slices.SortedFunc(slices.Values(functions), hotterFirst) {
		if function.Object.Kind == profile.KindUser {
			sets[function.Index] = 1 << min(users, userBits-1)
			users++
		} else {
			sets[function.Index] = 1 << (userBits + others%kernelBits)
			others++
		}
	}
	return sets
}

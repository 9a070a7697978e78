package debuginfo

import (
	"cmp"
	"iter"
	"slices"
	"sort"
)

// span is a range of addresses, high excluded, that belongs to an item of some list.
type span struct {
	low, high uint64
	item      int32
	// outer is the nearest earlier span that covers low, or -1.
	outer int32
}

// spans finds the ranges, which may nest, that cover an address.
type spans []span

func (s spans) sorted() spans {
	slices.SortFunc(s, func(a, b span) int { return cmp.Or(cmp.Compare(a.low, b.low), cmp.Compare(a.item, b.item)) })
	for i := range s {
		outer := int32(i - 1)
		for outer >= 0 && s[outer].high <= s[i].low {
			outer = s[outer].outer
		}
		s[i].outer = outer
	}
	return s
}

// maxNesting bounds the spans that one lookup visits, and with that the depth of inlining.
const maxNesting = 1024

// covering yields the items that cover addr, the latest to start first.
func (s spans) covering(addr uint64) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		i := int32(sort.Search(len(s), func(i int) bool { return s[i].low > addr }) - 1)
		for visited := 0; i >= 0 && visited < maxNesting; i, visited = s[i].outer, visited+1 {
			if addr < s[i].high && !yield(s[i].item) {
				return
			}
		}
	}
}

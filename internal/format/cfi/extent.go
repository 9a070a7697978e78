package cfi

import "sort"

// Extent returns the range of the entry that covers an address. Compilers write one for each
// function and each fragment split off it, so it bounds code that has no symbol.
func (t *Table) Extent(addr uint64) (start, size uint64, ok bool) {
	after := sort.Search(len(t.functions), func(i int) bool { return t.functions[i].start > addr })
	if after == 0 {
		return 0, 0, false
	}
	f := t.functions[after-1]
	return f.start, f.size, addr-f.start < f.size
}

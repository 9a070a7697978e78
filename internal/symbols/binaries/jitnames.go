package binaries

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"hotbee/internal/format/annex"
)

// JITNames names the code that one process made at run time, over time. Goroutines may share it.
type JITNames struct {
	entries []jitEntry // by address
}

type jitEntry struct {
	annex.Symbol
	reach uint64 // the highest end among the entries up to this one
	// order is its place in the compiler's files.
	order int
}

// NewJITNames takes symbols at runtime addresses. Each holds from its Since until a later one covers it.
func NewJITNames(symbols []annex.Symbol) *JITNames {
	entries := make([]jitEntry, 0, len(symbols))
	for i, symbol := range symbols {
		if symbol.Start+symbol.Size > symbol.Start && symbol.Name != "" {
			entries = append(entries, jitEntry{Symbol: symbol, order: i})
		}
	}
	slices.SortFunc(entries, func(a, b jitEntry) int { return cmp.Or(cmp.Compare(a.Start, b.Start), a.order-b.order) })
	var reach uint64
	for i := range entries {
		reach = max(reach, entries[i].Start+entries[i].Size)
		entries[i].reach = reach
	}
	return &JITNames{entries}
}

// Len is the number of symbols.
func (n *JITNames) Len() int { return len(n.entries) }

// Symbol returns the symbol that At has numbered.
func (n *JITNames) Symbol(index int) annex.Symbol { return n.entries[index].Symbol }

const (
	// maxOverlap bounds the entries that one lookup compares.
	maxOverlap = 4096
	// loggingDelay is how long code may run before it is logged, in nanoseconds. Java's agent hears of it late.
	loggingDelay = 1e9
)

// Answer is what lay at an address from one moment until another.
type Answer struct {
	// Index is -1 for nothing.
	Index        int
	Since, Until uint64
}

// At finds the function at an address and a moment. Among those without times, the last one written wins.
func (n *JITNames) At(addr, at uint64) Answer {
	found := Answer{Index: -1, Until: math.MaxUint64}
	upcoming := -1
	after := sort.Search(len(n.entries), func(i int) bool { return n.entries[i].Start > addr })
	for i := after - 1; i >= max(0, after-maxOverlap) && n.entries[i].reach > addr; i-- {
		switch entry := &n.entries[i]; {
		case addr-entry.Start >= entry.Size:
		case entry.Since > at && entry.Since <= found.Until:
			found.Until = entry.Since
			upcoming = i
		case entry.Since <= at && (found.Index < 0 || entry.isAfter(&n.entries[found.Index])):
			found.Index = i
			found.Since = entry.Since
		}
	}
	if found.Index >= 0 || upcoming < 0 {
		return found
	}
	early := found.Until - min(found.Until, loggingDelay)
	if at < early {
		return Answer{Index: -1, Until: early}
	}
	return Answer{Index: upcoming, Since: early, Until: found.Until}
}

func (e *jitEntry) isAfter(other *jitEntry) bool {
	return cmp.Or(cmp.Compare(e.Since, other.Since), e.order-other.order) > 0
}

// During returns all functions that lay at an address at some moment from first to last.
func (n *JITNames) During(addr, first, last uint64) (symbols []annex.Symbol) {
	for at := first; ; {
		found := n.At(addr, at)
		if found.Index >= 0 {
			symbols = append(symbols, n.Symbol(found.Index))
		}
		if found.Until > last || found.Until <= at {
			return symbols
		}
		at = found.Until
	}
}

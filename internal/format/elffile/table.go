package elffile

import (
	"cmp"
	"debug/elf"
	"iter"
	"slices"
	"sort"
	"strings"
)

// Table finds the symbol at an address. It never changes, so goroutines may share it.
type Table struct {
	symbols []Symbol
	places  []place // by address; aliases in the order of symbols
}

// place is where a symbol lies. Sorting these is several times faster than sorting symbols.
type place struct {
	addr, size uint64
	symbol     int32
	// outer is the nearest earlier place that covers addr, or -1.
	outer int32
}

// NewTable indexes symbols and keeps the slice. One without a size reaches to the next, within its section.
func NewTable(symbols []Symbol) *Table {
	places := make([]place, len(symbols))
	for i, s := range symbols {
		places[i] = place{addr: s.Addr, size: s.Size, symbol: int32(i)}
	}
	slices.SortFunc(places, func(a, b place) int {
		if a.addr != b.addr {
			return cmp.Compare(a.addr, b.addr)
		}
		return int(a.symbol - b.symbol)
	})
	t := &Table{symbols, places}
	for i := range places {
		p := &places[i]
		p.outer = int32(t.covering(i-1, p.addr))
		// Of several aliases without a size only the last gets one, and so wins, as in perf.
		if p.size == 0 {
			p.size = symbols[p.symbol].room
			if i+1 < len(places) {
				p.size = min(p.size, places[i+1].addr-p.addr)
			}
		}
	}
	return t
}

// covering returns the last place, up to index i, that covers addr, or -1.
func (t *Table) covering(i int, addr uint64) int {
	for i >= 0 && addr-t.places[i].addr >= t.places[i].size {
		i = int(t.places[i].outer)
	}
	return i
}

func (t *Table) symbolAt(i int) Symbol {
	symbol := t.symbols[t.places[i].symbol]
	symbol.Size = t.places[i].size
	return symbol
}

// maxAliases bounds the names compared for one address. Folding identical code can leave thousands.
const maxAliases = 1024

// Lookup returns the innermost symbol that covers addr. Among aliases it takes the one that perf shows.
func (t *Table) Lookup(addr uint64) (Symbol, bool) {
	next := sort.Search(len(t.places), func(i int) bool { return t.places[i].addr > addr })
	last := t.covering(next-1, addr)
	if last < 0 {
		return Symbol{}, false
	}
	best := t.symbolAt(last)
	for i := last - 1; i >= max(0, last-maxAliases) && t.places[i].addr == best.Addr; i-- {
		if alias := t.symbolAt(i); addr-alias.Addr < alias.Size && compareAliases(alias, best) <= 0 {
			best = alias
		}
	}
	return best, true
}

// StartsInside says whether a symbol starts within size bytes from addr, other than at addr itself.
func (t *Table) StartsInside(addr, size uint64) bool {
	next := sort.Search(len(t.places), func(i int) bool { return t.places[i].addr > addr })
	return next < len(t.places) && t.places[next].addr-addr < size
}

// compareAliases puts first the name that people are likelier to know: strong before weak, global
// before local, then fewer leading underscores, then the longer.
func compareAliases(a, b Symbol) int {
	if order := cmp.Compare(bindingRank(a.Binding), bindingRank(b.Binding)); order != 0 || a.Name == b.Name {
		return order
	}
	nameA, nameB := Demangle(a.Name), Demangle(b.Name)
	underscores := func(name string) int { return len(name) - len(strings.TrimLeft(name, "_")) }
	return cmp.Or(cmp.Compare(underscores(nameA), underscores(nameB)), cmp.Compare(len(nameB), len(nameA)))
}

func bindingRank(binding elf.SymBind) int {
	switch binding {
	case elf.STB_GLOBAL:
		return 0
	case elf.STB_WEAK:
		return 2
	default:
		return 1
	}
}

// All yields every symbol by address, aliases included, each with the size that Lookup goes by.
func (t *Table) All() iter.Seq[Symbol] {
	return func(yield func(Symbol) bool) {
		var aliasSize uint64
		for i := range t.places {
			symbol := t.symbolAt(i)
			if i == 0 || t.places[i-1].addr != symbol.Addr {
				aliasSize = 0
				for j := i; j < len(t.places) && t.places[j].addr == symbol.Addr; j++ {
					aliasSize = max(aliasSize, t.places[j].size)
				}
			}
			symbol.Size = cmp.Or(symbol.Size, aliasSize)
			if !yield(symbol) {
				return
			}
		}
	}
}

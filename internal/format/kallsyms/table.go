package kallsyms

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"

	"hotbee/internal/format/annex"
)

// Table finds kernel symbols. It never changes, so goroutines may share it.
type Table struct {
	text    []byte
	entries []entry  // by address; aliases in the order of the list
	modules []string // the first is "", the kernel itself
}

// entry holds no pointer, so the garbage collector need not scan 200,000 of them.
type entry struct {
	addr    uint64
	name    uint32 // offset in text
	nameLen uint16
	module  uint16
	isText  bool
}

const (
	bpfModule = "bpf"
	pageSize  = 4096
)

// New makes a table of the given functions, such as those of a vmlinux file. None of them may overlap.
func New(functions []annex.Symbol) *Table {
	t := &Table{modules: []string{""}}
	// The bounds go first, so that a function that starts where another ends wins that address.
	for _, f := range functions {
		t.entries = append(t.entries, entry{addr: f.Start + f.Size})
	}
	for _, f := range functions {
		name := f.Name[:min(len(f.Name), math.MaxUint16)]
		function := entry{addr: f.Start, name: uint32(len(t.text)), nameLen: uint16(len(name)), isText: true}
		t.entries = append(t.entries, function)
		t.text = append(t.text, name...)
	}
	t.sort()
	return t
}

// sort relies on the kernel's own symbols, most of the list, coming first and in order.
func (t *Table) sort() {
	sorted := 1
	for sorted < len(t.entries) && t.entries[sorted-1].addr <= t.entries[sorted].addr {
		sorted++
	}
	if sorted >= len(t.entries) {
		return
	}
	tail := slices.Clone(t.entries[sorted:])
	slices.SortFunc(tail, func(a, b entry) int { return cmp.Or(cmp.Compare(a.addr, b.addr), cmp.Compare(a.name, b.name)) })
	for out := len(t.entries) - 1; len(tail) > 0; out-- {
		if last := tail[len(tail)-1]; sorted == 0 || last.addr >= t.entries[sorted-1].addr {
			t.entries[out], tail = last, tail[:len(tail)-1]
		} else {
			sorted--
			t.entries[out] = t.entries[sorted]
		}
	}
}

func (t *Table) nameOf(e entry) []byte { return t.text[e.name:][:e.nameLen] }

// Lookup returns the function of the kernel or a module that holds addr. Among aliases it takes the last
// one listed, as perf does. BPF code is left out, since its addresses are reused over time: see BPF.
func (t *Table) Lookup(addr uint64) (annex.Symbol, bool) {
	next := sort.Search(len(t.entries), func(i int) bool { return t.entries[i].addr > addr })
	for i := next - 1; i >= 0 && t.entries[i].addr == t.entries[next-1].addr; i-- {
		e := t.entries[i]
		if !e.isText {
			continue
		}
		if t.modules[e.module] == bpfModule || t.endsText(next-1) {
			break
		}
		symbol := t.symbol(e, next)
		if addr-symbol.Start < symbol.Size {
			return symbol, true
		}
		break
	}
	return annex.Symbol{}, false
}

// endsText says whether entry i, or an alias before it, is the linker's mark at the end of the kernel's code.
func (t *Table) endsText(i int) bool {
	for addr := t.entries[i].addr; i >= 0 && t.entries[i].addr == addr; i-- {
		switch string(t.nameOf(t.entries[i])) {
		case "_etext", "_einittext":
			return true
		}
	}
	return false
}

// symbol sizes a function by the entry at index next. The list has no sizes, so the last function
// of a module gets the rest of its page and one more, as in perf.
func (t *Table) symbol(e entry, next int) annex.Symbol {
	size := pageSize + -e.addr%pageSize
	if next < len(t.entries) {
		following := t.entries[next]
		if gap := following.addr - e.addr; gap < size || following.module == e.module && (following.isText || e.module == 0) {
			size = gap
		}
	}
	return annex.Symbol{Start: e.addr, Size: size, Name: string(t.nameOf(e)), Module: t.modules[e.module]}
}

// Address returns the address of a function or variable, preferring the kernel's own to a module's.
// It reads through the whole table.
func (t *Table) Address(name string) (addr uint64, found bool) {
	for _, e := range t.entries {
		if int(e.nameLen) != len(name) || name == "" || string(t.nameOf(e)) != name {
			continue
		}
		if e.module == 0 {
			return e.addr, true
		}
		if !found {
			addr, found = e.addr, true
		}
	}
	return addr, found
}

// Functions yields those of the kernel and its modules, aliases too, by address and without their sizes.
func (t *Table) Functions() iter.Seq[annex.Symbol] {
	return func(yield func(annex.Symbol) bool) {
		for _, e := range t.entries {
			if !e.isText || t.modules[e.module] == bpfModule {
				continue
			}
			if !yield(annex.Symbol{Start: e.addr, Name: string(t.nameOf(e)), Module: t.modules[e.module]}) {
				return
			}
		}
	}
}

// BPF returns the programs, trampolines and dispatchers that existed when the list was read, by address.
// Their sizes are unknown and left 0.
func (t *Table) BPF() []annex.Symbol {
	module := slices.Index(t.modules, bpfModule)
	var symbols []annex.Symbol
	for _, e := range t.entries {
		if int(e.module) == module {
			symbols = append(symbols, annex.Symbol{Start: e.addr, Name: string(t.nameOf(e)), Module: bpfModule})
		}
	}
	return symbols
}

// Relocated returns the table of the same kernel booted delta bytes higher (modulo 2^64).
// It leaves out modules, which each boot places anew.
func (t *Table) Relocated(delta uint64) *Table {
	moved := &Table{text: t.text, modules: []string{""}, entries: make([]entry, 0, len(t.entries))}
	for _, e := range t.entries {
		if e.module == 0 {
			e.addr += delta
			moved.entries = append(moved.entries, e)
		}
	}
	moved.sort()
	return moved
}

// Compact keeps only what Lookup needs, in a third of the memory: the functions, and what ends each run of them.
func (t *Table) Compact() {
	bothData := func(a, b entry) bool { return !a.isText && !b.isText }
	t.entries = slices.Clone(slices.CompactFunc(t.entries, bothData))
	size := 0
	for _, e := range t.entries {
		size += int(e.nameLen)
	}
	names := make([]byte, 0, size)
	for i, e := range t.entries {
		t.entries[i].name = uint32(len(names))
		names = append(names, t.nameOf(e)...)
	}
	t.text = names
}

package profile

import (
	"slices"
	"strconv"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfprog"
)

// Selector is the one way to name code. It is a load's ID or pin, a program's name or tag, or the name of a
// function, inlined or not, also as perf spells it.
type Selector string

// Match says how closely a selector names a load.
type Match uint8

// The matches, from the loosest to the closest.
const (
	NoMatch Match = iota
	// ByFunction is a match of a subprogram, or of a function that was inlined.
	ByFunction
	// Whole is a match of the load or its program as a whole.
	Whole
)

// Match compares the selector with a load.
func (s Selector) Match(load *Load) Match {
	if s == "" {
		return NoMatch
	}
	if s.namesWhole(load) {
		return Whole
	}
	if len(s.Subprograms(load)) > 0 || s.hasSymbol(load) || s.IsInlinedIn(load.Program) {
		return ByFunction
	}
	return NoMatch
}

// Loads returns the loads that match most closely. So a program's name never brings in another program that
// merely has a function of that name.
func (s Selector) Loads(all []*Load) []*Load {
	var chosen []*Load
	best := ByFunction
	for _, load := range all {
		match := s.Match(load)
		if match > best {
			best = match
			chosen = nil
		}
		if match == best {
			chosen = append(chosen, load)
		}
	}
	return chosen
}

// ID returns the number that the selector is, if it is one.
func (s Selector) ID() (id uint32, ok bool) {
	number, err := strconv.ParseUint(string(s), 10, 32)
	return uint32(number), err == nil
}

func (s Selector) namesWhole(load *Load) bool {
	text := string(s)
	if text == load.Name || text == load.Tag {
		return true
	}
	if id, ok := s.ID(); ok && id != 0 && id == load.ID {
		return true
	}
	if slices.ContainsFunc(load.Owners, func(owner annex.Owner) bool { return owner.Pin == text }) {
		return true
	}
	if load.Code == nil {
		return len(load.Symbols) > 0 && s.namesSymbol(load.Symbols[0])
	}
	return text == load.Code.Raw.Name || slices.Contains(s.Subprograms(load), 0)
}

// Subprograms returns the indexes of the load's functions that the selector names. The entry function has 0.
func (s Selector) Subprograms(load *Load) []int {
	if load.Code == nil {
		return nil
	}
	var indexes []int
	for _, function := range load.Code.Funcs {
		if s.namesSubprogram(load, function) {
			indexes = append(indexes, function.Index)
		}
	}
	return indexes
}

func (s Selector) namesSubprogram(load *Load, function *bpfprog.Func) bool {
	if s == "" {
		return false
	}
	if s.namesSymbol(function.Symbol()) || string(s) == function.Name || string(s) == load.Distinct(function.Index) {
		return true
	}
	// The kernel's symbol and its description of a program can disagree on a tag.
	announcedAll := len(load.Symbols) == len(load.Code.Funcs)
	return announcedAll && s.namesSymbol(load.Symbols[function.Index])
}

func (s Selector) hasSymbol(load *Load) bool {
	return slices.ContainsFunc(load.Symbols, s.namesSymbol)
}

// namesSymbol takes the kernel's bpf_prog_<tag>_<name> whole, or either part.
func (s Selector) namesSymbol(symbol string) bool {
	text := string(s)
	if text == symbol {
		return true
	}
	tag, name, ok := bpfprog.SplitSymbol(symbol)
	// Without BTF the kernel calls every subprogram F.
	return ok && (text == tag || text == name && name != "F")
}

// IsInlinedIn reports whether the selector names a function that the compiler inlined into a program.
func (s Selector) IsInlinedIn(program *Program) bool {
	return slices.Contains(program.Source.InlinedFunctions(), string(s))
}

// Names reports whether the selector names a function of a profile. A bare name takes in all overloads.
func (s Selector) Names(f *Function) bool {
	text := string(s)
	if text == "" {
		return false
	}
	if text == f.Name || text == f.Symbol || text == f.Signature {
		return true
	}
	return !f.Inlined && f.Code() != nil && s.namesSubprogram(f.Load, f.Code())
}

// NamesIn lists the names of the loads' programs and of all their functions, for a hint after a slip.
func NamesIn(loads []*Load) []string {
	var names []string
	for _, load := range loads {
		names = append(names, load.Name)
		names = append(names, load.Source.InlinedFunctions()...)
		if load.Code == nil {
			continue
		}
		for _, function := range load.Code.Funcs {
			names = append(names, function.Label())
		}
	}
	return names
}

package probeplan

import (
	"debug/elf"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/base/spelling"
	"hotbee/internal/format/elffile"
	"hotbee/internal/symbols/binaries"
)

// Split takes FILE:FUNCTION apart. The colons of C++ and Rust names belong to the function.
func Split(spec string) (file, function string) {
	at := strings.IndexAny(spec, ":[(<")
	if at <= 0 || spec[at] != ':' || strings.HasPrefix(spec[at:], "::") {
		return "", spec
	}
	return spec[:at], spec[at+1:]
}

// IsGlob says whether a function's name may stand for many.
func IsGlob(name string) bool {
	return strings.ContainsAny(strings.ReplaceAll(name, "(*", ""), "*?") && !strings.HasSuffix(name, ")")
}

// Find returns the functions that a name, a glob or an ELF address stands for.
func Find(b *binaries.Binary, name string) ([]binaries.Function, error) {
	if digits, ok := strings.CutPrefix(name, "0x"); ok {
		return findAddress(b, digits)
	}
	found := slices.DeleteFunc(b.Functions(name), func(f binaries.Function) bool { return !isCode(b, f.FileOffset) })
	if IsGlob(name) {
		found = slices.DeleteFunc(found, func(f binaries.Function) bool { return f.IsResolver })
	}
	switch {
	case len(found) == 0:
		return nil, whyMissing(b, name)
	case IsGlob(name):
		return found, nil
	case slices.ContainsFunc(found, func(f binaries.Function) bool { return f.IsResolver }):
		return nil, fmt.Errorf("%s only picks an implementation when the program loads, and calls never reach it; "+
			"name those, as in '*%s*' (they may need the library's debug symbols)", name, name)
	case len(found) > 1:
		return nil, fmt.Errorf("%s is ambiguous; "+
			"name one of these by its address or its parameters, or all with a glob:%s", name, list(b, found))
	}
	return found, nil
}

func list(b *binaries.Binary, functions []binaries.Function) string {
	const most = 12
	var text strings.Builder
	for _, f := range functions[:min(most, len(functions))] {
		fmt.Fprintf(&text, "\n  %#x  %s", f.Addr, elffile.Signature(f.Symbol))
		if line, _ := b.Source(f.FileOffset); line.File != "" {
			fmt.Fprintf(&text, "  %s:%d", line.File, line.Line)
		}
	}
	if len(functions) > most {
		fmt.Fprintf(&text, "\n  and %d more", len(functions)-most)
	}
	return text.String()
}

// MissingError is a name that a binary has no trace of.
type MissingError struct {
	Name, Hint string
	// HasNearName says that the hint suggests another of the binary's functions.
	HasNearName bool
}

func (e *MissingError) Error() string { return "there is no function " + e.Name + e.Hint }

func whyMissing(b *binaries.Binary, name string) error {
	if clones := b.Functions(name + ".*"); len(clones) > 0 && !b.IsGo() {
		return fmt.Errorf("the compiler replaced %s by specialised copies; "+
			"name one, or all as '%s.*':%s", name, name, list(b, clones))
	}
	if b.IsInlined(name) {
		return fmt.Errorf("%s was inlined into all its callers, so nothing calls it; "+
			"measure a caller, or rebuild with it marked noinline", name)
	}
	hint := spelling.Hint(name, b.FunctionNames())
	hasNearName := hint != ""
	switch {
	case hasNearName:
	case b.File().Section(".symtab") == nil && !b.IsGo():
		hint = "; the file is stripped, so install its debug symbols or give the function's address"
	case b.IsGo() && b.File().Section(".debug_info") == nil, !b.HasSource():
		hint = "; it may have been inlined, which only debug information would show"
	}
	return &MissingError{Name: name, Hint: hint, HasNearName: hasNearName}
}

// findAddress insists on a known start, since a probe in the middle of an instruction would corrupt it.
func findAddress(b *binaries.Binary, digits string) ([]binaries.Function, error) {
	addr, err := strconv.ParseUint(digits, 16, 64)
	if err != nil {
		return nil, fmt.Errorf("0x%s is no address", digits)
	}
	offset, ok := b.Offset(addr)
	if !ok || !isCode(b, offset) {
		return nil, fmt.Errorf("no code lies at %#x; give the address that nm or objdump shows", addr)
	}
	start, size, ok := b.Extent(offset)
	if !ok {
		return nil, fmt.Errorf("neither a symbol nor unwind information shows that a function starts at %#x, "+
			"so it is not safe to probe", addr)
	}
	f := binaries.Function{Name: fmt.Sprintf("%#x", b.Address(start)), Addr: addr, FileOffset: offset, Size: size}
	if symbol, ok := b.Symbol(offset); ok {
		f.Name, f.Symbol = binaries.Demangle(symbol.Name), symbol.Name
	}
	if start != offset {
		return nil, fmt.Errorf("%#x is inside the function %s, which starts at %#x", addr, f.Name, b.Address(start))
	}
	return []binaries.Function{f}, nil
}

func isCode(b *binaries.Binary, offset uint64) bool {
	return slices.ContainsFunc(b.File().Segments, func(s elffile.Segment) bool {
		return s.Type == elf.PT_LOAD && s.Flags&elf.PF_X != 0 && offset-s.Offset < s.FileSize
	})
}

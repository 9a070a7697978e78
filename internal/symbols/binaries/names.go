package binaries

import (
	"slices"
	"strings"

	"hotbee/internal/format/elffile"
)

// Function is a function of a binary.
type Function struct {
	Name   string // demangled, without parameters or symbol version
	Symbol string // as in the symbol table
	// Addr is the ELF address. FileOffset is where a uprobe goes.
	Addr, FileOffset, Size uint64
	// IsResolver marks an indirect function such as glibc's memcpy. Its code only picks an
	// implementation when the program loads, so calls never reach it.
	IsResolver bool
}

// Demangle spells a C++ or Rust symbol as perf does, and returns any other name as it is.
func Demangle(name string) string { return elffile.Demangle(name) }

func unversioned(symbol string) string {
	name, _, _ := strings.Cut(symbol, "@")
	return name
}

// Functions returns the functions that a name or a glob with * and ? stands for, by address and each address once.
// It matches the symbol, with or without its version, and the demangled name, with or without parameters.
// A pattern that is some function's exact name, as Go's main.(*T).Run is, is no glob. Globs pass over
// the fragments that compilers split off as NAME.cold, which nothing calls.
func (b *Binary) Functions(pattern string) []Function {
	found := b.functionsWhere(pattern, func(name string) bool { return name == pattern })
	if len(found) == 0 && strings.ContainsAny(pattern, "*?") {
		found = b.functionsWhere(pattern, func(name string) bool { return matchGlob(pattern, name) })
	}
	// NAME.cold demangles to NAME.
	return slices.DeleteFunc(found, func(f Function) bool {
		isCold := strings.HasSuffix(f.Symbol, ".cold") || strings.Contains(f.Symbol, ".cold.") && !b.IsGo()
		return isCold && !strings.Contains(pattern, ".cold")
	})
}

func (b *Binary) functionsWhere(pattern string, matches func(string) bool) []Function {
	var found []Function
	for s := range b.symbols().All() {
		if s.Kind == elffile.Variable || !anySpelling(s.Name, strings.Contains(pattern, "("), matches) {
			continue
		}
		offset, ok := b.file.Offset(s.Addr)
		if !ok || len(found) > 0 && found[len(found)-1].Addr == s.Addr {
			continue
		}
		if usual, ok := b.symbols().Lookup(s.Addr); ok && usual.Addr == s.Addr && matches(unversioned(usual.Name)) {
			s = usual
		}
		found = append(found, Function{
			Name: Demangle(unversioned(s.Name)), Symbol: s.Name,
			Addr: s.Addr, FileOffset: offset, Size: s.Size, IsResolver: s.Kind == elffile.Resolver,
		})
	}
	return found
}

func anySpelling(symbol string, withParameters bool, matches func(string) bool) bool {
	bare := unversioned(symbol)
	if matches(symbol) || bare != symbol && matches(bare) {
		return true
	}
	if plain := Demangle(bare); plain != bare {
		return matches(plain) || withParameters && matches(elffile.Signature(bare))
	}
	return false
}

// FunctionNames returns the demangled names of all functions, sorted, from which to suggest one.
func (b *Binary) FunctionNames() []string {
	var names []string
	for s := range b.symbols().All() {
		if s.Kind != elffile.Variable {
			names = append(names, Demangle(unversioned(s.Name)))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// IsInlined says whether DWARF shows an inlined copy of a function that the name or glob stands for. If Functions
// finds none, it exists only so. Otherwise a probe on it misses those calls. It reads all of the binary's DWARF.
func (b *Binary) IsInlined(pattern string) bool {
	data := b.dwarf()
	if data == nil {
		return false
	}
	matches := func(name string) bool { return name != "" && matchGlob(pattern, name) }
	for name := range data.InlinedFunctions() {
		if anySpelling(name, strings.Contains(pattern, "("), matches) {
			return true
		}
	}
	return false
}

// IsGo says whether Go's toolchain built the binary, whose stacks then move.
func (b *Binary) IsGo() bool {
	has := func(section string) bool { return b.file.Section(section) != nil }
	return has(".go.buildinfo") || has(".gopclntab") || has(".note.go.buildid")
}

// matchGlob differs from path.Match in that * crosses the slashes of Go's names, and brackets are plain text.
func matchGlob(pattern, name string) bool {
	star, resume := -1, 0
	p, n := 0, 0
	for n < len(name) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			star, resume = p, n
			p++
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == name[n]):
			p, n = p+1, n+1
		case star >= 0:
			resume++
			p, n = star+1, resume
		default:
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}

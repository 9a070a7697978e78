package binaries

import (
	"debug/elf"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/cfi"
	"hotbee/internal/format/debuginfo"
	"hotbee/internal/format/elffile"
	"hotbee/internal/format/pclntab"
	"hotbee/internal/profile"
)

// Binary is an executable, a library or an object file. It loads each kind of data on first use.
// Goroutines may share it.
type Binary struct {
	finder  *Finder
	ref     Ref
	path    string
	file    *elffile.File
	buildID []byte

	debugFile           func() debugFile
	symbols, stubs      func() *elffile.Table
	goTable             func() *pclntab.Table
	dwarf               func() *debuginfo.Data
	ehFrame, debugFrame func() *cfi.Table

	lock        sync.Mutex
	others      []*elffile.File // opened on demand
	problems    []error
	loadedDWARF *debuginfo.Data
}

func (f *Finder) newBinary(file *elffile.File, foundAt string, ref Ref) *Binary {
	b := &Binary{finder: f, ref: ref, path: foundAt, file: file, buildID: file.BuildID()}
	b.debugFile = sync.OnceValue(b.findDebugFile)
	b.symbols, b.stubs = sync.OnceValue(b.loadSymbols), sync.OnceValue(b.loadStubs)
	b.goTable, b.dwarf = sync.OnceValue(b.loadGoTable), sync.OnceValue(b.loadDWARF)
	b.ehFrame, b.debugFrame = sync.OnceValue(b.loadEHFrame), sync.OnceValue(b.loadDebugFrame)
	return b
}

// OpenFile opens a binary or an object file that the user named.
func OpenFile(name string) (*Binary, error) {
	file, err := elffile.Open(name)
	if err != nil {
		return nil, err
	}
	// Debug files are filed under the real path.
	resolved, err := filepath.EvalSymlinks(name)
	if err == nil {
		resolved, err = filepath.Abs(resolved)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return NewFinder(Options{}).newBinary(file, name, Ref{Path: filepath.ToSlash(resolved)}), nil
}

// OpenBytes opens a binary or an object file in memory. name appears in messages.
func OpenBytes(name string, contents []byte) (*Binary, error) {
	file, err := elffile.Parse(contents)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return NewFinder(Options{}).newBinary(file, name, Ref{}), nil
}

// Path is where the file was found.
func (b *Binary) Path() string { return b.path }

// BuildID returns the file's build ID, or nil.
func (b *Binary) BuildID() []byte { return b.buildID }

// Size is the length of the file.
func (b *Binary) Size() uint64 { return b.file.Size() }

// File gives access to the headers and sections.
func (b *Binary) File() *elffile.File { return b.file }

// Close releases the binary's files.
func (b *Binary) Close() error {
	b.lock.Lock()
	defer b.lock.Unlock()
	err := b.file.Close()
	for _, other := range b.others {
		err = errors.Join(err, other.Close())
	}
	b.others = nil
	return err
}

func (b *Binary) keep(file *elffile.File) {
	b.lock.Lock()
	defer b.lock.Unlock()
	b.others = append(b.others, file)
}

// Problems returns what was found damaged or refused so far, one line each. Lookups go on with the rest.
func (b *Binary) Problems() []error {
	b.lock.Lock()
	defer b.lock.Unlock()
	problems := slices.Clone(b.problems)
	if b.loadedDWARF != nil && b.loadedDWARF.Err() != nil {
		problems = append(problems, fmt.Errorf("%s: %w", b.path, b.loadedDWARF.Err()))
	}
	return problems
}

func (b *Binary) note(err error) {
	if err == nil {
		return
	}
	err = fmt.Errorf("%s: %w", b.path, err)
	b.lock.Lock()
	defer b.lock.Unlock()
	if !slices.ContainsFunc(b.problems, func(known error) bool { return known.Error() == err.Error() }) {
		b.problems = append(b.problems, err)
	}
}

// Address returns the ELF address of a file offset, or the offset itself if no segment loads it.
func (b *Binary) Address(fileOffset uint64) uint64 {
	if addr, ok := b.file.Address(fileOffset); ok {
		return addr
	}
	return fileOffset
}

// Offset returns the file offset of an ELF address.
func (b *Binary) Offset(addr uint64) (fileOffset uint64, ok bool) { return b.file.Offset(addr) }

// SectionOffset returns the file offset at which a section starts. In a BPF object, an instruction
// lies at that plus 8 times its index in the section.
func (b *Binary) SectionOffset(name string) (fileOffset uint64, ok bool) {
	if section := b.file.Section(name); section != nil {
		return section.Offset, true
	}
	return 0, false
}

// Code returns a copy of size bytes at a file offset.
func (b *Binary) Code(fileOffset, size uint64) ([]byte, error) { return b.file.Read(fileOffset, size) }

// Symbol returns the symbol that covers a file offset. Its Start is a file offset, and its name is not demangled.
func (b *Binary) Symbol(fileOffset uint64) (annex.Symbol, bool) {
	addr, ok := b.file.Address(fileOffset)
	if !ok {
		return annex.Symbol{}, false
	}
	symbol, ok := b.symbols().Lookup(addr)
	if !ok {
		symbol, ok = b.stubs().Lookup(addr)
	}
	if !ok || addr-symbol.Addr > fileOffset {
		return annex.Symbol{}, false
	}
	start := fileOffset - (addr - symbol.Addr)
	return annex.Symbol{Start: start, Size: min(symbol.Size, b.Size()-min(start, b.Size())), Name: symbol.Name}, true
}

// LoadSymbols reads all that Symbol needs, so that the file may change afterwards.
func (b *Binary) LoadSymbols() {
	b.symbols()
	b.stubs()
}

// IsSolid says whether Symbol returns s for every offset that s covers.
func (b *Binary) IsSolid(s annex.Symbol) bool {
	first, _ := b.Symbol(s.Start)
	last, _ := b.Symbol(s.Start + s.Size - 1)
	return s.Size > 0 && first == s && last == s && !b.symbols().StartsInside(b.Address(s.Start), s.Size)
}

// IsStub says whether a file offset lies in a stub of the procedure linkage table.
func (b *Binary) IsStub(fileOffset uint64) bool {
	_, ok := b.stubs().Lookup(b.Address(fileOffset))
	return ok
}

// loadSymbols takes the fullest source there is.
func (b *Binary) loadSymbols() *elffile.Table {
	symbols, err := b.file.Symbols()
	b.note(err)
	if len(symbols) == 0 {
		if debug := b.debugFile(); debug.File != nil && debug.File != b.file {
			symbols = b.symbolsOf(debug)
		}
	}
	if len(symbols) == 0 {
		symbols = b.symbolsOfStripped()
	}
	return elffile.NewTable(symbols)
}

func (b *Binary) symbolsOf(debug debugFile) []elffile.Symbol {
	symbols, err := debug.Symbols()
	b.note(err)
	for i := range symbols {
		symbols[i].Addr += debug.shift
	}
	return symbols
}

func (b *Binary) symbolsOfStripped() []elffile.Symbol {
	symbols, err := b.file.DynamicSymbols()
	b.note(err)
	mini, err := b.file.MiniDebugInfo()
	b.note(err)
	if mini != nil {
		symbols = append(symbols, b.symbolsOf(b.companion(mini))...)
	}
	if table := b.goTable(); table != nil {
		for f := range table.Functions() {
			symbols = append(symbols, elffile.Symbol{Name: f.Name, Addr: f.Addr, Size: f.Size, Binding: elf.STB_GLOBAL})
		}
	}
	return symbols
}

func (b *Binary) loadStubs() *elffile.Table {
	resolvers := sync.OnceValue(func() *elffile.Table {
		exported, _ := b.file.DynamicSymbols() // Stubs reports the same damage
		all := slices.AppendSeq(exported, b.symbols().All())
		return elffile.NewTable(slices.DeleteFunc(all, func(s elffile.Symbol) bool { return s.Kind != elffile.Resolver }))
	})
	stubs, err := b.file.Stubs(func(addr uint64) string {
		if resolver, ok := resolvers().Lookup(addr); ok && resolver.Addr == addr {
			return unversioned(resolver.Name)
		}
		return ""
	})
	b.note(err)
	return elffile.NewTable(stubs)
}

func (b *Binary) loadGoTable() *pclntab.Table {
	table, err := pclntab.Read(b.file)
	b.note(err)
	return table
}

// HasSource says whether the binary comes with DWARF or Go's line table.
func (b *Binary) HasSource() bool { return b.HasDWARF() || b.goTable() != nil }

// HasDWARF says whether it can tell inlined calls.
func (b *Binary) HasDWARF() bool { return b.dwarf() != nil }

// Source returns the line of the code at a file offset, and the inlined calls that it is inside, innermost
// first and demangled. The lines' Text is left empty.
func (b *Binary) Source(fileOffset uint64) (profile.SourceLine, []profile.InlinedCall) {
	addr, ok := b.file.Address(fileOffset)
	if !ok {
		return profile.SourceLine{}, nil
	}
	return b.sourceAt(addr)
}

func (b *Binary) sourceAt(addr uint64) (profile.SourceLine, []profile.InlinedCall) {
	if data := b.dwarf(); data != nil {
		if line, calls, ok := data.Lookup(addr - b.debugFile().shift); ok {
			var inlined []profile.InlinedCall
			for _, call := range calls {
				inlined = append(inlined, profile.InlinedCall{
					Name: b.finder.options.Spell(call.Name), Caller: sourceLine(call.Caller), StartLine: call.StartLine,
				})
			}
			return sourceLine(line), inlined
		}
	}
	if table := b.goTable(); table != nil {
		if file, line, ok := table.Line(addr); ok {
			return profile.SourceLine{File: file, Line: line}, nil
		}
	}
	return profile.SourceLine{}, nil
}

// StartLine is where the Go function at a file offset is declared. It is 0 for other languages.
func (b *Binary) StartLine(fileOffset uint64) int {
	if table := b.goTable(); table != nil {
		return table.StartLine(b.Address(fileOffset))
	}
	return 0
}

func sourceLine(line debuginfo.Line) profile.SourceLine {
	return profile.SourceLine{File: line.File, Line: line.Number}
}

func (b *Binary) loadDWARF() *debuginfo.Data {
	debug := b.debugFile()
	if debug.File == nil || !debuginfo.Has(debug.File) {
		return nil
	}
	data := debuginfo.New(debug.File, b.findSupplement(debug))
	b.lock.Lock()
	defer b.lock.Unlock()
	b.loadedDWARF = data
	return data
}

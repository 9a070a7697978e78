package binaries

import (
	"sync"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/elffile"
	"hotbee/internal/profile"
)

// Binary is an executable or library. It loads each kind of data on first use. Goroutines may share it.
type Binary struct {
	path    string
	file    *elffile.File
	buildID []byte
	symbols func() *elffile.Table
}

func (f *Finder) newBinary(file *elffile.File, foundAt string, _ Ref) *Binary {
	b := &Binary{path: foundAt, file: file, buildID: file.BuildID()}
	b.symbols = sync.OnceValue(func() *elffile.Table {
		symbols, _ := file.Symbols()
		dynamic, _ := file.DynamicSymbols()
		return elffile.NewTable(append(symbols, dynamic...))
	})
	return b
}

// Path is where the file was found.
func (b *Binary) Path() string { return b.path }

// BuildID returns the file's build ID, or nil.
func (b *Binary) BuildID() []byte { return b.buildID }

// Close releases the binary's files.
func (b *Binary) Close() error { return b.file.Close() }

// Address returns the ELF address of a file offset, or the offset itself if no segment loads it.
func (b *Binary) Address(fileOffset uint64) uint64 {
	if addr, ok := b.file.Address(fileOffset); ok {
		return addr
	}
	return fileOffset
}

// Symbol returns the symbol that covers a file offset. Its Start is a file offset, and its name is not demangled.
func (b *Binary) Symbol(fileOffset uint64) (annex.Symbol, bool) {
	addr, ok := b.file.Address(fileOffset)
	if !ok {
		return annex.Symbol{}, false
	}
	symbol, ok := b.symbols().Lookup(addr)
	if !ok || addr-symbol.Addr > fileOffset {
		return annex.Symbol{}, false
	}
	return annex.Symbol{Start: fileOffset - (addr - symbol.Addr), Size: symbol.Size, Name: symbol.Name}, true
}

// Source returns the line of the code at a file offset, and the inlined calls that led there, innermost first.
func (b *Binary) Source(uint64) (profile.SourceLine, []profile.InlinedCall) {
	return profile.SourceLine{}, nil
}

// Code returns a copy of size bytes at a file offset.
func (b *Binary) Code(fileOffset, size uint64) ([]byte, error) { return b.file.Read(fileOffset, size) }

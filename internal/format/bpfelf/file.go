package bpfelf

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"hotbee/internal/format/wire"
)

var order = binary.LittleEndian

// file is an ELF object that can be edited.
type file struct {
	header   elf.Header64
	image    []byte // a copy of the object, into which the sections' data points
	sections []*section
	symbols  []*symbol

	symbolTable, symbolNames, sectionNames *section
}

type section struct {
	elf.Section64
	name        string
	index       uint16
	data        []byte
	replaced    bool
	relocations []elf.Rel64 // of a section of type SHT_REL
}

type symbol struct {
	elf.Sym64
	name string
}

func parseFile(data []byte) (*file, error) {
	f := &file{image: bytes.Clone(data)}
	if _, err := binary.Decode(data, order, &f.header); err != nil {
		return nil, errors.New("it ends within its ELF header")
	}
	if elf.Class(f.header.Ident[elf.EI_CLASS]) != elf.ELFCLASS64 {
		return nil, errors.New("it is not a 64-bit ELF object")
	}
	if err := f.parseSections(); err != nil {
		return nil, err
	}
	if err := f.parseSymbols(); err != nil {
		return nil, err
	}
	return f, f.parseRelocations()
}

func (f *file) parseSections() error {
	table, ok := within(f.image, f.header.Shoff, uint64(f.header.Shnum)*uint64(binary.Size(elf.Section64{})))
	if !ok {
		return fmt.Errorf("its table of sections, at offset %d, runs past the end of the file", f.header.Shoff)
	}
	for i, header := range decodeAll[elf.Section64](table) {
		s := &section{Section64: header, index: uint16(i)}
		if !s.is(elf.SHT_NOBITS) {
			s.data, ok = within(f.image, s.Off, s.Size)
		}
		if !ok {
			return fmt.Errorf("section %d, at offset %d, runs past the end of the file", i, s.Off)
		}
		f.sections = append(f.sections, s)
	}
	f.sectionNames = f.sectionAt(uint32(f.header.Shstrndx))
	if f.sectionNames == nil {
		return errors.New("its sections have no names")
	}
	for _, s := range f.sections {
		s.name = stringAt(f.sectionNames.data, s.Name)
	}
	return nil
}

func (f *file) parseSymbols() error {
	at := slices.IndexFunc(f.sections, func(s *section) bool { return s.is(elf.SHT_SYMTAB) })
	if at < 0 {
		return errors.New("it has no symbol table; strip an object only with 'llvm-strip -g'")
	}
	f.symbolTable = f.sections[at]
	f.symbolNames = f.sectionAt(f.symbolTable.Link)
	if f.symbolNames == nil {
		return errors.New("its symbols have no names")
	}
	for _, entry := range decodeAll[elf.Sym64](f.symbolTable.data) {
		f.symbols = append(f.symbols, &symbol{entry, stringAt(f.symbolNames.data, entry.Name)})
	}
	return nil
}

// parseRelocations leaves out those of debug information, which are most, and which loading does not use.
func (f *file) parseRelocations() error {
	for _, s := range f.sections {
		target := f.sectionAt(s.Info)
		if !s.is(elf.SHT_REL) || target == nil || !target.isCode() && !target.isData() {
			continue
		}
		s.relocations = decodeAll[elf.Rel64](s.data)
		for _, r := range s.relocations {
			if index := elf.R_SYM64(r.Info); uint64(index) >= uint64(len(f.symbols)) {
				return fmt.Errorf("section %s refers to symbol %d, which does not exist", s.name, index)
			}
		}
	}
	return nil
}

// bytes writes the edited object. What has changed its size goes after the old contents.
func (f *file) bytes() []byte {
	var symbols []elf.Sym64
	for _, s := range f.symbols {
		symbols = append(symbols, s.Sym64)
	}
	f.symbolTable.replace(encodeAll(symbols))
	out := f.image
	var headers []elf.Section64
	for _, s := range f.sections {
		if s.relocations != nil {
			s.replace(encodeAll(s.relocations))
		}
		if s.replaced {
			s.Off, s.Size = uint64(len(out)), uint64(len(s.data))
			out = append(out, s.data...)
		}
		headers = append(headers, s.Section64)
	}
	f.header.Shoff = uint64(len(out))
	copy(out, encodeAll([]elf.Header64{f.header}))
	return append(out, encodeAll(headers)...)
}

// sectionAt is nil for an undefined symbol's index, and for one that is reserved or out of range.
func (f *file) sectionAt(index uint32) *section {
	if index == 0 || uint64(index) >= uint64(len(f.sections)) {
		return nil
	}
	return f.sections[index]
}

func (f *file) sectionOf(s *symbol) *section { return f.sectionAt(uint32(s.Shndx)) }

func (f *file) sectionNamed(name string) *section {
	if at := slices.IndexFunc(f.sections, func(s *section) bool { return s.name == name }); at >= 0 {
		return f.sections[at]
	}
	return nil
}

func (f *file) renameSection(s *section, name string) {
	s.name, s.Name = name, f.sectionNames.addString(name)
}

func (f *file) renameSymbol(s *symbol, name string) {
	s.name, s.Name = name, f.symbolNames.addString(name)
}

func (f *file) addSymbol(kind elf.SymType, in *section) *symbol {
	s := &symbol{Sym64: elf.Sym64{Info: elf.ST_INFO(elf.STB_LOCAL, kind), Shndx: in.index}}
	f.symbols = append(f.symbols, s)
	return s
}

func (s *section) is(kind elf.SectionType) bool { return elf.SectionType(s.Type) == kind }

func (s *section) isCode() bool {
	return s.is(elf.SHT_PROGBITS) && elf.SectionFlag(s.Flags)&elf.SHF_EXECINSTR != 0
}

func (s *section) replace(data []byte) { s.data, s.replaced = data, true }

func (s *section) addString(text string) uint32 {
	offset := uint32(len(s.data))
	s.replace(append(s.data, text+"\x00"...))
	return offset
}

func (s *symbol) kind() elf.SymType { return elf.ST_TYPE(s.Info) }

func (s *symbol) binding() elf.SymBind { return elf.ST_BIND(s.Info) }

// within cuts out a range, such that appending to it cannot overwrite what follows.
func within(data []byte, offset, size uint64) ([]byte, bool) {
	if offset > uint64(len(data)) || size > uint64(len(data))-offset {
		return nil, false
	}
	return slices.Clip(data[offset : offset+size]), true
}

func stringAt(table []byte, offset uint32) string {
	return wire.Text(table[min(uint64(offset), uint64(len(table))):])
}

type entry interface {
	elf.Header64 | elf.Section64 | elf.Sym64 | elf.Rel64 | uint32
}

// decodeAll reads as many whole entries as there are.
func decodeAll[T entry](data []byte) []T {
	var one T
	entries := make([]T, len(data)/binary.Size(one))
	_, _ = binary.Decode(data, order, entries) // they fit, by their count
	return entries
}

func encodeAll[T entry](entries []T) []byte {
	data, _ := binary.Append(nil, order, entries) // only types without a fixed size fail
	return data
}

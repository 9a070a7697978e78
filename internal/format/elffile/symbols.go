package elffile

import (
	"debug/elf"
	"fmt"
	"strings"

	"hotbee/internal/format/wire"
)

// Symbol is a named range of addresses.
type Symbol struct {
	Name       string // as in the file, not demangled
	Addr, Size uint64
	Kind       SymbolKind
	Binding    elf.SymBind

	// room is the distance to the end of the section, which bounds a symbol that states no size.
	room uint64
}

// SymbolKind is what a symbol names.
type SymbolKind uint8

// The kinds of symbol.
const (
	Function SymbolKind = iota
	// Resolver is an indirect function (STT_GNU_IFUNC): code that runs once, to pick an implementation.
	Resolver
	// Label is a place in code that has no type, as assembly often leaves it.
	Label
	// Stub is an entry of the procedure linkage table, named NAME@plt.
	Stub
	Variable
)

// maxSymbols bounds the memory of one table.
const maxSymbols = 4 << 20

// rawSymbol is an entry of a symbol table.
type rawSymbol struct {
	name        uint32
	info, other uint8
	section     elf.SectionIndex
	value, size uint64
}

// rawTable is a symbol table with its names.
type rawTable struct {
	file    *File
	entries []byte
	names   stringTable
}

func (f *File) readRawTable(s *Section) (rawTable, error) {
	if s.Size/f.byClass(elf.Sym32Size, elf.Sym64Size) > maxSymbols {
		return rawTable{}, fmt.Errorf("section %q holds over %d symbols", s.Name, maxSymbols)
	}
	entries, err := f.Read(s.Offset, s.Size)
	if err != nil {
		return rawTable{}, fmt.Errorf("section %q: %w", s.Name, err)
	}
	namesSection, err := f.sectionAt(s.Link)
	if err != nil {
		return rawTable{}, fmt.Errorf("section %q: %w", s.Name, err)
	}
	names, err := f.Data(namesSection)
	return rawTable{f, entries, asStringTable(names)}, err
}

func (t rawTable) len() uint64 {
	if t.file == nil {
		return 0
	}
	return uint64(len(t.entries)) / t.file.byClass(elf.Sym32Size, elf.Sym64Size)
}

// at returns the null symbol for an index beyond the table.
func (t rawTable) at(index uint64) rawSymbol {
	if index >= t.len() {
		return rawSymbol{}
	}
	if t.file.Is64 {
		r := wire.NewReader(t.entries[index*elf.Sym64Size:], t.file.BigEndian)
		return rawSymbol{
			name:    r.U32(),
			info:    r.U8(),
			other:   r.U8(),
			section: elf.SectionIndex(r.U16()),
			value:   r.U64(),
			size:    r.U64(),
		}
	}
	r := wire.NewReader(t.entries[index*elf.Sym32Size:], t.file.BigEndian)
	return rawSymbol{
		name:    r.U32(),
		value:   uint64(r.U32()),
		size:    uint64(r.U32()),
		info:    r.U8(),
		other:   r.U8(),
		section: elf.SectionIndex(r.U16()),
	}
}

// Symbols returns what .symtab defines, in its order. A stripped file has none.
func (f *File) Symbols() ([]Symbol, error) { return f.readSymbols(elf.SHT_SYMTAB) }

// DynamicSymbols returns what .dynsym defines, in its order.
func (f *File) DynamicSymbols() ([]Symbol, error) { return f.readSymbols(elf.SHT_DYNSYM) }

func (f *File) readSymbols(tableType elf.SectionType) ([]Symbol, error) {
	sections, err := f.sections()
	tableSection := f.sectionOfType(tableType)
	if tableSection == nil {
		return nil, err
	}
	table, err := f.readRawTable(tableSection)
	if err != nil {
		return nil, err
	}
	symbols := make([]Symbol, 0, table.len())
	for i := range table.len() {
		raw := table.at(i)
		if raw.section == elf.SHN_UNDEF || raw.section >= elf.SHN_LORESERVE || int(raw.section) >= len(sections) {
			continue
		}
		section, name := &sections[raw.section], table.names.at(raw.name)
		kind, ok := kindOf(raw, name, section)
		if !ok {
			continue
		}
		if f.Machine == elf.EM_ARM && kind != Variable {
			raw.value &^= 1 // the mark of Thumb code
		}
		if f.Type == elf.ET_REL {
			if section.Type == elf.SHT_NOBITS && section.Flags&elf.SHF_EXECINSTR == 0 {
				continue
			}
			raw.value += section.Addr
		}
		var room uint64
		if raw.value >= section.Addr && raw.value-section.Addr < section.Size {
			room = section.Size - (raw.value - section.Addr)
		}
		symbols = append(symbols, Symbol{
			Name: name, Addr: raw.value, Size: min(raw.size, room), Kind: kind,
			Binding: elf.ST_BIND(raw.info), room: room,
		})
	}
	return symbols, nil
}

// kindOf keeps the symbols that perf keeps.
func kindOf(raw rawSymbol, name string, section *Section) (SymbolKind, bool) {
	if name == "" || section.Flags&elf.SHF_ALLOC == 0 {
		return 0, false
	}
	switch elf.ST_TYPE(raw.info) {
	case elf.STT_FUNC:
		return Function, true
	case elf.STT_GNU_IFUNC:
		return Resolver, true
	case elf.STT_OBJECT:
		return Variable, true
	case elf.STT_NOTYPE:
		visibility := elf.ST_VISIBILITY(raw.other)
		hidden := visibility == elf.STV_HIDDEN || visibility == elf.STV_INTERNAL
		// Arm and RISC-V mark runs of code and data with $x, $d and the like.
		return Label, !hidden && section.Flags&elf.SHF_EXECINSTR != 0 && !strings.HasPrefix(name, "$")
	default:
		return 0, false
	}
}

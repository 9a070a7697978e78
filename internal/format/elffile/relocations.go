package elffile

import (
	"debug/elf"
	"encoding/binary"
	"iter"
)

type relocation struct {
	offset, symbol, addend uint64
	kind                   uint32
}

// relocations reads a section of type REL or RELA. A nil section has none.
func (f *File) relocations(s *Section) (iter.Seq[relocation], error) {
	data, err := f.Data(s)
	return func(yield func(relocation) bool) {
		for r := f.reader(data); r.Len() > 0; {
			entry := relocation{offset: f.word(&r)}
			info := f.word(&r)
			if f.Is64 {
				entry.symbol, entry.kind = info>>32, uint32(info)
			} else {
				entry.symbol, entry.kind = info>>8, uint32(info&0xff)
			}
			if s.Type == elf.SHT_RELA {
				entry.addend = f.word(&r)
			}
			if r.Err() != nil || !yield(entry) {
				return
			}
		}
	}, err
}

type relocationKind struct {
	machine elf.Machine
	kind    uint32
}

// absoluteWidths lists the relocations that debug sections use: a symbol's value plus an addend, of so many bytes.
var absoluteWidths = map[relocationKind]uint64{
	{elf.EM_X86_64, uint32(elf.R_X86_64_64)}:      8,
	{elf.EM_X86_64, uint32(elf.R_X86_64_32)}:      4,
	{elf.EM_AARCH64, uint32(elf.R_AARCH64_ABS64)}: 8,
	{elf.EM_AARCH64, uint32(elf.R_AARCH64_ABS32)}: 4,
	{elf.EM_386, uint32(elf.R_386_32)}:            4,
	{elf.EM_BPF, 1}:                               8, // R_BPF_64_64, which LLVM before 13 used for data
	{elf.EM_BPF, 2}:                               8, // R_BPF_64_ABS64
	{elf.EM_BPF, 3}:                               4, // R_BPF_64_ABS32
	{elf.EM_BPF, 10}:                              4, // R_BPF_64_32, likewise before LLVM 13
}

// LinkedData is Data for a debug section.
// In an unlinked object it also fills in addresses and offsets, as a linker would.
func (f *File) LinkedData(s *Section) ([]byte, error) {
	data, err := f.Data(s)
	if err != nil || s == nil || f.Type != elf.ET_REL {
		return data, err
	}
	list := f.findSection(func(other *Section) bool {
		return (other.Type == elf.SHT_REL || other.Type == elf.SHT_RELA) && int(other.Info) == s.Index
	})
	symbolSection := f.sectionOfType(elf.SHT_SYMTAB)
	if list == nil || symbolSection == nil {
		return data, nil
	}
	symbols, err := f.readRawTable(symbolSection)
	if err != nil {
		return nil, err
	}
	relocations, err := f.relocations(list)
	if err != nil {
		return nil, err
	}
	for r := range relocations {
		width := absoluteWidths[relocationKind{f.Machine, r.kind}]
		if width == 0 || r.offset > uint64(len(data)) || width > uint64(len(data))-r.offset {
			continue
		}
		symbol := symbols.at(r.symbol)
		value := symbol.value + r.addend
		if home, err := f.sectionAt(uint32(symbol.section)); err == nil {
			value += home.Addr
		}
		field := data[r.offset:][:width]
		if list.Type == elf.SHT_REL {
			stored := f.reader(field)
			value += stored.Uint(len(field))
		}
		f.put(field, value)
	}
	return data, nil
}

func (f *File) put(field []byte, value uint64) {
	var word [8]byte
	if f.BigEndian {
		binary.BigEndian.PutUint64(word[:], value)
		copy(field, word[8-len(field):])
	} else {
		binary.LittleEndian.PutUint64(word[:], value)
		copy(field, word[:])
	}
}

// Pointer returns the address that is stored at addr once the file is loaded, or 0.
func (f *File) Pointer(addr uint64) uint64 {
	if offset, ok := f.Offset(addr); ok {
		field, _ := f.Read(offset, uint64(f.AddrSize())) // unreadable, it gives 0
		r := f.reader(field)
		if stored := f.word(&r); stored != 0 {
			return stored
		}
	}
	// Some linkers leave all of it to the dynamic linker.
	relocations, _ := f.relocations(f.Section(".rela.dyn")) // unreadable, it has none
	for r := range relocations {
		if r.offset == addr && r.symbol == 0 {
			return r.addend
		}
	}
	return 0
}

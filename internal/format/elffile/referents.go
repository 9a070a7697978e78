package elffile

import "debug/elf"

// Referent is what a linker would fill in at a place in an unlinked object's code.
type Referent struct {
	// Addr is the place.
	Addr uint64
	// Name is a symbol's. It is a section's if IsLocal is set, and Target is then where a branch would go.
	Name    string
	IsLocal bool
	Target  uint64
}

// Referents lists those of the section that holds an address. A linked file has none.
func (f *File) Referents(addr uint64) ([]Referent, error) {
	code := f.findSection(func(s *Section) bool { return s.Flags&elf.SHF_EXECINSTR != 0 && addr-s.Addr < s.Size })
	symbolSection := f.sectionOfType(elf.SHT_SYMTAB)
	if f.Type != elf.ET_REL || code == nil || symbolSection == nil {
		return nil, nil
	}
	symbols, err := f.readRawTable(symbolSection)
	if err != nil {
		return nil, err
	}
	list := f.findSection(func(s *Section) bool { return s.Type == elf.SHT_RELA && int(s.Info) == code.Index })
	relocations, err := f.relocations(list)
	if err != nil {
		return nil, err
	}
	var referents []Referent
	for r := range relocations {
		symbol := symbols.at(r.symbol)
		referent := Referent{Addr: code.Addr + r.offset, Name: symbols.names.at(symbol.name)}
		home, err := f.sectionAt(uint32(symbol.section))
		if err == nil && elf.ST_TYPE(symbol.info) == elf.STT_SECTION {
			referent.Name = home.Name
			referent.IsLocal = true
			referent.Target = home.Addr + r.addend + f.branchBias()
		}
		referents = append(referents, referent)
	}
	return referents, nil
}

// branchBias is the distance from a branch's operand to the address that it counts from.
func (f *File) branchBias() uint64 {
	if f.Machine == elf.EM_X86_64 {
		return 4
	}
	return 0
}

// placeSections gives addresses to the sections of an unlinked object: their offsets. The code that a debug file
// only describes has no offset of its own, so it goes beyond the end of the file.
func (f *File) placeSections(sections []Section) {
	free := f.size
	for i := range sections {
		s := &sections[i]
		switch {
		case s.Type == elf.SHT_NOBITS && s.Flags&elf.SHF_EXECINSTR != 0:
			s.Addr = free
			free += s.Size
		case s.Flags&elf.SHF_ALLOC != 0:
			s.Addr = s.Offset
		}
	}
}

package elffile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"unsafe"

	"github.com/klauspost/compress/zlib"
)

// Section is a section header.
type Section struct {
	Index              int
	Name               string
	Type               elf.SectionType
	Flags              elf.SectionFlag
	Addr, Offset, Size uint64
	Link, Info         uint32

	align      uint64
	nameOffset uint32
}

const (
	maxSections = 1 << 20
	// A compressed section may grow to smallExpansion bytes, or to maxExpansion times its size. DWARF grows 3 to 10 times.
	smallExpansion = 4 << 20
	maxExpansion   = 100
)

// Sections returns the section headers, which callers must not change.
func (f *File) Sections() ([]Section, error) { return f.sections() }

// Section returns the first section of that name that has contents in this file, or nil.
// It also finds .debug_x under its old compressed name, .zdebug_x.
func (f *File) Section(name string) *Section {
	oldName := strings.Replace(name, ".debug_", ".zdebug_", 1)
	return f.findSection(func(s *Section) bool {
		return (s.Name == name || s.Name == oldName) && s.Type != elf.SHT_NOBITS
	})
}

func (f *File) sectionOfType(kind elf.SectionType) *Section {
	return f.findSection(func(s *Section) bool { return s.Type == kind })
}

func (f *File) findSection(matches func(*Section) bool) *Section {
	sections, _ := f.sections() // a file with damaged section headers has none
	for i := range sections {
		if matches(&sections[i]) {
			return &sections[i]
		}
	}
	return nil
}

func (f *File) sectionAt(index uint32) (*Section, error) {
	sections, err := f.sections()
	if err != nil {
		return nil, err
	}
	if uint64(index) >= uint64(len(sections)) {
		return nil, fmt.Errorf("a link names section %d of %d", index, len(sections))
	}
	return &sections[index], nil
}

func (f *File) readSections(t table, namesIndex uint32) ([]Section, error) {
	if t.offset == 0 {
		return nil, nil
	}
	if t.entrySize != f.byClass(40, 64) {
		return nil, fmt.Errorf("entries of %d bytes", t.entrySize)
	}
	// Numbers that do not fit the ELF header stand in the first section header.
	if t.count == 0 || namesIndex == uint32(elf.SHN_XINDEX) {
		first, err := f.readSectionHeaders(table{t.offset, t.entrySize, 1})
		if err != nil {
			return nil, err
		}
		if t.count == 0 {
			t.count = first[0].Size
		}
		if namesIndex == uint32(elf.SHN_XINDEX) {
			namesIndex = first[0].Link
		}
	}
	sections, err := f.readSectionHeaders(t)
	if err != nil {
		return nil, err
	}
	if uint64(namesIndex) >= t.count {
		return nil, fmt.Errorf("their names are in section %d of %d", namesIndex, t.count)
	}
	names, err := f.Read(sections[namesIndex].Offset, sections[namesIndex].Size)
	if err != nil {
		return nil, err
	}
	text := asStringTable(names)
	for i := range sections {
		sections[i].Name = text.at(sections[i].nameOffset)
	}
	if f.Type == elf.ET_REL {
		f.placeSections(sections)
	}
	return sections, nil
}

func (f *File) readSectionHeaders(t table) ([]Section, error) {
	if t.count > maxSections {
		return nil, fmt.Errorf("%d sections are over the limit of %d", t.count, maxSections)
	}
	data, err := f.Read(t.offset, t.count*t.entrySize)
	if err != nil {
		return nil, err
	}
	r := f.reader(data)
	sections := make([]Section, t.count)
	for i := range sections {
		sections[i] = Section{
			Index: i, nameOffset: r.U32(), Type: elf.SectionType(r.U32()), Flags: elf.SectionFlag(f.word(&r)),
			Addr: f.word(&r), Offset: f.word(&r), Size: f.word(&r), Link: r.U32(), Info: r.U32(),
			align: f.word(&r),
		}
		f.word(&r) // the size of an entry
	}
	return sections, r.Err()
}

// stringTable holds names that end in NUL. Being a string, it gives them out without copying.
type stringTable string

// asStringTable takes over bytes that nothing else refers to.
func asStringTable(owned []byte) stringTable {
	return stringTable(unsafe.String(unsafe.SliceData(owned), len(owned)))
}

// maxNameLength bounds the search for a name's end. Longer names are cut.
const maxNameLength = 16 << 10

func (t stringTable) at(offset uint32) string {
	if uint64(offset) >= uint64(len(t)) {
		return ""
	}
	rest := string(t[offset:])
	name, _, _ := strings.Cut(rest[:min(len(rest), maxNameLength)], "\x00")
	return name
}

// Data returns a copy of a section's contents, decompressed. A nil section has none.
func (f *File) Data(s *Section) ([]byte, error) {
	if s == nil || s.Type == elf.SHT_NOBITS {
		return nil, nil
	}
	data, err := f.Read(s.Offset, s.Size)
	if err == nil && s.IsCompressed() {
		data, err = f.decompress(s, data)
	}
	if err != nil {
		return nil, fmt.Errorf("section %q: %w", s.Name, err)
	}
	return data, nil
}

// IsCompressed says whether the contents differ from the bytes in the file.
func (s *Section) IsCompressed() bool {
	return s.Flags&elf.SHF_COMPRESSED != 0 || strings.HasPrefix(s.Name, ".zdebug_")
}

func (f *File) decompress(s *Section, data []byte) ([]byte, error) {
	var size uint64
	method := elf.COMPRESS_ZLIB
	if s.Flags&elf.SHF_COMPRESSED != 0 {
		r := f.reader(data)
		method = elf.CompressionType(r.U32())
		r.Bytes(f.byClass(0, 4))
		size = f.word(&r)
		f.word(&r) // alignment
		data = r.Rest()
		if r.Err() != nil {
			return nil, r.Err()
		}
	} else {
		rest, ok := bytes.CutPrefix(data, []byte("ZLIB"))
		if !ok || len(rest) < 8 {
			return data, nil // left as it was, since compression did not pay
		}
		size, data = binary.BigEndian.Uint64(rest), rest[8:]
	}
	if limit := expansionLimit(len(data)); size > limit {
		return nil, fmt.Errorf("%d compressed bytes claim to hold %d, over the limit of %d", len(data), size, limit)
	}
	if f.decompressed.Add(size) > MaxSectionSize {
		return nil, fmt.Errorf("the file's compressed sections hold over the limit of %d MB", MaxSectionSize>>20)
	}

	var stream io.Reader
	switch method {
	case elf.COMPRESS_ZLIB:
		inflater, err := zlib.NewReader(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		stream = inflater
	case elf.COMPRESS_ZSTD:
		decoder, err := newZstdReader(data)
		if err != nil {
			return nil, err
		}
		defer decoder.Close()
		stream = decoder
	default:
		return nil, errors.New("unknown compression " + method.String())
	}
	plain := make([]byte, size)
	if _, err := io.ReadFull(stream, plain); err != nil {
		return nil, fmt.Errorf("decompressing: %w", err)
	}
	return plain, nil
}

func expansionLimit(compressed int) uint64 {
	return min(max(smallExpansion, maxExpansion*uint64(compressed)), MaxSectionSize)
}

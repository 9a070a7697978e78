// Package elffile reads ELF files of either class and byte order. Unlike debug/elf it loads only the
// parts that are asked for, and checks every size against the file before it allocates.
//
// An address here is an ELF address, as in symbol tables and DWARF. Segments tie those to file offsets.
// An unlinked object, such as a kernel module or a BPF object, is read as if each section's address were its offset.
package elffile

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"

	"hotbee/internal/base/regularfile"
	"hotbee/internal/format/wire"
)

// ErrNotELF is the refusal of a file that does not start as ELF does.
var ErrNotELF = errors.New("not an ELF file")

// MaxSectionSize bounds what is loaded as one piece, and all that one file's sections may decompress to.
const MaxSectionSize = 512 << 20

// File is an open ELF file. Goroutines may share it.
type File struct {
	Type      elf.Type
	Machine   elf.Machine
	Is64      bool
	BigEndian bool
	Segments  []Segment

	source       io.ReaderAt
	size         uint64
	closer       io.Closer
	sections     func() ([]Section, error)
	decompressed atomic.Uint64
}

// Segment is a program header.
type Segment struct {
	Type                            elf.ProgType
	Flags                           elf.ProgFlag
	Offset, Addr, FileSize, MemSize uint64
	align                           uint64
}

// Open reads the headers of a regular file.
func Open(path string) (*File, error) {
	file, size, err := regularfile.Open(path)
	if err != nil {
		return nil, err
	}
	f, err := newFile(file, uint64(size))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	f.closer = file
	return f, nil
}

// Parse reads the headers of a file in memory.
func Parse(data []byte) (*File, error) {
	return newFile(bytes.NewReader(data), uint64(len(data)))
}

// New reads the headers of a file that stays the caller's to close.
func New(source io.ReaderAt, size int64) (*File, error) { return newFile(source, uint64(size)) }

// Close releases the file. What was loaded from it stays valid.
func (f *File) Close() error {
	if f.closer == nil {
		return nil
	}
	return f.closer.Close()
}

// Stat describes the file as it is now. It fails for one in memory.
func (f *File) Stat() (fs.FileInfo, error) {
	if file, ok := f.source.(fs.File); ok {
		return file.Stat()
	}
	return nil, errors.ErrUnsupported
}

// table places the program headers or the section headers.
type table struct{ offset, entrySize, count uint64 }

func newFile(source io.ReaderAt, size uint64) (*File, error) {
	const longestHeader = 64
	f := &File{source: source, size: size}
	header, err := f.Read(0, min(size, longestHeader))
	if err != nil {
		return nil, err
	}
	if len(header) < elf.EI_NIDENT || !bytes.HasPrefix(header, []byte(elf.ELFMAG)) {
		return nil, ErrNotELF
	}
	class, order := elf.Class(header[elf.EI_CLASS]), elf.Data(header[elf.EI_DATA])
	if class != elf.ELFCLASS32 && class != elf.ELFCLASS64 || order != elf.ELFDATA2LSB && order != elf.ELFDATA2MSB {
		return nil, fmt.Errorf("unknown ELF class %d or byte order %d", class, order)
	}
	f.Is64, f.BigEndian = class == elf.ELFCLASS64, order == elf.ELFDATA2MSB

	r := f.reader(header[elf.EI_NIDENT:])
	f.Type, f.Machine = elf.Type(r.U16()), elf.Machine(r.U16())
	r.U32()    // version
	f.word(&r) // entry point
	var segments, sections table
	segments.offset, sections.offset = f.word(&r), f.word(&r)
	r.Bytes(6) // flags, header size
	segments.entrySize, segments.count = uint64(r.U16()), uint64(r.U16())
	sections.entrySize, sections.count = uint64(r.U16()), uint64(r.U16())
	namesIndex := uint32(r.U16())
	if r.Err() != nil {
		return nil, errors.New("the ELF header is cut short")
	}
	if err := f.readSegments(segments); err != nil {
		return nil, fmt.Errorf("program headers: %w", err)
	}
	f.sections = sync.OnceValues(func() ([]Section, error) {
		all, err := f.readSections(sections, namesIndex)
		if err != nil {
			return nil, fmt.Errorf("section headers: %w", err)
		}
		return all, nil
	})
	return f, nil
}

func (f *File) readSegments(t table) error {
	if t.count == 0 {
		return nil
	}
	if t.entrySize != f.byClass(32, 56) {
		return fmt.Errorf("entries of %d bytes", t.entrySize)
	}
	data, err := f.Read(t.offset, t.count*t.entrySize)
	if err != nil {
		return err
	}
	r := f.reader(data)
	f.Segments = make([]Segment, t.count)
	for i := range f.Segments {
		s := &f.Segments[i]
		s.Type = elf.ProgType(r.U32())
		if f.Is64 {
			s.Flags = elf.ProgFlag(r.U32())
		}
		s.Offset, s.Addr = f.word(&r), f.word(&r)
		f.word(&r) // physical address
		s.FileSize, s.MemSize = f.word(&r), f.word(&r)
		if !f.Is64 {
			s.Flags = elf.ProgFlag(r.U32())
		}
		s.align = f.word(&r)
	}
	return r.Err()
}

func (f *File) reader(data []byte) wire.Reader { return wire.NewReader(data, f.BigEndian) }

// word takes a field as wide as an address.
func (f *File) word(r *wire.Reader) uint64 {
	if f.Is64 {
		return r.U64()
	}
	return uint64(r.U32())
}

// AddrSize is the number of bytes in an address.
func (f *File) AddrSize() int { return int(f.byClass(4, 8)) }

func (f *File) byClass(if32, if64 uint64) uint64 {
	if f.Is64 {
		return if64
	}
	return if32
}

// Size is the length of the file.
func (f *File) Size() uint64 { return f.size }

// Read returns a copy of size bytes at a file offset.
func (f *File) Read(offset, size uint64) ([]byte, error) {
	if err := f.checkRange(offset, size); err != nil {
		return nil, err
	}
	if size > MaxSectionSize {
		return nil, fmt.Errorf("%d bytes at offset %#x are over the limit of %d MB", size, offset, MaxSectionSize>>20)
	}
	data := make([]byte, size)
	if n, err := f.source.ReadAt(data, int64(offset)); n < len(data) {
		return nil, fmt.Errorf("reading %d bytes at offset %#x: %w", size, offset, err)
	}
	return data, nil
}

func (f *File) checkRange(offset, size uint64) error {
	if offset > f.size || size > f.size-offset {
		return fmt.Errorf("%d bytes at offset %#x lie beyond the file's end at %#x", size, offset, f.size)
	}
	return nil
}

// Address returns the address at which a file offset is loaded.
func (f *File) Address(offset uint64) (uint64, bool) {
	if f.Type == elf.ET_REL {
		return offset, offset < f.size
	}
	for _, s := range f.Segments {
		if s.Type == elf.PT_LOAD && offset >= s.Offset && offset-s.Offset < s.FileSize {
			return offset - s.Offset + s.Addr, true
		}
	}
	return 0, false
}

// Offset returns the file offset that is loaded at an address.
func (f *File) Offset(addr uint64) (uint64, bool) {
	if f.Type == elf.ET_REL {
		return addr, addr < f.size
	}
	for _, s := range f.Segments {
		if s.Type == elf.PT_LOAD && addr >= s.Addr && addr-s.Addr < s.FileSize {
			return addr - s.Addr + s.Offset, true
		}
	}
	return 0, false
}

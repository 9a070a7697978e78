package binaries

import (
	"debug/elf"
	"errors"

	"hotbee/internal/format/cfi"
	"hotbee/internal/format/elffile"
)

// FrameRules returns the call frame information for a file offset, from .eh_frame or else .debug_frame.
// It decodes them anew on each call.
func (b *Binary) FrameRules(fileOffset uint64) (*cfi.Row, bool) {
	addr, ok := b.file.Address(fileOffset)
	if !ok {
		return nil, false
	}
	row, err := b.ehFrame().Row(addr)
	if errors.Is(err, cfi.ErrNoEntry) {
		row, err = b.debugFrame().Row(addr - b.debugFrameFile().shift)
	}
	if err != nil && !errors.Is(err, cfi.ErrNoEntry) {
		b.note(errors.New("some of its call frame information is damaged"))
	}
	return row, err == nil
}

func frameSection(file *elffile.File, data []byte, addr uint64) cfi.Section {
	return cfi.Section{Data: data, Addr: addr, BigEndian: file.BigEndian, AddrSize: file.AddrSize()}
}

func (b *Binary) loadEHFrame() *cfi.Table {
	var offset, size, addr uint64
	if section := b.file.Section(".eh_frame"); section != nil {
		offset = section.Offset
		size = section.Size
		addr = section.Addr
	} else {
		offset, size, addr = b.ehFrameBySegments()
	}
	data, err := b.file.Read(offset, size)
	b.note(err)
	table, err := cfi.Parse(frameSection(b.file, data, addr))
	b.note(err)
	return table
}

// ehFrameBySegments serves files without section headers. Its size reaches to the end of the segment.
func (b *Binary) ehFrameBySegments() (offset, size, addr uint64) {
	const headerSize = 12
	for _, s := range b.file.Segments {
		if s.Type == elf.PT_GNU_EH_FRAME {
			header, _ := b.file.Read(s.Offset, min(s.FileSize, headerSize)) // unreadable, it gives no address
			addr, _ = cfi.FramesAddress(frameSection(b.file, header, s.Addr))
			break
		}
	}
	for _, s := range b.file.Segments {
		if within := addr - s.Addr; addr != 0 && s.Type == elf.PT_LOAD && within < s.FileSize {
			return s.Offset + within, s.FileSize - within, addr
		}
	}
	return 0, 0, 0
}

func (b *Binary) debugFrameFile() debugFile {
	if b.file.Section(".debug_frame") == nil && b.debugFile().File != nil {
		return b.debugFile()
	}
	return debugFile{File: b.file}
}

func (b *Binary) loadDebugFrame() *cfi.Table {
	file := b.debugFrameFile().File
	data, err := file.LinkedData(file.Section(".debug_frame"))
	b.note(err)
	section := frameSection(file, data, 0)
	section.DebugFrame = true
	table, err := cfi.Parse(section)
	b.note(err)
	return table
}

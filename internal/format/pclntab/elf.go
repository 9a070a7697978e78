package pclntab

import (
	"bytes"
	"encoding/binary"

	"hotbee/internal/format/elffile"
)

// Read finds the table of a Go binary. It returns nil for any other file.
func Read(file *elffile.File) (*Table, error) {
	text := file.Section(".text")
	if text == nil {
		return nil, nil
	}
	for _, name := range []string{".gopclntab", ".data.rel.ro.gopclntab"} {
		if section := file.Section(name); section != nil {
			data, err := file.Data(section)
			if err != nil {
				return nil, err
			}
			return Parse(data, file.BigEndian, textStart(file, text, section.Addr))
		}
	}
	if file.Section(".go.buildinfo") == nil {
		return nil, nil
	}
	// Before Go 1.26, the system's linker merged a position-independent binary's table into this section.
	section := file.Section(".data.rel.ro")
	data, err := file.Data(section)
	if err != nil {
		return nil, err
	}
	for _, magic := range []uint32{go1_20, go1_18, go1_16} {
		header := append(binary.LittleEndian.AppendUint32(nil, magic), 0, 0)
		if start := bytes.Index(data, header); start >= 0 {
			if table, err := Parse(data[start:], false, textStart(file, text, section.Addr+uint64(start))); err == nil {
				return table, nil
			}
		}
	}
	return nil, nil
}

// textStart returns the address of runtime.text, before which cgo puts C code in .text. Up to Go 1.25 the
// table's header points to it, and since then runtime.moduledata, which has a section of its own.
func textStart(file *elffile.File, text *elffile.Section, tableAddr uint64) uint64 {
	const wordsBeforeText = 22
	size := uint64(file.AddrSize())
	pointer := tableAddr + 8 + 2*size
	if module := file.Section(".go.module"); module != nil {
		pointer = module.Addr + wordsBeforeText*size
	}
	if addr := file.Pointer(pointer); addr-text.Addr < text.Size {
		return addr
	}
	return text.Addr
}

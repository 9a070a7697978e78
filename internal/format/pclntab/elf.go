package pclntab

import (
	"bytes"
	"encoding/binary"

	"hotbee/internal/format/elffile"
	"hotbee/internal/format/wire"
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
			return Parse(data, file.BigEndian, textStart(file, text))
		}
	}
	if file.Section(".go.buildinfo") == nil {
		return nil, nil
	}
	// Before Go 1.26, the system's linker merged a position-independent binary's table into this section.
	data, err := file.Data(file.Section(".data.rel.ro"))
	if err != nil {
		return nil, err
	}
	for _, magic := range []uint32{go1_20, go1_18, go1_16} {
		header := append(binary.LittleEndian.AppendUint32(nil, magic), 0, 0)
		if start := bytes.Index(data, header); start >= 0 {
			if table, err := Parse(data[start:], false, textStart(file, text)); err == nil {
				return table, nil
			}
		}
	}
	return nil, nil
}

// textStart returns the address of runtime.text. With cgo, C code comes before it in .text.
// Since Go 1.26 only runtime.moduledata holds it, in a section of its own.
func textStart(file *elffile.File, text *elffile.Section) uint64 {
	const wordsBeforeText = 22
	module := file.Section(".go.module")
	if module == nil {
		return text.Addr
	}
	offset := uint64(wordsBeforeText * file.AddrSize())
	data, _ := file.Data(module) // unreadable, it gives an address of 0
	r := wire.NewReader(data, file.BigEndian)
	r.Bytes(offset)
	addr := r.Uint(file.AddrSize())
	if addr == 0 {
		addr = file.RelocatedPointer(module.Addr + offset)
	}
	if addr-text.Addr < text.Size {
		return addr
	}
	return text.Addr
}

package elffile

import (
	"fmt"
	"hash/crc32"
	"io"
)

// DebugLink returns the name and checksum that .gnu_debuglink gives of the file's separate debug file.
func (f *File) DebugLink() (name string, checksum uint32, ok bool) {
	data, err := f.Data(f.Section(".gnu_debuglink"))
	r := f.reader(data)
	name = r.CString()
	r.Bytes(uint64(-(len(name) + 1) & 3))
	checksum = r.U32()
	return name, checksum, err == nil && r.Err() == nil && name != ""
}

// Checksum returns the CRC-32 of the whole file, which a debug link must match.
func (f *File) Checksum() (uint32, error) {
	sum := crc32.NewIEEE()
	_, err := io.Copy(sum, io.NewSectionReader(f.source, 0, int64(f.size)))
	return sum.Sum32(), err
}

// SupplementLink returns the path and build ID of the file to which dwz moved the DWARF that several files share.
func (f *File) SupplementLink() (path string, buildID []byte, ok bool) {
	data, err := f.Data(f.Section(".gnu_debugaltlink"))
	r := f.reader(data)
	path, buildID = r.CString(), r.Rest()
	return path, buildID, err == nil && len(buildID) > 0 && len(buildID) <= maxBuildIDSize
}

// MiniDebugInfo returns the small ELF file in .gnu_debugdata, which holds the symbols that .dynsym lacks, or nil.
func (f *File) MiniDebugInfo() (*File, error) {
	packed, err := f.Data(f.Section(".gnu_debugdata"))
	if err != nil || packed == nil {
		return nil, err
	}
	mini, err := ParseCompressed(packed)
	if err != nil {
		return nil, fmt.Errorf("section .gnu_debugdata: %w", err)
	}
	return mini, nil
}

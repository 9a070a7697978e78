package elffile

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"

	"github.com/ulikunitz/xz"

	"hotbee/internal/format/wire"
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
	plain, err := unpackXZ(packed)
	if err != nil {
		return nil, fmt.Errorf("section .gnu_debugdata: %w", err)
	}
	return Parse(plain)
}

func unpackXZ(packed []byte) ([]byte, error) {
	if err := checkXZ(packed); err != nil {
		return nil, err
	}
	stream, err := xz.ReaderConfig{SingleStream: true}.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	limit := min(expansionLimit(len(packed)), maxMiniDebugSize)
	plain, err := io.ReadAll(io.LimitReader(stream, int64(limit)+1))
	if uint64(len(plain)) > limit {
		return nil, fmt.Errorf("it expands beyond the limit of %d bytes", limit)
	}
	return plain, err
}

const maxMiniDebugSize = 128 << 20

// checkXZ walks an xz stream's blocks, because the decoder allocates whatever dictionary each one asks for,
// up to 4 GB. Section 3 of the .xz file format gives the layout.
func checkXZ(packed []byte) error {
	const (
		streamHeaderSize  = 12
		maxDictionaryCode = 28 // 64 MB, as xz -9 uses
		maxBlocks         = 256
	)
	errDamaged := errors.New("the xz stream is damaged")
	if len(packed) < streamHeaderSize {
		return errDamaged
	}
	var checkSize uint64
	if kind := packed[7] & 0xf; kind != 0 {
		checkSize = 4 << ((kind - 1) / 3)
	}
	r := wire.NewReader(packed[streamHeaderSize:], true)
	for range maxBlocks {
		headerWords := uint64(r.U8())
		if headerWords == 0 { // the index, or the end of the data
			return r.Err()
		}
		header := r.Sub(4*headerWords + 3)
		flags := header.U8()
		for range bits.OnesCount8(flags >> 6) { // the compressed and the plain size
			header.Uvarint()
		}
		const lzma2 = 0x21
		if flags&3 != 0 || header.Uvarint() != lzma2 || header.Uvarint() != 1 {
			return errors.New("the xz stream uses a filter other than LZMA2")
		}
		if header.U8() > maxDictionaryCode {
			return errors.New("the xz stream asks for a dictionary of over 64 MB")
		}
		skipLZMA2(&r)
		r.Bytes(uint64(-(len(packed)-r.Len())&3) + checkSize)
	}
	return errDamaged
}

func skipLZMA2(r *wire.Reader) {
	for control := r.U8(); control != 0; control = r.U8() {
		if control >= 0x80 { // a compressed chunk gives its plain size first
			r.U16()
		}
		size := uint64(r.U16()) + 1
		if control >= 0xc0 { // and perhaps new properties
			size++
		}
		r.Bytes(size)
	}
}

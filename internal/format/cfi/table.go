// Package cfi reads DWARF call frame information, which tells at each instruction where the caller's
// registers are. It follows DWARF 5 section 6.4 for .debug_frame and the Linux Standard Base for .eh_frame.
package cfi

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"

	"hotbee/internal/format/wire"
)

// Section is the contents of .eh_frame or .debug_frame.
type Section struct {
	Data       []byte
	Addr       uint64 // where .eh_frame is loaded
	DebugFrame bool
	BigEndian  bool
	AddrSize   int
}

// Table finds the rules for an address. It never changes, so goroutines may share it.
type Table struct {
	section   Section
	functions []function // by address
	commons   []common
}

// function is a frame description entry (FDE).
type function struct {
	start, size uint64
	// program and end are offsets in the section.
	program, end uint32
	common       uint32
}

// common is a common information entry (CIE).
type common struct {
	codeAlign       uint64
	dataAlign       int64
	returnColumn    uint64
	encoding        byte
	hasAugmentation bool
	isSignalFrame   bool
	program, end    uint32
}

// cursor is a reader that knows its offset in the section.
type cursor struct {
	wire.Reader
	end int
}

func (c *cursor) offset() int { return c.end - c.Len() }

func (s *Section) cursor(start, end int) cursor {
	return cursor{wire.NewReader(s.Data[start:end], s.BigEndian), end}
}

// entry opens the entry at an offset. commonAt is the offset of an FDE's CIE.
func (s *Section) entry(offset int) (body cursor, commonAt uint64, isCommon bool, err error) {
	header := s.cursor(offset, len(s.Data))
	length, idSize := header.InitialLength()
	if header.Err() != nil || length > uint64(header.Len()) {
		return cursor{}, 0, false, errors.New("it runs past the end of the section")
	}
	idAt := header.offset()
	body = s.cursor(idAt, idAt+int(length))
	if !s.DebugFrame {
		id := body.U32()
		return body, uint64(idAt) - uint64(id), id == 0, nil
	}
	id := body.Uint(idSize)
	return body, id, id == math.MaxUint64>>(64-8*idSize), nil
}

// Parse indexes a section. With an error it still returns the table of the entries before the damage.
func Parse(section Section) (*Table, error) {
	t := &Table{section: section}
	err := t.index()
	slices.SortFunc(t.functions, func(a, b function) int { return cmp.Compare(a.start, b.start) })
	return t, err
}

const maxEntries = 2 << 20

func (t *Table) index() error {
	if uint64(len(t.section.Data)) > math.MaxInt32 {
		return errors.New("call frame information of over 2 GB")
	}
	commonIndex := map[uint64]uint32{}
	for offset := 0; offset < len(t.section.Data); {
		body, commonAt, isCommon, err := t.section.entry(offset)
		switch {
		case err != nil:
		case len(t.functions)+len(t.commons) == maxEntries:
			err = fmt.Errorf("it is over the limit of %d entries", maxEntries)
		case body.Err() != nil && t.section.DebugFrame: // padding
		case body.Err() != nil: // the terminator
			return nil
		case isCommon:
			// An entry of a kind unknown to us costs only the functions that use it.
			if c, ok := t.section.parseCommon(body); ok {
				commonIndex[uint64(offset)] = uint32(len(t.commons))
				t.commons = append(t.commons, c)
			}
		default:
			if index, ok := commonIndex[commonAt]; ok {
				err = t.addFunction(body, index)
			}
		}
		if err != nil {
			return fmt.Errorf("call frame entry at offset %#x: %w", offset, err)
		}
		offset = body.end
	}
	return nil
}

func (s *Section) parseCommon(body cursor) (c common, ok bool) {
	version, augmentation := body.U8(), body.CString()
	if version >= 4 {
		body.Bytes(2) // the sizes of addresses and segment selectors
	}
	c.codeAlign, c.dataAlign = body.Uvarint(), body.SLEB128()
	if version == 1 {
		c.returnColumn = uint64(body.U8())
	} else {
		c.returnColumn = body.Uvarint()
	}
	var data cursor
	augmentation, c.hasAugmentation = strings.CutPrefix(augmentation, "z")
	if c.hasAugmentation {
		data.Reader = body.Sub(body.Uvarint())
	}
	for _, letter := range augmentation {
		switch letter {
		case 'R':
			c.encoding = data.U8()
		case 'S':
			c.isSignalFrame = true
		case 'L': // exception tables
			data.U8()
		case 'P': // the personality routine
			if _, ok := s.pointer(&data, data.U8()&formatMask); !ok {
				return c, false
			}
		case 'B', 'G': // arm64's B key and tagged frames
		default:
			return c, false
		}
	}
	c.program, c.end = uint32(body.offset()), uint32(body.end)
	return c, version <= 4 && body.Err() == nil && data.Err() == nil
}

func (t *Table) addFunction(body cursor, commonIndex uint32) error {
	c := &t.commons[commonIndex]
	start, startOK := t.section.pointer(&body, c.encoding)
	size, sizeOK := t.section.pointer(&body, c.encoding&formatMask)
	if c.hasAugmentation {
		body.Bytes(body.Uvarint())
	}
	// Linkers leave the entries of discarded functions at address 0.
	if startOK && sizeOK && start != 0 && size != 0 {
		t.functions = append(t.functions, function{start, size, uint32(body.offset()), uint32(body.end), commonIndex})
	}
	return body.Err()
}

// Pointer encodings (DW_EH_PE_*): a format in the low bits, and what the value is relative to.
const (
	formatMask    = 0x0f
	formatSigned  = 0x08
	formatAddress = 0x00
	formatLEB128  = 0x01
	format2Bytes  = 0x02
	format8Bytes  = 0x04
	relativeToPC  = 0x10
)

func (s *Section) pointer(c *cursor, encoding byte) (value uint64, ok bool) {
	place := s.Addr + uint64(c.offset())
	signed := encoding&formatSigned != 0
	switch format := encoding & formatMask &^ formatSigned; {
	case format == formatAddress:
		value = c.Uint(s.AddrSize)
	case format == formatLEB128 && signed:
		value = uint64(c.SLEB128())
	case format == formatLEB128:
		value = c.Uvarint()
	case format <= format8Bytes:
		value = fixedSize(&c.Reader, 2<<(format-format2Bytes), signed)
	default:
		return 0, false
	}
	switch encoding &^ formatMask {
	case 0:
	case relativeToPC:
		value += place
	default:
		return 0, false
	}
	if s.AddrSize == 4 {
		value &= math.MaxUint32
	}
	return value, c.Err() == nil
}

func fixedSize(r *wire.Reader, size int, signed bool) uint64 {
	value := r.Uint(size)
	unused := 64 - 8*size
	if signed {
		return uint64(int64(value<<unused) >> unused)
	}
	return value
}

// FramesAddress returns the address of .eh_frame, given .eh_frame_hdr. That finds it in a file without section headers.
func FramesAddress(header Section) (uint64, bool) {
	c := header.cursor(0, len(header.Data))
	version, encoding := c.U8(), c.U8()
	c.Bytes(2) // how the search table is encoded
	addr, ok := header.pointer(&c, encoding)
	return addr, ok && version == 1
}

// ErrNoEntry is the answer for an address that the table does not cover.
var ErrNoEntry = errors.New("no call frame information covers the address")

// Row returns the rules that hold at an address.
func (t *Table) Row(addr uint64) (*Row, error) {
	i := sort.Search(len(t.functions), func(i int) bool { return t.functions[i].start > addr }) - 1
	if i < 0 || addr-t.functions[i].start >= t.functions[i].size {
		return nil, ErrNoEntry
	}
	f := t.functions[i]
	c := &t.commons[f.common]
	m := machine{section: &t.section, common: c, location: f.start, target: addr}
	err := m.run(t.section.cursor(int(c.program), int(c.end)))
	if err == nil {
		m.initial = m.state
		err = m.run(t.section.cursor(int(f.program), int(f.end)))
	}
	if err != nil {
		return nil, fmt.Errorf("call frame instructions at offset %#x: %w", f.program, err)
	}
	return m.row(), nil
}

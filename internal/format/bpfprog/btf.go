package bpfprog

import (
	"errors"
	"fmt"

	"hotbee/internal/format/wire"
)

// BTF gives the names and strings of a BTF object. Line records refer to strings by
// offset, which a library that builds a graph of types does not keep.
// A nil *BTF has no names.
type BTF struct {
	ID      uint32
	Data    []byte
	strings []byte
	types   []btfType // by type ID, less one
}

type btfType struct {
	name uint32
	kind uint8
}

const (
	btfMagic   = 0xeb9f
	btfKindVar = 14
)

// btfTails gives, for each kind, the bytes that follow its header: once, and for each member.
var btfTails = [...]struct{ fixed, each uint64 }{
	1: {4, 0}, 3: {12, 0}, 4: {0, 12}, 5: {0, 12}, 6: {0, 8}, 13: {0, 8}, 14: {4, 0}, 15: {0, 12}, 17: {4, 0}, 19: {0, 12},
}

// ParseBTF indexes a BTF object of either byte order.
func ParseBTF(id uint32, data []byte) (*BTF, error) {
	b := &BTF{ID: id, Data: data}
	if err := b.index(); err != nil {
		return nil, fmt.Errorf("BTF object %d: %w", id, err)
	}
	return b, nil
}

func (b *BTF) index() error {
	bigEndian := len(b.Data) > 0 && b.Data[0] == btfMagic>>8
	header := wire.NewReader(b.Data, bigEndian)
	if header.U16() != btfMagic {
		return errors.New("it does not start with BTF's magic number")
	}
	header.U16()
	headerSize := uint64(header.U32())
	section := func() wire.Reader {
		whole := wire.NewReader(b.Data, bigEndian)
		whole.Bytes(headerSize + uint64(header.U32()))
		return whole.Sub(uint64(header.U32()))
	}
	types, strings := section(), section()
	b.strings = strings.Rest()
	for types.Len() > 0 {
		name, info := types.U32(), types.U32()
		types.U32()
		kind := uint8(info >> 24 & 0x1f)
		if int(kind) >= len(btfTails) {
			// The length of a newer kind is unknown. Strings, and so source lines, still work.
			break
		}
		types.Bytes(btfTails[kind].fixed + btfTails[kind].each*uint64(info&0xffff))
		b.types = append(b.types, btfType{name, kind})
	}
	if header.Err() != nil || types.Err() != nil || strings.Err() != nil {
		return wire.ErrShort
	}
	return nil
}

// maxString bounds a name or a source line, which many records may point at.
const maxString = 4096

// String returns the string at an offset, or "".
func (b *BTF) String(offset uint32) string {
	if b == nil || uint64(offset) >= uint64(len(b.strings)) {
		return ""
	}
	rest := b.strings[offset:]
	return wire.Text(rest[:min(len(rest), maxString)])
}

// TypeCount is the number of types.
func (b *BTF) TypeCount() int { return len(b.types) }

// TypeName returns the name of a type, such as a function, or "".
func (b *BTF) TypeName(id uint32) string {
	if b == nil || id == 0 || uint64(id) > uint64(len(b.types)) {
		return ""
	}
	return b.String(b.types[id-1].name)
}

// MapName restores a map's name that the kernel cut to 15 characters, if exactly one variable begins with it.
func (b *BTF) MapName(short string) string {
	const kernelLimit = 15
	if b == nil || len(short) != kernelLimit {
		return short
	}
	full := ""
	for _, t := range b.types {
		if t.kind != btfKindVar {
			continue
		}
		if name := b.String(t.name); len(name) >= kernelLimit && name[:kernelLimit] == short {
			if full != "" {
				return short
			}
			full = name
		}
	}
	return max(full, short)
}

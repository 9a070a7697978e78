package bpfelf

import (
	"errors"
	"fmt"
	"slices"
)

// Kinds of BTF types, from linux/btf.h.
const (
	kindInt = iota + 1
	kindPointer
	kindArray
	kindStruct
	kindUnion
	kindEnum
	kindForward
	kindTypedef
	kindVolatile
	kindConst
	kindRestrict
	kindFunc
	kindPrototype
	kindVar
	kindDatasec
	kindFloat
	kindDeclTag
	kindTypeTag
	kindEnum64
)

// typeTable is an object's BTF, in a form that can be edited without changing any type's ID or string's offset.
// The records of .BTF.ext depend on both, and cilium/ebpf's own encoder keeps neither.
type typeTable struct {
	home    *section // nil if the object has no BTF
	types   []*rawType
	strings []byte
}

// rawType is a struct btf_type and the words that follow it.
type rawType struct {
	name, info uint32
	target     uint32 // the ID of another type, or for some kinds a size
	rest       []uint32
}

const (
	typeHeaderWords = 3
	memberWords     = 3 // of a struct's member, and of a section's variable
	arrayLengthWord = 2
	deepest         = 32 // of the nesting of types, which in a damaged object may be a cycle
	btfHeaderSize   = 24
	btfMagic        = 0x0001eb9f // with version 1
)

func parseTypes(f *file) (*typeTable, error) {
	t := &typeTable{home: f.sectionNamed(".BTF"), types: []*rawType{{}}}
	if t.home == nil {
		return t, nil
	}
	data := t.home.data
	if len(data) < btfHeaderSize || order.Uint32(data)&0xffffff != btfMagic {
		return nil, errors.New("section .BTF does not start with a BTF header")
	}
	start := uint64(order.Uint32(data[4:]))
	types, hasTypes := within(data, start+uint64(order.Uint32(data[8:])), uint64(order.Uint32(data[12:])))
	strings, hasStrings := within(data, start+uint64(order.Uint32(data[16:])), uint64(order.Uint32(data[20:])))
	if !hasTypes || !hasStrings {
		return nil, errors.New("section .BTF is shorter than its header says")
	}
	t.strings = strings
	for words := decodeAll[uint32](types); len(words) > 0; {
		if len(words) < typeHeaderWords {
			return nil, fmt.Errorf("BTF type %d is cut short", len(t.types))
		}
		next := &rawType{name: words[0], info: words[1], target: words[2]}
		words = words[typeHeaderWords:]
		count, known := next.restWords()
		if !known {
			return nil, fmt.Errorf("BTF type %d is of the unknown kind %d", len(t.types), next.kind())
		}
		if count > len(words) {
			return nil, fmt.Errorf("BTF type %d is cut short", len(t.types))
		}
		next.rest, words = slices.Clip(words[:count]), words[count:]
		t.types = append(t.types, next)
	}
	return t, nil
}

func (r *rawType) kind() uint32 { return r.info >> 24 & 0x1f }

// setCount sets the number of members, or a function's linkage.
func (r *rawType) setCount(count int) { r.info = r.info&^0xffff | uint32(count) }

func (r *rawType) restWords() (words int, known bool) {
	count := int(r.info & 0xffff)
	switch r.kind() {
	case kindPointer, kindForward, kindTypedef, kindVolatile, kindConst, kindRestrict, kindFunc, kindFloat, kindTypeTag:
		return 0, true
	case kindInt, kindVar, kindDeclTag:
		return 1, true
	case kindArray:
		return 3, true
	case kindEnum, kindPrototype:
		return 2 * count, true
	case kindStruct, kindUnion, kindDatasec, kindEnum64:
		return memberWords * count, true
	}
	return 0, false
}

// at gives void for an ID that is out of range, which cilium/ebpf then reports.
func (t *typeTable) at(id uint32) *rawType {
	if uint64(id) >= uint64(len(t.types)) {
		return t.types[0]
	}
	return t.types[id]
}

// underlying skips typedefs and qualifiers.
func (t *typeTable) underlying(id uint32) *rawType {
	wrappers := []uint32{kindTypedef, kindVolatile, kindConst, kindRestrict, kindTypeTag}
	found := t.at(id)
	for depth := 0; depth < deepest && slices.Contains(wrappers, found.kind()); depth++ {
		found = t.at(found.target)
	}
	return found
}

// sizeOf is 0 for a type that has no size.
func (t *typeTable) sizeOf(id uint32) uint64 {
	count := uint64(1)
	found := t.underlying(id)
	for depth := 0; depth < deepest && found.kind() == kindArray; depth++ {
		count *= uint64(found.rest[arrayLengthWord])
		found = t.underlying(found.rest[0])
	}
	switch found.kind() {
	case kindPointer:
		return count * 8
	case kindInt, kindStruct, kindUnion, kindEnum, kindEnum64, kindFloat:
		return count * uint64(found.target)
	}
	return 0
}

func (t *typeTable) nameOf(r *rawType) string { return stringAt(t.strings, r.name) }

func (t *typeTable) rename(r *rawType, name string) {
	r.name = uint32(len(t.strings))
	t.strings = append(t.strings, name+"\x00"...)
}

func (t *typeTable) datasec(name string) *rawType {
	for _, r := range t.types {
		if r.kind() == kindDatasec && t.nameOf(r) == name {
			return r
		}
	}
	return nil
}

// store writes the table back to its section.
func (t *typeTable) store() {
	if t.home == nil {
		return
	}
	var words []uint32
	for _, r := range t.types[1:] {
		words = append(words, r.name, r.info, r.target)
		words = append(words, r.rest...)
	}
	size := uint32(4 * len(words))
	header := []uint32{btfMagic, btfHeaderSize, 0, size, size, uint32(len(t.strings))}
	t.home.replace(slices.Concat(encodeAll(header), encodeAll(words), t.strings))
}

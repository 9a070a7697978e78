package debuginfo

import (
	"cmp"
	"errors"
	"slices"

	"hotbee/internal/format/wire"
)

// slot is the place in an entry of an attribute that matters here.
type slot uint8

const (
	unused slot = iota
	name
	linkageName
	origin
	lowPC
	highPC
	rangeList
	callFile
	callLine
	declLine
	lineProgram
	compileDir
	stringsBase
	addrsBase
	rangeListsBase
	locationListsBase
	location
	frameBase
	typeOf
	byteSize
	bitSize
	alignment
	memberOffset
	memberBitOffset
	elementCount
	upperBound
	slotCount
)

// entry holds attributes of a debugging information entry.
type entry [slotCount]value

// slotOf goes by the numbers of DW_AT_*.
func slotOf(attribute uint64) slot {
	switch attribute {
	case 0x03:
		return name
	case 0x6e, 0x2007: // the second is MIPS_linkage_name
		return linkageName
	case 0x31, 0x47: // abstract_origin, specification
		return origin
	case 0x11:
		return lowPC
	case 0x12:
		return highPC
	case 0x55:
		return rangeList
	case 0x58:
		return callFile
	case 0x59:
		return callLine
	case 0x3b:
		return declLine
	case 0x10:
		return lineProgram
	case 0x1b:
		return compileDir
	case 0x72:
		return stringsBase
	case 0x73, 0x2133: // the second is GNU_addr_base
		return addrsBase
	case 0x74:
		return rangeListsBase
	default:
		return variableSlotOf(attribute)
	}
}

// variableSlotOf is slotOf for what describes variables and their types.
func variableSlotOf(attribute uint64) slot {
	switch attribute {
	case 0x8c:
		return locationListsBase
	case 0x02:
		return location
	case 0x40:
		return frameBase
	case 0x49:
		return typeOf
	case 0x0b:
		return byteSize
	case 0x0d:
		return bitSize
	case 0x88:
		return alignment
	case 0x38:
		return memberOffset
	case 0x6b:
		return memberBitOffset
	case 0x37:
		return elementCount
	case 0x2f:
		return upperBound
	default:
		return unused
	}
}

// abbrev is the shape that some entries share.
type abbrev struct {
	code, tag   uint64
	hasChildren bool
	fields      []field
}

type field struct {
	implicit uint64
	form     uint32
	slot     slot
}

// maxFields bounds the work on one entry, whose fields may take no bytes. Compilers write up to about 20.
const maxFields = 128

var errBadAbbrevs = errors.New("its abbreviations are damaged")

// readAbbrev takes one abbreviation, whose fields it appends to spare. Code 0 ends a table.
func readAbbrev(r *wire.Reader, spare []field) (abbrev, error) {
	a := abbrev{code: r.Uvarint(), fields: spare}
	if a.code == 0 {
		return a, nil
	}
	a.tag, a.hasChildren = r.Uvarint(), r.U8() != 0
	for range maxFields {
		attribute, form := r.Uvarint(), r.Uvarint()
		if attribute == 0 && form == 0 {
			return a, r.Err()
		}
		f := field{form: uint32(form), slot: slotOf(attribute)}
		if form == formImplicitConst {
			f.implicit = uint64(r.SLEB128())
		}
		a.fields = append(a.fields, f)
	}
	return a, errBadAbbrevs
}

// findAbbrev reads a table only as far as one code, and keeps nothing. Most units need only their root's.
func (d *Data) findAbbrev(tableOffset, code uint64) (abbrev, error) {
	if table, ok := d.cachedAbbrevs(tableOffset); ok {
		if a := table.find(code); a != nil {
			return *a, nil
		}
		return abbrev{}, errBadAbbrevs
	}
	r := d.abbrevs.from(tableOffset)
	var a abbrev
	for before := r.Len(); ; before = r.Len() {
		var err error
		a, err = readAbbrev(&r, a.fields[:0])
		if err != nil || a.code == 0 || !d.spend(before-r.Len()) {
			return a, errBadAbbrevs
		}
		if a.code == code {
			return a, nil
		}
	}
}

// abbrevTable is sorted by code.
type abbrevTable []abbrev

func (d *Data) cachedAbbrevs(offset uint64) (abbrevTable, bool) {
	d.tablesLock.Lock()
	defer d.tablesLock.Unlock()
	table, ok := d.tables[offset]
	return table, ok
}

func (d *Data) abbrevTable(offset uint64) abbrevTable {
	table, ok := d.cachedAbbrevs(offset)
	if ok {
		return table
	}
	r := d.abbrevs.from(offset)
	for before := r.Len(); ; before = r.Len() {
		a, err := readAbbrev(&r, nil)
		if err != nil || a.code == 0 || !d.spend(before-r.Len()) || !d.keep(abbrevCost+itemCost*len(a.fields)) {
			break
		}
		table = append(table, a)
	}
	slices.SortFunc(table, func(a, b abbrev) int { return cmp.Compare(a.code, b.code) })
	d.tablesLock.Lock()
	defer d.tablesLock.Unlock()
	d.tables[offset] = table
	return table
}

func (t abbrevTable) find(code uint64) *abbrev {
	if code-1 < uint64(len(t)) && t[code-1].code == code {
		return &t[code-1]
	}
	compareCode := func(a abbrev, code uint64) int { return cmp.Compare(a.code, code) }
	if i, ok := slices.BinarySearchFunc(t, code, compareCode); ok {
		return &t[i]
	}
	return nil
}

package debuginfo

import (
	"errors"
	"fmt"
	"sync"

	"hotbee/internal/format/wire"
)

// unit is a compilation unit. Only its header and root entry are read at first.
type unit struct {
	encoding
	data *Data
	// firstEntry and end are offsets in .debug_info.
	firstEntry, end uint64
	abbrevOffset    uint64
	root            entry

	body      func() unitBody
	calls     func() inlinedCalls
	lineTable func() *lineTable
	tree      func() *tree
}

type unitBody struct {
	contents []byte // from the unit's header on
	abbrevs  abbrevTable
}

// Unit types (DW_UT_*) whose headers have further fields.
const (
	unitType         = 2
	unitSkeleton     = 4
	unitSplitCompile = 5
	unitSplitType    = 6
)

// readUnit returns a unit with its error if the next one can still be found.
func (d *Data) readUnit(offset uint64) (*unit, error) {
	const usualRootSize = 512
	head := d.info.part(offset, usualRootSize)
	r := d.reader(head)
	length, offsetSize := r.InitialLength()
	start := offset + uint64(len(head)-r.Len())
	if r.Err() != nil || length > d.info.size()-start {
		return nil, errors.New("it runs past the end of the section")
	}
	u := &unit{
		data:     d,
		end:      start + length,
		encoding: encoding{version: r.U16(), offsetSize: offsetSize, unitOffset: offset},
	}
	switch u.version {
	case 2, 3, 4:
		u.abbrevOffset, u.addrSize = r.Uint(offsetSize), int(r.U8())
	case 5:
		kind := r.U8()
		u.addrSize, u.abbrevOffset = int(r.U8()), r.Uint(offsetSize)
		switch kind {
		case unitSkeleton, unitSplitCompile:
			r.Bytes(8)
		case unitType, unitSplitType:
			r.Bytes(8 + uint64(offsetSize))
		}
	default:
		return nil, fmt.Errorf("unknown version %d", u.version)
	}
	u.firstEntry = offset + uint64(len(head)-r.Len())
	if r.Err() != nil || u.firstEntry >= u.end || u.addrSize != 4 && u.addrSize != 8 {
		return nil, errors.New("its header is damaged")
	}
	u.body = sync.OnceValue(u.readBody)
	u.calls = sync.OnceValue(u.readCalls)
	u.lineTable = sync.OnceValue(u.readLineTable)
	u.tree = sync.OnceValue(u.readTree)

	err := u.readRoot(head)
	if errors.Is(err, wire.ErrShort) {
		err = u.readRoot(u.body().contents)
	}
	return u, err
}

func (u *unit) readRoot(contents []byte) error {
	r := u.data.reader(contents)
	r.Bytes(u.firstEntry - u.unitOffset)
	// Neighbours that share a table, as all do in Go, would otherwise each search it.
	if u.data.previousAbbrevs == u.abbrevOffset+1 {
		u.data.abbrevTable(u.abbrevOffset)
	}
	u.data.previousAbbrevs = u.abbrevOffset + 1
	shape, err := u.data.findAbbrev(u.abbrevOffset, r.Uvarint())
	if err != nil {
		return err
	}
	return u.readEntry(&r, len(contents), &shape, &u.root)
}

func (u *unit) readBody() unitBody {
	return unitBody{u.data.info.part(u.unitOffset, u.end-u.unitOffset), u.data.abbrevTable(u.abbrevOffset)}
}

// readEntry overwrites only the slots that the entry has.
func (u *unit) readEntry(r *wire.Reader, total int, shape *abbrev, into *entry) error {
	for _, f := range shape.fields {
		v := value{f.implicit, constant}
		if f.form != formImplicitConst {
			v = u.read(r, uint64(f.form), total)
			if v.class == unreadable {
				return fmt.Errorf("unknown form %#x", f.form)
			}
		}
		into[f.slot] = v
	}
	return r.Err()
}

// maxOriginChain bounds the references that are followed for a name. Real chains have up to three.
const maxOriginChain = 8

// declarationOf follows a reference to a function, and on to its declaration, for its first line, and for its mangled
// name or else its plain one.
func (u *unit) declarationOf(ref value) (plain string, line int) {
	for range maxOriginChain {
		home := u.data
		if ref.class == supplementReference {
			home = home.supplement
		} else if ref.class != reference {
			break
		}
		if home == nil {
			break
		}
		u = home.unitAt(ref.number)
		if u == nil {
			break
		}
		body := u.body()
		r := home.reader(body.contents)
		r.Bytes(ref.number - u.unitOffset)
		var e entry
		if shape := body.abbrevs.find(r.Uvarint()); shape == nil || u.readEntry(&r, len(body.contents), shape, &e) != nil {
			break
		}
		if line == 0 {
			line = int(uint32(e[declLine].number))
		}
		if mangled := u.text(e[linkageName], body.contents); mangled != "" {
			return mangled, line
		}
		if plain == "" {
			plain = u.text(e[name], body.contents)
		}
		ref = e[origin]
	}
	return plain, line
}

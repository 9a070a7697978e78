package debuginfo

import (
	"errors"
	"fmt"
	"path"
	"sort"
	"sync"

	"hotbee/internal/format/wire"
)

// lineTable is a unit's decoded line program (DWARF 5 section 6.2).
type lineTable struct {
	unit     *unit
	contents []byte
	// dirs and files stay unresolved, since few of them are ever shown.
	dirs      []value
	files     []sourceFile
	pathsLock sync.Mutex
	paths     map[uint32]string

	sequences [][]lineRow // each by address
	byAddr    spans
}

type sourceFile struct {
	name value
	dir  uint64
}

type lineRow struct {
	addr       uint64
	file, line uint32
}

// lineRules is the part of the header that the program depends on.
type lineRules struct {
	addrStep, lineRange, firstSpecial uint8
	lineBase                          int8
	operandCounts                     []byte
}

var errBadLineHeader = errors.New("its header is damaged")

func (u *unit) readLineTable() *lineTable {
	t := &lineTable{unit: u, paths: map[uint32]string{}}
	if program := u.root[lineProgram]; program.class == constant {
		if err := t.read(program.number); err != nil {
			u.data.report(fmt.Errorf("DWARF line table at offset %#x: %w", program.number, err))
		}
	}
	t.byAddr = t.byAddr.sorted()
	return t
}

func (t *lineTable) read(offset uint64) error {
	const longestLength = 12
	d := t.unit.data
	head := d.lines.part(offset, longestLength)
	r := d.reader(head)
	length, offsetSize := r.InitialLength()
	start := offset + uint64(len(head)-r.Len())
	if r.Err() != nil || length > d.lines.size()-start {
		return errors.New("it runs past the end of the section")
	}
	if !d.spend(int(length)) {
		return nil
	}
	t.contents = d.lines.part(start, length)

	r = d.reader(t.contents)
	e := encoding{version: r.U16(), addrSize: t.unit.addrSize, offsetSize: offsetSize}
	if e.version < 2 || e.version > 5 {
		return fmt.Errorf("unknown version %d", e.version)
	}
	if e.version == 5 {
		r.Bytes(2) // the sizes of addresses and segment selectors
	}
	headerLength := r.Uint(offsetSize)
	program := r
	program.Bytes(headerLength)

	rules := lineRules{addrStep: r.U8()}
	if e.version >= 4 {
		r.U8() // operations per instruction, for VLIW machines
	}
	r.U8() // whether rows begin statements
	rules.lineBase = int8(r.U8())
	rules.lineRange = r.U8()
	rules.firstSpecial = r.U8()
	rules.operandCounts = r.Bytes(uint64(rules.firstSpecial) - 1)
	if e.version == 5 {
		for _, dir := range t.readFileList(&r, &e) {
			t.dirs = append(t.dirs, dir.name)
		}
		t.files = t.readFileList(&r, &e)
	} else {
		t.readOldFileLists(&r, &e)
	}
	if r.Err() != nil || rules.lineRange == 0 {
		return errBadLineHeader
	}
	return t.run(program, &rules)
}

func (t *lineTable) readFileList(r *wire.Reader, e *encoding) []sourceFile {
	const contentPath, contentDirectory = 1, 2
	type column struct{ content, form uint64 }
	columns := make([]column, r.U8())
	for i := range columns {
		columns[i] = column{r.Uvarint(), r.Uvarint()}
	}
	var files []sourceFile
	count := r.Count(r.Uvarint(), max(1, len(columns)))
	if !t.unit.data.keep(count * itemCost) {
		return nil
	}
	for range count {
		var file sourceFile
		for _, c := range columns {
			switch v := e.read(r, c.form, len(t.contents)); {
			case v.class == unreadable:
				r.Bytes(uint64(r.Len()) + 1) // nothing after it can be found
				return nil
			case c.content == contentPath:
				file.name = v
			case c.content == contentDirectory:
				file.dir = v.number
			}
		}
		files = append(files, file)
	}
	return files
}

// readOldFileLists reads the lists of DWARF 4 and before, which count from 1.
func (t *lineTable) readOldFileLists(r *wire.Reader, e *encoding) {
	nextName := func() (value, bool) {
		before := r.Len()
		name := e.read(r, formString, len(t.contents))
		return name, before-r.Len() > 1 && t.unit.data.keep(itemCost)
	}
	t.dirs, t.files = []value{{}}, []sourceFile{{}}
	for dir, ok := nextName(); ok; dir, ok = nextName() {
		t.dirs = append(t.dirs, dir)
	}
	for name, ok := nextName(); ok; name, ok = nextName() {
		t.files = append(t.files, sourceFile{name, r.Uvarint()})
		r.Uvarint() // time
		r.Uvarint() // size
	}
}

// Line program opcodes (DW_LNS_*), and the extended ones (DW_LNE_*).
const (
	lineExtended     = 0
	lineCopy         = 1
	lineAdvanceAddr  = 2
	lineAdvanceLine  = 3
	lineSetFile      = 4
	lineConstAdvance = 8
	lineFixedAdvance = 9

	lineEndSequence = 1
	lineSetAddress  = 2
)

// maxSequenceRows splits a long sequence, whose slice would leave much garbage as it grew.
const maxSequenceRows = 1 << 16

func (t *lineTable) run(r wire.Reader, rules *lineRules) error {
	start := lineRow{file: 1, line: 1}
	state, step := start, uint64(rules.addrStep)
	var rows []lineRow
	hasRoom := true
	emit := func() {
		// Of several rows at one address the last holds, and a row that changes nothing is not worth keeping.
		if n := len(rows); n > 0 && rows[n-1].addr == state.addr {
			rows = rows[:n-1]
		}
		if n := len(rows); n == 0 || rows[n-1].file != state.file || rows[n-1].line != state.line {
			hasRoom = t.unit.data.keep(itemCost)
			if n == maxSequenceRows {
				t.addSequence(rows, state.addr)
				rows = nil
			}
			rows = append(rows, state)
		}
	}
	for r.Len() > 0 && hasRoom {
		op := r.U8()
		if op >= rules.firstSpecial {
			op -= rules.firstSpecial
			state.addr += uint64(op/rules.lineRange) * step
			state.line += uint32(int32(rules.lineBase) + int32(op%rules.lineRange))
			emit()
			continue
		}
		switch op {
		case lineCopy:
			emit()
		case lineAdvanceAddr:
			state.addr += r.Uvarint() * step
		case lineAdvanceLine:
			state.line += uint32(r.SLEB128())
		case lineSetFile:
			state.file = uint32(r.Uvarint())
		case lineConstAdvance:
			state.addr += uint64((255-rules.firstSpecial)/rules.lineRange) * step
		case lineFixedAdvance:
			state.addr += uint64(r.U16())
		case lineExtended:
			switch operands := r.Sub(r.Uvarint()); operands.U8() {
			case lineSetAddress:
				state.addr = operands.Uint(operands.Len())
			case lineEndSequence:
				t.addSequence(rows, state.addr)
				state, rows = start, nil
			}
		default:
			for range rules.operandCounts[op-1] {
				r.Uvarint()
			}
		}
	}
	return r.Err()
}

func (t *lineTable) addSequence(rows []lineRow, end uint64) {
	if len(rows) > 0 && rows[0].addr >= t.unit.data.lowestCode && rows[0].addr < end && t.unit.data.keep(2*itemCost) {
		t.byAddr = append(t.byAddr, span{low: rows[0].addr, high: end, item: int32(len(t.sequences))})
		t.sequences = append(t.sequences, rows)
	}
}

func (t *lineTable) lookup(addr uint64) (Line, bool) {
	for index := range t.byAddr.covering(addr) {
		rows := t.sequences[index]
		if i := sort.Search(len(rows), func(i int) bool { return rows[i].addr > addr }); i > 0 {
			return Line{t.file(rows[i-1].file), int(rows[i-1].line)}, true
		}
	}
	return Line{}, false
}

// file returns a file's path, made absolute as far as the unit allows.
func (t *lineTable) file(index uint32) string {
	if uint64(index) >= uint64(len(t.files)) {
		return ""
	}
	t.pathsLock.Lock()
	defer t.pathsLock.Unlock()
	if known, ok := t.paths[index]; ok {
		return known
	}
	u, file := t.unit, t.files[index]
	full := u.text(file.name, t.contents)
	prepend := func(dir string) {
		if full != "" && !path.IsAbs(full) {
			full = path.Join(dir, full)
		}
	}
	// Directory 0 is that of the compilation, which the others are relative to.
	if file.dir != 0 && file.dir < uint64(len(t.dirs)) {
		prepend(u.text(t.dirs[file.dir], t.contents))
	}
	prepend(u.text(u.root[compileDir], u.body().contents))
	t.paths[index] = full
	return full
}

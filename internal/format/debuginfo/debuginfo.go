// Package debuginfo finds source lines, inlined calls and the places of variables in DWARF versions 2 to 5.
//
// It exists beside debug/dwarf because it reads only the units that are asked about, allocates nothing
// for the entries that it passes over, follows dwz's supplementary files, and bounds its work on bad input.
package debuginfo

import (
	"debug/elf"
	"errors"
	"fmt"
	"iter"
	"math"
	"sort"
	"sync"
	"sync/atomic"

	"hotbee/internal/format/elffile"
	"hotbee/internal/format/wire"
)

// Line is a place in a source file. Number is 0 for code that belongs to no line.
type Line struct {
	File   string
	Number int
}

// InlinedCall is a function that was inlined, and the line that called it.
type InlinedCall struct {
	Name   string // the mangled name, if it has one
	Caller Line
	// StartLine is where the function is declared, or 0.
	StartLine int
}

// Data is the DWARF of one file. Goroutines may share it.
type Data struct {
	file       *elffile.File
	supplement *Data
	// lowestCode tells real addresses from those near 0 that linkers leave for discarded functions.
	lowestCode uint64

	info, lines                                                             *section
	abbrevs, strings, lineStrings, stringOffsets, addrs, ranges, rangeLists *section
	locations, locationLists                                                *section

	units       func() []*unit // by offset
	unitsByAddr func() spans

	tablesLock sync.Mutex
	tables     map[uint64]abbrevTable // by offset, since units may share one
	// previousAbbrevs is one more than the table offset of the unit that readUnits saw last.
	previousAbbrevs uint64

	// budget is the bytes that may still be decoded. Entries can point at the same bytes without end.
	budget  atomic.Int64
	kept    atomic.Int64 // bytes of memory
	problem atomic.Pointer[error]
}

// Has says whether a file holds DWARF.
func Has(file *elffile.File) bool { return file.Section(".debug_info") != nil }

// New reads nothing yet. supplement is the file that .gnu_debugaltlink names, or nil.
func New(file, supplement *elffile.File) *Data {
	d := &Data{file: file, lowestCode: math.MaxUint64, tables: map[uint64]abbrevTable{}}
	if supplement != nil {
		d.supplement = New(supplement, nil)
	}
	sections, _ := file.Sections() // without them there is no DWARF to find
	for _, s := range sections {
		if s.Flags&elf.SHF_EXECINSTR != 0 {
			d.lowestCode = min(d.lowestCode, s.Addr)
		}
	}
	d.info = d.section(".debug_info")
	d.lines = d.section(".debug_line")
	d.abbrevs = d.section(".debug_abbrev")
	d.strings = d.section(".debug_str")
	d.lineStrings = d.section(".debug_line_str")
	d.stringOffsets = d.section(".debug_str_offsets")
	d.addrs = d.section(".debug_addr")
	d.ranges, d.rangeLists = d.section(".debug_ranges"), d.section(".debug_rnglists")
	d.locations, d.locationLists = d.section(".debug_loc"), d.section(".debug_loclists")
	d.units, d.unitsByAddr = sync.OnceValue(d.readUnits), sync.OnceValue(d.indexUnits)
	return d
}

// Err returns the first damage met so far. Lookups go on with whatever is whole.
func (d *Data) Err() error {
	if err := d.problem.Load(); err != nil {
		return *err
	}
	return nil
}

func (d *Data) report(err error) { d.problem.CompareAndSwap(nil, &err) }

// workPerByte is how many times over a sound file's sections may be decoded.
const workPerByte = 8

// spend accounts for decoding n bytes, and says whether that was within the budget.
func (d *Data) spend(n int) bool {
	if d.budget.Add(-int64(n)) < 0 {
		d.report(errors.New("DWARF entries refer to the same bytes too often"))
		return false
	}
	return true
}

// maxKept bounds the memory of what is decoded, where one byte of input can become dozens.
const maxKept = 256 << 20

// The memory that each decoded thing takes, roughly.
const (
	unitCost   = 1024
	abbrevCost = 64
	itemCost   = 24 // a row, a file, a field, a span or a call
)

// keep accounts for n more bytes of memory, and says whether that was within the limit.
func (d *Data) keep(n int) bool {
	if d.kept.Add(int64(n)) > maxKept {
		d.report(fmt.Errorf("its decoded DWARF is over the limit of %d MB", maxKept>>20))
		return false
	}
	return true
}

// Lookup returns the line of the instruction at an address, and the inlined calls that it is inside, innermost first.
func (d *Data) Lookup(addr uint64) (line Line, inlined []InlinedCall, ok bool) {
	for index := range d.unitsByAddr().covering(addr) {
		u := d.units()[index]
		line, ok = u.lineTable().lookup(addr)
		if ok {
			return line, u.inlinedAt(addr), true
		}
	}
	return Line{}, nil, false
}

// InlinedFunctions yields the name of each function that was inlined somewhere, perhaps repeatedly.
// It reads every unit.
func (d *Data) InlinedFunctions() iter.Seq[string] {
	return func(yield func(string) bool) {
		seen := map[value]bool{}
		for _, u := range d.units() {
			for _, call := range u.calls().all {
				if seen[call.origin] {
					continue
				}
				if name, _ := u.declarationOf(call.origin); !yield(name) {
					return
				}
				seen[call.origin] = true
			}
		}
	}
}

func (d *Data) readUnits() []*unit {
	var units []*unit
	for offset := uint64(0); offset < d.info.size() && d.keep(unitCost); {
		u, err := d.readUnit(offset)
		if err != nil {
			d.report(fmt.Errorf("DWARF unit at offset %#x: %w", offset, err))
		}
		if u == nil {
			break
		}
		if err == nil {
			units = append(units, u)
		}
		offset = u.end
	}
	return units
}

func (d *Data) indexUnits() spans {
	var index spans
	for i, u := range d.units() {
		u.eachRange(&u.root, func(low, high uint64) { index = append(index, span{low: low, high: high, item: int32(i)}) })
	}
	return index.sorted()
}

// unitAt returns the unit that holds an offset in .debug_info, or nil.
func (d *Data) unitAt(offset uint64) *unit {
	units := d.units()
	i := sort.Search(len(units), func(i int) bool { return units[i].end > offset })
	if i < len(units) && offset >= units[i].firstEntry {
		return units[i]
	}
	return nil
}

// section is a debug section that is loaded when it is first needed.
type section struct {
	data   *Data
	header *elffile.Section // nil if the file lacks it
	whole  func() []byte
}

func (d *Data) section(name string) *section {
	s := &section{data: d, header: d.file.Section(name)}
	s.whole = sync.OnceValue(func() []byte {
		contents, err := d.file.LinkedData(s.header)
		if err != nil {
			d.report(err)
		}
		d.budget.Add(workPerByte * int64(len(contents)))
		return contents
	})
	if s.inPlace() {
		d.budget.Add(workPerByte * int64(min(s.header.Size, d.file.Size())))
	}
	return s
}

// inPlace says that the file holds the contents as they are, so that a part can be read without the rest.
func (s *section) inPlace() bool {
	return s.header != nil && !s.header.IsCompressed() && s.data.file.Type != elf.ET_REL
}

func (s *section) size() uint64 {
	if s.inPlace() {
		return min(s.header.Size, s.data.file.Size())
	}
	return uint64(len(s.whole()))
}

// part returns up to size bytes from an offset.
func (s *section) part(offset, size uint64) []byte {
	if offset >= s.size() {
		return nil
	}
	size = min(size, s.size()-offset)
	if !s.inPlace() {
		return s.whole()[offset:][:size]
	}
	contents, err := s.data.file.Read(s.header.Offset+offset, size)
	if err != nil {
		s.data.report(fmt.Errorf("section %s: %w", s.header.Name, err))
	}
	return contents
}

// from reads the whole section from an offset. Beyond its end, every read fails.
func (s *section) from(offset uint64) wire.Reader {
	r := s.data.reader(s.whole())
	r.Bytes(offset)
	return r
}

func (d *Data) reader(contents []byte) wire.Reader { return wire.NewReader(contents, d.file.BigEndian) }

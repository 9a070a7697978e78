// Package pclntab reads the table of functions and lines that Go's runtime needs, and that therefore
// survives stripping. Unlike debug/gosym it decodes in place, and goroutines may share a table.
package pclntab

import (
	"errors"
	"fmt"
	"iter"
	"sort"
	"strings"
	"sync"

	"hotbee/internal/format/wire"
)

// The magic numbers, by the release of Go that brought each layout.
const (
	go1_2  = 0xfffffffb
	go1_16 = 0xfffffffa
	go1_18 = 0xfffffff0
	go1_20 = 0xfffffff1
)

const maxFunctions = 2 << 20

// Table is a parsed pclntab.
type Table struct {
	magic     uint32
	bigEndian bool
	quantum   uint64 // the unit of instruction addresses
	fieldSize int    // of an entry address, or since Go 1.18 of its offset from textStart
	textStart uint64
	count     int

	index, functions, units, steps []byte
	names, fileNames               string

	mutex sync.Mutex
	// marks are for the lists of steps that are long, by their offsets.
	marks     map[uint32][]cursor
	markCount int
}

// Function is a Go function.
type Function struct {
	Name       string
	Addr, Size uint64
}

// Parse reads a table. Since Go 1.18 it holds offsets from the symbol runtime.text, whose address the
// caller gives in case the table does not.
func Parse(data []byte, bigEndian bool, textStart uint64) (*Table, error) {
	r := wire.NewReader(data, bigEndian)
	t := &Table{magic: r.U32(), bigEndian: bigEndian}
	padding := r.U16()
	t.quantum, t.fieldSize = uint64(r.U8()), int(r.U8())
	wordSize := t.fieldSize
	if padding != 0 || t.quantum == 0 || wordSize != 4 && wordSize != 8 {
		return nil, errors.New("not a Go function table")
	}
	count := r.Uint(wordSize)
	switch t.magic {
	case go1_2:
		t.index = r.Rest()
		t.functions = data
		t.names = string(data)
	case go1_16, go1_18, go1_20:
		r.Uint(wordSize) // the number of files
		if t.magic != go1_16 {
			t.fieldSize = 4
			t.textStart = r.Uint(wordSize)
			if t.textStart == 0 {
				t.textStart = textStart
			}
		}
		var starts [5]uint64
		for i := range starts {
			starts[i] = r.Uint(wordSize)
			if starts[i] > uint64(len(data)) || i > 0 && starts[i] < starts[i-1] {
				return nil, errors.New("the parts of the Go function table lie outside it")
			}
		}
		part := func(i int) []byte { return data[starts[i]:starts[i+1]] }
		t.names = string(part(0))
		t.units = part(1)
		t.fileNames = string(part(2))
		t.steps = part(3)
		t.index, t.functions = data[starts[4]:], data[starts[4]:]
	default:
		return nil, fmt.Errorf("a Go function table of unknown version %#x", t.magic)
	}
	// Each function has an address and an offset, and one more address ends the last.
	if r.Err() != nil || count >= uint64(len(t.index)+t.fieldSize)/uint64(2*t.fieldSize) {
		return nil, errors.New("the Go function table is cut short")
	}
	if count > maxFunctions {
		return nil, fmt.Errorf("the Go function table is over the limit of %d functions", maxFunctions)
	}
	t.count = int(count)
	return t, nil
}

// from reads data from an offset. Beyond its end, every read fails.
func (t *Table) from(data []byte, offset uint64) wire.Reader {
	r := wire.NewReader(data, t.bigEndian)
	r.Bytes(offset)
	return r
}

func (t *Table) indexField(n int) uint64 {
	r := t.from(t.index, uint64(n*t.fieldSize))
	return r.Uint(t.fieldSize)
}

func (t *Table) addr(i int) uint64 { return t.textStart + t.indexField(2*i) }

// record returns function i's runtime._func, after its address.
func (t *Table) record(i int) wire.Reader {
	return t.from(t.functions, t.indexField(2*i+1)+uint64(t.fieldSize))
}

func nameAt(names string, offset uint32) string {
	const maxLength = 4096
	if uint64(offset) >= uint64(len(names)) {
		return ""
	}
	names = names[offset:]
	name, _, _ := strings.Cut(names[:min(len(names), maxLength)], "\x00")
	return name
}

// Functions yields every function by address. A size includes the padding up to the next.
func (t *Table) Functions() iter.Seq[Function] {
	return func(yield func(Function) bool) {
		for i := range t.count {
			record := t.record(i)
			name := nameAt(t.names, record.U32())
			start := t.addr(i)
			end := t.addr(i + 1)
			if record.Err() == nil && name != "" && start < end && !yield(Function{name, start, end - start}) {
				return
			}
		}
	}
}

// indexAt returns the function at an address, or -1.
func (t *Table) indexAt(addr uint64) int {
	i := sort.Search(t.count+1, func(i int) bool { return t.addr(i) > addr }) - 1
	if i == t.count {
		return -1
	}
	return i
}

// StartLine is the line of the keyword func of the function at an address. It is 0 before Go 1.20.
func (t *Table) StartLine(addr uint64) int {
	i := t.indexAt(addr)
	if i < 0 || t.magic != go1_20 {
		return 0
	}
	record := t.record(i)
	record.Bytes(32) // what Line reads
	return int(max(int32(record.U32()), 0))
}

// Line returns the source of the instruction at an address. It needs Go 1.16 or later.
func (t *Table) Line(addr uint64) (file string, line int, ok bool) {
	i := t.indexAt(addr)
	if i < 0 || t.magic == go1_2 {
		return "", 0, false
	}
	record := t.record(i)
	record.Bytes(16) // name, arguments, deferreturn, stack sizes
	fileSteps, lineSteps := record.U32(), record.U32()
	record.U32() // the number of other tables
	unit := record.U32()
	fileIndex, lineNumber := t.valueAt(fileSteps, addr-t.addr(i)), t.valueAt(lineSteps, addr-t.addr(i))
	if record.Err() != nil || fileIndex < 0 || lineNumber < 0 {
		return "", 0, false
	}
	files := t.from(t.units, 4*(uint64(unit)+uint64(fileIndex)))
	file = nameAt(t.fileNames, files.U32())
	return file, int(lineNumber), files.Err() == nil && file != ""
}

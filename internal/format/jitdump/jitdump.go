// Package jitdump reads the files in which JIT compilers log the code that they make, as laid out in the kernel's
// tools/perf/Documentation/jitdump-specification.txt. It takes names and times, and passes over code and lines.
package jitdump

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"

	"hotbee/internal/format/wire"
)

// Function is a piece of code at a runtime address.
type Function struct {
	Name        string
	Start, Size uint64
	// Since is when it came there, on CLOCK_MONOTONIC, or 0 if the file has another clock.
	Since uint64
}

const (
	headerSize       = 40
	recordHeaderSize = 16
	// loadSize and moveSize are the fixed fields of those records.
	loadSize = 40
	moveSize = 48

	recordLoad = 0
	recordMove = 1

	flagProcessorClock = 1

	longestName  = 16 << 10
	maxFunctions = 4 << 20
)

var fileName = regexp.MustCompile(`^jit-[0-9]+\.dump$`)

// IsName says whether a path is named as a compiler names its file. It maps that file to tell a profiler of it.
func IsName(name string) bool {
	return path.Ext(name) == ".dump" && fileName.MatchString(path.Base(name))
}

type parser struct {
	input     *bufio.Reader
	offset    uint64
	bigEndian bool
	hasTimes  bool
	functions []Function
	// byIndex finds a function that moves, in functions.
	byIndex map[uint64]int
}

// Read returns the functions in the order of the file, and one that moved once for each place. A file that ends
// inside a record is one that is still being written. After other damage, the functions before it are returned too.
func Read(input io.Reader) ([]Function, error) {
	p := &parser{input: bufio.NewReaderSize(input, 4*longestName), byIndex: map[uint64]int{}}
	err := p.header()
	for err == nil {
		err = p.record()
	}
	if errors.Is(err, io.EOF) {
		return p.functions, nil
	}
	return p.functions, fmt.Errorf("at offset %d: %w", p.offset, err)
}

func (p *parser) header() error {
	data, err := p.input.Peek(headerSize)
	if err != nil {
		return err
	}
	magic := string(data[:4])
	if magic != "JiTD" && magic != "DTiJ" {
		return errors.New("not a jitdump file")
	}
	p.bigEndian = magic == "JiTD"
	r := wire.NewReader(data[4:], p.bigEndian)
	r.U32() // the version, which adds only kinds of records
	size := r.U32()
	r.Bytes(20) // the machine, the process and the time
	p.hasTimes = r.U64()&flagProcessorClock == 0
	if size < headerSize {
		return fmt.Errorf("a header of %d bytes is too short", size)
	}
	return p.skip(size)
}

func (p *parser) skip(size uint32) error {
	_, err := io.CopyN(io.Discard, p.input, int64(size))
	p.offset += uint64(size)
	return err
}

func (p *parser) record() error {
	data, err := p.input.Peek(recordHeaderSize)
	if err != nil {
		return err
	}
	r := wire.NewReader(data, p.bigEndian)
	kind := r.U32()
	size := r.U32()
	since := r.U64()
	if !p.hasTimes {
		since = 0
	}
	if size < recordHeaderSize {
		return fmt.Errorf("a record of %d bytes is too short", size)
	}
	data, err = p.input.Peek(int(min(size, recordHeaderSize+loadSize+longestName)))
	if err != nil {
		return err
	}
	switch body := data[recordHeaderSize:]; {
	case len(p.functions) == maxFunctions:
		err = fmt.Errorf("there are over %d functions", maxFunctions)
	case kind == recordLoad:
		err = p.load(body, since)
	case kind == recordMove:
		err = p.move(body, since)
	}
	if err != nil {
		return err
	}
	return p.skip(size)
}

func (p *parser) load(body []byte, since uint64) error {
	if len(body) < loadSize {
		return errors.New("a record of loaded code is too short")
	}
	r := wire.NewReader(body, p.bigEndian)
	r.Bytes(16) // the process, the thread, and the address once more
	function := Function{Since: since}
	function.Start = r.U64()
	function.Size = r.U64()
	p.byIndex[r.U64()] = len(p.functions)
	name, _, _ := bytes.Cut(r.Rest(), []byte{0})
	function.Name = string(name)
	p.functions = append(p.functions, function)
	return nil
}

func (p *parser) move(body []byte, since uint64) error {
	if len(body) < moveSize {
		return errors.New("a record of moved code is too short")
	}
	r := wire.NewReader(body, p.bigEndian)
	r.Bytes(24) // the process, the thread, the new address once more, and the old one
	function := Function{Since: since}
	function.Start = r.U64()
	function.Size = r.U64()
	if loaded, known := p.byIndex[r.U64()]; known {
		function.Name = p.functions[loaded].Name
		p.functions = append(p.functions, function)
	}
	return nil
}

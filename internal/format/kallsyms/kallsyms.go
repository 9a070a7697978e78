// Package kallsyms reads the kernel's symbol list: /proc/kallsyms, a copy of it, or System.map.
package kallsyms

import (
	"bytes"
	"errors"
	"fmt"
	"math"
)

// ErrHidden is the failure to parse a list whose addresses the kernel replaced with zeros.
var ErrHidden = errors.New("the kernel hid its symbols' addresses (see kernel.kptr_restrict and CAP_SYSLOG)")

// ErrEmpty is the failure to parse a list that names no function.
var ErrEmpty = errors.New("no kernel function is listed")

const maxLines = 4 << 20

// Parse reads lines of the form "ADDRESS TYPE NAME [MODULE]". The table keeps text, which must not change.
func Parse(text []byte) (*Table, error) {
	lines := bytes.Count(text, []byte{'\n'}) + 1
	if uint64(len(text)) > math.MaxUint32 || lines > maxLines {
		return nil, fmt.Errorf("the kernel symbol list is over the limit of %d lines", maxLines)
	}
	p := parser{table: &Table{text: text, modules: []string{""}}, moduleIndex: map[string]uint16{"": 0}}
	p.table.entries = make([]entry, 0, lines)
	for start, number := 0, 1; start < len(text); number++ {
		length := bytes.IndexByte(text[start:], '\n')
		if length < 0 {
			length = len(text) - start
		}
		if !p.parseLine(text[start:start+length], start) {
			return nil, fmt.Errorf("line %d is not a kernel symbol (ADDRESS TYPE NAME)", number)
		}
		start += length + 1
	}
	switch {
	case !p.sawFunction:
		return nil, ErrEmpty
	case !p.sawAddress:
		return nil, ErrHidden
	}
	p.table.sort()
	return p.table, nil
}

type parser struct {
	table                   *Table
	moduleIndex             map[string]uint16
	sawFunction, sawAddress bool
}

const notHex = 0xff

var hexDigits = func() (digits [256]byte) {
	for c := range digits {
		digits[c] = notHex
	}
	for value := range byte(16) {
		digits["0123456789abcdef"[value]] = value
		digits["0123456789ABCDEF"[value]] = value
	}
	return digits
}()

// parseLine adds the symbol of a line that begins at offset in the text, and says whether the line is well formed.
func (p *parser) parseLine(line []byte, offset int) bool {
	if len(line) > 0 && line[len(line)-1] == '\r' {
		line = line[:len(line)-1]
	}
	// nm gives undefined symbols no address.
	if len(line) == 0 || line[0] == ' ' {
		return true
	}
	var addr uint64
	digits := 0
	for ; digits < len(line) && hexDigits[line[digits]] != notHex; digits++ {
		addr = addr<<4 | uint64(hexDigits[line[digits]])
	}
	nameStart := digits + len(" T ")
	if digits == 0 || digits > 16 || nameStart > len(line) || line[digits] != ' ' || line[digits+2] != ' ' {
		return false
	}
	name, module := line[nameStart:], uint16(0)
	if line[len(line)-1] == ']' {
		if open := bytes.LastIndexByte(name, '['); open > 0 {
			var ok bool
			module, ok = p.module(name[open+1 : len(name)-1])
			if !ok {
				return false
			}
			name = bytes.TrimRight(name[:open], " \t")
		}
	}
	if len(name) > math.MaxUint16 {
		return false
	}
	// Arm's $x and $d mark kinds of content and name nothing.
	if len(name) == 0 || name[0] == '$' {
		return true
	}
	kind := line[digits+1] | ('a' - 'A')
	isText := kind == 't' || kind == 'w'
	if isText {
		p.sawFunction = true
		p.sawAddress = p.sawAddress || addr != 0
	}
	p.table.entries = append(p.table.entries, entry{
		addr: addr, name: uint32(offset + nameStart), nameLen: uint16(len(name)), module: module, isText: isText,
	})
	return true
}

func (p *parser) module(name []byte) (index uint16, ok bool) {
	if index, ok := p.moduleIndex[string(name)]; ok {
		return index, true
	}
	if len(p.table.modules) > math.MaxUint16 {
		return 0, false
	}
	index = uint16(len(p.table.modules))
	p.table.modules = append(p.table.modules, string(name))
	p.moduleIndex[string(name)] = index
	return index, true
}

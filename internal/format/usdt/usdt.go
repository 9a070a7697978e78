// Package usdt reads the statically defined tracepoints of an ELF file, from the notes that <sys/sdt.h> leaves in it.
package usdt

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"hotbee/internal/format/elffile"
)

// Site is one place where a probe is. A probe in an inlined function has several.
type Site struct {
	Provider, Name string
	// Address is as nm and readelf print it.
	Address uint64
	// Offset and Semaphore are in the file. Semaphore is 0 if the probe has none.
	Offset, Semaphore uint64
	// Arguments are operands in the assembler's syntax, as in "-4@%edi 8@16(%rsp)".
	Arguments string
	Operands  []Operand
}

// note has addresses as they were at link time.
type note struct {
	address, base, semaphore  uint64
	provider, name, arguments string
}

const (
	noteOwner = "stapsdt\x00"
	noteType  = 3
	// longestNotes is far beyond any real file's.
	longestNotes = 64 << 20
)

// Sites lists those of a 64-bit little-endian file.
func Sites(file *elffile.File) ([]Site, error) {
	section := file.Section(".note.stapsdt")
	if section == nil {
		_, err := file.Sections()
		return nil, err
	}
	if !file.Is64 || file.BigEndian {
		return nil, errors.New("only 64-bit little-endian files can be probed")
	}
	if section.Size > longestNotes {
		return nil, fmt.Errorf("its USDT notes claim %d bytes", section.Size)
	}
	data, err := file.Data(section)
	if err != nil {
		return nil, fmt.Errorf("cannot read its USDT notes: %w", err)
	}
	notes, err := parseNotes(data)
	if err != nil {
		return nil, err
	}
	base := file.Section(".stapsdt.base")
	variables := sync.OnceValue(func() map[string]uint64 { return variablesOf(file) })
	var sites []Site
	for _, n := range notes {
		// A file that was prelinked has moved since the note was written.
		var moved uint64
		if base != nil && n.base != 0 {
			moved = base.Addr - n.base
		}
		site := Site{Provider: n.provider, Name: n.name, Address: n.address + moved, Arguments: n.arguments}
		site.Offset = offsetOf(file, site.Address, elf.PF_X)
		if n.semaphore != 0 {
			site.Semaphore = offsetOf(file, n.semaphore+moved, elf.PF_W)
		}
		// The linker leaves the notes of code that it has dropped.
		if site.Offset == 0 || n.semaphore != 0 && site.Semaphore == 0 {
			continue
		}
		site.Operands = parseOperands(n.arguments, file.Machine, func(symbol string) (int64, bool) {
			address := variables()[symbol]
			return int64(address - site.Address), address != 0
		})
		sites = append(sites, site)
	}
	return sites, nil
}

// Spelling is that of one of the operands, as in "8@16(%rsp)".
func (s *Site) Spelling(operand int) string {
	return operandPattern.FindAllString(s.Arguments, maxOperands)[operand]
}

// variablesOf has the address of each variable, or 0 for a name that several have.
func variablesOf(file *elffile.File) map[string]uint64 {
	// Without a table, the arguments that need it are unreadable, and the others are not.
	static, _ := file.Symbols()
	dynamic, _ := file.DynamicSymbols()
	addresses := map[string]uint64{}
	for _, symbol := range slices.Concat(static, dynamic) {
		if symbol.Kind != elffile.Variable {
			continue
		}
		if earlier, known := addresses[symbol.Name]; known && earlier != symbol.Addr {
			symbol.Addr = 0
		}
		addresses[symbol.Name] = symbol.Addr
	}
	return addresses
}

// offsetOf is 0 for an address that is in no such segment.
func offsetOf(file *elffile.File, address uint64, flag elf.ProgFlag) uint64 {
	for _, segment := range file.Segments {
		within := address - segment.Addr
		if segment.Type == elf.PT_LOAD && segment.Flags&flag != 0 && address >= segment.Addr && within < segment.FileSize {
			return segment.Offset + within
		}
	}
	return 0
}

func parseNotes(data []byte) (notes []note, err error) {
	const headerSize = 12
	padded := func(size uint32) uint64 { return (uint64(size) + 3) &^ 3 }
	for at := uint64(0); at < uint64(len(data)); {
		rest := data[at:]
		if len(rest) < headerSize {
			return nil, fmt.Errorf("the USDT note at byte %d is cut short", at)
		}
		ownerSize := binary.LittleEndian.Uint32(rest)
		bodySize := binary.LittleEndian.Uint32(rest[4:])
		bodyAt := headerSize + padded(ownerSize)
		if bodyAt+uint64(bodySize) > uint64(len(rest)) {
			return nil, fmt.Errorf("the USDT note at byte %d is cut short", at)
		}
		if binary.LittleEndian.Uint32(rest[8:]) == noteType && string(rest[headerSize:][:ownerSize]) == noteOwner {
			n, ok := parseBody(rest[bodyAt:][:bodySize])
			if !ok {
				return nil, fmt.Errorf("the USDT note at byte %d lacks its names", at)
			}
			notes = append(notes, n)
		}
		at += bodyAt + padded(bodySize)
	}
	return notes, nil
}

func parseBody(body []byte) (n note, ok bool) {
	const addressesSize, texts = 24, 3
	if len(body) < addressesSize {
		return n, false
	}
	fields := bytes.SplitN(body[addressesSize:], []byte{0}, texts+1)
	if len(fields) <= texts {
		return n, false
	}
	return note{
		address:   binary.LittleEndian.Uint64(body),
		base:      binary.LittleEndian.Uint64(body[8:]),
		semaphore: binary.LittleEndian.Uint64(body[16:]),
		provider:  string(fields[0]),
		name:      string(fields[1]),
		arguments: string(fields[2]),
	}, true
}

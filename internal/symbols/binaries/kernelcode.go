package binaries

import (
	"cmp"
	"errors"
	"fmt"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/elffile"
	"hotbee/internal/format/isa"
	"hotbee/internal/profile"
)

// KernelCode is one function of the kernel or of a module. Its methods are those of a Binary, but take the
// addresses of a profile in place of file offsets.
type KernelCode struct {
	// AsBuilt names the file that the code is from, which lacks the patches that a kernel applies to itself.
	// It is "" for code that the recording holds.
	AsBuilt string
	// Fault says why a file that would have given lines is not used.
	Fault error

	function annex.Symbol
	// start is the function's in the profile, which may sum the recordings of several boots.
	start  uint64
	code   []byte
	lookup func(addr uint64) (annex.Symbol, bool)

	// builtAt and debugAt are where the two files have the function.
	built, debug     *kernelFile
	builtAt, debugAt uint64
	referents        map[uint64]elffile.Referent // by offset in the function
}

// ErrNoKernelCode is the failure where neither the recording nor a file has a function.
var ErrNoKernelCode = errors.New(
	"the recording lacks its code, which 'hotbee record' keeps only where it can read /proc/kcore")

// Function joins what the files have of a function with its recorded code, which may be nil.
// lookup names the recorded kernel's addresses.
func (k *KernelFiles) Function(
	function annex.Symbol, recorded []byte, lookup func(addr uint64) (annex.Symbol, bool),
) (*KernelCode, error) {
	c := &KernelCode{function: function, start: function.Start, code: recorded, lookup: lookup, Fault: k.Refusal}
	if k.debug != nil {
		symbol, err := k.debug.find(function.Name, function.Start)
		c.Fault = err
		if err == nil {
			c.debug, c.debugAt = k.debug, symbol.Addr
		}
	}
	switch {
	case len(recorded) > 0:
		return c, nil
	case k.code != nil:
		return c, c.readFrom(k.code)
	case k.Refusal != nil:
		return nil, fmt.Errorf("%w, and %w", ErrNoKernelCode, k.Refusal)
	}
	return nil, ErrNoKernelCode
}

func (c *KernelCode) readFrom(file *kernelFile) error {
	symbol, err := file.find(c.function.Name, c.function.Start)
	if err != nil {
		return err
	}
	offset, ok := file.Offset(symbol.Addr)
	if !ok {
		return fmt.Errorf("%s lacks the code of %s", file.path, symbol.Name)
	}
	c.AsBuilt = file.path
	c.built, c.builtAt = file, symbol.Addr
	// The kernel's own list has no sizes, and counts the padding after a function.
	c.code, err = file.Code(offset, min(cmp.Or(symbol.Size, c.function.Size), c.function.Size))
	if err != nil {
		return fmt.Errorf("%s: %w", file.path, err)
	}
	referents, err := file.file.Referents(symbol.Addr)
	if err != nil {
		return fmt.Errorf("%s: %w", file.path, err)
	}
	c.referents = map[uint64]elffile.Referent{}
	for _, referent := range referents {
		c.referents[referent.Addr-symbol.Addr] = referent
	}
	return nil
}

// MovedTo returns the same function for a profile that has it at another address.
func (c *KernelCode) MovedTo(start uint64) *KernelCode {
	moved := *c
	moved.start = start
	return &moved
}

// Path is that of the debug file, or "".
func (c *KernelCode) Path() string {
	if c.debug == nil {
		return ""
	}
	return c.debug.path
}

// Code returns at most size bytes of the function.
func (c *KernelCode) Code(addr, size uint64) ([]byte, error) {
	offset := addr - c.start
	if offset >= uint64(len(c.code)) {
		return nil, fmt.Errorf("%#x lies outside the code of %s", addr, c.function.Name)
	}
	rest := c.code[offset:]
	return rest[:min(size, uint64(len(rest)))], nil
}

// Address returns the address at which the code ran.
func (c *KernelCode) Address(addr uint64) uint64 { return addr - c.start + c.function.Start }

// Symbol names the function itself, and those that it branches to.
func (c *KernelCode) Symbol(addr uint64) (symbol annex.Symbol, found bool) {
	offset := addr - c.start
	switch {
	case offset < uint64(len(c.code)):
		symbol, found = c.function, true
	case c.built != nil:
		inFile, ok := c.built.symbols().Lookup(c.builtAt + offset)
		return annex.Symbol{Start: inFile.Addr - c.builtAt + c.start, Size: inFile.Size, Name: inFile.Name}, ok
	default:
		symbol, found = c.lookup(c.Address(addr))
	}
	symbol.Start += c.start - c.function.Start
	return symbol, found
}

// Source returns the line of the code at an address, and the inlined calls around it.
func (c *KernelCode) Source(addr uint64) (profile.SourceLine, []profile.InlinedCall) {
	if c.debug == nil {
		return profile.SourceLine{}, nil
	}
	return c.debug.sourceAt(addr - c.start + c.debugAt)
}

// Referent names what an instruction in a module's file refers to, where the kernel fills that in as it
// loads the module. It returns "" for all others.
func (c *KernelCode) Referent(instruction *isa.Line) string {
	for i := range uint64(instruction.Len) {
		referent, ok := c.referents[instruction.Addr-c.function.Start+i]
		if !ok {
			continue
		}
		if referent.IsLocal && instruction.Class.IsDirect() {
			if target, ok := c.built.symbols().Lookup(referent.Target); ok {
				return isa.WithOffset(target.Name, referent.Target-target.Addr)
			}
		}
		return referent.Name
	}
	return ""
}

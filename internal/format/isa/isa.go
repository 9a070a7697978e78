// Package isa decodes x86 and arm64 machine code. Decode gives only what following control flow needs,
// for every valid instruction, and allocates nothing. DecodeOperation gives the operands of an x86-64 instruction.
// Text and Disassemble spell instructions as objdump does.
package isa

import (
	"errors"
	"runtime"
)

// Arch is an instruction set.
type Arch uint8

// The instruction sets.
const (
	Unknown Arch = iota
	AMD64
	ARM64
	I386
)

// ParseArch takes a machine's name as uname or Go spells it.
func ParseArch(name string) Arch {
	switch name {
	case "x86_64", "amd64":
		return AMD64
	case "aarch64", "arm64":
		return ARM64
	case "i386", "i486", "i586", "i686", "386":
		return I386
	}
	return Unknown
}

// Host is the instruction set of this process.
func Host() Arch { return ParseArch(runtime.GOARCH) }

func (a Arch) String() string { return [...]string{"unknown", "x86_64", "aarch64", "i386"}[a] }

// Class is what an instruction does to the flow of control.
type Class uint8

// The classes. Only Jump, CondJump and Call have a Target.
const (
	Other Class = iota
	Jump
	CondJump
	Call
	IndirectJump
	IndirectCall
	Return
	// FarCall enters another privilege level or segment: syscall, sysenter, int, lcall, vmcall, svc, hvc, smc, brk.
	FarCall
	// FarReturn leaves one: sysret, sysexit, iret, lret, vmlaunch, vmresume, eret.
	FarReturn
	FarJump
	// Barrier is arm64's isb, which falls through, and which a CoreSight trace treats as a branch.
	Barrier
	// Wait is arm64's wfi and wfe, which some CoreSight trace units treat as branches.
	Wait
)

func (c Class) String() string {
	return [...]string{
		"other", "jump", "conditional jump", "call", "indirect jump", "indirect call", "return",
		"far call", "far return", "far jump", "barrier", "wait",
	}[c]
}

// IsDirect reports whether the instruction itself holds its target.
func (c Class) IsDirect() bool { return c == Jump || c == CondJump || c == Call }

// IsCall reports whether the instruction is a call that a Return comes back from.
func (c Class) IsCall() bool { return c == Call || c == IndirectCall }

// Inst is the outline of an instruction.
type Inst struct {
	Target uint64 // where a direct branch goes
	Len    uint8
	Class  Class
}

// The failures of Decode.
var (
	ErrTruncated   = errors.New("the code ends in the middle of an instruction")
	ErrInvalid     = errors.New("the bytes are no instruction")
	ErrUnsupported = errors.New("the instruction set is not x86 or arm64")
)

// MaxLen is the most bytes that an instruction has.
const MaxLen = 15

// Decode outlines the instruction at the start of code, which runs at addr.
// It does not reject every invalid instruction.
func (a Arch) Decode(code []byte, addr uint64) (Inst, error) {
	switch a {
	case AMD64:
		return decodeX86(code, addr, true)
	case ARM64:
		return decodeARM64(code, addr)
	case I386:
		return decodeX86(code, addr, false)
	}
	return Inst{}, ErrUnsupported
}

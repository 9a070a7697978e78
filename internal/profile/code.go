package profile

import (
	"cmp"
	"path"
	"strconv"

	"hotbee/internal/format/bpfprog"
)

// LocationID is an index in Profile.Locations.
type LocationID uint32

// Location is one address in one function.
type Location struct {
	Function *Function // never nil
	// Addr is in the function's own terms: a runtime address in the kernel and in BPF code, a
	// file offset in a user binary. For a caller it is the return address minus one, inside the call.
	Addr   uint64
	Caller bool
	// Source is where the instruction came from. It is always filled in for BPF code that has
	// line records, and for other code only on request.
	Source SourceLine
	// Inlined lists the inlined calls that the instruction is inside, innermost first.
	Inlined []InlinedCall
}

// SourceLine is a place in a source file. Line is 0 if it is unknown.
type SourceLine struct {
	File string
	Line int
	Text string // "" if unknown
}

// String spells the line as file.c:57, or "" if even its file is unknown.
func (s SourceLine) String() string {
	if s.File == "" {
		return ""
	}
	return path.Base(s.File) + ":" + strconv.Itoa(s.Line)
}

// InlinedCall is a function that was inlined, and the line that called it.
type InlinedCall struct {
	Name   string
	Caller SourceLine
	// StartLine is where the function is declared, or 0 if that is unknown.
	StartLine int
}

// Function is a symbol. An address that has none is a function of its own, named by that address.
type Function struct {
	Index int
	// Name is for people: demangled, and for BPF the full name without a tag.
	Name string
	// Symbol is as perf prints it. It differs from Name for BPF: bpf_prog_<tag>_<name>. It is "" if unknown.
	Symbol string
	// Signature is set where Name does not tell the function from another in the same object, as with
	// overloads: work(int).
	Signature string
	Object    *Object // never nil
	// Start and Size are in the terms of Location.Addr.
	Start, Size uint64
	// StartLine is where a Go function is declared, if lines were asked for. Otherwise it is 0.
	StartLine int

	// Load is set for a function of a BPF program, and Subprogram is its index in Load.Code.Funcs.
	Load       *Load
	Subprogram int
	Role       Role
	// Inlined is set only by WithInlinedFrames. All but the names then describe the function that it was inlined into.
	Inlined bool
}

// Label is the name that tells the function from all others in its object.
func (f *Function) Label() string { return cmp.Or(f.Signature, f.Name) }

// IsUnnamed reports whether it is an address outside BPF that has no symbol.
func (f *Function) IsUnnamed() bool { return f.Symbol == "" && f.Load == nil && !f.Inlined }

// Code returns a BPF function's code, or nil if it is no BPF function or its code was missed.
func (f *Function) Code() *bpfprog.Func {
	if f.Load == nil || f.Load.Code == nil {
		return nil
	}
	return f.Load.Code.Funcs[f.Subprogram]
}

// Object is a binary, the kernel, a module or a piece of JIT code: what perf calls a dso.
type Object struct {
	Name    string // as perf's report prints it
	Path    string // as perf's script prints it
	BuildID []byte
	Kind    Kind
	// File tells apart the user binaries of one recording, which may share a path and have no build ID.
	File int
	// IsGenerated marks the code that a process made at run time.
	IsGenerated bool
}

// Kind says whose code something is.
type Kind uint8

// The kinds of code.
const (
	KindUnknown Kind = iota
	KindUser
	KindKernel
	KindBPF
)

func (k Kind) String() string { return [...]string{"unknown", "user", "kernel", "bpf"}[k] }

package probeplan

import (
	"bytes"
	"slices"
	"strings"

	"hotbee/internal/format/cfi"
	"hotbee/internal/format/isa"
	"hotbee/internal/symbols/binaries"
)

// A return probe is harmless if nothing looks at the return address, or leaves the stack, while the
// function runs. isSealed shows that for the function's own code, and TameProgram for signal handlers.

// glibc's libraries define what wildImports names, and use none of it unasked.
var glibc = []string{"libc.so.6", "libm.so.6", "libpthread.so.0", "librt.so.1", "libdl.so.2", "ld-linux-x86-64.so.2"}

// wildImports install signal handlers, bring unknown code, or let a thread be cancelled at any instruction.
// They are matched as endings, since a linker stores a name that ends another only once.
var wildImports = []string{"signal", "sigaction", "sigset", "syscall", "dlopen", "dlmopen", "pthread_setcanceltype"}

// TameProgram says whether, by what a program and its libraries import, it can have no signal handler.
// One could throw, or switch stacks, in the middle of any function.
func TameProgram(program *binaries.Binary, scope binaries.Scope) bool {
	if program.IsGo() || !slices.Contains(program.Needed(), glibc[0]) {
		return false
	}
	if !importsNothingWild(program) {
		return false
	}
	seen := slices.Clone(glibc)
	for pending := program.Needed(); len(pending) > 0; pending = pending[1:] {
		if slices.Contains(seen, pending[0]) {
			continue
		}
		seen = append(seen, pending[0])
		path, err := binaries.Locate(pending[0], scope)
		if err != nil {
			return false
		}
		library, err := binaries.OpenFile(path)
		if err != nil {
			return false
		}
		isTame := importsNothingWild(library)
		pending = append(pending, library.Needed()...)
		library.Close()
		if !isTame {
			return false
		}
	}
	return true
}

func importsNothingWild(b *binaries.Binary) bool {
	table, err := b.File().Data(b.File().Section(".dynstr"))
	if err != nil || len(table) == 0 {
		return false
	}
	return !slices.ContainsFunc(wildImports, func(name string) bool { return bytes.Contains(table, []byte(name+"\x00")) })
}

// isSealed says whether all the x86 code that a function can run is known, and keeps to its own frames.
// It also must not recurse, since the kernel stops at 64 return probes.
func (p *Plan) isSealed(own *body) bool {
	const mostBodies = 32
	walk := sealWalk{Plan: p, own: own, budget: mostBodies}
	return p.arch == isa.AMD64 && walk.visit(own, nil)
}

// sealWalk goes through all that one function can run.
type sealWalk struct {
	*Plan
	own *body
	// budget is the number of bodies that may still be visited.
	budget int
}

func (w *sealWalk) visit(b *body, callers []*body) bool {
	w.budget--
	if b == nil || !b.complete || w.budget < 0 || slices.Contains(callers, b) {
		return false
	}
	callers = append(callers, b)
	for _, in := range b.instructions {
		if !w.isHarmless(b, in, callers) {
			return false
		}
	}
	return true
}

func (w *sealWalk) isHarmless(b *body, in instruction, callers []*body) bool {
	switch in.Class {
	case isa.Other:
		return keepsToFrame(in.code, func() (cfi.Rule, bool) { return w.frameAddress(in) })
	case isa.Return:
		return true
	case isa.Jump, isa.CondJump:
		if in.Target == w.own.addr {
			return false
		}
		if b.holds(in.Target) {
			return true
		}
		offset, _ := w.binary.Offset(in.Target)
		target := w.bodyAt(offset)
		return isDeadEnd(target) && w.visit(target, callers)
	case isa.Call:
		offset, _ := w.binary.Offset(in.Target)
		if w.isPlainLibraryCall(offset) {
			return true
		}
		callee := w.bodyAt(offset)
		return w.visit(callee, callers) && callee.addr == in.Target
	}
	return false
}

// isDeadEnd recognises the fragment in which a compiler puts a function's calls of abort and the like.
func isDeadEnd(b *body) bool {
	if b == nil || len(b.instructions) == 0 {
		return false
	}
	branches := func(in instruction) bool { return in.Class != isa.Other && in.Class != isa.Call }
	last := b.instructions[len(b.instructions)-1]
	return last.Class == isa.Call && !slices.ContainsFunc(b.instructions, branches)
}

// plainLibraryCalls neither call back into the program, nor unwind, nor look at their callers.
var plainLibraryCalls = strings.Fields(`
	memchr memcmp memcpy memmove memset strchr strcmp strcpy strlen strncmp strncpy strrchr strstr
	atoi atol strtod strtol strtoul clock_gettime getpid getppid cos exp log pow sin sqrt
	abort __assert_fail __errno_location __stack_chk_fail`)

func (p *Plan) isPlainLibraryCall(target uint64) bool {
	symbol, _ := p.binary.Symbol(target)
	return p.binary.IsStub(target) && slices.Contains(plainLibraryCalls, strings.TrimSuffix(symbol.Name, "@plt"))
}

package probeplan

import (
	"regexp"
	"slices"
	"strconv"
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
		if library.Close(); !isTame {
			return false
		}
	}
	return true
}

func importsNothingWild(b *binaries.Binary) bool {
	table, err := b.File().Data(b.File().Section(".dynstr"))
	return err == nil && len(table) > 0 && !slices.ContainsFunc(wildImports, func(name string) bool { return strings.Contains(string(table), name+"\x00") })
}

// isSealed says whether all the x86 code that a function can run is known, and keeps to its own frames.
// It also must not recurse, since the kernel stops at 64 return probes.
func (p *Plan) isSealed(own *body) bool {
	budget := 32
	var visit func(b *body, callers []*body) bool
	visit = func(b *body, callers []*body) bool {
		if budget--; b == nil || !b.complete || budget < 0 || slices.Contains(callers, b) {
			return false
		}
		for _, in := range b.instructions {
			switch in.Class {
			case isa.Other:
				if !p.keepsToFrame(in) {
					return false
				}
			case isa.Return:
			case isa.Jump, isa.CondJump:
				offset, _ := p.binary.Offset(in.Target)
				if target := p.bodyAt(offset); in.Target == own.addr || !b.holds(in.Target) && (!isDeadEnd(target) || !visit(target, append(callers, b))) {
					return false
				}
			case isa.Call:
				offset, _ := p.binary.Offset(in.Target)
				if p.isPlainLibraryCall(offset) {
					continue
				}
				if callee := p.bodyAt(offset); !visit(callee, append(callers, b)) || callee.addr != in.Target {
					return false
				}
			default:
				return false
			}
		}
		return true
	}
	return p.arch == isa.AMD64 && visit(own, nil)
}

// isDeadEnd recognises the fragment in which a compiler puts a function's calls of abort and the like.
func isDeadEnd(b *body) bool {
	return b != nil && len(b.instructions) > 0 && b.instructions[len(b.instructions)-1].Class == isa.Call &&
		!slices.ContainsFunc(b.instructions, func(in instruction) bool { return in.Class != isa.Other && in.Class != isa.Call })
}

// plainLibraryCalls neither call back into the program, nor unwind, nor look at their callers.
var plainLibraryCalls = strings.Fields(`memchr memcmp memcpy memmove memset strchr strcmp strcpy strlen strncmp strncpy strrchr strstr
	atoi atol strtod strtol strtoul clock_gettime getpid getppid cos exp log pow sin sqrt abort __assert_fail __errno_location __stack_chk_fail`)

func (p *Plan) isPlainLibraryCall(target uint64) bool {
	symbol, _ := p.binary.Symbol(target)
	return p.binary.IsStub(target) && slices.Contains(plainLibraryCalls, strings.TrimSuffix(symbol.Name, "@plt"))
}

var (
	frameKeeping = regexp.MustCompile(`^(pushq? %\w+|(add|sub)q? \$0x[0-9a-f]+,%rsp|movq? %rsp,%rbp|leaveq?)$`)
	// stackOperand matches the stack and frame pointers, with the displacement before them if there is one.
	stackOperand = regexp.MustCompile(`(?:(-?0x[0-9a-f]+)?\()?%([re]?[sb]pl?)\b`)
)

// keepsToFrame says whether an instruction neither reaches the return address nor moves to another stack.
func (p *Plan) keepsToFrame(in instruction) bool {
	text := p.arch.Text(in.code, in.addr)
	if frameKeeping.MatchString(text) {
		return true
	}
	isPop, operands := strings.HasPrefix(text, "pop ") || strings.HasPrefix(text, "popq "), stackOperand.FindAllStringSubmatch(text, -1)
	if !isPop && operands == nil {
		return !strings.HasPrefix(text, ".byte")
	}
	row, ok := p.binary.FrameRules(in.offset)
	if !ok || row.CFA.Kind != cfi.InRegister || strings.HasSuffix(text, "%rsp") || strings.HasPrefix(text, "xchg") {
		return false
	}
	const rbp, returnAddress, savedFramePointer = 6, 8, 16
	if isPop {
		return row.CFA.Offset > returnAddress
	}
	for _, operand := range operands {
		displacement, _ := strconv.ParseInt(operand[1], 0, 64) // none is 0
		isFramePointer := strings.Contains(operand[2], "bp")
		switch {
		case isFramePointer && row.CFA.Register == rbp && displacement >= row.CFA.Offset-savedFramePointer,
			!isFramePointer && row.CFA.Register != rbp && displacement >= row.CFA.Offset-returnAddress:
			return false
		}
	}
	return true
}

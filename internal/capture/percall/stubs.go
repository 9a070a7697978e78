package percall

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// A probe's cost depends on its instruction: the kernel emulates a few and single-steps the rest, and
// which ones changes with its version. So costs are measured on stubs that begin with a like instruction.
type stubKind int

const (
	// A kind is also the slot of its cost. The first slots have other uses.
	stubJump stubKind = 3 + iota
	stubStepped
	stubPush
	stubNop
	stubLongNop
	stubMarker  // endbr64, or one of arm64's hints
	stubAddress // arm64's adr, adrp and literal loads
	stubReturn  // nothing but a return
	stubOuter   // calls stubJump
	stubLong    // stubJump with more instructions, to learn what an event counts
	stubKinds
)

// What stubLong has more than stubJump.
const extraNops, extraJumps = 64, 7

// sealedStubs, added to a kind, is a copy of that stub which is measured by a return probe.
const sealedStubs stubKind = 16

// stubSpacing is the room for each stub in their file, where they lie in the order of their kinds.
const stubSpacing = 512

// stub is a function, as its instructions. The last is the return.
type stub struct {
	code     [][]byte
	branches int
}

// machine is an instruction set's part in calibration.
type machine struct {
	stubs    [stubKinds]stub
	classify func(code []byte) stubKind
}

func longStub(jump, nop, ret []byte) stub {
	jumps := slices.Repeat([][]byte{jump}, 1+extraJumps)
	nops := slices.Repeat([][]byte{nop}, extraNops)
	code := slices.Concat(jumps, nops, [][]byte{ret})
	return stub{code, 2 + extraJumps}
}

func amd64Machine() *machine {
	jump := []byte{0xeb, 0}
	nop := []byte{0x90}
	ret := []byte{0xc3}
	longNop := []byte{0x0f, 0x1f, 0x44, 0, 0}
	endbr := []byte{0xf3, 0x0f, 0x1e, 0xfa}
	toInner := int32(stubJump-stubOuter)*stubSpacing - 7
	call := binary.LittleEndian.AppendUint32([]byte{0xe8}, uint32(toInner))
	return &machine{
		stubs: [stubKinds]stub{
			stubJump:    {[][]byte{jump, ret}, 2},
			stubStepped: {[][]byte{{0x8d, 0x47, 0x01}, ret}, 1}, // lea 1(%rdi),%eax
			stubPush:    {[][]byte{{0x55}, {0x5d}, ret}, 1},     // push %rbp; pop %rbp
			stubNop:     {[][]byte{nop, ret}, 1},
			stubLongNop: {[][]byte{longNop, ret}, 1},
			stubMarker:  {[][]byte{endbr, ret}, 1},
			stubReturn:  {[][]byte{ret}, 1},
			stubOuter:   {[][]byte{jump, call, ret}, 3},
			stubLong:    longStub(jump, nop, ret),
		},
		classify: func(code []byte) stubKind {
			first := code[0]
			last := code[len(code)-1]
			isConditional := first&0xf0 == 0x70 || first == 0x0f && code[1]&0xf0 == 0x80
			switch {
			case first == 0xeb, first == 0xe9, first == 0xe8, isConditional:
				return stubJump
			case last&0xf8 == 0x50 && (len(code) == 1 || len(code) == 2 && first == 0x41):
				return stubPush
			case bytes.Equal(code, nop):
				return stubNop
			case bytes.Equal(code, longNop):
				return stubLongNop
			case bytes.Equal(code, endbr):
				return stubMarker
			}
			return stubStepped
		},
	}
}

func arm64Machine() *machine {
	word := func(w uint32) []byte { return binary.LittleEndian.AppendUint32(nil, w) }
	jump := word(0x14000001)
	nop := word(0xd503201f)
	ret := word(0xd65f03c0)
	// 32 bytes, since Go keeps its frame pointer just below the stack pointer.
	push := word(0xa9be7bfd)
	pop := word(0xa8c27bfd)
	toInner := (int32(stubJump-stubOuter)*stubSpacing - 8) / 4
	call := word(0x94000000 | uint32(toInner)&0x3ffffff)
	return &machine{
		stubs: [stubKinds]stub{
			stubJump:    {[][]byte{jump, ret}, 2},
			stubStepped: {[][]byte{word(0x91000400), ret}, 1}, // add x0, x0, #1
			stubPush:    {[][]byte{push, pop, ret}, 1},
			stubNop:     {[][]byte{nop, ret}, 1},
			stubMarker:  {[][]byte{word(0xd503245f), ret}, 1}, // bti c
			stubAddress: {[][]byte{word(0x10000000), ret}, 1}, // adr x0, .
			stubReturn:  {[][]byte{ret}, 1},
			stubOuter:   {[][]byte{jump, push, call, pop, ret}, 3},
			stubLong:    longStub(jump, nop, ret),
		},
		classify: func(code []byte) stubKind {
			w := binary.LittleEndian.Uint32(code)
			switch {
			case bytes.Equal(code, nop):
				return stubNop
			case w&0xfffff01f == 0xd503201f:
				return stubMarker
			case w&0x1c000000 == 0x14000000:
				return stubJump
			case w&0x1f000000 == 0x10000000, w&0x3b000000 == 0x18000000:
				return stubAddress
			case w&0xffc07fff == 0xa9807bfd:
				return stubPush
			}
			return stubStepped
		},
	}
}

// entryKind is the stub that stands in for a function with this entry.
func (m *machine) entryKind(site Site) stubKind {
	switch {
	case site.Roles&Return != 0:
		return stubReturn
	case site.Roles&Sealed != 0:
		return m.classify(site.Code) + sealedStubs
	}
	return m.classify(site.Code)
}

// image is the file of all stubs.
func (m *machine) image() []byte {
	image := make([]byte, sealedStubs*stubSpacing)
	for kind, s := range m.stubs {
		copy(image[kind*stubSpacing:], bytes.Join(s.code, nil))
	}
	return slices.Repeat(image, 2)
}

// sites are the entry and the return of one stub.
func (m *machine) sites(kind stubKind, function int) []Site {
	code := m.stubs[kind%sealedStubs].code
	start := uint64(kind) * stubSpacing
	ret := code[len(code)-1]
	switch {
	case kind > sealedStubs:
		return []Site{{start, code[0], Entry | Sealed, function}}
	case len(code) == 1:
		return []Site{{start, ret, Entry | Return, function}}
	}
	retAt := start + uint64(len(bytes.Join(code, nil))-len(ret))
	return []Site{{start, code[0], Entry, function}, {retAt, ret, Return, function}}
}

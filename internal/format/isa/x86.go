package isa

import "encoding/binary"

// The shape of an x86 instruction follows from its opcode map and opcode alone (Intel SDM
// volume 2, appendix A), so new instructions in the existing maps need no change here.
//
// The tables give a letter for each opcode:
//
//	.  nothing follows          m  ModRM                      x  invalid
//	b  8-bit immediate          B  ModRM and 8-bit immediate  p  prefix or escape
//	z  16 or 32-bit immediate   Z  ModRM and such an immediate
//	w  16-bit immediate         v  immediate of the operand's size
//	e  16 and 8-bit immediates  a  absolute address           f  far pointer
//	j  8-bit distance           J  16 or 32-bit distance
//	t  ModRM, and b for test    T  ModRM, and z for test      r  ModRM that always names registers
//	D  ModRM and 32-bit immediate                             W  ModRM and two 8-bit immediates
const (
	oneByteShapes = "" +
		"mmmmbz..mmmmbz.p" + "mmmmbz..mmmmbz.." + "mmmmbzp.mmmmbzp." + "mmmmbzp.mmmmbzp." +
		"................" + "................" + "..mmppppzZbB...." + "jjjjjjjjjjjjjjjj" +
		"BZBBmmmmmmmmmmmm" + "..........f....." + "aaaa....bz......" + "bbbbbbbbvvvvvvvv" +
		"BBw.mmBZe.w..b.." + "mmmmbb..mmmmmmmm" + "jjjjbbbbJJfj...." + "p.pp..tT......mm"
	twoByteShapes = "" +
		"mmmmx.....x.xm.B" + "mmmmmmmmmmmmmmmm" + "rrrrrxrxmmmmmmmm" + "......x.pxpxxxxx" +
		"mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "BBBBmmm.mmxxmmmm" +
		"JJJJJJJJJJJJJJJJ" + "mmmmmmmmmmmmmmmm" + "...mBmmm...mBmmm" + "mmmmmmmmmmBmmmmm" +
		"mmBmBBBm........" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm"
)

// x86Encoding says which prefix introduced an opcode.
type x86Encoding uint8

const (
	legacy x86Encoding = iota
	vex
	evex
	xop
)

// x86Form is an instruction taken apart as far as its opcode.
type x86Form struct {
	long      bool // 64-bit mode
	encoding  x86Encoding
	opcodeMap uint8 // 0 for one byte, 1 for 0f, 2 for 0f38, 3 for 0f3a, and beyond as VEX, EVEX and XOP number them
	opcode    uint8
	repeat    uint8 // the last of f2 and f3
	segment   uint8
	rex       uint8 // W, R, X and B in the low bits
	rex2      bool
	operand16 bool
	shortAddr bool // the address size prefix
	next      int  // the offset after the opcode
}

const rexW = 8

// scan reads the prefixes and the opcode from bytes that are padded, so that no read needs a check.
func (f *x86Form) scan(code *x86Window) {
	at := f.scanPrefixes(code)
	first, second := code[at], code[at+1]
	// Outside 64-bit mode these escapes are also les, lds and bound, which never name two registers.
	escapes := f.long || second >= 0xc0
	switch {
	case first == 0x0f && second == 0x38:
		f.opcodeMap, at = 2, at+2
	case first == 0x0f && second == 0x3a:
		f.opcodeMap, at = 3, at+2
	case first == 0x0f:
		f.opcodeMap, at = 1, at+1
	case first == 0xc5 && escapes:
		f.encoding = vex
		f.opcodeMap = 1
		at = at + 2
	case first == 0xc4 && escapes:
		f.encoding = vex
		f.opcodeMap = second & 0x1f
		at = at + 3
	case first == 0x8f && second&0x1f >= 8:
		f.encoding = xop
		f.opcodeMap = second & 0x1f
		at = at + 3
	case first == 0x62 && escapes:
		third := code[at+2]
		f.encoding = evex
		f.opcodeMap = second & 7
		f.rex = third >> 4 & rexW
		f.operand16 = third&3 == 1
		at = at + 4
	case first == 0xd5 && f.long:
		f.rex2 = true
		f.opcodeMap = second >> 7
		f.rex = second & 15
		at = at + 2
	}
	f.opcode, f.next = code[at], at+1
}

func (f *x86Form) scanPrefixes(code *x86Window) int {
	for at := range MaxLen {
		switch b := code[at]; b {
		case 0x66:
			f.operand16 = true
		case 0x67:
			f.shortAddr = true
		case 0xf2, 0xf3:
			f.repeat = b
		case 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65:
			f.segment = b
		case 0xf0:
		default:
			if !f.long || b&0xf0 != 0x40 {
				return at
			}
			f.rex = b
			continue
		}
		f.rex = 0 // REX counts only as the last prefix
	}
	return MaxLen
}

// x86Window is longer than the longest run of prefixes, opcode and operands that is read.
type x86Window [32]byte

func window(code []byte, padded *x86Window) *x86Window {
	if len(code) >= len(padded) {
		return (*x86Window)(code)
	}
	copy(padded[:], code)
	return padded
}

func decodeX86(code []byte, addr uint64, long bool) (Inst, error) {
	var padded x86Window
	bytes := window(code, &padded)
	form := x86Form{long: long}
	form.scan(bytes)
	shape := form.shape()
	operands := form.operandBytes(shape, bytes[form.next], bytes[form.next+1])
	end := form.next + operands
	switch {
	case end > len(code) && len(code) < MaxLen:
		return Inst{}, ErrTruncated
	case shape == 'x' || shape == 'p' || end > MaxLen:
		return Inst{}, ErrInvalid
	}
	inst := Inst{Len: uint8(end), Class: form.class(bytes[form.next])}
	if inst.Class.IsDirect() {
		inst.Target = form.target(bytes[form.next:end], addr+uint64(end))
	}
	return inst, nil
}

func (f *x86Form) shape() byte {
	if f.encoding != legacy {
		return f.vectorShape()
	}
	switch f.opcodeMap {
	case 0:
		if f.long && goneIn64BitMode[f.opcode] {
			return 'x'
		}
		return oneByteShapes[f.opcode]
	case 1:
		if f.opcode == 0x78 && (f.operand16 || f.repeat == 0xf2) { // AMD's extrq and insertq
			return 'W'
		}
		return twoByteShapes[f.opcode]
	case 2:
		return 'm'
	}
	return 'B'
}

var goneIn64BitMode = [256]bool{
	0x06: true, 0x07: true, 0x0e: true, 0x16: true, 0x17: true,
	0x1e: true, 0x1f: true, 0x27: true, 0x2f: true, 0x37: true, 0x3f: true, 0x60: true,
	0x61: true, 0x82: true, 0x9a: true, 0xce: true, 0xd4: true, 0xd6: true, 0xea: true,
}

func (f *x86Form) vectorShape() byte {
	if (f.encoding == xop) != (f.opcodeMap >= 8) {
		return 'x'
	}
	switch f.opcodeMap {
	case 1:
		if f.opcode == 0x77 { // vzeroupper and vzeroall
			return '.'
		}
		if f.opcode&0xfc == 0x70 || f.opcode == 0xc2 || 0xc4 <= f.opcode && f.opcode <= 0xc6 {
			return 'B'
		}
		return 'm'
	case 2, 5, 6, 9:
		return 'm'
	case 3, 8:
		return 'B'
	case 4:
		return promotedShape(f.opcode)
	case 7, 10:
		return 'D'
	}
	return 'x'
}

// promotedShape covers EVEX map 4, where APX repeats the integer instructions.
func promotedShape(opcode uint8) byte {
	switch opcode {
	case 0x24, 0x2c, 0x6b, 0x80, 0x83, 0xc0, 0xc1:
		return 'B'
	case 0x69, 0x81:
		return 'Z'
	case 0xf6, 0xf7:
		return oneByteShapes[opcode]
	}
	return 'm'
}

// operandBytes counts what follows the opcode.
func (f *x86Form) operandBytes(shape, modRM, sib byte) int {
	switch shape {
	case 'm':
		return f.modRMBytes(modRM, sib)
	case 'b', 'j', 'r':
		return 1
	case 'B':
		return f.modRMBytes(modRM, sib) + 1
	case 'W':
		return f.modRMBytes(modRM, sib) + 2
	case 'D':
		return f.modRMBytes(modRM, sib) + 4
	case 'Z':
		return f.modRMBytes(modRM, sib) + f.wordBytes()
	case 'w':
		return 2
	case 'e':
		return 3
	case 'f':
		return 2 + f.wordBytes()
	case 'z':
		return f.wordBytes()
	case 'J':
		// Intel's processors ignore the operand size here in 64-bit mode.
		if f.long {
			return 4
		}
		return f.wordBytes()
	case 'v':
		if f.rex&rexW != 0 {
			return 8
		}
		return f.wordBytes()
	case 'a':
		return f.addressBytes()
	case 't', 'T':
		if modRM>>3&7 > 1 {
			return f.modRMBytes(modRM, sib)
		}
		if shape == 't' {
			return f.modRMBytes(modRM, sib) + 1
		}
		return f.modRMBytes(modRM, sib) + f.wordBytes()
	}
	return 0
}

func (f *x86Form) wordBytes() int {
	if f.operand16 && f.rex&rexW == 0 {
		return 2
	}
	return 4
}

func (f *x86Form) addressBytes() int {
	size := 4
	if f.long {
		size = 8
	}
	if f.shortAddr {
		return size / 2
	}
	return size
}

// modRMBytes counts the ModRM byte with its SIB byte and displacement.
func (f *x86Form) modRMBytes(modRM, sib byte) int {
	mode, base := modRM>>6, modRM&7
	if mode == 3 {
		return 1
	}
	if !f.long && f.shortAddr {
		if mode == 0 && base == 6 {
			return 3
		}
		return 1 + int(mode)
	}
	size := 1
	if base == 4 {
		size, base = 2, sib&7
	}
	switch {
	case mode == 1:
		return size + 1
	case mode == 2 || base == 5:
		return size + 4
	}
	return size
}

var oneByteClasses = func() (classes [256]Class) {
	for opcode := 0x70; opcode <= 0x7f; opcode++ {
		classes[opcode] = CondJump
	}
	for opcode, class := range map[uint8]Class{
		0xe0: CondJump, 0xe1: CondJump, 0xe2: CondJump, 0xe3: CondJump, 0xe8: Call, 0xe9: Jump, 0xeb: Jump,
		0xc2: Return, 0xc3: Return, 0xca: FarReturn, 0xcb: FarReturn, 0xcf: FarReturn, 0xea: FarJump,
		0x9a: FarCall, 0xcc: FarCall, 0xcd: FarCall, 0xce: FarCall, 0xf1: FarCall,
	} {
		classes[opcode] = class
	}
	return classes
}()

func (f *x86Form) class(modRM byte) Class {
	switch {
	case f.encoding != legacy || f.opcodeMap > 1:
		return Other
	case f.opcodeMap == 1:
		return f.twoByteClass(modRM)
	case f.opcode == 0xff:
		return [8]Class{2: IndirectCall, 3: FarCall, 4: IndirectJump, 5: FarJump}[modRM>>3&7]
	case f.rex2 && f.opcode == 0xa1: // jmpabs, which Intel PT traces as an indirect jump
		return IndirectJump
	}
	return oneByteClasses[f.opcode]
}

func (f *x86Form) twoByteClass(modRM byte) Class {
	switch f.opcode {
	case 0x05, 0x34: // syscall, sysenter
		return FarCall
	case 0x07, 0x35, 0xaa: // sysret, sysexit, rsm
		return FarReturn
	case 0x01:
		switch {
		case modRM == 0xc1: // vmcall
			return FarCall
		case modRM == 0xc2, modRM == 0xc3, // vmlaunch, vmresume
			modRM == 0xca && f.repeat != 0,    // erets, eretu
			modRM == 0xec && f.repeat == 0xf3: // uiret
			return FarReturn
		}
	}
	if f.opcode&0xf0 == 0x80 {
		return CondJump
	}
	return Other
}

func (f *x86Form) target(distance []byte, next uint64) uint64 {
	switch len(distance) {
	case 1:
		next += uint64(int8(distance[0]))
	case 2:
		next += uint64(binary.LittleEndian.Uint16(distance))
	default:
		next += uint64(int32(binary.LittleEndian.Uint32(distance)))
	}
	switch {
	case f.long:
		return next
	case len(distance) == 2:
		return uint64(uint16(next))
	}
	return uint64(uint32(next))
}

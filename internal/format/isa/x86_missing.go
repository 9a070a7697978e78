package isa

import (
	"slices"
	"strings"
)

// missingX86 has instructions that x86asm lacks or misreads, by their bytes.
var missingX86 = map[string]string{
	"\xf3\x0f\x1e\xfa":     "endbr64",
	"\xf3\x0f\x1e\xfb":     "endbr32",
	"\x66\x90":             "xchg %ax,%ax",
	"\x66\x66\x90":         "data16 xchg %ax,%ax",
	"\x66\x66\x66\x90":     "data16 data16 xchg %ax,%ax",
	"\x66\x66\x66\x66\x90": "data16 data16 data16 xchg %ax,%ax",
	"\xc5\xf8\x77":         "vzeroupper",
	"\xc5\xfc\x77":         "vzeroall",
	"\xc4\xe1\x78\x77":     "vzeroupper",
	"\xc4\xe1\x7c\x77":     "vzeroall",
	"\x0f\x01\xc1":         "vmcall",
	"\x0f\x01\xc2":         "vmlaunch",
	"\x0f\x01\xc3":         "vmresume",
	"\x0f\x01\xca":         "clac",
	"\x0f\x01\xcb":         "stac",
	"\x0f\x01\xd9":         "vmmcall",
	"\x0f\x01\xe8":         "serialize",
	"\x0f\x01\xee":         "rdpkru",
	"\x0f\x01\xef":         "wrpkru",
	"\xf3\x0f\x01\xea":     "saveprevssp",
	"\x0f\x01\xcf":         "encls",
	"\xf3\x0f\x01\xd9":     "vmgexit",
	"\xf3\x0f\x01\xfe":     "rmpadjust",
	"\xf2\x0f\x01\xff":     "pvalidate",
	"\xcb":                 "lret",
	"\x48\xcb":             "lretq",
}

// operandForm says how to spell a missing instruction's operands: as those of a known one that has the same.
type operandForm struct {
	donor  string // its opcode
	single bool   // only the ModRM operand counts, and the register field extends the opcode
	// Under one opcode, a register and memory can make different instructions.
	noMemory, noRegister bool
}

var (
	integerPair  = operandForm{donor: "\x8b"}     // mov
	vectorPair   = operandForm{donor: "\x0f\x28"} // movaps
	vectorPairIb = operandForm{donor: "\x0f\xc6"} // shufps
	oneInteger   = operandForm{donor: "\x8b", single: true}
	oneRegister  = operandForm{donor: "\x8b", single: true, noMemory: true}
	oneAddress   = operandForm{donor: "\x8b", single: true, noRegister: true}
)

type x86Opcode struct{ prefix, opcodeMap, opcode, extension uint8 }

// missingInstruction is one that x86asm lacks, and that has a ModRM byte.
type missingInstruction struct {
	mnemonic string
	operandForm
}

var missingX86Operands = map[x86Opcode]missingInstruction{
	{0x66, 2, 0xf6, 0}: {"adcx", integerPair},
	{0xf3, 2, 0xf6, 0}: {"adox", integerPair},
	{0, 1, 0xb9, 0}:    {"ud1", integerPair},
	{0, 2, 0xc8, 0}:    {"sha1nexte", vectorPair},
	{0, 2, 0xc9, 0}:    {"sha1msg1", vectorPair},
	{0, 2, 0xca, 0}:    {"sha1msg2", vectorPair},
	{0, 2, 0xcb, 0}:    {"sha256rnds2 %xmm0,", vectorPair},
	{0, 2, 0xcc, 0}:    {"sha256msg1", vectorPair},
	{0, 2, 0xcd, 0}:    {"sha256msg2", vectorPair},
	{0, 3, 0xcc, 0}:    {"sha1rnds4", vectorPairIb},
	{0x66, 2, 0xcf, 0}: {"gf2p8mulb", vectorPair},
	{0x66, 3, 0xce, 0}: {"gf2p8affineqb", vectorPairIb},
	{0x66, 3, 0xcf, 0}: {"gf2p8affineinvqb", vectorPairIb},
	{0, 1, 0xc7, 6}:    {"rdrand", oneRegister},
	{0, 1, 0xc7, 7}:    {"rdseed", oneRegister},
	{0xf3, 1, 0xae, 4}: {"ptwrite", oneInteger},
	{0x66, 1, 0xae, 7}: {"clflushopt", oneAddress},
	{0x66, 1, 0xae, 6}: {"clwb", oneAddress},
}

// missing looks the instruction up in missingX86Operands.
func (s *x86Spelling) missing() (missingInstruction, bool) {
	if s.encoding != legacy || s.rex2 || !s.hasModRM() {
		return missingInstruction{}, false
	}
	key := x86Opcode{s.repeat, s.opcodeMap, s.opcode, 0}
	if s.repeat == 0 && s.operand16 {
		key.prefix = 0x66
	}
	modRM := s.code[s.next]
	missing, ok := missingX86Operands[key]
	if !ok {
		key.extension = modRM >> 3 & 7
		missing, ok = missingX86Operands[key]
	}
	if modRM >= 0xc0 {
		return missing, ok && !missing.noRegister
	}
	return missing, ok && !missing.noMemory
}

// withOpcode encodes the instruction's operands under another opcode.
func (s *x86Spelling) withOpcode(opcode string) []byte {
	var prefixes []byte
	if s.shortAddr {
		prefixes = append(prefixes, 0x67)
	}
	for _, prefix := range []byte{s.segment, s.rex} {
		if prefix != 0 {
			prefixes = append(prefixes, prefix)
		}
	}
	return slices.Concat(prefixes, []byte(opcode), s.code[s.next:])
}

// mended returns "" for what is left to x86asm.
func (s *x86Spelling) mended() string {
	if text, ok := missingX86[string(s.code)]; ok {
		return text
	}
	missing, ok := s.missing()
	if !ok {
		return ""
	}
	donor := x86Text(s.withOpcode(missing.donor), s.addr, s.long)
	operands := donor[strings.LastIndex(donor, " ")+1:]
	if missing.single {
		operands = operands[:max(strings.LastIndex(operands, ","), 0)]
	}
	return strings.Replace(missing.mnemonic+" "+operands, ", ", ",", 1)
}

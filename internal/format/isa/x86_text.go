package isa

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/arch/x86/x86asm"
)

// x86asm knows most instructions, and spells them as objdump did around 2010. It also gets some memory
// operands wrong: it drops an address of 0, invents %riz, and under VEX loses %rip and takes a byte of the prefix
// for a segment. So memory operands are spelled here, and the rest is brought up to date.

// x86Spelling is an instruction on its way to text.
type x86Spelling struct {
	x86Form
	code []byte
	addr uint64
}

func newX86Spelling(code []byte, addr uint64, long bool) x86Spelling {
	var padded x86Window
	s := x86Spelling{x86Form: x86Form{long: long}, code: code, addr: addr}
	s.scan(window(code, &padded))
	return s
}

func x86Text(code []byte, addr uint64, long bool) string {
	s := newX86Spelling(code, addr, long)
	if text := s.mended(); text != "" {
		return text
	}
	if text := s.known(); text != "" {
		return text
	}
	return asBytes(code)
}

// decode fails unless x86asm knows the instruction and agrees on its length.
func (s *x86Spelling) decode() (x86asm.Inst, bool) {
	mode := 32
	if s.long {
		mode = 64
	}
	inst, err := x86asm.Decode(s.code, mode)
	return inst, err == nil && inst.Op != 0 && inst.Len == len(s.code)
}

// known returns "" for what x86asm cannot decode.
func (s *x86Spelling) known() string {
	inst, ok := s.decode()
	if !ok {
		return ""
	}
	// A displacement that no operand can have stands in for the memory operand.
	const marker = 0x7e57ab1e5
	memory := ""
	for i, arg := range inst.Args {
		if mem, ok := arg.(x86asm.Mem); ok && (s.hasModRM() || s.shape() == 'a') {
			memory = s.memory(mem)
			inst.Args[i] = x86asm.Mem{Base: x86asm.RAX, Disp: marker}
		}
	}
	text := x86asm.GNUSyntax(inst, s.addr, nil)
	if memory != "" {
		text = markedMemory.ReplaceAllLiteralString(text, memory)
	}
	text = negativeImmediate.ReplaceAllStringFunc(text, func(immediate string) string {
		value, _ := strconv.ParseInt(immediate[1:], 0, 64) // x86asm printed it from an int64
		size := inst.DataSize
		if inst.Op == x86asm.PUSH && size == 32 {
			size = inst.Mode
		}
		return fmt.Sprintf("$%#x", uint64(value)<<(64-size)>>(64-size))
	})
	return s.modernise(maskSpacing.Replace(text))
}

var (
	markedMemory      = regexp.MustCompile(`(%[c-gs]s:)*0x7e57ab1e5\([^)]*\)`)
	negativeImmediate = regexp.MustCompile(`\$-0x[[:xdigit:]]+`)
	maskSpacing       = strings.NewReplacer(" {%k", "{%k", " {z}", "{z}")
)

func (s *x86Spelling) hasModRM() bool { return strings.IndexByte("mBZtTDW", s.shape()) >= 0 }

var segmentNames = map[uint8]string{0x26: "es", 0x2e: "cs", 0x36: "ss", 0x3e: "ds", 0x64: "fs", 0x65: "gs"}

func (s *x86Spelling) memory(mem x86asm.Mem) string {
	text := ""
	if s.segment >= 0x64 || s.segment != 0 && !s.long { // the others do nothing in 64-bit mode
		text = "%" + segmentNames[s.segment] + ":"
	}
	if s.shape() == 'a' {
		return text + fmt.Sprintf("%#x", uint64(mem.Disp))
	}
	displacement := int64(int32(mem.Disp))
	if s.long && s.code[s.next]&0xc7 == 5 && mem.Base == 0 {
		mem.Base = x86asm.RIP
	}
	if mem.Base == 0 && mem.Index == 0 {
		if s.addressBytes() < 8 {
			return text + fmt.Sprintf("%#x", uint32(displacement))
		}
		return text + fmt.Sprintf("%#x", uint64(displacement))
	}
	isRelative := mem.Base == x86asm.RIP || mem.Base == x86asm.EIP
	hasDisplacement := s.code[s.next]>>6 != 0 || mem.Base == 0 || isRelative
	if hasDisplacement {
		text += fmt.Sprintf("%#x", displacement)
	}
	if mem.Index == 0 {
		return text + "(" + registerName(mem.Base) + ")"
	}
	return text + fmt.Sprintf("(%s,%s,%d)", registerName(mem.Base), registerName(mem.Index), max(mem.Scale, 1))
}

func registerName(register x86asm.Reg) string {
	name := strings.ToLower(register.String())
	switch {
	case register == 0:
		return ""
	case x86asm.R8L <= register && register <= x86asm.R15L:
		return "%" + strings.TrimSuffix(name, "l") + "d"
	case strings.IndexByte("xyz", name[0]) >= 0: // the index of a gather
		return "%" + name[:1] + "mm" + name[1:]
	}
	return "%" + name
}

var modernMnemonics = map[string]string{
	"callq": "call", "jmpq": "jmp", "retq": "ret", "leaveq": "leave",
	"pushq": "push", "popq": "pop",
	"pushfq": "pushf", "popfq": "popf", "enterq": "enter", "xbeginq": "xbegin",
	"cdqe": "cltq", "data32": "data16", "repn": "repnz",
}

// sizedBMI matches the bit manipulation instructions, to which x86asm adds a size that objdump leaves off.
var sizedBMI = regexp.MustCompile(`^(andn|bextr|blsi|blsmsk|blsr|bzhi|mulx|pdep|pext|rorx|sarx|shlx|shrx)[lq]$`)

func (s *x86Spelling) modernise(text string) string {
	words := strings.Fields(text)
	for i, word := range words {
		if modern, ok := modernMnemonics[word]; ok && s.long {
			words[i] = modern
		} else if s.encoding == vex && sizedBMI.MatchString(word) {
			words[i] = word[:len(word)-1]
		}
	}
	last := len(words) - 1
	isOneByte := s.opcodeMap == 0
	hasWideOperand := s.shape() == 'a' || s.shape() == 'v' && s.rex&rexW != 0
	isX87 := isOneByte && s.opcode&0xf8 == 0xd8
	switch {
	case s.encoding != legacy:
		return namePredicate(strings.Join(words, " "))
	case s.long && isOneByte && hasWideOperand && words[0] == "mov":
		words[0] = "movabs"
	case words[0] == "movsxd" && s.rex&rexW != 0:
		words[0] = "movslq"
	case isX87 && s.code[s.next]&0xc7 == 0xc0 && strings.HasPrefix(words[last], "%st"):
		if s.opcode == 0xdc || s.opcode == 0xde { // these have their operands the other way round
			words[last] += "(0)"
		} else {
			words[last] = "%st(0)" + words[last][len("%st"):]
		}
	case words[0] == "ds" && isOneByte && s.opcode == 0xff:
		words[0] = "notrack"
	case words[0] == "rep" && words[last] == "ret":
		words[0] = "repz"
	case s.hasIdleSegment() && last > 0 && !slices.Contains(words, segmentNames[s.segment]):
		words = slices.Insert(words, last-1, segmentNames[s.segment])
	}
	return strings.Join(words, " ")
}

// hasIdleSegment finds a prefix that only takes room: in padding, or where a kernel with one CPU had a lock.
func (s *x86Spelling) hasIdleSegment() bool {
	return s.long && (s.segment == 0x2e || s.segment == 0x3e) && s.hasModRM() && s.code[s.next] < 0xc0
}

var vectorCompare = regexp.MustCompile(`^vpcmp(u?[bwdq]) \$0x([012456]),`)

// namePredicate turns "vpcmpub $0x1," into "vpcmpltub".
func namePredicate(text string) string {
	parts := vectorCompare.FindStringSubmatch(text)
	if parts == nil {
		return text
	}
	predicate := [...]string{"eq", "lt", "le", "", "neq", "nlt", "nle"}[parts[2][0]-'0']
	return "vpcmp" + predicate + parts[1] + " " + text[len(parts[0]):]
}

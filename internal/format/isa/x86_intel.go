package isa

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/arch/x86/x86asm"
)

// x86asm's own Intel syntax is XED's, and has the faults that x86_text.go mends. So objdump's is made from the
// mended text here.

// InIntelSyntax spells a line of a listing as objdump -M intel does. Only x86 has that syntax.
func (a Arch) InIntelSyntax(line *Line) string {
	if a != AMD64 && a != I386 {
		return line.Text
	}
	text, remark := line.Text, ""
	if at := remarkStart.FindStringIndex(text); at != nil {
		text, remark = text[:at[0]], text[at[0]:]
	}
	words := strings.Fields(text)
	at := slices.IndexFunc(words, func(word string) bool { return !x86PrefixWord.MatchString(word) })
	if at < 0 || text[0] == '.' {
		return line.Text
	}
	spelling := newX86Spelling(line.Bytes, line.Addr, a == AMD64)
	s := intelSpelling{x86Spelling: spelling, class: line.Class, mnemonic: words[at]}
	s.inst, s.isKnown = s.decode()
	s.operands = splitOperands(strings.Join(words[at+1:], ""))
	s.respell()
	words = append(words[:at], s.mnemonic, strings.Join(s.operands, ","))
	return strings.TrimSpace(strings.Join(words, " ")) + remark
}

var (
	remarkStart   = regexp.MustCompile(` +[<#]`)
	x86PrefixWord = regexp.MustCompile(
		`^(lock|rep[nz]*|bnd|notrack|(data|addr)(16|32)|[c-gs]s|rex[.WRXB]*|x(acquire|release))$`)
	// memoryOperand has the segment, the displacement, the base, the index, the scale, and a mask or a broadcast.
	memoryOperand = regexp.MustCompile(
		`^(?:%([c-gs]s):)?(-?0x[[:xdigit:]]+)?(?:\((?:%(\w+))?(?:,%(\w+),(\d))?\))?(\{.*)?$`)
	widening      = regexp.MustCompile(`^mov([sz])([bwl])[wlq]$`)
	stringOp      = regexp.MustCompile(`^(movs|cmps|stos|lods|scas|ins|outs)[bwlq]?$`)
	shiftOp       = regexp.MustCompile(`^(s[ah][lr]|r[oc][lr])$`)
	reversibleX87 = regexp.MustCompile(`^(fsub|fdiv)(r?)(p?)$`)
)

var intelMnemonics = map[string]string{
	"cbtw": "cbw", "cwtl": "cwde", "cltq": "cdqe", "cwtd": "cwd", "cltd": "cdq", "cqto": "cqo",
	"lret": "retf", "lretq": "retfq", "lcall": "call", "ljmp": "jmp", "lcallq": "call", "ljmpq": "jmp",
	"sysretl": "sysretd", "sysexitl": "sysexitd",
}

var sizeNames = map[int]string{
	1: "BYTE", 2: "WORD", 4: "DWORD", 6: "FWORD", 8: "QWORD", 10: "TBYTE", 16: "XMMWORD", 32: "YMMWORD", 64: "ZMMWORD",
}

// intelSpelling is an instruction on its way from one syntax to the other.
type intelSpelling struct {
	x86Spelling
	inst     x86asm.Inst
	isKnown  bool
	class    Class
	mnemonic string
	operands []string
}

// splitOperands passes over the commas in a memory operand.
func splitOperands(text string) (operands []string) {
	for part := range strings.SplitSeq(text, ",") {
		last := len(operands) - 1
		if last >= 0 && strings.Count(operands[last], "(") > strings.Count(operands[last], ")") {
			operands[last] += "," + part
		} else if part != "" {
			operands = append(operands, part)
		}
	}
	return operands
}

func (s *intelSpelling) respell() {
	if s.class.IsDirect() || s.mnemonic == "xbegin" {
		return
	}
	size := s.memorySize()
	s.respellMnemonic()
	if s.mnemonic == "monitor" || s.mnemonic == "mwait" {
		s.operands = nil
	} else if s.mnemonic != "enter" {
		slices.Reverse(s.operands)
	}
	for i, operand := range s.operands {
		s.operands[i] = s.operand(strings.TrimPrefix(operand, "*"), size)
	}
	if shiftOp.MatchString(s.mnemonic) && len(s.operands) == 1 {
		s.operands = append(s.operands, "1")
	}
}

// respellMnemonic takes off the suffix that gives a size.
func (s *intelSpelling) respellMnemonic() {
	name := strings.ToLower(s.inst.Op.String())
	suffix, hasName := strings.CutPrefix(s.mnemonic, name)
	parts := widening.FindStringSubmatch(s.mnemonic)
	switch {
	case intelMnemonics[s.mnemonic] != "":
		s.mnemonic = intelMnemonics[s.mnemonic]
	case s.mnemonic == "movslq":
		s.mnemonic = "movsxd"
	case parts != nil:
		s.mnemonic = "mov" + parts[1] + "x"
	case stringOp.MatchString(s.mnemonic):
		s.mnemonic = stringOp.FindStringSubmatch(s.mnemonic)[1]
	case s.isKnown && hasName && slices.Contains([]string{"b", "w", "l", "q", "s", "t", "ll", "x", "y", "z"}, suffix):
		s.mnemonic = name
	}
	// AT&T's assembler confused these pairs where the result is not in st(0), and its syntax has stayed so.
	if parts := reversibleX87.FindStringSubmatch(s.mnemonic); parts != nil && s.opcode >= 0xdc && len(s.operands) == 2 {
		s.mnemonic = parts[1] + strings.TrimPrefix("r", parts[2]) + parts[3]
	}
}

// memorySize is that of the memory operand in bytes, or 0 if objdump gives it none.
func (s *intelSpelling) memorySize() int {
	switch {
	case s.mnemonic == "lea" || s.mnemonic == "invpcid" || s.shape() == 'a':
		return 0
	case s.mnemonic == "fldt" || s.mnemonic == "fstpt":
		return 10
	case s.mnemonic == "clflush" || s.mnemonic == "invlpg" || strings.HasPrefix(s.mnemonic, "prefetch"):
		return 1
	case stringOp.MatchString(s.mnemonic) && s.opcode&1 == 0:
		return 1
	case stringOp.MatchString(s.mnemonic):
		return s.inst.DataSize / 8
	case s.mended() == "":
		return s.inst.MemBytes
	}
	missing, _ := s.missing()
	switch {
	case missing.noRegister:
		return 1
	case missing.donor != integerPair.donor:
		return 16
	case s.rex&rexW != 0:
		return 8
	}
	return 4
}

func (s *intelSpelling) operand(text string, size int) string {
	parts := memoryOperand.FindStringSubmatch(text)
	if parts == nil || parts[2]+parts[3]+parts[4] == "" || text == "(%dx)" {
		return strings.NewReplacer("%", "", "$", "", "(%dx)", "dx").Replace(text)
	}
	segment, displacement := parts[1], parts[2]
	base, index := parts[3], parts[4]
	address := base
	if index != "" {
		address = strings.TrimPrefix(address+"+"+index+"*"+parts[5], "+")
	}
	switch {
	case address == "" && segment == "":
		address = "ds:" + displacement
	case address == "":
		address = displacement
	case base == "rip":
		address = "[rip+" + unsigned(displacement) + "]"
	case displacement == "" || displacement[0] == '-':
		address = "[" + address + displacement + "]"
	default:
		address = "[" + address + "+" + displacement + "]"
	}
	if segment != "" {
		address = segment + ":" + address
	}
	kind, decoration := " PTR ", strings.ReplaceAll(parts[6], "%", "")
	if strings.HasPrefix(decoration, "{1to") {
		kind, decoration = " BCST ", ""
	}
	name := sizeNames[size]
	switch {
	case name == "":
		return address + decoration
	case s.mnemonic == "cmpxchg16b":
		name = "OWORD"
	}
	return name + kind + address + decoration
}

// unsigned spells a displacement as 64 bits without a sign.
func unsigned(displacement string) string {
	value, _ := strconv.ParseInt(displacement, 0, 64) // it was printed from an int64
	return fmt.Sprintf("%#x", uint64(value))
}

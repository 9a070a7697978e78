package bpfasm

import (
	"cmp"
	"fmt"
	"strconv"

	"hotbee/internal/format/bpfprog"
)

// Insn is an instruction of a listing.
type Insn struct {
	Index int    // in the whole program, counting a wide instruction as two
	Bytes []byte // the first is the opcode
	// Text is as the kernel's verifier and bpftool spell it.
	Text string
	// Note names what the text gives as a number: a map, a variable, a subprogram or the helper in the source.
	Note string
}

// Insns lists a function's translated instructions. perf's recordings have none.
func (c *Code) Insns(f *bpfprog.Func) []Insn {
	c.analyse()
	var list []Insn
	end := min(f.EndInsn, len(c.insns))
	for i := f.FirstInsn; i < end; i += c.insns[i].slots() {
		last := min(i+c.insns[i].slots(), end)
		list = append(list, Insn{
			Index: i, Bytes: c.Program.Raw.Translated[i*bpfprog.InsnSize : last*bpfprog.InsnSize],
			Text: cmp.Or(c.text(i), fmt.Sprintf("invalid instruction %#02x", c.insns[i].opcode)), Note: c.note(i),
		})
	}
	return list
}

// text returns "" for what is no instruction.
func (c *Code) text(index int) string {
	switch in := c.insns[index]; {
	case in.opcode == opcodeWide:
		return c.wideText(index)
	case in.opcode == opcodeCall:
		return c.callText(index)
	case in.class() == classALU || in.class() == classALU32:
		return in.arithmeticText()
	case in.class() == classJump || in.class() == classJump32:
		return in.jumpText()
	default:
		return in.memoryText()
	}
}

func (c *Code) wideText(index int) string {
	if index+1 == len(c.insns) {
		return ""
	}
	in, high := c.insns[index], uint32(c.insns[index+1].imm)
	switch in.src {
	case wideMap:
		return fmt.Sprintf("r%d = map[id:%d]", in.dst, uint32(in.imm))
	case wideMapValue:
		return fmt.Sprintf("r%d = map[id:%d][0]+%d", in.dst, uint32(in.imm), high)
	case wideFunc:
		return fmt.Sprintf("r%d = subprog[%+d]", in.dst, in.imm)
	}
	return fmt.Sprintf("r%d = %#x", in.dst, uint64(high)<<32|uint64(uint32(in.imm)))
}

func (c *Code) callText(index int) string {
	in := c.insns[index]
	if f := c.callee(index); f != nil {
		return fmt.Sprintf("call pc%+d#%s", f.FirstInsn-index-1, f.Symbol())
	}
	if in.src == callSubprogram {
		return fmt.Sprintf("call pc%+d", in.offset)
	}
	name := ""
	if number, ok := in.helperNumber(); ok {
		name = helperPrefix + helperNames[number]
	} else if site := c.siteOfInsn(index); site != nil {
		name = site.Callee
	}
	return fmt.Sprintf("call %s#%d", cmp.Or(name, "unknown"), in.imm)
}

func (c *Code) note(index int) string {
	in := c.insns[index]
	if site := c.siteOfInsn(index); site != nil && site.FirstInsn == index {
		if site.Callee != site.Helper || site.Map != "" {
			return site.String()
		}
		return ""
	}
	if in.opcode != opcodeWide || index+1 == len(c.insns) {
		return ""
	}
	switch id := uint32(in.imm); in.src {
	case wideMap:
		return c.maps[id].Name
	case wideMapValue:
		return cmp.Or(c.Program.BTF.Variable(c.maps[id].Name, uint32(c.insns[index+1].imm)), c.maps[id].Name)
	}
	if f := c.callee(index); f != nil {
		return f.Label()
	}
	return ""
}

// register spells a register at the width of the instruction's class.
func (in insn) register(number uint8) string {
	if in.class() == classALU32 || in.class() == classJump32 {
		return "w" + strconv.Itoa(int(number))
	}
	return "r" + strconv.Itoa(int(number))
}

var assignments = [16]string{"+=", "-=", "*=", "/=", "|=", "&=", "<<=", ">>=", "", "%=", "^=", "=", "s>>="}

func (in insn) arithmeticText() string {
	dst, operation := in.register(in.dst), in.operation()
	assign := assignments[operation>>4]
	switch {
	case operation == opSwap:
		order := "le"
		if in.class() == classALU {
			order = "bswap"
		} else if in.opcode&fromRegister != 0 {
			order = "be"
		}
		return fmt.Sprintf("r%d = %s%d r%d", in.dst, order, in.imm, in.dst)
	case operation == opNeg:
		return dst + " = -" + dst
	case assign == "":
		return ""
	case in.isPerCPU():
		return fmt.Sprintf("%s = &(void __percpu *)(r%d)", dst, in.src)
	case in.opcode == opcodeMoveReg && in.offset == moveAddrSpace:
		return fmt.Sprintf("%s = addr_space_cast(r%d, %d, %d)", dst, in.src, uint32(in.imm)>>16, uint16(in.imm))
	case (operation == opDiv || operation == opMod) && in.offset == 1:
		assign = "s" + assign
	case operation == opMul && in.offset == 1: // the high half of the product
		assign = "uh" + assign
	case operation == opMul && in.offset == 2:
		assign = "sh" + assign
	}
	switch {
	case in.opcode&fromRegister == 0:
		return fmt.Sprintf("%s %s %d", dst, assign, in.imm)
	case operation == opMove && in.offset != 0:
		return fmt.Sprintf("%s = (s%d)%s", dst, in.offset, in.register(in.src))
	}
	return dst + " " + assign + " " + in.register(in.src)
}

func (in insn) isPerCPU() bool { return in.opcode == opcodeMoveReg && in.offset == movePerCPU }

var comparisons = [16]string{1: "==", ">", ">=", "&", "!=", "s>", "s>=", 10: "<", "<=", "s<", "s<="}

func (in insn) jumpText() string {
	switch in.opcode {
	case opcodeExit:
		return "exit"
	case classJump | opGoto:
		return fmt.Sprintf("goto pc%+d", in.offset)
	case classJump32 | opGoto:
		return fmt.Sprintf("gotol pc%+d", in.imm)
	case classJump | opGoto | fromRegister:
		return fmt.Sprintf("gotox r%d", in.dst)
	case classJump | opMayGoto:
		return fmt.Sprintf("may_goto pc%+d", in.offset)
	}
	comparison, operand := comparisons[in.operation()>>4], fmt.Sprintf("%#x", uint32(in.imm))
	if comparison == "" {
		return ""
	}
	if in.opcode&fromRegister != 0 {
		operand = in.register(in.src)
	}
	return fmt.Sprintf("if %s %s %s goto pc%+d", in.register(in.dst), comparison, operand, in.offset)
}

func (in insn) pointer(base uint8) string {
	sign := 'u'
	if in.mode() == modeSigned {
		sign = 's'
	}
	return fmt.Sprintf("(%c%d *)(r%d %+d)", sign, in.bits(), base, in.offset)
}

func (in insn) memoryText() string {
	switch in.class() | in.mode() {
	case classLoadReg | modeMemory, classLoadReg | modeSigned:
		return fmt.Sprintf("r%d = *%s", in.dst, in.pointer(in.src))
	case classStoreReg | modeMemory:
		return fmt.Sprintf("*%s = r%d", in.pointer(in.dst), in.src)
	case classStore | modeMemory:
		return fmt.Sprintf("*%s = %d", in.pointer(in.dst), in.imm)
	case classStore | modeAtomic: // the verifier's barrier against speculation
		return "nospec"
	case classStoreReg | modeAtomic:
		return in.atomicText()
	case classLoad | modeAbsolute:
		return fmt.Sprintf("r0 = *(u%d *)skb[%d]", in.bits(), in.imm)
	case classLoad | modeIndirect:
		return fmt.Sprintf("r0 = *(u%d *)skb[r%d + %d]", in.bits(), in.src, in.imm)
	}
	return ""
}

// The operations of an atomic instruction, beyond the arithmetic ones.
const (
	atomicFetch        = 0x01
	atomicExchange     = 0xe1
	atomicCompare      = 0xf1
	atomicLoadAcquire  = 0x100
	atomicStoreRelease = 0x110
)

var atomicNames = map[int32]string{0x00: "add", 0x40: "or", 0x50: "and", 0xa0: "xor"}

func (in insn) atomicText() string {
	family, pointer := "atomic", in.pointer(in.dst)
	if in.bits() == 64 {
		family = "atomic64"
	}
	switch name := atomicNames[in.imm&^atomicFetch]; {
	case in.imm == atomicExchange:
		return fmt.Sprintf("r%d = %s_xchg(%s, r%d)", in.src, family, pointer, in.src)
	case in.imm == atomicCompare:
		return fmt.Sprintf("r0 = %s_cmpxchg(%s, r0, r%d)", family, pointer, in.src)
	case in.imm == atomicLoadAcquire:
		return fmt.Sprintf("r%d = load_acquire(%s)", in.dst, in.pointer(in.src))
	case in.imm == atomicStoreRelease:
		return fmt.Sprintf("store_release(%s, r%d)", pointer, in.src)
	case name == "":
		return ""
	case in.imm&atomicFetch != 0:
		return fmt.Sprintf("r%d = %s_fetch_%s(%s, r%d)", in.src, family, name, pointer, in.src)
	}
	return fmt.Sprintf("lock *%s %s r%d", pointer, assignments[in.imm>>4], in.src)
}

package isa

import (
	"encoding/binary"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/arch/arm64/arm64asm"
)

// arm64asm knows Armv8.0. What compilers and the BPF JIT use of later versions is spelled here:
// atomics, branch targets and pointer authentication. SVE, SME and memory tags stay numbers.

var (
	relativeTarget = regexp.MustCompile(`\.\+0x[[:xdigit:]]+`)
	systemRegister = regexp.MustCompile(`s\d_\d_c\d+_c\d+_\d`)
)

var systemRegisterNames = map[string]string{
	"s3_0_c0_c0_0": "midr_el1", "s3_0_c4_c1_0": "sp_el0", "s3_0_c13_c0_4": "tpidr_el1", "s3_4_c13_c0_2": "tpidr_el2",
	"s3_3_c0_c0_1": "ctr_el0", "s3_3_c0_c0_7": "dczid_el0", "s3_3_c4_c2_0": "nzcv", "s3_3_c4_c2_1": "daif",
	"s3_3_c4_c4_0": "fpcr", "s3_3_c4_c4_1": "fpsr", "s3_3_c13_c0_2": "tpidr_el0", "s3_3_c13_c0_3": "tpidrro_el0",
	"s3_3_c14_c0_0": "cntfrq_el0", "s3_3_c14_c0_2": "cntvct_el0",
}

func arm64Text(code []byte, addr uint64) string {
	word := binary.LittleEndian.Uint32(code)
	if text := laterARM64(word); text != "" {
		return text
	}
	inst, err := arm64asm.Decode(code)
	if err != nil {
		return fmt.Sprintf(".inst %#08x", word)
	}
	text := strings.TrimSpace(arm64asm.GNUSyntax(inst))
	text = strings.ReplaceAll(strings.ReplaceAll(text, ", ", ","), ",", ", ")
	switch inst.Op {
	case arm64asm.ADRP:
		addr &^= 0xfff
	case arm64asm.MRS, arm64asm.MSR:
		if name, ok := systemRegisterNames[systemRegister.FindString(text)]; ok {
			return systemRegister.ReplaceAllLiteralString(text, name)
		}
	case arm64asm.FCMP, arm64asm.FCMPE, arm64asm.FCMEQ, arm64asm.FCMGE, arm64asm.FCMGT, arm64asm.FCMLE, arm64asm.FCMLT:
		if strings.HasSuffix(text, "#0") {
			return text + ".0"
		}
	}
	return relativeTarget.ReplaceAllStringFunc(text, func(target string) string {
		distance, _ := strconv.ParseUint(target[len(".+"):], 0, 64) // arm64asm printed it from a uint64
		return fmt.Sprintf("%#x", addr+distance)
	})
}

var hints = map[uint32]string{
	7: "xpaclri", 8: "pacia1716", 10: "pacib1716", 12: "autia1716", 14: "autib1716", 16: "esb", 17: "psb csync",
	18: "tsb csync", 20: "csdb", 22: "clearbhb",
	24: "paciaz", 25: "paciasp", 26: "pacibz", 27: "pacibsp", 28: "autiaz", 29: "autiasp",
	30: "autibz", 31: "autibsp", 32: "bti", 34: "bti c", 36: "bti j", 38: "bti jc",
}

var wholeWords = map[uint32]string{
	0xd50330ff: "sb", 0xd503309f: "ssbb", 0xd503349f: "pssbb",
	0xd65f0bff: "retaa", 0xd65f0fff: "retab", 0xd69f0bff: "eretaa", 0xd69f0fff: "eretab",
}

// register spells a register whose number 31 is zero.
func register(number uint32, wide bool) string {
	name := strconv.Itoa(int(number))
	if number == 31 {
		name = "zr"
	}
	if wide {
		return "x" + name
	}
	return "w" + name
}

// pointer spells a register whose number 31 is the stack pointer.
func pointer(number uint32) string {
	if number == 31 {
		return "sp"
	}
	return register(number, true)
}

func laterARM64(word uint32) string {
	rt, rn := field(word, 4, 0), field(word, 9, 5)
	switch {
	case word>>16 == 0:
		return fmt.Sprintf("udf #%d", word)
	case word&0xfffff01f == 0xd503201f:
		return hints[field(word, 11, 5)]
	case word&0x3f200c00 == 0x38200000, word&0x3fa07c00 == 0x08a07c00, word&0xbfa07c00 == 0x08207c00:
		return atomicARM64(word)
	case word&0xffffe000 == 0xdac10000:
		names := [...]string{"pacia", "pacib", "pacda", "pacdb", "autia", "autib", "autda", "autdb"}
		return names[field(word, 12, 10)] + " " + register(rt, true) + ", " + pointer(rn)
	case word&0xfffffbe0 == 0xdac143e0:
		return "xpac" + string("id"[field(word, 10, 10)]) + " " + register(rt, true)
	case word&0xfedff800 == 0xd61f0800:
		name := [...]string{"bra", "blra"}[field(word, 21, 21)] + string("ab"[field(word, 10, 10)])
		if field(word, 24, 24) == 0 {
			return name + "z " + register(rn, true)
		}
		return name + " " + register(rn, true) + ", " + pointer(rt)
	}
	return wholeWords[word]
}

// atomicARM64 spells the Large System Extensions, and ldapr.
func atomicARM64(word uint32) string {
	size := field(word, 31, 30)
	rs := field(word, 20, 16)
	rt := field(word, 4, 0)
	width := [...]string{"b", "h", "", ""}[size]
	wide := size == 3
	memory := "[" + pointer(field(word, 9, 5)) + "]"
	order := func(acquire, release uint) string {
		return "a"[:field(word, acquire, acquire)] + "l"[:field(word, release, release)]
	}
	both := " " + register(rs, wide) + ", " + register(rt, wide) + ", " + memory
	switch operation := field(word, 15, 12); {
	case field(word, 29, 23) == 0x11:
		return "cas" + order(22, 15) + width + both
	case field(word, 29, 23) == 0x10:
		wide = size == 1
		if (rs|rt)&1 != 0 {
			return ""
		}
		return fmt.Sprintf("casp%s %s, %s, %s, %s, %s", order(22, 15),
			register(rs, wide), register(rs+1, wide), register(rt, wide), register(rt+1, wide), memory)
	case operation < 8:
		operations := [...]string{"add", "clr", "eor", "set", "smax", "smin", "umax", "umin"}
		name := operations[operation] + order(23, 22) + width
		if rt == 31 && field(word, 23, 23) == 0 {
			return "st" + name + " " + register(rs, wide) + ", " + memory
		}
		return "ld" + name + both
	case operation == 8:
		return "swp" + order(23, 22) + width + both
	case operation == 12 && field(word, 23, 16) == 0xbf:
		return "ldapr" + width + " " + register(rt, wide) + ", " + memory
	}
	return ""
}

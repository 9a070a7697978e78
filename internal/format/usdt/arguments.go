package usdt

import (
	"debug/elf"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Location is the kind of place that an argument is in.
type Location uint8

// The locations. Elsewhere is one that a probe cannot read, such as a vector register.
const (
	Elsewhere Location = iota
	InConstant
	InRegister
	InMemory
)

// Operand is where one site has an argument, and of what type.
type Operand struct {
	Location Location
	// Value is a constant, or the distance from the address in the registers.
	Value int64
	// Register and Index are offsets in struct pt_regs. Index counts Scale times, so not at all if that is 0.
	Register, Index int16
	Scale           int32

	Size              int // in bytes, or 0 if the note does not say
	IsSigned, IsFloat bool
}

// distanceFunc gives how far a variable is from the site.
type distanceFunc func(symbol string) (distance int64, found bool)

// form is one way to spell a place. Its groups are named as the fields of an operand.
type form struct {
	location Location
	pattern  *regexp.Regexp
}

type syntax struct {
	forms      []form
	registerAt func(name string) (index int)
}

var syntaxes = map[elf.Machine]syntax{
	elf.EM_X86_64: {[]form{
		{InConstant, regexp.MustCompile(`^\$(?P<value>-?\w+)$`)},
		{InRegister, regexp.MustCompile(`^%(?P<register>\w+)$`)},
		{InMemory, regexp.MustCompile(`^(?:(?P<value>-?\d\w*)\+)?(?P<symbol>[A-Za-z_.][\w.$]*)\(%rip\)$`)},
		{InMemory, regexp.MustCompile(`^(?P<symbol>[A-Za-z_.][\w.$]*)(?P<value>[+-]\d\w*)\(%rip\)$`)},
		{InMemory, regexp.MustCompile(`^(?P<value>-?\w*)\(%(?P<register>\w+)\)$`)},
		{InMemory, regexp.MustCompile(`^(?P<value>-?\w*)\(%(?P<register>\w+),%(?P<index>\w+)(?:,(?P<scale>[1248]))?\)$`)},
	}, x86Register},
	elf.EM_AARCH64: {[]form{
		{InConstant, regexp.MustCompile(`^#?(?P<value>-?\d\w*)$`)},
		{InRegister, regexp.MustCompile(`^(?P<register>[a-z]\w*)$`)},
		{InMemory, regexp.MustCompile(`^\[(?P<register>\w+), *(?P<index>x\d+)(?:, *lsl #?(?P<shift>[0-3]))?\]$`)},
		{InMemory, regexp.MustCompile(`^\[(?P<register>\w+)(?:, *#?(?P<value>-?\w+))?\]$`)},
	}, arm64Register},
}

var (
	// An operand has spaces only within brackets.
	operandPattern = regexp.MustCompile(`(?:\[[^\]]*\]|\S)+`)
	typedPattern   = regexp.MustCompile(`^(-?)([1248])(f?)@(.*)$`)
)

// maxOperands is far beyond the 12 that <sys/sdt.h> can write.
const maxOperands = 64

func parseOperands(arguments string, machine elf.Machine, distanceTo distanceFunc) (operands []Operand) {
	for _, text := range operandPattern.FindAllString(arguments, maxOperands) {
		operands = append(operands, syntaxes[machine].parse(text, distanceTo))
	}
	return operands
}

func (s syntax) parse(text string, distanceTo distanceFunc) Operand {
	typed := typedPattern.FindStringSubmatch(text)
	if typed == nil {
		return Operand{}
	}
	unplaced := Operand{Size: int(typed[2][0] - '0'), IsSigned: typed[1] != "", IsFloat: typed[3] != ""}
	for _, f := range s.forms {
		groups := f.pattern.FindStringSubmatch(typed[4])
		if groups == nil {
			continue
		}
		o := unplaced
		o.Location = f.location
		for i, name := range f.pattern.SubexpNames() {
			if groups[i] != "" && !s.set(&o, name, groups[i], distanceTo) {
				return unplaced
			}
		}
		return o
	}
	return unplaced
}

// set takes in one group of a form, and reports whether it could.
func (s syntax) set(o *Operand, group, text string, distanceTo distanceFunc) bool {
	switch group {
	case "value":
		value, err := strconv.ParseInt(text, 0, 64)
		o.Value += value
		return err == nil
	case "symbol":
		// While a probe's program runs, the instruction pointer is at the site.
		distance, found := distanceTo(text)
		o.Value += distance
		o.Register = 8 * x86InstructionPointer
		return found
	case "register":
		o.Register = int16(8 * s.registerAt(text))
		return o.Register >= 0
	case "index":
		o.Index = int16(8 * s.registerAt(text))
		o.Scale = 1
		return o.Index >= 0
	case "scale":
		o.Scale = int32(text[0] - '0')
	case "shift":
		o.Scale = 1 << (text[0] - '0')
	}
	return true
}

const x86InstructionPointer = 16

// x86Registers has the names of each word of struct pt_regs that can hold an argument.
var x86Registers = []string{
	"r15 r15d r15w r15b", "r14 r14d r14w r14b", "r13 r13d r13w r13b", "r12 r12d r12w r12b",
	"rbp ebp bp bpl", "rbx ebx bx bl",
	"r11 r11d r11w r11b", "r10 r10d r10w r10b", "r9 r9d r9w r9b", "r8 r8d r8w r8b",
	"rax eax ax al", "rcx ecx cx cl", "rdx edx dx dl", "rsi esi si sil", "rdi edi di dil",
	19: "rsp esp sp spl",
}

func x86Register(name string) int {
	return slices.IndexFunc(x86Registers, func(names string) bool { return slices.Contains(strings.Fields(names), name) })
}

func arm64Register(name string) int {
	const stackPointer = 31
	if name == "sp" {
		return stackPointer
	}
	number, err := strconv.Atoi(name[1:])
	if err != nil || number >= stackPointer || name[0] != 'x' && name[0] != 'w' {
		return -1
	}
	return number
}

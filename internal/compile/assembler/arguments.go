package assembler

import (
	"github.com/cilium/ebpf/asm"

	"hotbee/internal/format/usdt"
)

// Argument is a number that a probe can read: a function's argument or result, or that of a USDT probe.
type Argument struct {
	usdt.Argument
	Name string
	// IsUntyped marks a whole register, whose upper half means nothing if it holds an int.
	IsUntyped bool
	// PointsToUser says that a string there is not the kernel's.
	PointsToUser bool
	// FirstCookie is that of the probe's first site. The others count on from it.
	FirstCookie int
}

// InRegister is the argument at an offset in struct pt_regs.
func InRegister(name string, offset int16) Argument {
	operand := usdt.Operand{Location: usdt.InRegister, Register: offset, Size: 8}
	return Argument{Argument: usdt.Argument{Size: 8, Operands: []usdt.Operand{operand}}, Name: name, IsUntyped: true}
}

// Extend cuts R0 to a number of bytes, and extends it to 64 bits again.
func (f *Function) Extend(size int, isSigned bool) {
	unused, back := int32(64-8*size), asm.RSh
	if isSigned {
		back = asm.ArSh
	}
	if unused > 0 {
		f.Emit(asm.LSh.Imm(asm.R0, unused), back.Imm(asm.R0, unused))
	}
}

// LoadArgument puts a readable argument in R0. One in memory that is not paged in is 0, and R1 is then 1 and not 0.
// It may call helpers, and use the 8 bytes of stack at scratch.
func (f *Function) LoadArgument(a *Argument, context asm.Register, scratch int16) {
	// Only the sites that differ from the first need telling apart.
	labels := map[usdt.Operand]Label{}
	var others []usdt.Operand
	for site, operand := range a.Operands {
		if operand == a.Operands[0] {
			continue
		}
		if len(others) == 0 {
			f.Emit(asm.Mov.Reg(asm.R1, context), asm.FnGetAttachCookie.Call())
		}
		if _, known := labels[operand]; !known {
			labels[operand] = f.NewLabel()
			others = append(others, operand)
		}
		f.If(asm.R0, asm.JEq, int32(a.FirstCookie+site), labels[operand])
	}
	loaded := f.NewLabel()
	f.loadOperand(a.Operands[0], context, scratch)
	for _, operand := range others {
		f.Goto(loaded)
		f.Mark(labels[operand])
		f.loadOperand(operand, context, scratch)
	}
	f.Mark(loaded)
	f.Extend(a.Size, a.IsSigned)
}

func (f *Function) loadOperand(o usdt.Operand, context asm.Register, scratch int16) {
	switch o.Location {
	case usdt.InConstant:
		f.Constant(asm.R0, o.Value)
		f.Emit(asm.Mov.Imm(asm.R1, 0))
	case usdt.InRegister:
		f.Emit(asm.LoadMem(asm.R0, context, o.Register, asm.DWord), asm.Mov.Imm(asm.R1, 0))
	default:
		f.readOperand(o, context, scratch)
	}
	f.Extend(o.Size, o.IsSigned)
}

func (f *Function) readOperand(o usdt.Operand, context asm.Register, scratch int16) {
	f.Constant(asm.R3, o.Value)
	f.Emit(asm.LoadMem(asm.R0, context, o.Register, asm.DWord), asm.Add.Reg(asm.R3, asm.R0))
	if o.Scale != 0 {
		f.Emit(asm.LoadMem(asm.R0, context, o.Index, asm.DWord), asm.Mul.Imm(asm.R0, o.Scale), asm.Add.Reg(asm.R3, asm.R0))
	}
	f.Address(asm.R1, asm.RFP, int(scratch))
	f.Emit(
		asm.Mov.Imm(asm.R2, int32(o.Size)),
		asm.FnProbeReadUser.Call(),
		asm.Mov.Reg(asm.R1, asm.R0),
		asm.RSh.Imm(asm.R1, 63),
		asm.LoadMem(asm.R0, asm.RFP, scratch, AccessSizes[o.Size]),
	)
}

// AccessSizes are BPF's names for numbers of bytes.
var AccessSizes = map[int]asm.Size{1: asm.Byte, 2: asm.Half, 4: asm.Word, 8: asm.DWord}

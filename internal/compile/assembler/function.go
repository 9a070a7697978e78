// Package assembler builds BPF functions from instructions and labels.
package assembler

import (
	"fmt"
	"math"

	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
)

// Label is a place in a function that jumps can name before it is reached.
type Label int

// Function is a BPF function being written. It takes the program's context and returns an int.
type Function struct {
	name, comment string
	instructions  asm.Instructions
	slots         int          // instructions so far, with wide ones counted twice as jumps count them
	places        []int        // of labels, in slots
	jumps         map[int]jump // by instruction
}

type jump struct {
	slot int
	to   Label
}

// New starts a function. The comment is what annotate and the verifier show as its source.
func New(name, comment string) *Function {
	return &Function{name: name, comment: comment, jumps: map[int]jump{}}
}

// Emit appends instructions.
func (f *Function) Emit(instructions ...asm.Instruction) {
	for _, instruction := range instructions {
		f.instructions = append(f.instructions, instruction)
		f.slots += int(instruction.Size() / asm.InstructionSize)
	}
}

// NewLabel returns a label that Mark must place.
func (f *Function) NewLabel() Label {
	f.places = append(f.places, 0)
	return Label(len(f.places) - 1)
}

// Mark places labels at the next instruction.
func (f *Function) Mark(labels ...Label) {
	for _, label := range labels {
		f.places[label] = f.slots
	}
}

func (f *Function) jump(instruction asm.Instruction, to Label) {
	f.jumps[len(f.instructions)] = jump{f.slots, to}
	f.Emit(instruction)
}

// Goto always jumps.
func (f *Function) Goto(to Label) { f.jump(asm.Instruction{OpCode: asm.Ja.Op(asm.ImmSource)}, to) }

// If jumps if a register compares so with a number.
func (f *Function) If(left asm.Register, op asm.JumpOp, right int32, to Label) {
	f.jump(asm.Instruction{OpCode: op.Op(asm.ImmSource), Dst: left, Constant: int64(right)}, to)
}

// IfRegister jumps if a register compares so with another.
func (f *Function) IfRegister(left asm.Register, op asm.JumpOp, right asm.Register, to Label) {
	f.jump(asm.Instruction{OpCode: op.Op(asm.RegSource), Dst: left, Src: right}, to)
}

// Constant loads a number by the shortest instruction.
func (f *Function) Constant(dst asm.Register, value int64) {
	if value == int64(int32(value)) {
		f.Emit(asm.Mov.Imm(dst, int32(value)))
	} else {
		f.Emit(asm.LoadImm(dst, value, asm.DWord))
	}
}

// Address sets dst to base plus an offset.
func (f *Function) Address(dst, base asm.Register, offset int) {
	f.Emit(asm.Mov.Reg(dst, base), asm.Add.Imm(dst, int32(offset)))
}

// Return leaves the function with a number.
func (f *Function) Return(value int32) { f.Emit(asm.Mov.Imm(asm.R0, value), asm.Return()) }

// Finish resolves the jumps. The first instruction carries the function's name and BTF.
func (f *Function) Finish() (asm.Instructions, error) {
	for index, j := range f.jumps {
		distance := f.places[j.to] - j.slot - 1
		if distance < math.MinInt16 || distance > math.MaxInt16 {
			return nil, fmt.Errorf("it needs %d BPF instructions, too many for a jump", f.slots)
		}
		f.instructions[index].Offset = int16(distance)
	}
	signature := &btf.FuncProto{
		Return: &btf.Int{Name: "int", Size: 4, Encoding: btf.Signed},
		Params: []btf.FuncParam{{Name: "ctx", Type: &btf.Pointer{Target: &btf.Void{}}}},
	}
	first := f.instructions[0].WithSymbol(f.name).WithSource(asm.Comment(f.comment))
	f.instructions[0] = btf.WithFuncMetadata(first, &btf.Func{Name: f.name, Type: signature, Linkage: btf.StaticFunc})
	return f.instructions, nil
}

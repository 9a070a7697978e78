// Package tracetest stands in for trace hardware: it makes up programs, runs them, and writes
// the packets that a CPU would. It knows its own instructions, and decodes none.
package tracetest

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"

	"hotbee/internal/format/flow"
	"hotbee/internal/format/isa"
)

// Instruction is one that ran.
type Instruction struct {
	Addr, End uint64
	Class     isa.Class
	// Next is the address of the one that ran after it.
	Next  uint64
	Taken bool
}

// Program is machine code with every kind of near branch. Its first function loops for ever.
type Program struct {
	Arch isa.Arch
	Base uint64
	Code []byte
	// Funcs has the address of each function, and then the end of the code. A function calls only later ones.
	Funcs []uint64

	instructions map[uint64]Instruction // with the target in Next
	blocks       map[uint64]*flow.Block
}

const (
	functions    = 6
	functionSize = 24
)

var x86Sizes = map[isa.Class]uint64{
	isa.Other: 3, isa.Jump: 5, isa.CondJump: 6, isa.Call: 5, isa.IndirectJump: 2, isa.IndirectCall: 2, isa.Return: 1,
}

// NewProgram makes up a program for x86-64 or arm64.
func NewProgram(random *rand.Rand, arch isa.Arch, base uint64) *Program {
	p := &Program{Arch: arch, Base: base, instructions: map[uint64]Instruction{}}
	classes := []isa.Class{
		isa.Other, isa.Other, isa.Other, isa.Other, isa.Other,
		isa.CondJump, isa.CondJump, isa.CondJump,
		isa.Jump, isa.IndirectJump, isa.Call, isa.IndirectCall,
	}
	var list []Instruction
	for addr := base; len(list) < functions*functionSize; addr = list[len(list)-1].End {
		class, function := classes[random.IntN(len(classes))], len(list)/functionSize
		switch index := len(list) % functionSize; {
		case index == functionSize-1 && function == 0:
			class = isa.IndirectJump
		case index == functionSize-1:
			class = isa.Return
		case index == 0 || class.IsCall() && function == functions-1:
			class = isa.Other
		case index == 1 && function < functions-1:
			class = isa.Call
		}
		size := x86Sizes[class]
		if arch == isa.ARM64 {
			size = 4
		}
		list = append(list, Instruction{Addr: addr, End: addr + size, Class: class})
	}
	for i, inst := range list {
		function, index := i/functionSize, i%functionSize
		switch {
		case index == 0:
			p.Funcs = append(p.Funcs, inst.Addr)
		case index == functionSize-1:
			inst.Next = base
		case inst.Class.IsCall():
			inst.Next = list[(function+1+random.IntN(functions-1-function))*functionSize].Addr
		case inst.Class == isa.CondJump && random.IntN(3) == 0:
			inst.Next = list[i-random.IntN(min(index, 3))-1].Addr
		default:
			inst.Next = list[min(i+2+random.IntN(3), (function+1)*functionSize-1)].Addr
		}
		p.instructions[inst.Addr], p.Code = inst, p.appendCode(inst)
	}
	p.Funcs = append(p.Funcs, base+uint64(len(p.Code)))
	return p
}

func (p *Program) appendCode(inst Instruction) []byte {
	if p.Arch == isa.ARM64 {
		words := uint32((inst.Next - inst.Addr) >> 2)
		return binary.LittleEndian.AppendUint32(p.Code, map[isa.Class]uint32{
			isa.Other: 0x91000400, isa.Jump: 0x14000000 | words&0x3ffffff, isa.Call: 0x94000000 | words&0x3ffffff,
			isa.CondJump:     0x54000001 | words&0x7ffff<<5,
			isa.IndirectJump: 0xd61f0020, isa.IndirectCall: 0xd63f0020, isa.Return: 0xd65f03c0,
		}[inst.Class])
	}
	code := append(p.Code, map[isa.Class]string{
		isa.Other: "\x48\xff\xc0", isa.Jump: "\xe9", isa.Call: "\xe8", isa.CondJump: "\x0f\x85",
		isa.IndirectJump: "\xff\xe1", isa.IndirectCall: "\xff\xd1", isa.Return: "\xc3",
	}[inst.Class]...)
	if inst.Class.IsDirect() {
		code = binary.LittleEndian.AppendUint32(code, uint32(inst.Next-inst.End))
	}
	return code
}

// Run executes at least count instructions, and stops at the end of the first function.
func (p *Program) Run(random *rand.Rand, count int) []Instruction {
	var ran []Instruction
	var returns []uint64
	for addr := p.Base; len(ran) < count || ran[len(ran)-1].End != p.Funcs[1]; addr = ran[len(ran)-1].Next {
		inst := p.instructions[addr]
		inst.Taken = inst.Class != isa.Other && (inst.Class != isa.CondJump || random.IntN(2) == 0)
		switch {
		case !inst.Taken:
			inst.Next = inst.End
		case inst.Class.IsCall():
			returns = append(returns, inst.End)
		case inst.Class == isa.Return:
			inst.Next, returns = returns[len(returns)-1], returns[:len(returns)-1]
		}
		ran = append(ran, inst)
	}
	return ran
}

// Enter implements flow.Machine.
func (p *Program) Enter(time uint64, tid int32) flow.Scene { return flow.Scene{Time: time, Tid: tid} }

// Block implements flow.Machine.
func (p *Program) Block(arch isa.Arch, addr uint64, _ func() uint64) (*flow.Block, error) {
	if addr-p.Base >= uint64(len(p.Code)) {
		return nil, errors.New("no code")
	}
	if block := p.blocks[addr]; block != nil && block.Arch == arch {
		return block, nil
	}
	if p.blocks == nil {
		p.blocks = map[uint64]*flow.Block{}
	}
	block, err := flow.NewBlock(arch, p.Code[addr-p.Base:], addr)
	p.blocks[addr] = block
	return block, err
}

// Decoded is all that a decoder gave.
type Decoded struct {
	Steps  []flow.Step
	Addrs  []uint64
	Faults []flow.Fault
}

// Decode runs a decoder to the end.
func Decode(decoder flow.Decoder) (all Decoded) {
	for steps := decoder.Next(); len(steps) > 0; steps = decoder.Next() {
		all.Steps = append(all.Steps, steps...)
		for _, step := range steps {
			for i := range int(step.Count) {
				all.Addrs = append(all.Addrs, step.Block.Addr(i))
			}
			if step.Note != nil && step.Note.Kind == flow.NoteFault {
				all.Faults = append(all.Faults, step.Note.Fault)
			}
		}
	}
	return all
}

// Tracing is what both kinds of hardware can be set to do.
type Tracing struct {
	// Addresses from Hidden up to HiddenEnd are outside the address filter.
	Hidden, HiddenEnd uint64
	// These are the odds of an event before each instruction: one in so many, or never for 0.
	Syncs, Interrupts, Overflows int
	// Counter, if not 0, is the time stamp counter at the start. It ticks once for each instruction.
	Counter uint64
	// CompressReturns leaves out the targets of returns.
	CompressReturns bool
}

func (t *Tracing) hides(addr uint64) bool { return addr-t.Hidden < t.HiddenEnd-t.Hidden }

func chance(random *rand.Rand, odds int) bool { return odds > 0 && random.IntN(odds) == 0 }

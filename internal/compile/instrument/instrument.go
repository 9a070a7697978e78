// Package instrument makes a copy of a BPF program that writes down the basic blocks that it runs.
//
// A probe in each block adds to the block's counter and appends its number to a log, both in the one value
// of an array map. A probe has no call and no jump. So it is allowed wherever the program's own code is,
// as under a spin lock, and gives the verifier no new path to follow.
package instrument

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"

	"hotbee/internal/format/bpfasm"
)

// MapName is the map that the probes write to. Its value can be mapped into memory.
const MapName = "hotbee_trace"

// The map's value has the number of bytes that were appended to the log, then the log, which is a
// ring of 32-bit block numbers, then a 64-bit counter for each block. All are in the machine's order.
const (
	LogOffset      = 8
	LogEntrySize   = 4
	LogSize        = 1 << 21
	CountersOffset = LogOffset + LogSize
	CounterSize    = 8
)

// Block is a run of the original's instructions that execute together. Its number is its index among all blocks.
type Block struct {
	Program, Function string
	// Entry marks the first block of a function.
	Entry bool
	End   End
	Insns []Insn
}

// End is how control leaves a block.
type End uint8

// The ends of a block.
const (
	EndOther End = iota // a jump, or the start of the next block
	EndCall
	EndTailCall
	EndExit
)

// Insn is an instruction of the original.
type Insn struct {
	// Index counts slots from the start of the program, as the verifier's log does.
	Index int
	Text  string
	// Line is the line record that covers it, or nil. Record counts those of its function from 0.
	Line   *btf.Line
	Record int
}

// Collection returns a copy of a collection with all programs instrumented, and the blocks of them all.
func Collection(original *ebpf.CollectionSpec) (*ebpf.CollectionSpec, []Block, error) {
	spec := original.Copy()
	if spec.Maps[MapName] != nil {
		return nil, nil, errors.New("it has a map named " + MapName + ", which is the name of the trace's")
	}
	var blocks []Block
	for _, name := range slices.Sorted(maps.Keys(spec.Programs)) {
		code, err := decode(spec.Programs[name].Instructions)
		if err == nil {
			spec.Programs[name].Instructions, err = code.withProbes(len(blocks))
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", name, err)
		}
		blocks = code.appendBlocks(blocks, name)
	}
	const mappable = 1 << 10 // BPF_F_MMAPABLE
	spec.Maps[MapName] = &ebpf.MapSpec{
		Name:       MapName,
		Type:       ebpf.Array,
		KeySize:    4,
		ValueSize:  uint32(CountersOffset + CounterSize*len(blocks)),
		MaxEntries: 1,
		Flags:      mappable,
	}
	return spec, blocks, nil
}

func (c *code) appendBlocks(blocks []Block, program string) []Block {
	var line *btf.Line
	function, record := "", -1
	for _, b := range c.blocks {
		if b.entry {
			function = c.insns[b.first].Symbol()
			line = nil
			record = -1
		}
		described := Block{Program: program, Function: function, Entry: b.entry, End: c.insns[b.end-1].ending()}
		for _, in := range c.insns[b.first:b.end] {
			if next, ok := in.Source().(*btf.Line); ok {
				line, record = next, record+1
			}
			text := fmt.Sprintf("(%02x) %s", in.opcode, bpfasm.SpellUnloaded(in.bytes, in.Reference()))
			described.Insns = append(described.Insns, Insn{in.slot, text, line, record})
		}
		blocks = append(blocks, described)
	}
	return blocks
}

// probe counts and logs a block, with two registers of its own.
func probe(block int, pointer, number asm.Register) asm.Instructions {
	value := func(offset int) asm.Instruction {
		return asm.LoadMapValue(pointer, 0, uint32(offset)).WithReference(MapName)
	}
	return asm.Instructions{
		value(CountersOffset + CounterSize*block),
		asm.LoadMem(number, pointer, 0, asm.DWord),
		asm.Add.Imm(number, 1),
		asm.StoreMem(pointer, 0, number, asm.DWord),
		value(0),
		asm.LoadMem(number, pointer, 0, asm.DWord),
		asm.Add.Imm(number, LogEntrySize),
		asm.StoreMem(pointer, 0, number, asm.DWord),
		asm.Sub.Imm(number, LogEntrySize),
		asm.And.Imm(number, LogSize-LogEntrySize),
		asm.Add.Reg(pointer, number),
		asm.StoreImm(pointer, LogOffset, int64(block), asm.Word),
	}
}

// withProbes numbers the blocks from firstNumber.
func (c *code) withProbes(firstNumber int) (asm.Instructions, error) {
	c.traceRegisters()
	var out asm.Instructions
	slot, depth := 0, 0
	emit := func(insns ...asm.Instruction) {
		for _, in := range insns {
			out, slot = append(out, in), slot+int(in.Width())
		}
	}
	type jump struct{ index, slot, block int }
	var jumps []jump
	starts := make([]int, len(c.blocks))
	for number, b := range c.blocks {
		starts[number] = slot
		if b.entry {
			depth = c.stackDepth(number)
		}
		at, added, err := c.fit(b, firstNumber+number, depth)
		if err != nil {
			return nil, err
		}
		for i := b.first; i < b.end; i++ {
			in := c.insns[i].Instruction
			if i == at {
				if b.entry && i == b.first {
					added[0], in = takeOverEntry(added[0], in)
				}
				emit(added...)
			}
			if target := c.insns[i].target; target != noTarget {
				jumps = append(jumps, jump{len(out), slot, c.insns[target].block})
			}
			emit(in)
		}
	}
	for _, j := range jumps {
		in, distance := &out[j.index], starts[j.block]-j.slot-1
		switch {
		case uint8(in.OpCode) == opcodeLongGoto:
			in.Constant = int64(distance)
		case distance < math.MinInt16 || distance > math.MaxInt16:
			return nil, errors.New("it is too long: with the probes, a jump no longer fits in 16 bits")
		default:
			in.Offset = int16(distance)
		}
	}
	return out, nil
}

// takeOverEntry moves what marks the start of a function to the instruction that now comes first.
func takeOverEntry(first, former asm.Instruction) (asm.Instruction, asm.Instruction) {
	first = btf.WithFuncMetadata(first.WithSymbol(former.Symbol()), btf.FuncMetadata(&former))
	if source := former.Source(); source != nil {
		first = first.WithSource(source)
	}
	return first, btf.WithFuncMetadata(former.WithSymbol(""), nil)
}

// fit finds the instruction of a block before which a probe needs the fewest registers saved, and returns the probe.
func (c *code) fit(b block, number, stackDepth int) (at int, added asm.Instructions, err error) {
	const needed = 2
	at, fewest := -1, needed+1
	for i := b.first; i < b.end && fewest > 0; i++ {
		free, savable := c.insns[i].free(), c.insns[i].savable()
		if saves := max(needed-free.count(), 0); saves < fewest && saves <= savable.count() {
			at, fewest = i, saves
		}
	}
	if at < 0 {
		return 0, nil, fmt.Errorf("no register can be spared at instruction %d", c.insns[b.first].slot)
	}
	registers := c.insns[at].free().list()
	var restores asm.Instructions
	for i, saved := range c.insns[at].savable().list()[:fewest] {
		offset := int16(-stackDepth - 8*(i+1))
		registers = append(registers, saved)
		added = append(added, asm.StoreMem(asm.RFP, offset, saved, asm.DWord))
		restores = append(restores, asm.LoadMem(saved, asm.RFP, offset, asm.DWord))
	}
	return at, slices.Concat(added, probe(number, registers[0], registers[1]), restores), nil
}

package instrument_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"pgregory.net/rapid"

	"hotbee/internal/compile/instrument"
	"hotbee/internal/testkit"
)

// drawFunction makes up a function that keeps its state in some registers, up to all ten, and in two
// stack slots, one of them behind a copy of the frame pointer. Its result depends on all of that.
func drawFunction(t *rapid.T, name, callee string) asm.Instructions {
	used := asm.Register(rapid.IntRange(3, 10).Draw(t, "registers"))
	register := func() asm.Register { return asm.Register(rapid.IntRange(0, int(used)-1).Draw(t, "register")) }
	number := func() int32 { return rapid.Int32Range(0, 255).Draw(t, "number") }
	code := asm.Instructions{
		asm.Mov.Reg(asm.R2, asm.RFP).WithSymbol(name),
		asm.Add.Imm(asm.R2, -16),
		asm.StoreImm(asm.R2, 0, 77, asm.Word),
	}
	for r := range used {
		code = append(code, asm.Mov.Imm(r, number()))
	}
	code = append(code, asm.StoreMem(asm.RFP, -8, asm.R0, asm.DWord))
	for range rapid.IntRange(1, 12).Draw(t, "statements") {
		switch kind := rapid.IntRange(0, 4).Draw(t, "kind"); {
		case kind == 0:
			code = append(code, asm.Add.Reg(register(), register()), asm.StoreMem(asm.RFP, -8, register(), asm.DWord))
		case kind == 1:
			skip := asm.JSet.Imm(register(), number(), "")
			skip.Offset = 3
			wide := asm.LoadImm(register(), 1<<40+int64(number()), asm.DWord)
			code = append(code, skip, wide, asm.Xor.Reg(register(), register()))
		case kind == 2:
			again := asm.JNE.Imm(asm.R1, 0, "")
			again.Offset = -3
			code = append(code,
				asm.Mov.Imm(asm.R1, 1+number()%4),
				asm.Add.Reg(asm.R2, register()),
				asm.Add.Imm(asm.R1, -1),
				again,
			)
		case kind == 3 && callee != "":
			code = append(code, asm.Call.Label(callee))
			for r := asm.R1; r < min(used, asm.R6); r++ {
				code = append(code, asm.Mov.Imm(r, number()))
			}
		default:
			code = append(code, asm.Xor.Imm(register(), number()))
		}
	}
	for r := asm.R1; r < used; r++ {
		code = append(code, asm.Add.Reg(asm.R0, asm.R0), asm.Add.Reg(asm.R0, r))
	}
	return append(code,
		asm.LoadMem(asm.R1, asm.RFP, -8, asm.DWord),
		asm.Add.Reg(asm.R0, asm.R1),
		asm.Mov.Reg(asm.R2, asm.RFP),
		asm.Add.Imm(asm.R2, -16),
		asm.LoadMem(asm.R1, asm.R2, 0, asm.Word),
		asm.Add.Reg(asm.R0, asm.R1),
		asm.Return(),
	)
}

// interpreter runs what drawFunction makes, and notes the slot of each instruction.
type interpreter struct {
	slots   map[int]asm.Instruction
	symbols map[string]int
	path    []int
}

func newInterpreter(code asm.Instructions) *interpreter {
	m := &interpreter{slots: map[int]asm.Instruction{}, symbols: map[string]int{}}
	for each := code.Iterate(); each.Next(); {
		m.slots[int(each.Offset)], m.symbols[each.Ins.Symbol()] = *each.Ins, int(each.Offset)
	}
	return m
}

func (m *interpreter) call(name string) uint64 {
	var r [11]uint64
	stack := map[uint64]uint64{}
	for at := m.symbols[name]; ; {
		in := m.slots[at]
		m.path, at = append(m.path, at), at+int(in.Width())
		op, operand := in.OpCode, uint64(in.Constant)
		if op.Source() == asm.RegSource {
			operand = r[in.Src]
		}
		switch {
		case op.JumpOp() == asm.Exit:
			return r[0]
		case op.JumpOp() == asm.Call:
			r[0] = m.call(in.Reference())
		case op.JumpOp() == asm.JSet && r[in.Dst]&operand != 0, op.JumpOp() == asm.JNE && r[in.Dst] != operand:
			at += int(in.Offset)
		case op.ALUOp() == asm.Mov, op.IsDWordLoad():
			r[in.Dst] = operand
		case op.ALUOp() == asm.Add:
			r[in.Dst] += operand
		case op.ALUOp() == asm.Xor:
			r[in.Dst] ^= operand
		case op.Class() == asm.LdXClass:
			r[in.Dst] = stack[r[in.Src]+uint64(in.Offset)]
		case op.Class() == asm.StXClass:
			stack[r[in.Dst]+uint64(in.Offset)] = r[in.Src]
		case op.Class() == asm.StClass:
			stack[r[in.Dst]+uint64(in.Offset)] = operand
		}
	}
}

// The kernel must accept the copy, the copy must compute what the original does, and its log and counters must tell
// the true path.
func TestCopyFollowsTheOriginal(t *testing.T) {
	testkit.NeedRoot(t)
	rapid.Check(t, func(t *rapid.T) {
		code := drawFunction(t, "entry", "inner")
		if len(code.FunctionReferences()) > 0 {
			code = append(code, drawFunction(t, "inner", "")...)
		}
		spec, blocks, err := instrument.Collection(&ebpf.CollectionSpec{
			Maps: map[string]*ebpf.MapSpec{},
			Programs: map[string]*ebpf.ProgramSpec{
				"entry": {Type: ebpf.SocketFilter, Instructions: code, License: "Dual MIT/GPL"},
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		returned, value, err := runOnce(spec)
		if err != nil {
			t.Fatalf("%+v\n%v", err, spec.Programs["entry"].Instructions)
		}
		var path []int
		counts := make([]uint64, len(blocks))
		logged := value[instrument.LogOffset:][:binary.NativeEndian.Uint64(value)]
		for entry := range slices.Chunk(logged, instrument.LogEntrySize) {
			number := binary.NativeEndian.Uint32(entry)
			counts[number]++
			for _, in := range blocks[number].Insns {
				path = append(path, in.Index)
			}
		}
		truth := newInterpreter(code)
		if want := uint32(truth.call("entry")); returned != want || !slices.Equal(path, truth.path) {
			t.Fatalf("got %d by %v, want %d by %v\n%v", returned, path, want, truth.path, spec.Programs["entry"].Instructions)
		}
		for i, want := range counts {
			if got := binary.NativeEndian.Uint64(value[instrument.CountersOffset+instrument.CounterSize*i:]); got != want {
				t.Fatalf("block %d is counted %d times and logged %d times", i, got, want)
			}
		}
	})
}

func runOnce(spec *ebpf.CollectionSpec) (returned uint32, value []byte, err error) {
	loaded, err := ebpf.NewCollection(spec)
	if err != nil {
		return 0, nil, err
	}
	defer loaded.Close()
	returned, err = loaded.Programs["entry"].Run(&ebpf.RunOptions{Data: make([]byte, 64)})
	if err != nil {
		return 0, nil, fmt.Errorf("run: %w", err)
	}
	value, err = loaded.Maps[instrument.MapName].LookupBytes(uint32(0))
	return returned, value, err
}

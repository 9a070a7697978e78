package filter

import (
	"slices"
	"strings"

	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"

	"hotbee/internal/compile/assembler"
	"hotbee/internal/format/tracefmt"
)

const (
	context      = asm.R6
	writerName   = "hotbee_write_sample"
	commonFields = 8
	// largestOnStack leaves room for the wrapper's frame within BPF's 512 bytes.
	largestOnStack = 384
	largestRecord  = 8192 // PERF_MAX_TRACE_SIZE
	// What a sample holds of a system call's string, and of a buffer that it writes.
	userStringSize = 256
	userBufferSize = 63
)

// asSubprogram lets a program be called. The verifier would check a global function
// without knowing that its argument is the context.
func asSubprogram(program asm.Instructions) asm.Instructions {
	program = slices.Clone(program)
	if function := btf.FuncMetadata(&program[0]); function != nil {
		static := *function
		static.Linkage = btf.StaticFunc
		program[0] = btf.WithFuncMetadata(program[0], &static)
	}
	return program
}

// wrap links the whole program: an entry that counts and calls each stage while they keep the hit,
// the stages, and the function that writes a sample.
func (s *Set) wrap(filter *Filter, name string, stages []asm.Instructions) (asm.Instructions, error) {
	f := assembler.New(name, "pick out the target, call the filter and count")
	done := f.NewLabel()
	call := func(function string) { f.Emit(asm.Mov.Reg(asm.R1, context), asm.Call.Label(function)) }
	f.Emit(asm.Mov.Reg(context, asm.R1))
	if filter.IsHook() {
		s.tasks.passOverOthers(f, done)
	}
	f.Emit(asm.Mov.Imm(asm.R0, 0))
	lookUp(f, filter.counters, done)
	f.Emit(asm.Mov.Reg(asm.R7, asm.R0))
	increment(f, asm.R7, seenOffset)
	const weight = asm.R8
	f.Emit(asm.Mov.Imm(weight, 1))
	for i, stage := range stages {
		call(stage.Name())
		// The user's program comes last.
		if i == len(stages)-1 && filter.weightIsWide() {
			f.Emit(asm.Mov.Reg(weight, asm.R0))
		} else {
			f.Emit(asm.Mov.Reg32(weight, asm.R0))
		}
		f.If(weight, asm.JEq, 0, done)
	}
	increment(f, asm.R7, keptOffset)

	var writer asm.Instructions
	var err error
	if !filter.IsHook() {
		f.Return(1)
	} else if s.Record {
		if filter.Period > 1 {
			f.Constant(asm.R1, int64(filter.Period))
			f.Emit(asm.LoadMem(asm.R0, asm.R7, keptOffset, asm.DWord), asm.Mod.Reg(asm.R0, asm.R1))
			f.If(asm.R0, asm.JNE, 0, done)
		}
		f.Emit(asm.Mov.Reg(asm.R2, weight))
		call(writerName)
		writer, err = sampleWriter(filter)
		if err != nil {
			return nil, err
		}
	}
	f.Mark(done)
	if filter.IsHook() && filter.Probe == nil {
		f.Return(1) // other tracers must still see the hit
	} else {
		f.Return(0)
	}
	entry, err := f.Finish()
	linked := slices.Concat(entry, slices.Concat(stages...), writer)
	if filter.Program != nil && !hasBTF(filter.Program.Instructions) {
		// The kernel takes BTF for all functions or for none.
		for i := range linked {
			linked[i] = btf.WithFuncMetadata(linked[i].WithSource(nil), nil)
		}
	}
	return linked, err
}

func hasBTF(program asm.Instructions) bool {
	return btf.FuncMetadata(&program[0]) != nil && program[0].Source() != nil
}

func isDynamic(field tracefmt.Field) bool {
	return field.Layout == tracefmt.Dynamic || field.Layout == tracefmt.Relative
}

func fixedSize(format *tracefmt.Format) (size int) {
	for _, field := range format.Fields {
		size = max(size, field.Offset+field.Size)
	}
	return size
}

// recordSpace is the most that a sample's raw data can take.
func recordSpace(filter *Filter) int {
	if filter.Probe != nil {
		return filter.Probe.layout().space()
	}
	format := filter.Format
	if slices.ContainsFunc(format.Fields, isDynamic) {
		return largestRecord
	}
	return (fixedSize(format) + 7) &^ 7
}

// The writer keeps the record's address and length in these.
const record, length = asm.R7, asm.R8

// sampleWriter rebuilds the record that the kernel would have given to a perf event, and writes it.
// The sample's registers and stack are those of the hit. Its second argument is the weight.
func sampleWriter(filter *Filter) (asm.Instructions, error) {
	f := assembler.New(writerName, "write the sample")
	format := filter.Format
	done := f.NewLabel()
	f.Emit(asm.Mov.Reg(context, asm.R1), asm.Mov.Imm(length, int32(fixedSize(format))))
	weighs, _ := filter.Weighs()
	weightSlot := int16(keySlot - 8)
	if filter.record == nil {
		weightSlot -= int16(recordSpace(filter))
	}
	if weighs {
		f.Emit(asm.StoreMem(asm.RFP, weightSlot, asm.R2, asm.DWord))
	}
	hasSlot := filter.record != nil && filter.Probe != nil
	switch {
	case filter.record == nil:
		f.Address(record, asm.RFP, keySlot-recordSpace(filter))
	case hasSlot:
		claimSlot(f, filter, done)
	default:
		// A tracepoint's program never runs inside itself, so one record for each CPU is enough.
		f.Emit(asm.Mov.Imm(asm.R0, 0))
		lookUp(f, filter.record, done)
		f.Emit(asm.Mov.Reg(record, asm.R0))
	}
	switch {
	case filter.Probe != nil:
		copyArguments(f, filter)
	case format.System == "syscalls":
		copyContext(f)
		copyUserData(f, format)
	default:
		copyContext(f)
		copyDynamicData(f, format)
	}
	// The kernel has put a pointer where the common fields were.
	if weighs {
		f.Emit(asm.LoadMem(asm.R0, asm.RFP, weightSlot, asm.DWord), asm.StoreMem(record, 0, asm.R0, asm.DWord))
	} else {
		f.CurrentTask(nil, 0)
		f.Emit(asm.StoreImm(record, 0, int64(format.ID), asm.Word), asm.StoreMem(record, 4, asm.R0, asm.Word))
	}

	const currentCPU = -1 // BPF_F_CURRENT_CPU, in 32 bits
	f.Emit(
		asm.Mov.Reg(asm.R1, context),
		asm.LoadMapPtr(asm.R2, filter.outputs.FD()),
		asm.Mov.Imm32(asm.R3, currentCPU),
		asm.Mov.Reg(asm.R4, record),
		asm.Mov.Reg(asm.R5, length),
		asm.FnPerfEventOutput.Call(),
	)
	if hasSlot {
		releaseSlot(f)
	}
	f.Mark(done)
	f.Return(0)
	return f.Finish()
}

func copyContext(f *assembler.Function) {
	f.Emit(
		asm.Mov.Reg(asm.R1, record),
		asm.Mov.Reg(asm.R2, length),
		asm.Mov.Reg(asm.R3, context),
		asm.FnProbeReadKernel.Call(),
	)
}

// atMost lowers a register to a limit.
func atMost(f *assembler.Function, register asm.Register, limit int32) {
	fits := f.NewLabel()
	f.If(register, asm.JLE, limit, fits)
	f.Emit(asm.Mov.Imm(register, limit))
	f.Mark(fits)
}

// copyDynamicData extends the record to the end of its last dynamic field.
func copyDynamicData(f *assembler.Function, format *tracefmt.Format) {
	if !slices.ContainsFunc(format.Fields, isDynamic) {
		return
	}
	for _, field := range format.Fields {
		if !isDynamic(field) {
			continue
		}
		f.Emit(
			asm.LoadMem(asm.R0, record, int16(field.Offset), asm.Half),
			asm.LoadMem(asm.R1, record, int16(field.Offset+2), asm.Half),
			asm.Add.Reg(asm.R0, asm.R1),
		)
		if field.Layout == tracefmt.Relative {
			f.Emit(asm.Add.Imm(asm.R0, int32(field.Offset+field.Size)))
		}
		shorter := f.NewLabel()
		f.IfRegister(asm.R0, asm.JLE, length, shorter)
		f.Emit(asm.Mov.Reg(length, asm.R0))
		f.Mark(shorter)
	}
	atMost(f, length, largestRecord)
	copyContext(f)
}

// copyUserData fills the fields in which recent kernels record what a system call's pointers point to.
// BPF is not given those, so it reads them again. What is not in memory stays empty.
func copyUserData(f *assembler.Function, format *tracefmt.Format) {
	const size = asm.R9
	for _, field := range format.Fields {
		if !isDynamic(field) {
			continue
		}
		stored := f.NewLabel()
		f.Emit(asm.Mov.Imm(size, 0))
		if source := format.UserSource(&field); source != nil {
			helper := asm.FnProbeReadUserStr
			f.Emit(asm.Mov.Imm(asm.R2, userStringSize))
			if strings.Contains(format.Text, "__print_dynamic_array("+field.Name) {
				// A buffer's length is the next argument.
				helper = asm.FnProbeReadUser
				f.Emit(asm.LoadMem(asm.R2, record, int16(source.Offset+8), asm.DWord))
				atMost(f, asm.R2, userBufferSize)
			}
			f.Emit(
				asm.Mov.Reg(asm.R1, record),
				asm.Add.Reg(asm.R1, length),
				asm.LoadMem(asm.R3, record, int16(source.Offset), asm.DWord),
				asm.StoreMem(asm.RFP, keySlot, asm.R2, asm.DWord),
				helper.Call(),
			)
			f.If(asm.R0, asm.JSLT, 0, stored)
			if helper == asm.FnProbeReadUser {
				f.Emit(asm.LoadMem(asm.R0, asm.RFP, keySlot, asm.DWord))
			}
			f.Emit(asm.Mov.Reg(size, asm.R0))
			atMost(f, size, userStringSize)
		}
		f.Mark(stored)
		f.Emit(
			asm.StoreMem(record, int16(field.Offset), length, asm.Half),
			asm.StoreMem(record, int16(field.Offset+2), size, asm.Half),
			asm.Add.Reg(length, size),
		)
	}
}

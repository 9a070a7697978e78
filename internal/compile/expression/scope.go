package expression

import (
	"strconv"
	"strings"

	"github.com/cilium/ebpf/asm"

	"hotbee/internal/compile/assembler"
	"hotbee/internal/format/tracefmt"
)

// Scope is what an expression over one kind of event can name.
type Scope struct {
	// Namespace, if not nil, is where pid and tid are counted.
	Namespace *assembler.PidNamespace
	// KernelFunction gives the addresses of a function, for FIELD.function. It may be nil.
	KernelFunction func(name string) (start, end uint64, found bool)

	variables map[string]*variable
	names     []string // for the user, without perf's other spellings
}

type numberType struct {
	size   int
	signed bool
}

var (
	signed64   = numberType{8, true}
	unsigned64 = numberType{8, false}
	unsigned32 = numberType{4, false}
)

// variable is a number, a string or an array. A pointer is both a number and a string.
type variable struct {
	typ numberType // of an element, for an array
	// declaredSize is less than typ.size for a system call's int, which the kernel stores in 8 bytes.
	declaredSize int
	// untyped marks a register, whose upper half means nothing if it holds an int.
	untyped bool
	// unreadable marks a USDT probe's argument that is out of a program's reach.
	unreadable bool
	load       func(g *generator) // into R0

	text *text

	offset, elements int // of an array in the context
}

// text is a string. Without an address, it is the current task's name.
type text struct {
	address   func(g *generator) // into R3, for a read into the buffer
	maxLength int                // 0 if unknown
	memory    memory
}

type memory int

const (
	kernelMemory memory = iota
	userMemory
	eitherMemory
)

func (s *Scope) add(name string, v *variable) {
	if s.alias(name, v) {
		s.names = append(s.names, name)
	}
}

// alias adds a name unless an earlier variable has it, so that an event's own fields win, as in perf.
func (s *Scope) alias(name string, v *variable) bool {
	if s.variables == nil {
		s.variables = map[string]*variable{}
	}
	if v == nil || s.variables[name] != nil {
		return false
	}
	s.variables[name] = v
	return true
}

// inContext is a number at an offset in the program's context.
func inContext(offset int, typ numberType) *variable {
	return &variable{typ: typ, declaredSize: typ.size, load: func(g *generator) {
		if offset >= 8 && offset%typ.size == 0 {
			g.Emit(asm.LoadMem(asm.R0, context, int16(offset), assembler.AccessSizes[typ.size]))
		} else {
			// The verifier allows no such access to a tracepoint's record.
			g.Address(asm.R3, context, offset)
			g.readKernel(typ.size)
		}
		if typ.signed {
			g.convert(typ)
		}
	}}
}

// pointingTo lets a number be compared as the string at that address.
func (v *variable) pointingTo(where memory) *variable {
	v.text = &text{memory: where, address: func(g *generator) {
		v.load(g)
		g.Emit(asm.Mov.Reg(asm.R3, asm.R0))
	}}
	return v
}

func fromHelper(helper asm.BuiltinFunc, upperHalf bool) *variable {
	return &variable{typ: unsigned32, declaredSize: 4, load: func(g *generator) {
		g.Emit(helper.Call())
		g.half(upperHalf)
	}}
}

// addTask adds what every event has.
func (s *Scope) addTask() {
	id := func(process bool) *variable {
		return &variable{typ: numberType{4, true}, load: func(g *generator) {
			g.CurrentTask(s.Namespace, scratch)
			g.half(process)
		}}
	}
	cpu, comm := fromHelper(asm.FnGetSmpProcessorId, false), &variable{text: &text{maxLength: 15}}
	s.add("pid", id(true))
	s.add("tid", id(false))
	s.add("uid", fromHelper(asm.FnGetCurrentUidGid, false))
	s.add("gid", fromHelper(asm.FnGetCurrentUidGid, true))
	s.add("cpu", cpu)
	s.add("comm", comm)
	s.alias("common_pid", fromHelper(asm.FnGetCurrentPidTgid, false))
	s.alias("CPU", cpu)
	s.alias("common_cpu", cpu)
	s.alias("COMM", comm)
	s.alias("common_comm", comm)
}

// ForTracepoint names a tracepoint's fields. A system call's arguments are also arg0 and so on.
func ForTracepoint(format *tracefmt.Format, registers *assembler.Registers) *Scope {
	s := &Scope{}
	var arguments []*variable
	for _, field := range format.OwnFields() {
		if source := format.UserSource(&field); source != nil {
			s.alias(field.Name, s.variables[source.Name]) // BPF does not get the kernel's copy
			continue
		}
		v := fieldVariable(&field, format.System == "syscalls")
		s.add(field.Name, v)
		if field.Offset >= 16 && strings.HasPrefix(format.FullName(), "syscalls:sys_enter_") {
			arguments = append(arguments, v)
		}
	}
	if array := s.variables["args"]; array != nil && format.System == "raw_syscalls" {
		for i := range array.elements {
			arguments = append(arguments, array.element(i).pointingTo(userMemory))
		}
	}
	for i, v := range arguments {
		s.add("arg"+strconv.Itoa(i), v)
	}
	s.add("retval", s.variables["ret"])
	s.addTask()
	// The kernel replaces the record's common fields with the address of the registers.
	s.add("ip", &variable{typ: unsigned64, declaredSize: 8, load: func(g *generator) {
		inContext(0, unsigned64).load(g)
		g.Address(asm.R3, asm.R0, int(registers.IP))
		g.readKernel(8)
	}})
	return s
}

func (v *variable) element(index int) *variable { return inContext(v.offset+index*v.typ.size, v.typ) }

func fieldVariable(field *tracefmt.Field, ofSystemCall bool) *variable {
	switch {
	case field.Layout == tracefmt.Scalar:
		v := inContext(field.Offset, numberType{field.Size, field.Signed})
		if size, _, known := tracefmt.IntegerType(field.Type); known {
			v.declaredSize = min(size, field.Size)
		}
		if field.IsPointer() && ofSystemCall {
			v.pointingTo(userMemory)
		} else if field.IsPointer() {
			v.pointingTo(eitherMemory)
		}
		return v
	case field.Layout == tracefmt.Array && field.IsText():
		address := func(g *generator) { g.Address(asm.R3, context, field.Offset) }
		return &variable{text: &text{maxLength: field.Size, address: address}}
	case field.Layout == tracefmt.Array:
		element := numberType{field.ElementSize, field.Signed}
		return &variable{typ: element, offset: field.Offset, elements: field.Size / field.ElementSize}
	case !field.IsText():
		return &variable{}
	}
	base := 0
	if field.Layout == tracefmt.Relative {
		base = field.Offset + field.Size
	}
	return &variable{text: &text{address: func(g *generator) {
		inContext(field.Offset, unsigned32).load(g)
		g.Address(asm.R3, context, base)
		g.Emit(asm.And.Imm(asm.R0, 0xffff), asm.Add.Reg(asm.R3, asm.R0))
	}}}
}

// ForProbe names a probe's arguments. Of two with one name, the first counts.
func ForProbe(registers *assembler.Registers, arguments []assembler.Argument) *Scope {
	s := &Scope{}
	for _, argument := range arguments {
		s.add(argument.Name, argumentVariable(argument))
	}
	s.addTask()
	s.add("ip", inRegisters(registers.IP, unsigned64))
	return s
}

func argumentVariable(a assembler.Argument) *variable {
	v := &variable{typ: numberType{a.Size, a.IsSigned}, declaredSize: a.Size, untyped: a.IsUntyped}
	if a.IsUntyped {
		v.typ = signed64
	}
	v.unreadable = !a.IsReadable()
	v.load = func(g *generator) { g.LoadArgument(&a, context, scratch) }
	if a.PointsToUser {
		return v.pointingTo(userMemory)
	}
	return v.pointingTo(eitherMemory)
}

// ForSamples names what a sampling event has: struct bpf_perf_event_data.
func ForSamples(registers *assembler.Registers) *Scope {
	s := &Scope{}
	s.addTask()
	s.add("ip", inRegisters(registers.IP, unsigned64))
	s.add("period", inRegisters(registers.Size, unsigned64))
	s.add("addr", inRegisters(registers.Size+8, unsigned64))
	return s
}

func inRegisters(offset int16, typ numberType) *variable {
	load := func(g *generator) { g.Emit(asm.LoadMem(asm.R0, context, offset, asm.DWord)) }
	return &variable{typ: typ, declaredSize: 8, load: load}
}

package filter

import (
	"encoding/binary"
	"slices"

	"github.com/cilium/ebpf/asm"

	"hotbee/internal/compile/assembler"
)

// A probe's record with strings is too large for the stack, and a uprobe's program can be preempted by another run of
// itself. So each CPU has several slots, each of which has a count of its users, the record's length, and the record.
const (
	slotsPerCPU = 16
	slotHeader  = 16
	usersAt     = -16 // from the record
	lengthAt    = -8
)

// longestString includes its NUL. Several strings share what a record can hold.
const longestString = 4096

// What stands for a string that cannot be read, and for the end of one that is too long.
const (
	nullText  = "(null)\x00\x00"
	faultText = "(fault)\x00"
	cutText   = "..."
)

// probeLayout is how a probe's record is built.
type probeLayout struct {
	fields []field
	// fixed is the size without the strings, which take at most stringSize each.
	fixed, strings, stringSize int
}

func (p *Probe) layout() probeLayout {
	l := probeLayout{fields: slices.DeleteFunc(p.fields(), func(f field) bool { return !f.IsReadable() })}
	l.fixed = commonFields + fieldSize*len(l.fields)
	for _, f := range l.fields {
		if f.style.IsString() {
			l.strings++
		}
	}
	l.stringSize = min(longestString, (largestRecord-l.fixed)/max(l.strings, 1)&^7)
	return l
}

func (l probeLayout) space() int { return l.fixed + l.strings*l.stringSize }

// count adds one to a filter's counter.
func count(f *assembler.Function, filter *Filter, offset int16) {
	counted := f.NewLabel()
	f.Emit(asm.Mov.Imm(asm.R0, 0))
	lookUp(f, filter.counters, counted)
	increment(f, asm.R0, offset)
	f.Mark(counted)
}

// claimSlot finds a record that no other run has. Whoever reads 1 after its own addition is alone: only programs on
// this CPU get here, and each takes its addition back. That needs no atomic exchange, which Linux 5.10 lacks.
func claimSlot(f *assembler.Function, filter *Filter, none assembler.Label) {
	const slot = asm.R9
	try := f.NewLabel()
	claimed := f.NewLabel()
	f.Emit(asm.Mov.Imm(slot, 0))
	f.Mark(try)
	f.Emit(asm.Mov.Reg(asm.R0, slot))
	lookUp(f, filter.record, none)
	f.Address(record, asm.R0, slotHeader)
	increment(f, record, usersAt)
	f.Emit(asm.LoadMem(asm.R0, record, usersAt, asm.DWord))
	f.If(asm.R0, asm.JEq, 1, claimed)
	releaseSlot(f)
	f.Emit(asm.Add.Imm(slot, 1))
	f.If(slot, asm.JLT, slotsPerCPU, try)
	count(f, filter, crowdedOffset)
	f.Goto(none)
	f.Mark(claimed)
}

func releaseSlot(f *assembler.Function) {
	f.Emit(asm.Mov.Imm(asm.R1, -1), asm.AddAtomic.Mem(record, asm.R1, asm.DWord, usersAt))
}

// copyArguments fills in a probe's record and its length.
func copyArguments(f *assembler.Function, filter *Filter) {
	l := filter.Probe.layout()
	f.Emit(asm.Mov.Imm(length, int32(l.fixed)))
	mostSoFar := l.fixed
	for i := range l.fields {
		field := &l.fields[i]
		offset := int16(commonFields + fieldSize*i)
		f.LoadArgument(&field.Argument, context, keySlot)
		if field.style.IsString() {
			copyString(f, filter, field, offset, l.stringSize)
			mostSoFar += l.stringSize
			// The verifier forgets what goes through a map, and so follows one path from here, not one for each outcome.
			f.Emit(asm.StoreMem(record, lengthAt, length, asm.DWord), asm.LoadMem(length, record, lengthAt, asm.DWord))
			atMost(f, length, int32(mostSoFar))
			continue
		}
		read := f.NewLabel()
		f.Emit(asm.StoreMem(record, offset, asm.R0, asm.DWord))
		f.If(asm.R1, asm.JEq, 0, read)
		count(f, filter, unreadableOffset)
		f.Mark(read)
	}
}

// copyString appends the string of the argument that was just loaded.
func copyString(f *assembler.Function, filter *Filter, field *field, offset int16, most int) {
	const address, size = asm.R9, asm.R9
	null := f.NewLabel()
	fault := f.NewLabel()
	copied := f.NewLabel()
	stored := f.NewLabel()
	atEnd := func() { f.Emit(asm.Mov.Reg(asm.R1, record), asm.Add.Reg(asm.R1, length)) }
	read := func(helper asm.BuiltinFunc) {
		atEnd()
		f.Emit(asm.Mov.Imm(asm.R2, int32(most)), asm.Mov.Reg(asm.R3, address), helper.Call())
		f.If(asm.R0, asm.JSGT, 0, copied)
	}
	standIn := func(text string) {
		atEnd()
		f.Constant(asm.R0, int64(binary.LittleEndian.Uint64([]byte(text))))
		f.Emit(asm.StoreMem(asm.R1, 0, asm.R0, asm.DWord), asm.Mov.Imm(size, int32(len(text))))
		f.Goto(stored)
	}
	f.If(asm.R1, asm.JNE, 0, fault)
	f.If(asm.R0, asm.JEq, 0, null)
	f.Emit(asm.Mov.Reg(address, asm.R0))
	if !field.PointsToUser {
		read(asm.FnProbeReadKernelStr)
	}
	read(asm.FnProbeReadUserStr)
	f.Mark(fault)
	count(f, filter, unreadableOffset)
	standIn(faultText)
	f.Mark(null)
	standIn(nullText)

	f.Mark(copied)
	f.Emit(asm.Mov.Reg(size, asm.R0))
	f.If(size, asm.JLT, int32(most), stored)
	atEnd()
	for i, character := range cutText {
		f.Emit(asm.StoreImm(asm.R1, int16(most-1-len(cutText)+i), int64(character), asm.Byte))
	}
	f.Mark(stored)
	f.Emit(
		asm.StoreImm(record, offset+4, 0, asm.Word),
		asm.StoreMem(record, offset, length, asm.Half),
		asm.StoreMem(record, offset+2, size, asm.Half),
		asm.Add.Reg(length, size),
	)
}

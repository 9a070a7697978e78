package offcpu

import (
	"encoding/binary"
	"os"

	"golang.org/x/sys/unix"
)

// machine has indexes into an architecture's struct pt_regs.
type machine struct {
	ip, sp, fp int
	// perfOrder lists the general registers as a sample has them. It is nil if the order is the same.
	perfOrder []int
	// addressBits leaves out the signature of a return address.
	addressBits uint64
}

var machines = map[string]*machine{
	"amd64": {
		ip: 16, sp: 19, fp: 4, addressBits: 1<<64 - 1,
		perfOrder: []int{10, 5, 11, 12, 13, 14, 4, 19, 16, 18, 17, 20, 9, 8, 7, 6, 3, 2, 1, 0},
	},
	"arm64": {ip: 32, sp: 31, fp: 29, addressBits: 1<<48 - 1},
}

func (m *machine) inPerfOrder(registers []uint64) []uint64 {
	if m.perfOrder == nil {
		return registers[:m.ip+1]
	}
	ordered := make([]uint64, len(m.perfOrder))
	for i, index := range m.perfOrder {
		ordered[i] = registers[index]
	}
	return ordered
}

// stackOf decodes an entry's stack. Its Copy aliases the entry.
func (t *Tracer) stackOf(e entry) Stack {
	h := e.header()
	if stack, isKnown := t.found[h.Tid]; isKnown && h.Found != 0 {
		return stack
	}
	copies := t.options.CopyBytes > 0
	kernel, rawRegisters, user := e.parts(copies || h.Found != 0)
	stack := Stack{Kernel: words(kernel)}
	registers := words(rawRegisters)
	if len(registers) < registerWords || registers[t.machine.ip] == 0 {
		stack.User = words(user)
		return stack
	}
	stack.User = []uint64{registers[t.machine.ip]}
	if copies {
		stack.Registers = t.machine.inPerfOrder(registers)
		stack.Copy = user
	}
	return stack
}

// completeStack adds the user's half to the stack of a thread that the iterator found, from the thread's memory.
// It reports whether that could be read.
func (t *Tracer) completeStack(e entry) (Stack, bool) {
	stack := t.stackOf(e)
	tid := int(e.header().Tid)
	_, rawRegisters, _ := e.parts(true)
	registers := words(rawRegisters)
	sp := registers[t.machine.sp]
	top, err := readMemory(tid, sp, max(int(t.options.CopyBytes), 8))
	if t.options.CopyBytes > 0 {
		stack.Copy = top
	} else {
		stack.User = t.machine.appendCallers(stack.User, tid, sp, registers[t.machine.fp])
	}
	return stack, err != unix.EPERM //nolint:errorlint // a bare errno
}

// appendCallers follows frame pointers, as the kernel does for a running thread.
func (m *machine) appendCallers(frames []uint64, tid int, sp, fp uint64) []uint64 {
	const recordSize = 16
	for len(frames) < maxFrames && fp >= sp {
		record, _ := readMemory(tid, fp, recordSize)
		if len(record) < recordSize {
			break
		}
		frames = append(frames, binary.NativeEndian.Uint64(record[8:])&m.addressBits)
		sp, fp = fp+recordSize, binary.NativeEndian.Uint64(record)
	}
	return frames
}

// readMemory reads as much as is mapped, without stopping the thread.
func readMemory(tid int, addr uint64, size int) ([]byte, error) {
	data := make([]byte, size)
	local := unix.Iovec{Base: &data[0]}
	local.SetLen(size)
	// The call reads each piece whole or not at all.
	var pieces []unix.RemoteIovec
	page := uint64(os.Getpagesize())
	for left := uint64(size); left > 0; {
		length := min(left, page-addr%page)
		pieces = append(pieces, unix.RemoteIovec{Base: uintptr(addr), Len: int(length)})
		addr += length
		left -= length
	}
	read, err := unix.ProcessVMReadv(tid, []unix.Iovec{local}, pieces, 0)
	return data[:max(read, 0)], err
}

package offcpu

import (
	"encoding/binary"
	"slices"
	"unsafe"
)

// Wait is time that a thread spent off the CPU with one stack: one stay, a part of one, or the sum of several.
type Wait struct {
	Pid, Tid, CPU int32
	Cgroup        uint64
	// End is when the stay ended, on CLOCK_MONOTONIC. Of several, it is when the first did.
	End uint64
	// Asleep is the nanoseconds until the thread was woken, and Runnable those from then until it had a CPU.
	Asleep, Runnable uint64
	Uninterruptible  bool
	Stack
}

// Stack is where a thread left the CPU. That of a thread which has never run is empty.
type Stack struct {
	// Kernel may start with the frames of the hook and of the scheduler.
	Kernel []uint64
	// User is found by frame pointers. With a Copy it has only the innermost frame.
	User []uint64
	// Registers are in perf's order. They come with the Copy of the user's stack.
	Registers []uint64
	Copy      []byte
}

func (s Stack) clone() Stack {
	return Stack{slices.Clone(s.Kernel), slices.Clone(s.User), slices.Clone(s.Registers), slices.Clone(s.Copy)}
}

// These mirror offcpu.bpf.c.
const (
	maxFrames       = 127
	registerWords   = 34
	uninterruptible = 2
)

type sum struct{ Asleep, Runnable uint64 }

type header struct {
	Since, Woken, Until    uint64
	Sent, CPUTime          uint64
	Hash, CopyHash, Key    uint64
	Carried                sum
	Cgroup                 uint64
	Pid, Tid               int32
	CPU                    uint16
	State, Found           uint8
	KernelBytes, UserBytes uint16
}

const headerSize = int(unsafe.Sizeof(header{}))

func entrySize(copyBytes uint32) int {
	return headerSize + 8*maxFrames + max(8*maxFrames, 8*registerWords+int(copyBytes))
}

// entry is a struct wait.
type entry []byte

func (e entry) header() (h header) {
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&h)), headerSize), e)
	return h
}

// parts cuts the stack up. The bounds hold even for an entry that was read while its thread rewrote it.
func (e entry) parts(hasRegisters bool) (kernel, registers, user []byte) {
	h := e.header()
	rest := []byte(e[headerSize:])
	take := func(size int) []byte {
		part := rest[:min(size, len(rest))]
		rest = rest[len(part):]
		return part
	}
	kernel = take(int(h.KernelBytes))
	if hasRegisters {
		registers = take(8 * registerWords)
	}
	return kernel, registers, take(int(h.UserBytes))
}

func words(data []byte) []uint64 {
	list := make([]uint64, len(data)/8)
	for i := range list {
		list[i] = binary.NativeEndian.Uint64(data[8*i:])
	}
	return list
}

// between is the part of a stay that lies between two moments.
func (h *header) between(from, to uint64) Wait {
	to = max(from, to)
	woken := to
	if h.Woken != 0 {
		woken = min(max(h.Woken, from), to)
	}
	return Wait{
		Pid: h.Pid, Tid: h.Tid, CPU: int32(h.CPU), Cgroup: h.Cgroup, End: to,
		Asleep: woken - from, Runnable: to - woken, Uninterruptible: h.State == uninterruptible,
	}
}

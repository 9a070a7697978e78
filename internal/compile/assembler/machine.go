package assembler

import (
	"fmt"

	"github.com/cilium/ebpf/asm"
)

// Registers are offsets in the struct pt_regs that a probe or a sample starts with.
type Registers struct {
	Arguments  []int16
	Return, IP int16
	Size       int16
}

// RegistersOf describes a GOARCH, by the calling convention of C or that of Go.
func RegistersOf(arch string, golang bool) (*Registers, error) {
	const (
		bx = 40
		r9 = 64
		r8 = 72
		ax = 80
		cx = 88
		dx = 96
		si = 104
		di = 112
	)
	switch {
	case arch == "amd64" && golang:
		return &Registers{[]int16{ax, bx, cx, di, si, r8}, ax, 128, 168}, nil
	case arch == "amd64":
		return &Registers{[]int16{di, si, dx, cx, r8, r9}, ax, 128, 168}, nil
	case arch == "arm64":
		return &Registers{[]int16{0, 8, 16, 24, 32, 40, 48, 56}, 0, 256, 272}, nil
	}
	return nil, fmt.Errorf("probes and filters work on x86-64 and arm64, not on %s", arch)
}

// PidNamespace names a PID namespace by its file in nsfs.
type PidNamespace struct{ Device, Inode uint64 }

// CurrentTask puts the current process's ID in the upper half of R0 and the thread's in the lower.
// With a namespace they are as seen there, or 0 for a task of another, and the 8 bytes of stack at scratch are used.
func (f *Function) CurrentTask(namespace *PidNamespace, scratch int16) {
	if namespace == nil {
		f.Emit(asm.FnGetCurrentPidTgid.Call())
		return
	}
	f.Constant(asm.R1, int64(namespace.Device))
	f.Constant(asm.R2, int64(namespace.Inode))
	f.Address(asm.R3, asm.RFP, int(scratch))
	f.Emit(asm.Mov.Imm(asm.R4, 8), asm.FnGetNsCurrentPidTgid.Call(), asm.LoadMem(asm.R0, asm.RFP, scratch, asm.DWord))
}

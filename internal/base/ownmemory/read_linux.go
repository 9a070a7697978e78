package ownmemory

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Read fills into from an address, and reports whether it could. It has two ways, since a binary with
// file capabilities may not open its /proc/self/mem, and containers often forbid process_vm_readv.
func Read(into []byte, addr uint64) bool {
	if memory, err := os.Open("/proc/self/mem"); err == nil {
		defer memory.Close()
		_, err = memory.ReadAt(into, int64(addr))
		return err == nil
	}
	local := unix.Iovec{Base: unsafe.SliceData(into)}
	local.SetLen(len(into))
	remote := unix.RemoteIovec{Base: uintptr(addr), Len: len(into)}
	n, err := unix.ProcessVMReadv(os.Getpid(), []unix.Iovec{local}, []unix.RemoteIovec{remote}, 0)
	return err == nil && n == len(into)
}

package binaries

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// readOwnMemory has two ways, since a binary with file capabilities may not open its
// /proc/self/mem, and containers often forbid process_vm_readv.
func readOwnMemory(into []byte, addr uint64) bool {
	if memory, err := os.Open("/proc/self/mem"); err == nil {
		defer memory.Close()
		_, err = memory.ReadAt(into, int64(addr))
		return err == nil
	}
	local := unix.Iovec{Base: unsafe.SliceData(into)}
	local.SetLen(len(into))
	n, err := unix.ProcessVMReadv(os.Getpid(), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(addr), Len: len(into)}}, 0)
	return err == nil && n == len(into)
}

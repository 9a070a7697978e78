package hugepages

import (
	"os"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Prefer asks for huge pages for about the next so many bytes of the heap. It takes addresses, and no memory.
//
// Go has no setting for that. But advice stays with a range of addresses, which the heap uses again once it is free.
func Prefer(size int) {
	if !canSpare(size) {
		return
	}
	advise(size)
	runtime.GC()
}

// canSpare reports whether addresses are plentiful. Go ends the process if the kernel refuses it some.
func canSpare(size int) bool {
	for _, resource := range []int{unix.RLIMIT_AS, unix.RLIMIT_DATA} {
		var limit unix.Rlimit
		if err := unix.Getrlimit(resource, &limit); err != nil || limit.Cur != unix.RLIM_INFINITY {
			return false
		}
	}
	// A host that does not overcommit may refuse.
	trial, err := unix.Mmap(-1, 0, 2*size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	return err == nil && unix.Munmap(trial) == nil
}

func advise(size int) {
	// Unlike make, this never clears the memory, which would touch it.
	var reserved strings.Builder
	reserved.Grow(size)
	reserved.WriteByte(0)
	start := unsafe.StringData(reserved.String())
	toNextPage := int(-uintptr(unsafe.Pointer(start)) % uintptr(os.Getpagesize()))
	memory := unsafe.Slice(start, size)[min(toNextPage, size):]
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // a kernel without huge pages refuses, and is only slower
}

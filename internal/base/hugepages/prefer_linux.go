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
	advise(size)
	runtime.GC()
}

func advise(size int) {
	// Unlike make, this never clears the memory, which would touch it.
	var reserved strings.Builder
	reserved.Grow(size)
	reserved.WriteByte(0)
	wholePages := size &^ (os.Getpagesize() - 1)
	memory := unsafe.Slice(unsafe.StringData(reserved.String()), wholePages)
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // a kernel without huge pages refuses, and is only slower
}

package bpfinfo

import (
	"fmt"
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// PinnedID returns the ID of the object that is pinned at a path. A link stands for its program too.
func (k Kind) PinnedID(path string) (uint32, error) {
	var where unix.Statfs_t
	if err := unix.Statfs(path, &where); err != nil {
		return 0, &os.PathError{Op: "open the pin", Path: path, Err: err}
	}
	if uint32(where.Type) != unix.BPF_FS_MAGIC {
		return 0, fmt.Errorf("%s is no pin: it is not on a BPF file system, such as /sys/fs/bpf", path)
	}
	fd, err := openPinned(path)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	id, err := strconv.ParseUint(fdInfo(fd)[k.idField], 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%s is not the pin of a %s", path, k.name)
	}
	return uint32(id), nil
}

type pinAttr struct {
	path unsafe.Pointer
	_    uint32 // bpf_fd, which only BPF_OBJ_PIN reads
	_    uint32 // file_flags
}

// openPinned returns a descriptor for the object that is pinned at a path.
func openPinned(path string) (fd int, err error) {
	name, err := unix.BytePtrFromString(path)
	if err == nil {
		fd, err = bpf(unix.BPF_OBJ_GET, &pinAttr{path: unsafe.Pointer(name)})
	}
	if err != nil {
		return -1, fmt.Errorf("open the pin %s: %w", path, err)
	}
	return fd, nil
}

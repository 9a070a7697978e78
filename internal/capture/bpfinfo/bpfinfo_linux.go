// Package bpfinfo copies programs, BTF and map descriptions out of the running kernel, byte for byte.
// Errors wrap the kernel's: ENOENT for an object that is gone, EPERM without CAP_SYS_ADMIN.
package bpfinfo

import (
	"errors"
	"fmt"
	"iter"
	"runtime"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/procfs"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfprog"
)

// Kind is a kind of BPF object that has IDs.
type Kind struct {
	name       string
	idField    string // in a descriptor's fdinfo
	next, open uintptr
}

// The kinds.
var (
	Programs = Kind{"program", "prog_id", unix.BPF_PROG_GET_NEXT_ID, unix.BPF_PROG_GET_FD_BY_ID}
	Maps     = Kind{"map", "map_id", unix.BPF_MAP_GET_NEXT_ID, unix.BPF_MAP_GET_FD_BY_ID}
	BTFs     = Kind{"BTF object", "btf_id", unix.BPF_BTF_GET_NEXT_ID, unix.BPF_BTF_GET_FD_BY_ID}
	Links    = Kind{"link", "link_id", unix.BPF_LINK_GET_NEXT_ID, unix.BPF_LINK_GET_FD_BY_ID}
)

type idAttr struct{ id, nextID, _ uint32 }

func bpf[Attr any](command uintptr, attr *Attr) (int, error) {
	result, _, errno := unix.Syscall(unix.SYS_BPF, command, uintptr(unsafe.Pointer(attr)), unsafe.Sizeof(*attr))
	if errno != 0 {
		return -1, errno
	}
	return int(result), nil
}

// IDs lists the objects whose ID is above after, in order. An error ends the list.
func (k Kind) IDs(after uint32) iter.Seq2[uint32, error] {
	return func(yield func(uint32, error) bool) {
		for attr := (idAttr{id: after}); ; attr.id = attr.nextID {
			_, err := bpf(k.next, &attr)
			if err != nil && !errors.Is(err, unix.ENOENT) {
				yield(0, fmt.Errorf("list BPF %ss: %w", k.name, err))
			}
			if err != nil || !yield(attr.nextID, nil) {
				return
			}
		}
	}
}

// Open returns a descriptor, which keeps the object alive until the caller closes it.
func (k Kind) Open(id uint32) (fd int, err error) {
	fd, err = bpf(k.open, &idAttr{id: id})
	if err != nil {
		return -1, fmt.Errorf("open BPF %s %d: %w", k.name, id, err)
	}
	return fd, nil
}

// Query is BPF_OBJ_GET_INFO_BY_FD into a struct that mirrors the kernel's.
// Buffers whose addresses the struct holds must be pinned.
func Query[Info any](fd int, info *Info) error {
	attr := struct {
		fd, size uint32
		info     unsafe.Pointer
	}{uint32(fd), uint32(unsafe.Sizeof(*info)), unsafe.Pointer(info)}
	_, err := bpf(unix.BPF_OBJ_GET_INFO_BY_FD, &attr)
	return err
}

func fdInfo(fd int) map[string]string { return procfs.Fields("/proc/self/fdinfo/" + strconv.Itoa(fd)) }

// buffer makes room for the kernel to write to, and gives its address.
func buffer(pins *runtime.Pinner, size uint64) ([]byte, uint64) {
	if size == 0 {
		return nil, 0
	}
	data := make([]byte, size)
	pins.Pin(&data[0])
	return data, uint64(uintptr(unsafe.Pointer(&data[0])))
}

// Info is a program's description without its arrays. It has the run statistics.
func Info(fd int) (bpfprog.Info, error) {
	var info bpfprog.Info
	if err := Query(fd, &info); err != nil {
		return info, fmt.Errorf("describe BPF program: %w", err)
	}
	return info, nil
}

// Program copies a program whole. Arrays that the kernel withholds are left empty.
func Program(fd int) (*annex.Program, error) {
	sizes, err := Info(fd)
	if err != nil {
		return nil, err
	}
	info := bpfprog.Info{
		JITLen: sizes.JITLen, TranslatedLen: sizes.TranslatedLen, MapIDCount: sizes.MapIDCount,
		FuncAddrCount: sizes.FuncAddrCount, FuncSizeCount: sizes.FuncSizeCount, FuncTagCount: sizes.FuncTagCount,
		FuncInfoCount: sizes.FuncInfoCount, FuncInfoSize: sizes.FuncInfoSize,
		LineInfoCount: sizes.LineInfoCount, LineInfoSize: sizes.LineInfoSize,
		LineAddrCount: sizes.LineAddrCount, LineAddrSize: sizes.LineAddrSize,
	}
	var pins runtime.Pinner
	defer pins.Unpin()
	var arrays [bpfprog.InfoArrays][]byte
	for i, array := range info.Arrays() {
		arrays[i], *array.At = buffer(&pins, array.Size)
	}
	if err := Query(fd, &info); err != nil {
		return nil, fmt.Errorf("copy BPF program %d: %w", sizes.ID, err)
	}
	for i, array := range info.Arrays() {
		// Under kptr_restrict and JIT hardening the kernel keeps an array's length and clears its address.
		if *array.At == 0 {
			arrays[i] = nil
		}
		kept := min(array.Size, uint64(len(arrays[i])))
		arrays[i] = arrays[i][:kept]
	}
	return info.Program(arrays, false), nil
}

func byID[T any](kind Kind, id uint32, read func(fd int) (T, error)) (T, error) {
	fd, err := kind.Open(id)
	if err != nil {
		var none T
		return none, err
	}
	defer unix.Close(fd)
	return read(fd)
}

// ProgramByID is Program for an ID.
func ProgramByID(id uint32) (*annex.Program, error) { return byID(Programs, id, Program) }

// BTFByID copies a BTF object.
func BTFByID(id uint32) (*annex.BTF, error) {
	return byID(BTFs, id, func(fd int) (*annex.BTF, error) {
		var info struct {
			data     uint64
			size, id uint32
		}
		var pins runtime.Pinner
		defer pins.Unpin()
		object := &annex.BTF{ID: id}
		err := Query(fd, &info)
		if err == nil {
			object.Data, info.data = buffer(&pins, uint64(info.size))
			err = Query(fd, &info)
		}
		if err != nil {
			return nil, fmt.Errorf("copy BTF object %d: %w", id, err)
		}
		return object, nil
	})
}

package bpfinfo

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/host"
)

// ErrUnreadable is the answer for a map whose entries the kernel does not list, such as a ring buffer.
var ErrUnreadable = errors.New("the kernel does not list the entries of this type of map")

// ErrRestarted is the answer for a map whose walk kept starting over, because entries were deleted under it.
var ErrRestarted = errors.New("it changes too fast to be read: " +
	"entries were deleted during the walk, and some may be missing or repeated")

// errNotSupported is the kernel's own ENOTSUPP, which is not meant to reach user space and does.
const errNotSupported = unix.Errno(524)

// isPerCPU reports whether a type of map has a value for each possible CPU.
func isPerCPU(mapType uint32) bool {
	switch mapType {
	case unix.BPF_MAP_TYPE_PERCPU_HASH, unix.BPF_MAP_TYPE_PERCPU_ARRAY,
		unix.BPF_MAP_TYPE_LRU_PERCPU_HASH, unix.BPF_MAP_TYPE_PERCPU_CGROUP_STORAGE:
		return true
	}
	return false
}

// EntryReader reads a map's entries without changing the map, in bounded memory.
type EntryReader struct {
	Info MapInfo
	// CPUs are the possible ones, if the map has a value for each.
	CPUs []int

	fd int
}

// OpenEntries opens the map that has an ID.
func OpenEntries(id uint32) (*EntryReader, error) {
	fd, err := Maps.Open(id)
	if err != nil {
		return nil, err
	}
	r := &EntryReader{fd: fd}
	err = Query(fd, &r.Info)
	if err == nil && isPerCPU(r.Info.Type) {
		r.CPUs, err = host.PossibleCPUs()
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Close lets go of the map.
func (r *EntryReader) Close() { unix.Close(r.fd) }

// stride is the distance between the values of one entry, and their number.
func (r *EntryReader) stride() (size, count int) {
	if isPerCPU(r.Info.Type) {
		return (int(r.Info.ValueSize) + 7) &^ 7, len(r.CPUs)
	}
	return int(r.Info.ValueSize), 1
}

// Read calls visit with each key and its value, or its value on each CPU. The slices are reused.
func (r *EntryReader) Read(visit func(key []byte, values [][]byte) error) error {
	size, count := r.stride()
	if r.Info.KeySize == 0 || size*count == 0 {
		return ErrUnreadable
	}
	values := make([][]byte, count)
	split := func(key, joined []byte) error {
		for i := range values {
			values[i] = joined[i*size:][:r.Info.ValueSize]
		}
		return visit(key, values)
	}
	switch r.Info.Type {
	case unix.BPF_MAP_TYPE_HASH, unix.BPF_MAP_TYPE_ARRAY, unix.BPF_MAP_TYPE_LRU_HASH, unix.BPF_MAP_TYPE_HASH_OF_MAPS,
		unix.BPF_MAP_TYPE_PERCPU_HASH, unix.BPF_MAP_TYPE_PERCPU_ARRAY, unix.BPF_MAP_TYPE_LRU_PERCPU_HASH:
		if supported, err := r.readBatches(size*count, split); supported {
			return err
		}
	}
	return r.readByKey(size*count, split)
}

type batchAttr struct {
	in, out, keys, values unsafe.Pointer
	count, fd             uint32
}

// readBatches walks a hash map bucket by bucket, so that a deletion does not send it back to the start.
// It needs Linux 5.6.
func (r *EntryReader) readBatches(valueSize int, visit func(key, value []byte) error) (supported bool, err error) {
	const batchBytes = 256 << 10
	keySize := int(r.Info.KeySize)
	// A cursor is a key or the number of a bucket.
	cursor := make([]byte, max(keySize, 8))
	next := make([]byte, max(keySize, 8))
	attr := batchAttr{fd: uint32(r.fd), out: unsafe.Pointer(&next[0])}
	var keys, values []byte
	room := min(batchBytes/(keySize+valueSize), int(r.Info.MaxEntries))
	room = max(room, 1)
	for {
		if len(keys) < room*keySize {
			keys = make([]byte, room*keySize)
			values = make([]byte, room*valueSize)
		}
		attr.keys = unsafe.Pointer(&keys[0])
		attr.values = unsafe.Pointer(&values[0])
		attr.count = uint32(room)
		_, err := bpf(unix.BPF_MAP_LOOKUP_BATCH, &attr)
		switch {
		case errors.Is(err, unix.ENOSPC) && room <= int(r.Info.MaxEntries): // a bucket is larger than the batch
			room *= 2
			continue
		case attr.in == nil && (errors.Is(err, unix.EINVAL) || errors.Is(err, errNotSupported)):
			return false, nil
		case err != nil && !errors.Is(err, unix.ENOENT):
			return true, err
		}
		for i := range int(attr.count) {
			if err := visit(keys[i*keySize:][:keySize], values[i*valueSize:][:valueSize]); err != nil {
				return true, err
			}
		}
		if err != nil {
			return true, nil
		}
		copy(cursor, next)
		attr.in = unsafe.Pointer(&cursor[0])
	}
}

type elementAttr struct {
	fd, _      uint32
	key, value unsafe.Pointer
}

func (r *EntryReader) readByKey(valueSize int, visit func(key, value []byte) error) error {
	key := make([]byte, r.Info.KeySize)
	value := make([]byte, valueSize)
	step := elementAttr{fd: uint32(r.fd), value: unsafe.Pointer(&key[0])}
	lookup := elementAttr{fd: uint32(r.fd), key: unsafe.Pointer(&key[0]), value: unsafe.Pointer(&value[0])}
	// Cgroup storage has no limit, and gives 0.
	for steps := uint64(0); steps <= 2*uint64(r.Info.MaxEntries) || r.Info.MaxEntries == 0; steps++ {
		if _, err := bpf(unix.BPF_MAP_GET_NEXT_KEY, &step); errors.Is(err, unix.ENOENT) {
			return nil
		} else if err != nil {
			return unreadable(err)
		}
		step.key = lookup.key
		if _, err := bpf(unix.BPF_MAP_LOOKUP_ELEM, &lookup); errors.Is(err, unix.ENOENT) {
			continue // an empty slot, or an entry that has just gone
		} else if err != nil {
			return unreadable(err)
		}
		if err := visit(key, value); err != nil {
			return err
		}
	}
	return ErrRestarted
}

func unreadable(err error) error {
	// A map of sockets with 4-byte values has no room for the cookie that a lookup gives.
	if errors.Is(err, errNotSupported) || errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.ENOSPC) {
		return ErrUnreadable
	}
	return err
}

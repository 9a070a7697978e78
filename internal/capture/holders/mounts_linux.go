package holders

import (
	"fmt"
	"os"
	"path"
	"unsafe"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/mounts"
	"hotbee/internal/format/annex"
)

func (s *scan) walk(fileSystem string, visit func(mounts.Folder)) {
	for _, mount := range mounts.Of(fileSystem, "") {
		for folder := range mount.Folders() {
			if s.ctx.Err() != nil {
				return
			}
			visit(folder)
		}
	}
}

func (s *scan) scanCgroups() {
	hooks := s.wanted(cgroupHooks)
	if hooks == nil {
		return
	}
	s.walk("cgroup2", func(cgroup mounts.Folder) {
		if fd, err := unix.Open(cgroup.Path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0); err == nil {
			s.query(hooks, fd, cgroup.Inode, cgroup.Inside)
			unix.Close(fd)
		}
	})
}

func (s *scan) scanPins() {
	s.walk("bpf", func(folder mounts.Folder) {
		entries, _ := os.ReadDir(folder.Path)
		for _, entry := range entries {
			if entry.Type().IsRegular() {
				s.scanPin(path.Join(folder.Path, entry.Name()))
			}
		}
	})
}

func (s *scan) scanPin(name string) {
	fd, err := openPin(name)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	link, _ := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", fd))
	s.ownThrough(link, fmt.Sprintf("/proc/self/fdinfo/%d", fd), annex.Owner{Pin: name})
}

// openPin is BPF_OBJ_GET, which opens an object of any kind.
func openPin(name string) (int, error) {
	text, err := unix.BytePtrFromString(name)
	if err != nil {
		return -1, err
	}
	attr := struct {
		path      unsafe.Pointer
		fd, flags uint32
	}{path: unsafe.Pointer(text)}
	fd, _, errno := unix.Syscall(unix.SYS_BPF, unix.BPF_OBJ_GET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr))
	if errno != 0 {
		return -1, errno
	}
	return int(fd), nil
}

package holders

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"hotbee/internal/format/annex"
)

// mount is a folder of a file system, root, that is mounted at point.
type mount struct{ device, root, point string }

var octalEscape = regexp.MustCompile(`\\[0-3][0-7]{2}`)

// parseMounts picks the mounts of one type of file system from /proc/PID/mountinfo, each folder once.
func parseMounts(mountinfo, fileSystem string) (mounts []mount) {
	unescape := func(text string) string {
		return octalEscape.ReplaceAllStringFunc(text, func(escape string) string {
			code, _ := strconv.ParseUint(escape[1:], 8, 8)
			return string([]byte{byte(code)})
		})
	}
	seen := map[[2]string]bool{}
	for line := range strings.Lines(mountinfo) {
		before, after, _ := strings.Cut(line, " - ")
		fields := strings.Fields(before)
		if len(fields) < 5 || !strings.HasPrefix(after, fileSystem+" ") || seen[[2]string(fields[2:4])] {
			continue
		}
		seen[[2]string(fields[2:4])] = true
		mounts = append(mounts, mount{fields[2], unescape(fields[3]), unescape(fields[4])})
	}
	return mounts
}

// walk visits all that is in the mounts of one type, with its path from the top of its file system.
func (s *scan) walk(fileSystem string, visit func(name, inside string, entry fs.DirEntry)) {
	mountinfo, _ := os.ReadFile("/proc/self/mountinfo")
	for _, m := range parseMounts(string(mountinfo), fileSystem) {
		_ = filepath.WalkDir(m.point, func(name string, entry fs.DirEntry, err error) error {
			if err != nil {
				return s.ctx.Err()
			}
			if entry.IsDir() && !m.holds(name) {
				return fs.SkipDir
			}
			visit(name, path.Join(m.root, strings.TrimPrefix(name, m.point)), entry)
			return s.ctx.Err()
		})
	}
}

// holds is false for a folder that another mount covers.
func (m mount) holds(dir string) bool {
	var stat unix.Stat_t
	return unix.Stat(dir, &stat) == nil && fmt.Sprintf("%d:%d", unix.Major(stat.Dev), unix.Minor(stat.Dev)) == m.device
}

func (s *scan) scanCgroups() {
	hooks := s.wanted(cgroupHooks)
	if hooks == nil {
		return
	}
	s.walk("cgroup2", func(name, inside string, entry fs.DirEntry) {
		if !entry.IsDir() {
			return
		}
		fd, err := unix.Open(name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return
		}
		defer unix.Close(fd)
		var stat unix.Stat_t
		if unix.Fstat(fd, &stat) == nil {
			s.query(hooks, fd, stat.Ino, inside) // a cgroup's inode number is its ID
		}
	})
}

func (s *scan) scanPins() {
	s.walk("bpf", func(name, _ string, entry fs.DirEntry) {
		if !entry.Type().IsRegular() {
			return
		}
		fd, err := openPin(name)
		if err != nil {
			return
		}
		defer unix.Close(fd)
		link, _ := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", fd))
		s.ownThrough(link, fmt.Sprintf("/proc/self/fdinfo/%d", fd), annex.Owner{Pin: name})
	})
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

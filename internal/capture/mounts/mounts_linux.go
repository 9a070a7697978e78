// Package mounts walks the kernel's own file systems, wherever they are mounted.
package mounts

import (
	"iter"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Mount is a folder of a file system, Root, that is mounted at Point.
type Mount struct {
	Root, Point string
	device      string
}

// Of lists this process's mounts of one type of file system, each folder once.
// An option, such as a cgroup controller's name, narrows them.
func Of(fileSystem, option string) []Mount {
	mountinfo, _ := os.ReadFile("/proc/self/mountinfo")
	return parse(string(mountinfo), fileSystem, option)
}

var octalEscape = regexp.MustCompile(`\\[0-3][0-7]{2}`)

func unescape(text string) string {
	return octalEscape.ReplaceAllStringFunc(text, func(escape string) string {
		code, _ := strconv.ParseUint(escape[1:], 8, 8)
		return string([]byte{byte(code)})
	})
}

func parse(mountinfo, fileSystem, option string) (mounts []Mount) {
	seen := map[[2]string]bool{}
	for line := range strings.Lines(mountinfo) {
		before, after, _ := strings.Cut(line, " - ")
		fields, source := strings.Fields(before), strings.Fields(after)
		if len(fields) < 5 || len(source) < 2 || source[0] != fileSystem || seen[[2]string(fields[2:4])] {
			continue
		}
		if option == "" || slices.Contains(strings.Split(source[len(source)-1], ","), option) {
			seen[[2]string(fields[2:4])] = true
			mounts = append(mounts, Mount{unescape(fields[3]), unescape(fields[4]), fields[2]})
		}
	}
	return mounts
}

// Folder is a folder in a mount.
type Folder struct {
	Path   string
	Inside string // from the top of its file system
	Inode  uint64 // which for a cgroup is its ID
}

// Folders yields the mount's folders, but none that another mount covers.
func (m Mount) Folders() iter.Seq[Folder] {
	return func(yield func(Folder) bool) { m.descend(m.Point, m.Root, yield) }
}

func (m Mount) descend(dir, inside string, yield func(Folder) bool) (more bool) {
	var stat unix.Stat_t
	if unix.Stat(dir, &stat) != nil {
		return true
	}
	device := strconv.Itoa(int(unix.Major(stat.Dev))) + ":" + strconv.Itoa(int(unix.Minor(stat.Dev)))
	if device != m.device {
		return true // another file system is mounted here
	}
	if !yield(Folder{dir, inside, stat.Ino}) {
		return false
	}
	if stat.Nlink == 2 { // it has no folders, and a cgroup's many files need not be listed
		return true
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() && !m.descend(path.Join(dir, entry.Name()), path.Join(inside, entry.Name()), yield) {
			return false
		}
	}
	return true
}

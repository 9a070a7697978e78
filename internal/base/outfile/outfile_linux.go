// Package outfile makes files that have no name until they are given one,
// so that neither a failure nor a kill before then leaves a trace.
package outfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"hotbee/internal/base/sudo"
)

// ErrIsFolder is the reason why a file cannot take a folder's name.
var ErrIsFolder error = unix.EISDIR

// File belongs to the user behind sudo, and only that user can read it.
type File struct {
	*os.File
	temporary string // its name meanwhile, on a file system that has no unnamed files
}

// IsStream reports whether a path must be written in place, front to back: a device, a FIFO or /dev/stdout.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	if err != nil || info.IsDir() {
		return false
	}
	return !info.Mode().IsRegular() ||
		strings.HasPrefix(path, "/dev/std") || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/")
}

// Create makes an unnamed file in the folder of path.
func Create(path string) (*File, error) {
	folder := filepath.Dir(path)
	temporary := ""
	file, err := os.OpenFile(folder, os.O_RDWR|unix.O_TMPFILE, 0o600)
	if err != nil {
		file, err = os.CreateTemp(folder, ".hotbee-*")
		if err != nil {
			return nil, CannotWrite(path, err)
		}
		temporary = file.Name()
	}
	sudo.HandOver(file)
	return &File{File: file, temporary: temporary}, nil
}

// Link gives the file a name that nothing else has.
func (f *File) Link(path string) error {
	var err error
	if f.temporary == "" {
		descriptor := fmt.Sprintf("/proc/self/fd/%d", f.Fd())
		err = unix.Linkat(unix.AT_FDCWD, descriptor, unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
	} else {
		err = os.Rename(f.temporary, path)
	}
	if err != nil {
		return CannotWrite(path, err)
	}
	f.temporary = ""
	return nil
}

// Close discards a file that was never linked.
func (f *File) Close() error {
	if f.temporary != "" {
		_ = os.Remove(f.temporary)
	}
	return f.File.Close()
}

// MakeFolder makes a private folder. Call handOver once it is filled: until then, nobody else can swap what is in it.
func MakeFolder(path string) (handOver func(), err error) {
	if err := os.Mkdir(path, 0o700); err != nil {
		return nil, CannotWrite(path, err)
	}
	folder, openErr := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if openErr != nil {
		return func() {}, nil // it is no longer the folder that was made, so it is not ours to give
	}
	return func() {
		sudo.HandOver(folder)
		folder.Close()
	}, nil
}

// CannotWrite words a failure under the name that the user knows, without that of the unnamed file.
func CannotWrite(name string, err error) error {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		err = errno
	}
	return fmt.Errorf("cannot write %s: %w", name, err)
}

// IsFull reports whether a write failed for want of room: on the disk, in a quota or under 'ulimit -f'.
func IsFull(err error) bool {
	return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) || errors.Is(err, unix.EFBIG)
}

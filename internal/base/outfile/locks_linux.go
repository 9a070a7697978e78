package outfile

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// Writers that share a name keep out of each other's way by advisory locks. A file system without those goes without.

// MarkBusy makes IsBusy true of the file until it is closed.
func (f *File) MarkBusy() { _ = unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) }

// IsBusy reports whether the file at path is still being written.
func IsBusy(path string) bool {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	return isTaken(file, unix.LOCK_SH)
}

// LockNames keeps other writers from renaming files in the folder of path.
// It gives up after a second, since any program may hold a folder's lock for good.
func LockNames(path string) (unlock func()) {
	folder, err := os.OpenFile(filepath.Dir(path), os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return func() {}
	}
	for tries := 0; tries < 200 && isTaken(folder, unix.LOCK_EX); tries++ {
		time.Sleep(5 * time.Millisecond)
	}
	return func() {
		// A child that is between its fork and its exec would keep the lock beyond the close.
		_ = unix.Flock(int(folder.Fd()), unix.LOCK_UN)
		folder.Close()
	}
}

// isTaken takes a lock, unless someone else has it.
func isTaken(file *os.File, kind int) bool {
	return errors.Is(unix.Flock(int(file.Fd()), kind|unix.LOCK_NB), unix.EWOULDBLOCK)
}

package outfile

import (
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"hotbee/internal/base/sudo"
)

func createUnnamed(folder string, mode fs.FileMode) (*os.File, error) {
	// Without /proc, the file could not be given a name later.
	if _, err := os.Stat("/proc/self/fd"); err != nil {
		return nil, err
	}
	return os.OpenFile(folder, os.O_RDWR|unix.O_TMPFILE, mode)
}

func linkUnnamed(file *os.File, path string) error {
	descriptor := fmt.Sprintf("/proc/self/fd/%d", file.Fd())
	return unix.Linkat(unix.AT_FDCWD, descriptor, unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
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

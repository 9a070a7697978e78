package regularfile

import (
	"io/fs"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// tryOpen opens a file with the reader's rights, so that the kernel judges its folders, links and access lists.
// The calls that change those rights act on this thread alone.
func (r reader) tryOpen(root, path string, wanted fs.FileInfo) (could, tried bool) {
	start := unix.AT_FDCWD
	if root != "" {
		folder, err := unix.Open(root, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return false, true
		}
		defer func() { _ = unix.Close(folder) }()
		start, path = folder, "./"+path
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	ownGroups, err := unix.Getgroups()
	if err != nil || os.Geteuid() != 0 || unix.Setgroups(r.groups) != nil {
		return false, false
	}
	// Going back takes no right that coming here did not.
	defer func() {
		_ = unix.Setfsuid(os.Geteuid())
		_ = unix.Setfsgid(os.Getegid())
		_ = unix.Setgroups(ownGroups)
	}()
	_ = unix.Setfsgid(r.groups[0])
	_ = unix.Setfsuid(r.uid)
	// setfsuid reports no failure, but a second call tells what the first did.
	if now, _ := unix.SetfsuidRetUid(r.uid); now != r.uid {
		return false, false
	}
	descriptor, err := unix.Openat(start, path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false, true
	}
	file := os.NewFile(uintptr(descriptor), path)
	defer file.Close()
	info, err := file.Stat()
	return err == nil && os.SameFile(info, wanted), true
}

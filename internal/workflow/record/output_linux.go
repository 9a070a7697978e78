package record

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// outputFile is a recording that has no name until it is published,
// so that neither a failed start nor a kill before then leaves a trace.
type outputFile struct {
	*os.File
	path      string
	temporary string // its name meanwhile, on a file system that has no unnamed files
}

// isStream reports whether a path must be written in place, front to back: a device, a FIFO or /dev/stdout.
func isStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() &&
		(!info.Mode().IsRegular() || strings.HasPrefix(path, "/dev/std") || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/"))
}

// createUnnamed makes a file of mode 0600 beside path.
func createUnnamed(path string) (*outputFile, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, cannotWrite(path, unix.EISDIR)
	}
	out, dir := &outputFile{path: path}, filepath.Dir(path)
	var err error
	if out.File, err = os.OpenFile(dir, os.O_RDWR|unix.O_TMPFILE, 0o600); err != nil {
		if out.File, err = os.CreateTemp(dir, ".hotbee-*"); err != nil {
			return nil, cannotWrite(path, err)
		}
		out.temporary = out.Name()
	}
	uid, uidErr := strconv.Atoi(os.Getenv("SUDO_UID"))
	if gid, gidErr := strconv.Atoi(os.Getenv("SUDO_GID")); uidErr == nil && gidErr == nil && os.Geteuid() == 0 {
		_ = out.Chown(uid, gid) // some file systems have no owners
	}
	return out, nil
}

// publish gives the file its name. A recording that had it becomes .old.
func (o *outputFile) publish() error {
	if err := os.Rename(o.path, o.path+".old"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot keep the earlier recording as %s.old: %w", o.path, errors.Unwrap(err))
	}
	var err error
	if o.temporary == "" {
		err = unix.Linkat(unix.AT_FDCWD, fmt.Sprintf("/proc/self/fd/%d", o.Fd()), unix.AT_FDCWD, o.path, unix.AT_SYMLINK_FOLLOW)
	} else if err = os.Rename(o.temporary, o.path); err == nil {
		o.temporary = ""
	}
	if err != nil {
		return cannotWrite(o.path, err)
	}
	return nil
}

// stamp adds the time to a finished window's name, as perf does: to a hundredth of a second.
func (o *outputFile) stamp() error {
	for at := time.Now(); ; at = at.Add(10 * time.Millisecond) {
		name := o.path + "." + strings.Replace(at.Format("20060102150405.00"), ".", "", 1)
		if _, err := os.Lstat(name); err == nil {
			continue
		}
		if err := os.Rename(o.path, name); err != nil {
			return cannotWrite(name, err)
		}
		o.path = name
		return nil
	}
}

func (o *outputFile) close() error {
	if o.temporary != "" {
		_ = os.Remove(o.temporary)
	}
	return o.Close()
}

func cannotWrite(name string, err error) error {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		err = errno
	}
	return fmt.Errorf("cannot write %s: %w", name, err)
}

package record

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"hotbee/internal/base/sudo"
)

// outputFile is a recording that has no name until it is published,
// so that neither a failed start nor a kill before then leaves a trace.
type outputFile struct {
	*os.File
	path       string
	temporary  string                 // its name meanwhile, on a file system that has no unnamed files
	companions map[string]*outputFile // the files of kcore_dir, if the recording is a folder
}

// isStream reports whether a path must be written in place, front to back: a device, a FIFO or /dev/stdout.
func isStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() &&
		(!info.Mode().IsRegular() || strings.HasPrefix(path, "/dev/std") || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/"))
}

// createUnnamed makes a file of mode 0600 beside path.
func createUnnamed(path string) (*outputFile, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() && !isRecordingFolder(path) {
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
	sudo.HandOver(out.File)
	return out, nil
}

// folderEntries are all that a recording's folder can have, innermost first.
var folderEntries = []string{kcoreFolder + "/kcore", kcoreFolder + "/kallsyms", kcoreFolder + "/modules", kcoreFolder, "data"}

func isRecordingFolder(path string) bool {
	_, err := os.Stat(filepath.Join(path, kcoreFolder))
	return err == nil
}

// emptyRecordingFolder leaves alone a folder that has anything else in it.
func emptyRecordingFolder(path string) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return
	}
	defer root.Close()
	outer, _ := fs.Glob(root.FS(), "*")
	inner, _ := fs.Glob(root.FS(), "*/*")
	if isRecordingFolder(path) && !slices.ContainsFunc(append(outer, inner...), func(name string) bool { return !slices.Contains(folderEntries, name) }) {
		for _, name := range folderEntries {
			_ = root.Remove(name)
		}
	}
}

// keepOld renames what is at path to .old, in place of an older recording.
func keepOld(path string) error {
	old := path + ".old"
	current, err := os.Lstat(path)
	if err != nil {
		return nil
	}
	// A file and a folder cannot replace each other.
	if info, err := os.Lstat(old); err == nil && (info.IsDir() || current.IsDir()) {
		if info.IsDir() {
			emptyRecordingFolder(old)
		}
		_ = os.Remove(old) // the rename reports what stays
	}
	if err := os.Rename(path, old); err != nil {
		return fmt.Errorf("cannot keep the earlier recording as %s: %w", old, errors.Unwrap(err))
	}
	return nil
}

// publish gives the file its name, or with companions that of data in a folder. A recording that had the name becomes .old.
func (o *outputFile) publish() error {
	if err := keepOld(o.path); err != nil {
		return err
	} else if len(o.companions) == 0 {
		return o.link(o.path)
	}
	// The folders change owner last, so that nobody can swap them meanwhile.
	for _, path := range []string{o.path, filepath.Join(o.path, kcoreFolder)} {
		if err := os.Mkdir(path, 0o700); err != nil {
			return cannotWrite(path, err)
		}
		if folder, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0); err == nil {
			defer folder.Close()
			defer sudo.HandOver(folder)
		}
	}
	for name, file := range o.companions {
		if err := file.link(filepath.Join(o.path, kcoreFolder, name)); err != nil {
			return err
		}
	}
	return o.link(filepath.Join(o.path, "data"))
}

func (o *outputFile) link(path string) (err error) {
	if o.temporary == "" {
		err = unix.Linkat(unix.AT_FDCWD, fmt.Sprintf("/proc/self/fd/%d", o.Fd()), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
	} else if err = os.Rename(o.temporary, path); err == nil {
		o.temporary = ""
	}
	if err != nil {
		return cannotWrite(path, err)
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

//go:build unix

package fileowner

import (
	"io/fs"
	"os"
	"syscall"
)

// IsOwn reports whether the effective user owns a file.
func IsOwn(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}

// IsClosedToOthers reports whether a file's mode gives nobody but its owner any right.
func IsClosedToOthers(info fs.FileInfo) bool { return info.Mode().Perm()&0o077 == 0 }

// IDs returns a file's owner and group.
func IDs(info fs.FileInfo) (uid, gid int, ok bool) {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return 0, 0, false
	}
	return int(stat.Uid), int(stat.Gid), true
}

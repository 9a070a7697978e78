//go:build unix

package clang

import (
	"io/fs"
	"os"
	"syscall"
)

func isOwn(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}

func isClosedToOthers(info fs.FileInfo) bool { return info.Mode().Perm()&0o077 == 0 }

// Package sudo knows the person behind sudo, and gives files to them.
package sudo

import (
	"os"
	"strconv"
)

// User returns the IDs of the user who ran sudo, if one did.
func User() (uid, gid int, ok bool) {
	uid, uidErr := strconv.Atoi(os.Getenv("SUDO_UID"))
	gid, gidErr := strconv.Atoi(os.Getenv("SUDO_GID"))
	return uid, gid, uidErr == nil && gidErr == nil && os.Geteuid() == 0
}

// HandOver makes a new file belong to the user who ran sudo, if one did.
func HandOver(file *os.File) {
	if uid, gid, ok := User(); ok {
		_ = file.Chown(uid, gid) // some file systems have no owners
	}
}

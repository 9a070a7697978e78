// Package sudo gives files to the person behind sudo.
package sudo

import (
	"os"
	"strconv"
)

// HandOver makes a new file belong to the user who ran sudo, if one did.
func HandOver(file *os.File) {
	uid, uidErr := strconv.Atoi(os.Getenv("SUDO_UID"))
	if gid, gidErr := strconv.Atoi(os.Getenv("SUDO_GID")); uidErr == nil && gidErr == nil && os.Geteuid() == 0 {
		_ = file.Chown(uid, gid) // some file systems have no owners
	}
}

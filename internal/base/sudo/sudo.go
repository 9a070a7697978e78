// Package sudo knows the person behind sudo, and gives files to them.
package sudo

import (
	"os"
	"os/user"
	"strconv"
)

// User returns the IDs of the user who ran sudo, if one did.
func User() (uid, gid int, ok bool) {
	uid, uidErr := strconv.Atoi(os.Getenv("SUDO_UID"))
	gid, gidErr := strconv.Atoi(os.Getenv("SUDO_GID"))
	return uid, gid, uidErr == nil && gidErr == nil && os.Geteuid() == 0
}

// Home is the home folder of the user who ran sudo, or "".
func Home() string {
	uid, _, ok := User()
	if !ok {
		return ""
	}
	account, err := user.LookupId(strconv.Itoa(uid))
	if err != nil {
		return ""
	}
	return account.HomeDir
}

// HandOver makes a new file belong to the user who ran sudo, if one did.
func HandOver(file *os.File) {
	if uid, gid, ok := User(); ok {
		_ = file.Chown(uid, gid) // some file systems have no owners
	}
}

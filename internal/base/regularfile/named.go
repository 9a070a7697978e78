package regularfile

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"

	"hotbee/internal/base/fileowner"
	"hotbee/internal/base/sudo"
)

const nobody = 65534

// reader is a user whose rights limit what is read.
type reader struct {
	uid    int
	groups []int // the primary one first
}

// OpenNamedBy opens a path that came from another file, the namer, as a source file's comes from a binary.
// It refuses what the namer's owner, or the user behind sudo, could not read. A namer in memory is nil.
// The path is under root, if that is given, and they need no right to reach root itself.
func OpenNamedBy(namer fs.FileInfo, root, path string) (*os.File, error) {
	file, _, err := Open(filepath.Join(root, path))
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, err
	}
	for _, uid := range concerned(namer) {
		if !couldRead(uid, root, path, info) {
			file.Close()
			return nil, fmt.Errorf("%s is closed to user %d: %w", path, uid, fs.ErrPermission)
		}
	}
	return file, nil
}

func concerned(namer fs.FileInfo) (uids []int) {
	if namer != nil {
		if owner, _, ok := fileowner.IDs(namer); ok {
			uids = append(uids, owner)
		}
	}
	if sudoer, _, ok := sudo.User(); ok {
		uids = append(uids, sudoer)
	}
	return uids
}

func couldRead(uid int, root, path string, info fs.FileInfo) bool {
	owner, group, hasOwner := fileowner.IDs(info)
	if !hasOwner || uid == 0 || uid == owner || uid == os.Geteuid() {
		return true
	}
	r := reader{uid, groupsOf(uid)}
	if could, tried := r.tryOpen(root, path, info); tried {
		return could
	}
	// Without the right to act as another user, the file's mode is all there is to go by.
	if slices.Contains(r.groups, group) {
		return info.Mode()&0o040 != 0
	}
	return info.Mode()&0o004 != 0
}

func groupsOf(uid int) []int {
	groups := []int{nobody}
	if account, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		if primary, err := strconv.Atoi(account.Gid); err == nil {
			groups[0] = primary
		}
		others, _ := account.GroupIds() // fewer groups only allow less
		for _, text := range others {
			if gid, err := strconv.Atoi(text); err == nil {
				groups = append(groups, gid)
			}
		}
	}
	if sudoer, gid, ok := sudo.User(); ok && sudoer == uid {
		groups[0] = gid
	}
	return groups
}

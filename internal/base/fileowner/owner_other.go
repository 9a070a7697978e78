//go:build !unix

package fileowner

import "io/fs"

// Windows keeps a user's cache folder private by access lists, which a file's mode does not show.

// IsOwn is always true here.
func IsOwn(fs.FileInfo) bool { return true }

// IsClosedToOthers is always true here.
func IsClosedToOthers(fs.FileInfo) bool { return true }

// IDs finds no owner here.
func IDs(fs.FileInfo) (uid, gid int, ok bool) { return 0, 0, false }

//go:build !unix

package clang

import "io/fs"

// Windows keeps a user's cache folder private by access lists, which a file's mode does not show.

func isOwn(fs.FileInfo) bool { return true }

func isClosedToOthers(fs.FileInfo) bool { return true }

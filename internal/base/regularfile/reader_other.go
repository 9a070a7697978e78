//go:build !linux

package regularfile

import "io/fs"

// tryOpen cannot act as another user here.
func (reader) tryOpen(string, string, fs.FileInfo) (could, tried bool) { return false, false }

package hwtrace

import (
	"path/filepath"

	"hotbee/internal/format/elffile"
	"hotbee/internal/format/perfdata"
)

// SavedCode returns at most size bytes of the kernel's text that --kcore saved with a recording, or nil.
func SavedCode(file *perfdata.File, addr, size uint64) []byte {
	if file.Folder == "" {
		return nil
	}
	kcore, err := elffile.Open(filepath.Join(file.Folder, kcoreFolder, "kcore"))
	if err != nil {
		return nil
	}
	defer kcore.Close()
	return readLoaded(kcore, addr, size)
}

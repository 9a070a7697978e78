package annotate

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"hotbee/internal/base/regularfile"
	"hotbee/internal/profile"
	"hotbee/internal/symbols/binaries"
)

// Disk is the Files of this machine.
type Disk struct {
	// Open is the Binary method of the profile's recording.
	Open func(*profile.Object) (*binaries.Binary, error)
	// SymFS, if set, is a folder that stands for the root of the recorded machine. It is searched first.
	SymFS string
}

// Binary implements Files.
func (d Disk) Binary(object *profile.Object) (Binary, error) {
	binary, err := d.Open(object)
	if err != nil {
		return nil, err
	}
	return binary, nil
}

const maxSourceSize = 64 << 20

// Source implements Files.
func (d Disk) Source(binary Binary, path string) (lines []string, stale bool, err error) {
	file, _, err := regularfile.Open(filepath.Join(d.SymFS, path))
	if err != nil && d.SymFS != "" {
		file, _, err = regularfile.Open(path)
	}
	if err != nil {
		return nil, false, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxSourceSize))
	if err != nil {
		return nil, false, err
	}
	source, sourceErr := file.Stat()
	built, builtErr := os.Stat(binary.Path())
	stale = sourceErr == nil && builtErr == nil && source.ModTime().After(built.ModTime())
	return strings.Split(string(text), "\n"), stale, nil
}

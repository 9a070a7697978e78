package annotate

import (
	"io"
	"os"
	"strings"

	"hotbee/internal/base/regularfile"
	"hotbee/internal/profile"
	"hotbee/internal/symbols/binaries"
)

// Disk is the Files of this machine.
type Disk struct {
	// Open is the Binary method of the profile's recording.
	Open func(*profile.Object) (*binaries.Binary, error)
	// OpenKernel is its KernelCode method, or nil.
	OpenKernel func(*profile.Function) (*binaries.KernelCode, error)
	// SymFS, if set, is a folder that stands for the root of the recorded machine. It is searched first.
	SymFS string
	// Prefix, if set, is a folder that is searched for sources before all else, by their paths less
	// the first PrefixStrip folders.
	Prefix      string
	PrefixStrip int
}

// Binary implements Files.
func (d Disk) Binary(object *profile.Object) (Binary, error) {
	binary, err := d.Open(object)
	if err != nil {
		return nil, err
	}
	return binary, nil
}

// Kernel implements Files.
func (d Disk) Kernel(f *profile.Function) (*binaries.KernelCode, error) {
	if d.OpenKernel == nil {
		return nil, binaries.ErrNoKernelCode
	}
	return d.OpenKernel(f)
}

const maxSourceSize = 64 << 20

// Source implements Files. The binary chose the path, so its owner must be able to read the file.
func (d Disk) Source(binary Binary, path string) (lines []string, stale bool, err error) {
	built, err := os.Stat(binary.Path())
	if err != nil {
		return nil, false, err
	}
	file, err := d.openSource(built, path)
	if err != nil {
		return nil, false, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxSourceSize))
	if err != nil {
		return nil, false, err
	}
	source, sourceErr := file.Stat()
	stale = sourceErr == nil && source.ModTime().After(built.ModTime())
	return strings.Split(string(text), "\n"), stale, nil
}

func (d Disk) openSource(built os.FileInfo, path string) (*os.File, error) {
	if d.Prefix != "" {
		parts := strings.Split(strings.TrimPrefix(path, "/"), "/")
		rest := "/" + strings.Join(parts[min(d.PrefixStrip, len(parts)-1):], "/")
		if file, err := regularfile.OpenNamedBy(built, d.Prefix, rest); err == nil {
			return file, nil
		}
	}
	file, err := regularfile.OpenNamedBy(built, d.SymFS, path)
	if err != nil && d.SymFS != "" {
		return regularfile.OpenNamedBy(built, "", path)
	}
	return file, err
}

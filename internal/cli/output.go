package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"hotbee/internal/base/sudo"
	"hotbee/internal/format/perfdata"
)

// writeOutput writes a result to standard output for "-", or else to a file that appears only once it is whole.
// Like a recording, it is private, and belongs to the user who ran sudo.
func (a *app) writeOutput(path string, write func(io.Writer) error) error {
	if path == "-" {
		return write(a.stdout)
	}
	err := replaceFile(path, write)
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot write %s: %w", path, pathError.Err)
	}
	return err
}

func replaceFile(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		// A device or a pipe is written to, never replaced.
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(file), file.Close())
	}
	if recording, err := perfdata.Open(path); err == nil {
		return errors.Join(fmt.Errorf("%s is a recording, and would be lost; name another file", path), recording.Close())
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".hotbee-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	sudo.HandOver(file)
	if err := errors.Join(write(file), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

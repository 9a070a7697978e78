// Package regularfile opens paths that someone else chose, such as those in a recording.
package regularfile

import (
	"errors"
	"os"
	"syscall"
)

// ErrNotRegular is the refusal of anything but a regular file.
var ErrNotRegular = errors.New("not a regular file")

// Open opens a file for reading and returns its size. It refuses FIFOs, devices and
// directories before it opens them, since opening can block or have effects.
func Open(path string) (*os.File, int64, error) {
	refusal := &os.PathError{Op: "open", Path: path, Err: ErrNotRegular}
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return nil, 0, refusal
	}
	// The flags and the second look cover a file that was swapped in between.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, 0, err
	}
	info, err = file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, 0, errors.Join(refusal, file.Close())
	}
	return file, info.Size(), nil
}

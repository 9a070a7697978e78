// Package outfile is the one way to write a file that the user named. It writes through links and devices.
// A regular file has no name until it is whole, so that neither a failure nor a kill before then leaves a trace.
package outfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"hotbee/internal/base/signals"
)

// The modes of a new file, before the umask.
const (
	Private fs.FileMode = 0o600
	Shared  fs.FileMode = 0o666
)

// ErrIsFolder is the reason why a file cannot take a folder's name.
var ErrIsFolder error = syscall.EISDIR

var errInterrupted = errors.New("interrupted")

// Output is a result on its way to a path.
type Output struct {
	*os.File
	path    string // as the user gave it
	target  string // where its links lead
	pending *File  // nil for a stream, and once published
}

// Open prepares to write to path. What is there stays as it is until Publish.
func Open(path string, mode fs.FileMode) (*Output, error) {
	if IsStream(path) {
		stream, err := OpenStream(path)
		if err != nil {
			return nil, err
		}
		return &Output{File: stream, path: path}, nil
	}
	target, err := Resolve(path)
	if err != nil {
		return nil, err
	}
	if earlier, err := os.Stat(target); err == nil {
		if earlier.IsDir() {
			return nil, CannotWrite(path, ErrIsFolder)
		}
		mode &= earlier.Mode().Perm() | Private // what was closed to others stays so
	}
	file, err := Create(target, mode)
	if err != nil {
		return nil, err
	}
	return &Output{File: file.File, path: path, target: target, pending: file}, nil
}

// Publish puts the file in the place of any earlier one. Writing may go on, and a second call does nothing.
func (o *Output) Publish() error {
	if o.pending == nil {
		return nil
	}
	if err := o.pending.replace(o.target); err != nil {
		return CannotWrite(o.path, err)
	}
	o.pending = nil
	return nil
}

// Close discards a file that was never published.
func (o *Output) Close() error {
	if o.pending != nil {
		return o.pending.Close()
	}
	return o.File.Close()
}

// Write makes the file at path from what write writes, unless that fails.
func Write(path string, mode fs.FileMode, write func(io.Writer) error) error {
	output, err := Open(path, mode)
	if err != nil {
		return err
	}
	var to io.Writer = output.File
	if output.pending != nil && output.pending.temporary != "" {
		// Dying of a signal would leave the temporary name behind.
		ctx, stop := signals.Context(context.Background())
		defer stop()
		to = interruptible{ctx, to}
	}
	err = write(to)
	if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Op == "write" {
		err = CannotWrite(path, failure.Err)
	}
	if err == nil {
		err = output.Publish()
	}
	return errors.Join(err, output.Close())
}

type interruptible struct {
	ctx context.Context
	to  io.Writer
}

func (w interruptible) Write(data []byte) (int, error) {
	if w.ctx.Err() != nil {
		return 0, errInterrupted
	}
	return w.to.Write(data)
}

// CannotWrite words a failure under the name that the user knows, without that of the unnamed file.
func CannotWrite(name string, err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	return fmt.Errorf("cannot write %s: %w", name, err)
}

// IsFull reports whether a write failed for want of room: on the disk, in a quota or under 'ulimit -f'.
func IsFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
}

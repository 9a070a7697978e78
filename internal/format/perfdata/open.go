package perfdata

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
)

// Open opens a recording: a file, a named pipe, or the folder that perf record --threads writes.
func Open(path string) (*File, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return openFolder(path)
	case !info.Mode().IsRegular() && info.Mode()&fs.ModeNamedPipe == 0:
		return nil, errors.New("it is a device or a socket, not a recording")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if info.Mode().IsRegular() {
		return newFile(part{source: file, size: info.Size(), close: file.Close})
	}
	defer file.Close()
	return OpenStream(file)
}

// OpenBytes opens a recording that is in memory.
func OpenBytes(data []byte) (*File, error) {
	return newFile(part{source: bytes.NewReader(data), size: int64(len(data))})
}

// OpenStream reads a stream to its end, into a temporary file, because a recording is read more than once.
func OpenStream(stream io.Reader) (*File, error) {
	start := make([]byte, pipeHeaderSize)
	n, err := io.ReadFull(stream, start)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, err
	}
	if _, err := byteOrderOf(start[:n]); err != nil {
		return nil, err
	}
	spool, err := os.CreateTemp("", "hotbee-stream-")
	if err != nil {
		return nil, fmt.Errorf("cannot keep the stream (set TMPDIR to a folder with room): %w", err)
	}
	discard := spool.Close
	if os.Remove(spool.Name()) != nil {
		// Windows cannot remove a file that is open.
		discard = func() error { return errors.Join(spool.Close(), os.Remove(spool.Name())) }
	}
	size, err := io.Copy(spool, io.MultiReader(bytes.NewReader(start[:n]), stream))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot keep the stream (set TMPDIR to a folder with room): %w", err), discard())
	}
	return newFile(part{source: spool, size: size, close: discard})
}

func openFolder(folder string) (*File, error) {
	head, err := openPart(folder, "data")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("it is a folder, and has no file named data as perf's folders do")
	} else if err != nil {
		return nil, err
	}
	f, err := newFile(head)
	if err != nil {
		return nil, err
	}
	f.Folder = folder
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		number := filepath.Ext(entry.Name())
		if _, notNumber := strconv.Atoi(number[min(1, len(number)):]); notNumber != nil || entry.Name() != "data"+number {
			continue
		}
		var p part
		p, err = openPart(folder, entry.Name())
		if err != nil {
			break
		}
		f.parts = append(f.parts, p)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func openPart(folder, name string) (part, error) {
	path := filepath.Join(folder, name)
	info, err := os.Stat(path)
	if err != nil {
		return part{}, err
	}
	if !info.Mode().IsRegular() {
		return part{}, fmt.Errorf("%s is not a regular file", name)
	}
	file, err := os.Open(path)
	if err != nil {
		return part{}, err
	}
	return part{name: name, source: file, size: info.Size(), end: info.Size(), close: file.Close}, nil
}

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

	"hotbee/internal/base/regularfile"
)

// Open opens a recording: a file, a named pipe, or the folder that perf record --threads writes.
// A file or a pipe may be packed with gzip, zstd or xz.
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
	if info.Mode().IsRegular() && !isPacked(file) {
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
// It unpacks one that is packed.
func OpenStream(stream io.Reader) (*File, error) {
	source, err := newUnpacker(stream)
	if err != nil {
		return nil, err
	}
	defer source.close()
	start, err := source.readStart()
	if err != nil {
		return nil, err
	}
	return spool(io.MultiReader(bytes.NewReader(start), source), source)
}

// spool opens a temporary copy of a stream, which comes from a source.
func spool(stream io.Reader, source *unpacker) (*File, error) {
	kept, err := os.CreateTemp("", "hotbee-stream-")
	if err != nil {
		return nil, cannotKeep(err)
	}
	discard := kept.Close
	if os.Remove(kept.Name()) != nil {
		// Windows cannot remove a file that is open.
		discard = func() error { return errors.Join(kept.Close(), os.Remove(kept.Name())) }
	}
	size, err := io.Copy(kept, stream)
	if err != nil {
		if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Path == kept.Name() {
			err = cannotKeep(err)
		}
		return nil, errors.Join(err, discard())
	}
	f, err := newFile(part{source: kept, size: size, close: discard})
	if err != nil {
		return nil, err
	}
	f.noteUnpacking(source)
	return f, nil
}

// noteUnpacking takes a source that has ended.
func (f *File) noteUnpacking(source *unpacker) {
	f.packedSize = source.taken
	if source.cutShort {
		f.addDamage(fmt.Errorf("its %s data is truncated; everything before that was read", source.packer))
	}
}

func cannotKeep(err error) error {
	return fmt.Errorf("cannot keep the stream (set TMPDIR to a folder with room): %w", err)
}

// IsRecording reports whether path is a regular file that starts as a recording does, be it packed or damaged.
func IsRecording(path string) bool {
	file, _, err := regularfile.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	source, err := newUnpacker(file)
	if err != nil {
		return false
	}
	defer source.close()
	_, err = source.readStart()
	return err == nil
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

package perfdata

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// maxUnpacking is the ratio of a file in which the largest samples take four bytes each, less than their times do.
const maxUnpacking = (MaxRecordSize + 1) / 4

const longestPackerMagic = 6

// packerOf names the program that makes files with such a start, or returns "".
func packerOf(start []byte) string {
	switch {
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		return "gzip"
	case bytes.HasPrefix(start, []byte("\x28\xb5\x2f\xfd")), bytes.HasPrefix(start, []byte("\x50\x2a\x4d\x18")):
		return "zstd" // the second is a skippable frame, which pzstd starts with
	case bytes.HasPrefix(start, []byte("\xfd7zXZ\x00")):
		return "xz"
	}
	return ""
}

func isPacked(file io.ReaderAt) bool {
	start := make([]byte, longestPackerMagic)
	n, _ := file.ReadAt(start, 0) // reading the header reports a failure
	return packerOf(start[:n]) != ""
}

// unpacker reads a whole recording that may have gone through gzip, zstd or xz.
type unpacker struct {
	packer          string
	plain           io.Reader
	close           func()
	taken, produced int64
	cutShort        bool
	failure         error
}

func newUnpacker(stream io.Reader) (*unpacker, error) {
	u := &unpacker{close: func() {}}
	input := bufio.NewReader(readerFunc(func(p []byte) (int, error) {
		n, err := stream.Read(p)
		u.taken += int64(n)
		return n, err
	}))
	start, err := input.Peek(longestPackerMagic)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	u.packer = packerOf(start)
	switch u.packer {
	case "":
		u.plain = input
		return u, nil
	case "gzip":
		u.plain, err = gzip.NewReader(input)
	case "xz":
		u.plain, err = xz.NewReader(input)
	case "zstd":
		var decoder *zstd.Decoder
		decoder, err = zstd.NewReader(input, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		u.plain, u.close = decoder, decoder.Close
	}
	if err != nil {
		return nil, u.cannotUnpack(err)
	}
	return u, nil
}

func (u *unpacker) cannotUnpack(err error) error {
	return fmt.Errorf("its %s data cannot be unpacked: %w", u.packer, err)
}

// Read ends early, without an error, where the packed data is cut short. Other damage may have spoilt any byte.
func (u *unpacker) Read(p []byte) (int, error) {
	if u.cutShort {
		return 0, io.EOF
	}
	n, err := u.plain.Read(p)
	u.produced += int64(n)
	switch {
	case u.produced > maxUnpacking*u.taken+inflationHeadroom:
		const message = "its %s data expands to more than %d times its size, as no real recording does"
		u.failure = fmt.Errorf(message, u.packer, maxUnpacking)
	case err == nil || errors.Is(err, io.EOF):
		return n, err
	case u.packer == "":
		u.failure = err
	case errors.Is(err, io.ErrUnexpectedEOF) && u.produced > 0:
		u.cutShort = true
		return n, io.EOF
	default:
		u.failure = u.cannotUnpack(err)
	}
	return n, u.failure
}

// readStart reads the first bytes, and refuses those that start no recording.
func (u *unpacker) readStart() ([]byte, error) {
	start := make([]byte, pipeHeaderSize)
	n, _ := io.ReadFull(u, start) // all but an early end is in failure
	if u.failure != nil {
		return nil, u.failure
	}
	_, err := byteOrderOf(start[:n])
	if err != nil && u.packer != "" {
		err = fmt.Errorf("unpacked with %s, %w", u.packer, err)
	}
	return start[:n], err
}

package elffile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/bits"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"hotbee/internal/format/wire"
)

const maxUnpackedFile = 128 << 20

// ParseCompressed is Parse for a file that may be packed with xz, zstd or gzip, as kernel modules are.
func ParseCompressed(data []byte) (*File, error) {
	var stream io.Reader
	var err error
	switch {
	case bytes.HasPrefix(data, []byte("\xfd7zXZ")):
		err = checkXZ(data)
		if err == nil {
			stream, err = xz.ReaderConfig{SingleStream: true}.NewReader(bytes.NewReader(data))
		}
	case bytes.HasPrefix(data, []byte("\x28\xb5\x2f\xfd")):
		var decoder *zstd.Decoder
		decoder, err = newZstdReader(data)
		if err == nil {
			defer decoder.Close()
			stream = decoder
		}
	case bytes.HasPrefix(data, []byte("\x1f\x8b")):
		stream, err = gzip.NewReader(bytes.NewReader(data))
	default:
		return Parse(data)
	}
	if err != nil {
		return nil, err
	}
	limit := min(expansionLimit(len(data)), maxUnpackedFile)
	plain, err := io.ReadAll(io.LimitReader(stream, int64(limit)+1))
	if err != nil {
		return nil, err
	}
	if uint64(len(plain)) > limit {
		return nil, fmt.Errorf("it expands beyond the limit of %d bytes", limit)
	}
	return Parse(plain)
}

func newZstdReader(data []byte) (*zstd.Decoder, error) {
	options := []zstd.DOption{zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxUnpackedFile)}
	return zstd.NewReader(bytes.NewReader(data), options...)
}

// checkXZ walks an xz stream's blocks, because the decoder allocates whatever dictionary each one asks for,
// up to 4 GB. Section 3 of the .xz file format gives the layout.
func checkXZ(packed []byte) error {
	const (
		streamHeaderSize  = 12
		maxDictionaryCode = 28 // 64 MB, as xz -9 uses
		maxBlocks         = 256
	)
	errDamaged := errors.New("the xz stream is damaged")
	if len(packed) < streamHeaderSize {
		return errDamaged
	}
	var checkSize uint64
	if kind := packed[7] & 0xf; kind != 0 {
		checkSize = 4 << ((kind - 1) / 3)
	}
	r := wire.NewReader(packed[streamHeaderSize:], true)
	for range maxBlocks {
		headerWords := uint64(r.U8())
		if headerWords == 0 { // the index, or the end of the data
			return r.Err()
		}
		header := r.Sub(4*headerWords + 3)
		flags := header.U8()
		for range bits.OnesCount8(flags >> 6) { // the compressed and the plain size
			header.Uvarint()
		}
		const lzma2 = 0x21
		if flags&3 != 0 || header.Uvarint() != lzma2 || header.Uvarint() != 1 {
			return errors.New("the xz stream uses a filter other than LZMA2")
		}
		if header.U8() > maxDictionaryCode {
			return errors.New("the xz stream asks for a dictionary of over 64 MB")
		}
		skipLZMA2(&r)
		r.Bytes(uint64(-(len(packed)-r.Len())&3) + checkSize)
	}
	return errDamaged
}

func skipLZMA2(r *wire.Reader) {
	for control := r.U8(); control != 0; control = r.U8() {
		if control >= 0x80 { // a compressed chunk gives its plain size first
			r.U16()
		}
		size := uint64(r.U16()) + 1
		if control >= 0xc0 { // and perhaps new properties
			size++
		}
		r.Bytes(size)
	}
}

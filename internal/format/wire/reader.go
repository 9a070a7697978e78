// Package wire reads numbers and strings from untrusted bytes.
package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"
)

// ErrShort is the failure of a read that needs more bytes than remain.
var ErrShort = errors.New("a field runs past the end of its data")

// Reader is a cursor whose first failure sticks: later reads give zero, and Err
// must be checked before any value is used. Returned slices alias the input.
type Reader struct {
	rest      []byte
	bigEndian bool
	short     bool
}

// NewReader reads data in little-endian order, or in big-endian order.
func NewReader(data []byte, bigEndian bool) Reader {
	return Reader{rest: data, bigEndian: bigEndian}
}

// Err returns ErrShort if any read failed.
func (r *Reader) Err() error {
	if r.short {
		return ErrShort
	}
	return nil
}

// Len is the number of bytes that remain.
func (r *Reader) Len() int { return len(r.rest) }

func (r *Reader) fail() { r.rest, r.short = nil, true }

// Bytes takes the next n bytes.
func (r *Reader) Bytes(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.fail()
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

// Sub takes the next n bytes as a reader of their own.
func (r *Reader) Sub(n uint64) Reader {
	return Reader{rest: r.Bytes(n), bigEndian: r.bigEndian, short: r.short}
}

// Rest takes all that remains.
func (r *Reader) Rest() []byte { return r.Bytes(uint64(len(r.rest))) }

// Count checks that n items of at least size bytes can follow, so that n is safe to allocate for.
func (r *Reader) Count(n uint64, size int) int {
	if n > uint64(len(r.rest)/size) {
		r.fail()
		return 0
	}
	return int(n)
}

// U8 takes a byte.
func (r *Reader) U8() uint8 {
	if b := r.Bytes(1); len(b) == 1 {
		return b[0]
	}
	return 0
}

// U16 takes a 16-bit number.
func (r *Reader) U16() uint16 {
	b := r.Bytes(2)
	if len(b) < 2 {
		return 0
	}
	if r.bigEndian {
		return binary.BigEndian.Uint16(b)
	}
	return binary.LittleEndian.Uint16(b)
}

// U32 takes a 32-bit number.
func (r *Reader) U32() uint32 {
	if len(r.rest) < 4 {
		r.fail()
		return 0
	}
	n := binary.LittleEndian.Uint32(r.rest)
	r.rest = r.rest[4:]
	if r.bigEndian {
		return bits.ReverseBytes32(n)
	}
	return n
}

// U64 takes a 64-bit number.
func (r *Reader) U64() uint64 {
	if len(r.rest) < 8 {
		r.fail()
		return 0
	}
	n := binary.LittleEndian.Uint64(r.rest)
	r.rest = r.rest[8:]
	if r.bigEndian {
		return bits.ReverseBytes64(n)
	}
	return n
}

// U64s appends n 64-bit numbers to dst.
func (r *Reader) U64s(dst []uint64, n uint64) []uint64 {
	b := r.Bytes(8 * uint64(r.Count(n, 8)))
	start := len(dst)
	dst = slices.Grow(dst, len(b)/8)[:start+len(b)/8]
	added := dst[start:]
	for i := range added {
		added[i] = binary.LittleEndian.Uint64(b[8*i : 8*i+8])
	}
	if r.bigEndian {
		for i := start; i < len(dst); i++ {
			dst[i] = bits.ReverseBytes64(dst[i])
		}
	}
	return dst
}

// Uvarint takes an unsigned LEB128 number.
func (r *Reader) Uvarint() uint64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// CString takes a string and the NUL that ends it.
func (r *Reader) CString() string {
	end := bytes.IndexByte(r.rest, 0)
	if end < 0 {
		r.fail()
		return ""
	}
	return string(r.Bytes(uint64(end) + 1)[:end])
}

// Text returns what stands before the first NUL of a fixed-size field, or all of it.
func Text(field []byte) string {
	text, _, _ := bytes.Cut(field, []byte{0})
	return string(text)
}

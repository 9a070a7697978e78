package record

import (
	"slices"

	"github.com/klauspost/compress/s2"
)

// packed is records that are compressed while they wait: for the disk, or for the next window.
type packed []byte

func pack(records []byte) packed { return slices.Clone(s2.Encode(nil, records)) }

// appendTo cannot fail, since the bytes never left this process.
func (p packed) appendTo(dst []byte) []byte {
	if len(p) == 0 {
		return dst
	}
	size, _ := s2.DecodedLen(p)
	dst = slices.Grow(dst, size)
	records, _ := s2.Decode(dst[len(dst):len(dst)+size], p)
	return dst[:len(dst)+len(records)]
}

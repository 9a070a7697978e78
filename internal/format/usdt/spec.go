package usdt

import (
	"encoding/binary"
	"fmt"
)

// SpecsMapName is the array from which <bpf/usdt.bpf.h> learns where a site's arguments are. The site's cookie
// is its index.
const SpecsMapName = "__bpf_usdt_specs"

// The layout of that map's value: the arguments, a cookie of the user's, and the number of arguments.
const (
	SpecSize     = countAt + 8
	maxArguments = 12
	argumentSize = 16
	countAt      = maxArguments*argumentSize + 8
)

// Spec encodes where a site's arguments are.
func (s *Site) Spec() ([]byte, error) {
	if len(s.Operands) > maxArguments {
		return nil, fmt.Errorf("it has over %d arguments", maxArguments)
	}
	spec := make([]byte, SpecSize)
	for i, o := range s.Operands {
		if o.Location == Elsewhere || o.Scale != 0 {
			const text = "its argument %d is at %q, which is no constant, register or offset from one"
			return nil, fmt.Errorf(text, i+1, s.Spelling(i))
		}
		encoded := spec[i*argumentSize:]
		binary.LittleEndian.PutUint64(encoded, uint64(o.Value))
		binary.LittleEndian.PutUint32(encoded[8:], uint32(o.Location-InConstant))
		binary.LittleEndian.PutUint16(encoded[12:], uint16(o.Register))
		if o.IsSigned {
			encoded[14] = 1
		}
		encoded[15] = uint8(64 - 8*o.Size)
	}
	binary.LittleEndian.PutUint16(spec[countAt:], uint16(len(s.Operands)))
	return spec, nil
}

package wire

import (
	"errors"
	"slices"
	"testing"
)

func TestBothByteOrders(t *testing.T) {
	data := []byte{1, 2, 1, 2, 3, 4, 1, 0, 0, 0, 0, 0, 0, 2, 'h', 'i', 0, 0x81, 1}
	for bigEndian, want := range map[bool][]uint64{
		false: {0x201, 0x4030201, 2<<56 | 1},
		true:  {0x102, 0x1020304, 1<<56 | 2},
	} {
		r := NewReader(data, bigEndian)
		got := r.U64s([]uint64{uint64(r.U16()), uint64(r.U32())}, 1)
		text := r.CString()
		n := r.Uvarint()
		if !slices.Equal(got, want) || text != "hi" || n != 129 || r.Err() != nil {
			t.Errorf("big-endian %v: got %#x, %q, %d, %v", bigEndian, got, text, n, r.Err())
		}
	}
}

func TestAFailureSticks(t *testing.T) {
	for name, overrun := range map[string]func(*Reader){
		"U64":     func(r *Reader) { r.U64() },
		"Bytes":   func(r *Reader) { r.Bytes(1<<64 - 1) },
		"U64s":    func(r *Reader) { r.U64s(nil, 1<<61) },
		"Count":   func(r *Reader) { r.Count(2, 4) },
		"CString": func(r *Reader) { r.CString() },
		"Uvarint": func(r *Reader) { r.Uvarint() },
	} {
		r := NewReader([]byte{0x81, 0x82, 0x83, 0x84}, false)
		overrun(&r)
		if r.U8() != 0 || !errors.Is(r.Err(), ErrShort) {
			t.Errorf("%s past the end went unnoticed", name)
		}
	}
}

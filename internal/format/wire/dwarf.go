package wire

// SLEB128 takes a signed LEB128 number, as DWARF writes it.
func (r *Reader) SLEB128() int64 {
	var n int64
	for shift := 0; shift < 70; shift += 7 {
		b := r.U8()
		n |= int64(b&0x7f) << shift
		if b&0x80 == 0 {
			if b&0x40 != 0 {
				n |= -1 << (shift + 7)
			}
			return n
		}
	}
	r.fail()
	return 0
}

// Uint takes a number of up to 8 bytes.
func (r *Reader) Uint(size int) uint64 {
	switch {
	case size == 8:
		return r.U64()
	case size == 4:
		return uint64(r.U32())
	case size > 8:
		r.fail()
		return 0
	}
	var n uint64
	for i, b := range r.Bytes(uint64(size)) {
		if r.bigEndian {
			n = n<<8 | uint64(b)
		} else {
			n |= uint64(b) << (8 * i)
		}
	}
	return n
}

// InitialLength takes the length that opens a DWARF unit. Its form tells whether offsets there have 4 or 8 bytes.
func (r *Reader) InitialLength() (length uint64, offsetSize int) {
	if short := r.U32(); short != 0xffffffff {
		return uint64(short), 4
	}
	return r.U64(), 8
}

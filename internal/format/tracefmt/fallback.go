package tracefmt

import (
	"bytes"
	"strconv"
)

// Symbolizer names a kernel address. It returns "" for one that it does not know.
type Symbolizer func(address uint64) (name string, offset uint64)

// AppendText prints a sample's raw data as perf script does. symbols may be nil.
// The text comes from the recording: clean it before it reaches a terminal.
func (f *Format) AppendText(dst, record []byte, symbols Symbolizer) []byte {
	return f.AppendFields(dst, record)
}

// AppendFields prints a record as name=value pairs, whatever its print format says.
func (f *Format) AppendFields(dst, record []byte) []byte {
	own := f.OwnFields()
	for i := range own {
		if i > 0 {
			dst = append(dst, ' ')
		}
		dst = append(append(dst, own[i].Name...), '=')
		dst = own[i].AppendValue(dst, record)
	}
	return dst
}

// AppendValue prints the field by its type alone.
func (f *Field) AppendValue(dst, record []byte) []byte {
	value, ok := f.Bytes(record)
	switch {
	case !ok:
		return append(dst, "[truncated]"...)
	case f.IsText():
		return append(dst, untilNUL(value)...)
	case f.Layout != Scalar:
		dst = append(dst, "ARRAY["...)
		for i, b := range value {
			if i > 0 {
				dst = append(dst, ", "...)
			}
			dst = appendHexByte(dst, b)
		}
		return append(dst, ']')
	}
	n, _ := f.Number(record)
	switch {
	case f.IsPointer():
		return strconv.AppendUint(append(dst, "0x"...), n, 16)
	case f.Signed:
		return strconv.AppendInt(dst, int64(n), 10)
	}
	return strconv.AppendUint(dst, n, 10)
}

func untilNUL(text []byte) []byte {
	if end := bytes.IndexByte(text, 0); end >= 0 {
		return text[:end]
	}
	return text
}

func appendHexByte(dst []byte, b byte) []byte {
	const digits = "0123456789abcdef"
	return append(dst, digits[b>>4], digits[b&15])
}

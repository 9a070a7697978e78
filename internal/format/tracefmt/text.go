package tracefmt

import (
	"bytes"
	"strconv"
	"unicode"
	"unicode/utf8"
)

// Symbolizer names a kernel address. It returns "" for one that it does not know.
type Symbolizer func(address uint64) (name string, offset uint64)

// AppendText prints a sample's raw data as perf script does, without allocating. symbols may be nil.
// Where the print format needs what only the kernel knows, it prints as AppendFields does.
// The text comes from the recording: clean it before it reaches a terminal.
func (f *Format) AppendText(dst, record []byte, symbols Symbolizer) []byte {
	if f.PrintError() != nil || !f.holdsAllFields(record) {
		return f.AppendFields(dst, record)
	}
	start := len(dst)
	for _, part := range f.pieces {
		dst = part.append(dst, record, symbols)
	}
	if len(dst) > start && dst[len(dst)-1] == '\n' {
		dst = dst[:len(dst)-1]
	}
	return dst
}

// PrintError says why the print format cannot be followed, or returns nil if it can.
func (f *Format) PrintError() error {
	f.compileOnce.Do(func() { f.pieces, f.printErr = compilePrint(f) })
	return f.printErr
}

func (f *Format) holdsAllFields(record []byte) bool {
	for i := range f.Fields {
		if _, ok := f.Fields[i].Bytes(record); !ok {
			return false
		}
	}
	return true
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
	case f.IsText() && isPrintable(untilNUL(value)):
		return append(dst, untilNUL(value)...)
	case f.Layout != Scalar:
		return append(appendHex(append(dst, "ARRAY["...), value, ", "), ']')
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

func isPrintable(text []byte) bool {
	isUnprintable := func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }
	return utf8.Valid(text) && !bytes.ContainsFunc(text, isUnprintable)
}

func appendHex(dst, data []byte, separator string) []byte {
	const digits = "0123456789abcdef"
	for i, b := range data {
		if i > 0 {
			dst = append(dst, separator...)
		}
		dst = append(dst, digits[b>>4], digits[b&15])
	}
	return dst
}

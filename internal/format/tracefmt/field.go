package tracefmt

import (
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/format/wire"
)

// Layout says where a field's value lies.
type Layout uint8

// The layouts of a field.
const (
	Scalar   Layout = iota // a number of 1, 2, 4 or 8 bytes
	Array                  // Size bytes in place; with Size 0, the rest of the record
	Dynamic                // __data_loc: 16 bits of length above 16 bits of offset in the record
	Relative               // __rel_loc: the same, with the offset counted from the field's end
)

// Field is one member of a tracepoint's record.
type Field struct {
	Name        string
	Type        string // in C; of an element, for arrays
	Offset      int
	Size        int
	Signed      bool
	Layout      Layout
	ElementSize int // for arrays
	bigEndian   bool
}

// declare takes the name, type and layout from a C declaration.
func (f *Field) declare(declaration string, longSize int) {
	count := 0
	if open := strings.IndexByte(declaration, '['); open >= 0 && strings.HasSuffix(declaration, "]") {
		count, _ = strconv.Atoi(declaration[open+1 : len(declaration)-1])
		declaration, f.Layout = strings.TrimSpace(declaration[:open]), Array
	}
	start := strings.LastIndexAny(declaration, " *]") + 1
	f.Name = declaration[start:]
	f.Type = strings.TrimSuffix(strings.TrimSpace(declaration[:start]), "[]")
	if element, ok := strings.CutPrefix(f.Type, "__data_loc"); ok {
		f.Type, f.Layout = strings.TrimSpace(element), Dynamic
	} else if element, ok := strings.CutPrefix(f.Type, "__rel_loc"); ok {
		f.Type, f.Layout = strings.TrimSpace(element), Relative
	} else if !isWordSize(f.Size) {
		f.Layout = Array
	}
	if f.Layout == Scalar {
		return
	}
	f.ElementSize = 1
	if f.Layout == Array && count > 0 && isWordSize(f.Size/count) {
		f.ElementSize = f.Size / count
	} else if known, ok := integerType(f.Type, longSize); ok {
		f.ElementSize = known.size
	}
}

func isWordSize(size int) bool { return size == 1 || size == 2 || size == 4 || size == 8 }

// IsText reports whether the field is an array of char, in place or dynamic.
func (f *Field) IsText() bool {
	return f.Layout != Scalar && strings.TrimPrefix(f.Type, "const ") == "char"
}

// IsPointer reports whether the field holds an address.
func (f *Field) IsPointer() bool { return f.Layout == Scalar && strings.HasSuffix(f.Type, "*") }

// Bytes returns the field's value within a record, following a dynamic field's offset.
// It reports false if the record is too short for it.
func (f *Field) Bytes(record []byte) ([]byte, bool) {
	start, size := f.Offset, f.Size
	switch {
	case f.Layout == Dynamic || f.Layout == Relative:
		if start+size > len(record) {
			return nil, false
		}
		location := f.number(record[start : start+size])
		start, size = int(location&0xffff), int(location>>16&0xffff)
		if f.Layout == Relative {
			start += f.Offset + f.Size
		}
	case size == 0:
		size = max(len(record)-start, 0)
	}
	if start+size > len(record) {
		return nil, false
	}
	return record[start : start+size], true
}

// Number returns a scalar field's value, with its sign extended if it has one.
// It reports false for other fields, and if the record is too short.
func (f *Field) Number(record []byte) (uint64, bool) {
	if f.Layout != Scalar || f.Offset+f.Size > len(record) {
		return 0, false
	}
	return cType{f.Size, f.Signed}.convert(f.number(record[f.Offset : f.Offset+f.Size])), true
}

func (f *Field) number(value []byte) uint64 { return number(value, f.bigEndian) }

func number(value []byte, bigEndian bool) uint64 {
	r := wire.NewReader(value, bigEndian)
	switch len(value) {
	case 1:
		return uint64(r.U8())
	case 2:
		return uint64(r.U16())
	case 4:
		return uint64(r.U32())
	}
	return r.U64()
}

// cType is an integer type of C.
type cType struct {
	size   int
	signed bool
}

// convert cuts a number to the type and extends it to 64 bits again.
func (t cType) convert(n uint64) uint64 {
	shift := uint(64-8*t.size) & 63
	if t.signed {
		return uint64(int64(n<<shift) >> shift)
	}
	return n << shift >> shift
}

// typedefs are the kernel's integer types. Size 0 stands for that of a long.
var typedefs = map[string]cType{
	"u8": {1, false}, "u16": {2, false}, "u32": {4, false}, "u64": {8, false},
	"s8": {1, true}, "s16": {2, true}, "s32": {4, true}, "s64": {8, true},
	"uint8_t": {1, false}, "uint16_t": {2, false}, "uint32_t": {4, false}, "uint64_t": {8, false},
	"int8_t": {1, true}, "int16_t": {2, true}, "int32_t": {4, true}, "int64_t": {8, true},
	"be16": {2, false}, "be32": {4, false}, "be64": {8, false}, "le16": {2, false}, "le32": {4, false}, "le64": {8, false},
	"bool": {1, false}, "pid_t": {4, true}, "gfp_t": {4, false}, "dev_t": {4, false}, "uint": {4, false},
	"kernel_rwf_t": {4, true}, "loff_t": {8, true}, "sector_t": {8, false},
	"size_t": {0, false}, "ssize_t": {0, true}, "ulong": {0, false},
}

// integerType understands a type's name, such as "unsigned long", "__u32" or "void *".
func integerType(name string, longSize int) (cType, bool) {
	if strings.HasSuffix(name, "*") {
		return cType{size: longSize}, true
	}
	isQualifier := func(word string) bool { return word == "const" || word == "volatile" }
	words := slices.DeleteFunc(strings.Fields(name), isQualifier)
	t := cType{4, true}
	for i, word := range words {
		switch word {
		case "unsigned":
			t.signed = false
		case "signed", "int":
		case "char":
			t.size = 1
		case "short":
			t.size = 2
		case "long":
			t.size = longSize
			if slices.Contains(words[:i], "long") {
				t.size = 8
			}
		default:
			known, ok := typedefs[strings.TrimPrefix(word, "__")]
			if known.size == 0 {
				known.size = longSize
			}
			return known, ok && len(words) == 1
		}
	}
	return t, len(words) > 0
}

// IntegerType gives the size and sign of a C or kernel type such as "unsigned int" or "s16" on a 64-bit machine.
func IntegerType(name string) (size int, signed, ok bool) {
	t, ok := integerType(name, HostLongSize)
	return t.size, t.signed, ok
}

// UserSource returns the argument of a system call that a dynamic field copies from user memory
// (recent kernels add "__filename_val" for "filename"), or nil for any other field.
func (f *Format) UserSource(field *Field) *Field {
	if f.System != "syscalls" || field.Layout != Dynamic {
		return nil
	}
	return f.Field(strings.TrimSuffix(strings.TrimPrefix(field.Name, "__"), "_val"))
}

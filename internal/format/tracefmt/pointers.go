package tracefmt

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// pointer compiles %p and its extensions, as Documentation/core-api/printk-formats.rst lists them.
func (t *template) pointer(d *directive) Printer {
	end := 0
	for end < len(t.rest) && isWordByte(t.rest[end]) && t.rest[end] != '_' {
		end++
	}
	kind := t.rest[:end]
	t.rest = t.rest[end:]
	x := t.argument()
	switch kind {
	case "", "K", "x":
		number := t.needNumber(x).number
		return d.padded(func(dst, r []byte, _ Symbolizer) []byte {
			if address := number(r); address != 0 {
				return strconv.AppendUint(append(dst, "0x"...), address, 16)
			}
			return append(dst, "(nil)"...)
		})
	case "s", "f", "S", "F", "B":
		return d.padded(symbolPrinter(t.needNumber(x).number, kind != "s" && kind != "f"))
	}
	appendData := t.pointee(kind)
	if x.bytes == nil || appendData == nil {
		t.fail(fmt.Errorf("it prints kernel memory with %%p%s", kind))
		return nil
	}
	if kind[0] == 'h' && d.width != nil {
		// Here the width counts bytes.
		return func(dst, r []byte, _ Symbolizer) []byte {
			data := x.bytes(r)
			return appendData(dst, data[:min(uint64(len(data)), d.width(r))])
		}
	}
	whole := func(dst, r []byte, _ Symbolizer) []byte { return appendData(dst, x.bytes(r)) }
	if kind[0] == 'b' {
		return whole // the width counts bits, and those beyond it are clear
	}
	return d.padded(whole)
}

func symbolPrinter(number func(record []byte) uint64, withOffset bool) Printer {
	return func(dst, r []byte, symbols Symbolizer) []byte {
		address := number(r)
		if symbols != nil {
			if name, offset := symbols(address); name != "" {
				dst = append(dst, name...)
				if withOffset {
					dst = strconv.AppendUint(append(dst, "+0x"...), offset, 16)
				}
				return dst
			}
		}
		return strconv.AppendUint(append(dst, "0x"...), address, 16)
	}
}

// pointee returns the Printer for what a pointer points to, or nil for a kind that it does not know.
func (t *template) pointee(kind string) func(dst, data []byte) []byte {
	from := t.format.origin
	switch kind {
	case "I4":
		return sized(4, func(dst, data []byte) []byte { return netip.AddrFrom4([4]byte(data)).AppendTo(dst) })
	case "I6c":
		return sized(16, func(dst, data []byte) []byte { return netip.AddrFrom16([16]byte(data)).AppendTo(dst) })
	case "I6":
		return sized(16, func(dst, data []byte) []byte { return appendGroups(dst, data, ':', 2, 2, 2, 2, 2, 2, 2, 2) })
	case "i6":
		return sized(16, func(dst, data []byte) []byte { return appendHex(dst, data, "") })
	case "IS", "ISc", "ISp", "ISpc", "IScp":
		withPort := strings.Contains(kind, "p")
		return func(dst, data []byte) []byte { return appendSocketAddress(dst, data, withPort, from.bigEndian) }
	case "M":
		return sized(6, func(dst, data []byte) []byte { return appendHex(dst, data, ":") })
	case "m":
		return sized(6, func(dst, data []byte) []byte { return appendHex(dst, data, "") })
	case "U", "Ub", "UB", "Ul", "UL":
		return sized(16, func(dst, data []byte) []byte { return appendUUID(dst, [16]byte(data), kind) })
	case "h", "hC", "hD", "hN":
		separator := map[string]string{"h": " ", "hC": ":", "hD": "-"}[kind]
		return func(dst, data []byte) []byte { return appendHex(dst, data, separator) }
	case "b":
		return func(dst, data []byte) []byte { return appendBitWords(dst, bitmap{data, from}) }
	case "bl":
		return func(dst, data []byte) []byte { return appendBitList(dst, bitmap{data, from}) }
	}
	return nil
}

// sized gives a Printer exactly the bytes it needs, and prints fewer as hex.
func sized(size int, appendData func(dst, data []byte) []byte) func(dst, data []byte) []byte {
	return func(dst, data []byte) []byte {
		if len(data) < size {
			return appendHex(dst, data, "")
		}
		return appendData(dst, data[:size])
	}
}

func appendGroups(dst, data []byte, separator byte, sizes ...int) []byte {
	for _, size := range sizes {
		dst, data = append(appendHex(dst, data[:size], ""), separator), data[size:]
	}
	return dst[:len(dst)-1]
}

func appendUUID(dst []byte, id [16]byte, kind string) []byte {
	if strings.EqualFold(kind, "Ul") {
		// The first three groups are little-endian.
		slices.Reverse(id[0:4])
		slices.Reverse(id[4:6])
		slices.Reverse(id[6:8])
	}
	start := len(dst)
	dst = appendGroups(dst, id[:], '-', 4, 2, 2, 2, 6)
	if kind == "UB" || kind == "UL" {
		toUpper(dst[start:])
	}
	return dst
}

func appendSocketAddress(dst, data []byte, withPort, bigEndian bool) []byte {
	const inet, inet6 = 2, 10
	var address netip.Addr
	switch {
	case len(data) >= 8 && number(data[:2], bigEndian) == inet:
		address = netip.AddrFrom4([4]byte(data[4:]))
	case len(data) >= 24 && number(data[:2], bigEndian) == inet6:
		address = netip.AddrFrom16([16]byte(data[8:]))
	default:
		return append(dst, "(einval)"...)
	}
	if withPort {
		return netip.AddrPortFrom(address, binary.BigEndian.Uint16(data[2:])).AppendTo(dst)
	}
	return address.AppendTo(dst)
}

package script

import (
	"encoding/binary"
	"math/bits"
	"strconv"
)

func appendRight(out []byte, text string, width int) []byte {
	return append(appendPadding(out, width-len(text), ' '), text...)
}

func appendPadding(out []byte, count int, pad byte) []byte {
	for range count {
		out = append(out, pad)
	}
	return out
}

func appendNumber(out []byte, n int64, width int, pad byte) []byte {
	var buffer [20]byte
	digits := strconv.AppendInt(buffer[:0], n, 10)
	return append(appendPadding(out, width-len(digits), pad), digits...)
}

func appendDecimal(out []byte, n uint64, width int) []byte {
	var buffer [20]byte
	digits := strconv.AppendUint(buffer[:0], n, 10)
	return append(appendPadding(out, width-len(digits), ' '), digits...)
}

// appendAddress is %16x. Most of script's output is addresses, so it works on eight digits at a time.
func appendAddress(out []byte, n uint64) []byte {
	blanks := uint(bits.LeadingZeros64(n|1)) / 4 * 8
	// A leading '0' less 0x10 is a space.
	const tens, allOnes uint64 = 0x1010101010101010, 1<<64 - 1
	high := hexDigits(uint32(n>>32)) - tens&^(allOnes>>blanks)
	low := hexDigits(uint32(n)) - tens&^(allOnes>>(max(blanks, 64)-64))
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(out, high), low)
}

// appendHex is %x.
func appendHex(out []byte, n uint64) []byte {
	if n >= 1<<32 {
		return strconv.AppendUint(out, n, 16)
	}
	blanks := bits.LeadingZeros32(uint32(n)|1) / 4
	out = binary.BigEndian.AppendUint64(out, hexDigits(uint32(n))<<(8*blanks))
	return out[:len(out)-blanks]
}

// hexDigits spreads a number over eight ASCII digits, the first in the top byte.
func hexDigits(n uint32) uint64 {
	x := uint64(n)
	x = (x | x<<16) & 0x0000ffff0000ffff
	x = (x | x<<8) & 0x00ff00ff00ff00ff
	x = (x | x<<4) & 0x0f0f0f0f0f0f0f0f
	letters := (x + 0x0606060606060606) >> 4 & 0x0101010101010101
	return x + 0x3030303030303030 + letters*('a'-'9'-1)
}

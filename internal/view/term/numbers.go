package term

import (
	"fmt"
	"strconv"
)

// Integer is any whole-number type that counts something.
type Integer interface {
	~int | ~int32 | ~int64 | ~uint32 | ~uint64
}

// Count groups digits: 1,234,567.
func Count[N Integer](n N) string {
	digits := fmt.Sprint(n)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Plural counts a noun whose plural ends in s: "1 sample", "4,000 samples".
func Plural[N Integer](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Count(n) + " " + noun + "s"
}

// Percent prints a share in percent as perf does: 12.34%.
func Percent(percent float64) string {
	return strconv.FormatFloat(percent, 'f', 2, 64) + "%"
}

// Duration prints nanoseconds to three significant digits: 4.56 µs.
func Duration(ns float64) string {
	return scaled(ns, "ns", "µs", "ms", "s")
}

// Bytes prints a size to three significant digits: 1.23 MB.
func Bytes[N Integer](n N) string {
	if n < 1000 {
		return Count(n) + " B"
	}
	return scaled(float64(n), "B", "kB", "MB", "GB", "TB")
}

func scaled(value float64, units ...string) string {
	if value < 0 {
		return "-" + scaled(-value, units...)
	}
	for value >= 999.5 && len(units) > 1 {
		value = value / 1000
		units = units[1:]
	}
	decimals := 2
	if value >= 99.95 || value == 0 {
		decimals = 0
	} else if value >= 9.995 {
		decimals = 1
	}
	return strconv.FormatFloat(value, 'f', decimals, 64) + " " + units[0]
}

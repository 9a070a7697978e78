package binaries_test

import (
	"testing"

	"hotbee/internal/format/annex"
	"hotbee/internal/symbols/binaries"
)

func jitNameAt(names *binaries.JITNames, addr, at uint64) string {
	if found := names.At(addr, at); found.Index >= 0 {
		return names.Symbol(found.Index).Name
	}
	return ""
}

func TestJITCodeIsNamedByItsTime(t *testing.T) {
	const second = 1e9
	names := binaries.NewJITNames([]annex.Symbol{
		{Start: 0x1000, Size: 0x100, Name: "first", Since: 10 * second},
		{Start: 0x0f00, Size: 0x180, Name: "second", Since: 20 * second},
		{Start: 0x1000, Size: 0x100, Name: "third", Since: 30 * second},
	})
	for at, want := range map[uint64]string{
		second: "", 9.5 * second: "first", 19.5 * second: "first", 20 * second: "second", 99 * second: "third",
	} {
		if got := jitNameAt(names, 0x1010, at); got != want {
			t.Errorf("at %d: got %q, want %q", at, got, want)
		}
	}
	if got := names.During(0x1010, 15*second, 25*second); len(got) != 2 || got[1].Name != "second" {
		t.Errorf("got %v", got)
	}
}

package harvest

import (
	"slices"
	"testing"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/isa"
	"hotbee/internal/format/perfdata"
)

func TestOnlySampledFunctionsKeepTheirCodeAndOnlyOnce(t *testing.T) {
	// Each calls the function after it, and is then followed by filler and by what is no code.
	call := map[isa.Arch]string{
		isa.AMD64: "\xe8\xfb\x00\x00\x00\xc3", isa.ARM64: "\x40\x00\x00\x94\xc0\x03\x5f\xd6",
	}[isa.Host()]
	memory := slices.Concat([]byte(call), zeros, []byte("a secret"))
	lookup := func(addr uint64) (annex.Symbol, bool) {
		return annex.Symbol{Start: addr &^ 0xff, Size: 0x100, Name: string(rune('a' + addr>>8))}, true
	}
	h := New(perfdata.NewDecoder([]perfdata.Event{{}}), lookup, func() uint64 { return 0 })
	h.KeepCode(func(annex.Symbol) []byte { return memory })
	flush := func() (found string) {
		for _, symbols := range h.Flush(false) {
			for _, symbol := range symbols.Symbols {
				found += symbol.Name
			}
			for _, code := range symbols.Code {
				found += " " + code.Name + ":" + string(code.Bytes)
			}
		}
		return found
	}
	h.KeepKernel(0x500)
	h.observeKernel(0x10)
	h.observeKernel(0x20)
	if got := flush(); got != "fab a:"+call {
		t.Errorf("want three names and the code of a, got %q", got)
	}
	h.observeKernel(0x30)
	h.observeKernel(0x500)
	if got := flush(); got != "g f:"+call {
		t.Errorf("want the code of f, which had only its name, got %q", got)
	}
}

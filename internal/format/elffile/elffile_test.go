package elffile

import (
	"bytes"
	"compress/zlib"
	"debug/elf"
	"encoding/binary"
	"errors"
	"runtime"
	"strings"
	"testing"

	"github.com/ulikunitz/xz"
	"pgregory.net/rapid"
)

// withSection builds a 64-bit file of one section, whose header change may falsify.
func withSection(t *testing.T, name string, contents []byte, change func(*elf.Section64)) *File {
	names := "\x00" + name + "\x00"
	const headerSize, sectionSize = 64, 64
	namesAt := uint64(headerSize + 3*sectionSize)
	sections := []elf.Section64{{}, {Off: namesAt, Size: uint64(len(names))},
		{Name: 1, Type: uint32(elf.SHT_PROGBITS), Off: namesAt + uint64(len(names)), Size: uint64(len(contents))}}
	change(&sections[2])
	header := elf.Header64{
		Ident:     [16]byte{0x7f, 'E', 'L', 'F', 2, 1},
		Shoff:     headerSize,
		Shentsize: sectionSize,
		Shnum:     3,
		Shstrndx:  1,
	}
	data, _ := binary.Append(nil, binary.LittleEndian, header)
	data, _ = binary.Append(data, binary.LittleEndian, sections)
	f, err := Parse(append(append(data, names...), contents...))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// refuses wants an error that names the cause, at little cost in memory.
func refuses(t *testing.T, cause string, read func() error) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := read()
	runtime.ReadMemStats(&after)
	allocated := after.TotalAlloc - before.TotalAlloc
	if err == nil || !strings.Contains(err.Error(), cause) || allocated > 64<<20 {
		t.Errorf("got %v after allocating %d bytes, want an error with %q", err, allocated, cause)
	}
}

func TestFalseSizesAreRefused(t *testing.T) {
	for _, size := range []uint64{1 << 30, 1<<64 - 1} {
		f := withSection(t, ".text", []byte("code"), func(s *elf.Section64) { s.Size = size })
		refuses(t, "beyond the file's end", func() error { _, err := f.Data(f.Section(".text")); return err })
	}
	f := withSection(t, ".symtab", make([]byte, 48), func(s *elf.Section64) { s.Type, s.Link = uint32(elf.SHT_SYMTAB), 9 })
	refuses(t, "section 9 of 3", func() error { _, err := f.Symbols(); return err })
}

func TestCompressionBombsAreRefused(t *testing.T) {
	zeros := make([]byte, 8<<20)
	var deflated bytes.Buffer
	deflater := zlib.NewWriter(&deflated)
	if _, err := deflater.Write(zeros); errors.Join(err, deflater.Close()) != nil {
		t.Fatal(err)
	}
	for _, claimed := range []uint64{uint64(len(zeros)), 1 << 40} {
		contents, _ := binary.Append(nil, binary.LittleEndian, elf.Chdr64{Type: uint32(elf.COMPRESS_ZLIB), Size: claimed})
		markCompressed := func(s *elf.Section64) { s.Flags = uint64(elf.SHF_COMPRESSED) }
		f := withSection(t, ".debug_info", append(contents, deflated.Bytes()...), markCompressed)
		refuses(t, "over the limit", func() error { _, err := f.Data(f.Section(".debug_info")); return err })
	}

	var packed bytes.Buffer
	packer, err := xz.WriterConfig{DictCap: 1 << 16}.NewWriter(&packed)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := packer.Write(zeros[:5<<20]); errors.Join(err, packer.Close()) != nil {
		t.Fatal(err)
	}
	unpack := func() error {
		_, err := withSection(t, ".gnu_debugdata", packed.Bytes(), func(*elf.Section64) {}).MiniDebugInfo()
		return err
	}
	refuses(t, "beyond the limit", unpack)
	const dictionaryCodeAt, fourGigabytes = 16, 40
	packed.Bytes()[dictionaryCodeAt] = fourGigabytes
	refuses(t, "dictionary", unpack)
}

func TestNotELF(t *testing.T) {
	for _, text := range []string{"", "\x7fELF", "#!/bin/sh\necho a script of some length\n"} {
		if _, err := Parse([]byte(text)); !errors.Is(err, ErrNotELF) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestBuildIDFromNotes(t *testing.T) {
	note := func(name string, kind uint32, contents string) []byte {
		b, _ := binary.Append(nil, binary.NativeEndian, []uint32{uint32(len(name)), uint32(len(contents)), kind})
		for _, field := range []string{name, contents} {
			b = append(append(b, field...), make([]byte, -len(field)&3)...)
		}
		return b
	}
	notes := append(note("Linux\x00", 3, "other"), note("GNU\x00", 3, "12345678")...)
	if got := BuildIDFromNotes(notes); string(got) != "12345678" {
		t.Errorf("got %q", got)
	}
	if got := BuildIDFromNotes(notes[:len(notes)-1]); got != nil {
		t.Errorf("got %q from a note that is cut short", got)
	}
}

func TestDemangle(t *testing.T) {
	for mangled, want := range map[string]string{
		"main":                       "main",
		"_ZN4shop5priceEi":           "shop::price",
		"_ZN4shop5priceEi.cold":      "shop::price",
		"_ZN4shop5priceEi@plt":       "shop::price@plt",
		"_ZNSo5flushEv@@GLIBCXX_3.4": "std::ostream::flush",
		"_Z3maxIiET_S0_S0_":          "max<int>",
		"_ZN3std12__rust_begin28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.llvm.42": "std::__rust_begin::{{closure}}",
		"_Zbroken":                           "_Zbroken",
		"_RNvCs15kBYyAo9fc_7mycrate7example": "mycrate::example",
		"_ZN4core3ptr13drop_in_place17h0123456789abcdefE":                         "core::ptr::drop_in_place",
		"_ZN42_$LT$$RF$T$u20$as$u20$core..fmt..Debug$GT$3fmt17h5e0d8a3c9b7f6412E": "<&T as core::fmt::Debug>::fmt",
	} {
		if got := Demangle(mangled); got != want {
			t.Errorf("%s: got %s, want %s", mangled, got, want)
		}
	}
}

// Each level of this name doubles what it stands for.
func TestDemangleBomb(t *testing.T) {
	const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	name := "_Z1fI1a1bIS0_S0_E"
	for level := 2; level < len(digits); level++ {
		previous := "S" + digits[level:level+1] + "_"
		name += "S1_I" + previous + previous + "E"
	}
	name += "Evv"
	for _, got := range []string{Demangle(name), Signature(name)} {
		if len(got) > 1<<maxDemangledBits {
			t.Errorf("got %d bytes", len(got))
		}
	}
}

func TestLookupFindsTheInnermostSymbol(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		symbols := rapid.SliceOf(rapid.Custom(func(t *rapid.T) Symbol {
			return Symbol{Addr: rapid.Uint64Range(1, 60).Draw(t, "addr"), Size: rapid.Uint64Range(1, 30).Draw(t, "size")}
		})).Draw(t, "symbols")
		addr := rapid.Uint64Range(0, 100).Draw(t, "sought")
		var want uint64
		for _, s := range symbols {
			if addr-s.Addr < s.Size {
				want = max(want, s.Addr)
			}
		}
		if got, ok := NewTable(symbols).Lookup(addr); got.Addr != want || ok && addr-got.Addr >= got.Size {
			t.Fatalf("got %+v, want the one at %d", got, want)
		}
	})
}

func TestSymbolWithoutSizeEndsWithItsSection(t *testing.T) {
	table := NewTable([]Symbol{{Name: "_init", Addr: 0x1000, room: 0x17}, {Name: "main", Addr: 0x2000, Size: 8}})
	if got, _ := table.Lookup(0x1016); got.Name != "_init" || got.Size != 0x17 {
		t.Errorf("got %+v", got)
	}
	if got, ok := table.Lookup(0x1020); ok {
		t.Errorf("got %+v in the next section", got)
	}
}

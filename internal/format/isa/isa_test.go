package isa_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"hotbee/internal/format/isa"
	"hotbee/internal/testkit"
)

// compare checks each distinct instruction of some code against objdump.
func compare(t *testing.T, arch isa.Arch, code []byte, addr uint64, mayLackText func(reference) bool) {
	t.Helper()
	failures, seen := mismatches{t, map[string]bool{}}, map[string]bool{}
	for _, r := range objdump(t, arch, code, addr) {
		if !r.valid() || seen[string(r.code)] {
			continue
		}
		seen[string(r.code)] = true
		rest := code[r.addr-addr:]
		if got, err := arch.Decode(rest, r.addr); err != nil || got != r.outline(arch) {
			failures.report(r, fmt.Sprintf("%+v, %v", got, err))
		}
		if got := arch.Text(rest, r.addr); got != r.text && (got[0] != '.' || !mayLackText(r)) {
			failures.report(r, strconv.Quote(got))
		}
	}
}

func never(reference) bool { return false }

// isSVEOrTags picks out the instructions of arm64's libc that are spelled as numbers.
func isSVEOrTags(r reference) bool {
	return regexp.MustCompile(`\b[zp]\d+\b|^(cntb|ldg|gmi|irg|stz?2?g) `).MatchString(r.text)
}

// The files hold each distinct instruction that Linux 6.12 made of calls.bpf.c and of every
// kind of BPF instruction, both from the tests of bpfasm.
func TestJITCodeMatchesObjdump(t *testing.T) {
	for arch, path := range map[isa.Arch]string{isa.AMD64: "testdata/jit_amd64.bin", isa.ARM64: "testdata/jit_arm64.bin"} {
		compare(t, arch, testkit.ReadFile(t, path), 0x10000000000, never)
	}
}

func TestGapsOfX86asmAreMended(t *testing.T) {
	code := []byte("\x66\x4d\x0f\x38\xf6\xe0\xf3\x48\x0f\x38\xf6\x44\x24\x08\x0f\x38\xcb\xca\x41\x0f\x38\xc8\x0c\x24" +
		"\x0f\x3a\xcc\xc1\x03\x66\x0f\x3a\xce\xc1\x07\x48\x0f\xc7\xf8\xf3\x48\x0f\xae\xe7\x66\x0f\xae\x38\x66\x0f\xae\x33" +
		"\x67\x0f\xb9\x40\x02\xde\xc8\x62\xf1\x7f\x59\x7a\xd2\x65\x48\x03\x04\x25\x30\x90\xb6\x83" +
		"\x48\x0f\xc7\xf2\x3e\x0f\xb1\x17\x3e\xff\x40\x08")
	for _, bytes := range slices.Sorted(maps.Keys(isa.MissingX86)) {
		code = append(code, bytes...)
	}
	compare(t, isa.AMD64, code, 0x1000, never)
}

func TestGapsOfARM64asmAreMended(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var code []byte
	for _, group := range []struct{ fixed, free uint32 }{
		{0x38200000, 0xc0df73ff}, {0x38208000, 0xc0df03ff}, {0x38bfc000, 0xc00003ff},
		{0x08a07c00, 0xc05f83ff}, {0x08207c00, 0x405e83fe},
		{0xdac10000, 0x00001fff}, {0xdac143e0, 0x0000041f}, {0xd71f0800, 0x002007ff},
		{0xd61f081f, 0x002007e0}, {0xd503201f, 0x000003e0},
		{0xd503241f, 0x000000c0}, {0xd65f0bff, 0x00000400}, {0xd50330ff, 0}, {0xd503309f, 0x00000400},
	} {
		for range 300 {
			code = binary.LittleEndian.AppendUint32(code, group.fixed|random.Uint32()&group.free)
		}
	}
	compare(t, isa.ARM64, code, 0x1000, never)
}

func TestLibcMatchesObjdump(t *testing.T) {
	for arch, paths := range map[isa.Arch][]string{
		isa.AMD64: {"/usr/lib/x86_64-linux-gnu/", "/usr/x86_64-linux-gnu/lib/"},
		isa.ARM64: {"/usr/lib/aarch64-linux-gnu/", "/usr/aarch64-linux-gnu/lib/"},
	} {
		t.Run(arch.String(), func(t *testing.T) {
			t.Parallel()
			folder := paths[0]
			if _, err := os.Stat(folder + "libc.so.6"); err != nil {
				folder = paths[1]
			}
			code, addr := textSection(t, folder+"libc.so.6")
			compare(t, arch, code, addr, isSVEOrTags)
		})
	}
}

// Random bytes reach every opcode map. Each try is followed by enough nops for objdump to find its feet again.
func TestOutlineOfRandomX86MatchesObjdump(t *testing.T) {
	const slot, tries = 32, 15_000
	openings := [][]byte{
		{}, {}, {0x0f}, {0x0f}, {0x0f, 0x38}, {0x0f, 0x3a},
		{0xc5}, {0xc4, 0xe1}, {0xc4, 0xe2}, {0xc4, 0xe3},
		{0x8f, 0xe8}, {0x8f, 0xe9}, {0x8f, 0xea},
		{0x62, 0xf1, 0x7d, 0x48}, {0x62, 0xf1, 0xfc, 0x28}, {0x62, 0xf2, 0x7d, 0x48},
		{0x62, 0xf3, 0x7d, 0x48}, {0x62, 0xf5, 0x7c, 0x48}, {0x62, 0xf6, 0x7d, 0x48},
	}
	prefixes := [][]byte{{}, {}, {}, {}, {0x66}, {0x67}, {0xf2}, {0xf3}, {0x65}, {0x48}, {0x66, 0x48}}
	for _, arch := range []isa.Arch{isa.AMD64, isa.I386} {
		t.Run(arch.String(), func(t *testing.T) {
			t.Parallel()
			random := rand.NewChaCha8([32]byte{byte(arch)})
			choose := rand.New(random).IntN
			code := bytes.Repeat([]byte{0x90}, slot*tries)
			for try := range slices.Chunk(code, slot) {
				_, _ = random.Read(try[:isa.MaxLen]) // it cannot fail
				copy(try, slices.Concat(prefixes[choose(len(prefixes))], openings[choose(len(openings))]))
			}
			failures, checked := mismatches{t, map[string]bool{}}, 0
			for _, r := range objdump(t, arch, code, 0x100000) {
				// objdump gives a prefix that does nothing a line of its own, and joins fwait to what follows.
				if r.addr%slot != 0 || !r.valid() || x86Prefix.ReplaceAllString(r.text, "") == "" ||
					bytes.Contains(r.code[:min(3, len(r.code))], []byte{0x9b}) {
					continue
				}
				checked++
				if got, err := arch.Decode(code[r.addr-0x100000:], r.addr); err != nil || got != r.outline(arch) {
					failures.report(r, fmt.Sprintf("%+v, %v", got, err))
				}
			}
			if checked < tries/4 {
				t.Errorf("only %d of %d tries were instructions", checked, tries)
			}
		})
	}
}

func TestOutlineOfRandomARM64MatchesObjdump(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var code []byte
	for range 8_000 {
		word := random.Uint32()
		code = binary.LittleEndian.AppendUint32(code, word)
		code = binary.LittleEndian.AppendUint32(code, 0xd61f0000|word&0x01e00fff&^(0x1f*(word>>31))) // to a register
		code = binary.LittleEndian.AppendUint32(code, 0xd503001f|word&0x3fe0)                        // hints and barriers
		code = binary.LittleEndian.AppendUint32(code, 0xd4000000|word&0x00ffffe3)                    // exceptions
	}
	failures := mismatches{t, map[string]bool{}}
	for _, r := range objdump(t, isa.ARM64, code, 1<<32) {
		if got, err := isa.ARM64.Decode(r.code, r.addr); r.valid() && (err != nil || got != r.outline(isa.ARM64)) {
			failures.report(r, fmt.Sprintf("%+v, %v", got, err))
		}
	}
}

// These are newer than the objdump that the other tests use.
// The encodings are from Intel's APX and FRED specifications.
func TestOutlineOfRecentX86(t *testing.T) {
	for name, test := range map[string]struct {
		code  string
		class isa.Class
	}{
		"REX2 add":        {"\xd5\x58\x01\xc8", isa.Other},
		"REX2 in map 1":   {"\xd5\xd8\xaf\x44\x24\x08", isa.Other},
		"REX2 movabs":     {"\xd5\x18\xb8\x01\x02\x03\x04\x05\x06\x07\x08", isa.Other},
		"REX2 call":       {"\xd5\x10\xff\xd0", isa.IndirectCall},
		"jmpabs":          {"\xd5\x00\xa1\x01\x02\x03\x04\x05\x06\x07\x08", isa.IndirectJump},
		"promoted add":    {"\x62\xf4\xfc\x18\x81\xc1\x01\x02\x03\x04", isa.Other},
		"promoted 16-bit": {"\x62\xf4\x7d\x18\x81\xc1\x01\x02", isa.Other},
		"push2":           {"\x62\xf4\x64\x18\xff\xf0", isa.Other},
		"eretu":           {"\xf3\x0f\x01\xca", isa.FarReturn},
	} {
		want := isa.Inst{Len: uint8(len(test.code)), Class: test.class}
		if got, err := isa.AMD64.Decode([]byte(test.code+"\x90\x90\x90\x90"), 0); err != nil || got != want {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, want)
		}
	}
}

func TestFarCallOnARM64IsNamed(t *testing.T) {
	var code []byte
	for _, word := range []uint32{0x929fe00a, 0xf2a1000a, 0xf2d0000a, 0xd63f0140, 0xd63f0140} {
		code = binary.LittleEndian.AppendUint32(code, word)
	}
	lines := isa.ARM64.Disassemble(code, 0x1000, func(target uint64) string { return fmt.Sprintf("at_%x", target) })
	// The first call may have changed the register.
	got, want := lines[3].Text+"; "+lines[4].Text, "blr x10 <at_ffff8000080000ff>; blr x10"
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDecodeAllocatesNothing(t *testing.T) {
	code := []byte("\x62\xf1\x7d\x48\x70\x44\x24\x01\x1b")
	for _, arch := range []isa.Arch{isa.AMD64, isa.ARM64} {
		if n := testing.AllocsPerRun(10, func() { _, _ = arch.Decode(code, 0) }); n != 0 {
			t.Errorf("%v: %v allocations", arch, n)
		}
	}
}

// checkAnyBytes holds for all input: an instruction depends on its own bytes only, and a listing covers the code.
func checkAnyBytes(t rapid.TB, arch isa.Arch, code []byte) {
	for _, line := range arch.Disassemble(code, 0x1000, nil) {
		if arch.InIntelSyntax(&line) == "" {
			t.Fatalf("% x has no text in Intel's syntax", line.Bytes)
		}
	}
	var listed []byte
	for _, line := range arch.Disassemble(code, 0x1000, nil) {
		listed = append(listed, line.Bytes...)
		if strings.TrimSpace(line.Text) == "" {
			t.Fatalf("% x has no text", line.Bytes)
		}
	}
	if !bytes.Equal(listed, code) {
		t.Fatalf("the listing of % x covers % x", code, listed)
	}
	whole, err := arch.Decode(code, 0x1000)
	if err != nil {
		return
	}
	if alone, err := arch.Decode(code[:whole.Len], 0x1000); err != nil || alone != whole {
		t.Fatalf("% x is %+v, but without what follows %+v, %v", code, whole, alone, err)
	}
	if _, err := arch.Decode(code[:whole.Len-1], 0x1000); !errors.Is(err, isa.ErrTruncated) {
		t.Fatalf("% x without its last byte: %v", code[:whole.Len], err)
	}
}

var arches = []isa.Arch{isa.AMD64, isa.ARM64, isa.I386}

func TestAnyBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		checkAnyBytes(t, rapid.SampledFrom(arches).Draw(t, "arch"), rapid.SliceOfN(rapid.Byte(), 0, 64).Draw(t, "code"))
	})
}

func FuzzDisassemble(f *testing.F) {
	f.Add([]byte("\xf3\x0f\x1e\xfa\xc5\xf8\x77\x62\xf1\x7d\x48\x70\x44\x24\x01\x1b" +
		"\xc4\xe2\xf1\xf7\xc0\xe8\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, code []byte) {
		for _, arch := range arches {
			checkAnyBytes(t, arch, code)
		}
	})
}

func BenchmarkDecodeX86(b *testing.B) {
	code := testkit.ReadFile(b, "testdata/jit_amd64.bin")
	for offset := 0; b.Loop(); {
		inst, _ := isa.AMD64.Decode(code[offset:], 0)
		offset = (offset + max(int(inst.Len), 1)) % len(code)
	}
}

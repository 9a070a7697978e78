package binaries_test

import (
	"path/filepath"
	"testing"

	"hotbee/internal/symbols/binaries"
	"hotbee/internal/testkit"
)

// FuzzELF asks of a file all that can be asked: symbols, stubs, lines, inlined calls and frames.
func FuzzELF(f *testing.F) {
	const compact = " -Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16"
	for _, compiler := range []string{
		x86GCC + compact, x86GCC + " -m32 -gdwarf-4 -fno-asynchronous-unwind-tables" + compact, x86GCC + " -gz" + compact,
		"aarch64-linux-gnu-gcc -mbig-endian" + compact, "clang -gdwarf-5 -ffunction-sections" + compact,
	} {
		f.Add(testkit.ReadFile(f, library(f, compiler, librarySource)))
	}
	f.Add(testkit.ReadFile(f, library(f, "g++"+compact, "testdata/names.cc")))
	f.Add(testkit.ReadFile(f, withMiniDebugInfo(f, library(f, "gcc"+compact, librarySource))))
	f.Add(testkit.ReadFile(f, testkit.CompileBPF(f, "testdata/inlined.bpf.c")))

	f.Fuzz(func(t *testing.T, contents []byte) {
		b, err := binaries.OpenBytes("fuzzed", contents)
		if err != nil {
			return
		}
		defer b.Close()
		offsets := textOffsets(b, 16)
		for _, function := range b.Functions("*") {
			offsets = append(offsets, function.FileOffset)
		}
		for _, offset := range offsets[:min(len(offsets), 48)] {
			if s, ok := b.Symbol(offset); ok && (s.Start > offset || s.Size > b.Size()) {
				t.Errorf("offset %#x of %#x bytes is in %+v", offset, b.Size(), s)
			}
			b.Source(offset)
			b.FrameRules(offset)
			b.IsStub(offset)
		}
		b.IsInlined("absent")
	})
}

// withMiniDebugInfo returns a stripped copy that keeps its symbols as Fedora does.
func withMiniDebugInfo(t testing.TB, full string) string {
	dir := t.TempDir()
	mini, stripped := filepath.Join(dir, "mini"), filepath.Join(dir, "stripped.so")
	tool(t, "objcopy --only-keep-debug", full, mini)
	tool(t, "objcopy --strip-debug", mini)
	tool(t, "xz --block-size=1000", mini)
	tool(t, "objcopy --strip-all --add-section", ".gnu_debugdata="+mini+".xz", full, stripped)
	return stripped
}

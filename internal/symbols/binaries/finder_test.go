package binaries_test

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hotbee/internal/symbols/binaries"
	"hotbee/internal/testkit"
)

func idPath(id []byte) string { return fmt.Sprintf(".build-id/%x/%x", id[:1], id[1:]) }

func find(t *testing.T, options binaries.Options, ref binaries.Ref) *binaries.Binary {
	t.Helper()
	b := must(binaries.NewFinder(options).Open(ref))(t)
	t.Cleanup(func() { b.Close() })
	return b
}

func TestOnlyTheRecordedBuildIsUsed(t *testing.T) {
	recorded, rebuilt := library(t, "gcc -Wl,--build-id=md5", librarySource), library(t, "gcc -O1", librarySource)
	id := buildID(t, recorded)
	cache := t.TempDir()
	symFS := t.TempDir()
	finder := binaries.NewFinder(binaries.Options{BuildIDDir: cache})

	_, err := finder.Open(binaries.Ref{Path: rebuilt, BuildID: id})
	want := fmt.Sprintf("%s has build ID %x, but %x was recorded", rebuilt, buildID(t, rebuilt), id)
	if !errors.Is(err, binaries.ErrMismatch) || err.Error() != want {
		t.Errorf("got %v", err)
	}
	for want, ref := range map[error]binaries.Ref{
		binaries.ErrNotFound: {Path: "/absent/lib.so", BuildID: id},
		binaries.ErrMismatch: {Path: recorded, Arch: "s390x"},
		binaries.ErrNoFile:   {Path: "//anon"},
	} {
		if _, err := finder.Open(ref); !errors.Is(err, want) {
			t.Errorf("%+v: got %v, want %v", ref, err, want)
		}
	}

	cached := place(t, recorded, cache, idPath(id), "elf")
	inSymFS := place(t, recorded, symFS, rebuilt)
	flat := place(t, recorded, symFS, "flat.so")
	padded := append(slices.Clone(id), 0, 0, 0, 0)
	for want, b := range map[string]*binaries.Binary{
		recorded: find(t, binaries.Options{}, binaries.Ref{Path: recorded, BuildID: padded}),
		cached:   find(t, binaries.Options{BuildIDDir: cache}, binaries.Ref{Path: rebuilt, BuildID: id}),
		inSymFS:  find(t, binaries.Options{SymFS: symFS}, binaries.Ref{Path: "/../.." + rebuilt}),
		flat:     find(t, binaries.Options{SymFS: symFS}, binaries.Ref{Path: "/opt/flat.so", BuildID: id}),
	} {
		if b.Path() != want {
			t.Errorf("found %s, want %s", b.Path(), want)
		}
	}
}

func TestSeparateDebugFiles(t *testing.T) {
	withID, withoutID := library(t, "gcc", librarySource), library(t, "gcc -Wl,--build-id=none", librarySource)
	for _, test := range []struct{ full, debugAt string }{
		{withID, "usr/lib/debug/" + idPath(buildID(t, withID)) + ".debug"},
		{withID, ".debug/" + idPath(buildID(t, withID)) + "/debug"},
		{withID, "opt/lib.dbg"},
		{withoutID, "opt/lib.dbg"},
		{withoutID, "opt/.debug/lib.dbg"},
		{withoutID, "usr/lib/debug/opt/lib.dbg"},
	} {
		root, debug := t.TempDir(), filepath.Join(t.TempDir(), "lib.dbg")
		tool(t, "objcopy --only-keep-debug", test.full, debug)
		tool(t, "objcopy --strip-all --add-gnu-debuglink", debug, place(t, test.full, root, "opt/lib.so"))
		offset := function(t, open(t, test.full), "private_loop").FileOffset
		lookup := func() (name string, line int, problems string) {
			b := find(t, binaries.Options{SymFS: root}, binaries.Ref{Path: "/opt/lib.so"})
			symbol, _ := b.Symbol(offset)
			source, _ := b.Source(offset)
			return symbol.Name, source.Line, fmt.Sprint(b.Problems())
		}

		place(t, debug, root, test.debugAt)
		if name, line, problems := lookup(); name != "private_loop" || line == 0 || problems != "[]" {
			t.Errorf("with %s: got %q, line %d, problems %s", test.debugAt, name, line, problems)
		}
		place(t, library(t, "gcc -O1", librarySource), root, test.debugAt)
		name, line, problems := lookup()
		if name == "private_loop" || line != 0 || !strings.Contains(problems, "belongs to another build") {
			t.Errorf("with a stale %s: got %q, line %d, problems %s", test.debugAt, name, line, problems)
		}
	}
}

// Prelinking moves a library, and leaves its build ID and its debug file as they were.
func TestPrelinkedLibrary(t *testing.T) {
	const compiler = "gcc -Wl,--build-id=0x0123456789abcdef"
	original := library(t, compiler, librarySource)
	moved := library(t, compiler+" -Wl,-Ttext-segment=0x3000000", librarySource)
	root := t.TempDir()
	tool(t, "strip", place(t, moved, root, "lib.so"))
	tool(t, "objcopy --only-keep-debug", place(t, original, root, "usr/lib/debug", idPath(buildID(t, original))+".debug"))
	b := find(t, binaries.Options{SymFS: root}, binaries.Ref{Path: "/lib.so"})
	got, want := function(t, b, "private_loop"), function(t, open(t, moved), "private_loop")
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	compareSource(t, b, moved)
}

func TestMiniDebugInfo(t *testing.T) {
	full := library(t, "gcc", librarySource)
	b := open(t, withMiniDebugInfo(t, full))
	for _, name := range []string{"private_loop", "outer"} {
		got, want := function(t, b, name), function(t, open(t, full), name)
		if got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestFramesWithoutSectionHeaders(t *testing.T) {
	full := library(t, x86GCC, librarySource)
	contents := testkit.ReadFile(t, full)
	const sectionHeadersAt = 0x28
	clear(contents[sectionHeadersAt:][:8])
	b := must(binaries.OpenBytes("headless", contents))(t)
	row, ok := b.FrameRules(function(t, open(t, full), "outer").FileOffset)
	if !ok || row.CFA.Offset != 8 || !bytes.Equal(b.BuildID(), buildID(t, full)) {
		t.Errorf("got row %+v and build ID %x", row, b.BuildID())
	}
}

func TestFunctionsByName(t *testing.T) {
	c, cxx := open(t, library(t, "gcc", librarySource)), open(t, library(t, "g++", "testdata/names.cc"))
	libc := open(t, systemLibrary(t, "libc.so.6"))
	for _, test := range []struct {
		binary        *binaries.Binary
		pattern, want string
		inlined       bool
	}{
		{c, "__reserved_and_long", "__reserved_and_long", false},
		{c, "*a?n*", "plain", false},
		{c, "with_cold*", "with_cold_part", false},
		{c, "sink", "", false},
		{c, "elsewhere", "", false},
		{c, "innermost", "", true},
		{c, "mid*", "", true},
		{cxx, "shop::price", "_ZN4shop5priceEi _ZN4shop5priceEd", false},
		{cxx, "shop::price(double)", "_ZN4shop5priceEd", false},
		{cxx, "_ZN4shop5priceEi", "_ZN4shop5priceEi", false},
		{cxx, "*::check*t", "_ZN4shop8checkoutEi", false},
		{cxx, "shop::tax", "", true},
	} {
		var got []string
		for _, f := range test.binary.Functions(test.pattern) {
			got = append(got, f.Symbol)
		}
		if strings.Join(got, " ") != test.want || test.want == "" && test.binary.IsInlined(test.pattern) != test.inlined {
			t.Errorf("%s: got %q, inlined %v", test.pattern, got, test.binary.IsInlined(test.pattern))
		}
	}
	if !function(t, libc, "strlen").IsResolver || function(t, libc, "malloc").IsResolver || libc.IsGo() {
		t.Error("in libc, strlen is an indirect function and malloc is not")
	}
	if names := cxx.FunctionNames(); !slices.Equal(names, []string{"shop::checkout", "shop::price"}) {
		t.Errorf("got %q", names)
	}
}

func TestSolidSymbolsOwnAllTheirBytes(t *testing.T) {
	const nested = `__asm__(".text\n.type host, %function\nhost: nop\n"
"guest: nop\n.size guest, .-guest\nnop\n.size host, .-host\n");
int alone(int x) { return x + 1; }`
	b := open(t, library(t, "gcc", write(t, filepath.Join(t.TempDir(), "nested.c"), []byte(nested))))
	for name, want := range map[string]bool{"host": false, "guest": true, "alone": true} {
		if symbol, _ := b.Symbol(function(t, b, name).FileOffset); b.IsSolid(symbol) != want {
			t.Errorf("%+v: solid is %v", symbol, !want)
		}
	}
}

func TestPerfMap(t *testing.T) {
	root := t.TempDir()
	const perfMap = "1000 100 old code\n0x2000 0x10 JS:*fib app.js:1\r\nnonsense\n1040 20 newer\n3000 1"
	write(t, filepath.Join(root, "tmp/perf-42.map"), []byte(perfMap))
	finder := binaries.NewFinder(binaries.Options{SymFS: root})
	m := must(finder.JITNames(binaries.JITRef{Pid: 42}))(t)
	for addr, want := range map[uint64]string{
		0xfff: "", 0x1000: "old code", 0x1050: "newer", 0x1060: "old code", 0x1100: "",
		0x200f: "JS:*fib app.js:1", 0x3000: "",
	} {
		if got := jitNameAt(m, addr, 0); got != want {
			t.Errorf("%#x: got %q, want %q", addr, got, want)
		}
	}
	if none, err := finder.JITNames(binaries.JITRef{Pid: 43}); err != nil || none.Len() != 0 {
		t.Errorf("got %v, %v", none, err)
	}
}

func TestKernelOfAnotherMachine(t *testing.T) {
	vmlinux := library(t, "gcc", librarySource)
	image := open(t, vmlinux)
	id := buildID(t, vmlinux)
	cache := t.TempDir()
	const loadedAt = 0xffffffff90000000
	ref := binaries.KernelRef{BuildID: id, Release: "0.1-other", RefSymbol: "outer", RefAddr: loadedAt}
	fromCache := binaries.NewFinder(binaries.Options{BuildIDDir: cache})
	if _, err := fromCache.Kernel(ref); !errors.Is(err, binaries.ErrMismatch) {
		t.Errorf("the running kernel: got %v", err)
	}
	ofAnotherBuild := binaries.NewFinder(binaries.Options{Vmlinux: library(t, "gcc -O1", librarySource)})
	if _, err := ofAnotherBuild.Kernel(ref); !errors.Is(err, binaries.ErrMismatch) {
		t.Errorf("another vmlinux: got %v", err)
	}

	byText := binaries.KernelRef{RefSymbol: "_text", RefAddr: loadedAt}
	if _, err := binaries.NewFinder(binaries.Options{Vmlinux: vmlinux}).Kernel(byText); err == nil {
		t.Error("a file without the reference symbol was taken for the kernel")
	}

	list := write(t, filepath.Join(cache, idPath(id), "kallsyms"), []byte(tool(t, "nm -n", vmlinux)))
	symFS := t.TempDir()
	place(t, vmlinux, symFS, "boot/vmlinux-0.1-other")
	want := loadedAt + function(t, image, "private_loop").Addr - function(t, image, "outer").Addr
	for _, options := range []binaries.Options{{Vmlinux: vmlinux}, {Kallsyms: list}, {BuildIDDir: cache}, {SymFS: symFS}} {
		table := must(binaries.NewFinder(options).Kernel(ref))(t)
		if got, _ := table.Lookup(want + 4); got.Name != "private_loop" || got.Start != want {
			t.Errorf("%+v: got %+v", options, got)
		}
	}
}

func BenchmarkFirstSymbol(b *testing.B) {
	benchmarkFirst(b, func(binary *binaries.Binary, offset uint64) { binary.Symbol(offset) })
}

func BenchmarkFirstLine(b *testing.B) {
	benchmarkFirst(b, func(binary *binaries.Binary, offset uint64) { binary.Source(offset) })
}

func benchmarkFirst(b *testing.B, lookup func(*binaries.Binary, uint64)) {
	for name, path := range map[string]string{"hotbee": testkit.Hotbee(b), "libc": systemLibrary(b, "libc.so.6")} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				binary := must(binaries.OpenFile(path))(b)
				lookup(binary, textOffsets(binary, 4)[1])
				binary.Close()
			}
		})
	}
}

func TestModuleByItsFile(t *testing.T) {
	module := filepath.Join(t.TempDir(), "example.ko")
	tool(t, "gcc -O2 -r -nostdlib -Wl,--build-id -o", module, librarySource)
	object, id := open(t, module), buildID(t, module)
	text, _ := object.SectionOffset(".text")
	const loadedAt = 0xffffffffc0001000
	want := loadedAt + function(t, object, "outer").FileOffset - text
	tool(t, "xz -k", module)
	tool(t, "gzip -k", module)
	tool(t, "zstd -q", module)
	finder := binaries.NewFinder(binaries.Options{BuildIDDir: t.TempDir()})
	for _, suffix := range []string{"", ".xz", ".gz", ".zst"} {
		table := must(finder.Module(binaries.Ref{Path: module + suffix, BuildID: id, Addr: loadedAt}))(t)
		if got, _ := table.Lookup(want + 4); got.Name != "outer" || got.Start != want {
			t.Errorf("example.ko%s: got %+v", suffix, got)
		}
		other := binaries.Ref{Path: module + suffix, BuildID: []byte("other")}
		if _, err := finder.Module(other); !errors.Is(err, binaries.ErrMismatch) {
			t.Errorf("example.ko%s of another build: got %v", suffix, err)
		}
	}
}

// BenchmarkLines looks up 10,000 addresses, spread over all units of a binary that has just been opened.
func BenchmarkLines(b *testing.B) {
	benchmarkFirst(b, func(binary *binaries.Binary, _ uint64) {
		for _, offset := range textOffsets(binary, 10000) {
			binary.Source(offset)
		}
	})
}

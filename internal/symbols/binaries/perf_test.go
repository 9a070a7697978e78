package binaries_test

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"hotbee/internal/format/kallsyms"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/testkit"
)

// namesByPerf has perf name addresses in one mapping.
func namesByPerf(t *testing.T, mapping perfdata.Mmap, addrs []uint64, flags ...string) []string {
	attr := perfdata.Attr{Type: 1, SamplePeriod: 1, SampleType: perfdata.SampleIP | perfdata.SampleTID}
	var recording bytes.Buffer
	w := must(perfdata.NewPipeWriter(&recording, []perfdata.Event{{Attr: attr, IDs: []uint64{1}}}, nil))(t)
	records := mapping.Append(nil, &attr)
	for _, addr := range addrs {
		sample := perfdata.Sample{Origin: perfdata.Origin{Pid: noProcess, Tid: noProcess}, Misc: mapping.Misc, IP: addr}
		records = sample.Append(records, &attr)
	}
	w.Write(records)
	if err := w.Finish(nil, nil); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	file := write(t, filepath.Join(dir, "perf.data"), recording.Bytes())
	var names []string
	args := append([]string{dir, "script", "-F", "ip,sym", "-i", file}, flags...)
	for line := range strings.Lines(tool(t, "perf --buildid-dir", args...)) {
		_, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		names = append(names, name)
	}
	if len(names) != len(addrs) {
		t.Fatalf("perf printed %d of %d samples", len(names), len(addrs))
	}
	return names
}

// noProcess is above the highest ID that Linux gives.
const noProcess = 1<<22 + 1

func compareNames(t *testing.T, addrs []uint64, want []string, lookup func(i int) string) {
	t.Helper()
	wrong := 0
	for i := range addrs {
		if got := lookup(i); got != want[i] {
			wrong++
			if wrong <= 10 {
				t.Errorf("%#x is %s, but for perf %s", addrs[i], got, want[i])
			}
		}
	}
	if wrong > 0 || len(addrs) < 5 {
		t.Errorf("%d of %d names differ", wrong, len(addrs))
	}
}

func TestNamesMatchPerf(t *testing.T) {
	for name, build := range map[string]func(*testing.T) string{
		"aliases": func(t *testing.T) string { return library(t, "gcc", librarySource) },
		"dynsym":  func(t *testing.T) string { return library(t, "gcc -s", librarySource) },
		"based":   func(t *testing.T) string { return library(t, "gcc -Wl,-Ttext-segment=0x3000000", librarySource) },
		"lld":     func(t *testing.T) string { return library(t, "clang -fuse-ld=lld", librarySource) },
		"arm64":   func(t *testing.T) string { return library(t, "aarch64-linux-gnu-gcc -mbig-endian", librarySource) },
		"i386":    func(t *testing.T) string { return library(t, x86GCC+" -m32", librarySource) },
		"thumb": func(t *testing.T) string {
			return library(t, "clang --target=thumbv7-linux-gnueabi -fuse-ld=lld", librarySource)
		},
		"c++":       func(t *testing.T) string { return library(t, "g++ -O0", "testdata/names.cc") },
		"libc":      func(t *testing.T) string { return systemLibrary(t, "libc.so.6") },
		"libstdc++": func(t *testing.T) string { return systemLibrary(t, "libstdc++.so.6") },
		"go":        func(t *testing.T) string { return testkit.Workload(t, "gocalls") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := open(t, build(t))
			const base = 0x7f0000000000
			var addrs []uint64
			for _, f := range b.Functions("*") {
				if f.Size > 0 {
					addrs = append(addrs, base+f.FileOffset, base+f.FileOffset+f.Size-1)
				}
			}
			mapping := perfdata.Mmap{
				Misc: perfdata.ModeUser, Pid: noProcess, Tid: noProcess, Start: base, Length: b.Size(), Prot: 5, Path: b.Path(),
			}
			compareNames(t, addrs, namesByPerf(t, mapping, addrs), func(i int) string {
				symbol, _ := b.Symbol(addrs[i] - base)
				return binaries.Demangle(symbol.Name)
			})
		})
	}
}

func TestKernelNamesMatchPerf(t *testing.T) {
	testkit.NeedRoot(t)
	text := must(os.ReadFile("/proc/kallsyms"))(t)
	table, err := kallsyms.Parse(text)
	if err != nil {
		t.Skip(err)
	}
	start, _ := table.Address("_stext")
	end, _ := table.Address("_etext")
	var addrs []uint64
	for addr := start; addr < end; {
		symbol, ok := table.Lookup(addr)
		if !ok {
			t.Fatalf("%#x is in the kernel's text, but has no name", addr)
		}
		addrs = append(addrs, addr)
		addr = symbol.Start + symbol.Size
	}
	mapping := perfdata.Mmap{
		Misc: perfdata.ModeKernel, Pid: -1, Start: start, Length: end - start, FileOffset: start, Prot: 5,
		Path: "[kernel.kallsyms]_stext",
	}
	want := namesByPerf(t, mapping, addrs, "--kallsyms", write(t, filepath.Join(t.TempDir(), "kallsyms"), text))
	compareNames(t, addrs, want, func(i int) string {
		symbol, _ := table.Lookup(addrs[i])
		return symbol.Name
	})
}

var stubLabel = regexp.MustCompile(`(?m)^([0-9a-f]+) <([^>@]+@plt)>:$`)

func TestStubsMatchObjdump(t *testing.T) {
	const x86, arm = "x86_64-linux-gnu-objdump", "aarch64-linux-gnu-objdump"
	for compiler, objdump := range map[string]string{
		x86GCC: x86, x86GCC + " -Wl,-z,now": x86, x86GCC + " -fcf-protection -Wl,-z,ibtplt": x86, x86GCC + " -m32": x86,
		"clang --target=x86_64-linux-gnu -fuse-ld=lld": x86, "aarch64-linux-gnu-gcc": arm,
		"aarch64-linux-gnu-gcc -mbranch-protection=standard -Wl,-z,pac-plt": arm, "libc": "objdump",
	} {
		t.Run(compiler, func(t *testing.T) {
			t.Parallel()
			var b *binaries.Binary
			if compiler == "libc" {
				b = open(t, systemLibrary(t, "libc.so.6"))
			} else {
				b = open(t, library(t, compiler, librarySource))
			}
			labels := stubLabel.FindAllStringSubmatch(tool(t, objdump+" -d -j .plt -j .plt.sec -j .plt.got", b.Path()), -1)
			for _, label := range labels {
				offset, _ := b.Offset(must(strconv.ParseUint(label[1], 16, 64))(t))
				got, _ := b.Symbol(offset + 5)
				want := label[2]
				// objdump knows an indirect function only by its resolver's address.
				if resolver, isIndirect := strings.CutPrefix(strings.TrimSuffix(want, "@plt"), "*ABS*+0x"); isIndirect {
					for _, f := range b.Functions(strings.TrimSuffix(got.Name, "@plt")) {
						if fmt.Sprintf("%x", f.Addr) == resolver {
							want = got.Name
						}
					}
				}
				if got.Name != want || got.Start != offset || !b.IsStub(offset) {
					t.Errorf("got %+v, want %s at %#x", got, want, offset)
				}
			}
			if len(labels) < 3 {
				t.Errorf("objdump shows %d stubs", len(labels))
			}
		})
	}
}

func TestFunctionsMatchDebugELF(t *testing.T) {
	file := library(t, "gcc", librarySource)
	b, reference := open(t, file), must(elf.Open(file))(t)
	defer reference.Close()
	for _, want := range must(reference.Symbols())(t) {
		if elf.ST_TYPE(want.Info) == elf.STT_FUNC && want.Size > 0 {
			section := reference.Sections[want.Section]
			got := function(t, b, want.Name)
			if got.Addr != want.Value || got.Size != want.Size || got.FileOffset != want.Value-section.Addr+section.Offset {
				t.Errorf("got %+v, want %+v", got, want)
			}
		}
	}
}

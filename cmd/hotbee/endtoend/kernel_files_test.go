package endtoend

import (
	"bytes"
	"debug/elf"
	"encoding/hex"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"hotbee/internal/format/annex"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/testkit"
	"hotbee/internal/testkit/story"
)

const kernelSource = `extern int elsewhere(int);
__attribute__((noinline)) int first(int n) { return n * 7; }
static inline int mix(volatile int *p) { return *p ^ 0x5a5a; }
int helper(volatile int *p)
{
	return elsewhere(first(mix(p))) + 1;
}
__attribute__((section(".init.text"))) int setup(void) { return 3; }
`

const (
	release     = "6.99-test"
	moduleStart = 0xffffffffa0000000
)

// builtKernel is a vmlinux or a module, built from kernelSource.
type builtKernel struct {
	dir, path string
	buildID   []byte
	// helper is at this offset in .text, and has this code.
	offset uint64
	code   []byte
}

func runTool(t *testing.T, dir, name string, args ...string) {
	t.Helper()
	cmd := exec.Command(testkit.NeedTool(t, name), args...)
	cmd.Dir = dir
	testkit.Succeed(t, cmd)
}

func buildKernel(t *testing.T, idByte byte, flags ...string) builtKernel {
	t.Helper()
	if runtime.GOARCH != "amd64" {
		t.Skip("needs a compiler for x86-64")
	}
	k := builtKernel{dir: testkit.OpenDir(t), buildID: bytes.Repeat([]byte{idByte}, 20)}
	k.path = filepath.Join(k.dir, "built")
	check(t, os.WriteFile(filepath.Join(k.dir, "k.c"), []byte(kernelSource), 0o644))
	runTool(t, k.dir, "gcc", "-O2", "-g", "-fno-pic", "-mcmodel=kernel", "-fdebug-prefix-map="+k.dir+"=/build/linux",
		"-c", "k.c")
	runTool(t, k.dir, "ld", append(flags, "--build-id=0x"+hex.EncodeToString(k.buildID), "k.o", "-o", k.path)...)
	file, err := elf.Open(k.path)
	check(t, err)
	defer file.Close()
	symbols, err := file.Symbols()
	check(t, err)
	helper := symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == "helper" })]
	text, err := file.Section(".text").Data()
	check(t, err)
	k.offset = helper.Value - file.Section(".text").Addr
	k.code = text[k.offset:][:helper.Size]
	return k
}

// buildImage links the kernel for another address than a story has it at.
func buildImage(t *testing.T, idByte byte) builtKernel {
	t.Helper()
	return buildKernel(t, idByte, "-Ttext=0xffffffff80200000", "-e", "first",
		"--defsym=_text=first", "--defsym=elsewhere=setup")
}

// save records one sample on the first instruction of helper that came from mix, in a text that lay at start.
func (k builtKernel) save(t *testing.T, module string, start uint64, code []byte) string {
	t.Helper()
	s := story.New()
	s.Header.OSRelease = release
	mapping := &perfdata.Mmap{
		Misc: perfdata.ModeKernel, Pid: -1, Start: start, Length: 4096, BuildID: k.buildID, Path: "[" + module + "]",
	}
	if module == "" {
		mapping.Path, mapping.FileOffset = annex.KernelPath+"_text", start
	}
	s.Add(mapping)
	helper := annex.Symbol{Start: start + k.offset, Size: uint64(len(k.code)), Name: "helper", Module: module}
	symbols := &annex.Symbols{Path: annex.KernelPath, Symbols: []annex.Symbol{helper}}
	if code != nil {
		symbols.Code = []annex.Code{{Start: helper.Start, Name: helper.Name, Bytes: code}}
	}
	s.Annex(symbols)
	s.Sample(7, 10, helper.Start+uint64(bytes.Index(k.code, []byte("\x81\xf7\x5a\x5a")))) // xor $0x5a5a,%edi
	path := filepath.Join(t.TempDir(), "perf.data")
	check(t, os.WriteFile(path, s.Bytes(t), 0o600))
	return path
}

func annotateHelper(t *testing.T, flags ...string) kernelAnnotation {
	t.Helper()
	return testkit.JSON[kernelAnnotation](t, append([]string{"annotate", "--json", "helper"}, flags...)...)
}

// hottest describes the line and the instruction that have samples.
func (a kernelAnnotation) hottest() string {
	for _, line := range a.Functions[0].Lines {
		for _, each := range line.Native {
			if each.Self > 0 {
				return fmt.Sprintf("%d at %s:%d %q: %s", each.Self, line.File, line.Line, line.Text, each.Text)
			}
		}
	}
	return "no samples"
}

func (a kernelAnnotation) want(t *testing.T, hottest string, kinds ...string) {
	t.Helper()
	if a.hottest() != hottest || !slices.Equal(a.kinds(), kinds) {
		t.Errorf("got %s with %q, want %s with %q", a.hottest(), a.kinds(), hottest, kinds)
	}
}

func wantFailure(t *testing.T, message string, args ...string) {
	t.Helper()
	if got := testkit.Run(t, testkit.Command(t, args...)); got.Status != 1 || !strings.Contains(got.Stderr, message) {
		t.Errorf("%q: want %q, got %+v", args, message, got)
	}
}

const (
	withLine    = `1 at /build/linux/k.c:3 "": xor $0x5a5a,%edi`
	withoutLine = `1 at :0 "": xor $0x5a5a,%edi`
)

func TestKernelCodeFromVmlinux(t *testing.T) {
	k, other := buildImage(t, 1), buildImage(t, 2)
	data := k.save(t, "", story.KernelStart, nil)
	got := annotateHelper(t, "-i", data, "--vmlinux", k.path)
	got.want(t, withLine, "kernel_as_built", "unreadable_source")
	checkAgainstObjdump(t, got.instructions(), k.code)
	if listing := fmt.Sprint(got.instructions()); !strings.Contains(listing, "0xffffffff81000000 <first>") {
		t.Errorf("want a call of first, where the kernel ran it: %s", listing)
	}
	intel := annotateHelper(t, "-i", data, "--vmlinux", k.path, "-M", "intel")
	checkAgainstObjdump(t, intel.instructions(), k.code, "-Mintel")

	annotateHelper(t, "-i", data, "--vmlinux", k.path, "--prefix", k.dir, "--prefix-strip", "2").want(t,
		fmt.Sprintf(`1 at /build/linux/k.c:3 %q: xor $0x5a5a,%%edi`, strings.Split(kernelSource, "\n")[2]), "kernel_as_built")
	inlined := testkit.RunHotbee(t, "annotate", "-i", data, "-k", k.path, "mix").Stdout
	if !strings.Contains(inlined, "xor") {
		t.Errorf("an inlined function without text should show its instructions:\n%s", inlined)
	}
	wantFailure(t, "has build ID 0202", "annotate", "-i", data, "--vmlinux", other.path, "helper")
	wantFailure(t, "install the debug file of Linux "+release, "annotate", "-i", data, "helper")

	installed := filepath.Join(k.dir, "usr/lib/debug/boot/vmlinux-"+release)
	check(t, os.MkdirAll(filepath.Dir(installed), 0o755))
	testkit.Copy(t, k.path, installed)
	annotateHelper(t, "-i", data, "--symfs", k.dir).want(t, withLine, "kernel_as_built", "unreadable_source")
}

func TestRecordedKernelCodeComesFirst(t *testing.T) {
	k, other := buildImage(t, 1), buildImage(t, 2)
	patched := bytes.Replace(k.code, []byte("\x5a\x5a"), []byte("\x6b\x6b"), 1)
	data := k.save(t, "", story.KernelStart, patched)
	ran := strings.NewReplacer("5a5a", "6b6b")
	annotateHelper(t, "-i", data).want(t, ran.Replace(withoutLine), "kernel_without_lines")
	annotateHelper(t, "-i", data, "-k", other.path).want(t, ran.Replace(withoutLine), "kernel_without_lines")
	runTool(t, k.dir, "objcopy", "--only-keep-debug", k.path, "debug")
	annotateHelper(t, "-i", data, "-k", k.dir+"/debug").want(t, ran.Replace(withLine), "unreadable_source")
}

func TestKernelCodeOfSeveralBoots(t *testing.T) {
	k, other := buildImage(t, 1), buildImage(t, 2)
	without := k.save(t, "", story.KernelStart, nil)
	with := k.save(t, "", story.KernelStart+0x400000, k.code)
	for _, order := range [][2]string{{without, with}, {with, without}} {
		if got := annotateHelper(t, "-i", order[0], "-i", order[1]).hottest(); got != "2"+withoutLine[1:] {
			t.Errorf("want both samples on one instruction, got %s", got)
		}
	}
	upgraded := other.save(t, "", story.KernelStart, k.code)
	wantFailure(t, "different builds", "annotate", "-i", with, "-i", upgraded, "helper")
}

// As on Fedora, the module is stripped and compressed, and its debug file has no code.
func TestModuleCodeFromItsFiles(t *testing.T) {
	k := buildKernel(t, 3, "-r")
	data := k.save(t, "my_mod", moduleStart, nil)
	wantFailure(t, "install the module [my_mod]", "annotate", "-i", data, "--symfs", k.dir, "helper")

	module := filepath.Join(k.dir, "lib/modules", release, "kernel/net/my-mod.ko")
	debug := filepath.Join(k.dir, "usr/lib/debug/lib/modules", release, "kernel/net/my-mod.ko.debug")
	check(t, os.MkdirAll(filepath.Dir(module), 0o755))
	check(t, os.MkdirAll(filepath.Dir(debug), 0o755))
	runTool(t, k.dir, "objcopy", "--strip-debug", k.path, module)
	runTool(t, k.dir, "xz", module)
	got := annotateHelper(t, "-i", data, "--symfs", k.dir)
	got.want(t, withoutLine, "kernel_as_built", "kernel_without_lines")
	if listing := fmt.Sprint(got.instructions()); !strings.Contains(listing, "call <elsewhere>") {
		t.Errorf("want the name of a call that the file leaves open: %s", listing)
	}
	runTool(t, k.dir, "objcopy", "--only-keep-debug", k.path, debug)
	annotateHelper(t, "-i", data, "--symfs", k.dir).want(t, withLine, "kernel_as_built", "unreadable_source")
}

package binaries_test

import (
	"bufio"
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"hotbee/internal/base/regularfile"
	"hotbee/internal/format/elffile"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/testkit"
)

// Opening a FIFO that has no writer would block, and so hang this test.
func TestSpecialFilesAreNeverOpened(t *testing.T) {
	root := t.TempDir()
	fifo := filepath.Join(root, "tmp/perf-42.map")
	if err := errors.Join(os.Mkdir(filepath.Dir(fifo), 0o755), syscall.Mkfifo(fifo, 0o644)); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{fifo, root, os.DevNull} {
		_, asBinary := binaries.NewFinder(binaries.Options{}).Open(binaries.Ref{Path: path})
		_, asKernel := binaries.NewFinder(binaries.Options{Vmlinux: path}).Kernel(binaries.KernelRef{})
		if !errors.Is(asBinary, regularfile.ErrNotRegular) || !errors.Is(asKernel, regularfile.ErrNotRegular) {
			t.Errorf("%s: got %v and %v", path, asBinary, asKernel)
		}
	}
	finder := binaries.NewFinder(binaries.Options{SymFS: root})
	if _, err := finder.JITNames(binaries.JITRef{Pid: 42}); !errors.Is(err, regularfile.ErrNotRegular) {
		t.Errorf("got %v", err)
	}
}

func TestGuestVDSO(t *testing.T) {
	b := find(t, binaries.Options{Live: true}, binaries.Ref{Path: "[vdso]"})
	clock := function(t, b, "__*_clock_gettime")
	if got, _ := b.Symbol(clock.FileOffset); got.Name != clock.Symbol {
		t.Errorf("got %+v, want %+v", got, clock)
	}
	for want, ref := range map[error]binaries.Ref{
		binaries.ErrMismatch: {Path: "[vdso]", BuildID: []byte("another kernel's")},
		binaries.ErrNotFound: {Path: "[vdso]"},
	} {
		if _, err := binaries.NewFinder(binaries.Options{}).Open(ref); !errors.Is(err, want) {
			t.Errorf("%+v: got %v, want %v", ref, err, want)
		}
	}
}

func TestProcessInOtherNamespaces(t *testing.T) {
	testkit.NeedRoot(t)
	// At the same path, this namespace has another program.
	dir := t.TempDir()
	inner, path := testkit.CompileC(t, "testdata/contained.c"), filepath.Join(dir, "program")
	place(t, library(t, "gcc", librarySource), path)
	const script = `mount -t tmpfs none "$1" && cp "$2" "$1/program" && exec "$1/program"`
	cmd := exec.Command("sh", "-c", script, "sh", dir, inner)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}
	output := must(cmd.StdoutPipe())(t)
	testkit.Start(t, cmd)
	must(bufio.NewReader(output).ReadString('\n'))(t)
	pid, id := int32(cmd.Process.Pid), buildID(t, inner)

	for _, ref := range []binaries.Ref{
		{Path: path, Pid: pid},
		{Path: path, Pid: pid, BuildID: id},
		{Path: path + " (deleted)", Pid: pid},
	} {
		if b := find(t, binaries.Options{}, ref); !bytes.Equal(b.BuildID(), id) {
			t.Errorf("%+v: found %s", ref, b.Path())
		}
	}
	m := must(binaries.NewFinder(binaries.Options{}).JITNames(binaries.JITRef{Pid: pid}))(t)
	if got := jitNameAt(m, 0x1000, 0); got != "jitted" {
		t.Errorf("got %+v", got)
	}
}

func TestRunningKernelMustBeIdentified(t *testing.T) {
	testkit.NeedRoot(t)
	finder := binaries.NewFinder(binaries.Options{BuildIDDir: t.TempDir()})
	running := elffile.BuildIDFromNotes(testkit.ReadFile(t, "/sys/kernel/notes"))
	table := must(finder.Kernel(binaries.KernelRef{BuildID: running}))(t)
	ref := binaries.KernelRef{RefSymbol: "_stext"}
	ref.RefAddr, _ = table.Address("_stext")
	ref.End, _ = table.Address("_etext")
	must(finder.Kernel(ref))(t)
	ref.End += 16
	if _, err := finder.Kernel(ref); !errors.Is(err, binaries.ErrNotFound) {
		t.Errorf("a kernel that only starts at the same address: got %v", err)
	}
}

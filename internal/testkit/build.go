package testkit

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"hotbee/internal/testkit/artifact"
)

var (
	buildHotbee = sync.OnceValues(func() (string, error) {
		return artifact.Hotbee(artifact.Host, instrumentation()...)
	})
	buildWorkloads = sync.OnceValues(func() (string, error) { return artifact.Workloads(artifact.Host) })
)

// Hotbee returns the path of the hotbee binary, built from this source tree.
// The go command's test cache does not know of that build: pass -count=1.
func Hotbee(t testing.TB) string {
	t.Helper()
	if InGuest() {
		return artifact.GuestHotbee
	}
	path, err := buildHotbee()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Workload returns the path of a program whose cost is known by construction:
// run, churn, gocalls, calls, writes, split.o, split_faster.o, split_slower.o,
// awkward.o or big_writes.o, or of a source such as c/split.bpf.c. Each is
// described in testdata/workloads. The files are shared: do not change them.
func Workload(t testing.TB, name string) string {
	t.Helper()
	dir := artifact.GuestWorkloads
	if !InGuest() {
		NeedLinux(t)
		for _, tool := range []string{"gcc", "clang", "bpftool"} {
			NeedTool(t, tool)
		}
		var err error
		dir, err = buildWorkloads()
		if err != nil {
			t.Fatal(err)
		}
	}
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("no such workload: %v", err)
	}
	return path
}

// CompileBPF compiles a BPF C file and returns the object's path. In a guest
// it takes no flags, and the source must be a .bpf.c in the package's testdata.
func CompileBPF(t testing.TB, source string, flags ...string) string {
	t.Helper()
	return compile(t, "clang", artifact.CompileBPF, source, ".o", flags)
}

// CompileC compiles a user-space C file and returns the program's path. In a
// guest it takes no flags, and the source must be in the package's testdata.
func CompileC(t testing.TB, source string, flags ...string) string {
	t.Helper()
	return compile(t, "gcc", artifact.CompileC, source, "", flags)
}

type compileFunc func(target artifact.Target, source, output string, flags ...string) error

func compile(t testing.TB, tool string, build compileFunc, source, suffix string, flags []string) string {
	t.Helper()
	NeedLinux(t)
	output := filepath.Join(OpenDir(t), strings.TrimSuffix(filepath.Base(source), ".c")+suffix)
	if InGuest() {
		if len(flags) > 0 {
			t.Fatalf("a guest has no compiler for %q: put the settings in a source that includes %s", flags, source)
		}
		if complaint, err := os.ReadFile(source + artifact.GuestSuffix + artifact.GuestErrorSuffix); err == nil {
			t.Fatalf("%s", complaint)
		}
		Copy(t, source+artifact.GuestSuffix, output)
		return output
	}
	NeedTool(t, tool)
	if err := build(artifact.Host, source, output, flags...); err != nil {
		t.Fatal(err)
	}
	return output
}

// Module returns the path of a kernel module that a guest test may load with
// insmod. Its name is "dummy".
func Module(t testing.TB) string {
	t.Helper()
	NeedGuest(t)
	return artifact.GuestModule
}

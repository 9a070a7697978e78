package binaries_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"hotbee/internal/format/elffile"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/testkit"
)

const librarySource = "testdata/library.c"

// tool runs a command line, whose first argument is split at spaces, and returns what it prints.
func tool(t testing.TB, command string, args ...string) string {
	t.Helper()
	fields := strings.Fields(command)
	return testkit.Succeed(t, exec.Command(testkit.NeedTool(t, fields[0]), append(fields[1:], args...)...)).Stdout
}

// library builds a shared library with a compiler and its flags.
func library(t testing.TB, compiler, source string) string {
	t.Helper()
	testkit.NeedLinux(t)
	output := filepath.Join(t.TempDir(), "lib.so")
	fields := strings.Fields(compiler)
	tool(t, fields[0]+" -O2 -g -fPIC -shared -nostdlib -Wl,--build-id", append(fields[1:], "-o", output, source)...)
	return output
}

// x86GCC is a command that compiles for x86-64 on any host that has one.
const x86GCC = "x86_64-linux-gnu-gcc"

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func open(t testing.TB, path string) *binaries.Binary {
	t.Helper()
	b := must(binaries.OpenFile(path))(t)
	t.Cleanup(func() { b.Close() })
	return b
}

func buildID(t testing.TB, path string) []byte {
	t.Helper()
	return must(elffile.ReadBuildID(path))(t)
}

func write(t testing.TB, path string, contents []byte) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, contents, 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

func place(t testing.TB, from string, to ...string) string {
	t.Helper()
	return write(t, filepath.Join(to...), testkit.ReadFile(t, from))
}

func function(t testing.TB, b *binaries.Binary, name string) binaries.Function {
	t.Helper()
	found := b.Functions(name)
	if len(found) != 1 {
		t.Fatalf("%s has %d functions named %s; problems: %v", b.Path(), len(found), name, b.Problems())
	}
	return found[0]
}

// textOffsets returns up to about count file offsets, spread over .text.
func textOffsets(b *binaries.Binary, count uint64) []uint64 {
	var offsets []uint64
	if text := b.File().Section(".text"); text != nil {
		size := min(text.Size, b.Size())
		for at := uint64(0); at < size; at += size/count + 1 {
			offsets = append(offsets, text.Offset+at)
		}
	}
	return offsets
}

// systemLibrary returns the path of a library that the C compiler links against.
func systemLibrary(t testing.TB, name string) string {
	t.Helper()
	testkit.NeedLinux(t)
	return must(filepath.EvalSymlinks(strings.TrimSpace(tool(t, "gcc -print-file-name="+name))))(t)
}

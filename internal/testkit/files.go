package testkit

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// OpenDir is like t.TempDir, but an unprivileged command may use the folder too.
func OpenDir(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	for path, mode := range map[string]os.FileMode{filepath.Dir(dir): 0o755, dir: 0o777} {
		if err := os.Chmod(path, mode); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// ReadFile returns a file's contents.
func ReadFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// Copy copies a file, and lets everyone read and run the copy.
func Copy(t testing.TB, from, to string) {
	t.Helper()
	data := ReadFile(t, from)
	// A child forked meanwhile would hold the file open, and running it would fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(to, data, 0o755); err != nil {
		t.Fatal(err)
	}
}

// LineOf returns the number of the one line of a file that contains text.
func LineOf(t testing.TB, path, text string) int {
	t.Helper()
	before, after, found := strings.Cut(string(ReadFile(t, path)), text)
	if !found || strings.Contains(after, text) {
		t.Fatalf("%s must contain %q exactly once", path, text)
	}
	return strings.Count(before, "\n") + 1
}

// Package testkit is what tests share: rules for skipping, the workloads, the
// hotbee binary and compilers. It imports nothing of the product, so any
// package's tests may use it. docs/development.md shows it at work.
package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"hotbee/internal/testkit/artifact"
	"hotbee/internal/testkit/debian"
)

// Lacks ends a test for want of something that set-up provides. That is a skip
// on a developer's machine and a failure under CI. For what no set-up can give,
// such as a hardware PMU, call t.Skip with the reason.
func Lacks(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("needs %s, which CI must provide", what)
	}
	t.Skipf("needs %s", what)
}

// leaveOutOfQuickSet skips a test under -short, even where its need is met,
// so that 'make test-quick' runs the same tests on every machine.
func leaveOutOfQuickSet(t testing.TB, need string) {
	t.Helper()
	if testing.Short() {
		t.Skipf("needs %s, which the quick tests do without (run 'make test')", need)
	}
}

// NeedLinux skips the test on other systems.
func NeedLinux(t testing.TB) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("needs Linux")
	}
}

// NeedRoot ends a test that is not run by root on Linux.
func NeedRoot(t testing.TB) {
	t.Helper()
	NeedLinux(t)
	leaveOutOfQuickSet(t, "root")
	if os.Geteuid() != 0 {
		Lacks(t, "root (run 'make test')")
	}
}

// NeedTool returns the path of a program, or ends the test if there is none.
// perf-new, bpftool-new and bpf-gcc-new are fetched from a newer Debian.
func NeedTool(t testing.TB, name string) string {
	t.Helper()
	leaveOutOfQuickSet(t, name)
	if tool, ok := debian.FindTool(name); ok {
		path, err := tool.Fetch()
		if err != nil {
			Lacks(t, fmt.Sprintf("%s (%v)", name, err))
		}
		return path
	}
	path, err := exec.LookPath(name)
	if err != nil {
		Lacks(t, fmt.Sprintf("%s (run 'make setup')", name))
	}
	return path
}

// Corpus returns the folder of other people's recordings that HOTBEE_CORPUS
// names, or ends the test if there is none.
func Corpus(t testing.TB) string {
	t.Helper()
	leaveOutOfQuickSet(t, "a corpus of recordings")
	dir := os.Getenv("HOTBEE_CORPUS")
	if dir == "" {
		Lacks(t, "a corpus of recordings (set HOTBEE_CORPUS)")
	}
	if _, err := os.Stat(dir); err != nil {
		t.Fatalf("HOTBEE_CORPUS: %v", err)
	}
	return dir
}

// InGuest reports whether the test runs in a guest kernel.
func InGuest() bool { return GuestKernel() != "" }

// GuestKernel returns the guest's name, such as "6.1-arm64", or "" outside one.
func GuestKernel() string { return os.Getenv(artifact.GuestVariable) }

// GuestBefore reports whether the test runs in a guest whose kernel is older than a version such as "6.6".
func GuestBefore(version string) bool {
	series, _, _ := strings.Cut(GuestKernel(), "-")
	return InGuest() && artifact.CompareVersions(series, version) < 0
}

// NeedKernel skips a test in the guests that are older than the version that brought a feature.
func NeedKernel(t testing.TB, version, feature string) {
	t.Helper()
	if GuestBefore(version) {
		t.Skipf("needs %s, which came with Linux %s", feature, version)
	}
}

// NeedGuest skips a test outside a guest kernel. 'make test-kernels' picks
// tests by name:
//
//	TestGuest...     every guest, with one CPU
//	TestGuestSMP...  every guest, with two CPUs
//	TestGuestPMU...  arm64 guests, with a PMU that counts instructions exactly
//	TestGuestPerf...  guests of this machine's architecture, with its perf
//	TestGuestDebian...  an ordinary Debian that has hotbee's package at hand, under 'make check-install'
//
// A test so named that does not call NeedGuest runs on the host as well.
func NeedGuest(t testing.TB) {
	t.Helper()
	if !strings.HasPrefix(t.Name(), "TestGuest") {
		t.Fatal("this test would never run: a test that needs a guest is named TestGuest...")
	}
	if !InGuest() {
		t.Skip("needs a guest kernel (run 'make test-kernels')")
	}
}

package clang

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// objectRoute ends the errors of a host that cannot compile.
const objectRoute = "or build an object elsewhere with 'hotbee compile FILE.c -o FILE.o' and name that"

// Find returns the compiler: the one named, or clang, or else the newest clang-N on the PATH.
func Find(named string) (string, error) {
	if named != "" {
		path, err := exec.LookPath(named)
		if lookup, ok := errors.AsType[*exec.Error](err); ok {
			return "", fmt.Errorf("cannot run --clang %s: %w", named, lookup.Err)
		}
		return path, err
	}
	if path, err := exec.LookPath("clang"); err == nil {
		return path, nil
	}
	newest, found := 0, ""
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			suffix, isClang := strings.CutPrefix(entry.Name(), "clang-")
			if version, err := strconv.Atoi(suffix); isClang && err == nil && version > newest {
				if path, err := exec.LookPath(entry.Name()); err == nil {
					newest, found = version, path
				}
			}
		}
	}
	if found == "" {
		return "", errors.New("compiling C needs clang, which is not on the PATH; " +
			"install it ('sudo apt install clang libbpf-dev'), " + objectRoute)
	}
	return found, nil
}

// HasLibbpfHeaders reports whether <bpf/bpf_helpers.h> is where clang looks.
func HasLibbpfHeaders() bool {
	for _, folder := range systemIncludes {
		if _, err := os.Stat(folder + "/bpf/bpf_helpers.h"); err == nil {
			return true
		}
	}
	return false
}

var systemIncludes = []string{"/usr/local/include", "/usr/include"}

// target is a machine that a program is compiled for. It matters to code that reads registers.
type target struct{ libbpfName, unameName string }

var targets = map[string]target{
	"amd64": {"x86", "x86_64"}, "x86_64": {"x86", "x86_64"}, "x86": {"x86", "x86_64"},
	"arm64": {"arm64", "aarch64"}, "aarch64": {"arm64", "aarch64"},
}

func (t target) flags() []string {
	// With -target bpf, clang defines no machine and misses the folder of <asm/types.h>. The C library needs both.
	return []string{
		"-D__TARGET_ARCH_" + t.libbpfName, "-D__" + t.unameName + "__",
		"-idirafter", "/usr/include/" + t.unameName + "-linux-gnu",
		"-idirafter", "/usr/" + t.unameName + "-linux-gnu/include",
	}
}

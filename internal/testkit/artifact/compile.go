package artifact

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
)

// CompileC builds a user-space program with debug information. The output path is absolute.
func CompileC(target Target, source, output string, flags ...string) error {
	compiler := "gcc"
	if target.Arch != runtime.GOARCH {
		compiler = target.Machine() + "-linux-gnu-gcc"
	}
	args := []string{"-O2", "-g", filepath.Base(source), "-o", output}
	if target.Guest {
		args = append(args, "-static")
	}
	_, err := Run(filepath.Dir(source), nil, compiler, append(args, flags...)...)
	return err
}

// CompileBPF builds a BPF object with BTF and line information that names no
// folder of this machine. The output path is absolute.
//
// "vmlinux.h" is the running kernel's, whatever the target: CO-RE fits the
// object to another kernel, but struct pt_regs stays this architecture's.
func CompileBPF(target Target, source, output string, flags ...string) error {
	text, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	kernelArch := target.Arch
	if kernelArch == "amd64" {
		kernelArch = "x86"
	}
	args := []string{
		"-O2", "-g", "-target", "bpf", "-fdebug-compilation-dir=.", "-D__TARGET_ARCH_" + kernelArch,
		"-I/usr/" + target.Machine() + "-linux-gnu/include", // Debian's cross headers, where installed
		"-idirafter", "/usr/include/" + Host.Machine() + "-linux-gnu",
		"-c", filepath.Base(source), "-o", output,
	}
	if bytes.Contains(text, []byte("vmlinux.h")) {
		dir, err := kernelHeader()
		if err != nil {
			return err
		}
		// Recent kernels embed tagged structs anonymously; without the extension clang drops them.
		args = append(args, "-I"+dir, "-fms-extensions", "-Wno-microsoft-anon-tag")
	}
	_, err = Run(filepath.Dir(source), nil, "clang", append(args, flags...)...)
	return err
}

// kernelHeader returns a folder that holds the running kernel's vmlinux.h.
func kernelHeader() (string, error) {
	version, err := os.ReadFile("/proc/version")
	if err != nil {
		return "", err
	}
	return Cached("vmlinux-"+Digest(string(version)), func(dir string) error {
		header, err := Run("", nil, "bpftool", "btf", "dump", "file", "/sys/kernel/btf/vmlinux", "format", "c")
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, "vmlinux.h"), []byte(header), 0o644)
	})
}

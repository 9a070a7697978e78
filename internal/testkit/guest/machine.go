package guest

import (
	"archive/tar"
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"hotbee/internal/testkit/artifact"
	"hotbee/internal/testkit/debian"
)

//go:embed init.sh
var initScript []byte

//go:embed init_debian.sh
var debianInitScript []byte

// Machine is one boot of a kernel.
type Machine struct {
	Kernel Kernel
	CPUs   int
	// PMU makes the clock count instructions, which arm64's emulated PMU needs
	// to be exact. Busy time then passes several times slower than on the host.
	PMU bool
	// Debian boots an ordinary Debian under systemd in place of busybox. It is of this machine's architecture.
	Debian bool
	// Files maps absolute paths in the guest to files or folders of this machine.
	Files map[string]string
	// Job is a shell script. It starts in /out, whose contents end up in OutDir.
	Job    string
	OutDir string
	// The serial console. Input may be nil.
	Input   io.Reader
	Console io.Writer
}

// Run boots the machine, and returns the job's exit status once it is off.
func (m Machine) Run(ctx context.Context) (status int, err error) {
	kernel, err := m.Kernel.fetch()
	if err != nil {
		return 0, err
	}
	scratch, err := os.MkdirTemp("", "hotbee-guest-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	initrd, disk := filepath.Join(scratch, "initrd"), filepath.Join(scratch, "disk")
	err = errors.Join(m.writeInitramfs(initrd, kernel), os.WriteFile(disk, nil, 0o600), os.Truncate(disk, 2<<30))
	if err != nil {
		return 0, err
	}

	arguments := m.arguments(filepath.Join(kernel, "vmlinuz"), initrd, disk)
	if m.Debian {
		system, err := debian.System()
		if err != nil {
			return 0, err
		}
		arguments = append(arguments,
			"-drive", "if=none,id=root,format=raw,snapshot=on,file="+system, "-device", "virtio-blk-pci,drive=root")
	}
	qemu := exec.CommandContext(ctx, "qemu-system-"+m.Kernel.Target().Machine(), arguments...)
	qemu.Cancel = func() error { return qemu.Process.Signal(os.Interrupt) } // lets it restore the terminal
	qemu.Stdin = m.Input
	qemu.Stdout = m.Console
	qemu.Stderr = m.Console
	if err := qemu.Run(); err != nil {
		return 0, fmt.Errorf("%s: %w", qemu.Args[0], err)
	}
	return m.collect(disk)
}

func (m Machine) arguments(vmlinuz, initrd, disk string) []string {
	// Two CPUs share one thread: QEMU 7's parallel emulation can crash an x86
	// kernel that patches its own code, which every probe makes it do.
	accel := "tcg,thread=single"
	cpu, console := "max", "ttyS0"
	var args []string
	if m.Kernel.Arch == "arm64" {
		cpu, console = "max,pauth-impdef=on,sve=off", "ttyAMA0"
		board := "virt"
		if m.CPUs > 8 { // the default interrupt controller serves no more
			board += ",gic-version=3"
		}
		args = append(args, "-M", board)
	}
	if m.PMU {
		args = append(args, "-icount", "shift=0,sleep=off")
	}
	return append(args,
		"-accel", accel, "-cpu", cpu, "-smp", strconv.Itoa(max(m.CPUs, 1)), "-m", "2048",
		"-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
		"-chardev", "stdio,id=console,signal=off", "-serial", "chardev:console",
		"-drive", "if=none,id=out,format=raw,cache=unsafe,file="+disk, "-device", "virtio-blk-pci,drive=out",
		"-kernel", vmlinuz, "-initrd", initrd,
		"-append", "console="+console+" quiet panic=-1 oops=panic no_timer_check cryptomgr.notests "+
			artifact.GuestVariable+"="+m.Kernel.Name)
}

func (m Machine) writeInitramfs(to, kernel string) (err error) {
	file, err := os.Create(to)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	a := initramfs{bufio.NewWriter(file), map[string]bool{}}
	script, filesRoot := initScript, "/"
	if m.Debian {
		script, filesRoot = debianInitScript, "/added"
	}
	a.file("/init", script)
	a.dir(filesRoot)
	a.file("/job", []byte(m.Job))
	a.file("/etc/passwd", []byte("root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n"))
	a.file("/etc/group", []byte("root:x:0:\nnogroup:x:65534:\n"))
	if err := a.copy("/", filepath.Join(kernel, "root")); err != nil {
		return err
	}
	for name, from := range m.Files {
		if err := a.copy(path.Join(filesRoot, name), from); err != nil {
			return err
		}
	}
	return a.finish()
}

// collect reads the archive of /out that the guest wrote to its disk.
func (m Machine) collect(disk string) (status int, err error) {
	file, err := os.Open(disk)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	var statusText []byte
	for archive := tar.NewReader(file); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return 0, fmt.Errorf("files from the guest: %w", err)
		}
		name := path.Clean(header.Name)
		if header.Typeflag != tar.TypeReg || !filepath.IsLocal(name) {
			continue
		}
		data, err := io.ReadAll(archive)
		if err != nil {
			return 0, err
		}
		if name == ".status" {
			statusText = data
		} else if m.OutDir != "" {
			to := filepath.Join(m.OutDir, name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(to), 0o755), os.WriteFile(to, data, 0o644)); err != nil {
				return 0, err
			}
		}
	}
	if statusText == nil {
		return 0, errors.New("the guest stopped before its job ended")
	}
	return strconv.Atoi(strings.TrimSpace(string(statusText)))
}

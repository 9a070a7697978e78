package features

import (
	"errors"
	"io/fs"
	"math"
	"os"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
	ebpffeatures "github.com/cilium/ebpf/features"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"hotbee/internal/capture/bpfinfo"
	"hotbee/internal/capture/host"
	"hotbee/internal/capture/loader"
	"hotbee/internal/capture/runstats"
	"hotbee/internal/format/perfdata"
)

const probeName = "hotbee_probe"

// emptyProgram returns 0. It has BTF, without which nothing can attach to it.
func emptyProgram(kind ebpf.ProgramType) *ebpf.ProgramSpec {
	integer := &btf.Int{Name: "int", Size: 4, Encoding: btf.Signed}
	context := btf.FuncParam{Name: "ctx", Type: &btf.Pointer{Target: &btf.Void{}}}
	signature := &btf.FuncProto{Return: integer, Params: []btf.FuncParam{context}}
	first := btf.WithFuncMetadata(asm.Mov.Imm(asm.R0, 0), &btf.Func{Name: probeName, Type: signature})
	return &ebpf.ProgramSpec{
		Name: probeName, Type: kind, License: loader.License,
		Instructions: asm.Instructions{first.WithSymbol(probeName), asm.Return()},
	}
}

var (
	networkLoader = loader.Loader{Subject: "an empty program", Needs: host.LoadNetworkBPF}
	tracingLoader = loader.Loader{Subject: "an empty program", Needs: host.LoadTracingBPF}
)

func tryLoad(by loader.Loader, kind ebpf.ProgramType) error {
	program, err := by.Program(emptyProgram(kind))
	if err != nil {
		return err
	}
	return program.Close()
}

// ReadingPrograms is listing and copying the loaded programs.
func ReadingPrograms() Result {
	for _, err := range bpfinfo.Programs.IDs(math.MaxInt32 - 1) {
		if errors.Is(err, unix.ENOSYS) {
			return absent("this kernel or sandbox has no BPF (CONFIG_BPF_SYSCALL)", "")
		}
		if err != nil {
			return tried(err, host.ReadBPF)
		}
	}
	return present("")
}

// LoadRecords is hearing of programs as they are loaded.
func LoadRecords() Result {
	err := tryOwnEvent(perfdata.PMUSoftware, userOnly|perfdata.FlagBPFEvent|perfdata.FlagKsymbol)
	if errors.Is(err, unix.EINVAL) {
		return absent("perf events report BPF programs from Linux 5.1", "")
	}
	return unlessDenied(err, host.SampleUser)
}

// JIT is programs running as native code, which alone has addresses of its own to sample.
func JIT() Result {
	enabled, ok := host.Sysctl("net.core.bpf_jit_enable")
	harden, _ := host.Sysctl("net.core.bpf_jit_harden")
	switch {
	case !ok:
		return Result{
			Detail: "net.core.bpf_jit_enable is not visible from this network namespace, or the kernel has no JIT",
		}
	case enabled == 0:
		return absent("programs are interpreted", "run 'sudo sysctl net.core.bpf_jit_enable=1', then load them again")
	case harden == 2:
		return Result{
			Outcome: Present,
			Detail:  "net.core.bpf_jit_harden is 2, which changes the code and can hide it",
			Fix:     "run 'sudo sysctl net.core.bpf_jit_harden=1'",
		}
	}
	return present("")
}

// KernelBTF is the kernel's description of its own types.
func KernelBTF() Result {
	_, err := os.Stat("/sys/kernel/btf/vmlinux")
	if errors.Is(err, fs.ErrNotExist) {
		return absent("this kernel was built without CONFIG_DEBUG_INFO_BTF", "")
	}
	return tried(err, host.ReadBPF)
}

// NetworkPrograms is loading XDP and tc programs.
func NetworkPrograms() Result { return tried(tryLoad(networkLoader, ebpf.XDP), host.LoadNetworkBPF) }

// TracingPrograms is loading the kinds of program that filter events.
func TracingPrograms() Result {
	return tried(tryLoad(tracingLoader, ebpf.PerfEvent), host.LoadTracingBPF)
}

// RunStatistics is the kernel counting and timing each program's runs.
func RunStatistics() Result {
	stats, err := runstats.Enable()
	if errors.Is(err, runstats.ErrTooOld) {
		return absent("BPF_ENABLE_STATS came with Linux 5.8", "run 'sudo sysctl kernel.bpf_stats_enabled=1'")
	}
	if err == nil {
		err = stats.Close()
	}
	return tried(err, host.CountBPFRuns)
}

// Fentry is attaching to the entry of a BPF program. It tries one of its own, which never runs.
func Fentry() Result {
	target, err := tracingLoader.Program(emptyProgram(ebpf.SocketFilter))
	if err != nil {
		return unlessDenied(err, host.LoadTracingBPF)
	}
	defer target.Close()
	spec := emptyProgram(ebpf.Tracing)
	spec.AttachType = ebpf.AttachTraceFEntry
	spec.AttachTarget = target
	spec.AttachTo = probeName
	program, err := tracingLoader.Program(spec)
	if err != nil {
		return tried(err, host.LoadTracingBPF)
	}
	defer program.Close()
	attached, err := link.AttachTracing(link.TracingOptions{Program: program})
	if err == nil {
		err = attached.Close()
	}
	return tried(err, host.LoadTracingBPF)
}

// UprobeLinks is uprobe_multi, which attaches and detaches far faster than single uprobes.
func UprobeLinks() Result {
	if err := tryLoad(tracingLoader, ebpf.PerfEvent); err != nil {
		return unlessDenied(err, host.LoadTracingBPF)
	}
	err := ebpffeatures.HaveBPFLinkUprobeMulti()
	if errors.Is(err, ebpf.ErrNotSupported) {
		return absent("uprobe_multi came with Linux 6.6; single uprobes work, and take longer to detach", "")
	}
	return tried(err, host.LoadTracingBPF)
}

package percall

import (
	"runtime"
	"slices"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/features"

	"hotbee/internal/capture/host"
	"hotbee/internal/capture/procfs"
)

func verifies(code ...asm.Instruction) bool {
	program, err := ebpf.NewProgramWithOptions(&ebpf.ProgramSpec{
		Name: "hotbee_check", Type: ebpf.Kprobe, License: "Dual MIT/GPL",
		Instructions: append(code, asm.Mov.Imm(asm.R0, 0), asm.Return()),
	}, ebpf.ProgramOptions{LogDisabled: true})
	return err == nil && program.Close() == nil
}

// canReadValue tries bpf_perf_event_read_value, which some 6.12 kernels reject.
func canReadValue() bool {
	events, err := ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.PerfEventArray})
	if err != nil {
		return false
	}
	defer events.Close()
	const valueSize = 24
	return verifies(
		asm.LoadMapPtr(asm.R1, events.FD()), asm.Mov.Imm(asm.R2, 0),
		asm.Mov.Reg(asm.R3, asm.RFP), asm.Add.Imm(asm.R3, -valueSize), asm.Mov.Imm(asm.R4, valueSize),
		asm.FnPerfEventReadValue.Call(),
	)
}

// canSkipReturns says whether a probe may carry out the RET that it sits on. Writing registers can be
// tried, but skipping the instruction cannot be tried safely, hence the version. A shadow stack would
// not be popped, so a CPU on which programs may have one is left to step.
func canSkipReturns() bool {
	return runtime.GOARCH == "amd64" && host.Current().KernelAtLeast(6, 18) && !mayHaveShadowStacks() &&
		verifies(asm.LoadMem(asm.R2, asm.R1, 0, asm.DWord), asm.StoreMem(asm.R1, 0, asm.R2, asm.DWord))
}

func mayHaveShadowStacks() bool {
	flags := strings.Fields(procfs.Fields("/proc/cpuinfo")["flags"])
	return len(flags) == 0 || slices.Contains(flags, "user_shstk")
}

// canProbeInBulk says whether uprobe_multi is there. Before Linux 6.10 it saw only a process's first thread.
func canProbeInBulk() bool {
	return host.Current().KernelAtLeast(6, 10) && features.HaveBPFLinkUprobeMulti() == nil
}

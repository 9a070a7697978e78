package percall

import (
	"runtime"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/features"

	"hotbee/internal/capture/host"
	"hotbee/internal/capture/loader"
)

// canReadValue tries bpf_perf_event_read_value, which some 6.12 kernels reject.
func canReadValue() bool {
	checker := loaderOf("a trial program")
	events, err := checker.Map(&ebpf.MapSpec{Type: ebpf.PerfEventArray})
	if err != nil {
		return false
	}
	defer events.Close()
	const valueSize = 24
	code := asm.Instructions{
		asm.LoadMapPtr(asm.R1, events.FD()),
		asm.Mov.Imm(asm.R2, 0),
		asm.Mov.Reg(asm.R3, asm.RFP),
		asm.Add.Imm(asm.R3, -valueSize),
		asm.Mov.Imm(asm.R4, valueSize),
		asm.FnPerfEventReadValue.Call(),
		asm.Mov.Imm(asm.R0, 0),
		asm.Return(),
	}
	spec := ebpf.ProgramSpec{Name: "hotbee_check", Type: ebpf.Kprobe, License: loader.License, Instructions: code}
	program, err := checker.Program(&spec)
	return err == nil && program.Close() == nil
}

// ReturnProbesPay says whether Sealed is worth asking for. x86 single-steps a probed RET, at four times the
// cost of a return probe. Before Linux 6.14 return probes could kill programs under seccomp or with shadow stacks.
func ReturnProbesPay() bool {
	return runtime.GOARCH == "amd64" && host.Current().KernelAtLeast(6, 14) && canProbeInBulk()
}

// canProbeInBulk says whether uprobe_multi is there. Before Linux 6.10 it saw only a process's first thread.
func canProbeInBulk() bool {
	return host.Current().KernelAtLeast(6, 10) && features.HaveBPFLinkUprobeMulti() == nil
}

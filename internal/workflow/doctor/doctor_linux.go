// Package doctor tries everything that hotbee's commands ask of a host.
package doctor

import (
	"os"
	"runtime"

	"hotbee/internal/capture/event"
	"hotbee/internal/capture/features"
	"hotbee/internal/capture/host"
	"hotbee/internal/view/checkup"
	"hotbee/internal/view/jsonview"
)

const essential, optional = true, false

// Examine runs every probe, as the user who runs hotbee.
func Examine() *checkup.Report {
	state := host.Current()
	catalog := event.HostCatalog()
	defer catalog.Close()
	report := &checkup.Report{
		Kernel: state.Release, Arch: runtime.GOARCH, UID: os.Geteuid(), CanProfileBPF: true,
		Container: jsonview.Known(state.Container), Lockdown: jsonview.Known(state.Lockdown),
	}
	var group string
	add := func(name, title string, isEssential bool, neededFor string, result features.Result) {
		check := checkup.Check{
			Name: name, Group: group, Title: title, Essential: isEssential, NeededFor: neededFor,
			Detail: jsonview.Known(result.Detail), Fix: jsonview.Known(result.Fix),
		}
		if result.Outcome != features.Unknown {
			check.Available = new(result.Outcome == features.Present)
		}
		report.CanProfileBPF = report.CanProfileBPF && (!isEssential || !check.Failed())
		report.Checks = append(report.Checks, check)
	}

	group = "Sampling"
	add("user_sampling", "user code", essential, "record", features.UserSampling())
	add("kernel_sampling", "kernel code", essential, "samples in BPF programs", features.KernelSampling())
	add("cpu_sampling", "whole CPUs", optional, "-a, -C, top and agent", features.CPUSampling())
	add("kernel_symbols", "kernel symbols", essential, "naming BPF programs and helpers", features.KernelSymbols())
	add("hardware_counters", "hardware counters", optional, "cycles, and samples while interrupts are off",
		features.HardwareCounters(catalog))
	add("hardware_trace", "hardware trace", optional, "-e intel_pt// and -e cs_etm//", features.HardwareTrace(catalog))

	group = "BPF"
	add("read_programs", "reading programs", essential, "source lines, prog and map", features.ReadingPrograms())
	add("jit", "JIT", essential, "telling programs and their lines apart", features.JIT())
	add("load_records", "load notices", optional, "programs loaded while recording", features.LoadRecords())
	add("real_time", "real-time priority", optional, "catching programs that live under a millisecond",
		features.RealTime())
	add("network_programs", "network programs", optional, "demo and run", features.NetworkPrograms())
	add("run_statistics", "run statistics", optional, "runs per second and time per run", features.RunStatistics())
	add("fentry", "fentry", optional, "counters per run in stat --prog", features.Fentry())

	group = "Tracing"
	add("tracepoints", "tracepoints", optional, "-e SYSTEM:NAME", features.Tracepoints(catalog))
	add("kprobes", "kprobes", optional, "-e kprobe:FUNCTION", features.Probes(catalog, "kprobe"))
	add("uprobes", "uprobes", optional, "-e uprobe:FILE:FUNCTION and stat --func", features.Probes(catalog, "uprobe"))
	add("uprobe_multi", "uprobe links", optional, "a quick exit from stat --func", features.UprobeLinks())
	add("tracing_programs", "tracing programs", optional, "--filter, -e filter.c and stat", features.TracingPrograms())
	add("kernel_btf", "kernel BTF", optional, "filters that read kernel structs", features.KernelBTF())

	group = "Compiling"
	add("clang", "clang", optional, "C files; objects and --filter need no compiler", features.Compiler())
	add("libbpf_headers", "libbpf headers", optional, "C files that include <bpf/...>", features.LibbpfHeaders())
	return report
}

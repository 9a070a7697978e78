package sentence

import (
	"fmt"

	"hotbee/internal/profile"
	"hotbee/internal/view/term"
)

func ofDepartures(n *profile.Notice) string {
	switch n.Kind {
	case profile.CPUsOffline:
		return "of the CPUs asked for, only these are online: " + name(n, 0)
	case profile.EventReplaced:
		return "this machine cannot sample " + n.Event + ", so using " + name(n, 0)
	case profile.RingsShrunk:
		return "the rings have " + term.Plural(n.Count, "page") + ", since -m left no locked memory for the records " +
			"of mappings; raise 'ulimit -l'"
	case profile.RateLimited:
		return fmt.Sprintf("sampling %s at %d Hz, the limit that kernel.perf_event_max_sample_rate sets",
			n.Event, n.Count)
	case profile.BinariesNotCached:
		return "the build-ID cache was not filled, so source lines and dwarf stacks will not outlive a rebuild: " +
			n.Cause + "; -N leaves it alone"
	case profile.EndedInDelay:
		return "it all ended before the delay of -D was over, so nothing was measured"
	case profile.SizeReached:
		return "the recording stopped on reaching its --max-size of " + term.Bytes(n.Count)
	}
	return ""
}

func ofOldKernel(n *profile.Notice) string {
	lacks := "this kernel lacks " + name(n, 0) + " (Linux " + name(n, 1) + "), so "
	switch n.Kind {
	case profile.KernelLacksLostCount:
		return lacks + "samples lost in the last moments go uncounted"
	case profile.KernelLacksBuildIDs:
		return lacks + "a binary that is replaced during the recording may be taken for its successor"
	case profile.KernelLacksTextPokes:
		return lacks + "changes to the kernel's code are not recorded"
	case profile.KernelLacksCgroups:
		return lacks + "cgroups are not named"
	case profile.KernelLacksBPFEvents:
		return lacks + "BPF programs are found by polling, which misses short-lived ones without counting them"
	case profile.KernelLacksClockID:
		return lacks + "times are on perf's own clock"
	}
	return ""
}

func ofHost(n *profile.Notice) string {
	const hidesCode = "which hides BPF code from /proc/kallsyms: " +
		"trampolines that are older than the recording show as addresses"
	switch n.Kind {
	case profile.InPIDNamespace:
		return "hotbee runs in a PID namespace, so tasks outside it have the pid 0 and their user code is not named; " +
			"run it in the host's (--pid=host, hostPID)"
	case profile.NoKernelNames:
		return "kernel functions are not named: " + n.Cause
	case profile.JITDisabled:
		return "net.core.bpf_jit_enable is 0, so new BPF programs are interpreted, " +
			"and their time shows only as the kernel's ___bpf_prog_run"
	case profile.JITHardened:
		return fmt.Sprintf("net.core.bpf_jit_harden is %d, %s", n.Count, hidesCode)
	case profile.JITUnlisted:
		return "net.core.bpf_jit_kallsyms is 0, " + hidesCode
	case profile.NativeCodeWithheld:
		return "BPF programs lack their native code, so their samples have no lines: " + n.Cause
	case profile.RegistersHidden:
		return "the kernel's lockdown hides its registers, " +
			"so time in the smallest helpers may not reach the program that called them"
	case profile.SampledInUserMode:
		return "only user space is sampled, so no time in BPF programs shows: " + n.Cause
	case profile.NoCgroupsInSamples:
		return "samples have no cgroup: that needs Linux 5.7 with CONFIG_CGROUP_PERF"
	case profile.MappingsDenied:
		return "the code of some processes that were already running is not named: " +
			"reading their mappings needs CAP_SYS_PTRACE"
	case profile.UntrustedTSC:
		return "the kernel does not trust the time stamp counter, so the trace has no times and may mix up threads; " +
			"use --per-thread"
	case profile.ProgramsDenied:
		return "the code of BPF programs is not kept: " + n.Cause
	}
	return ""
}

func ofMisses(n *profile.Notice) string {
	const cameOnline = " came online during the recording"
	switch n.Kind {
	case profile.WatcherNotStarted:
		return "short-lived BPF programs may be missed, since their watcher did not start: " + n.Cause
	case profile.WatcherNotRealTime, profile.WatcherFailed:
		return "short-lived BPF programs may be missed: " + n.Cause
	case profile.ProgramsLetGo:
		return "writing fell so far behind that some BPF programs had to be let go"
	case profile.ProgramsNotCopied:
		return "some BPF programs could not be copied: " + n.Cause
	case profile.BTFOrMapsNotCopied:
		return "the source or the maps of some BPF programs could not be copied: " + n.Cause
	case profile.TrampolinesNotCopied:
		return "the code of some BPF trampolines could not be copied"
	case profile.HoldersIncomplete:
		return "some owners and attachments of BPF programs are missing: " +
			"the recording ended before every process had been looked at"
	case profile.CPUNotCovered:
		return "CPU " + name(n, 0) + cameOnline + " and is not covered: " + n.Cause
	case profile.CPUCoveredLate:
		return "CPU " + name(n, 0) + cameOnline + ", and up to two seconds of its samples are missing"
	case profile.ModuleReplaced:
		return "module " + name(n, 0) + " took the addresses of " + name(n, 1) + " at once, " +
			"so the last samples of the latter may go to the former"
	}
	return ""
}

func ofLosses(n *profile.Notice) string {
	switch n.Kind {
	case profile.RecorderLostSamples:
		return fmt.Sprintf("lost %s (%s); try a lower rate (-F), larger rings (-m) or a faster disk",
			term.Plural(n.Count, "sample"), term.Percent(n.Percent))
	case profile.RecorderLostMappings:
		return "lost " + term.Plural(n.Count, "record") + " of mappings and tasks, so " + withoutMappings +
			"; try larger rings (-m)"
	case profile.RecorderLostTrace:
		return "the hardware trace has " + term.Plural(n.Count, "gap") + " where its buffer was full; " +
			"try a larger one (-m ,SIZE), --filter or --snapshot"
	case profile.RecorderMissedCode:
		return "missed the code of " + term.Plural(n.Count, "BPF program") + ", of which only the name is kept"
	case profile.RecorderMissedLoads:
		return "lost " + term.Plural(n.Count, "record") +
			" of BPF loads and unloads, so some programs may lack even a name"
	case profile.RecorderThrottled:
		return "the kernel throttled sampling " + term.Plural(n.Count, "time") +
			", which leaves gaps; lower the rate with -F or -c"
	case profile.LastCountsMissing:
		return fmt.Sprintf("at most %d programs are held, so the last counts of %d others may be missing; "+
			"their samples are then left out of a diff too", n.Limit, n.Count)
	case profile.ProfileLost:
		return "one profile is lost: " + n.Cause
	case profile.RecordingNotKept:
		return "cannot keep recordings as asked: " + n.Cause
	}
	return ""
}

func ofFilters(n *profile.Notice) string {
	switch n.Kind {
	case profile.FilterBlindToBPF:
		return "a filtered sampling event misses the time inside kprobe, tracepoint and perf_event programs: " +
			"the kernel drops those samples without counting them"
	case profile.HitsSkipped:
		return n.Event + ": the kernel skipped " + term.Plural(n.Count, "hit") +
			", of any task, because a BPF program was already running on that CPU"
	case profile.ArgumentsUnreadable:
		return n.Event + ": " + term.Plural(n.Count, "argument") + " could not be read, because the memory was not " +
			"paged in or the address was none; such a string shows as (fault), and a number as 0"
	case profile.TasksUnprobed:
		return "user probes were not in the " + term.Plural(n.Count, "task") +
			" that the target forked meanwhile; -a probes every process"
	}
	return ""
}

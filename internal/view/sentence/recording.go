package sentence

import (
	"fmt"
	"strings"

	"hotbee/internal/base/wording"
	"hotbee/internal/profile"
)

func ofRecording(n *profile.Notice) string {
	const newer = "skipped what is newer than this hotbee: "
	counted := func(one, many string) string { return wording.Counted(n.Count, one, many) }
	switch n.Kind {
	case profile.Damaged, profile.RecorderNote, profile.SymbolFault:
		return n.Cause
	case profile.Unfinished:
		return "the recording is unfinished: its recorder was killed or is still running, " +
			"so its last moments may be missing"
	case profile.MalformedRecords:
		return fmt.Sprintf("%s damaged and skipped, the first at offset %d: %s",
			counted("record was", "records were"), n.Offset, n.Cause)
	case profile.DamagedBPF:
		return counted("piece of BPF data is", "pieces of BPF data are") + " damaged and not used, first " + n.Cause
	case profile.LostSamples:
		return fmt.Sprintf("%s lost (%.1f%%) because the recorder fell behind; record with a larger -m or a lower -F",
			counted("sample was", "samples were"), n.Percent)
	case profile.LostRecords:
		return fmt.Sprintf("%s lost because the recorder fell behind, and the file does not say of which kind: "+
			"up to %.1f%% of the samples, or mappings, without which %s; record with a larger -m or a lower -F",
			counted("record was", "records were"), n.Percent, withoutMappings)
	case profile.LostMappings:
		return counted("record of mappings and tasks was", "records of mappings and tasks were") + " lost, so " +
			withoutMappings + "; record with a larger -m"
	case profile.Throttled:
		return "the kernel throttled sampling " + counted("time", "times") +
			", so some time went unsampled; record with a lower -F"
	case profile.MissedCode:
		return "the code of " + counted("BPF program", "BPF programs") +
			" is not in the recording, so there is a name but no source or instructions"
	case profile.MissedLoads:
		return counted("load or unload", "loads or unloads") +
			" of BPF programs went unseen, so some programs may be missing altogether"
	case profile.StacksOverBudget:
		return fmt.Sprintf("%s cut to the innermost %d frames, so outer callers get too little; %s",
			counted("stack is", "stacks are"), n.Limit, overBudget)
	case profile.OutputsOverBudget:
		return "the output of " + counted("sample", "samples") + " shows as " + profile.OutputOverBudget + "; " + overBudget
	case profile.CodeOverBudget:
		return "the code of " + counted("BPF program", "BPF programs") + " is left out; " + overBudget
	case profile.OrderOverBudget:
		return "some records are out of the order of time; " + overBudget
	case profile.NewerFormat:
		return counted("hotbee record is", "hotbee records are") +
			" in a newer format and skipped; upgrade hotbee to read the recording whole"
	case profile.NewerRecords:
		return newer + counted("record", "records")
	case profile.NewerFeatures:
		return newer + counted("header feature", "header features")
	case profile.NewerAttributes:
		return newer + counted("event's last attributes", "events' last attributes")
	case profile.AuxSamples:
		return "the pieces of hardware trace inside samples (--aux-sample) are not decoded; " +
			"the samples themselves are read"
	}
	return ofSymbols(n)
}

func ofSymbols(n *profile.Notice) string {
	switch n.Kind {
	case profile.MoreSymbolFaults:
		return fmt.Sprintf("%d more binaries have such faults", n.Count)
	case profile.MissingBinaries:
		return fmt.Sprintf("addresses are shown without names for %s not found on this machine (%s); "+
			"--symfs names a folder to look in", wording.Counted(len(n.Names), "binary", "binaries"), someNames(n))
	case profile.UncheckedBinaries:
		return fmt.Sprintf("names may be wrong for %s (%s): the recording is from another host and has no build ID "+
			"to check this machine's copy against", wording.Counted(len(n.Names), "binary", "binaries"), someNames(n))
	case profile.NoUnwinder:
		return "stacks end where user code begins: " + n.Cause
	case profile.CutStacks:
		return fmt.Sprintf("%d%% of the stacks are deeper than the copy that was recorded, and lack their outer "+
			"callers; --call-graph dwarf,SIZE copies up to 65528 bytes", int(n.Percent))
	case profile.ObjectUnused:
		return "no program of the recording came from " + name(n, 0) + " as it is now, so it added nothing"
	case profile.ObjectWithoutDWARF:
		return name(n, 0) + " has no DWARF, so inlined calls are not known; " +
			"name the object as it was before 'llvm-strip -g'"
	case profile.ObjectSourceStale:
		return name(n, 1) + " has changed since " + name(n, 0) + " was built, so only its lines with code are kept"
	}
	return ""
}

// someNames is for a sentence that has already counted them.
func someNames(n *profile.Notice) string {
	const shown = 4
	if len(n.Names) > shown {
		return strings.Join(n.Names[:shown], ", ") + ", …"
	}
	return strings.Join(n.Names, ", ")
}

func ofTrace(n *profile.Notice) string {
	switch n.Kind {
	case profile.NoTrace:
		return "--itrace has no effect: " + name(n, 0) + " holds no hardware trace"
	case profile.TraceWithoutInfo:
		return "the recording holds a hardware trace, but not the AUXTRACE_INFO record that says how to decode it"
	case profile.TraceUnsupported:
		return "the recording holds a hardware trace of " + name(n, 0) +
			", which hotbee does not decode; it reads Intel PT and CoreSight"
	case profile.TraceOfArm32:
		return "the trace is of 32-bit Arm's ETMv3 or PTM, which hotbee does not decode"
	case profile.TraceLettersIgnored:
		return fmt.Sprintf("hotbee does not act on the --itrace letters %q", name(n, 0))
	case profile.TraceWithoutBranches:
		return "the trace was recorded with branch=0, so it does not say which instructions ran"
	case profile.TraceOfUnknownSource:
		return fmt.Sprintf("the trace has data with the ID %#x, which is no CPU's, and that was passed over", n.Offset)
	case profile.TraceCodeReplaced:
		return "the trace has no times of its own, and " + name(n, 0) + " took the place of other code while a part " +
			"of it was written; that part was decoded with the newer code"
	case profile.TraceFaults:
		where := ""
		if n.Offset != 0 {
			where = fmt.Sprintf(" at %#x", n.Offset)
		}
		return fmt.Sprintf("the trace could not be followed in %s, first%s: %s",
			wording.Counted(n.Count, "place", "places"), where, n.Cause)
	case profile.TraceEmpty:
		return "the trace holds no instructions: it has no synchronization point, or the traced code never ran"
	case profile.TracePartlyFollowed:
		return "parts of the trace could not be followed, the first because of this: " + n.Cause
	case profile.TraceWithoutSource:
		return "no BPF program and no code with source lines ran in the trace; try --insn-trace or --call-trace"
	}
	return ""
}

const withoutMappings = "some user code and threads may have no name or the wrong one"

const overBudget = "a file of this size is not given the memory for more, so record without compression"

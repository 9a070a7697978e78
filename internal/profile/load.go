package profile

import (
	"fmt"
	"slices"
	"strings"

	"hotbee/internal/base/wording"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/bpfprog"
)

// Load is one life of a program.
type Load struct {
	*Program
	// ID is the kernel's. It is 0 for classic BPF, and where only a symbol was seen.
	ID uint32
	// Code has this load's addresses and maps. It is nil if the load was gone before it could be copied.
	Code *bpfprog.Program
	// Symbols are the kernel's names for its functions. Their tags can differ from those in Code.
	Symbols []string
	// Loaded is 0 for a load that was there before the recording, and Unloaded for one that outlived it.
	Loaded, Unloaded uint64
	// Loader is the thread that loaded it during the recording, or nil.
	Loader *Thread
	// ByWorkload says that the loader was one of the sampled processes.
	ByWorkload  bool
	Maps        []annex.Map // with their full names, where BTF has them
	Owners      []annex.Owner
	Attachments []annex.Attachment
	// Counts are the kernel's statistics, for each interval in which they were read.
	Counts []RunCount
	// TestRun is set if 'hotbee run' drove the load.
	TestRun *annex.TestRun
	// Boot is nil unless the profile is the sum of several. Then kernel is from the recording that Code is from.
	Boot   *Boot
	kernel KernelSymbols
}

// RunCount is a load's runs in a span of time, in any task on the host.
type RunCount struct {
	Span
	annex.Timing
}

// Owner names who held the load: its processes and pins, or else its loader. It is "" if unknown.
func (l *Load) Owner() string {
	var names []string
	for _, owner := range l.Owners {
		if owner.Pin != "" {
			names = append(names, owner.Pin)
		} else {
			names = append(names, fmt.Sprintf("%s(%d)", owner.Comm, owner.Pid))
		}
	}
	if len(names) == 0 && l.Loader != nil {
		return fmt.Sprintf("%s(%d)", l.Loader.Comm, l.Loader.Pid)
	}
	return joinDistinct(names)
}

// Tenant names the load's one owner in a way that outlasts a restart, as the agent's metrics do. It is "" if unknown.
func (l *Load) Tenant() string {
	owner, found := annex.Principal(l.Owners)
	if !found && l.Loader != nil {
		return l.Loader.Comm
	}
	return owner.Name()
}

// OwnersOf names the first few owners of some loads. It is "" if none is known.
func OwnersOf(loads []*Load) string {
	const shown = 3
	var names []string
	for _, load := range loads {
		if owner := load.Owner(); owner != "" {
			names = append(names, owner)
		}
	}
	slices.Sort(names)
	return wording.List(slices.Compact(names), shown)
}

// Attach names what the load was attached to. It is "" if nothing is known.
func (l *Load) Attach() string {
	var names []string
	for _, attachment := range l.Attachments {
		names = append(names, strings.TrimSpace(attachment.Hook+" "+attachment.Target))
	}
	return joinDistinct(names)
}

func joinDistinct(names []string) string {
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}

// HasLines reports whether the load came with line records.
func (l *Load) HasLines() bool { return l.Code != nil && len(l.Code.Raw.LineInfo) > 0 }

// maskedHooks are parts of the names of tracepoints and functions that the kernel reaches with interrupts off.
var maskedHooks = []string{
	"sched_switch", "sched_wak", "sched_migrate", "sched_stat", "sched_ext", "irq_handler", "hrtimer_expire",
	"ttwu_", "enqueue_task", "dequeue_task", "finish_task_switch", "cpu_idle",
}

// RunsWithInterruptsOff reports whether the load is on a hook where a timer mostly cannot sample.
func (l *Load) RunsWithInterruptsOff() bool {
	if l.Type == "perf_event" {
		return true
	}
	attach := l.Attach()
	return slices.ContainsFunc(maskedHooks, func(hook string) bool { return strings.Contains(attach, hook) })
}

// Distinct tells a subprogram from an earlier one of the same name, as linked objects can have.
// It returns "" for one whose name is enough.
func (l *Load) Distinct(subprogram int) string {
	if l.Code == nil {
		return ""
	}
	name := l.Code.Funcs[subprogram].Name
	isNamesake := func(f *bpfprog.Func) bool { return f.Name == name }
	if name == "" || !slices.ContainsFunc(l.Code.Funcs[:subprogram], isNamesake) {
		return ""
	}
	return fmt.Sprintf("%s#%d", name, subprogram)
}

package record

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/event"
	"hotbee/internal/capture/host"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/format/perfdata"
)

// eventSet is the open events and their rings.
type eventSet struct {
	plan   *Plan
	opener *perfevent.Opener
	rings  ringSet
	// tracker reports the target's mappings and threads: the first event where that covers the
	// whole target, or else a dummy whose records pass in the file for the first event's.
	tracker *Event
	all     []*Event // in the order of opening, with the tracker
	alive   []Descriptor
}

// place is where an event is opened.
type place struct{ tid, cpu int }

// externalIDs start far above the IDs that the kernel counts up from 1.
const externalIDs = 1 << 62

func (set *eventSet) open() error {
	p, first := set.plan, set.plan.Events[0]
	set.all, set.tracker = slices.Clone(p.Events), first
	coversTarget := !first.External && !first.pauses && !first.EveryTask && !first.NoInherit && first.CPUs == nil && len(p.Options.Target.CPUs) == 0
	// Tracking starts first. Samples from then on would show the recorder's own start where it is among the target.
	if !coversTarget || p.SystemWide || slices.Contains(p.Pids, os.Getpid()) {
		set.tracker = &Event{Event: event.Event{Name: "dummy", LevelsSet: true, Attr: perfdata.Attr{
			Type: perfdata.PMUSoftware, Config: perfdata.SoftwareDummy, SampleType: first.Attr.SampleType & originFields,
			Flags: perfdata.FlagSampleIDAll | perfdata.FlagExcludeKernel, ReadFormat: perfdata.ReadLost,
		}}}
		p.setClock(&set.tracker.Attr)
		set.all = append(set.all, set.tracker)
	}
	set.tracker.Attr.Flags |= p.Tracking
	for i, e := range set.all {
		if e.External {
			e.IDs = []uint64{externalIDs + uint64(i)}
		} else if err := set.openEvent(i); err != nil {
			return err
		}
	}
	if !p.SystemWide {
		set.alive = set.tracker.Descriptors
	}
	return nil
}

const originFields = perfdata.SampleTID | perfdata.SampleTime | perfdata.SampleID | perfdata.SampleStreamID |
	perfdata.SampleCPU | perfdata.SampleIdentifier

func (set *eventSet) onWholeCPUs(e *Event) bool { return set.plan.SystemWide || e.EveryTask }

func (set *eventSet) covers(e *Event, cpu int) bool {
	chosen := set.plan.Options.Target.CPUs
	if e == set.tracker || len(chosen) == 0 {
		chosen = []int{cpu} // a process maps its code on any CPU
	}
	return slices.Contains(chosen, cpu) && (e.CPUs == nil || slices.Contains(e.CPUs, cpu))
}

func (set *eventSet) openEvent(index int) error {
	p, e := set.plan, set.all[index]
	online, err := host.OnlineCPUs()
	if err != nil {
		return err
	}
	tids, cpus := []int{perfevent.Any}, online
	if !set.onWholeCPUs(e) {
		// A task's event can be opened on a CPU that is offline, but no longer be added to its children later.
		tids, cpus = p.Tids, append(slices.Clip(online), offlineCPUs(online)...)
		if p.Inherit && !e.NoInherit {
			e.Attr.Flags |= perfdata.FlagInherit
		}
	}
	cpus = slices.DeleteFunc(slices.Clone(cpus), func(cpu int) bool { return !set.covers(e, cpu) })
	if len(cpus) == 0 {
		return nil // the other kind of core on a hybrid CPU
	} else if p.Options.Target.PerThread && !set.onWholeCPUs(e) {
		cpus = []int{perfevent.Any}
	}
	if !e.Member {
		e.Attr.Flags |= perfdata.FlagDisabled
		if p.samplesWorkload() && !e.EveryTask {
			e.Attr.Flags |= perfdata.FlagEnableOnExec
		}
	}
	for _, cpu := range cpus {
		for _, tid := range tids {
			d, err := set.openAt(index, place{tid, cpu})
			if err == nil {
				e.IDs = append(e.IDs, d.ID)
			} else if !errors.Is(err, unix.ESRCH) && (cpu == perfevent.Any || slices.Contains(online, cpu)) {
				return err
			}
		}
	}
	if len(e.Descriptors) == 0 {
		return errors.New("the process ended before it could be recorded")
	}
	return nil
}

// openAt opens one descriptor and joins it to its ring.
func (set *eventSet) openAt(index int, at place) (Descriptor, error) {
	e := set.all[index]
	d := Descriptor{Tid: at.tid, CPU: at.cpu}
	var err error
	if d.FD, err = set.openWithFallbacks(index, at); err != nil {
		return d, set.explain(e, at, err)
	}
	if d.ID, err = perfevent.ID(d.FD); err == nil {
		d.Ring, err = set.rings.join(d.FD, at)
	}
	if err != nil {
		unix.Close(d.FD)
		return d, fmt.Errorf("%s: %w", e.Name, err)
	}
	e.Descriptors = append(e.Descriptors, d)
	if e.Prepare != nil {
		err = e.Prepare(d)
	}
	return d, err
}

func (set *eventSet) openWithFallbacks(index int, at place) (int, error) {
	e, leader := set.all[index], set.all[index]
	for ; leader.Member && index > 0; index-- {
		leader = set.all[index-1]
	}
	request := perfevent.Request{Name: e.Name, Attr: &e.Attr, Tid: at.tid, CPU: at.cpu, Group: perfevent.Any}
	isFirst := len(e.Descriptors) == 0
	request.AnyPrecision = e.MaxPrecise && isFirst
	if e.Member {
		i := slices.IndexFunc(leader.Descriptors, func(d Descriptor) bool { return d.Tid == at.tid && d.CPU == at.cpu })
		if i < 0 {
			return -1, unix.ESRCH
		}
		request.Group = leader.Descriptors[i].FD
	}
	fd, err := set.opener.Open(request)
	if denied(err) && isFirst && e.Attr.RegsIntr != 0 {
		e.Attr.SampleType, e.Attr.RegsIntr = e.Attr.SampleType&^perfdata.SampleRegsIntr, 0
		if fd, err = set.opener.Open(request); err == nil {
			set.plan.Note("the kernel's lockdown hides its registers, so time in the smallest helpers may not reach the program that called them")
		}
	}
	if denied(err) && isFirst && !e.LevelsSet && !set.onWholeCPUs(e) && e.Attr.Type != perfdata.PMUTracepoint {
		userOnly := e.Attr
		userOnly.Flags |= perfdata.FlagExcludeKernel | perfdata.FlagExcludeHV | perfdata.FlagExcludeCallchainKernel
		request.Attr = &userOnly
		refusal := host.Explain(err, host.SampleKernel)
		if fd, err = set.opener.Open(request); err == nil {
			e.Attr, e.Name = userOnly, withUserModifier(e.Name)
			set.plan.Note("only user space is sampled, so no time in BPF programs shows: " + refusal.Error())
		}
	}
	if err != nil && isFirst && e.Member && (e.Weak || leader.Weak) {
		e.Member = false
		e.Attr.Flags |= leader.Attr.Flags & (perfdata.FlagDisabled | perfdata.FlagEnableOnExec)
		request.Group = perfevent.Any
		return set.opener.Open(request)
	}
	return fd, err
}

func withUserModifier(name string) string {
	if strings.HasSuffix(name, "/") || strings.Contains(name, ":") {
		return name + "u"
	}
	return name + ":u"
}

func (set *eventSet) explain(e *Event, at place, err error) error {
	var cause string
	switch {
	case denied(err):
		return host.Explain(err, set.operation(e, at))
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENODEV):
		cause = "this machine does not have it (most virtual machines have no hardware events); try -e " + event.Fallback
	case errors.Is(err, unix.EOPNOTSUPP) && e.Attr.Precise() > 0:
		cause = "its PMU cannot sample that precisely; try fewer p's, or :P"
	case errors.Is(err, unix.EOPNOTSUPP):
		cause = "its PMU cannot sample in this way; try 'hotbee stat'"
	case errors.Is(err, unix.EINVAL):
		cause = "the kernel rejects it: it may only count, or not fit its group or modifiers; -v shows each attempt"
	case errors.Is(err, unix.EMFILE):
		cause = "each thread needs a descriptor on each CPU; raise 'ulimit -n', or use -a"
	case errors.Is(err, unix.EBUSY):
		cause = "another profiler has its PMU to itself"
	case errors.Is(err, unix.ENOSYS):
		cause = "this kernel or sandbox has no perf events"
	default:
		return fmt.Errorf("cannot sample %s: %w", e.Name, err)
	}
	return fmt.Errorf("cannot sample %s: %s (%w)", e.Name, cause, err)
}

// operation is the privilege that a refused event most likely lacked.
func (set *eventSet) operation(e *Event, at place) host.Operation {
	switch {
	case at.tid == perfevent.Any:
		return host.SampleCPUs
	case errors.Is(unix.Kill(at.tid, 0), unix.EPERM):
		return host.SampleOthers
	case e.Attr.Type == perfdata.PMUTracepoint:
		return host.SampleRaw
	case e.LevelsSet && !e.Attr.Has(perfdata.FlagExcludeKernel):
		return host.SampleKernel
	}
	return host.SampleUser
}

// described is the events as the header lists them.
func (set *eventSet) described() []perfdata.Event {
	events := make([]perfdata.Event, len(set.plan.Events))
	for i, e := range set.plan.Events {
		events[i] = perfdata.Event{Attr: e.Attr, Name: e.Name, IDs: slices.Clone(e.IDs)}
		if e.Tracepoint != nil {
			events[i].Attr.Type, events[i].Attr.Config = perfdata.PMUTracepoint, e.Tracepoint.ID
		}
	}
	if set.tracker != set.plan.Events[0] {
		events[0].IDs = append(events[0].IDs, set.tracker.IDs...)
		events[0].Attr.Flags |= set.tracker.Attr.Flags & set.plan.Tracking
	}
	return events
}

// enable starts those of the events that do not start by themselves.
func (set *eventSet) enable(events ...*Event) error {
	for _, e := range events {
		for _, d := range e.Descriptors {
			if !e.Member && !e.Attr.Has(perfdata.FlagEnableOnExec) {
				if err := perfevent.Enable(d.FD); err != nil {
					return fmt.Errorf("cannot start %s: %w", e.Name, err)
				}
			}
		}
	}
	return nil
}

// switchAll tells the events' owners.
func (set *eventSet) switchAll(on bool) (err error) {
	for _, e := range set.all {
		if e.Switch != nil {
			err = cmp.Or(err, e.Switch(on))
		}
	}
	return err
}

func (set *eventSet) disable() {
	for _, e := range set.all {
		for _, d := range e.Descriptors {
			_ = perfevent.Disable(d.FD)
		}
	}
}

// lost counts all records that found a ring full, where the kernel tells.
func (set *eventSet) lost() (total uint64) {
	for _, e := range set.all {
		for _, d := range e.Descriptors {
			total += perfevent.Lost(d.FD, &e.Attr)
		}
	}
	return total
}

// targetEnded reports whether every thread that is followed has exited.
func (set *eventSet) targetEnded() bool {
	for len(set.alive) > 0 {
		fds := []unix.PollFd{{Fd: int32(set.alive[0].FD)}}
		if n, _ := unix.Poll(fds, 0); n <= 0 {
			return false
		}
		set.alive = set.alive[1:]
	}
	return !set.plan.SystemWide
}

func (set *eventSet) close() {
	set.rings.close()
	for _, e := range set.all {
		for _, d := range e.Descriptors {
			unix.Close(d.FD)
		}
	}
}

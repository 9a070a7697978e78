package record

import (
	"cmp"
	"errors"
	"os"
	"slices"

	"hotbee/internal/capture/event"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
)

// externalIDs start far above the IDs that the kernel counts up from 1.
const externalIDs = 1 << 62

// originFields are those that records other than samples carry too.
const originFields = perfdata.SampleTID | perfdata.SampleTime | perfdata.SampleID | perfdata.SampleStreamID |
	perfdata.SampleCPU | perfdata.SampleIdentifier

// spareDescriptors are left for what is opened later: the binaries that are held for their names, and BPF programs.
const spareDescriptors = 256

// eventSet decides where a plan's events are opened.
type eventSet struct {
	perfevent.Set
	plan *Plan
	// tracker is a dummy that reports the target's mappings and threads. It has rings of its own, so that each
	// kind of loss is counted apart. In the file its records pass for the first event's.
	// Where descriptors are short, it is the first event itself.
	tracker *Event
	all     []*Event // in the order of opening, with the tracker
	cgroups map[*Event]*os.File
}

func newEventSet(p *Plan, opener *perfevent.Opener) *eventSet {
	set := &eventSet{plan: p, Set: perfevent.Set{Opener: opener}}
	set.addTracker()
	if set.firstCanTrack() && set.countDescriptors()+spareDescriptors > perfevent.FreeDescriptors() {
		set.tracker = p.Events[0]
		set.tracker.Attr.Flags |= p.Tracking
		set.all = slices.Clone(p.Events)
	}
	return set
}

// firstCanTrack reports whether the first event is on wherever and whenever the target runs.
func (set *eventSet) firstCanTrack() bool {
	p := set.plan
	first := p.Events[0]
	// Tracking starts first. Samples from then on would show the recorder's own start.
	if p.SystemWide || slices.Contains(p.Pids, os.Getpid()) || p.Options.Delay > 0 {
		return false
	}
	isOnAllCPUs := first.CPUs == nil && len(p.Options.Target.CPUs) == 0
	return isOnAllCPUs && !first.External && !first.EveryTask && !first.NoInherit && !isTraceEvent(first)
}

func (set *eventSet) countDescriptors() (count int) {
	for _, e := range set.all {
		if scope, err := set.scopeOf(e); err == nil && !e.External {
			count += scope.Places()
		}
	}
	return count
}

// tracksApart reports whether the tracker is an event of its own.
func (set *eventSet) tracksApart() bool { return set.tracker != set.plan.Events[0] }

func (set *eventSet) open() error {
	if err := set.openCgroups(); err != nil {
		return err
	}
	for i, e := range set.all {
		if e.External {
			e.IDs = []uint64{externalIDs + uint64(i)}
		} else if err := set.openEvent(e); err != nil {
			return err
		}
	}
	if set.LacksRegisters {
		set.plan.Note(profile.Notice{Kind: profile.RegistersHidden})
	}
	if set.Narrowed != nil {
		set.plan.Note(profile.Notice{Kind: profile.SampledInUserMode, Cause: set.Narrowed.Error()})
	}
	return nil
}

func (set *eventSet) addTracker() {
	p := set.plan
	attr := perfdata.Attr{
		Type:       perfdata.PMUSoftware,
		Config:     perfdata.SoftwareDummy,
		SampleType: p.Events[0].Attr.SampleType & originFields,
		ReadFormat: perfdata.ReadLost,
		Flags:      perfdata.FlagSampleIDAll | perfdata.FlagExcludeKernel | p.Tracking,
	}
	p.setClock(&attr)
	set.tracker = &Event{Event: event.Event{Name: "dummy", LevelsSet: true, Attr: attr}}
	set.all = append(slices.Clone(p.Events), set.tracker)
}

func (set *eventSet) openEvent(e *Event) error {
	scope, err := set.scopeOf(e)
	if err != nil {
		return err
	}
	e.handle = perfevent.Handle{Event: &e.Event, Prepare: e.Prepare, Apart: e == set.tracker && set.tracksApart()}
	e.handle.Cgroup = set.cgroups[e]
	if err := set.Open(&e.handle, scope); err != nil {
		return err
	}
	e.Descriptors = e.handle.Descriptors
	for _, d := range e.Descriptors {
		e.IDs = append(e.IDs, d.ID)
	}
	// An event has no CPUs if it is for the other kind of core on a hybrid CPU.
	hasCPUs := len(scope.CPUs)+len(scope.OfflineCPUs) > 0
	if hasCPUs && len(e.Descriptors) == 0 {
		return errors.New("the process ended before it could be recorded")
	}
	return nil
}

func (set *eventSet) scopeOf(e *Event) (perfevent.Scope, error) {
	machine := set.plan.session.host
	online, err := machine.OnlineCPUs()
	if err != nil {
		return perfevent.Scope{}, err
	}
	covered := func(cpus []int) []int {
		return slices.DeleteFunc(slices.Clone(cpus), func(cpu int) bool { return !set.covers(e, cpu) })
	}
	if set.onWholeCPUs(e) {
		return perfevent.Scope{Tids: []int{perfevent.Any}, CPUs: covered(online)}, nil
	}
	p := set.plan
	scope := perfevent.Scope{
		Tids: p.Tids,
		CPUs: covered(online),
		// A task's event can be opened on a CPU that is offline, but no longer be added to its children later.
		OfflineCPUs: covered(machine.OfflineCPUs(online)),
		Inherit:     p.Inherit,
		OnExec:      p.samplesWorkload() && (p.Options.Delay == 0 || e == set.tracker),
	}
	if p.Options.Target.PerThread && len(scope.CPUs)+len(scope.OfflineCPUs) > 0 {
		scope.CPUs, scope.OfflineCPUs = []int{perfevent.Any}, nil
	}
	return scope, nil
}

func (set *eventSet) onWholeCPUs(e *Event) bool { return set.plan.SystemWide || e.EveryTask }

func (set *eventSet) covers(e *Event, cpu int) bool {
	chosen := set.plan.Options.Target.CPUs
	// A process maps its code on any CPU, so the tracker covers them all.
	isChosen := e == set.tracker || len(chosen) == 0 || slices.Contains(chosen, cpu)
	return isChosen && (e.CPUs == nil || slices.Contains(e.CPUs, cpu))
}

// described is the events as the header lists them.
func (set *eventSet) described() []perfdata.Event {
	events := make([]perfdata.Event, len(set.plan.Events))
	for i, e := range set.plan.Events {
		events[i] = perfdata.Event{Attr: e.Attr, Name: e.Name, IDs: slices.Clone(e.IDs)}
		if e.Tracepoint != nil {
			events[i].Attr.Type = perfdata.PMUTracepoint
			events[i].Attr.Config = e.Tracepoint.ID
		}
	}
	if set.tracksApart() {
		events[0].IDs = append(events[0].IDs, set.tracker.IDs...)
		events[0].Attr.Flags |= set.tracker.Attr.Flags & set.plan.Tracking
	}
	return events
}

func (set *eventSet) enableTracker() error { return set.tracker.handle.Enable() }

// switchAll tells the events' owners.
func (set *eventSet) switchAll(on bool) (err error) {
	for _, e := range set.all {
		if e.Switch != nil {
			err = cmp.Or(err, e.Switch(on))
		}
	}
	return err
}

// targetEnded reports whether every thread that is followed has exited.
func (set *eventSet) targetEnded() bool {
	return !set.plan.SystemWide && set.tracker.handle.TasksEnded()
}

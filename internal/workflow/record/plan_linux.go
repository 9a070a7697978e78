package record

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"hotbee/internal/base/cpulist"
	"hotbee/internal/capture/event"
	"hotbee/internal/capture/host"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/format/perfdata"
)

// DefaultStackBytes is how much of the stack a DWARF call graph copies.
const DefaultStackBytes = 8192

const trackingFlags = perfdata.FlagMmap | perfdata.FlagMmap2 | perfdata.FlagBuildID |
	perfdata.FlagComm | perfdata.FlagCommExec | perfdata.FlagTask

// userRegisters are all general registers, which an unwinder may need: bits of enum perf_event_*_regs.
var userRegisters = map[string]uint64{"amd64": 0xff0fff, "arm64": 1<<33 - 1}

const linkRegister = 1 << 30 // PERF_REG_ARM64_LR

// resolveTarget turns the target into threads and CPUs.
func (p *Plan) resolveTarget() error {
	target := &p.Options.Target
	online, err := host.OnlineCPUs()
	if err != nil {
		return err
	}
	p.CPUs = online
	if len(target.CPUs) > 0 {
		p.CPUs = slices.DeleteFunc(slices.Clone(target.CPUs), func(cpu int) bool { return !slices.Contains(online, cpu) })
		if len(p.CPUs) == 0 {
			return fmt.Errorf("CPU %s is not online; these are: %s", cpulist.Format(target.CPUs), cpulist.Format(online))
		} else if len(p.CPUs) < len(target.CPUs) {
			p.session.notify("of the CPUs asked for, only these are online: " + cpulist.Format(p.CPUs))
		}
	}
	p.SystemWide = target.systemWide()
	p.Inherit = !p.SystemWide && !target.NoInherit && !target.PerThread && len(target.Tids) == 0
	for _, id := range slices.Concat(target.Pids, target.Tids) {
		tids := []int{id}
		if slices.Contains(target.Pids, id) {
			if tids, err = procfs.Threads(id); err != nil {
				return err
			}
		}
		pid, err := procfs.ProcessOf(id)
		if err != nil {
			return err
		}
		p.Pids, p.Tids = append(p.Pids, pid), append(p.Tids, tids...)
	}
	p.Pids, p.Tids = slices.Compact(slices.Sorted(slices.Values(p.Pids))), slices.Compact(slices.Sorted(slices.Values(p.Tids)))
	if p.samplesWorkload() {
		if p.Pid == 0 {
			return errors.New("there is nothing to record: name a command, processes or CPUs")
		}
		p.Pids, p.Tids = []int{p.Pid}, []int{p.Pid}
	}
	return nil
}

func (p *Plan) samplesWorkload() bool { return !p.SystemWide && !p.Options.Target.namesTasks() }

// chooseEvents parses the events, and completes their attrs with the extensions' help.
func (p *Plan) chooseEvents() error {
	var events []*Event
	for i, spec := range p.Options.Events {
		parsed, err := p.parse(spec)
		if err != nil {
			return err
		}
		for _, e := range parsed {
			e.Spec = i
		}
		events = append(events, parsed...)
	}
	if len(events) == 0 {
		var err error
		if events, err = p.defaultEvents(); err == nil {
			err = p.Add(events...)
		}
		if err != nil {
			return err
		}
	} else if err := p.configure(events); err != nil {
		return err
	}
	p.Events = events
	if err := each(p.Options.Extensions, func(e *Extension) func(*Plan) error { return e.Plan }, p); err != nil {
		return err
	}
	for _, e := range p.Events {
		if len(p.Events) > 1 {
			e.Attr.SampleType |= perfdata.SampleIdentifier
		}
		p.setClock(&e.Attr)
	}
	return nil
}

func (p *Plan) parse(spec string) ([]*Event, error) {
	for _, extension := range p.Options.Extensions {
		if extension.ParseEvent != nil {
			if events, err := extension.ParseEvent(spec, p); err != nil || len(events) > 0 {
				return events, err
			}
		}
	}
	if spec == event.Default {
		return p.defaultEvents()
	}
	return p.ParseEvents(spec)
}

// ParseEvents reads events as perf spells them, without asking any extension.
func (p *Plan) ParseEvents(spec string) ([]*Event, error) {
	parsed, err := event.Parse(spec, p.Catalog)
	events := make([]*Event, len(parsed))
	for i := range parsed {
		events[i] = &Event{Event: parsed[i]}
	}
	return events, err
}

// defaultEvents are cycles, as precise as can be, or a timer where no counter can interrupt.
func (p *Plan) defaultEvents() ([]*Event, error) {
	if events, err := p.ParseEvents(event.Default); err == nil {
		probe := events[0].Attr
		probe.SamplePeriod = 1 << 20
		probe.Flags |= perfdata.FlagDisabled | perfdata.FlagExcludeKernel
		fd, err := p.session.opener.Open(perfevent.Request{Name: event.Default, Attr: &probe, CPU: perfevent.Any, Group: perfevent.Any})
		if err == nil {
			unix.Close(fd)
		}
		// A refusal is left for the real attempt to explain.
		if err == nil || denied(err) {
			for _, e := range events {
				e.MaxPrecise = true
			}
			return events, nil
		}
	}
	p.session.notify("this machine cannot sample " + event.Default + ", so using " + event.Fallback)
	return p.ParseEvents(event.Fallback)
}

func (p *Plan) configure(events []*Event) error {
	leaderReads := false
	for _, e := range events {
		attr := &e.Attr
		attr.SampleType |= perfdata.SampleIP | perfdata.SampleTID | perfdata.SampleTime | perfdata.SampleCPU | perfdata.SamplePeriod
		attr.ReadFormat |= perfdata.ReadID | perfdata.ReadLost
		attr.Flags |= perfdata.FlagSampleIDAll
		if isTraceEvent(e) {
			// It takes no samples of its own.
			attr.SampleType, attr.SamplePeriod = attr.SampleType&^perfdata.SamplePeriod, 1
			attr.Flags &^= perfdata.FlagFreq
			continue
		}
		if attr.Type == perfdata.PMUTracepoint {
			attr.SampleType |= perfdata.SampleRaw
		}
		if e.MaxPrecise {
			attr.SetPrecise(3)
		}
		if !e.Member {
			leaderReads = e.SampleRead
		}
		if leaderReads {
			// Before Linux 6.12 such samples cannot be had from inherited events.
			attr.SampleType |= perfdata.SampleRead
			attr.ReadFormat |= perfdata.ReadGroup
			e.NoInherit = true
		}
		if !e.Member || !leaderReads {
			p.setRate(e)
		}
		if err := p.setCallGraph(e); err != nil {
			return err
		}
	}
	return nil
}

// marksAPlace reports whether an event fires at chosen places in the code, and not wherever a counter overflows.
func (e *Event) marksAPlace() bool {
	return e.PMU != nil && (e.PMU.Name == "kprobe" || e.PMU.Name == "uprobe") ||
		e.Attr.Type == perfdata.PMUTracepoint || e.Attr.Type == perfdata.PMUBreakpoint ||
		e.Attr.Type == perfdata.PMUSoftware && e.Attr.Config >= perfdata.SoftwareDummy
}

func (p *Plan) setRate(e *Event) {
	attr, options := &e.Attr, p.Options
	switch {
	case attr.SamplePeriod != 0:
	case options.Period != 0:
		attr.SamplePeriod = options.Period
	case e.marksAPlace():
		attr.SamplePeriod = 1
	default:
		attr.SamplePeriod = cmp.Or(options.Frequency, DefaultFrequency)
		attr.Flags |= perfdata.FlagFreq
	}
	if !attr.Has(perfdata.FlagFreq) {
		// With the period among a sample's fields, the kernel samples every occurrence of a software event.
		if attr.SamplePeriod > 1 {
			attr.SampleType &^= perfdata.SamplePeriod
		}
		return
	}
	if limit, ok := host.Sysctl("kernel.perf_event_max_sample_rate"); ok && attr.SamplePeriod > uint64(limit) {
		if attr.SamplePeriod != MaxFrequency {
			p.session.notify(fmt.Sprintf("sampling %s at %d Hz, the limit that kernel.perf_event_max_sample_rate sets", e.Name, limit))
		}
		attr.SamplePeriod = uint64(limit)
	}
}

func (p *Plan) setCallGraph(e *Event) error {
	graph := p.Options.CallGraph
	switch e.CallGraph {
	case "":
	case "no":
		graph.Off = true
	case "fp":
		graph = CallGraph{}
	case "dwarf":
		graph = CallGraph{StackBytes: cmp.Or(graph.StackBytes, DefaultStackBytes)}
	default:
		return fmt.Errorf("%s: call graphs by %s cannot be recorded; use fp or dwarf", e.Name, e.CallGraph)
	}
	if graph.Off || e.Attr.IsDummy() {
		return nil
	}
	e.Attr.SampleType |= perfdata.SampleCallchain
	if e.Attr.Has(perfdata.FlagExcludeKernel) {
		// Recent kernels want a privilege for kernel frames even where no sample could have any.
		e.Attr.Flags |= perfdata.FlagExcludeCallchainKernel
	} else if runtime.GOARCH == "arm64" && !e.marksAPlace() {
		// A helper without a frame has its caller only in the link register.
		e.Attr.SampleType |= perfdata.SampleRegsIntr
		e.Attr.RegsIntr = linkRegister
	}
	if graph.StackBytes > 0 {
		if e.Attr.RegsUser = userRegisters[runtime.GOARCH]; e.Attr.RegsUser == 0 {
			return fmt.Errorf("call graphs by dwarf cannot be recorded on %s; use fp", runtime.GOARCH)
		}
		e.Attr.SampleType |= perfdata.SampleRegsUser | perfdata.SampleStackUser
		e.Attr.Flags |= perfdata.FlagExcludeCallchainUser
		e.Attr.StackUser = graph.StackBytes
		p.Tracking |= perfdata.FlagMmapData // perf reads unwind tables through the mappings that hold them
	}
	return nil
}

func (p *Plan) setClock(attr *perfdata.Attr) {
	if !p.PerfClock {
		attr.Flags |= perfdata.FlagUseClockID
		attr.ClockID = unix.CLOCK_MONOTONIC
	}
}

func denied(err error) bool { return errors.Is(err, unix.EACCES) || errors.Is(err, unix.EPERM) }

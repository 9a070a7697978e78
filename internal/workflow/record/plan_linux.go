package record

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"hotbee/internal/base/cpulist"
	"hotbee/internal/capture/clock"
	"hotbee/internal/capture/event"
	"hotbee/internal/capture/host"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
)

// DefaultStackBytes is how much of the stack a DWARF call graph copies.
const DefaultStackBytes = 8192

const trackingFlags = perfdata.FlagMmap | perfdata.FlagMmap2 | perfdata.FlagBuildID |
	perfdata.FlagComm | perfdata.FlagCommExec | perfdata.FlagTask

// basicFields are in every sample.
const basicFields = perfdata.SampleIP | perfdata.SampleTID | perfdata.SampleTime | perfdata.SampleCPU |
	perfdata.SamplePeriod

// userRegisters are all general registers, which an unwinder may need: bits of enum perf_event_*_regs.
var userRegisters = map[string]uint64{"amd64": 0xff0fff, "arm64": 1<<33 - 1}

const linkRegister = 1 << 30 // PERF_REG_ARM64_LR

// resolveTarget turns the target into threads and CPUs.
func (p *Plan) resolveTarget() error {
	target := &p.Options.Target
	if err := p.resolveCPUs(target.CPUs); err != nil {
		return err
	}
	p.SystemWide = target.systemWide()
	p.Inherit = !p.SystemWide && !target.NoInherit && !target.PerThread && len(target.Tids) == 0
	if !p.samplesWorkload() {
		return p.resolveTasks(target)
	}
	if p.Pid == 0 {
		return errors.New("there is nothing to record: name a command, processes or CPUs")
	}
	p.Pids, p.Tids = []int{p.Pid}, []int{p.Pid}
	return nil
}

func (p *Plan) resolveCPUs(asked []int) error {
	online, err := p.session.host.OnlineCPUs()
	if err != nil {
		return err
	}
	if len(asked) == 0 {
		p.CPUs = online
		return nil
	}
	p.CPUs = slices.DeleteFunc(slices.Clone(asked), func(cpu int) bool { return !slices.Contains(online, cpu) })
	if len(p.CPUs) == 0 {
		return fmt.Errorf("CPU %s is not online; these are: %s", cpulist.Format(asked), cpulist.Format(online))
	}
	if len(p.CPUs) < len(asked) {
		p.session.notify(profile.Notice{Kind: profile.CPUsOffline, Names: []string{cpulist.Format(p.CPUs)}})
	}
	return nil
}

func (p *Plan) resolveTasks(target *Target) error {
	tids := slices.Clone(target.Tids)
	for _, pid := range target.Pids {
		threads, err := procfs.Threads(pid)
		if err != nil {
			return err
		}
		tids = append(tids, threads...)
	}
	var pids []int
	for _, id := range slices.Concat(target.Pids, target.Tids) {
		pid, err := procfs.ProcessOf(id)
		if err != nil {
			return err
		}
		pids = append(pids, pid)
	}
	if target.UID != nil {
		owned, threads, err := p.tasksOf(*target.UID)
		if err != nil {
			return err
		}
		pids = append(pids, owned...)
		tids = append(tids, threads...)
	}
	slices.Sort(pids)
	slices.Sort(tids)
	p.Pids, p.Tids = slices.Compact(pids), slices.Compact(tids)
	return nil
}

func (p *Plan) samplesWorkload() bool { return !p.SystemWide && !p.Options.Target.namesTasks() }

// chooseEvents parses the events, and completes their attrs with the extensions' help.
func (p *Plan) chooseEvents() error {
	for i, spec := range p.Options.Events {
		parsed, err := p.parse(spec)
		if err != nil {
			return err
		}
		for _, e := range parsed {
			e.Spec = i
		}
		p.Events = append(p.Events, parsed...)
	}
	if err := p.configure(p.Events); err != nil {
		return err
	}
	if len(p.Events) == 0 {
		defaults, err := p.defaultEvents()
		if err != nil {
			return err
		}
		if err := p.Add(defaults...); err != nil {
			return err
		}
	}
	if err := each(p.Options.Extensions, func(e *Extension) func(*Plan) error { return e.Plan }, p); err != nil {
		return err
	}
	if p.PerfClock && p.Options.Clock != "" {
		return errors.New("a hardware trace is on perf's own clock, so it cannot go with -k")
	}
	if err := p.checkNarrowing(); err != nil {
		return err
	}
	for _, e := range p.Events {
		if e.IsWaits && !e.External {
			return event.ErrWaits
		}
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
	events, err := p.ParseEvents(spec)
	if err != nil {
		return nil, err
	}
	if timer, ok := event.FallbackOf(spec); ok && !p.maySampleCycles() {
		return p.replace(spec, timer)
	}
	return events, nil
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
	if !p.maySampleCycles() {
		return p.replace(event.Default, event.Fallback)
	}
	events, err := p.ParseEvents(event.Default)
	for _, e := range events {
		e.MaxPrecise = true
	}
	return events, err
}

func (p *Plan) maySampleCycles() bool {
	events, err := p.ParseEvents(event.Default)
	return err == nil && p.session.opener.MaySample(event.Default, events[0].Attr)
}

func (p *Plan) replace(asked, timer string) ([]*Event, error) {
	p.session.notify(profile.Notice{Kind: profile.EventReplaced, Event: asked, Names: []string{timer}})
	return p.ParseEvents(timer)
}

func (p *Plan) configure(events []*Event) error {
	leaderReads := false
	for _, e := range events {
		if err := e.CheckSampled(); err != nil {
			return err
		}
		attr := &e.Attr
		attr.SampleType |= basicFields
		attr.ReadFormat |= perfdata.ReadID | perfdata.ReadLost
		attr.Flags |= perfdata.FlagSampleIDAll
		if err := p.setLevel(e); err != nil {
			return err
		}
		if isTraceEvent(e) {
			// It takes no samples of its own.
			attr.SampleType &^= perfdata.SamplePeriod
			attr.SamplePeriod = 1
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
		p.addFields(attr)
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
			p.session.notify(profile.Notice{Kind: profile.RateLimited, Event: e.Name, Count: uint64(limit)})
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
		e.Attr.RegsUser = userRegisters[runtime.GOARCH]
		if e.Attr.RegsUser == 0 {
			return fmt.Errorf("call graphs by dwarf cannot be recorded on %s; use fp", runtime.GOARCH)
		}
		e.Attr.SampleType |= perfdata.SampleRegsUser | perfdata.SampleStackUser
		e.Attr.Flags |= perfdata.FlagExcludeCallchainUser
		e.Attr.StackUser = graph.StackBytes
		p.Tracking |= perfdata.FlagMmapData // perf reads unwind tables through the mappings that hold them
	}
	return nil
}

func (p *Plan) addFields(attr *perfdata.Attr) {
	fields := p.Options.Fields
	if fields.Data {
		attr.SampleType |= perfdata.SampleAddr | perfdata.SampleDataSrc
		p.Tracking |= perfdata.FlagMmapData
	}
	if fields.Raw {
		attr.SampleType |= perfdata.SampleRaw
	}
	if fields.Period {
		attr.SampleType |= perfdata.SamplePeriod
	}
}

// CheckClock refuses what Options.Clock cannot be.
func CheckClock(name string) error {
	_, err := clock.Named(name)
	return err
}

// chooseClock comes before the extensions see the plan.
func (p *Plan) chooseClock() (err error) {
	p.Clock, err = clock.Named(cmp.Or(p.Options.Clock, "monotonic"))
	return err
}

func (p *Plan) setClock(attr *perfdata.Attr) {
	if !p.PerfClock {
		perfevent.UseClock(attr, p.Clock)
	}
}

package record

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"hotbee/internal/capture/event"
	"hotbee/internal/capture/host"
	"hotbee/internal/capture/launch"
	"hotbee/internal/capture/loadfeed"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
)

// Start returns once sampling is on and the command runs. After an error nothing has been written or replaced.
func Start(options Options) (*Session, error) {
	s := newSession(options)
	err := s.prepare()
	_ = s.plan.Catalog.Close()
	if err == nil {
		err = s.begin()
	}
	if err != nil {
		s.abandon()
		return nil, err
	}
	// Until here the caller's goroutine has done the pump's work.
	go s.run()
	return s, nil
}

func newSession(options Options) *Session {
	s := &Session{
		options:    options,
		host:       cmp.Or(options.Host, host.Current()),
		opener:     &perfevent.Opener{Kernel: options.Kernel, Log: options.Verbose},
		loads:      &loadfeed.Feed{},
		aliases:    map[uint64]uint64{},
		companions: map[string]*outputFile{},
		rotations:  make(chan chan struct{}, 16),
		done:       make(chan struct{}),
	}
	s.stream = &Stream{session: s}
	s.programs = newProgramKeeper(s)
	s.tracer = newTracer(s)
	s.plan = &Plan{
		Options:  &s.options,
		Catalog:  cmp.Or(options.Catalog, event.HostCatalog()),
		Tracking: trackingFlags,
		Features: perfdata.Features{},
		session:  s,
	}
	s.options.Extensions = append(slices.Clip(options.Extensions), s.tracer.extension())
	if options.NoBuildIDs {
		s.plan.Tracking &^= perfdata.FlagBuildID
	}
	if options.Switches {
		s.plan.Tracking |= perfdata.FlagContextSwitch
	}
	if options.MaxBytes > 0 {
		s.options.Extensions = append(s.options.Extensions, s.sizeLimit())
	}
	if options.Kcore != "" {
		s.options.Extensions = append(s.options.Extensions, new(kernelCopier).extension())
	}
	return s
}

// prepare opens everything, and starts nothing.
func (s *Session) prepare() (err error) {
	p := s.plan
	if err := p.chooseClock(); err != nil {
		return err
	}
	s.poller, err = perfevent.NewPoller()
	if err != nil {
		return err
	}
	// The workload comes first, because its events are opened on its pid.
	if len(s.options.Command.Args) > 0 {
		s.workload, err = launch.Hold(s.options.Command)
		if err != nil {
			return err
		}
		p.Pid, p.Executable = s.workload.Pid, s.workload.Path
	}
	if err := p.resolveTarget(); err != nil {
		return err
	}
	if err := p.chooseEvents(); err != nil {
		return err
	}
	// The feed comes before the events, whose tracker must stand in for it if it is refused.
	s.openLoadFeed()
	s.events = newEventSet(p, s.opener)
	s.events.Rings = s.sizeRings()
	s.summary.LossesMixed = !s.events.tracksApart()
	if err := s.events.open(); err != nil {
		return err
	}
	if err := each(s.options.Extensions, func(e *Extension) func(*Plan) error { return e.Opened }, p); err != nil {
		return err
	}

	// Only now are the events' names and attrs final: opening may have fallen back to others.
	described := s.events.described()
	for _, e := range described {
		s.summary.Events = append(s.summary.Events, e.Name)
	}
	s.decoder = perfdata.NewDecoder(described)
	if !s.stream.Attr().Has(perfdata.FlagUseClockID) {
		s.clockOffset = perfevent.OwnClockOffset()
	}
	s.history = newHistory(s.decoder, s.programs.forget)
	features, err := s.describe(described)
	if err != nil {
		return err
	}
	s.sink, err = newSink(s, described, features)
	return err
}

func (s *Session) openLoadFeed() {
	onlySome := s.options.OnlyPrograms != nil
	feed, err := loadfeed.Open(loadfeed.Options{
		Opener: s.opener, Host: s.host, Clock: s.plan.Clock, PerfClock: s.plan.PerfClock,
		SkipPrograms: onlySome, Sparing: s.options.OnlyAtWork, Prompt: s.options.OnlyAtWork,
	})
	if err == nil {
		s.loads = feed
	} else if !onlySome {
		s.plan.Tracking |= loadfeed.Flags // at least what the target itself loads
	}
}

// begin writes what was there before, starts the events and releases the workload.
func (s *Session) begin() error {
	if err := s.writePreamble(); err != nil {
		return err
	}
	// A disk that is full or read-only fails here, before the command has run.
	if err := s.sink.ready(); err != nil {
		return err
	}
	// Sampling starts after the preamble, so that the rings do not overflow while nothing empties them.
	s.startedAt = time.Now().Add(s.options.Delay)
	if s.options.Delay == 0 {
		if err := s.startSampling(); err != nil {
			return err
		}
	}
	// The workload is released after all that watches it, so that its first instruction is covered.
	if s.workload != nil {
		if err := s.workload.Release(); err != nil {
			return err
		}
		go func() {
			<-s.workload.Exited()
			s.Interrupt()
		}()
	}
	// The file gets its name last, so that a command that cannot run displaces no earlier recording.
	s.sink.publish()
	s.started = true
	for _, notice := range s.notices {
		s.tell(notice)
	}
	if s.sampling {
		s.announceStart()
	}
	return nil
}

func (s *Session) startSampling() error {
	s.sampling = true
	if err := s.events.Enable(); err != nil {
		return err
	}
	// A filter writes to the events' rings, so it starts after them, or its first samples would be dropped.
	return s.events.switchAll(true)
}

func (s *Session) announceStart() {
	s.fail(each(s.options.Extensions, func(e *Extension) func(*Stream) error { return e.Started }, s.stream))
}

// startIfDue ends Options.Delay.
func (s *Session) startIfDue() {
	if s.sampling || time.Now().Before(s.startedAt) {
		return
	}
	s.startedAt = time.Now()
	s.fail(s.startSampling())
	s.announceStart()
}

// writePreamble describes the code and the processes that exist already. Each kind
// is watched from before it is listed, so that what appears in between is not missed.
func (s *Session) writePreamble() error {
	// The watcher comes before the feed, so that each load that the feed reports has its program held.
	s.programs.start()
	// The feed comes before the lists of symbols and programs, so that it reports all that they lack.
	if err := s.loads.Enable(); err != nil {
		return err
	}
	// The kernel's symbols come before any program is kept, which needs them to tell what it calls.
	s.kernel = readKernel(s.samplesKernel())
	s.kernel.listedAt = s.now()
	s.programs.callBase = s.kernel.callBase
	if s.options.OnlyAtWork && s.kernel.table != nil {
		s.kernel.table.Compact()
	}
	s.sink.useKernel(s.kernel.table, s.now)
	s.noteLimits()

	s.beginWindow()
	s.programs.keepPreloaded(s.kernel.bpfSymbols())
	// The tracker comes before the list of processes, so that it reports each mapping that the list lacks.
	if err := s.events.enableTracker(); err != nil {
		return err
	}
	if err := s.describeProcesses(); err != nil {
		return err
	}
	s.stream.send()
	s.stream.gained = 0 // the preamble does not count towards a window's size
	return s.err
}

func (s *Session) describeProcesses() error {
	if s.plan.Tracking&perfdata.FlagMmap == 0 {
		return nil // an extension wants no user code named
	}
	if s.plan.samplesWorkload() {
		// The events start within the exec, so a few samples may come before its COMM.
		comm := perfdata.Comm{Pid: int32(s.plan.Pid), Tid: int32(s.plan.Pid), Name: "hotbee-exec"}
		s.stream.Records(comm.Append(nil, s.stream.Attr()))
		return nil
	}
	pids := s.plan.Pids
	var err error
	if s.plan.SystemWide {
		pids, err = procfs.Processes()
		if err != nil {
			return fmt.Errorf("cannot list the processes: %w", err)
		}
	}
	describer := procfs.Describer{Data: s.plan.Tracking&perfdata.FlagMmapData != 0, NoBuildIDs: s.options.NoBuildIDs}
	var records []byte
	for _, pid := range pids {
		records, err = describer.AppendProcess(records[:0], pid, s.stream.Attr())
		if err != nil {
			s.stream.Note(profile.Notice{Kind: profile.MappingsDenied})
		}
		s.stream.Records(records)
		s.stream.sendIfLarge()
	}
	return nil
}

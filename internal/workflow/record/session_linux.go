package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"hotbee/internal/capture/event"
	"hotbee/internal/capture/launch"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/capture/procfs"
	"hotbee/internal/format/perfdata"
)

// Session is a running recording. Any goroutine may call its methods.
type Session struct {
	options  Options
	plan     *Plan
	opener   *perfevent.Opener
	workload *launch.Workload
	events   *eventSet
	loads    loadFeed
	kernel   *kernel
	programs *programKeeper
	history  *history
	decoder  *perfdata.Decoder
	aliases  map[uint64]uint64
	stream   *Stream
	sink     *sink
	tracer   *tracer
	// companions are the files that go into the recording's kcore_dir.
	companions map[string]*outputFile
	pump

	// early messages wait for the start, so that a failure is not buried under them.
	early   []string
	started bool

	bell      *bell
	stopping  atomic.Bool
	rotations chan chan struct{}
	done      chan struct{}
	summary   Summary
	err       error
	// releasing guards the end of a workload that outlives the recording.
	releasing sync.Once
}

// Run records until the command or the target ends, the duration is over, or ctx is done.
func Run(ctx context.Context, options Options) (*Summary, error) {
	s, err := Start(options)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, s.Interrupt)()
	return s.Wait()
}

// Start returns once sampling is on and the command runs. After an error nothing has been written or replaced.
func Start(options Options) (*Session, error) {
	s := &Session{options: options, aliases: map[uint64]uint64{}, rotations: make(chan chan struct{}, 16), done: make(chan struct{})}
	s.opener = &perfevent.Opener{Kernel: options.Kernel, Log: options.Verbose}
	s.stream, s.programs, s.loads.opener = &Stream{session: s}, newProgramKeeper(s), s.opener
	s.plan = &Plan{Options: &s.options, Catalog: cmp.Or(options.Catalog, event.HostCatalog()), Tracking: trackingFlags, Features: perfdata.Features{}, session: s}
	s.tracer, s.companions = newTracer(s), map[string]*outputFile{}
	s.options.Extensions = append(slices.Clip(options.Extensions), s.tracer.extension())
	if options.Kcore != "" {
		s.options.Extensions = append(s.options.Extensions, new(kernelCopier).extension())
	}
	err := s.prepare()
	_ = s.plan.Catalog.Close()
	if err == nil {
		err = s.begin()
	}
	if err != nil {
		if s.workload != nil {
			s.workload.Abandon()
		}
		if s.sink != nil {
			s.sink.abandon()
		}
		s.close()
		s.closeCompanions()
		return nil, err
	}
	go s.run()
	return s, nil
}

// prepare opens everything, and starts nothing.
func (s *Session) prepare() (err error) {
	p := s.plan
	if s.bell, err = newBell(); err != nil {
		return err
	}
	if len(s.options.Command.Args) > 0 {
		if s.workload, err = launch.Hold(s.options.Command); err != nil {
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
	if s.loads.open(p) != nil && s.options.OnlyPrograms == nil {
		p.Tracking |= loadFlags // at least what the target itself loads
	}
	s.events = &eventSet{plan: p, opener: s.opener, rings: newRingSet(p)}
	if err := s.events.open(); err != nil {
		return err
	}
	if err := each(s.options.Extensions, func(e *Extension) func(*Plan) error { return e.Opened }, p); err != nil {
		return err
	}
	described := s.events.described()
	s.decoder = perfdata.NewDecoder(described)
	if !s.stream.Attr().Has(perfdata.FlagUseClockID) {
		s.clockOffset = perfClockOffset()
	}
	s.history = newHistory(s.decoder, s.programs.forget)
	features, err := s.describe(described)
	if err != nil {
		return err
	}
	s.sink, err = newSink(&s.options, described, features, s.companions, s.bell)
	return err
}

// begin writes what was there before, starts the events and releases the workload.
func (s *Session) begin() error {
	// Each of these covers what the next would miss while it starts.
	s.programs.start()
	if err := s.loads.enable(); err != nil {
		return err
	}
	s.kernel = readKernel(s.samplesKernel())
	s.programs.callBase, s.kernel.listedAt = s.kernel.callBase, s.now()
	s.sink.useKernel(s.kernel.table)
	s.noteLimits()

	s.beginWindow()
	s.programs.keepPreloaded(s.kernel.bpfSymbols())
	// Mappings are tracked from before they are listed, so that none falls in between.
	if err := s.events.enable(s.events.tracker); err != nil {
		return err
	}
	if err := s.describeProcesses(); err != nil {
		return err
	}
	s.stream.send()
	s.stream.gained = 0
	if s.err != nil {
		return s.err
	}
	if err := s.sink.ready(); err != nil {
		return err
	}
	s.startedAt = time.Now()
	if err := s.events.enable(s.events.all...); err != nil {
		return err
	}
	if err := s.events.switchAll(true); err != nil {
		return err
	}
	if s.workload != nil {
		if err := s.workload.Release(); err != nil {
			return err
		}
		go func() {
			<-s.workload.Exited()
			s.Interrupt()
		}()
	}
	s.sink.publish()
	s.started = true
	for _, message := range s.early {
		s.notify(message)
	}
	s.fail(each(s.options.Extensions, func(e *Extension) func(*Stream) error { return e.Started }, s.stream))
	return nil
}

func (s *Session) describeProcesses() error {
	if s.plan.Tracking&perfdata.FlagMmap == 0 {
		return nil // an extension wants no user code named
	}
	pids := s.plan.Pids
	if s.plan.samplesWorkload() {
		// The events start within the exec, so a few samples may come before its COMM.
		comm := perfdata.Comm{Pid: int32(s.plan.Pid), Tid: int32(s.plan.Pid), Name: "hotbee-exec"}
		s.stream.Records(comm.Append(nil, s.stream.Attr()))
		return nil
	} else if s.plan.SystemWide {
		var err error
		if pids, err = procfs.Processes(); err != nil {
			return fmt.Errorf("cannot list the processes: %w", err)
		}
	}
	describer := procfs.Describer{Data: s.plan.Tracking&perfdata.FlagMmapData != 0}
	var records []byte
	for _, pid := range pids {
		var err error
		if records, err = describer.AppendProcess(records[:0], pid, s.stream.Attr()); err != nil {
			s.stream.Note("the code of some processes that were already running is not named: reading their mappings needs CAP_SYS_PTRACE")
		}
		s.stream.Records(records)
		s.stream.sendIfLarge()
	}
	return nil
}

// Interrupt asks the recording to end, and does not wait.
func (s *Session) Interrupt() {
	s.stopping.Store(true)
	s.bell.ring()
}

// Done is closed when the recording is complete.
func (s *Session) Done() <-chan struct{} { return s.done }

// Stop ends the recording and waits for it.
func (s *Session) Stop() (*Summary, error) {
	s.Interrupt()
	return s.Wait()
}

// Wait waits for the recording to end, and then for the command, which gets SIGTERM if it still runs.
// Even after an error, the summary counts what was recorded.
func (s *Session) Wait() (*Summary, error) {
	<-s.done
	s.releasing.Do(func() {
		if s.workload == nil {
			return
		}
		select {
		case <-s.workload.Exited():
			s.summary.Status = s.workload.Wait()
		default:
			s.endWorkload()
		}
	})
	return &s.summary, s.err
}

func (s *Session) endWorkload() {
	const patience = 2 * time.Second
	s.workload.Signal(unix.SIGTERM)
	select {
	case <-s.workload.Exited():
	case <-time.After(patience):
		s.notify(fmt.Sprintf("the recording is complete; waiting for %s (pid %d) to end after SIGTERM", s.options.Command.Args[0], s.workload.Pid))
		<-s.workload.Exited()
	}
}

// Rotate ends the window and begins the next. It returns after Windows.Done has had the window, so Done must not call it.
func (s *Session) Rotate() error {
	if !s.options.Windows.enabled() {
		return errors.New("this recording has no windows")
	}
	delivered := make(chan struct{})
	select {
	case s.rotations <- delivered:
		s.bell.ring()
	case <-s.done:
	}
	select {
	case <-delivered:
		return nil
	case <-s.done:
		return cmp.Or(s.err, errors.New("the recording has ended"))
	}
}

// fail ends the recording because of err, unless that is nil.
func (s *Session) fail(err error) {
	if err != nil && s.err == nil {
		s.err = err
		s.Interrupt()
	}
}

func (s *Session) notify(message string) {
	if !s.started {
		s.early = append(s.early, message)
	} else if s.options.Notify != nil {
		s.options.Notify(message)
	}
}

func (s *Session) samplesKernel() bool {
	for _, e := range s.plan.Events {
		if !e.Attr.Has(perfdata.FlagExcludeKernel) || e.Tracepoint != nil {
			return true
		}
	}
	return false
}

func (s *Session) close() {
	for _, extension := range s.options.Extensions {
		if extension.Close != nil {
			extension.Close()
		}
	}
	s.programs.close()
	s.loads.close()
	if s.events != nil {
		s.events.close()
	}
	if s.bell != nil {
		s.bell.close()
	}
}

// closeCompanions comes after the sink has ended.
func (s *Session) closeCompanions() {
	for _, file := range s.companions {
		_ = file.close()
	}
}

// bell wakes the pump from its poll. It may be rung after it is closed.
type bell struct {
	mutex sync.Mutex
	fd    int
}

func newBell() (*bell, error) {
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("cannot create an eventfd: %w", err)
	}
	return &bell{fd: fd}, nil
}

func (b *bell) ring() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	_, _ = unix.Write(b.fd, []byte{1, 0, 0, 0, 0, 0, 0, 0})
}

func (b *bell) silence() { _, _ = unix.Read(b.fd, make([]byte, 8)) }

func (b *bell) close() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	unix.Close(b.fd)
	b.fd = -1
}

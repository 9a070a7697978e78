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

	"hotbee/internal/capture/host"
	"hotbee/internal/capture/launch"
	"hotbee/internal/capture/loadfeed"
	"hotbee/internal/capture/perfevent"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/profile"
)

// Session is a running recording. Any goroutine may call its methods.
type Session struct {
	options  Options
	plan     *Plan
	host     *host.State
	opener   *perfevent.Opener
	workload *launch.Workload
	events   *eventSet
	loads    *loadfeed.Feed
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

	// notices are all so far. The first wait for the start, so that a failure is not buried under them.
	notices []profile.Notice
	started bool

	poller    *perfevent.Poller // where the pump sleeps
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

// Interrupt asks the recording to end, and does not wait.
func (s *Session) Interrupt() {
	s.stopping.Store(true)
	s.poller.Wake()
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
	s.workload.Terminate()
	select {
	case <-s.workload.Exited():
	case <-time.After(patience):
		if s.options.Progress != nil {
			const text = "the recording is complete; waiting for %s (pid %d) to end after SIGTERM"
			s.options.Progress(fmt.Sprintf(text, s.options.Command.Args[0], s.workload.Pid))
		}
		<-s.workload.Exited()
	}
}

// Rotate ends the window and begins the next.
// It returns after Windows.Done has had the window, so Done must not call it.
func (s *Session) Rotate() error {
	if !s.options.Windows.enabled() {
		return errors.New("this recording has no windows")
	}
	delivered := make(chan struct{})
	select {
	case s.rotations <- delivered:
		s.poller.Wake()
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

func (s *Session) notify(notice profile.Notice) {
	if slices.ContainsFunc(s.notices, notice.Equal) {
		return
	}
	s.notices = append(s.notices, notice)
	if s.started {
		s.tell(notice)
	}
}

func (s *Session) tell(notice profile.Notice) {
	if s.options.Notify != nil {
		s.options.Notify(notice)
	}
}

// now is the time on the events' clock.
func (s *Session) now() uint64 { return s.plan.Clock.Now() + s.clockOffset }

func (s *Session) samplesKernel() bool {
	for _, e := range s.plan.Events {
		if !e.Attr.Has(perfdata.FlagExcludeKernel) || e.Tracepoint != nil {
			return true
		}
	}
	return false
}
